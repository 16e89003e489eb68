"""Cross-validation folds that never split a polygon or a spatial block."""

import numpy as np

from rsindep.numerics.jit import compiled

_FEW_LEVELS = 32  # an input with no more values than this is a code or a design level


def groups_of_copies(samples: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Number the distinct rows as they first come. A copy in another fold would leak its twin.

    Where every input has few levels, new samples repeat the old ones too, so rows stay apart.

    >>> groups_of_copies(np.arange(50).repeat(2)[:, None], np.zeros(100))[:5]
    array([0, 0, 1, 1, 2])
    """
    if all(len(np.unique(column)) <= _FEW_LEVELS for column in samples.T):
        return np.arange(len(samples))
    numbers: dict[bytes, int] = {}
    rows = np.column_stack([samples, targets])
    return np.array([numbers.setdefault(row.tobytes(), len(numbers)) for row in rows])


def group_folds(classes: np.ndarray, groups: np.ndarray, n_folds: int, seed: int) -> np.ndarray:
    """Give each sample a fold number, keeping groups whole and spreading each class.

    A group goes to the fold that so far holds the smallest share of the group's classes, so a
    class with two groups is never held out all at once. Pass zeros as `classes` for a regression.
    With fewer groups than folds, the higher fold numbers stay unused.

    >>> group_folds(np.array([0, 0, 0, 1, 1]), np.array([7, 7, 8, 5, 6]), 2, seed=0).shape
    (5,)
    """
    group_of = np.unique(groups, return_inverse=True)[1].ravel()
    class_of = np.unique(classes, return_inverse=True)[1].ravel()
    n_groups, n_classes = group_of.max() + 1, class_of.max() + 1
    cells, counts = np.unique(group_of * n_classes + class_of, return_counts=True)
    cell_group, cell_class = np.divmod(cells, n_classes)
    shares = counts / np.bincount(class_of)[cell_class]
    starts = np.searchsorted(cell_group, np.arange(n_groups + 1))

    # Groups that hold much of a class are placed first, while there is still a choice. The
    # jitter lets the seed matter.
    jitter = np.random.default_rng(seed).uniform(0.5, 1.5, n_groups)
    order = np.argsort(-np.maximum.reduceat(shares, starts[:-1]) * jitter)
    return _deal(order, starts, cell_class, shares, counts, n_folds)[group_of]


@compiled
def _deal(
    order: np.ndarray,
    starts: np.ndarray,
    cell_class: np.ndarray,
    shares: np.ndarray,
    counts: np.ndarray,
    n_folds: int,
) -> np.ndarray:
    """Each group's fold. Its cells, one for each of its classes, begin at `starts[group]`."""
    held = np.zeros((n_folds, cell_class.max() + 1))
    sizes = np.zeros(n_folds)
    fold_of = np.empty(len(order), np.int64)
    for group in order:
        best, least = 0, np.inf
        for fold in range(n_folds):
            overlap = 0.0
            for cell in range(starts[group], starts[group + 1]):
                overlap += held[fold, cell_class[cell]] * shares[cell]
            if overlap < least or (overlap == least and sizes[fold] < sizes[best]):
                best, least = fold, overlap
        for cell in range(starts[group], starts[group + 1]):
            held[best, cell_class[cell]] += shares[cell]
            sizes[best] += counts[cell]
        fold_of[group] = best
    return fold_of


def held_out_masks(
    classes: np.ndarray, groups: np.ndarray, n_folds: int, seed: int
) -> list[np.ndarray]:
    """Mark the samples that each fold holds out, leaving out folds that would hold none.

    A class that would vanish from the other samples stays with them.

    >>> masks = held_out_masks(np.array([0, 0, 1]), np.arange(3), 2, seed=0)
    >>> np.sum(masks, axis=0).tolist()
    [1, 1, 0]
    """
    fold_of = group_folds(classes, groups, n_folds, seed)
    masks = []
    for fold in range(n_folds):
        held = fold_of == fold
        held &= np.isin(classes, classes[~held])
        if held.any():
            masks.append(held)
    return masks
