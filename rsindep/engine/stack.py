"""A scene's bands as blocks on dask, which every reduction and map starts from."""

import logging
import math
import uuid
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, Unpack

import dask
import dask.array as da
import numpy as np
import xarray as xr
from affine import Affine

from rsindep.engine.execute import compute, persist, shared
from rsindep.errors import InputError
from rsindep.geo.chunks import Chunks, chunk_pixels, chunk_shape
from rsindep.geo.grid import Grid, Window
from rsindep.scene.foreign import Scene
from rsindep.scene.lazy_reads import window_of
from rsindep.scene.opening import SceneOptions, prepared, scaling_of, title_of
from rsindep.scene.validity import mask_names, nodata_of, valid_pixels

logger = logging.getLogger("rsindep")

_MERGE_FAN_IN = 2  # the fewer wait for a merge, the less memory they hold
_SLAB_VALUES = 2**19


@dataclass(frozen=True)
class Block:
    """One chunk: each band's stored values, where all are valid, and any `extras` asked for.

    `tally` counts the valid pixels, all within the area in use, and those that each mask hides.
    """

    bands: Sequence[np.ndarray]
    valid: np.ndarray
    window: Window
    extras: Sequence[np.ndarray]
    scaling: np.ndarray
    tally: Counter[str]

    def pixels(self, where: Any = None) -> np.ndarray:
        """Stored values as (bands, n): of the valid pixels, of a mask, or of (rows, cols)."""
        everything = where is None and self.valid.all()
        where = self.valid if where is None else where
        parts = [band.ravel() if everything else band[where] for band in self.bands]
        return np.stack(parts)

    def physical_pixels(self, where: Any = None) -> np.ndarray:
        return physical(self.pixels(where), self.scaling)

    def detached(self) -> "Block":
        """With its own copy of the bands, if as views they keep unused bands in memory too."""
        used = sum(band.nbytes for band in self.bands)
        if all(getattr(band.base, "nbytes", 0) <= used for band in self.bands):
            return self
        return replace(self, bands=[band.copy() for band in self.bands])

    def trimmed(self, depth: int) -> "Block":
        """The block without its halo."""
        inner = slice(depth, -depth), slice(depth, -depth)
        rows, cols = (slice(span.start + depth, span.stop - depth) for span in self.window)
        bands, extras = ([layer[inner] for layer in own] for own in (self.bands, self.extras))
        return Block(bands, self.valid[inner], (rows, cols), extras, self.scaling, self.tally)

    def physical_slabs(self, results: int = 1) -> Iterator[tuple[slice, np.ndarray]]:
        """The valid pixels' physical values, in pieces that fit the cache with their `results`."""
        pixels = self.pixels()
        size = max(_SLAB_VALUES // max(len(pixels), results), 1024)
        for start in range(0, pixels.shape[1], size):
            part = slice(start, min(start + size, pixels.shape[1]))
            yield part, physical(pixels[:, part], self.scaling)


@dataclass(frozen=True)
class Blocks:
    """One Python object for each chunk of a grid, held as the blocks of a dask array.

    Dask fuses a chain of `map`s with the reads before them into one task a chunk.
    """

    array: da.Array

    def map(self, function: Callable[..., Any], *common: Any) -> "Blocks":
        """`function(block, *common)` for each block. `common` is sent to each worker once."""
        return Blocks(map_objects(function, self.array, *map(shared, common)))

    def fold(self, merge: Callable[[Any, Any], Any], label: str, only: Any = ...) -> Any:
        """Merge the blocks pairwise in a tree. `only` is a boolean index of the chunks to use."""
        parts = list(self.array.to_delayed()[only].ravel())
        merge_all = dask.delayed(partial(_merge_all, merge), pure=False)
        first_merges: list[Any] = []
        while len(parts) > 1:
            starts = range(0, len(parts), _MERGE_FAN_IN)
            parts = [merge_all(*parts[at : at + _MERGE_FAN_IN]) for at in starts]
            first_merges = first_merges or parts
        return compute(parts, label, milestones=first_merges)[0]

    def layer(self, dtype: Any, key: Any, at: int = 0) -> da.Array:
        """One layer of each block's (layers, rows, cols) entry `key`, as an array."""
        return da.map_blocks(_pick, self.array, key, at, meta=np.empty((0, 0), dtype))

    def layers(self, dtype: Any, key: Any, depth: int) -> da.Array:
        """Each block's (depth, rows, cols) entry `key`, as an array."""
        layout = {"new_axis": 0, "chunks": ((depth,), *self.array.chunks)}
        return da.map_blocks(_pick, self.array, key, ..., meta=np.empty((0, 0, 0), dtype), **layout)

    def persist(self) -> "Blocks":
        """The same blocks, kept in memory: the workers' on a cluster."""
        return Blocks(persist(self.array, "Reading"))


@dataclass(frozen=True)
class Stack:
    """The bands in use of a two-dimensional scene.

    `scaling` is (bands, 2): scale and offset. `sources` holds all that each band is known by.
    `copies` is how many pixels along a row the coarsest band repeats.
    """

    title: str
    names: tuple[str, ...]
    grid: Grid
    bands: tuple[da.Array, ...]
    nodata: tuple[float | None, ...]
    scaling: np.ndarray
    masks: tuple[da.Array, ...] = ()
    mask_labels: tuple[str, ...] = ()
    copies: float = 1.0
    sources: tuple[frozenset[str], ...] = ()

    @classmethod
    def of(cls, scene: Scene, **options: Unpack[SceneOptions]) -> "Stack":
        return cls.of_prepared(prepared(scene, options))

    @classmethod
    def of_prepared(cls, scene: xr.Dataset) -> "Stack":
        names = tuple(str(name) for name in scene.data_vars)
        extra = [dim for dim in scene[names[0]].dims if dim not in ("y", "x")]
        if many := [dim for dim in extra if scene.sizes[dim] > 1]:
            raise InputError(
                f"the scene has an extra dimension {many[0]!r}: pick one slice with "
                f".isel({many[0]}=0), or make the slices bands of a DataArray with "
                f".rename(band='b').stack(band=({many[0]!r}, 'b'))"
            )
        scene = scene.isel(dict.fromkeys(extra, 0))
        bands = [scene[name] for name in names]
        masks = [scene[name] for name in mask_names(scene, names)]
        chunks, grid = bands[0].data.chunks, Grid.of(scene)
        return cls(
            title=title_of(scene),
            names=names,
            grid=grid,
            bands=tuple(band.data for band in bands),
            nodata=tuple(nodata_of(band) for band in bands),
            scaling=np.array([scaling_of(band) for band in bands]),
            masks=tuple(da.asarray(mask.data).rechunk(chunks) for mask in masks),
            mask_labels=tuple(mask.attrs["hides"] for mask in masks),
            copies=max(_copies(band, grid) for band in bands),
            sources=tuple(map(_sources, bands)),
        )

    @property
    def chunks(self) -> Chunks:
        return self.bands[0].chunks

    @property
    def size(self) -> int:
        return self.grid.height * self.grid.width

    @property
    def nbytes(self) -> int:
        return self.size * sum(band.itemsize for band in self.bands)

    def blocks(self, *extras: da.Array) -> Blocks:
        """A `Block` for each chunk. `extras` are arrays on the same grid."""
        make = partial(_make_block, self.nodata, self.scaling, self.mask_labels, self.chunks)
        extras = tuple(extra.rechunk(self.chunks) for extra in extras)
        return Blocks(map_objects(make, *self.bands, *self.masks, *extras))

    def with_arrays(self, change: Callable[[da.Array], da.Array], grid: Grid) -> "Stack":
        bands, masks = tuple(map(change, self.bands)), tuple(map(change, self.masks))
        return replace(self, grid=grid, bands=bands, masks=masks)

    def at_coarsest_resolution(self) -> "Stack":
        """Skip the pixels that are only copies of a coarser band's."""
        side = math.sqrt(abs(self.grid.transform.determinant))
        step = math.ceil(self.copies - 0.1)
        if step <= 1 or min(self.grid.shape) < step:
            return self
        logger.warning(
            "Using the coarsest grid of the bands, with pixels of %g.",
            step * side,
        )
        height, width = (size // step for size in self.grid.shape)
        centres = slice(step // 2, height * step, step), slice(step // 2, width * step, step)
        grid = self.grid.resampled(Affine.scale(step), height, width)
        return self.with_arrays(lambda array: array[centres], grid)

    def in_working_chunks(self) -> "Stack":
        """For a reduction: join chunks so small that their overhead would tell."""
        rows, cols = map(max, self.chunks)
        if rows * cols >= chunk_pixels(len(self.bands)) / 4 or self.bands[0].npartitions == 1:
            return self.in_bounded_chunks()
        shape = chunk_shape(self.grid.width, (rows, cols), len(self.bands))
        # Copied, since a waiting view would keep the unused bands of its file in memory too.
        return self.with_arrays(lambda array: array.map_blocks(np.copy).rechunk(shape), self.grid)

    def in_bounded_chunks(self, layers: int = 0) -> "Stack":
        """Split chunks that are too large, given `layers` more float32 values for each pixel."""
        rows, cols = map(max, self.chunks)
        pieces = rows * cols // chunk_pixels(len(self.bands) + 4 * layers)
        if pieces < 2:
            return self
        step = -(-rows // pieces)
        heights = tuple(min(step, n - at) for n in self.chunks[0] for at in range(0, n, step))
        return self.with_arrays(lambda array: array.rechunk({0: heights}), self.grid)

    def account_for(self, tally: Counter[str]) -> None:
        """Say what the masks hid in a full pass, and refuse a scene with nothing left."""
        for label in dict.fromkeys(filter(None, self.mask_labels)):
            if tally[label] or label == "masked":
                share = tally[label] / max(tally["all"], 1)
                logger.warning(
                    "%s pixels (%.1f%%) are %s.", f"{tally[label]:,}", 100 * share, label
                )
        if not tally["valid"]:
            raise InputError(f"{self.title} has no valid pixel: all are nodata or masked")


def _sources(band: xr.DataArray) -> frozenset[str]:
    """Its name, an index's operands, and their places in files, which outlast any renaming."""
    origins = band.attrs.get("place_in_file", "").splitlines()
    return frozenset(filter(None, [str(band.name), *band.attrs.get("index_of", ()), *origins]))


def _copies(band: xr.DataArray, grid: Grid) -> float:
    """Slicing may since have thinned the scene, and reprojection may have changed its units."""
    side = math.sqrt(abs(grid.transform.determinant))
    return min(band.attrs.get("native_resolution", 0) / side, band.attrs.get("coarseness", 1))


def spread(values: np.ndarray, valid: np.ndarray, fill: Any) -> np.ndarray:
    """Lay (layers, n) values of the valid pixels out as (layers, rows, cols)."""
    if values.shape[1] == valid.size:
        return values.reshape(-1, *valid.shape)
    image = np.full((len(values), *valid.shape), fill, values.dtype)
    for layer, own in zip(image, values, strict=True):
        layer[valid] = own
    return image


def physical(pixels: np.ndarray, scaling: np.ndarray) -> np.ndarray:
    """Stored (bands, n) values as contiguous float64 with scale and offset applied."""
    values = np.array(pixels, np.float64, order="C")
    if (scaling != (1, 0)).any():
        values *= scaling[:, :1]
        values += scaling[:, 1:]
    return values


def map_objects(function: Callable[..., Any], *arguments: Any, **layout: Any) -> da.Array:
    """`map_blocks` for a function that returns any object."""
    name = getattr(function, "func", function).__name__.strip("_")
    meta = np.empty((0, 0), object)
    key = f"{name}-{uuid.uuid4().hex}"  # spares hashing the arguments
    return da.map_blocks(function, *arguments, meta=meta, name=key, **layout)


def _make_block(
    nodata: tuple[float | None, ...],
    scaling: np.ndarray,
    mask_labels: tuple[str, ...],
    chunks: Chunks,
    *arrays: np.ndarray,
    block_id: tuple[int, ...],
) -> Block:
    bands, rest = arrays[: len(nodata)], arrays[len(nodata) :]
    masks, extras = rest[: len(mask_labels)], rest[len(mask_labels) :]
    valid = valid_pixels(bands, nodata, masks)

    def kept_by(*labels: str) -> int:
        own = [mask for mask, hides in zip(masks, mask_labels, strict=True) if hides in labels]
        return int(np.count_nonzero(reduce(np.logical_and, own))) if own else valid.size

    tally = Counter({"valid": int(np.count_nonzero(valid))})
    if reported := set(filter(None, mask_labels)):
        tally["all"] = kept_by("")
        tally.update({label: tally["all"] - kept_by("", label) for label in reported})
    return Block(bands, valid, window_of(chunks, block_id), extras, scaling, tally)


def _merge_all(merge: Callable[[Any, Any], Any], *parts: Any) -> Any:
    return reduce(merge, parts)


def _pick(block: Any, key: Any, at: Any) -> np.ndarray:
    return block[key][at]
