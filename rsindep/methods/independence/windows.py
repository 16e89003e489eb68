"""The strength of a pair's dependence within each square window, less its chance level.

In a window, each band is coded by its local rank. The strength is the mutual information that the
correlation of the normal scores implies, or that of a coarse table if it is more. From each is
taken its mean over three shifts by half the window, which keep the textures and break the link.
"""

import math

import numpy as np

from rsindep.methods.density.lattice import Categorical
from rsindep.methods.independence.ranks import normal_scores
from rsindep.numerics.jit import compiled, vectorised

MIN_WINDOW = 6  # pixels on a side; fewer give a correlation no better than a guess
MAX_WINDOW = 1024  # a window must fit in a chunk
_LEAST_PIXELS = 16  # one for each cell of the smallest table
_BINS = 64  # even steps that stand for a sort; a tenth of a standard deviation each
_REACH = 3.2  # standard deviations that the bins cover to each side
_MOST_CLASSES = 8  # of rank, or a categorical band's; more would need windows of thousands
_MISSING = _MOST_CLASSES
_LARGEST_SQUARE = 0.998  # of a correlation; the bins resolve no more


def window_strengths(
    a: np.ndarray,
    b: np.ndarray,
    valid: np.ndarray,
    side: int,
    categorical: Categorical = (False, False),
) -> np.ndarray:
    """Nats in each window of two images. NaN where under half of a window is valid.

    The last row and column of windows may be cut short.

    >>> a, noise = np.random.default_rng(0).normal(size=(2, 64, 128))
    >>> b = np.hstack([-a[:, :64], 0 * a[:, 64:]]) + noise
    >>> window_strengths(a, b, np.isfinite(a), 64).round(1) + 0  # ln(2) / 2, and none
    array([[0.3, 0. ]], dtype=float32)
    """
    classes = int(np.clip(round(math.sqrt(side)), 3, _MOST_CLASSES))
    counts = np.arange(side * side + 1)
    entropies = counts * np.log(np.maximum(counts, 1))
    scores = normal_scores(np.full(4 * _BINS, 1 / (4 * _BINS))).astype(np.float32)
    strengths = np.empty([-(-size // side) for size in valid.shape], np.float32)
    for row, top in enumerate(range(0, len(valid), side)):
        strip = slice(top, top + side)
        images = np.stack([a[strip], b[strip]], dtype=np.float64)
        kept = np.ascontiguousarray(valid[strip])
        _fill_row(images, kept, side, categorical, classes, scores, entropies, strengths[row])
    return strengths


@compiled
def _fill_row(
    images: np.ndarray,
    valid: np.ndarray,
    side: int,
    categorical: Categorical,
    classes: int,
    of_ranks: np.ndarray,
    entropies: np.ndarray,
    out: np.ndarray,
) -> None:
    height = len(valid)
    values, known = np.empty((2, height * side)), np.empty(height * side, np.bool_)
    # Each band's window is laid out twice, so that a shift is a slice.
    codes = np.empty((2, 2 * height * side), np.uint8)
    scores = np.zeros((2, 2 * height * side), np.float32)
    table = np.empty((_MISSING + 1, _MISSING + 1), np.int64)
    for window in range(len(out)):
        left = window * side
        width = min(side, valid.shape[1] - left)
        size, count = height * width, 0
        for row in range(height):
            for column in range(width):
                at, inside = row * width + column, valid[row, left + column]
                known[at] = inside
                values[0, at] = images[0, row, left + column] if inside else 0.0
                values[1, at] = images[1, row, left + column] if inside else 0.0
                count += inside
        if count < max(size / 2, _LEAST_PIXELS):
            out[window] = np.nan
            continue
        for band in range(2):
            pixels = values[band, :size]
            if categorical[band]:
                _code_classes(pixels, known, codes[band])
            else:
                _code_ranks(pixels, known, count, classes, of_ranks, codes[band], scores[band])
            for at in range(size):
                codes[band, size + at], scores[band, size + at] = codes[band, at], scores[band, at]
        down, across = height // 2 * width, width // 2
        linear = tabled = 0.0
        for shift in (0, across, down, down + across):
            weight = 1.0 if shift == 0 else -1 / 3
            linear += weight * _linear_information(scores[0, :size], scores[1, shift:])
            tabled += weight * _table_information(
                codes[0, :size], codes[1, shift:], table, entropies
            )
        out[window] = tabled if categorical[0] or categorical[1] else max(linear, tabled)


@vectorised
def _code_ranks(
    values: np.ndarray,
    known: np.ndarray,
    count: int,
    classes: int,
    of_ranks: np.ndarray,
    codes: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Give each pixel its class of rank and its normal score, from a histogram."""
    mean, squares = values.sum() / count, 0.0
    for at in range(len(values)):
        squares += (values[at] - mean) ** 2 * known[at]
    scale = _BINS / (2 * _REACH * math.sqrt(squares / count)) if squares > 0 else 0.0
    for at in range(len(values)):
        step = min(max((values[at] - mean) * scale + _BINS / 2, 0.0), _BINS - 1.0)
        codes[at] = np.uint8(step) if known[at] else _BINS
    counts = np.zeros(_BINS + 1, np.int64)
    for at in range(len(values)):
        counts[codes[at]] += 1
    class_of, score_of = np.full(_BINS + 1, _MISSING, np.uint8), np.zeros(_BINS + 1, np.float32)
    below, centre = 0, 0.0
    for step in range(_BINS):
        rank = min((below + counts[step] / 2) / count, 1 - 1e-9)
        class_of[step], score_of[step] = int(rank * classes), of_ranks[int(rank * len(of_ranks))]
        below += counts[step]
        centre += counts[step] * np.float64(score_of[step]) / count
    for step in range(_BINS):
        score_of[step] -= centre
    for at in range(len(values)):
        scores[at] = score_of[codes[at]]
        codes[at] = class_of[codes[at]]


@compiled
def _code_classes(values: np.ndarray, known: np.ndarray, codes: np.ndarray) -> None:
    """Number the classes as they appear. Those past `_MOST_CLASSES` share the last number."""
    seen, count = np.empty(_MOST_CLASSES - 1), 0
    for at in range(len(values)):
        code = 0
        while code < count and seen[code] != values[at]:
            code += 1
        if known[at] and code == count < len(seen):
            seen[count] = values[at]
            count += 1
        codes[at] = code if known[at] else _MISSING


@vectorised
def _linear_information(a: np.ndarray, b: np.ndarray) -> float:
    product = of_a = of_b = np.float32(0)
    for at in range(len(a)):
        product += a[at] * b[at]
        of_a += a[at] * a[at]
        of_b += b[at] * b[at]
    square = float(product) ** 2 / max(float(of_a * of_b), 1e-6)
    return -math.log(1 - min(square, _LARGEST_SQUARE)) / 2


@compiled
def _table_information(
    a: np.ndarray, b: np.ndarray, table: np.ndarray, entropies: np.ndarray
) -> float:
    """`entropies[n]` is n ln n."""
    table[:] = 0
    for at in range(len(a)):
        table[a[at], b[at]] += 1
    total, count = 0.0, 0
    for i in range(_MISSING):
        in_row = in_column = 0
        for j in range(_MISSING):
            total += entropies[table[i, j]]
            in_row += table[i, j]
            in_column += table[j, i]
        total -= entropies[in_row] + entropies[in_column]
        count += in_row
    return (total + entropies[count]) / max(count, 1)
