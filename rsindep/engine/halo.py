"""Chunks with a rim of their neighbours' pixels, so that a filter leaves no seams.

The results' chunks are moved up and left by the halo's depth. Each then needs only its own read and
thin strips of those before it. So every block of a file is decoded once, and in row-major order no
whole chunk waits for another.
"""

import uuid
from collections.abc import Hashable, Mapping
from itertools import product

import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Task, TaskRef
from dask.typing import Key

from rsindep.geo.chunks import Chunks, chunks_under, window_of
from rsindep.geo.grid import Window
from rsindep.scene.sources import SHARED_PREFIX

INSIDE = "inside the scene"
"""The key of an image that is false where the halo reaches past the scene's edge."""

Images = Mapping[Hashable, np.ndarray]
Piece = tuple[Window, Images]


def with_halo(images: da.Array, chunks: Chunks, depth: int) -> da.Array:
    """Cut an array of `Images` into about these `chunks`, each widened by `depth` pixels."""
    if not depth and chunks == images.chunks:
        return images
    moved = _moved(chunks[0], depth), _moved(chunks[1], depth)
    name, tasks = f"halo-{uuid.uuid4().hex}", dict[Key, Task]()
    for at in np.ndindex(*map(len, moved)):
        wide = widened(window_of(moved, at), depth)
        *neighbours, home = product(*map(chunks_under, images.chunks, wide))
        pieces = []
        for chunk in [*neighbours, home]:
            is_rim = chunk != home
            key = (f"{SHARED_PREFIX * is_rim}piece-{name}", *at, *chunk)
            place = window_of(images.chunks, chunk)
            tasks[key] = Task(key, _cut, TaskRef((images.name, *chunk)), place, wide, is_rim)
            pieces.append(TaskRef(key))
        tasks[(name, *at)] = Task((name, *at), _assembled, wide, *pieces)
    graph = HighLevelGraph.from_collections(name, tasks, [images])  # type: ignore[list-item]
    return da.Array(graph, name, moved, meta=np.empty((0, 0), object))


def widened(window: Window, depth: int) -> Window:
    rows, cols = (slice(span.start - depth, span.stop + depth) for span in window)
    return rows, cols


def _moved(sizes: tuple[int, ...], depth: int) -> tuple[int, ...]:
    """
    >>> _moved((10, 10, 5), 2), _moved((1, 10), 2)
    ((8, 10, 7), (11,))
    """
    cuts = np.cumsum(sizes[:-1], dtype=int) - depth
    return tuple(np.diff([0, *cuts[cuts > 0], sum(sizes)]).tolist())


def _cut(images: Images, place: Window, wanted: Window, copy: bool) -> Piece:
    """A rim is copied, since a view would keep its whole chunk in memory while it waits."""
    part = _within(place, wanted)
    return place, {
        key: np.array(image[part], copy=copy or None) if image.ndim else image
        for key, image in images.items()
    }


def _assembled(wide: Window, *pieces: Piece) -> Images:
    shape = tuple(span.stop - span.start for span in wide)
    whole: dict[Hashable, np.ndarray] = {INSIDE: np.zeros(shape, bool)}
    for place, _ in pieces:
        whole[INSIDE][_within(wide, place)] = True
    for key, first in pieces[0][1].items():
        whole[key] = np.zeros(shape, first.dtype) if first.ndim else first
        for place, images in pieces if first.ndim else ():
            whole[key][_within(wide, place)] = images[key]
    return whole


def _within(window: Window, other: Window) -> tuple[slice, ...]:
    """The part that two windows share, counted from the corner of the first."""
    return tuple(
        slice(max(b.start - a.start, 0), min(a.stop, b.stop) - a.start)
        for a, b in zip(window, other, strict=True)
    )
