"""What the methods share: held-out splits, their error, and the search for a bandwidth."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rsindep.methods.regression.blend import Blend
from rsindep.numerics.folds import held_out_masks
from rsindep.numerics.kmeans import k_means
from rsindep.numerics.search import best_bandwidth
from rsindep.numerics.tiles import from_tiles, to_tiles

_FOLDS = 5  # each split then trains on nearly as much as the final model
_ENOUGH_HELD_OUT = 1000  # further folds would cost time and hardly change a choice
LEAST_EXPONENT = -200  # of a weight; it is as good as 0, and an underflow is slow

Indices = list[tuple[np.ndarray, np.ndarray]]


class Tuned(NamedTuple):
    """A method's held-out error, and how to fit it to all the samples, should it be the best."""

    error: float
    fit_all: Callable[[], Blend]


def hold_out(groups: np.ndarray, seed: int) -> Indices:
    """The (training, held-out) rows of as many folds of whole groups as tuning needs."""
    n, rng = len(groups), np.random.default_rng(seed)
    if n == 1:
        return [(np.arange(1), np.arange(1))]
    if len(np.unique(groups)) in (1, n):
        groups = rng.permutation(n) % _FOLDS
    splits: Indices = []
    # The smallest folds come first, so that one large group cannot stand for the whole sample.
    for held in sorted(held_out_masks(np.zeros(n), groups, _FOLDS, seed), key=np.count_nonzero):
        held_out = rng.permutation(np.flatnonzero(held))[: 2 * _ENOUGH_HELD_OUT]
        splits.append((np.flatnonzero(~held), held_out))
        if sum(len(rows) for _, rows in splits) >= _ENOUGH_HELD_OUT:
            break
    return splits


@dataclass(frozen=True, eq=False)
class Problem:
    """Scaled bands x (n, p) and standardised targets y (n, t), with the splits to tune on."""

    x: np.ndarray
    y: np.ndarray
    splits: Indices
    seed: int

    @cached_property
    def training_sets(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """The (x, y) that each split trains on."""
        return [(self.x[rows], self.y[rows]) for rows, _ in self.splits]

    @cached_property
    def _held_out_tiles(self) -> list[np.ndarray]:
        return [to_tiles(self.x[rows].T) for _, rows in self.splits]

    def error(self, blends: Sequence[Blend]) -> float:
        """The mean squared held-out error of one blend for each split."""
        residuals = [
            from_tiles(blend.predict_tiles(tiles), len(rows)).T - self.y[rows]
            for blend, tiles, (_, rows) in zip(
                blends, self._held_out_tiles, self.splits, strict=True
            )
        ]
        return float(np.mean(np.concatenate(residuals) ** 2))

    def tune_bandwidth(self, blends: Sequence[Blend], given: float | None) -> tuple[float, float]:
        """The least held-out error, and its bandwidth, of blends that do not depend on one."""

        def error(bandwidth: float) -> float:
            return self.error([replace(blend, bandwidth=bandwidth) for blend in blends])

        best = search(error, 0.01, 10) if given is None else given
        return error(best), best


def search(loss: Callable[[float], float], low: float, high: float) -> float:
    """The bandwidth search, for a loss that is smooth and takes one bandwidth at a time."""
    return best_bandwidth(lambda grid: np.array([loss(h) for h in grid]), low, high, points=8)


def condense(points: np.ndarray, most: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The means of at most `most` cells around randomly drawn points, and each point's cell."""
    return k_means(points, most, np.random.default_rng(seed), rounds=1)
