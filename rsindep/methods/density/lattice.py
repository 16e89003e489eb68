"""Kernel densities of two bands' ranks, from the table of their levels.

Each level is an interval of [0, 1] as long as its share of the pixels, and its pixels are spread
evenly over it. The Epanechnikov kernel is reflected at 0 and 1.
"""

from threading import Lock
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache, cached

from rsindep.methods.density.levels import level_count
from rsindep.numerics.jit import compiled, vectorised
from rsindep.numerics.search import Evaluator, best_bandwidth

RANK_SD = 12**-0.5  # of the even distribution on [0, 1]
WIDEST = 1.0  # a wider kernel would need more than one reflection
_NARROWEST = 0.05  # of a level; the estimate is by then the table itself
_GRID_POINTS = 20  # two such grids find the width to a few percent
_KEPT_BYTES = 20 * 2**20  # in each cache; enough for an imaging spectrometer's bands
_STRIP = 16  # rows of a kernel multiplied at once: few, and enough to repay a call of BLAS

Categorical = tuple[bool, bool]
"""Whether the rows, and whether the columns, are classes, which no kernel reaches across."""


def best_width(table: np.ndarray, categorical: Categorical = (False, False)) -> float:
    """The kernel's half-width that minimises the least-squares cross-validation criterion."""
    modes = level_count(int(table.sum()))
    loss = criterion(table, modes, categorical)
    return best_bandwidth(loss, _NARROWEST / modes, WIDEST, _GRID_POINTS)


def criterion(
    table: np.ndarray, modes: int, categorical: Categorical = (False, False)
) -> Evaluator:
    """The criterion of a table without empty rows or columns, as a function of the half-width.

    A reflected kernel scales the kth cosine on [0, 1] by its Fourier transform s_k. With C the
    table's cosine coefficients, and S the part of C^2 that comes from each pixel with itself,

        W = sum_kl s_k^2 s_l^2 C_kl^2 - 2 sum_kl s_k s_l (n C_kl^2 - S_kl) / (n - 1),

    so the table is transformed once, however many widths are tried.
    """
    rows, columns = margins(table)
    a = _Margin(rows.tobytes(), 0 if categorical[0] else modes)
    b = _Margin(columns.tobytes(), 0 if categorical[1] else modes)
    n = int(rows.sum())
    # Single precision halves the work, and is ample for finding a minimum.
    shares = np.divide(table, n, dtype=np.float32)
    power = (_patterns(a).T @ shares @ _patterns(b)) ** 2
    power[0, 0] -= 1  # the constant's part, which would swamp the digits of the rest

    def evaluate(widths: np.ndarray) -> np.ndarray:
        grid = widths.tobytes()
        return _criterion_values(shares, power, n, *_kernels(a, grid), *_kernels(b, grid))

    return evaluate


class _Margin(NamedTuple):
    """A band's counts, as a key for what all of its pairs share. Classes have no `modes`."""

    counts: bytes
    modes: int


def _size(kept: np.ndarray | tuple[np.ndarray, ...]) -> int:
    return sum(x.nbytes for x in kept) if isinstance(kept, tuple) else kept.nbytes


@cached(LRUCache(_KEPT_BYTES, getsizeof=_size), lock=Lock())
def _patterns(margin: _Margin) -> np.ndarray:
    """The mean of each orthonormal cosine over each level, or the indicators of classes."""
    counts = np.frombuffer(margin.counts, np.int64)
    if not margin.modes:
        return np.diag(np.sqrt(counts.sum() / counts)).astype(np.float32)
    edges = np.r_[0, np.cumsum(counts)] / counts.sum()
    frequencies = np.pi * np.arange(1, margin.modes)
    integrals = np.diff(np.sin(np.outer(edges, frequencies)), axis=0) * np.sqrt(2) / frequencies
    means = np.column_stack([np.ones(len(counts)), integrals / np.diff(edges)[:, None]])
    return means.astype(np.float32)


@cached(LRUCache(_KEPT_BYTES, getsizeof=_size), lock=Lock())
def _kernels(margin: _Margin, widths: bytes) -> tuple[np.ndarray, np.ndarray]:
    """For each width: s at each mode, and the kernel's mean between each level and itself."""
    patterns = _patterns(margin)
    damping = _damping(widths, patterns.shape[1])
    damping = damping if margin.modes else np.ones_like(damping)
    return damping, damping @ (patterns**2).T


@cached(LRUCache(_KEPT_BYTES, getsizeof=_size), lock=Lock())
def _damping(widths: bytes, modes: int) -> np.ndarray:
    """The kernel's Fourier transform, by its series near 0."""
    t = np.pi * np.frombuffer(widths)[:, None] * np.arange(modes)
    with np.errstate(all="ignore"):
        s = np.where(t < 0.01, 1 - t * t / 10, 3 * (np.sin(t) - t * np.cos(t)) / (t * t * t))
    return s.astype(np.float32)


