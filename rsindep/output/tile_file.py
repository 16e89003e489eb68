"""An uncompressed tiled GeoTIFF that takes windows of any shape, in any order.

GDAL lays the file out, and the pixels go straight to their place in it. Through GDAL they would
wait in its block cache, which takes memory, and from which a failed write is lost without an error:
on a full disk, rasterio's windowed writes close normally and leave zeros.
"""

import itertools
import threading
from pathlib import Path

import numpy as np
import rasterio
from rasterio.io import DatasetReader

from rsindep.geo.grid import Window


def tile_extents(file: DatasetReader) -> np.ndarray:
    """Each tile's offset and size in bytes, as (band, tile row, tile column, 2)."""
    tile_height, tile_width = file.block_shapes[0]
    shape = (file.count, -(-file.height // tile_height), -(-file.width // tile_width))
    extents = [
        int(file.get_tag_item(f"BLOCK_{item}_{col}_{row}", "TIFF", bidx=band + 1) or 0)
        for band, row, col in np.ndindex(shape)
        for item in ("OFFSET", "SIZE")
    ]
    return np.reshape(extents, (*shape, 2))


def require_all_tiles(path: Path) -> None:
    """GDAL can close a cut-off file with no error."""
    with rasterio.open(path) as file:
        extents = tile_extents(file)
    if not extents.all() or extents.sum(axis=-1).max() > path.stat().st_size:
        raise OSError("the file was cut short")


class TileFile:
    """The pixels of a band-interleaved GeoTIFF whose tiles all have their place already."""

    def __init__(self, path: Path, fill: float) -> None:
        with rasterio.open(path) as layout:
            self._offsets = tile_extents(layout)[..., 0]
            self._blank = np.full(layout.block_shapes[0], fill, layout.dtypes[0])
        self._started = np.zeros(self._offsets.shape, bool)
        self._lock = threading.Lock()
        self._file = path.open("r+b", buffering=0)

    def write(self, window: Window, block: np.ndarray) -> None:
        rows, cols = map(_split_at_tiles, window, self._blank.shape)
        for band, (row, tile_rows, block_rows), (col, tile_cols, block_cols) in itertools.product(
            range(len(block)), rows, cols
        ):
            with self._lock:
                piece = block[band, block_rows, block_cols]
                self._write_piece((band, row, col), tile_rows, tile_cols, piece)

    def _write_piece(
        self, tile: tuple[int, ...], rows: slice, cols: slice, piece: np.ndarray
    ) -> None:
        offset = int(self._offsets[tile])
        if self._started[tile]:
            offset += rows.start * self._blank.strides[0]
            pixels = np.empty_like(self._blank[rows])
            if piece.shape != pixels.shape:
                self._file.seek(offset)
                self._file.readinto(pixels.data)
            pixels[:, cols] = piece
        elif piece.shape == self._blank.shape:
            pixels = np.ascontiguousarray(piece, self._blank.dtype)
        else:
            pixels = self._blank.copy()
            pixels[rows, cols] = piece
        self._put(offset, pixels)
        self._started[tile] = True

    def _put(self, offset: int, pixels: np.ndarray) -> None:
        self._file.seek(offset)
        left = pixels.data.cast("B")
        while left:
            left = left[self._file.write(left) :]

    def fill_rest(self) -> None:
        """Give the fill value to the tiles that no window reached."""
        for offset in self._offsets[~self._started]:
            self._put(int(offset), self._blank)

    def close(self) -> None:
        with self._lock:
            self._file.close()


def _split_at_tiles(span: slice, size: int) -> list[tuple[int, slice, slice]]:
    """Each tile that a span crosses, with their common part within the tile and within the span."""
    parts = []
    for tile in range(span.start // size, -(-span.stop // size)):
        edge = tile * size
        start, stop = max(span.start, edge), min(span.stop, edge + size)
        parts.append(
            (tile, slice(start - edge, stop - edge), slice(start - span.start, stop - span.start))
        )
    return parts
