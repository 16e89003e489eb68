"""The typed, frozen value that every function works on."""

import datetime
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from affine import Affine

from rsindep.geo.chunks import Chunks, chunk_pixels, chunk_shape, cropped_chunks, regular_chunks
from rsindep.geo.grid import Grid, Window
from rsindep.geo.resampling import Resampling
from rsindep.notices import logger
from rsindep.scene.band import Band, PixelMask
from rsindep.scene.features import Feature
from rsindep.scene.sources import Source

# Reprojection changes a pixel's side by some percent, which makes no band a coarser one.
_SAME_SIDE = 0.1
_SMALL_CHUNK = 1 / 4  # of the usual pixels; joining larger chunks would cost more than it saves


@dataclass(frozen=True, eq=False)
class Scene:
    """Bands on one grid, and features made from them. `names` lists those in use, in order.

    A band is put on `grid` only when it is read, so a crop or a coarser grid costs nothing.
    `sources` is keyed by the bands' channels. No output may replace one of the `files`. Of values
    that xarray computed, the scene never `knows_its_files` for sure.
    """

    title: str
    grid: Grid
    chunks: Chunks
    bands: Mapping[str, Band]
    names: tuple[str, ...]
    sources: Mapping[str, Source]
    features: tuple[Feature, ...] = ()
    files: tuple[str, ...] = ()
    date: datetime.date | None = None
    knows_its_files: bool = True
    file_block: tuple[int, int] | None = None
    """The shape that its files are decoded in, if it was opened from files."""

    @property
    def all_names(self) -> list[str]:
        """Every band and feature, in the order that their numbers refer to."""
        return [*self.bands, *(name for feature in self.features for name in feature.outputs)]

    @property
    def default_names(self) -> list[str]:
        return [x for x in self.all_names if x not in self.bands or not self.bands[x].left_out_as]

    @property
    def first_band(self) -> Band:
        """The first in use, which for a class map or a mask is the only one."""
        return self.bands[self.names[0]]

    @property
    def nbytes(self) -> int:
        """The size of the values in use. A feature is float32."""
        sizes = (self.bands[x].dtype.itemsize if x in self.bands else 4 for x in self.names)
        return self.grid.size * sum(sizes)

    @property
    def is_lazy(self) -> bool:
        """Whether a look at some pixels would run the user's own dask graph."""
        return any(source.is_lazy for source in self.sources.values())

    def select(self, names: Iterable[str]) -> "Scene":
        return replace(self, names=tuple(names))

    def needed_for(self, names: Sequence[str]) -> tuple[list[str], list[Feature]]:
        """The bands and the features that `names` are, or are made from."""
        wanted = dict.fromkeys(names)
        features: list[Feature] = []
        for feature in reversed(self.features):
            if not wanted.keys().isdisjoint(feature.outputs):
                features.insert(0, feature)
                wanted |= dict.fromkeys(feature.inputs)
        return [name for name in wanted if name in self.bands], features

    def known_as(self, name: str) -> frozenset[str]:
        """A name, those of the bands behind it, and their places in files."""
        bands = self.needed_for([name])[0]
        origins = [self.bands[band].origin for band in bands]
        return frozenset([name, *bands, *(x for o in origins for x in (*o.places, *o.index_of))])

    def with_features(self, features: Iterable[Feature]) -> "Scene":
        """Add features, which replace any with the same outputs. `names` stays as it is."""
        by_outputs = {feature.outputs: feature for feature in (*self.features, *features)}
        return replace(self, features=tuple(by_outputs.values()))

    def renamed(self, new_name: Callable[[str], str]) -> "Scene":
        new = {name: new_name(name) for name in self.all_names}
        features = (
            replace(feature.reading(new), outputs=tuple(new[name] for name in feature.outputs))
            for feature in self.features
        )
        bands = {new[name]: band for name, band in self.bands.items()}
        names = tuple(new[name] for name in self.names)
        return replace(self, bands=bands, names=names, features=tuple(features))

    def with_bands(self, change: Callable[[Band], Band], names: Iterable[str]) -> "Scene":
        return replace(self, bands={**self.bands, **{x: change(self.bands[x]) for x in names}})

    def with_mask(self, mask: PixelMask, sources: Mapping[str, Source]) -> "Scene":
        """Hide pixels in every band. `sources` are those of the mask's channels."""
        masked = self.with_bands(lambda band: band.with_masks(mask), self.bands)
        return replace(masked, sources={**self.sources, **sources})

    def without_masks(self, is_dropped: Callable[[PixelMask], bool]) -> "Scene":
        def unmasked(band: Band) -> Band:
            return replace(band, masks=tuple(mask for mask in band.masks if not is_dropped(mask)))

        return self.with_bands(unmasked, self.bands)

    def on_grid_of(self, other: "Scene") -> "Scene":
        return replace(self, grid=other.grid, chunks=other.chunks)

    def cropped(self, window: Window) -> "Scene":
        """The part of the scene that lies in a window."""
        rows, cols = (
            slice(max(x.start, 0), min(x.stop, n))
            for x, n in zip(window, self.grid.shape, strict=True)
        )
        window, chunks = (rows, cols), cropped_chunks(self.chunks, (rows, cols))
        return replace(self, grid=self.grid.crop(window), chunks=chunks)

    def pixel_side(self, name: str) -> float:
        """How many of the grid's pixels span one that the band, or a feature's inputs, measured."""
        grids = [self.bands[band].origin.grid for band in self.needed_for([name])[0]]
        others = [grid for grid in grids if grid is not None and grid is not self.grid]
        return max((Resampling(x, self.grid).source_pixel_side() for x in others), default=1.0)

    @property
    def coarsest_step(self) -> int:
        """How many pixels along a row the coarsest band in use repeats."""
        return math.ceil(max(self._pixel_sides()) - _SAME_SIDE)

    def _pixel_sides(self) -> list[float]:
        """One for each grid that the bands in use were measured on."""
        names = {id(self.bands[x].origin.grid): x for x in self.needed_for(self.names)[0]}
        return list(map(self.pixel_side, names.values()))

    def at_coarsest_resolution(self) -> "Scene":
        """Skip the pixels that are only copies of a coarser band's."""
        step = self.coarsest_step
        if step <= 1 or min(self.grid.shape) < step:
            return self
        height, width = (size // step for size in self.grid.shape)
        window = slice(0, height * step), slice(0, width * step)
        grid = self.grid.resampled(Affine.scale(step), height, width)
        logger.warning("Using the coarsest grid of the bands, with pixels of %s.", grid.pixel_size)
        return replace(self, grid=grid, chunks=cropped_chunks(self.chunks, window, step))

    def in_working_chunks(self) -> "Scene":
        """For a reduction: join chunks so small that their overhead would tell."""
        rows, cols = map(max, self.chunks)
        # A coarser grid's chunks stand for many pixels of the finer bands, so they stay.
        finest = min(self._pixel_sides())
        if rows * cols >= chunk_pixels(len(self.names)) * min(finest, 1) ** 2 * _SMALL_CHUNK:
            return self
        shape = chunk_shape(self.grid.width, (rows, cols), len(self.names))
        return replace(self, chunks=regular_chunks(self.grid.shape, shape))
