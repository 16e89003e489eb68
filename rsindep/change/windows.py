"""A seeded sample of square windows of a scene, the same for any chunking.

The scene is cut into square cells from its corner. A window is a cell with a rim around it.
"""

import operator
from collections import Counter
from dataclasses import dataclass

import numpy as np

from rsindep.engine.block import Block
from rsindep.engine.blocks import Blocks, account_for
from rsindep.scene.scene import Scene

_CELL = 16  # smaller cells would spread the sample wider, but be mostly rim
_MOST_WINDOWS = 1024  # a quarter of a million pixels fix a threshold to a few percent
_MOST_VALUES = 2**25  # 128 MB, which allows fewer windows with hundreds of bands


@dataclass(frozen=True)
class _Piece:
    """A block's valid pixels in the windows, and the numbers of its cells that have any."""

    places: np.ndarray
    values: np.ndarray
    cells_with_data: np.ndarray
    tally: Counter[str]


def draw_windows(
    scene: Scene, blocks: Blocks, rim: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Physical (bands, rows, cols) values, with the windows side by side, and the valid pixels."""
    side = _CELL + 2 * rim
    wanted = min(_MOST_WINDOWS, _MOST_VALUES // (len(scene.names) * side**2))
    down, across = (-(-size // _CELL) for size in scene.grid.shape)
    rng = np.random.default_rng(seed)

    def read(cells: np.ndarray) -> list[_Piece]:
        corners = np.array(np.divmod(cells, across)) * _CELL - rim
        parts = blocks.map(_pieces, corners, side, across)
        return parts.fold(operator.add, "Sampling both dates")

    cells = rng.choice(down * across, min(wanted, down * across), replace=False)
    pieces = read(cells)
    account_for(scene, sum((piece.tally for piece in pieces), Counter()))
    with_data = np.unique(np.concatenate([piece.cells_with_data for piece in pieces]))
    wanted = min(wanted, len(with_data))
    if np.isin(cells, with_data).sum() < wanted / 2:  # the scene is mostly gaps
        cells = rng.choice(with_data, wanted, replace=False)
        pieces = read(cells)

    valid = np.zeros((side, len(cells) * side), bool)
    values = np.zeros((len(scene.names), valid.size), np.float32)
    for piece in pieces:
        valid.ravel()[piece.places], values[:, piece.places] = True, piece.values
    return values.reshape(-1, *valid.shape), valid


def _pieces(block: Block, corners: np.ndarray, side: int, across: int) -> list[_Piece]:
    block = block.trimmed()
    height, width = block.valid.shape
    top, left = (span.start for span in block.window)
    steps = np.arange(side)[:, None]
    rows, cols = corners[0] - top + steps, corners[1] - left + steps  # each is (side, windows)
    in_rows, in_cols = (rows >= 0) & (rows < height), (cols >= 0) & (cols < width)
    inside = in_rows[:, :, None] & in_cols.T
    places = np.flatnonzero(inside)
    row, window, col = np.unravel_index(places, inside.shape)
    rows, cols = rows[row, window], cols[col, window]
    valid = block.valid[rows, cols]
    values = block.physical_pixels((rows[valid], cols[valid])).astype(np.float32)

    in_cells = np.pad(
        block.valid, [(span.start % _CELL, -span.stop % _CELL) for span in block.window]
    )
    by_rows = in_cells.reshape(-1, _CELL, in_cells.shape[1]).max(axis=1)
    cell_rows, cell_cols = np.nonzero(by_rows.reshape(len(by_rows), -1, _CELL).any(axis=2))
    cells = (cell_rows + top // _CELL) * across + cell_cols + left // _CELL
    return [_Piece(places[valid], values, cells, block.tally)]
