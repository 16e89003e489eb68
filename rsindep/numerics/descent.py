"""Limited-memory BFGS with a given first guess of the inverse curvature (Nocedal, 1980).

SciPy's version takes no such guess, and on small problems spends more time than the loss does.
"""

from collections.abc import Callable

import numpy as np

from rsindep.numerics.jit import vectorised

_MEMORY = 8  # past steps that refine the curvature; more did not save steps
_SUFFICIENT_FALL = 1e-4  # the usual constant of Armijo's rule
_MOST_CUTS = 12  # of a step's length, each to a quarter


def descend(
    loss_and_slope: Callable[[np.ndarray], tuple[float, np.ndarray]],
    start: np.ndarray,
    inverse_curvature: np.ndarray,
    most_steps: int,
    tolerance: float,
) -> np.ndarray:
    """Minimise a convex loss of a (rows, m) array, whose rows share the (m, m) curvature.

    It ends when a step lowers the loss by less than the share `tolerance`.

    >>> bowl = lambda x: (1 + ((x - 3) ** 2).sum(), 2 * (x - 3))
    >>> descend(bowl, np.zeros((1, 2)), np.eye(2), 10, 1e-9).round(4)
    array([[3., 3.]])
    """
    point = start
    loss, slope = loss_and_slope(point)
    steps, changes = np.zeros((2, most_steps, start.size), start.dtype)
    guess = slope @ inverse_curvature
    guess_changes = np.zeros_like(steps)
    for done in range(most_steps):
        past = slice(max(done - _MEMORY, 0), done)
        step = _direction(
            slope.ravel(), guess.ravel(), steps[past], changes[past], guess_changes[past]
        ).reshape(start.shape)
        for _ in range(_MOST_CUTS):
            new_loss, new_slope = loss_and_slope(point + step)
            if new_loss <= loss + _SUFFICIENT_FALL * float(np.vdot(slope, step)):
                break
            step /= 4
        else:
            break
        point = point + step
        if loss - new_loss <= tolerance * abs(loss):
            break
        new_guess = new_slope @ inverse_curvature
        steps[done], changes[done] = step.ravel(), (new_slope - slope).ravel()
        guess_changes[done] = (new_guess - guess).ravel()
        loss, slope, guess = new_loss, new_slope, new_guess
    return point


@vectorised
def _direction(
    slope: np.ndarray,
    guess: np.ndarray,
    steps: np.ndarray,
    changes: np.ndarray,
    guess_changes: np.ndarray,
) -> np.ndarray:
    """The two-loop recursion. A guess is a slope times the first inverse curvature."""
    rest, direction = slope.copy(), guess.copy()
    curvatures, shares = np.zeros(len(steps)), np.zeros(len(steps))
    for i in range(len(steps) - 1, -1, -1):
        curvatures[i] = _inner(steps[i], changes[i])
        if curvatures[i] > 0:
            shares[i] = _inner(steps[i], rest) / curvatures[i]
            _add_multiple(rest, changes[i], -shares[i])
            _add_multiple(direction, guess_changes[i], -shares[i])
    if len(steps) and curvatures[-1] > 0:
        scale = curvatures[-1] / _inner(changes[-1], guess_changes[-1])
        _add_multiple(direction, direction, scale - 1)
    for i in range(len(steps)):
        if curvatures[i] > 0:
            share = shares[i] - _inner(changes[i], direction) / curvatures[i]
            _add_multiple(direction, steps[i], share)
    _add_multiple(direction, direction, -2.0)
    return direction


@vectorised
def _inner(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@vectorised
def _add_multiple(total: np.ndarray, values: np.ndarray, factor: float) -> None:
    for i in range(len(total)):
        total[i] += factor * values[i]
