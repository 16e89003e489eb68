"""Choosing the smoothing, and whether to use neighbourhood features, on held-out samples.

Held-out samples can only speak for ground like theirs. A few polygons drawn well inside their
covers hold no edges, so wider averages always look better on them, while they ruin the map. Such
labels get a plain smoothing, and the features only if they remove a large part of the errors.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from rsindep.methods.classification.calibration import best_powers
from rsindep.methods.regression.trend import ridge_trend
from rsindep.methods.spatial.smoothing import REACHES, Smoothing

_USUAL_POWERS = np.array([0.3, 0.9, 0.3])  # near the best on each of the benchmark scenes
_POWER_PULL = 2.0  # in nats of one group, for a change of 1 in a power
_LEAST_DISCOUNT = 0.2  # a fold that lacks most of a rare class sees no gain in favouring it
_FEWEST_TO_CHOOSE = 50  # held-out samples; with fewer, one of them would decide
_DOUBT = 0.02  # added to each probability, so that one wrong label cannot rule a loss

# Features and smoothing take time at every pixel, so a gain smaller than these does not count.
_LEAST_NATS, _LEAST_ACCURACY = 0.004, 0.002

# Where neighbours matter at all, features gain more on the map than folds with a buffer show.
_BENEFIT_OF_DOUBT = 0.12

# Features can learn a few fields by heart, which gains beside those fields and loses 20 points on
# others. The mean of both models beat each of them, in both cases, over this range of cost ratios.
_AVERAGED_BETWEEN = 0.85, 1.4

# On pure polygons, features that harmed the map removed up to 23% of the errors, or 2 points.
_ERRORS_LEFT, _POINTS_GAINED = 0.75, 0.025

_LEAST_SQUARES_SAVED = 0.04  # of a regression's squared error, which is 2% of its RMSE

# A class is thin if averaging loses this share of the samples that its pixels alone would find,
# and leaves it less than this share of its posterior. A line of two pixels keeps about 0.4.
_RECALL_LOST, _POSTERIOR_LEFT = 0.1, 0.7


@dataclass(frozen=True, eq=False)
class HeldOutPosteriors:
    """(sigmas, classes, n) local `means` of posteriors, for each sigma of `REACHES`.

    Each sample's posteriors come from a model that has not seen its group. `weights` sum to 1.
    """

    means: np.ndarray
    classes: np.ndarray
    weights: np.ndarray
    n_groups: int

    def around(self, sigmas: np.ndarray) -> np.ndarray:
        """The (classes, n) means, each class with its own sigma."""
        return self.means[np.searchsorted(list(REACHES), sigmas), np.arange(len(sigmas))]

    def smoothed(self, smoothing: Smoothing | None) -> np.ndarray:
        if smoothing is None:
            return self.means[0]
        return smoothing.combine(self.means[0], self.around(smoothing.sigmas))

    def loss(self, smoothing: Smoothing | None) -> float:
        of_truth = self.smoothed(smoothing)[self.classes, np.arange(len(self.classes))]
        return float(-np.log(of_truth + _DOUBT) @ self.weights)

    def error(self, smoothing: Smoothing | None) -> float:
        return float((self.smoothed(smoothing).argmax(axis=0) != self.classes) @ self.weights)

    def recalls(self, smoothing: Smoothing | None) -> np.ndarray:
        return self._by_class(self.smoothed(smoothing).argmax(axis=0) == self.classes)

    def posteriors_left(self, sigmas: np.ndarray) -> np.ndarray:
        """For each class, its local mean at its own samples, as a share of its posterior there."""
        of_truth = self.classes, np.arange(len(self.classes))
        around, alone = self.around(sigmas)[of_truth], self.means[0][of_truth]
        return self._by_class(around) / np.maximum(self._by_class(alone), 1e-12)

    def _by_class(self, values: np.ndarray) -> np.ndarray:
        count = self.means.shape[1]
        sizes = np.bincount(self.classes, minlength=count)
        return np.bincount(self.classes, values, count) / np.maximum(sizes, 1)


def choose_smoothing(
    held_out: HeldOutPosteriors, priors: np.ndarray, labels_show_edges: bool
) -> Smoothing | None:
    """None means that each pixel is best left to itself."""
    if not labels_show_edges or len(held_out.classes) < _FEWEST_TO_CHOOSE:
        plain = _sparing_thin_classes(held_out, Smoothing.plain(priors))
        return plain if held_out.error(plain) < held_out.error(None) - _LEAST_ACCURACY else None
    by_sigma = [
        _fitted(held_out, np.full(len(priors), sigma), priors) for sigma in REACHES if sigma
    ]
    best = min(by_sigma, key=held_out.loss)
    spared = _sparing_thin_classes(held_out, best)
    if spared is not best:
        best = _fitted(held_out, spared.sigmas, priors)
    return best if held_out.loss(best) < held_out.loss(None) - _LEAST_NATS else None


class Candidate(NamedTuple):
    """One set of inputs on held-out ground, with the smoothing that suits it."""

    held_out: HeldOutPosteriors
    smoothing: Smoothing | None

    @property
    def error(self) -> float:
        return self.held_out.error(self.smoothing)

    @property
    def cost(self) -> float:
        """Log loss and error together. They disagree on near ties, and their sum is steadier."""
        return self.held_out.loss(self.smoothing) + self.error


def features_might_help(without: Candidate, labels_show_edges: bool) -> bool:
    """Whether the model of single pixels leaves enough errors to try."""
    if len(without.held_out.classes) < _FEWEST_TO_CHOOSE:
        return False
    return without.error > (_LEAST_ACCURACY if labels_show_edges else _POINTS_GAINED)


def features_help(without: Candidate, with_features: Candidate, labels_show_edges: bool) -> bool:
    if not labels_show_edges:
        most = min(_ERRORS_LEFT * without.error, without.error - _POINTS_GAINED)
        return with_features.error < most
    if without.smoothing is None:
        return with_features.cost < without.cost - _LEAST_NATS
    return with_features.cost < (1 + _BENEFIT_OF_DOUBT) * without.cost


def mean_of_both_helps(without: Candidate, with_features: Candidate) -> bool:
    """For labels that are whole fields and show edges."""
    low, high = _AVERAGED_BETWEEN
    return without.smoothing is not None and low < with_features.cost / without.cost < high


def features_explain(errors: np.ndarray, values: np.ndarray) -> bool:
    """Whether a plane through (n, columns) values predicts enough of a regression's errors.

    It takes a moment, where fitting with the features would take as long as all the rest.
    """
    if len(errors) < values.shape[1] // 2 + 2 or not errors.any():
        return False
    x, y = ((a - a.mean(axis=0)) / np.maximum(a.std(axis=0), 1e-100) for a in (values, errors))
    return ridge_trend(x, y)[0] < 1 - _LEAST_SQUARES_SAVED / 2


def features_help_regression(
    without: np.ndarray, with_features: np.ndarray, groups: np.ndarray, labels_show_edges: bool
) -> bool:
    """Judge by (n, targets) held-out errors. The saving must also be above its standard error."""
    scale = np.maximum((without**2).mean(axis=0), 1e-200)
    savings = ((without**2 - with_features**2) / scale).mean(axis=1)
    error = np.linalg.norm(np.bincount(groups, savings - savings.mean())) / len(savings)
    least = _LEAST_SQUARES_SAVED if labels_show_edges else 1 - _ERRORS_LEFT
    return bool(savings.mean() > max(least, error))


def _fitted(held_out: HeldOutPosteriors, sigmas: np.ndarray, priors: np.ndarray) -> Smoothing:
    usual = Smoothing(sigmas, _USUAL_POWERS, priors)
    factors = usual.log_factors(held_out.means[0], held_out.around(sigmas))
    pull = _POWER_PULL / held_out.n_groups
    powers = best_powers(
        factors, np.zeros(1), held_out.classes, usual.powers, pull, held_out.weights
    )
    # The pixel model is calibrated, and a mean only makes it more timid. Folds that suggest
    # otherwise have lost most of some class's few fields, which the final model has.
    powers += max(1 - powers[:2].sum() / _USUAL_POWERS[:2].sum(), 0) * _USUAL_POWERS
    powers[2] = np.clip(powers[2], _LEAST_DISCOUNT, powers[:2].sum())  # at most to equal priors
    return replace(usual, powers=powers)


def _sparing_thin_classes(held_out: HeldOutPosteriors, smoothing: Smoothing) -> Smoothing:
    """Narrow the mean for classes such as roads, which it would wipe off the map."""
    least_recalls = (1 - _RECALL_LOST) * held_out.recalls(None)
    is_thin = held_out.posteriors_left(smoothing.sigmas) < _POSTERIOR_LEFT
    for narrower in (1, 0):
        is_thin &= held_out.recalls(smoothing) < least_recalls
        if is_thin.any():
            smoothing = replace(smoothing, sigmas=np.where(is_thin, narrower, smoothing.sigmas))
    return smoothing
