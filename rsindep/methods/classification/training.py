"""Labelled samples, their spread within and between classes, and their held-out folds."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rsindep.numerics.folds import held_out_masks
from rsindep.numerics.kmeans import cluster_means, cluster_members
from rsindep.numerics.stored import LARGEST

_KNEE = 0.1  # of a band's median size: nearly all of its values are then on the logarithmic side
MOST_DIRECTIONS = 256  # more than an imaging spectrometer has bands; half hold any real signal
_SUMMARISED = 1000  # samples are enough for a median


@dataclass(frozen=True, eq=False)
class Training:
    """Samples of the scene's `bands`, in which every class from 0 up is present.

    Every statistic is of `centred`: the samples after `knees` and `origin` apply, as in `Term`.
    """

    samples: np.ndarray
    classes: np.ndarray
    groups: np.ndarray
    bands: np.ndarray
    knees: np.ndarray
    origin: np.ndarray
    centred: np.ndarray
    basis: np.ndarray | None = None
    """With very many bands: the leading (k, bands) directions, to which `axes` then keep."""

    @classmethod
    def of(cls, samples: np.ndarray, classes: np.ndarray, groups: np.ndarray) -> "Training":
        """Samples of all bands, on their own linear scales."""
        bands, origin = np.arange(samples.shape[1]), np.median(_some(samples), axis=0)
        return cls(samples, classes, groups, bands, np.zeros(len(bands)), origin, samples - origin)

    def compressed(self) -> "Training":
        """Take roughly the logarithm of each band that is an amount, such as a reflectance."""
        some = _some(self.samples)
        knees = _KNEE * np.median(np.abs(some), axis=0)
        is_amount = (some >= 0).mean(axis=0) > 0.9  # dark water can fall a little below 0
        knees = np.where(is_amount, knees, 0)
        values = _compress(self.samples, knees)
        origin = np.median(_some(values), axis=0)
        return replace(self, knees=knees, origin=origin, centred=values - origin)

    def reduced(self) -> "Training":
        """Find the leading directions once, as their cost grows with the cube of the bands."""
        if len(self.bands) <= MOST_DIRECTIONS:
            return self
        standard = (self.centred - self.centred.mean(axis=0)) * self.per_deviation
        directions = np.linalg.eigh(standard.T @ standard)[1]
        return replace(self, basis=directions[:, -MOST_DIRECTIONS // 2 :].T)

    def __len__(self) -> int:
        return len(self.classes)

    def rows(self, chosen: np.ndarray) -> "Training":
        of_rows = ("samples", "classes", "groups", "centred")
        return replace(self, **{name: getattr(self, name)[chosen] for name in of_rows})

    def columns(self, bands: np.ndarray) -> "Training":
        of_bands = ("samples", "bands", "knees", "origin", "centred")
        return replace(self, **{name: getattr(self, name)[..., bands] for name in of_bands})

    def relabelled(self, classes: np.ndarray) -> "Training":
        return replace(self, classes=classes)

    @cached_property
    def weights(self) -> np.ndarray:
        """What each sample counts for. A large polygon says less than as many scattered pixels."""
        weights = 1 / np.sqrt(np.bincount(self.groups)[self.groups])
        return weights * (self.counts / np.bincount(self.classes, weights))[self.classes]

    def thinned(self, limit: int, rng: np.random.Generator) -> "Training":
        """Keep at most about `limit` samples, in their order, by thinning the largest classes."""
        if len(self) <= limit:
            return self
        members = zip(self.members, fair_shares(self.counts, limit), strict=True)
        return self.rows(np.sort(np.concatenate([rng.permutation(m)[:k] for m, k in members])))

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.classes)

    @cached_property
    def members(self) -> list[np.ndarray]:
        """The row numbers of each class."""
        return cluster_members(self.classes)

    @cached_property
    def per_deviation(self) -> np.ndarray:
        """One over each band's standard deviation, and 0 for a constant band."""
        deviation = self.centred.std(axis=0)
        return np.divide(1, deviation, out=np.zeros_like(deviation), where=deviation > 1e-40)

    def coordinates(self, axes: np.ndarray) -> np.ndarray:
        return self.centred @ axes.T

    def class_means(self, values: np.ndarray) -> np.ndarray:
        return cluster_means(values, self.classes)

    @cached_property
    def _scatter(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Of the standardised bands: eigenvalues and vectors within classes, and class means."""
        standard = self.centred * self.per_deviation
        standard = standard if self.basis is None else standard @ self.basis.T
        means = self.class_means(standard)
        residuals = standard - means[self.classes]
        variances, directions = np.linalg.eigh(residuals.T @ residuals / len(self))
        weighted = (means - standard.mean(axis=0)) * np.sqrt(self.counts / len(self))[:, None]
        return np.maximum(variances, 0), directions, weighted

    def axes(self, shrink: float, *, discriminant: bool, limit: int) -> np.ndarray:
        """Return at most `limit` axes, one a row, in which classes are roughly unit spheres.

        They whiten the pooled within-class covariance of the standardised bands, after moving it
        the share `shrink` towards a sphere. They are ordered by their total variance. Discriminant
        axes are ordered by the variance b between class means, and scaled by sqrt(b / (b + 0.3)),
        so that directions in which the classes do not differ count for little.
        """
        variances, directions, means = self._scatter
        # Few samples a band make the smallest variances too small.
        bands = len(variances)
        shrink = max(shrink, bands / (bands + 5 * (len(self) - len(means))))
        shrunk = (1 - shrink) * variances + shrink * max(variances.mean(), 1e-4)
        whitener = directions / np.sqrt(shrunk)
        between = (means @ whitener).T @ (means @ whitener)
        within = np.diag(variances / shrunk)
        spread, rotation = np.linalg.eigh(between + within * (1e-3 if discriminant else 1))
        spread, rotation = np.maximum(spread[::-1][:limit], 0), rotation[:, ::-1][:, :limit]
        scale = np.sqrt(spread / (spread + 0.3)) if discriminant else 1
        axes = (whitener @ rotation * scale).T
        axes = axes if self.basis is None else axes @ self.basis
        return np.ascontiguousarray(axes * self.per_deviation)

    def folds(self, count: int, seed: int) -> list[tuple["Training", "Training"]]:
        """Return pairs of kept and held-out samples that split no group.

        A class that would vanish from the kept samples stays with them. Where most classes are a
        single group, nothing could be held out that way, so those groups are cut into runs of
        consecutive samples. The list is empty if there is still nothing to hold out.
        """
        groups = self.groups.copy()
        alone = [rows for rows in self.members if np.ptp(groups[rows]) == 0]
        if 2 * len(alone) > len(self.members):
            for rows in alone:
                groups[rows] = groups.max() + 1 + np.arange(len(rows)) * count // len(rows)
        masks = held_out_masks(self.classes, groups, count, seed)
        return [(self.rows(~held), self.rows(held)) for held in masks]


def _some(samples: np.ndarray) -> np.ndarray:
    return samples[:: len(samples) // _SUMMARISED + 1]


def _compress(samples: np.ndarray, knees: np.ndarray) -> np.ndarray:
    sizes = np.log1p(np.abs(samples) / np.maximum(knees, 1 / LARGEST))
    return np.where(knees > 0, np.copysign(sizes, samples), samples)


def fair_shares(wanted: np.ndarray, total: int) -> np.ndarray:
    """Cap the largest of `wanted` so that they sum to at most `total`, leaving each at least 1.

    >>> fair_shares(np.array([2, 50, 100]), 30).tolist()
    [2, 14, 14]
    """
    ascending = np.sort(wanted)
    caps = (total - np.cumsum(ascending) + ascending) // np.arange(len(wanted), 0, -1)
    return np.minimum(wanted, max(caps.max(), 1))
