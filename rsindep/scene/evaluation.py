"""From a chunk's channels to its bands, features and valid pixels, for every path."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property, partial

import dask
import dask.array as da
import numpy as np
from dask.delayed import Delayed

from rsindep.geo.chunks import chunk_pixels, map_chunks
from rsindep.geo.grid import Window
from rsindep.numerics.jit import compiled
from rsindep.scene.band import Band, Channel, PixelMask
from rsindep.scene.features import Feature
from rsindep.scene.scene import Scene
from rsindep.scene.sources import Images

Channels = Mapping[Channel, np.ndarray]

# Programs write "the lowest float32" in several roundings, and do not always declare it.
_LARGEST_VALUE = 3e38
# Dask's time to fuse reads into one task grows with their square, and is 0.03 s for this many.
_MOST_FUSED_READS = 64


@dataclass(frozen=True, eq=False)
class Recipe:
    """The part of a scene that some `names` need. It holds no pixels, and travels to workers."""

    names: tuple[str, ...]
    bands: Mapping[str, Band]
    features: tuple[Feature, ...]

    @classmethod
    def of(cls, scene: Scene) -> "Recipe":
        bands, features = scene.needed_for(scene.names)
        return cls(scene.names, {name: scene.bands[name] for name in bands}, tuple(features))

    def only(self, band: str) -> "Recipe":
        return Recipe((band,), {band: self.bands[band]}, ())

    @cached_property
    def masks(self) -> list[PixelMask]:
        return list(dict.fromkeys(mask for band in self.bands.values() for mask in band.masks))

    @property
    def channels(self) -> list[Channel]:
        of_masks = (channel for mask in self.masks for channel in mask.channels)
        return list(dict.fromkeys([*(band.channel for band in self.bands.values()), *of_masks]))

    @property
    def reach(self) -> int:
        """How far around a pixel its features look, through any chain of them."""
        reaches: dict[str, int] = defaultdict(int)
        for feature in self.features:
            farthest = feature.reach + max(reaches[name] for name in feature.inputs)
            reaches.update(dict.fromkeys(feature.outputs, farthest))
        return max(reaches.values(), default=0)

    @cached_property
    def rescalings(self) -> np.ndarray:
        """For `physical`: each name's scale, its offset, and whether it is rounded to float32."""
        bands = [self.bands.get(name) for name in self.names]
        return np.array(
            [(*b.to_physical, b.physical_dtype == np.float32) if b else (1, 0, 0) for b in bands],
            np.float64,
        )

    def evaluate(self, channels: Channels, inside: np.ndarray | None = None) -> "Evaluated":
        """`inside` is false where a halo reaches past the scene."""
        kept = {mask: mask.keeps(*map(channels.__getitem__, mask.channels)) for mask in self.masks}
        outer = [] if inside is None else [inside]
        computed: dict[str, np.ndarray] = {}

        def image(name: str) -> np.ndarray:
            if name in computed:
                return computed[name]
            band = self.bands[name]
            valid = valid_pixels([band], channels, [*outer, *(kept[mask] for mask in band.masks)])
            return decoded(band, channels[band.channel], valid)

        for feature in self.features:
            outputs = feature.evaluate([image(name) for name in feature.inputs])
            computed.update(zip(feature.outputs, outputs, strict=True))
        bands = [self.bands[name] for name in self.names if name in self.bands]
        masks = {mask: kept[mask] for band in bands for mask in band.masks}
        finite = [np.isfinite(computed[name]) for name in self.names if name in computed]
        values = [
            computed[name] if name in computed else channels[self.bands[name].channel]
            for name in self.names
        ]
        return Evaluated(
            values, valid_pixels(bands, channels, [*outer, *masks.values(), *finite]), kept
        )

    def decode(self, channels: Channels) -> Images:
        """Physical values, with NaN where any of the names is not valid."""
        found = self.evaluate(channels)
        return [
            decoded(self.bands[name], values, found.valid)
            if name in self.bands
            else np.where(found.valid, values, np.float32("nan"))
            for name, values in zip(self.names, found.values, strict=True)
        ]


@dataclass(frozen=True)
class Evaluated:
    """A band's `values` are as stored. `kept` holds each mask's verdict."""

    values: Images
    valid: np.ndarray
    kept: Mapping[PixelMask, np.ndarray]


def valid_pixels(bands: Sequence[Band], channels: Channels, masks: Images) -> np.ndarray:
    """True where every band holds a value and every mask is true."""
    valid = np.ones((channels[bands[0].channel] if bands else masks[-1]).shape, bool)
    for mask in masks:
        if mask.ndim or not mask:
            valid &= mask
    for band in bands:
        values = channels[band.channel]
        if values.dtype.kind == "f":
            valid &= np.abs(values) < np.float32(_LARGEST_VALUE)
        for missing in band.nodata:
            if abs(missing) < _LARGEST_VALUE:
                valid &= values != (int(missing) if float(missing).is_integer() else float(missing))
        if band.valid_range:
            valid &= (values >= band.valid_range[0]) & (values <= band.valid_range[1])
    return valid


