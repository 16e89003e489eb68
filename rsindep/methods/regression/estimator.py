"""Kernel regression as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from rsindep.methods.density.estimator import seed_of
from rsindep.methods.regression.fit import fit_regression


class KernelRegressor(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """Kernel regression of one or several targets, tuned on held-out samples.

    Parameters
    ----------
    method
        "local-linear": planes with a tuned ridge, in a learnt metric that discounts irrelevant
        features. "nadaraya-watson": the kernel-weighted mean. "support-points": planes through
        greedily chosen samples. "mode": the most likely target, which stays on a branch where the
        mean falls between two. "auto": whichever of the first three has the least held-out error.
    bandwidth
        The Gaussian kernel's standard deviation, in standard deviations of each feature; for
        "local-linear", of the samples in its metric. For "mode", a factor on the widths of the
        published adaptive kernels. None tunes it.
    max_supports, tolerance, relative_error
        "support-points" adds supports until it has `max_supports`, or until the mean error at the
        other samples is below `tolerance`. That error is in the target's units, or with
        `relative_error` a share of the target.
    min_neighbours
        The fewest neighbours that shape a kernel of "mode"; by default 2 (features + targets + 1).
    random_state
        Seeds the folds and the choice of kernels.

    Attributes
    ----------
    method_, bandwidth_
        The method and the bandwidth in use.
    model_
        The `RegressionModel`, which takes pixels band by band.

    Examples
    --------
    >>> x = np.linspace(0, 3, 100)[:, None]
    >>> regressor = KernelRegressor().fit(x, np.sin(x[:, 0]))
    >>> regressor.predict([[0.5]]).round(2), regressor.outside([[0.5], [4.0]])
    (array([0.48]), array([False,  True]))
    """

    def __init__(
        self,
        method: str = "auto",
        *,
        bandwidth: float | None = None,
        max_supports: int = 40,
        tolerance: float = 0.0,
        relative_error: bool = False,
        min_neighbours: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.method = method
        self.bandwidth = bandwidth
        self.max_supports = max_supports
        self.tolerance = tolerance
        self.relative_error = relative_error
        self.min_neighbours = min_neighbours
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Fit and tune. Samples of one group, such as a spatial block, are held out together."""
        samples, targets = validate_data(
            self, X, y, dtype=np.float64, multi_output=True, y_numeric=True
        )
        options = self.get_params()
        seed = seed_of(options.pop("random_state"))
        groups = None if groups is None else np.asarray(groups)
        self.model_ = fit_regression(samples, targets, groups=groups, seed=seed, **options)
        self.method_, self.bandwidth_ = self.model_.method, self.model_.bandwidth
        self._target_shape = targets.shape[1:]
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The targets of each row. They are finite however far the row is from the samples."""
        pixels = self._pixels(X)
        return self.model_.predict(pixels).T.reshape(-1, *self._target_shape)

    def outside(self, X: ArrayLike) -> np.ndarray:
        """Mark the rows that are unlike every training sample."""
        pixels = self._pixels(X)
        return self.model_.outside(pixels)

    def _pixels(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return validate_data(self, X, dtype=np.float64, reset=False).T
