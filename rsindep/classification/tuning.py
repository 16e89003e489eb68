"""The default classifier: kernel terms whose settings and powers are chosen on held-out groups."""

from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from rsindep.classification.condense import condensed_mixture
from rsindep.classification.logistic import fit_expansions
from rsindep.classification.model import sum_terms
from rsindep.classification.terms import Term
from rsindep.classification.training import Training
from rsindep.density.lanes import from_tiles, to_tiles

_FOLDS = 3
_ROUND_KERNELS = 384
_SHAPED_KERNELS = 96
_METRICS = ((0.3, True), (1.0, False), (0.03, True), (0.1, False))
_PENALTIES = (1.0, 0.2, 0.04, 0.008, 0.0016)
_USUAL_POWERS = (0.7, 0.15, 0.15)
_PULL = 2.0
_DOUBT = 0.02
DEBUG = []


class Setting(NamedTuple):
    metric: tuple[float, bool]
    sharpness: float


def tuned_terms(training: Training, seed: int) -> tuple[list[Term], np.ndarray]:
    folds = training.folds(_FOLDS, seed)
    setting, steps, powers = Setting(_METRICS[0], 1.0), 2, np.array(_USUAL_POWERS)
    if folds:
        setting, steps, powers = _tune(folds, seed)
    DEBUG.append((setting, steps, powers.round(2)))
    *_, (expansion, offsets) = islice(_expansions(training, setting, seed), steps)
    terms: list[Term] = [replace(expansion, weights=expansion.weights * powers[0])]
    for mixture, power in zip(_mixtures(training, seed), powers[1:], strict=True):
        if power > 0:
            terms.append(replace(mixture, power=np.array(power)))
    return terms, offsets * powers[0]


def _expansions(training, setting, seed):
    axes = training.axes(*setting.metric, limit=32 if setting.metric[1] else 64)
    return fit_expansions(training, axes, setting.sharpness, _PENALTIES, _ROUND_KERNELS, seed)


def _mixtures(training, seed):
    axes = training.axes(0.03, True, limit=int(np.clip(len(training.counts) - 1, 10, 16)))
    return [condensed_mixture(training, axes, budget, seed) for budget in (0, _SHAPED_KERNELS)]


def _scores(term, offsets, held):
    term = replace(term, bands=np.arange(len(term.bands)))
    return from_tiles(sum_terms((term,), offsets, to_tiles(held.samples.T)), len(held))


def _tune(folds, seed):
    classes = np.concatenate([held.classes for _, held in folds])
    groups = np.concatenate([held.groups for _, held in folds])
    truth = classes, np.arange(len(classes))
    base = np.hstack([np.repeat(np.log(k.counts / len(k))[:, None], len(h), 1) for k, h in folds])
    n_groups = len(np.unique(groups))

    def loss(scores):
        return -np.log(softmax(base + scores, axis=0)[truth] + _DOUBT).mean()

    tried = {}

    def trial(setting):
        if setting not in tried:
            best = (np.inf,)
            paths = [_expansions(kept, setting, seed) for kept, _ in folds]
            for steps, fits in enumerate(zip(*paths), 1):
                scores = np.hstack([_scores(*fit, held) for fit, (_, held) in zip(fits, folds)])
                if loss(scores) >= best[0]:
                    break
                best = loss(scores), steps, scores
            tried[setting] = best
        return tried[setting][0]

    setting = min((Setting(_METRICS[0], s) for s in (0.7, 2.0)), key=trial)
    setting = min((setting._replace(metric=m) for m in _METRICS), key=trial)
    setting = min(
        (setting, setting._replace(sharpness=5.0 if setting.sharpness > 1 else 0.25)), key=trial
    )
    _, steps, scores = tried[setting]
    zeros = np.zeros(len(base))
    mixed = [[_scores(m, zeros, held) for m in _mixtures(kept, seed)] for kept, held in folds]
    members = np.concatenate([scores[None], np.concatenate(mixed, axis=2)])
    usual = np.array(_USUAL_POWERS)
    powers = minimize(
        lambda w: loss(np.tensordot(w, members, 1)) + _PULL / n_groups * ((w - usual) ** 2).sum(),
        usual,
        bounds=[(0, 2)] * 3,
    ).x
    return setting, steps, powers
