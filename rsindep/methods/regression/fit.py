"""Fitting a regression by any of the methods, or by the one with the least held-out error."""

from numbers import Integral, Real

import numpy as np

from rsindep.errors import InputError
from rsindep.limits import MAX_BANDS, refuse_above
from rsindep.methods.regression.domain import Domain
from rsindep.methods.regression.local_linear import MOST_KERNELS, fit_local_linear
from rsindep.methods.regression.mode import fit_mode
from rsindep.methods.regression.model import METHODS, Predictor, RegressionModel
from rsindep.methods.regression.nadaraya_watson import fit_nadaraya_watson
from rsindep.methods.regression.scaling import Scaling, widened_range
from rsindep.methods.regression.support_points import fit_support_points
from rsindep.methods.regression.trend import ridge_trend
from rsindep.methods.regression.tuning import Problem, Tuned, hold_out
from rsindep.numerics.blas import one_blas_thread
from rsindep.numerics.folds import groups_of_copies

MAX_TARGETS = 64  # the local sums grow with the square of the targets
_LARGEST = 1e150  # squares stay finite
_CLEAR_GAIN = 0.97  # of the squared error; a smaller gain is often chance
_SMALLEST_BANDWIDTH = 1e-6  # below it, rounding would decide which kernel is nearest


@one_blas_thread()
def fit_regression(
    samples: np.ndarray,
    targets: np.ndarray,
    *,
    method: str = "auto",
    groups: np.ndarray | None = None,
    seed: int = 0,
    bandwidth: float | None = None,
    max_supports: int = 40,
    tolerance: float = 0.0,
    relative_error: bool = False,
    min_neighbours: int | None = None,
) -> RegressionModel:
    """Fit `targets`, (n,) or (n, t), on `samples`, (n, bands). `KernelRegressor` has the options.

    Tuning and the choice of method hold out whole `groups`, such as spatial blocks.

    >>> x = np.linspace(0, 3, 100)[:, None]
    >>> fit_regression(x, np.sin(x)).predict(np.array([[0.5, 1.5]])).round(2)
    array([[0.48, 1.  ]])
    """
    samples, targets, groups = _checked(samples, targets, groups)
    _check_options(method, bandwidth, max_supports, tolerance)
    mean, spread = targets.mean(axis=0), targets.std(axis=0)
    spread[spread == 0] = 1
    y, splits = (targets - mean) / spread, hold_out(groups, seed)
    plain = Scaling.fit(samples)
    problem = Problem(plain.of_rows(samples), y, splits, seed)

    fits: dict[str, Tuned] = {}
    scalings = dict.fromkeys(METHODS, plain)
    if method in ("auto", "local-linear"):
        # Spacing a band's quartiles evenly tames skew. It is done where it straightens the trend.
        even = Scaling.fit(samples, pieces=4)
        straightest, evened = problem, Problem(even.of_rows(samples), y, splits, seed)
        if ridge_trend(evened.x, y)[0] < _CLEAR_GAIN * ridge_trend(problem.x, y)[0]:
            straightest, scalings["local-linear"] = evened, even
        fits["local-linear"] = fit_local_linear(straightest, bandwidth)
    if method in ("auto", "nadaraya-watson"):
        most = MOST_KERNELS if method == "auto" else None
        fits["nadaraya-watson"] = fit_nadaraya_watson(problem, bandwidth, most)
    if method in ("auto", "support-points"):
        sizes = np.abs(targets) if relative_error else np.ones_like(targets)
        if not sizes.all():
            raise InputError("a target of 0 has no relative error; use the absolute error")
        fits["support-points"] = fit_support_points(
            problem, bandwidth, max_supports, tolerance, sizes / spread
        )
    predictor: Predictor
    if method == "mode":
        predictor = fit_mode(problem, bandwidth, min_neighbours)
    else:
        method = min(fits, key=lambda name: fits[name].error)
        predictor = fits[method].fit_all()

    columns = (array[:, None] for array in (mean, spread, *_bounds(targets)))
    domain = Domain.fit(samples, splits)
    return RegressionModel(method, scalings[method], predictor, domain, *columns)


def _bounds(targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A little past the training range, but never below 0 for an amount such as biomass."""
    low, high = widened_range(targets)
    return np.where(targets.min(axis=0) >= 0, np.maximum(low, 0), low), high


def _checked(
    samples: np.ndarray, targets: np.ndarray, groups: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    samples, targets = np.asarray(samples, np.float64), np.asarray(targets, np.float64)
    targets = targets[:, None] if targets.ndim == 1 else targets
    if samples.ndim != 2 or targets.ndim != 2 or samples.size == 0 or targets.size == 0:
        raise InputError("a regression needs a table of samples, and a target for each")
    if len(targets) != len(samples) or (groups is not None and np.shape(groups) != (len(samples),)):
        raise InputError(f"each of the {len(samples):,} samples needs one target and one group")
    groups = groups_of_copies(samples, targets) if groups is None else np.asarray(groups)
    refuse_above(MAX_BANDS, samples.shape[1], "bands for the regression")
    refuse_above(MAX_TARGETS, targets.shape[1], "targets for the regression")
    if not ((np.abs(samples) < _LARGEST).all() and (np.abs(targets) < _LARGEST).all()):
        raise InputError(f"samples and targets must be finite, and smaller than {_LARGEST}")
    return samples, targets, groups


def _check_options(
    method: str, bandwidth: float | None, max_supports: int, tolerance: float
) -> None:
    if method not in METHODS:
        raise InputError(f"the method must be one of {', '.join(METHODS)}, not {method!r}")
    if bandwidth is not None and not (
        isinstance(bandwidth, Real) and _SMALLEST_BANDWIDTH <= bandwidth <= 1 / _SMALLEST_BANDWIDTH
    ):
        raise InputError(f"the bandwidth must be a number from 1e-6 to 1e6, not {bandwidth!r}")
    if not isinstance(max_supports, Integral) or max_supports < 1:
        raise InputError(f"max_supports must be a whole number above 0, not {max_supports!r}")
    if not (isinstance(tolerance, Real) and tolerance >= 0):
        raise InputError(f"the tolerance must be a number, at least 0, not {tolerance!r}")
