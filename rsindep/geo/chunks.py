"""How a scene is cut into chunks: a few million pixels each, along the file's own blocks."""

import math
from collections.abc import Mapping
from itertools import pairwise
from numbers import Integral
from typing import Any, Literal
from xml.etree import ElementTree

import numpy as np
from rasterio.io import DatasetReader

from rsindep.errors import InputError

Chunks = tuple[tuple[int, ...], tuple[int, ...]]
ChunkChoice = int | tuple[int, int] | Mapping[str, int] | Literal["auto"] | None

CHUNK_PIXELS = 2**21
_CHUNK_VALUES = 2**25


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


def block_layout(file: DatasetReader) -> tuple[tuple[int, int], list[int], list[int]]:
    """The shape of the blocks that are decoded, and the rows and columns where they restart.

    A VRT reports blocks of its own, but the work is in decoding those of its sources.
    """
    block = file.block_shapes[0]
    rows, cols = [], []
    on_disk = file.name.lower().endswith(".vrt")  # GDAL aborts on listing a vrt:// name's sources
    for text in file.tags(1, ns="vrt_sources").values() if on_disk else ():
        source = ElementTree.fromstring(text)
        place, properties = source.find("DstRect"), source.find("SourceProperties")
        if place is not None:
            rows.append(round(float(place.get("yOff", 0))))
            cols.append(round(float(place.get("xOff", 0))))
        if properties is not None and "BlockYSize" in properties.attrib:
            block = int(properties.attrib["BlockYSize"]), int(properties.attrib["BlockXSize"])
    return block, rows, cols


def file_chunks(
    shape: tuple[int, int],
    origin: tuple[int, int],
    layout: tuple[tuple[int, int], list[int], list[int]],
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
