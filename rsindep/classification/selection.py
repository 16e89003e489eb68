"""Choosing bands one at a time, each for what it adds to those already chosen."""

import numpy as np

_NOTHING_LEFT = 1e-7
_NOISE_FLOOR = 1e-9


def forward_selection(
    total: np.ndarray, noise: np.ndarray, k: int
) -> tuple[list[int], list[float]]:
    """Greedily maximise ln det total[S] - ln det noise[S] over sets S of `k` bands.

    Returns the bands in order, and half of each step's rise: the signal it adds, in nats. A band
    of pure noise adds none, since both its variances agree. A constant band or a combination of
    those chosen has nothing left, and is never taken, so there may be fewer than `k`.

    >>> total = np.array([[4.0, 4, 0], [4, 4, 0], [0, 0, 2]])
    >>> forward_selection(total, total / [4, 4, 2], 3)[0]
    [0, 2]
    """
    spread = np.sqrt(np.where(total.diagonal() > 0, total.diagonal(), np.inf))
    total, noise = (matrix / np.outer(spread, spread) for matrix in (total, noise))
    noise = noise + _NOISE_FLOOR * np.eye(len(noise))
    chosen: list[int] = []
    gains = []
    while len(chosen) < k and (left := total.diagonal() > _NOTHING_LEFT).any():
        ratios = np.where(left, total.diagonal(), 0) / np.maximum(noise.diagonal(), _NOISE_FLOOR)
        best = int(np.argmax(ratios >= ratios.max() * (1 - 1e-9)))  # the first of equals
        chosen.append(best)
        gains.append(float(np.log(ratios[best]) / 2))
        total, noise = _given(total, best), _given(noise, best)
    return chosen, gains


def by_signal(values: np.ndarray, differences: np.ndarray, k: int) -> tuple[list[int], list[float]]:
    """Without labels: noise is what differs between neighbours. Both arrays are (bands, n)."""
    noise = differences @ differences.T / (2 * differences.shape[1])
    return forward_selection(_covariance(values), noise, k)


def by_separation(
    samples: np.ndarray, classes: np.ndarray, k: int
) -> tuple[list[int], list[float]]:
    """With labels: noise is what varies within a class, so this minimises Wilks' lambda."""
    residuals = samples.copy()
    for label in np.unique(classes):
        residuals[classes == label] -= samples[classes == label].mean(axis=0)
    return forward_selection(_covariance(samples.T), _covariance(residuals.T), k)


def _covariance(values: np.ndarray) -> np.ndarray:
    # From the first pixel, so that a constant band gives exactly 0.
    return np.atleast_2d(np.cov(values - values[:, :1], bias=True))


def _given(covariance: np.ndarray, band: int) -> np.ndarray:
    """What is left of a covariance matrix after regression on one band."""
    column = covariance[:, band]
    return covariance - np.outer(column, column) / max(column[band], _NOISE_FLOOR)
