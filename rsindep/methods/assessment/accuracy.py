"""The figures that come from a confusion matrix.

Rows are mapped classes and columns are reference classes, as in Olofsson et al. (2014). A figure
that has no samples behind it is NaN. The matrix may hold counts or shares of area.
"""

import numpy as np


def overall_accuracy(confusion: np.ndarray) -> float:
    return float(share(np.trace(confusion), confusion.sum()))


def producers_accuracy(confusion: np.ndarray) -> np.ndarray:
    """The share of each reference class that is mapped as that class (recall)."""
    return share(np.diag(confusion), confusion.sum(axis=0))


def users_accuracy(confusion: np.ndarray) -> np.ndarray:
    """The share of each mapped class that is that class in the reference (precision)."""
    return share(np.diag(confusion), confusion.sum(axis=1))


def f1(confusion: np.ndarray) -> np.ndarray:
    """The harmonic mean of producer's and user's accuracy: 2 n_ii / (n_i. + n_.i)."""
    return share(2 * np.diag(confusion), confusion.sum(axis=0) + confusion.sum(axis=1))


def share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """part / whole, and NaN where the whole is not positive."""
    return part / np.where(whole > 0, whole, np.nan)
