"""How a scene is cut into chunks: a few million pixels each, along the file's own blocks."""

import math
import uuid
from collections.abc import Callable, Mapping
from itertools import pairwise
from numbers import Integral
from typing import Any, Literal, TypeVar

import dask
import dask.array as da
import numpy as np
from dask.layers import ArraySliceDep
from numpy.typing import DTypeLike

from rsindep.errors import InputError
from rsindep.geo.grid import Window

Result = TypeVar("Result")
Chunks = tuple[tuple[int, ...], tuple[int, ...]]
ChunkChoice = int | tuple[int, int] | Mapping[str, int] | Literal["auto"] | None
Layout = tuple[tuple[int, int], list[int], list[int]]
"""The shape of the blocks that a file is decoded in, and the rows and columns of restarts."""

CHUNK_PIXELS = 2**21  # a task then takes about 0.1 s, beside which dask's overhead is small
_CHUNK_VALUES = 2**25  # 256 MB as float64, so that each thread's share of memory is bounded


def chunk_pixels(bands: int) -> int:
    """The pixels a chunk should hold: fewer with many bands, so that its size is bounded."""
    return min(CHUNK_PIXELS, _CHUNK_VALUES // max(bands, 1))


def chunk_shape(width: int, block: tuple[int, int], bands: int) -> tuple[int, int]:
    """A chunk of whole blocks: wide, since rows are contiguous, and never less than one block."""
    pixels = chunk_pixels(bands)
    block_rows, block_cols = block
    wanted = min(math.isqrt(2 * pixels), pixels // block_rows)
    cols = min(max(wanted // block_cols, 1) * block_cols, width)
    return max(pixels // cols // block_rows, 1) * block_rows, cols


def regular_chunks(shape: tuple[int, int], chunk: tuple[int, int]) -> Chunks:
    return _cut(shape[0], chunk[0], []), _cut(shape[1], chunk[1], [])


def chosen_chunks(choice: ChunkChoice, usual: Chunks) -> Chunks:
    """The chunks that a user asks for, in any of xarray's forms. -1 is a whole axis.

    >>> chosen_chunks({"x": 2}, ((3, 1), (5,)))
    ((3, 1), (2, 2, 1))
    """
    sizes: Any = [choice.get(dim) for dim in "yx"] if isinstance(choice, Mapping) else choice
    rows, cols = np.broadcast_to(np.array(sizes, object), 2) if np.size(sizes) < 3 else (0, 0)
    return _chosen_cut(rows, usual[0]), _chosen_cut(cols, usual[1])


def _chosen_cut(size: Any, usual: tuple[int, ...]) -> tuple[int, ...]:
    if size is None or size is True or size == "auto":
        return usual
    if not isinstance(size, Integral) or not (size == -1 or int(size) > 0):
        raise InputError("chunks are a number of pixels, or one for rows and one for columns")
    return (sum(usual),) if size == -1 else _cut(sum(usual), int(size), [])


def file_chunks(
    shape: tuple[int, int],
    origin: tuple[int, int],
    layout: Layout,
    bands: int,
) -> Chunks:
    """Chunks for the part of a file that starts at the row and column `origin`."""
    block, *restarts = layout
    chunk = chunk_shape(shape[1] + origin[1], block, bands)
    rows, cols = (
        _cut(size, step, [at - start for at in [0, *starts]])
        for size, step, start, starts in zip(shape, chunk, origin, restarts, strict=True)
    )
    return rows, cols


def _cut(size: int, step: int, restarts: list[int]) -> tuple[int, ...]:
    """Lengths of at most `step` that add up to `size`, counted afresh from each restart."""
    starts = [max((at for at in restarts if at <= 0), default=0)]
    for at in sorted(restarts):
        if max(starts[-1], 0) + step <= at < size:  # a mosaic of small pieces gains nothing
            starts.append(at)
    cuts = {at for start, stop in pairwise([*starts, size]) for at in range(start, stop, step)}
    return tuple(b - a for a, b in pairwise([0, *sorted(at for at in cuts if at > 0), size]))


def cropped_chunks(chunks: Chunks, window: Window, step: int = 1) -> Chunks:
    """The same cuts within a window, on a grid whose pixels are `step` times as wide.

    >>> cropped_chunks(((4, 4), (8,)), (slice(3, 8), slice(0, 8)))
    ((1, 4), (8,))
    """
    rows, cols = (
        np.diff(
            np.unique((np.cumsum([0, *sizes]).clip(span.start, span.stop) - span.start) // step)
        )
        for sizes, span in zip(chunks, window, strict=True)
    )
    return tuple(rows.tolist()), tuple(cols.tolist())


def window_of(chunks: Chunks, block_id: tuple[int, ...]) -> Window:
    rows, cols = (
        slice(sum(sizes[:at]), sum(sizes[: at + 1]))
        for sizes, at in zip(chunks, block_id, strict=True)
    )
    return rows, cols


def chunks_under(sizes: tuple[int, ...], span: slice) -> list[int]:
    """The chunks that a span meets along one axis.

    >>> chunks_under((10, 10, 10), slice(13, 25))
    [1, 2]
    """
    edges = np.cumsum([0, *sizes])
    return np.flatnonzero((edges[1:] > span.start) & (edges[:-1] < span.stop)).tolist()


def chunk_windows(chunks: Chunks) -> ArraySliceDep:
    """An argument of `map_chunks` that gives the function each chunk's `Window`."""
    return ArraySliceDep(chunks)


def map_chunks(
    function: Callable[..., object],
    *arguments: object,
    dtype: DTypeLike = object,
    chunks: Chunks | None = None,
) -> da.Array:
    """`function` of each chunk of the arrays among `arguments`. A result may be any object.

    `chunks` are those of the result, if they are not the arrays'. `map_blocks` would take three
    times as long to set up, which tells with hundreds of bands.
    """
    name = getattr(function, "func", function).__name__.strip("_")
    with_axes: list[object] = []
    for argument in arguments:
        with_axes += argument, "yx" if isinstance(argument, da.Array | ArraySliceDep) else None
    return da.blockwise(
        function,
        "yx",
        *with_axes,
        name=f"{name}-{uuid.uuid4().hex}",  # spares hashing, and a file may change between opens
        meta=np.empty((0, 0), dtype),
        adjust_chunks=chunks and dict(zip("yx", chunks, strict=True)),
        align_arrays=False,
    )


def compute_chunks(function: Callable[..., Result], *arguments: object) -> tuple[Result, ...]:
    """The results of `map_chunks`, now."""
    return dask.compute(*map_chunks(function, *arguments).to_delayed().ravel())
