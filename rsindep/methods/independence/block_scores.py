"""How well the smoothed table of two bands' classes predicts each block from the other blocks.

A pixel's score is the log of (S + c) / (E + c), for the smoothed table S, the table E that its
margins alone would give, and c = `_PRIOR_PIXELS`. No kernel reaches across class codes.
Indices are unsigned, which spares numba its check for negative ones.
"""

from typing import NamedTuple

import numpy as np

from rsindep.methods.density.lattice import Categorical
from rsindep.numerics.jit import compiled, vectorised
from rsindep.numerics.logarithms import take_logs

_STRIPS = 4  # fewer give a loose interval; more make blocks too small to hold ground out
BLOCKS = _STRIPS**2
_SPREAD = 0.25  # the kernel's weight on each neighbouring class: the binomial 1, 2, 1
_PRIOR_PIXELS = 0.1  # in each cell, so that one pixel where none was seen costs a few nats only


def spatial_blocks(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """An order of the places in which `BLOCKS` equal runs are compact: strips, cut across.

    >>> rows, columns = np.indices((8, 8)).reshape(2, -1)
    >>> spatial_blocks(rows, columns)[:8]
    array([ 0,  8,  1,  9,  2, 10,  3, 11])
    """
    strips = np.empty(len(rows), np.intp)
    strips[np.lexsort((columns, rows))] = np.arange(len(rows)) * _STRIPS // len(rows)
    return np.lexsort((rows, columns, strips))


class BlockCounts(NamedTuple):
    """Each block's table as a list of cells. Those of a block begin at its place in `starts`."""

    rows: np.ndarray
    columns: np.ndarray
    counts: np.ndarray
    starts: np.ndarray


@compiled
def single_pixels(a: np.ndarray, b: np.ndarray) -> BlockCounts:
    """From two bands' levels as bytes, in the order of `spatial_blocks`."""
    starts = np.empty(BLOCKS + 1, np.int64)
    for block in range(BLOCKS + 1):
        starts[block] = block * len(a) // BLOCKS
    return BlockCounts(a, b, np.ones(len(a), np.uint32), starts)


@compiled
def merged(cells: BlockCounts, of_rows: np.ndarray, of_columns: np.ndarray) -> BlockCounts:
    """The counts with each row and column put in its class, a byte, and each cell listed once."""
    width = np.uint32(_largest(of_columns) + 1)
    table = np.zeros((_largest(of_rows) + 1) * width, np.uint32)
    rows, columns = np.empty_like(cells.rows), np.empty_like(cells.columns)
    counts, starts = np.empty_like(cells.counts), np.zeros_like(cells.starts)
    listed = np.uint32(0)
    for block in range(BLOCKS):
        for at in range(np.uint32(cells.starts[block]), np.uint32(cells.starts[block + 1])):
            row, column = of_rows[cells.rows[at]], of_columns[cells.columns[at]]
            cell = np.uint32(row * width + column)
            # Overwritten unless the cell is new, which is quicker than a branch.
            rows[listed], columns[listed] = row, column
            listed = np.uint32(listed + (table[cell] == 0))
            table[cell] += cells.counts[at]
        for at in range(np.uint32(starts[block]), listed):
            cell = np.uint32(rows[at] * width + columns[at])
            counts[at], table[cell] = table[cell], 0
        starts[block + 1] = listed
    return BlockCounts(rows[:listed], columns[:listed], counts[:listed], starts)


@compiled
def held_out_scores(cells: BlockCounts, categorical: Categorical) -> np.ndarray:
    """Each block's mean score under the other blocks."""
    table, scores = _whole_table(cells), np.empty(BLOCKS)
    for block in range(BLOCKS):
        part = slice(cells.starts[block], cells.starts[block + 1])
        starts = cells.starts[block : block + 2] - cells.starts[block]
        inside = BlockCounts(cells.rows[part], cells.columns[part], cells.counts[part], starts)
        _add(inside, -1, table)
        scores[block] = _mean_score(inside, table, categorical)
        _add(inside, 1, table)
    return scores


@compiled
def fitted_score(cells: BlockCounts, categorical: Categorical) -> float:
    """The mean score of all the pixels under all."""
    return _mean_score(cells, _whole_table(cells), categorical)


class _BorderedCounts(NamedTuple):
    """Counts and their margins, with an empty border for the kernel to reach into."""

    counts: np.ndarray
    rows: np.ndarray
    columns: np.ndarray


@compiled
def _whole_table(cells: BlockCounts) -> _BorderedCounts:
    height, width = _largest(cells.rows) + 3, _largest(cells.columns) + 3
    counts = np.zeros((height, width), np.int32)
    table = _BorderedCounts(counts, np.zeros(height, np.int32), np.zeros(width, np.int32))
    _add(cells, 1, table)
    return table


@compiled
def _largest(classes: np.ndarray) -> int:
    """Unlike numba's own `max`, this loop is vectorised."""
    largest = 0
    for at in range(len(classes)):
        largest = max(largest, classes[at])
    return largest


@compiled
def _add(cells: BlockCounts, sign: int, table: _BorderedCounts) -> None:
    for at in range(len(cells.counts)):
        row, column = np.uint32(cells.rows[at] + 1), np.uint32(cells.columns[at] + 1)
        count = sign * cells.counts[at]
        table.counts[row, column] += count
        table.rows[row] += count
        table.columns[column] += count


@vectorised
def _mean_score(cells: BlockCounts, table: _BorderedCounts, categorical: Categorical) -> float:
    down, across = _SPREAD * (not categorical[0]), _SPREAD * (not categorical[1])
    of_rows, of_columns = _smoothed(table.rows, down), _smoothed(table.columns, across)
    of_rows /= table.rows.sum()
    ratios, expected = _smoothed_cells(cells, table.counts, down, across), np.empty(len(cells.rows))
    for at in range(len(ratios)):
        expected[at] = of_rows[cells.rows[at]] * of_columns[cells.columns[at]]
    for at in range(len(ratios)):  # by itself, this loop is vectorised
        ratios[at] = (ratios[at] + _PRIOR_PIXELS) / (expected[at] + _PRIOR_PIXELS)
    take_logs(ratios)
    score, pixels = 0.0, 0
    for at in range(len(ratios)):
        score += cells.counts[at] * ratios[at]
        pixels += cells.counts[at]
    return score / pixels


@vectorised
def _smoothed(margin: np.ndarray, spread: float) -> np.ndarray:
    """Without its border."""
    smoothed = np.empty(len(margin) - 2)
    for at in range(len(smoothed)):
        smoothed[at] = (1 - 2 * spread) * margin[at + 1] + spread * (margin[at] + margin[at + 2])
    return smoothed


@vectorised
def _smoothed_cells(
    cells: BlockCounts, counts: np.ndarray, down: float, across: float
) -> np.ndarray:
    flat, width = counts.reshape(-1), np.uint64(counts.shape[1])
    upper, middle, lower = flat, flat[width:], flat[width + width :]
    smoothed = np.empty(len(cells.rows))
    for at in range(len(smoothed)):
        left = np.uint64(cells.rows[at] * width + cells.columns[at])
        centre, right = left + np.uint64(1), left + np.uint64(2)
        level = (1 - 2 * across) * middle[centre] + across * (middle[left] + middle[right])
        corners = upper[left] + upper[right] + lower[left] + lower[right]
        beside = (1 - 2 * across) * (upper[centre] + lower[centre]) + across * corners
        smoothed[at] = (1 - 2 * down) * level + down * beside
    return smoothed