@compiled
def margins(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The counts of the rows and of the columns."""
    rows, columns = np.zeros(table.shape[0], np.int64), np.zeros(table.shape[1], np.int64)
    for i in range(len(rows)):
        in_row = 0
        for j in range(len(columns)):
            in_row += table[i, j]
            columns[j] += table[i, j]
        rows[i] = in_row
    return rows, columns


@vectorised
def _criterion_values(
    shares: np.ndarray,
    power: np.ndarray,
    n: int,
    damping_a: np.ndarray,
    diagonal_a: np.ndarray,
    damping_b: np.ndarray,
    diagonal_b: np.ndarray,
) -> np.ndarray:
    """The sum of s_k s_l S_kl is the mean of the kernel between each pixel and itself."""
    squared = _row_products((damping_a * damping_a) @ power, damping_b * damping_b) + 1
    between = _row_products(damping_a @ power, damping_b) + 1
    with_itself = _row_products(diagonal_a @ shares, diagonal_b)
    return squared - 2 * (n * between - with_itself) / (n - 1)


@vectorised
def _row_products(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    products = np.empty(len(a))
    for i in range(len(a)):
        total = 0.0
        for j in range(a.shape[1]):
            total += a[i, j] * b[i, j]
        products[i] = total
    return products


def held_out_densities(
    table: np.ndarray, width: float, categorical: Categorical = (False, False)
) -> tuple[np.ndarray, np.ndarray]:
    """The joint density and the marginals' product in each cell, less one of its pixels."""
    rows, columns = margins(table)
    n = int(rows.sum())
    ka, kb = (
        np.diag(n / counts) if is_classes else kernel_matrix(counts, width)
        for counts, is_classes in zip((rows, columns), categorical, strict=True)
    )
    return _less_own_terms(_kernel_sums(table, ka, kb), ka, kb, n)


@compiled
def _kernel_sums(table: np.ndarray, ka: np.ndarray, kb: np.ndarray) -> np.ndarray:
    """`ka @ table @ kb`."""
    return _banded_product(kb, _banded_product(ka, table.astype(np.float64)))


@compiled
def _banded_product(kernel: np.ndarray, table: np.ndarray) -> np.ndarray:
    """`(kernel @ table).T`, skipping the zeros away from the diagonal, which are most."""
    product = np.empty((table.shape[1], len(kernel)))
    for top in range(0, len(kernel), _STRIP):
        strip = kernel[top : top + _STRIP]
        start, stop = np.flatnonzero(strip[0])[0], np.flatnonzero(strip[-1])[-1] + 1
        part = table[start:stop].T @ strip[:, start:stop].copy().T
        for i in range(len(part)):
            for j in range(len(strip)):
                product[i, top + j] = part[i, j]
    return product


@vectorised
def _less_own_terms(
    sums: np.ndarray, ka: np.ndarray, kb: np.ndarray, n: int
) -> tuple[np.ndarray, np.ndarray]:
    product, of_b = np.empty_like(sums), np.empty(len(kb))
    for j in range(len(kb)):
        of_b[j] = kb[j, j]
    for i in range(len(ka)):
        for j in range(len(kb)):
            own_term = ka[i, i] * of_b[j]
            others = sums[i, j] - own_term
            # Rounding leaves a trace of a pixel without neighbours.
            sums[i, j] = others / (n - 1) if others >= 1e-9 * own_term else 0.0
            # A reflected kernel leaves the ranks' even density as it is.
            product[i, j] = max(n - ka[i, i], 0) * max(n - of_b[j], 0) / (n - 1.0) ** 2
    return sums, product


@vectorised
def kernel_matrix(counts: np.ndarray, width: float) -> np.ndarray:
    """The reflected kernel's mean between each two levels, which hold these `counts` of pixels.

    Integrated twice, the kernel is |x| / 2 plus width * (1 - u)^3 (3 + u) / 16 for
    u = |x| / width < 1. The first part gives the diagonal 1 / length; the rest is differenced.
    """
    size, pixels = len(counts), counts.sum()
    edges, below = np.zeros(size + 1), 0
    for i in range(size):
        below += counts[i]
        edges[i + 1] = below / pixels
    twice = np.zeros((size + 1, size + 1))
    for i in range(size + 1):
        for j in range(size + 1):
            near = min(abs(edges[i] - edges[j]) / width, 1.0)
            low = min((edges[i] + edges[j]) / width, 1.0)
            high = min((2 - edges[i] - edges[j]) / width, 1.0)
            twice[i, j] = (1 - low) ** 3 * (3 + low) + (1 - high) ** 3 * (3 + high)
            twice[i, j] -= (1 - near) ** 3 * (3 + near)
    means = np.empty((size, size))
    for i in range(size):
        for j in range(size):
            area = (edges[i + 1] - edges[i]) * (edges[j + 1] - edges[j])
            mixed = twice[i + 1, j + 1] - twice[i + 1, j] - twice[i, j + 1] + twice[i, j]
            within = edges[i + 1] - edges[i] if i == j else 0.0
            means[i, j] = max(within + width / 16 * mixed, 0.0) / area
    return means
