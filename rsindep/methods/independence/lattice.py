"""The lattice estimator: the density ratio of two bands, from the table of their levels."""

import math

import numpy as np

from rsindep.methods.density.lattice import (
    RANK_SD,
    WIDEST,
    Categorical,
    best_width,
    held_out_densities,
)
from rsindep.methods.independence.ratio import Ratio


def lattice_ratio(
    table: np.ndarray, bandwidth: float | None = None, categorical: Categorical = (False, False)
) -> tuple[Ratio, np.ndarray]:
    """Compare the joint density with the marginals' product, each pixel left out in turn.

    `table` counts the pixels at each two levels. `bandwidth` is the kernel's half-width in
    standard deviations of the ranks, and by default is cross-validated. No kernel reaches
    across the levels of a `categorical` band. Also returns each cell's
    log ratio, which is at least -ln(pixels).

    >>> ratio, _ = lattice_ratio(np.diag([5000, 5000]))
    >>> ratio.rho1, round(ratio.mutual_information, 2)  # ln 2
    (1.0, 0.69)
    """
    if table.tobytes() > table.T.tobytes():  # so that band order cannot change the rounding
        ratio, cells = lattice_ratio(table.T, bandwidth, (categorical[1], categorical[0]))
        return ratio, cells.T
    used = np.ix_(table.any(1), table.any(0))
    counts = table[used].astype(np.int64)
    n = int(counts.sum())
    width = (
        best_width(counts, categorical) if bandwidth is None else min(bandwidth * RANK_SD, WIDEST)
    )
    joint, product = held_out_densities(counts, width, categorical)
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
