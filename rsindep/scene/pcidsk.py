"""How long a PCIDSK file must be. The total in its header will not do: it includes room to grow."""

import os
import struct
from collections.abc import Iterator

from rsindep.scene.native import Bytes

# In bytes, as the format fixes them.
_BLOCK, _SEGMENT_ENTRY, _SEGMENT_HEADER, _OLD_TILE_BLOCK = 512, 32, 1024, 8192

Piece = tuple[int, int]
"""The number of a segment, and where in it some of the tiles' bytes end."""


def pcidsk_size(content: Bytes) -> int:
    """Where the image or the last tile ends."""
    header = content.read(_BLOCK)
    table = _read(content, *_span(header[440:456], header[456:464]))
    starts, pieces = {}, list[Piece]()
    for number, at in enumerate(range(0, len(table), _SEGMENT_ENTRY), 1):
        entry = table[at : at + _SEGMENT_ENTRY]
        if entry.startswith((b"A", b"L")):  # active or locked
            start, end = _span(entry[12:23], entry[23:])
            starts[number] = start + _SEGMENT_HEADER
            if pieces_in := {b"TileDir ": _new_pieces, b"SysBMDir": _old_pieces}.get(entry[4:12]):
                pieces += pieces_in(_read(content, starts[number], end))
    _, image_end = _span(header[304:320], header[320:336])
    return max([image_end, *(starts[segment] + end for segment, end in pieces)])


def _span(first_block: bytes, blocks: bytes) -> tuple[int, int]:
    """Blocks are counted from 1."""
    start = (int(first_block.strip() or 0) - 1) * _BLOCK
    return start, start + int(blocks.strip() or 0) * _BLOCK


def _read(content: Bytes, start: int, end: int) -> bytes:
    if content.seek(0, os.SEEK_END) < end:
        raise EOFError
    content.seek(start)
    return content.read(end - start)


def _new_pieces(directory: bytes) -> Iterator[Piece]:
    """A binary directory has records of the layers, of their tiles, and then of their blocks."""
    order = ">" if directory[509:510] == b"B" else "<"
    layer, tiling, block = (struct.Struct(order + x) for x in ("HIIQ", "38x", "HI"))
    n_layers, block_size = struct.unpack_from(order + "II", directory, 10)
    # One more layer holds the free blocks.
    blocks_at = _BLOCK + (n_layers + 1) * layer.size + n_layers * tiling.size
    for _, first, count, size in layer.iter_unpack(directory[_BLOCK:][: n_layers * layer.size]):
        for at in range(min(count, -(-size // block_size))):
            segment, place = block.unpack_from(directory, blocks_at + (first + at) * block.size)
            yield segment, place * block_size + min(size - at * block_size, block_size)


def _old_pieces(directory: bytes) -> Iterator[Piece]:
    """A directory in text has records of the blocks, each naming the next, and of the layers."""
    n_layers, n_blocks = int(directory[10:18]), int(directory[18:26])
    blocks = list(struct.iter_unpack("4s8s8x8s", directory[_BLOCK:][: n_blocks * 28]))
    layers = directory[_BLOCK + n_blocks * 28 :][: n_layers * 24]
    for following, size in struct.iter_unpack("4x8s12s", layers):
        for left in range(int(size), 0, -_OLD_TILE_BLOCK)[:n_blocks]:
            if int(following) < 0:
                break
            segment, place, following = blocks[int(following)]
            yield int(segment), int(place) * _OLD_TILE_BLOCK + min(left, _OLD_TILE_BLOCK)
