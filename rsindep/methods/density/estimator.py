"""Kernel density estimation as a scikit-learn estimator."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from rsindep.errors import InputError
from rsindep.methods.density.densities import AdaptiveDensity, EpanechnikovDensity, GaussianDensity

KERNELS = ("epanechnikov", "gaussian", "adaptive")

RandomState = int | np.random.RandomState | None


def seed_of(random_state: RandomState) -> int:
    """Any of scikit-learn's forms of `random_state` as a seed."""
    if isinstance(random_state, Integral):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31 - 1))


class KernelDensity(DensityMixin, BaseEstimator):
    """A kernel density estimate in any dimension, with a cross-validated bandwidth.

    Parameters
    ----------
    kernel
        "epanechnikov" and "gaussian" are products over the features. "adaptive" gives each point
        a Gaussian shaped like its neighbours (Malugin and Vasilkov, 2011).
    bandwidth
        For the product kernels, one number or one for each feature, in the data's units: the
        half-width of the Epanechnikov kernel, or the standard deviation of the Gaussian. None
        takes c * sd(feature), with c from least-squares cross-validation.
        For "adaptive", a factor on the published kernels' widths. None takes the factor with the
        best held-out likelihood.
    min_neighbours
        The fewest neighbours that shape an adaptive kernel; by default 2 (features + 1).

    Attributes
    ----------
    bandwidth_
        The bandwidth of each feature, or the factor of the adaptive kernels. Where the bandwidth
        has to come from the data, a constant feature is a point mass: the density is that of the
        other features at its value, and zero elsewhere.

    Examples
    --------
    >>> density = KernelDensity(bandwidth=2).fit([[0.0], [1.0]])
    >>> np.exp(density.score_samples([[0.0], [5.0]]))
    array([0.328125, 0.      ])
    """

    def __init__(
        self,
        kernel: str = "epanechnikov",
        bandwidth: ArrayLike | None = None,
        min_neighbours: int | None = None,
    ) -> None:
        self.kernel = kernel
        self.bandwidth = bandwidth
        self.min_neighbours = min_neighbours

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Keep the points, and choose the bandwidth unless it was given."""
        points = validate_data(self, X, dtype=np.float64)
        if self.kernel not in KERNELS:
            raise InputError(f"kernel must be one of {', '.join(KERNELS)}, not {self.kernel!r}")
        given = self._given_bandwidths()
        needs_spread = given is None or self.kernel == "adaptive"
        self._varies = (np.ptp(points, axis=0) > 0) | (not needs_spread)
        self._first = points[0].copy()
        points = points[:, self._varies]

        self._density: AdaptiveDensity | EpanechnikovDensity | GaussianDensity | None = None
        self.bandwidth_: Any = np.zeros(self.n_features_in_)
        if not self._varies.any():
            return self
        if self.kernel == "adaptive":
            factor = None if given is None else float(given[0])
            self._density = AdaptiveDensity(points, factor, self.min_neighbours)
            self.bandwidth_ = self._density.factor
        else:
            product = GaussianDensity if self.kernel == "gaussian" else EpanechnikovDensity
            self._density = product(points, given)
            self.bandwidth_[self._varies] = self._density.widths
        return self

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """The log density at each row. It is -inf outside the Epanechnikov kernels' support."""
        check_is_fitted(self)
        queries = validate_data(self, X, dtype=np.float64, reset=False)
        scores = np.where((self._varies | (queries == self._first)).all(axis=1), 0.0, -np.inf)
        if self._density is not None:
            scores += self._density.log_density(np.ascontiguousarray(queries[:, self._varies]))
        return scores

    def score(self, X: ArrayLike, y: object = None) -> float:
        """The total log density of the rows."""
        return float(self.score_samples(X).sum())

    def sample(self, n_samples: int = 1, random_state: RandomState = None) -> np.ndarray:
        """Draw rows from the estimated density."""
        check_is_fitted(self)
        generator = np.random.default_rng(seed_of(random_state))
        rows = np.tile(self._first, (n_samples, 1))
        if self._density is not None:
            rows[:, self._varies] = self._density.sample(n_samples, generator)
        return rows

    def _given_bandwidths(self) -> np.ndarray | None:
        if self.bandwidth is None:
            return None
        given = np.asarray(self.bandwidth)
        shapes = [()] if self.kernel == "adaptive" else [(), (self.n_features_in_,)]
        is_numeric = given.dtype.kind in "iuf" and given.shape in shapes
        if not is_numeric or not (np.isfinite(given) & (given > 0)).all():
            raise InputError(
                "bandwidth must be None, a positive number or, for a product kernel, one for each "
                f"feature, not {self.bandwidth!r}"
            )
        return np.full(self.n_features_in_, given, np.float64)
