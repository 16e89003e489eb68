"""The lattice estimator: the density ratio of two bands, from the table of their levels."""

import math
from statistics import NormalDist

import numpy as np

from rsindep.methods.density.lattice import RANK_SD, WIDEST, best_width, held_out_densities
from rsindep.methods.independence.ratio import Ratio

_TOO_WEAK_TO_SPLIT = 0.01


def lattice_ratio(table: np.ndarray, bandwidth: float | None = None) -> tuple[Ratio, np.ndarray]:
    """Compare the joint density with the marginals' product, each pixel left out in turn.

    `table` counts the pixels at each two levels. `bandwidth` is the kernel's half-width in
    standard deviations of the ranks, and by default is cross-validated. Also returns each cell's
    log ratio, which is at least -ln(pixels).

    >>> ratio, _ = lattice_ratio(np.diag([5000, 5000]))
    >>> ratio.rho1, round(ratio.mutual_information, 2)  # ln 2
    (1.0, 0.69)
    """
    if table.tobytes() > table.T.tobytes():  # so that band order cannot change the rounding
        ratio, cells = lattice_ratio(table.T, bandwidth)
        return ratio, cells.T
    used = np.ix_(table.any(1), table.any(0))
    counts = table[used].astype(np.int64)
    n = int(counts.sum())
    width = best_width(counts) if bandwidth is None else min(bandwidth * RANK_SD, WIDEST)
    joint, product = held_out_densities(counts, width)
    has_neighbour = (joint > 0) & (product > 0)
    with np.errstate(all="ignore"):
        log_ratio = np.where(has_neighbour, np.log(joint / product), 0)
    counted = int(counts[has_neighbour].sum())
    cells = np.full(table.shape, -math.log(n), np.float32)
    cells[used] = np.where(has_neighbour, np.maximum(log_ratio, -math.log(n)), -math.log(n))
    ratio = Ratio(
        rho1=int(table[cells > 0].sum(dtype=np.int64)) / n,
        mutual_information=float((counts * log_ratio).sum() / counted) if counted else math.nan,
        bandwidth=width / RANK_SD,
        isolated=n - counted,
    )
    return ratio, cells


def beyond_correlation(table: np.ndarray, mutual_information: float) -> float:
    """The share of the mutual information that a correlation would miss.

    With r the correlation of the normal scores, a Gaussian copula has -ln(1 - r^2) / 2 nats, and
    no pair with that r has less. The rest is dependence that r does not describe. NaN if the
    dependence is too weak to split.
    """
    if not mutual_information >= _TOO_WEAK_TO_SPLIT:
        return math.nan
    shares = table / table.sum(dtype=np.int64)
    a, b = (_normal_scores(shares.sum(axis)) for axis in (1, 0))
    gaussian = -math.log(max(1 - float(a @ shares @ b) ** 2, 1e-300)) / 2
    return max(1 - gaussian / mutual_information, 0.0)


def _normal_scores(shares: np.ndarray) -> np.ndarray:
    middles = np.clip(np.cumsum(shares) - shares / 2, 1e-15, 1 - 1e-15)
    scores = np.array(list(map(NormalDist().inv_cdf, middles.tolist())))
    scores -= shares @ scores
    return scores / np.sqrt(shares @ scores**2)
