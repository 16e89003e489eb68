"""Experts' statements that a quantity lies in an interval.

The ends of all stated intervals cut the quantity's range into classes, so statements are pooled as
for classes, which gives each class a factor. A pixel's prediction is the mean of its conditional
density, and becomes the mean of that density times the factors.

The density has the prediction as its mean, and the model's held-out error as its spread. It is
normal. For an amount, which is never negative, it is log-normal, with a variance in proportion to
the prediction.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

# A class that the training targets never reached must not get an unbounded factor.
_SMALLEST_PRIOR = 1e-3
_SMALLEST_AMOUNT = 0.05  # of the mean; lets a statement lift a prediction of 0
_SMALLEST_ERROR = 1e-6  # of the spread; keeps an exact fit from dividing by 0


@dataclass(frozen=True)
class Quantity:
    """The training targets' mean and standard deviation, and the held-out RMS error."""

    mean: float
    spread: float
    error: float
    is_amount: bool

    def prior(self, cuts: np.ndarray) -> np.ndarray:
        """The probability of each class between the ascending `cuts`, anywhere on the map."""
        shares = self._by_class(np.array([self.mean]), self.spread, cuts)[0][:, 0]
        shares = np.maximum(shares, _SMALLEST_PRIOR)
        return shares / shares.sum()

    def reweighed(
        self, predictions: np.ndarray, cuts: np.ndarray, factors: np.ndarray
    ) -> np.ndarray:
        """The n predictions, under (classes, n) factors.

        >>> normal = Quantity(mean=0, spread=2, error=1, is_amount=False)
        >>> normal.reweighed(np.zeros(1), np.zeros(1), np.array([[0.0], [1.0]])).round(3)
        array([0.798])
        """
        means = predictions.astype(np.float64)
        if self.is_amount:
            means = np.maximum(means, _SMALLEST_AMOUNT * self.mean)
        error = max(self.error, _SMALLEST_ERROR * self.spread)
        shares, moments = self._by_class(means, error, cuts)
        shifts = (factors * moments).sum(axis=0) / (factors * shares).sum(axis=0) - means
        # Equal factors say nothing, and must not even round a prediction.
        moved = np.where(np.ptp(factors, axis=0) > 0, predictions + shifts, predictions)
        return np.maximum(moved, 0) if self.is_amount else moved

    def _by_class(
        self, means: np.ndarray, spread: float, cuts: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The integrals of f(y) and of y f(y) over each class, as (classes, n)."""
        ends = np.r_[-np.inf, cuts, np.inf][:, None]
        if self.is_amount:
            sigma = np.sqrt(np.log1p(spread**2 / (means * self.mean)))
            with np.errstate(divide="ignore"):
                z = np.log(ends.clip(0) / means) / sigma + sigma / 2
            below, moment = ndtr(z), means * ndtr(z - sigma)
        else:
            z = (ends - means) / spread
            below = ndtr(z)
            moment = means * below - spread * np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)
        return np.diff(below, axis=0), np.diff(moment, axis=0)
