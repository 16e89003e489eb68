"""Whether classes were cut from two bands, as by a threshold, and not found on the ground.

Guess each pixel's class from the nearest pixel, in the plane of the two bands, on other ground.
Along a cut, the errors keep falling as the pixels get denser. Natural covers overlap, so their
errors level off, or they lie apart and have none.
"""

from collections.abc import Sequence

import numpy as np

from rsindep.methods.independence.block_scores import BLOCKS

_PIXELS_A_CLASS = 4096  # put a cut's errors near one in a hundred
_PIXELS_IN_ALL = 2**15  # bound the time with many classes
_SPARSER = 16  # a fourfold spacing, and so about four times the errors along a cut
_FEWER_ERRORS = 2.2  # times; covers that overlap stay below this
_LEAST_ERRORS = 30  # fewer are too few to compare
_MOST_ERRORS = 0.1  # of a class's pixels, for it to be nearly a function of the bands


def cut_classes(samples: Sequence[np.ndarray]) -> list[bool]:
    """For each class's (2, n) values, in the order of `spatial_blocks`: does a cut bound it?

    >>> a, b = np.random.default_rng(0).normal(size=(2, 8000))
    >>> cut_classes([np.array([a, b])[:, side] for side in (a > b, a <= b)])
    [True, True]
    >>> cut_classes([np.array([a, b]), np.array([b, a]) + 2])
    [False, False]
    """
    from scipy.spatial import KDTree  # slow to import, and only a test within classes needs it

    most = min(_PIXELS_A_CLASS, _PIXELS_IN_ALL // len(samples))
    kept = [np.arange(0, x.shape[1], x.shape[1] // most + 1) for x in samples]
    points = np.hstack([x[:, at] for x, at in zip(samples, kept, strict=True)]).T
    classes = np.repeat(np.arange(len(samples)), [len(at) for at in kept])
    if len(points) < _SPARSER * _LEAST_ERRORS or not np.ptp(points, axis=0).all():
        return [False] * len(samples)
    points = points / points.std(axis=0)
    halves = np.concatenate([np.arange(len(at)) * BLOCKS // max(len(at), 1) % 2 for at in kept])
    errors = np.zeros((2, len(samples)))
    for half in (0, 1):
        asked, others = np.flatnonzero(halves == half), np.flatnonzero(halves != half)
        for row, known in enumerate((others, others[::_SPARSER])):
            guessed = classes[known[KDTree(points[known]).query(points[asked])[1]]]
            wrong = guessed != classes[asked]
            for side in (guessed, classes[asked]):
                errors[row] += np.bincount(side[wrong], minlength=len(samples))
    dense, sparse = errors
    nearly_a_function = dense <= _MOST_ERRORS * np.bincount(classes, minlength=len(samples))
    return (
        nearly_a_function & (sparse >= np.maximum(_FEWER_ERRORS * dense, _LEAST_ERRORS))
    ).tolist()
