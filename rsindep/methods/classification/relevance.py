"""How much a trained model relies on each input (Volkova, 2014)."""

from collections.abc import Callable

import numpy as np


def loss_rises(
    loss: Callable[[np.ndarray], float], held_out: np.ndarray, training_means: np.ndarray
) -> np.ndarray:
    """The rise in `loss` on (n, inputs) samples when each input in turn is fixed at its mean.

    With correlated inputs this measures the model's reliance, not the information an input holds.

    >>> x = np.array([[1.0, 5.0], [-1.0, 7.0]])
    >>> loss_rises(lambda z: np.mean((2 * z[:, 0] - 2 * x[:, 0]) ** 2), x, x.mean(0)).tolist()
    [4.0, 0.0]
    """
    whole = loss(held_out)
    rises = []
    for column, mean in enumerate(training_means):
        fixed = held_out.copy()
        fixed[:, column] = mean
        rises.append(loss(fixed) - whole)
    return np.array(rises)


def with_control(samples: np.ndarray, seed: int) -> np.ndarray:
    """Add an input of noise, whose relevance shows what chance alone gives."""
    noise = np.random.default_rng(seed).standard_normal(len(samples))
    return np.column_stack([samples, noise])
