"""Where a scene's values come from. A source gives its channels on any grid that is asked for."""

import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

import dask
import dask.array as da
import numpy as np
import xarray as xr
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.typing import Key

from rsindep.geo.chunks import Chunks, chunk_windows, map_chunks, window_of
from rsindep.geo.grid import Grid, Window
from rsindep.geo.resampling import Resampling
from rsindep.scene.band import COVERED, Channel

Images = list[np.ndarray]
"""One for each channel. An image with no dimensions holds for every pixel."""

SHARED_PREFIX = "shared-"
"""Starts the key of a task that many chunks need, which a cluster computes once and keeps."""


@dataclass(frozen=True, eq=False)
class Source(ABC):
    key: str = field(default_factory=lambda: uuid.uuid4().hex, kw_only=True)

    def channel(self, number: int) -> Channel:
        return Channel(self.key, number)

    @property
    def is_lazy(self) -> bool:
        """Whether a look at some pixels would run the user's own dask graph."""
        return False

    def reads_for(self, numbers: Sequence[int]) -> list[list[int]]:
        """Group the channels that cost as much to read alone as together."""
        return [list(numbers)]

    @abstractmethod
    def read_window(self, numbers: Sequence[int], grid: Grid, window: Window) -> Images:
        """Some channels in a window of `grid`, now."""

    def read(self, numbers: Sequence[int], grid: Grid, chunks: Chunks) -> da.Array:
        """The same lazily: an array whose block for each chunk is that list of images."""
        return map_chunks(partial(self.read_window, tuple(numbers), grid), chunk_windows(chunks))


@dataclass(frozen=True, eq=False)
class ArraySource(Source):
    """A (y, x) or (band, y, x) variable on its own `grid`, which is in memory, lazy or chunked."""

    variable: xr.Variable
    grid: Grid
    chunks: Chunks

    @property
    def is_lazy(self) -> bool:
        return self.variable.chunks is not None

    @cached_property
    def _chunked(self) -> da.Array:
        if self.is_lazy:
            return self.variable.data
        sizes = dict.fromkeys(self.variable.dims, -1) | dict(zip("yx", self.chunks, strict=True))
        return self.variable.chunk(sizes, name=f"array-{self.key}").data  # a name spares a hash

    def read_window(self, numbers: Sequence[int], grid: Grid, window: Window) -> Images:
        def read(needed: Window) -> Images:
            part = self.variable[..., needed[0], needed[1]].compute(scheduler=dask.get)
            return _picked(numbers, part.values)

        return gathered(numbers, Resampling(self.grid, grid), window, read)

    def read(self, numbers: Sequence[int], grid: Grid, chunks: Chunks) -> da.Array:
        resampling, array = Resampling(self.grid, grid), self._chunked
        if array.ndim == 3 and array.numblocks[0] > 1:  # leave the other bands' chunks unread
            used = sorted(set(numbers) - {COVERED}) or [1]
            array = array if len(used) == len(array) else array[[number - 1 for number in used]]
            numbers = [number and used.index(number) + 1 for number in numbers]
        if resampling.offset is None:
            return _resampled(array, numbers, resampling, chunks)
        crop = resampling.source_window(grid.whole)
        array = array[..., crop[0], crop[1]].rechunk((*array.chunks[:-2], *chunks))
        layout = {"meta": np.empty((0, 0), object), "name": f"bands-{uuid.uuid4().hex}"}
        axes = "byx"[-array.ndim :]
        return da.blockwise(partial(_of_aligned, numbers), "yx", array, axes, **layout)


@dataclass(frozen=True, eq=False)
class PendingSource(Source):
    """One value for the whole scene, which dask computes when it is first needed."""

    value: Delayed

    @property
    def is_lazy(self) -> bool:
        return True

    def read_window(self, numbers: Sequence[int], grid: Grid, window: Window) -> Images:
        return _as_channel(self.value.compute(scheduler=dask.get), window)

    def read(self, numbers: Sequence[int], grid: Grid, chunks: Chunks) -> da.Array:
        return map_chunks(_as_channel, self.value, chunk_windows(chunks))


def shared(value: object) -> Delayed:
    """`value` as a key of its own, which travels to each worker once and not with each task."""
    return dask.delayed(value, name=f"{SHARED_PREFIX}{uuid.uuid4().hex}", traverse=False)


def gathered(
    numbers: Sequence[int],
    resampling: Resampling,
    window: Window,
    read: Callable[[Window], Images],
) -> Images:
    """The channels in a window of the target, given how to `read` all but the coverage."""
    images, covered = resampling.gather(window, read)
    found = iter(images)
    return [covered if number == COVERED else next(found) for number in numbers]


def _as_channel(value: object, window: Window) -> Images:
    holder = np.empty((), object)
    holder[()] = value
    return [holder]


def _picked(numbers: Sequence[int], values: np.ndarray | Images) -> Images:
    """`values` is one image, a stack of them, or a list of the stack's parts."""
    if isinstance(values, list):
        bands = [band for part in values for band in part]
    else:
        bands = list(values) if values.ndim == 3 else [values]
    picked = [bands[number - 1] for number in numbers if number != COVERED]
    # A view of a few bands would keep all the others in memory while it waits.
    return [band.copy() for band in picked] if 2 * len(picked) < len(bands) else picked


def _of_aligned(numbers: Sequence[int], values: np.ndarray | Images) -> Images:
    found = iter(_picked(numbers, values))
    return [np.asarray(True) if number == COVERED else next(found) for number in numbers]


def _resampled(
    array: da.Array, numbers: Sequence[int], resampling: Resampling, chunks: Chunks
) -> da.Array:
    name, tasks = f"resampled-{uuid.uuid4().hex}", {}
    for at in np.ndindex(*map(len, chunks)):
        window = window_of(chunks, at)
        part = array[(..., *resampling.source_window(window))]
        gather = dask.delayed(partial(_gather_part, numbers, resampling, window), pure=False)
        tasks[(name, *at)] = gather(part)
    aliases: dict[Key, Key] = {key: task.key for key, task in tasks.items()}
    graph = HighLevelGraph.from_collections(name, aliases, list(tasks.values()))
    return da.Array(graph, name, chunks, meta=np.empty((0, 0), object))


def _gather_part(
    numbers: Sequence[int], resampling: Resampling, window: Window, part: np.ndarray
) -> Images:
    return gathered(numbers, resampling, window, lambda _: _picked(numbers, part))
