"""The default classifier: kernel terms whose settings and powers are chosen on held-out groups."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from rsindep.methods.classification.condense import condensed_mixture, subclass_axes
from rsindep.methods.classification.logistic import fit_expansions, learned_axes
from rsindep.methods.classification.model import sum_terms
from rsindep.methods.classification.terms import Expansion, Mixture, Term
from rsindep.methods.classification.training import Training
from rsindep.numerics.lanes import from_tiles, to_tiles

# These two set the cost of classifying a pixel.
_ROUND_KERNELS = 352
_SHAPED_KERNELS = 96

_MAX_AXES = 64
_FOLDS = 3
_TUNING_SAMPLES = 4500
_TUNING_KERNELS = 224
_ENOUGH_GROUPS = 1300  # once this many are held out, further folds are skipped
_MAX_SCORES = 1_000_000  # samples times classes in the final fit; tuning takes a fifth
_SHARPNESSES = (0.25, 0.7, 2.0, 5.0, 15.0)
_PENALTIES = (1.0, 0.2, 0.04, 0.008, 0.0016)
_USUAL_POWERS = np.array([0.7, 0.15, 0.15])  # expansion, class Gaussians, shaped kernels

# Few groups make held-out losses noisy. These weigh, in nats of one group, against the evidence.
_METRIC_MARGIN = 10.0
_SHARPNESS_MARGIN = 0.3
_POWER_PULL = 20.0

_DOUBT = 0.02  # added to each probability, so that a mislabelled polygon cannot rule the loss


def _plain_axes(training: Training, seed: int) -> np.ndarray:
    return training.axes(1.0, discriminant=False, limit=_MAX_AXES)


def _whitened_axes(training: Training, seed: int) -> np.ndarray:
    return training.axes(0.1, discriminant=False, limit=_MAX_AXES)


def _discriminant_axes(training: Training, seed: int) -> np.ndarray:
    return subclass_axes(training, 0.1, _MAX_AXES // 2, seed)


def _learned_axes(training: Training, seed: int) -> np.ndarray:
    return learned_axes(training, _plain_axes(training, seed), seed)[-_MAX_AXES // 2 :]


_Metric = Callable[[Training, int], np.ndarray]
_METRICS = (_plain_axes, _whitened_axes, _discriminant_axes, _learned_axes)


class _Setting(NamedTuple):
    metric: _Metric = _plain_axes
    compressed: bool = False
    sharpness: float = 0.7
    penalties: tuple[float, ...] = _PENALTIES


class _Trial(NamedTuple):
    loss: float
    setting: _Setting
    scores: np.ndarray


def tuned_terms(training: Training, seed: int) -> tuple[list[Term], np.ndarray]:
    """Return terms and class offsets that add up to a log likelihood for each class."""
    rng, n_classes = np.random.default_rng(seed), len(training.counts)
    training = training.thinned(max(_MAX_SCORES // n_classes, 20 * n_classes), rng)
    affordable = max(_MAX_SCORES // 5 // n_classes, 4 * n_classes)
    sample = training.thinned(min(_TUNING_SAMPLES, affordable), rng)
    folds = sample.folds(_FOLDS, seed)
    if folds:
        held_out = _HeldOut(folds, seed)
        best = held_out.best_trial()
        setting, powers = best.setting, held_out.best_powers(best)
    else:
        setting, powers = _Setting(penalties=_PENALTIES[:3]), _USUAL_POWERS

    space = _space(training, setting.metric, setting.compressed, seed)
    *_, (expansion, offsets) = _expansions(*space, setting, _ROUND_KERNELS, seed)
    terms: list[Term] = [replace(expansion, weights=expansion.weights * powers[0])]
    mixtures = _mixtures(training, setting.compressed, seed)
    for mixture, power in zip(mixtures, powers[1:], strict=True):
        if power > 0:
            terms.append(replace(mixture, power=np.array(power)))
    return terms, offsets * powers[0]


def _space(
    training: Training, metric: _Metric, compressed: bool, seed: int
) -> tuple[Training, np.ndarray]:
    if compressed:
        training = replace(training, compressed=True)
    return training, metric(training, seed)


def _expansions(
    training: Training, axes: np.ndarray, setting: _Setting, kernels: int, seed: int
) -> Iterator[tuple[Expansion, np.ndarray]]:
    return fit_expansions(training, axes, setting.sharpness, setting.penalties, kernels, seed)


def _mixtures(training: Training, compressed: bool, seed: int) -> list[Mixture]:
    training = replace(training, compressed=compressed)
    limit = min(max(len(training.counts) - 1, 10), 16)
    if len(training.bands) > limit:
        axes = subclass_axes(training, 0.03, limit, seed)
    else:  # no direction is dropped, and each kernel finds its own shape
        axes = training.axes(0.03, discriminant=True, limit=limit)
    return [condensed_mixture(training, axes, budget, seed) for budget in (0, _SHAPED_KERNELS)]


def _scores(term: Term, held: Training) -> np.ndarray:
    """The term's (classes, n) scores at samples that hold only the term's own bands."""
    term = replace(term, bands=np.arange(len(term.bands)))
    tiles = sum_terms((term,), np.zeros(term.n_classes), to_tiles(held.samples.T))
    return from_tiles(tiles, len(held))


class _HeldOut:
    """Judges scores on the held-out samples of all folds, laid side by side."""

    def __init__(self, folds: list[tuple[Training, Training]], seed: int) -> None:
        held_groups = np.cumsum([len(np.unique(held.groups)) for _, held in folds])
        folds = folds[: np.searchsorted(held_groups, _ENOUGH_GROUPS) + 1]
        self.folds, self.seed = folds, seed
        self.classes = np.concatenate([held.classes for _, held in folds])
        self.n_groups = len(np.unique(np.concatenate([held.groups for _, held in folds])))
        log_counts = [np.tile(np.log(kept.counts)[:, None], len(held)) for kept, held in folds]
        self.log_counts = np.hstack(log_counts)
        self.space = cache(_space)

    def loss(self, scores: np.ndarray) -> float:
        posteriors = softmax(self.log_counts + scores, axis=0)
        return -np.log(posteriors[self.classes, np.arange(len(self.classes))] + _DOUBT).mean()

    def trial(self, setting: _Setting) -> _Trial:
        """Lower the penalty for as long as that helps."""
        margin = _SHARPNESS_MARGIN * np.log(setting.sharpness / _SHARPNESSES[0])
        margin += _METRIC_MARGIN * (setting.metric is not _plain_axes)
        best = _Trial(np.inf, setting, self.log_counts)
        spaces = [
            self.space(kept, setting.metric, setting.compressed, self.seed)
            for kept, _ in self.folds
        ]
        paths = [_expansions(*space, setting, _TUNING_KERNELS, self.seed) for space in spaces]
        for steps, fits in enumerate(zip(*paths, strict=True), start=1):
            pairs = zip(fits, self.folds, strict=True)
            scores = np.hstack([_scores(e, held) + b[:, None] for (e, b), (_, held) in pairs])
            loss = self.loss(scores) + margin / self.n_groups
            if loss >= best.loss:
                break
            best = _Trial(loss, setting._replace(penalties=_PENALTIES[:steps]), scores)
        return best

    def best_trial(self) -> _Trial:
        """Choose a width, a scale and a metric in turn, then narrow for as long as that helps."""
        trial = cache(self.trial)

        def best(*settings: _Setting) -> _Setting:
            return min(settings, key=lambda setting: trial(setting).loss)

        chosen = best(*(_Setting(sharpness=sharpness) for sharpness in _SHARPNESSES[:3]))
        chosen = best(chosen, chosen._replace(compressed=True))
        if trial(chosen).loss > _METRIC_MARGIN / self.n_groups:
            chosen = best(*(chosen._replace(metric=metric) for metric in _METRICS))
        for sharper in _SHARPNESSES[_SHARPNESSES.index(chosen.sharpness) + 1 :]:
            chosen = best(chosen, chosen._replace(sharpness=sharper))
            if chosen.sharpness != sharper:
                break
        return trial(chosen)

    def best_powers(self, trial: _Trial) -> np.ndarray:
        compressed = trial.setting.compressed
        by_fold = [
            [_scores(mixture, held) for mixture in _mixtures(kept, compressed, self.seed)]
            for kept, held in self.folds
        ]
        members = np.concatenate([trial.scores[None], np.concatenate(by_fold, axis=2)])

        def penalised_loss(powers: np.ndarray) -> float:
            pull = _POWER_PULL / self.n_groups * ((powers - _USUAL_POWERS) ** 2).sum()
            return self.loss(np.tensordot(powers, members, axes=1)) + pull

        return minimize(penalised_loss, _USUAL_POWERS, bounds=[(0, 2)] * 3, tol=1e-5).x
