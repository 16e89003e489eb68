"""Class areas and map accuracy from a stratified random sample.

The strata need not be the map's classes: Stehman (2014), International Journal of Remote Sensing
35, 4923-4939. Where they are, the estimators are those of Olofsson et al. (2014), Remote Sensing of
Environment 148, 42-57.
"""

from dataclasses import dataclass

import numpy as np

from rsindep.methods.assessment import accuracy
from rsindep.methods.assessment.accuracy import share

Z_95 = 1.96  # standard errors to each side of a 95% interval, as the papers round it


@dataclass(frozen=True)
class AreaEstimate:
    """Each margin is half the width of a 95% interval. Areas have the given areas' unit.

    `area_confusion` is the error matrix in shares of the whole area.
    """

    area_confusion: np.ndarray
    area: np.ndarray
    area_margin: np.ndarray
    overall_accuracy: float
    overall_accuracy_margin: float
    producers_accuracy: np.ndarray
    producers_accuracy_margin: np.ndarray
    users_accuracy: np.ndarray
    users_accuracy_margin: np.ndarray
    f1: np.ndarray


def estimate_areas(
    strata: np.ndarray, mapped: np.ndarray, reference: np.ndarray, areas: np.ndarray
) -> AreaEstimate:
    """Estimate from each point's stratum, mapped class and reference class, all as indices.

    `areas[h, k]` is the area of stratum h that is mapped as class k. With W_h the share of stratum
    h and n_h its points, the mean of any y over the ground is sum_h W_h mean_h(y), with variance
    sum_h W_h^2 var_h(y) / n_h. An area or the overall accuracy is such a mean, of a y that is 0 or
    1. A class's accuracy is a ratio R of two, mean(y) / mean(x), and has the variance of
    mean(y - R x) over mean(x)^2.

    A stratum with under two points has no variance estimate, so it gets the largest possible, a
    quarter of the squared range of y. With no point at all it is taken as mapped.

    >>> mapped, reference = np.array([0, 0, 0, 0, 1, 1]), np.array([0, 0, 0, 1, 1, 1])
    >>> estimate_areas(mapped, mapped, reference, np.diag([256.0, 768.0])).area.tolist()
    [192.0, 832.0]
    """
    n_strata, n_classes = areas.shape
    total = areas.sum()
    weights = areas.sum(axis=1) / total
    sizes = np.bincount(strata, minlength=n_strata)

    cells = np.diag(areas[sizes == 0].sum(axis=0) / total)
    np.add.at(cells, (mapped, reference), weights[strata] / sizes[strata])

    def shares(classes: np.ndarray, where: np.ndarray | slice = slice(None)) -> np.ndarray:
        """The share of each stratum's points that are in each class, as (strata, classes)."""
        counts = np.zeros(areas.shape)
        np.add.at(counts, (strata[where], classes[where]), 1)
        return counts / np.maximum(sizes, 1)[:, None]

    def margin(mean: np.ndarray, mean_square: np.ndarray, span: np.ndarray | int) -> np.ndarray:
        """The margins of y, from its (strata, classes) moments and the width of its range."""
        freedom = sizes[:, None] - 1
        variances = np.where(freedom > 0, share(mean_square - mean**2, freedom), span**2 / 4)
        return Z_95 * np.sqrt(weights**2 @ variances.clip(0))

    def ratio_margin(ratio: np.ndarray, x: np.ndarray, span: np.ndarray) -> np.ndarray:
        """The margin of mean(y - ratio x), where y marks the points that are mapped right."""
        wrong = x - right
        return margin(right - ratio * x, (1 - ratio) ** 2 * right + ratio**2 * wrong, span)

    as_mapped, as_seen = shares(mapped), shares(reference)
    right = shares(mapped, mapped == reference)
    all_right = right.sum(axis=1, keepdims=True)
    unsampled = (np.bincount(mapped, minlength=n_classes) == 0) & (areas.sum(axis=0) > 0)
    users, producers, f1 = (
        np.where(unsampled, np.nan, figure(cells))
        for figure in (accuracy.users_accuracy, accuracy.producers_accuracy, accuracy.f1)
    )
    has_class = areas > 0
    has_other = has_class.sum(axis=1, keepdims=True) > has_class
    producers_span = (1 - producers) * has_class + producers * has_other
    return AreaEstimate(
        area_confusion=cells,
        area=total * cells.sum(axis=0),
        area_margin=total * margin(as_seen, as_seen, 1),
        overall_accuracy=accuracy.overall_accuracy(cells),
        overall_accuracy_margin=margin(all_right, all_right, 1).item(),
        producers_accuracy=producers,
        producers_accuracy_margin=share(
            ratio_margin(producers, as_seen, producers_span), cells.sum(axis=0)
        ),
        users_accuracy=users,
        users_accuracy_margin=share(ratio_margin(users, as_mapped, has_class), cells.sum(axis=1)),
        f1=f1,
    )
