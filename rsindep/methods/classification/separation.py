"""Weighing many bands by how well each one parts some pair of classes, as a tree's splits do."""

import numpy as np

from rsindep.methods.classification.training import MOST_DIRECTIONS, Training

_LEAST_VARIANCE = 0.05  # of a band's own; a class of one field looks tighter than it is
_POWER = 3  # at 1 or 2, a model of one year's crops still failed on another year


def separating_axes(training: Training, limit: int) -> np.ndarray:
    """At most `limit` principal axes of the weighted bands, one a row.

    Each pair of classes shares one vote among the bands, by a power of the band's Fisher ratio.
    """
    standard = training.centred * training.per_deviation
    means = training.class_means(standard)
    variances = training.class_means((standard - means[training.classes]) ** 2)
    votes = np.zeros(standard.shape[1])
    for mean, variance in zip(means, variances, strict=True):
        ratios = ((means - mean) ** 2 / (variances + variance + _LEAST_VARIANCE)) ** _POWER
        votes += (ratios / np.maximum(ratios.sum(axis=1, keepdims=True), 1e-30)).sum(axis=0)
    best = np.argsort(-votes, kind="stable")[:MOST_DIRECTIONS]
    weighted = (standard - standard.mean(axis=0))[:, best] * np.sqrt(votes[best])
    axes = np.zeros((min(limit, len(best)), len(votes)))
    axes[:, best] = np.linalg.eigh(weighted.T @ weighted)[1].T[::-1][:limit]
    return axes * np.sqrt(votes) * training.per_deviation
