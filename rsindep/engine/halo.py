"""Blocks with a rim of their neighbours' pixels, so that a filter leaves no seams."""

import uuid
from dataclasses import replace

import dask
import dask.array as da
import numpy as np
from dask.base import clone_key
from dask.task_spec import Alias, Task

from rsindep.engine.stack import Block, Blocks, Stack, map_objects
from rsindep.geo.grid import Window


def with_halo(stack: Stack, depth: int, *extras: da.Array) -> Blocks:
    """For each chunk, its `Block` widened by `depth` pixels, which are invalid past the grid.

    The rims come from a read of their own. Waiting for the neighbours instead would hold whole rows
    of chunks in memory.
    """
    chunks = tuple(_none_thinner(sizes, depth) for sizes in stack.chunks)
    blocks = (
        stack.with_arrays(lambda array: array.rechunk(chunks), stack.grid).blocks(*extras).array
    )
    one_each = tuple((1,) * count for count in blocks.numblocks)
    rims = _computed_apart(
        da.map_blocks(_rims, blocks, depth, chunks=one_each, meta=np.empty((0, 0), object))
    )
    reach = {axis: int(count > 1) for axis, count in enumerate(blocks.numblocks)}
    around = da.overlap.overlap(rims, depth=reach, boundary="none")
    return Blocks(map_objects(_widened, blocks, around, depth, chunks=blocks.chunks))


def _computed_apart(array: da.Array) -> da.Array:
    """The same array, sharing no task with the original.

    Dask's own `clone` leaves the dependencies of sliced and delayed inputs unrenamed, and the
    graph then fails now and then.
    """
    with dask.config.set({"optimization.fuse.active": True}):  # turns every task into a `Task`
        graph = dict(dask.optimize(array)[0].__dask_graph__())
    seed = uuid.uuid4().hex
    names = {key: clone_key(key, seed) for key, x in graph.items() if isinstance(x, Task | Alias)}
    for key, name in names.items():
        task = graph.pop(key)
        graph[name] = task.substitute({x: names.get(x, x) for x in task.dependencies}, name)
    return da.Array(graph, clone_key(array.name, seed), array.chunks, meta=np.empty((0, 0), object))


def _none_thinner(sizes: tuple[int, ...], depth: int) -> tuple[int, ...]:
    """Join inner chunks that a rim would reach across."""
    joined = [sizes[0]]
    for size in sizes[1:]:
        if joined[-1] < depth:
            joined[-1] += size
        else:
            joined.append(size)
    return tuple(joined)


def _layers(block: Block) -> list[np.ndarray]:
    return [block.valid, *block.bands, *block.extras]


def _rims(block: Block, depth: int) -> np.ndarray:
    """The four edge strips, each as its window and layers, in a 1 x 1 array of objects."""
    whole, first, last = slice(None), slice(depth), slice(-depth, None)
    strips = []
    for cut in (first, whole), (last, whole), (whole, first), (whole, last):
        rows, cols = (range(s.start, s.stop)[at] for s, at in zip(block.window, cut, strict=True))
        strips.append(((rows, cols), [layer[cut].copy() for layer in _layers(block)]))
    holder = np.empty((1, 1), object)
    holder[0, 0] = strips
    return holder


def _widened(block: Block, around: np.ndarray, depth: int) -> Block:
    rows, cols = (slice(span.start - depth, span.stop + depth) for span in block.window)
    layers = [np.pad(layer, depth) for layer in _layers(block)]
    for strips in around.ravel():
        for window, parts in strips:
            for layer, part in zip(layers, parts, strict=True):
                layer[_within((rows, cols), window)] = part[_within(window, (rows, cols))]
    bands, extras = layers[1 : 1 + len(block.bands)], layers[1 + len(block.bands) :]
    return replace(block, valid=layers[0], bands=bands, extras=extras, window=(rows, cols))


def _within(window: Window, other: Window) -> tuple[slice, ...]:
    """The part that two windows share, counted from the corner of the first."""
    return tuple(
        slice(max(b.start - a.start, 0), max(min(a.stop, b.stop) - a.start, 0))
        for a, b in zip(window, other, strict=True)
    )
