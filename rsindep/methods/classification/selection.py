"""Choosing bands one at a time, each for what it adds to those already chosen."""

from dataclasses import dataclass

import numpy as np

from rsindep.methods.independence.ranks import mid_ranks

_NOTHING_LEFT = 1e-7  # of a band's variance: what single precision leaves of a combination
_NOISE_FLOOR = 1e-9  # well below that, and keeps a band with no noise finite
_LEAST_RELIABILITY = 0.05  # so that bands of pixel noise still have an order
_SAME_RANKS = 0.99999  # rounding reorders a few values, while neighbouring bands stay below this
_RANKED_PIXELS = 4000  # enough to tell that correlation from 0.9999


@dataclass(frozen=True)
class Spread:
    """The bands' total covariance and the part of it that is noise, scaled to unit variances."""

    total: np.ndarray
    noise: np.ndarray

    @classmethod
    def of(cls, total: np.ndarray, noise: np.ndarray) -> "Spread":
        deviations = np.sqrt(np.where(total.diagonal() > 0, total.diagonal(), np.inf))
        scale = np.outer(deviations, deviations)
        return cls(total / scale, noise / scale + _NOISE_FLOOR * np.eye(len(noise)))

    @classmethod
    def between_neighbours(cls, values: np.ndarray, differences: np.ndarray) -> "Spread":
        """Noise is what differs between neighbours. Both arrays are (bands, n)."""
        return cls.of(_covariance(values), differences @ differences.T / (2 * differences.shape[1]))

    @classmethod
    def within_classes(cls, samples: np.ndarray, classes: np.ndarray) -> "Spread":
        """Noise is what varies within a class, so the ratio is one over Wilks' lambda."""
        residuals = samples.copy()
        for label in np.unique(classes):
            residuals[classes == label] -= samples[classes == label].mean(axis=0)
        return cls.of(_covariance(samples.T), _covariance(residuals.T))

    def ratios(self) -> np.ndarray:
        """Each band's total variance over its noise."""
        total, noise = (np.maximum(x.diagonal(), _NOISE_FLOOR) for x in (self.total, self.noise))
        return total / noise

    def given(self, band: int) -> "Spread":
        """What is left after regression on one band."""
        total, noise = (
            x - np.outer(x[band], x[band]) / max(x[band, band], _NOISE_FLOOR)
            for x in (self.total, self.noise)
        )
        return Spread(total, noise)


def forward_selection(
    spread: Spread, k: int, copies: np.ndarray | None = None, scene: Spread | None = None
) -> tuple[list[int], list[float]]:
    """Greedily maximise ln det total[S] - ln det noise[S] over sets S of `k` bands.

    Returns the bands in order, and half of each step's rise: the signal it adds, in nats. A band
    of pure noise adds none, since both its variances agree. Constant bands, combinations of those
    chosen and their `copies` are never taken, so there may be fewer than `k`. With the `scene`'s
    spread, a rise counts only as far as what the band adds is free of pixel noise.

    >>> total = np.array([[4.0, 4, 0], [4, 4, 0], [0, 0, 2]])
    >>> forward_selection(Spread.of(total, total / [4, 4, 2]), 3)[0]
    [0, 2]
    """
    chosen: list[int] = []
    gains = []
    while len(chosen) < k:
        left = spread.total.diagonal() > _NOTHING_LEFT
        left &= True if copies is None else ~copies[chosen].any(axis=0)
        if not left.any():
            break
        rises = np.log(spread.ratios()) / 2
        reliability = np.maximum(1 - 1 / scene.ratios(), _LEAST_RELIABILITY) if scene else 1
        scores = np.where(left, rises * reliability, -np.inf)
        best = int(np.argmax(scores >= scores.max() - 1e-9))  # the first of equals
        chosen.append(best)
        gains.append(float(rises[best]))
        spread, scene = spread.given(best), scene and scene.given(best)
    return chosen, gains


def monotone_copies(values: np.ndarray) -> np.ndarray:
    """Which of (bands, n) values are monotone functions of each other, like a band and its log."""
    thinned = values[:, :: values.shape[1] // _RANKED_PIXELS + 1]
    ranks = _covariance(np.array([mid_ranks(band) for band in thinned], float))
    return np.abs(Spread.of(ranks, ranks).total) > _SAME_RANKS


def _covariance(values: np.ndarray) -> np.ndarray:
    # From the first pixel, so that a constant band gives exactly 0.
    return np.atleast_2d(np.cov(values - values[:, :1], bias=True))
