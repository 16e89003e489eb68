"""The one plane through all the data, from which local planes depart."""

import numpy as np

_RIDGES = np.geomspace(1e-10, 10, 23)  # from none to no slope at all, two for each factor of ten


def ridge_trend(x: np.ndarray, y: np.ndarray) -> tuple[float, np.ndarray]:
    """Return the leave-one-out error and the (t, p) slopes of the best ridge regression."""
    n = len(x)
    x, y = x - x.mean(axis=0), y - y.mean(axis=0)
    squares, directions = np.linalg.eigh(x.T @ x)
    scores = x @ directions
    inverses = 1 / (np.maximum(squares, 0) + n * _RIDGES[:, None])
    coefficients = inverses[:, None] * (y.T @ scores)
    freedom = np.maximum(1 - 1 / n - inverses @ (scores**2).T, 1e-9)
    errors = (((y.T - coefficients @ scores.T) / freedom[:, None]) ** 2).mean(axis=(1, 2))
    return float(errors.min()), coefficients[errors.argmin()] @ directions.T