def decoded(band: Band, stored: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """A band's physical values, with NaN where they are not `valid`."""
    values = np.empty(stored.shape, band.physical_dtype)
    _decode(stored.ravel(), valid.ravel(), *band.to_physical, values.ravel())
    return values


def physical(pixels: np.ndarray, rescalings: np.ndarray) -> np.ndarray:
    """Stored (bands, n) values as contiguous float64, with a recipe's `rescalings` applied."""
    values = np.array(pixels, np.float64, order="C")
    rescale(values, rescalings)
    return values


def rescale(values: np.ndarray, rescalings: np.ndarray) -> None:
    """`physical` in place, for values that are contiguous floats already."""
    if (rescalings[:, :2] != (1, 0)).any():
        _rescale(values, rescalings)


@compiled
def _decode(
    stored: np.ndarray, valid: np.ndarray, scale: float, offset: float, out: np.ndarray
) -> None:
    for i in range(len(stored)):
        out[i] = stored[i] * scale + offset if valid[i] else np.nan


@compiled
def _rescale(values: np.ndarray, rescalings: np.ndarray) -> None:
    for band in range(len(values)):
        row, scale, offset = values[band], rescalings[band, 0], rescalings[band, 1]
        is_single = rescalings[band, 2] != 0
        for i in range(len(row)):
            value = row[i] * scale + offset
            row[i] = np.float32(value) if is_single else value


def by_source(channels: Iterable[Channel]) -> dict[str, list[int]]:
    numbers = defaultdict(list)
    for channel in dict.fromkeys(channels):
        numbers[channel.source].append(channel.number)
    return numbers


def read_channels(scene: Scene, channels: Iterable[Channel]) -> da.Array:
    """An array whose block for each chunk maps the channels to their images."""
    numbers = by_source(channels)
    # Layers are fused only with those that have the same annotations.
    with dask.annotate(apart=True) if len(numbers) > _MOST_FUSED_READS else nullcontext():
        reads = [scene.sources[x].read(numbers[x], scene.grid, scene.chunks) for x in numbers]
    keys = [Channel(key, number) for key in numbers for number in numbers[key]]
    return map_chunks(partial(as_channels, keys), *reads)


def as_channels(keys: Iterable[Channel], *reads: Images) -> dict[Channel, np.ndarray]:
    return dict(zip(keys, (image for read in reads for image in read), strict=True))


def read_window(scene: Scene, channels: Iterable[Channel], window: Window) -> Channels:
    """The channels' images in one window, now."""
    found: dict[Channel, np.ndarray] = {}
    for key, numbers in by_source(channels).items():
        images = scene.sources[key].read_window(numbers, scene.grid, window)
        found |= as_channels([Channel(key, number) for number in numbers], images)
    return found


def look_at(scene: Scene, channels: Sequence[Channel], windows: Sequence[Window]) -> list[Channels]:
    """The channels in a few windows, now. A user's dask graph is run once for all of them."""
    if any(scene.sources[key].is_lazy for key in by_source(channels)):
        return list(dask.compute(*windows_lazily(scene, channels, windows)))
    if len(windows) > 1 and scene.grid.size <= chunk_pixels(len(channels)):  # one read is quicker
        whole = read_window(scene, channels, scene.grid.whole)
        return [{key: x[window] if x.ndim else x for key, x in whole.items()} for window in windows]
    return [read_window(scene, channels, window) for window in windows]


def windows_lazily(
    scene: Scene, channels: Sequence[Channel], windows: Sequence[Window]
) -> list[Delayed]:
    whole = ((scene.grid.height,), (scene.grid.width,))
    parts = [read_channels(replace(scene, chunks=whole).cropped(x), channels) for x in windows]
    return [part.to_delayed(optimize_graph=False).item() for part in parts]


def stored_values(scene: Scene) -> tuple[da.Array, da.Array]:
    """The lazy stored values of a scene with one band in use, and where they are valid."""
    recipe = Recipe.of(scene)
    found = map_chunks(recipe.evaluate, read_channels(scene, recipe.channels))
    dtype = scene.first_band.dtype
    return map_chunks(_first_values, found, dtype=dtype), map_chunks(_validity, found, dtype=bool)


def _first_values(found: Evaluated) -> np.ndarray:
    return found.values[0]


def _validity(found: Evaluated) -> np.ndarray:
    return found.valid
