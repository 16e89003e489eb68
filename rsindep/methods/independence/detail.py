"""Whether two bands share fine detail, which regional trends can hide from a test of their values.

A band's detail is the sign of a - b - c + d over the corners of a small square. That contrast is
blind to any plane, and to stripes along the grid, and its sign is as large on rough ground as on
smooth. The correlation of two bands' details is ranked among all shifts, by Fourier transform.
"""

import math
import zlib
from functools import reduce

import numpy as np

from rsindep.methods.independence.ranks import mid_ranks
from rsindep.methods.independence.shifts import AllShifts
from rsindep.numerics.jit import compiled

_MARGIN = 0.1  # shared processing, such as resampling, correlates unrelated details up to this
_MARGIN_ERRORS = 3  # standard errors: the margin on a grid so small that chance exceeds it
_WIDE_SQUARE = 3  # pixels on a side, for bands whose finest detail is noise or was interpolated
_CELLS_A_STEP = 48  # of the grid, for each step to a neighbour; the border is lost to them
_LOCAL_MEAN = 5  # pixels on a side; a sign that is steady over more is curvature, not detail


class Detail:
    """A band's `layers` of detail, (2, H, W): of narrow and wide squares, and 0 in gaps."""

    def __init__(self, ranks: np.ndarray, valid: np.ndarray, squares: np.ndarray | None) -> None:
        plane = _plane(ranks, valid)
        narrow = _corners(plane, 1) if squares is None else _ranked(squares, valid)
        wide = _corners(plane, _WIDE_SQUARE)
        # Seeded by the band, so that two bands do not break their ties alike.
        coins = np.random.default_rng(zlib.crc32(ranks.tobytes())).random(valid.shape) < 0.5
        self.layers = np.stack([_signs(narrow, coins), _signs(wide, coins)])
        self.norms = np.sqrt(np.maximum(_products(self.layers, self.layers), 1))
        self.squares = np.count_nonzero(self.layers, axis=(1, 2)).tolist()
        self._spectra: dict[int, np.ndarray] = {}

    def spectrum(self, layer: int, shifts: AllShifts) -> np.ndarray:
        if layer not in self._spectra:
            self._spectra[layer] = shifts.spectrum(self.layers[layer] / self.norms[layer])
        return self._spectra[layer]


def detail_test(a: Detail, b: Detail, shifts: AllShifts) -> tuple[float, float, np.ndarray]:
    """The p-value, the larger of the two layers' correlations less `_MARGIN`, and its null.

    The p-value is doubled for the choice of layer.
    """
    correlations = np.abs(_products(a.layers, b.layers)) / (a.norms * b.norms)
    layer = int(correlations.argmax())
    squares = max(min(a.squares[layer], b.squares[layer]), 1)
    observed = float(correlations[layer]) - max(_MARGIN, _MARGIN_ERRORS / math.sqrt(squares))
    if observed <= 0:
        return 1.0, observed, np.empty(0, np.float32)
    null = shifts.matches(a.spectrum(layer, shifts), b.spectrum(layer, shifts))
    share = int(np.count_nonzero(null >= observed)) / len(null)
    return min(len(correlations) * share, 1.0), observed, null[1:]


def local_ranks(ranks: np.ndarray, valid: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's rank among eight neighbours, and the mask of the pixels that have all eight.

    On larger grids the neighbours are further away, so that a coarser band shows its shapes too.
    """
    reach = [
        min(size // _CELLS_A_STEP + 1, _WIDE_SQUARE) if size > 2 else 0 for size in valid.shape
    ]
    plane = _plane(ranks, valid)
    padded = np.pad(plane, [(side, side) for side in reach], constant_values=np.nan)
    windows = np.lib.stride_tricks.sliding_window_view(padded, valid.shape)
    neighbours = windows[:: max(reach[0], 1), :: max(reach[1], 1)]
    balance = np.sign(plane - neighbours).sum(axis=(0, 1))
    whole = np.isfinite(balance)
    return balance[whole].astype(np.int16), whole


def _plane(ranks: np.ndarray, valid: np.ndarray) -> np.ndarray:
    plane = np.full(valid.shape, np.nan, np.float32)
    plane[valid] = ranks
    return plane


def _corners(plane: np.ndarray, side: int) -> np.ndarray:
    """(4, H, W): each pixel, and those `side` to its right, below it and diagonally below it."""
    padded = np.pad(plane, (0, side), constant_values=np.nan)
    height, width = plane.shape
    return np.stack([padded[y : y + height, x : x + width] for y in (0, side) for x in (0, side)])


def _ranked(squares: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """As `_corners`, from the values of squares on a finer grid."""
    known = ~np.isnan(squares)
    ranks = np.full(squares.shape, np.nan, np.float32)
    ranks[known] = mid_ranks(squares[known])
    corners = np.full((4, *valid.shape), np.nan, np.float32)
    corners[:, valid] = ranks
    return corners


def _signs(corners: np.ndarray, coins: np.ndarray) -> np.ndarray:
    """The contrast's sign less its local mean, scaled to whole numbers.

    A coin settles each tie. Zeros would make bands that are flat in the same places vary more
    together than any shift of them does.
    """
    contrast = corners[0] - corners[1] - corners[2] + corners[3]
    complete = ~np.isnan(contrast)
    positive = np.where(contrast == 0, coins, contrast > 0)
    signs = (2 * positive.astype(np.int8) - 1) * complete
    height, width = signs.shape
    padded = np.pad(signs, _LOCAL_MEAN // 2)
    down = reduce(np.add, [padded[y : y + height] for y in range(_LOCAL_MEAN)])
    local = reduce(np.add, [down[:, x : x + width] for x in range(_LOCAL_MEAN)])
    return (_LOCAL_MEAN**2 * signs - local) * complete


@compiled
def _products(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The sum of products in each layer."""
    sums = np.zeros(len(a), np.int64)
    for layer in range(len(a)):
        first, second = a[layer].reshape(-1), b[layer].reshape(-1)
        total = np.int64(0)
        for i in range(len(first)):
            total += np.int32(first[i]) * np.int32(second[i])
        sums[layer] = total
    return sums
