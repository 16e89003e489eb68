"""Class areas and map accuracy from a probability sample, with the map's classes as strata.

Olofsson, Foody, Herold, Stehman, Woodcock and Wulder (2014), Remote Sensing of Environment 148,
42-57, doi:10.1016/j.rse.2014.02.015.
"""

from dataclasses import dataclass

import numpy as np

from rsindep.methods.assessment import accuracy
from rsindep.methods.assessment.accuracy import share

_Z_95 = 1.96


@dataclass(frozen=True)
class AreaEstimate:
    """Each margin is half the width of a 95% interval. Areas have the mapped areas' unit."""

    area: np.ndarray
    area_margin: np.ndarray
    overall_accuracy: float
    overall_accuracy_margin: float
    producers_accuracy: np.ndarray
    producers_accuracy_margin: np.ndarray
    users_accuracy: np.ndarray
    users_accuracy_margin: np.ndarray
    f1: np.ndarray


def estimate_areas(confusion: np.ndarray, mapped_area: np.ndarray) -> AreaEstimate:
    """Weight a confusion matrix n, whose rows are mapped classes, by the classes' mapped areas.

    With W_i the share of the map in class i and q_ij = n_ij / n_i., the share of the ground in
    cell ij is p_ij = W_i q_ij, with variance v_ij = W_i^2 q_ij (1 - q_ij) / (n_i. - 1). Strata
    are independent, so the variances of a column sum (a class's area) and of the trace (overall
    accuracy) are sums of v. Producer's accuracy P_j is a ratio, with variance
    ((1 - P_j)^2 v_jj + P_j^2 sum_{i != j} v_ij) / p_.j^2.

    A stratum with under two samples has no variance estimate, so q gets the largest variance that
    a share can have, 1/4, and the margins cover whatever the stratum holds. With no sample at all
    it is taken as mapped, and has no accuracy of its own.

    >>> estimate_areas(np.array([[6, 2], [0, 10]]), np.array([256.0, 768.0])).area.tolist()
    [192.0, 832.0]
    """
    sampled = confusion.sum(axis=1, keepdims=True)
    total = mapped_area.sum()
    weights = mapped_area[:, None] / total
    within = np.where(sampled > 0, share(confusion, sampled), np.eye(len(confusion)))
    within_variance = np.where(sampled > 1, share(within * (1 - within), sampled - 1), 1 / 4)
    cells, variance = weights * within, weights**2 * within_variance
    if_sampled = np.where((sampled[:, 0] == 0) & (mapped_area > 0), np.nan, 1)

    producers = accuracy.producers_accuracy(cells) * if_sampled
    own, column = np.diag(variance), variance.sum(axis=0)
    producers_variance = share(
        (1 - producers) ** 2 * own + producers**2 * (column - own), cells.sum(axis=0) ** 2
    )
    return AreaEstimate(
        area=total * cells.sum(axis=0),
        area_margin=_Z_95 * total * np.sqrt(column),
        overall_accuracy=accuracy.overall_accuracy(cells),
        overall_accuracy_margin=_Z_95 * float(np.sqrt(own.sum())),
        producers_accuracy=producers,
        producers_accuracy_margin=_Z_95 * np.sqrt(producers_variance),
        users_accuracy=accuracy.users_accuracy(confusion),
        users_accuracy_margin=_Z_95
        * np.sqrt(np.diag(within_variance))
        * np.where(sampled[:, 0], 1, np.nan),
        f1=accuracy.f1(cells) * if_sampled,
    )
