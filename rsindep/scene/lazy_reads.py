"""A file's bands as dask arrays on a given grid, read one window a task."""

import operator
import platform
import uuid
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
from rasterio import windows

from rsindep.errors import InputError
from rsindep.geo.chunks import Chunks
from rsindep.geo.grid import Grid, Window
from rsindep.geo.resampling import Resampling
from rsindep.scene.raster_file import RasterFile, reading

# Reading bands apart spares those not in use, but each costs an open of the file.
_MAX_BANDS_READ_APART = 16


@dataclass(frozen=True)
class WindowReader:
    """Reads some bands, then the GDAL masks of `mask_indexes`, then where the file has pixels.

    The file is open for one read only. Closing it empties its part of GDAL's block cache, which
    would otherwise grow to 5% of the machine's memory.
    """

    path: str
    title: str
    indexes: tuple[int, ...]
    mask_indexes: tuple[int, ...]
    resampling: Resampling

    def __call__(self, window: Window) -> list[Any]:
        offset = self.resampling.offset()
        if offset is None:
            layers, covered = self.resampling.gather(window, self._read)
            return [*layers, covered]
        rows, cols = (
            slice(s.start + by, s.stop + by) for s, by in zip(window, offset, strict=True)
        )
        return [*self._read((rows, cols)), None]

    def _read(self, window: Window) -> list[np.ndarray]:
        ranges = windows.Window.from_slices(*window)
        if self.path.startswith("/") and "/vsi" not in self.path and not Path(self.path).exists():
            raise InputError(
                f"{platform.node()} cannot see {self.path}; it has gone, or this is a worker "
                "that needs a shared folder or a URL"
            )
        with reading(self.path, self.title) as file:
            bands = file.read(self.indexes, window=ranges) if self.indexes else []
            masks = [file.read_masks(index, window=ranges) > 0 for index in self.mask_indexes]
        return [*bands, *masks]


@dataclass(frozen=True)
class LazyFile:
    """`masks` are true at valid pixels. Key 0 holds for all bands; others are `mask_index`es."""

    bands: list[da.Array]
    masks: dict[int, da.Array]
    covered: da.Array | None


def read_lazily(file: RasterFile, grid: Grid, chunks: Chunks) -> LazyFile:
    resampling = Resampling(file.grid, grid)
    dtypes = {band.index: band.dtype for band in file.bands}
    apart = file.decodes_bands_apart and len(file.bands) <= _MAX_BANDS_READ_APART
    groups = defaultdict(list)
    for index, dtype in dtypes.items():
        groups[index if apart else dtype].append(index)  # rasterio reads one dtype at a time
    mask_indexes = tuple(sorted({band.mask_index for band in file.bands if band.mask_index}))
    alpha_with_bands = len(groups) == 1 and not apart and file.path.lower()[-4:] != ".vrt"
    index_groups = [tuple(group) for group in groups.values()]
    if alpha_with_bands:
        index_groups[0] += file.alpha
    elif file.alpha:
        index_groups.append(file.alpha)

    def read(indexes: tuple[int, ...], mask_indexes: tuple[int, ...] = ()) -> da.Array:
        reader = WindowReader(file.path, file.title, indexes, mask_indexes, resampling)
        return map_windows(reader, chunks, object)

    layers = {}
    for indexes in index_groups:
        reads = read(indexes)
        for at, index in enumerate(indexes):
            layers[index] = _layer(reads, at, dtypes.get(index, file.bands[0].dtype))
    mask_reads = read((), mask_indexes)
    masks = {index: _layer(mask_reads, at, bool) for at, index in enumerate(mask_indexes)}
    covered = None if resampling.offset() else _layer(mask_reads, -1, bool)
    for shared in [layers[index] > 0 for index in file.alpha] + [covered]:
        if shared is not None:
            masks[0] = masks[0] & shared if 0 in masks else shared
    return LazyFile([layers[band.index] for band in file.bands], masks, covered)


def map_windows(function: Callable[[Window], Any], chunks: Chunks, dtype: Any) -> da.Array:
    """An array whose blocks `function` makes from their windows."""
    return da.map_blocks(
        partial(_call_on_window, function, chunks),
        chunks=chunks,
        meta=np.empty((0, 0), dtype),
        name=f"read-{uuid.uuid4().hex}",  # a file may change between two opens
    )


def window_of(chunks: Chunks, block_id: tuple[int, ...]) -> Window:
    rows, cols = (
        slice(sum(sizes[:at]), sum(sizes[: at + 1]))
        for sizes, at in zip(chunks, block_id, strict=True)
    )
    return rows, cols


def _call_on_window(
    function: Callable[[Window], Any], chunks: Chunks, block_id: tuple[int, ...]
) -> Any:
    return function(window_of(chunks, block_id))


def _layer(reads: da.Array, at: int, dtype: Any) -> da.Array:
    return da.map_blocks(operator.getitem, reads, at, meta=np.empty((0, 0), dtype))
