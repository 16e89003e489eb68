"""The default classifier: kernel terms whose settings and powers are chosen on held-out groups.

Few groups make held-out losses noisy, so every choice has a usual value, which gives way only to
one that is clearly better.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from rsindep.methods.classification.calibration import (
    best_powers,
    clear_gain,
    has_room_to_gain,
    log_losses,
)
from rsindep.methods.classification.condense import condensed_mixture, subclass_axes
from rsindep.methods.classification.logistic import fit_expansions, kernel_values, learned_axes
from rsindep.methods.classification.model import sum_terms
from rsindep.methods.classification.separation import separating_axes
from rsindep.methods.classification.terms import Mixture, Term
from rsindep.methods.classification.training import Training
from rsindep.numerics.tiles import from_tiles, to_tiles

# Kernels set the cost of classifying a pixel. A high penalty gives a smooth fit that needs few.
_ROUND_KERNELS = (128, 160, 256, 320, 320)  # for each of `_PENALTIES`
_SHAPED_KERNELS = 96
_MANY_BANDS = 30  # past this, reading and projecting them costs as much as twice the kernels

_MOST_AXES = 64  # further principal axes hold only noise; axes that use the classes need half
# Axes with this share of the variance in all hardly move a distance. A few cost little, and stay.
_NEGLIGIBLE, _FEW_AXES = 0.002, 16
_MOST_MIXTURE_AXES = 16  # a cluster has too few samples for a larger covariance
_SHRINK = 0.04  # of the covariance within classes, towards a sphere
_SPARSE_SHRINK = 0.5  # few groups say little of a covariance of many bands
_CLASS_TAIL = 5.0  # nats; one Gaussian fits a class badly, so it soon gives way to a power law

# Settings keep their order on a smaller problem, so tuning works on one.
_FOLDS, _TUNING_SAMPLES, _TUNING_KERNELS, _TUNING_CLASSES = 3, 3000, 160, 64
_ENOUGH_GROUPS = 900  # once this many are held out, further folds would hardly change a choice
_MANY_GROUPS = 100  # with fewer, learned axes never won, and they are the dearest to try
_MOST_SCORES = 1_000_000  # samples times classes, which set the time of a fit

# The loss is flat enough between these steps.
_SHARPER = (2.5, 8.0, 25.0)
# After few groups the next may lie far from all, where narrower kernels keep posteriors modest.
_FIRST_SHARPNESS, _FIRST_SHARPNESS_OF_MANY = 0.8, 0.3
_PENALTIES = (2.0, 0.4, 0.06, 0.012, 0.0024)
# Over the number of samples. A few often separate by luck, which a low penalty would believe.
_LEAST_PENALTY = 2.0

# Of the round kernels, the class Gaussians and the shaped kernels, as found on the benchmark sets.
# Tuning chooses a blend, and then one factor for all of its powers, which calibrates it.
_BLENDS = ((0.95, 0.1), (0.72, 0.0, 0.26), (0.47, 0.0, 0.5))
_SAMPLES_TO_SHAPE = 200  # shaped kernels from fewer are too thin, and one outlier shows it
_POWER_PULL = 40.0  # in nats of one group, for a change of 1 in that factor


class Setting(NamedTuple):
    """What tuning chooses. `penalty` is a place in `_PENALTIES`.

    With many bands and few groups, such as a series of a few fields, most bands only tell groups
    apart. A `sparse` model then leans on the bands that best part each pair of classes.
    """

    discriminant: bool = False
    learned: bool = False
    sharpness: float = _FIRST_SHARPNESS
    penalty: int = 2
    powers: tuple[float, ...] = _BLENDS[0]
    sparse: bool = False
    generosity: int = 1
    """A factor on the number of kernels."""


def tuned_setting(training: Training, seed: int, n_own: int) -> Setting:
    """Bands past the first `n_own` describe a pixel's neighbourhood."""
    rng = np.random.default_rng(seed)
    if len(training.counts) > _TUNING_CLASSES:
        training = training.rows(
            rng.permutation(len(training.counts))[training.classes] < _TUNING_CLASSES
        )
        training = training.relabelled(np.unique(training.classes, return_inverse=True)[1])
    folds = training.thinned(_TUNING_SAMPLES, rng).folds(_FOLDS, seed)
    if not folds:
        return Setting()
    are_many = n_own > _MANY_BANDS
    # Local means part any few fields well, and would take all of a sparse weighting.
    may_be_sparse = are_many and n_own == len(training.bands)
    return _Search(folds, seed).best(Setting(sparse=may_be_sparse, generosity=1 + are_many))


