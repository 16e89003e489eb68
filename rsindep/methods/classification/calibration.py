"""Weighing scores so that their softmax gives the probabilities that held-out samples bear out."""

import numpy as np

_DOUBT = 0.02  # added to each probability: about the share of labels that are wrong
_PRICE = 3.0  # in nats of one group: a likelihood ratio of 20 is the usual bar for strong evidence
_NEWTON_STEPS = 8  # from a good start, four usually reach the tolerance
_TOLERANCE = 1e-3  # in a power; posteriors then move by far less than their own error


def log_softmax(scores: np.ndarray) -> np.ndarray:
    """ln of the posteriors, for (classes, n) scores."""
    scores = scores - scores.max(axis=0)
    return scores - np.log(np.exp(scores).sum(axis=0))


def log_losses(scores: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Each sample's log loss, within a bound, so that one mislabelled polygon cannot rule it."""
    return -np.log(np.exp(log_softmax(scores)[classes, np.arange(len(classes))]) + _DOUBT)


def clear_gain(
    gains: np.ndarray, groups: np.ndarray, errors: float, weights: np.ndarray | None = None
) -> float:
    """The samples' mean gain in nats, less so many standard `errors` of it and a price for change.

    `groups` are numbered from 0 up, and count as the independent units.
    """
    shares = np.ones(len(gains)) if weights is None else weights
    shares = shares / shares.sum()
    mean = float(gains @ shares)
    by_group = np.bincount(groups, (gains - mean) * shares)
    return mean - errors * float(np.linalg.norm(by_group)) - _PRICE / len(by_group)


def has_room_to_gain(losses: np.ndarray, n_groups: int) -> bool:
    """Whether halving these `log_losses` would pay the price for change. No setting does more."""
    return bool((losses.mean() + np.log(1 + _DOUBT)) / 2 > _PRICE / n_groups)


def best_powers(
    terms: np.ndarray,
    base: np.ndarray,
    classes: np.ndarray,
    usual: np.ndarray,
    pull: float,
    weights: np.ndarray | None = None,
) -> np.ndarray:
    """The powers >= 0 of (k, classes, n) terms for which softmax(base + their sum) fits best.

    They minimise the mean log loss plus `pull` times their squared distance from `usual`, which is
    a convex problem, by Newton's method.

    >>> says = np.array([[[1.0, 1, 1, 1], [0, 0, 0, 0]]])  # for class 0, and right 3 times in 4
    >>> np.exp(best_powers(says, np.zeros((2, 1)), np.array([0, 0, 0, 1]), np.ones(1), 0)).round(2)
    array([3.])
    """
    columns = np.arange(len(classes))
    shares = np.ones(len(classes)) if weights is None else weights
    shares = shares / shares.sum()
    terms = terms - terms[:, classes, columns][:, None]  # the true class now scores 0

    def evaluate(powers: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax(base + np.tensordot(powers, terms, axes=1))
        return -logs[classes, columns] @ shares + pull * ((powers - usual) ** 2).sum(), logs

    powers = usual.astype(float)
    loss, logs = evaluate(powers)
    for _ in range(_NEWTON_STEPS):
        weighted = terms * np.exp(logs)
        means = weighted.sum(axis=1)
        slope = means @ shares + 2 * pull * (powers - usual)
        curvature = (weighted * shares).reshape(len(terms), -1) @ terms.reshape(len(terms), -1).T
        curvature += (2 * pull + 1e-9) * np.eye(len(terms)) - (means * shares) @ means.T
        free = (powers > 0) | (slope < 0)
        step = np.zeros(len(terms))
        step[free] = -np.linalg.lstsq(curvature[np.ix_(free, free)], slope[free])[0]
        while np.abs(step).max() > _TOLERANCE:
            new_powers = np.maximum(powers + step, 0)
            new_loss, new_logs = evaluate(new_powers)
            if new_loss < loss:
                break
            step /= 2
        else:
            break
        powers, loss, logs = new_powers, new_loss, new_logs
    return powers
