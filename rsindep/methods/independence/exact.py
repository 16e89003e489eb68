"""The published estimator: leave-one-out kernel sums over every pair of pixels.

Zenkov, Lapko, Lapko, Kiryushina and Vokin (2021), doi:10.18287/2412-6179-CO-871.
"""

import math

import numpy as np

from rsindep.errors import InputError
from rsindep.limits import refuse_above
from rsindep.methods.density.bandwidth import cross_validated_bandwidth, standard_deviations
from rsindep.methods.density.pair_sums import Run, neighbour_sums, run_serially
from rsindep.methods.independence.ratio import Ratio

MAX_EXACT_PIXELS = 50_000  # about a second a pair; the cost grows with the square
MAX_EXACT_BANDS = 32  # as in the joint test
_ROUNDING = 1e-12  # densities this close are equal, whichever way their sums were rounded


def exact_ratio(
    values: np.ndarray, bandwidth: float | None = None, run: Run = run_serially
) -> Ratio:
    """Compare the joint density of `values`, shaped (pixels, bands), with its marginals' product.

    Each density at pixel i is the mean over the other pixels j of prod K((x_i - x_j) / h) / h over
    its bands, with K(u) = 0.75 (1 - u^2) on |u| < 1 and h = bandwidth * sd(band). With no
    `bandwidth`, least-squares cross-validation of the joint density chooses it. The mutual
    information is NaN if every pixel is isolated. `run` spreads the blocks of pairs.

    >>> x, noise = np.random.default_rng(0).normal(size=(2, 3000))
    >>> ratio = exact_ratio(np.column_stack([x, x + noise]))
    >>> round(ratio.mutual_information, 1)  # the truth is ln(2) / 2
    0.3
    """
    values = _checked(values, bandwidth)
    n, n_bands = values.shape
    if bandwidth is None:
        bandwidth = cross_validated_bandwidth(values, run=run)
    widths = bandwidth * standard_deviations(values)
    singly = [(values[:, [band]], widths[[band]]) for band in range(n_bands)]
    joint, *marginals = neighbour_sums([(values, widths), *singly], run)

    # The factors 0.75 / h are the same above and below the line.
    has_neighbour = joint > 0
    log_marginals = np.log(np.array(marginals)[:, has_neighbour] / (n - 1)).sum(axis=0)
    log_ratio = np.log(joint[has_neighbour] / (n - 1)) - log_marginals
    return Ratio(
        rho1=int(np.count_nonzero(log_ratio > _ROUNDING)) / n,
        mutual_information=float(log_ratio.mean()) if len(log_ratio) else math.nan,
        bandwidth=float(bandwidth),
        isolated=n - len(log_ratio),
    )


def _checked(values: np.ndarray, bandwidth: float | None) -> np.ndarray:
    values = np.asarray(values, np.float64)
    if values.ndim != 2 or min(values.shape) < 2:
        raise InputError("the exact estimator needs at least 2 pixels and 2 bands")
    refuse_above(MAX_EXACT_PIXELS, values.shape[0], "pixels for the exact estimator")
    refuse_above(MAX_EXACT_BANDS, values.shape[1], "bands for the exact estimator")
    if not np.isfinite(values).all() or not np.ptp(values, axis=0).all():
        raise InputError("the exact estimator needs finite values and no constant band")
    if bandwidth is not None and not 0 < bandwidth < math.inf:
        raise InputError(f"the bandwidth must be a positive number, not {bandwidth}")
    # A power of two changes no digit, and keeps the squares of huge or tiny values in range.
    return np.ldexp(values, -np.frexp(np.abs(values).max(axis=0))[1])