def fitted_terms(training: Training, setting: Setting, seed: int) -> tuple[list[Term], np.ndarray]:
    """Return terms and class offsets that add up to a log likelihood for each class."""
    n_classes = len(training.counts)
    affordable = max(_MOST_SCORES // n_classes, 20 * n_classes)
    training = training.thinned(affordable, np.random.default_rng(seed))
    axes = _axes(training, setting, seed)
    kernels = _ROUND_KERNELS[setting.penalty] * setting.generosity
    penalties = _PENALTIES[max(setting.penalty - 1, 0) : setting.penalty + 1]
    *_, (expansion, offsets) = fit_expansions(
        training, axes, setting.sharpness, penalties, kernels, seed
    )
    first, *others = setting.powers
    terms: list[Term] = [expansion.times(first)]
    for power, mixture in zip(others, _mixtures(training, setting, seed), strict=False):
        if power > 0:
            terms.append(mixture.times(power))
    return terms, offsets * first


def _axes(training: Training, setting: Setting, seed: int) -> np.ndarray:
    if setting.discriminant:
        axes = subclass_axes(training, _SHRINK, _MOST_AXES // 2, seed)
    elif setting.sparse:
        axes = separating_axes(training, _MOST_AXES)
    else:
        axes = training.axes(1.0, discriminant=False, limit=_MOST_AXES)
        if not setting.learned:
            left = np.cumsum(training.coordinates(axes).var(axis=0)[::-1])[::-1]
            axes = axes[: max(np.count_nonzero(left > _NEGLIGIBLE * left[0]), _FEW_AXES)]
    if setting.learned:
        rounds = 1 if setting.discriminant else 3  # discriminant axes are most of the way there
        axes = learned_axes(training, axes, rounds, seed)[-_MOST_AXES // 2 :]
    return axes


def _mixtures(training: Training, setting: Setting, seed: int) -> Iterator[Mixture]:
    """The class Gaussians, and then the shaped kernels."""
    limit = min(max(len(training.counts) - 1, 10), _MOST_MIXTURE_AXES)
    if setting.sparse and not setting.discriminant:  # clusters would only follow the groups
        axes = training.axes(_SPARSE_SHRINK, discriminant=True, limit=limit)
    elif len(training.bands) > limit:
        axes = subclass_axes(training, _SHRINK, limit, seed)
    else:  # no direction is dropped, and each kernel finds its own shape
        axes = training.axes(_SHRINK, discriminant=True, limit=limit)
    yield replace(condensed_mixture(training, axes, 0, seed), tail=np.array(_CLASS_TAIL))
    yield condensed_mixture(training, axes, _SHAPED_KERNELS * setting.generosity, seed)


def _mixture_scores(mixture: Mixture, held: Training) -> np.ndarray:
    """The (classes, n) scores at samples that hold only the mixture's own bands."""
    mixture = replace(mixture, bands=np.arange(len(mixture.bands)))
    tiles = sum_terms((mixture,), np.zeros(mixture.n_classes), to_tiles(held.samples.T))
    return from_tiles(tiles, len(held))


class _ScoredSetting(NamedTuple):
    """A setting, with its (classes, n) scores and its n losses on the held-out samples."""

    setting: Setting
    scores: np.ndarray
    losses: np.ndarray


class _Search:
    """Scores settings on the held-out samples of all folds, laid side by side."""

    def __init__(self, folds: list[tuple[Training, Training]], seed: int) -> None:
        held_groups = np.cumsum([len(np.unique(held.groups)) for _, held in folds])
        folds = folds[: np.searchsorted(held_groups, _ENOUGH_GROUPS) + 1]
        self.folds, self.seed = folds, seed
        self.classes = np.concatenate([held.classes for _, held in folds])
        groups = np.concatenate([held.groups for _, held in folds])
        self.groups = np.unique(groups, return_inverse=True)[1]
        self.n_groups = int(self.groups.max()) + 1
        log_counts = [np.tile(np.log(kept.counts)[:, None], len(held)) for kept, held in folds]
        self.log_counts = np.hstack(log_counts)
        self._known_axes: dict[tuple[int, bool, bool], np.ndarray] = {}

    def best(self, start: Setting) -> Setting:
        """Choose the metric, narrow the kernels for as long as that helps, then weigh the terms."""
        are_points = len(self.groups) < 3 * self.n_groups
        sharpness = _FIRST_SHARPNESS_OF_MANY if self.n_groups >= _MANY_GROUPS else _FIRST_SHARPNESS
        # Pixels of one polygon repeat each other, and need the higher penalty.
        sparse = start.sparse and self.n_groups < _MANY_GROUPS
        usual = start._replace(sharpness=sharpness, penalty=2 if are_points else 1, sparse=sparse)
        chosen = self._with_best_penalty(usual)
        chosen = self._better(chosen, chosen.setting._replace(discriminant=True), errors=1)
        if self.n_groups >= _MANY_GROUPS:
            chosen = self._better(chosen, chosen.setting._replace(learned=True), errors=0.5)
        for sharpness in _SHARPER:
            chosen = self._better(chosen, chosen.setting._replace(sharpness=sharpness), errors=0)
            if chosen.setting.sharpness != sharpness:
                break
        return self._with_best_powers(chosen).setting

    def _scored(self, setting: Setting, scores: np.ndarray) -> _ScoredSetting:
        return _ScoredSetting(setting, scores, log_losses(self.log_counts + scores, self.classes))

    def _better(self, chosen: _ScoredSetting, setting: Setting, errors: float) -> _ScoredSetting:
        if not has_room_to_gain(chosen.losses, self.n_groups):
            return chosen
        new = self._with_best_penalty(setting._replace(penalty=max(setting.penalty - 1, 1)))
        return self._best_of([chosen, new], usual=0, errors=errors)

    def _with_best_penalty(self, usual: Setting) -> _ScoredSetting:
        """Start above the usual penalty, and lower it for as long as that helps."""
        first = usual.penalty - 1
        least = min(_LEAST_PENALTY / len(self.groups), _PENALTIES[usual.penalty])
        penalties = [penalty for penalty in _PENALTIES[first:] if penalty >= least]
        paths = [self._path(usual, penalties, fold) for fold in range(len(self.folds))]
        tried: list[_ScoredSetting] = []
        for penalty, by_fold in enumerate(zip(*paths, strict=True), start=first):
            tried.append(self._scored(usual._replace(penalty=penalty), np.hstack(by_fold)))
            if len(tried) > 1 and tried[-1].losses.sum() >= tried[-2].losses.sum():
                break
        # A higher penalty errs on the safe side, so it need not be clearly better.
        if clear_gain(tried[1].losses - tried[0].losses, self.groups, errors=0) > 0:
            return tried[0]
        return self._best_of(tried[1:], usual=0, errors=1)

    def _path(self, setting: Setting, penalties: list[float], fold: int) -> Iterator[np.ndarray]:
        """The fold's held-out scores for each of the penalties."""
        kept, held = self.folds[fold]
        key, values = (fold, setting.discriminant, setting.learned), None
        if key not in self._known_axes:
            self._known_axes[key] = _axes(kept, setting, self.seed)
        for expansion, offsets in fit_expansions(
            kept, self._known_axes[key], setting.sharpness, penalties, _TUNING_KERNELS, self.seed
        ):
            if values is None:
                values = kernel_values(expansion.centres, held.coordinates(expansion.axes))
            yield expansion.weights.astype(np.float32) @ values + offsets[:, None]

    def _with_best_powers(self, chosen: _ScoredSetting) -> _ScoredSetting:
        """The shaped kernels double the time to map a pixel, so they must earn their place."""
        blends = _BLENDS if len(self.classes) >= _SAMPLES_TO_SHAPE else _BLENDS[:1]
        by_fold = [
            [
                _mixture_scores(mixture, held)
                for mixture in islice(
                    _mixtures(kept, chosen.setting, self.seed), len(blends[-1]) - 1
                )
            ]
            for kept, held in self.folds
        ]
        terms = np.concatenate([chosen.scores[None], np.concatenate(by_fold, axis=2)])

        def calibrated(blend: tuple[float, ...]) -> _ScoredSetting:
            scores = np.tensordot(blend, terms[: len(blend)], axes=1)
            pull = _POWER_PULL / self.n_groups
            [factor] = best_powers(scores[None], self.log_counts, self.classes, np.ones(1), pull)
            powers = tuple(float(factor * power) for power in blend)
            return self._scored(chosen.setting._replace(powers=powers), factor * scores)

        return self._best_of([calibrated(blend) for blend in blends], usual=0, errors=0)

    def _best_of(self, tried: list[_ScoredSetting], usual: int, errors: float) -> _ScoredSetting:
        gains = [clear_gain(tried[usual].losses - new.losses, self.groups, errors) for new in tried]
        return tried[int(np.argmax(gains)) if max(gains) > 0 else usual]
