"""Terms of round kernels that all the classes share, each class with its own signed weights."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rsindep.methods.classification.terms import SCORE_ERROR, SINGLE_ROUNDING, Term
from rsindep.numerics.jit import compiled
from rsindep.numerics.lanes import exp, filled, load, maximum, store
from rsindep.numerics.stored import require
from rsindep.numerics.tiles import empty_tiles, four_from

_KERNELS_AT_ONCE = 64  # their values stay in the first-level cache


@dataclass(frozen=True, eq=False)
class Expansion(Term):
    """In the kernels exp(-|z - centre|^2), which only models of format 1 have."""

    weights: np.ndarray

    def __post_init__(self) -> None:
        super().__post_init__()
        require("weights", self.weights, None, len(self.centres))

    @property
    def n_classes(self) -> int:
        return len(self.weights)

    def times(self, factor: float) -> "Expansion":
        return replace(self, weights=self.weights * factor)

    @cached_property
    def _kernels(self) -> tuple[np.ndarray, np.ndarray]:
        reach = np.maximum(np.abs(self.centres).max(axis=1), 2)
        error = np.linalg.norm(self.weights * reach, axis=1).max() * SINGLE_ROUNDING
        precision = np.float32 if error < SCORE_ERROR and reach.max() < 1e6 else np.float64
        return self.centres.astype(precision), self.weights.astype(precision)

    def add_scores(self, inputs: np.ndarray, scores: np.ndarray) -> None:
        centres, weights = self._kernels
        values = empty_tiles(1, _KERNELS_AT_ONCE, centres.dtype)
        _add_kernels(self.coordinates(inputs, centres.dtype.type), centres, weights, values, scores)


@dataclass(frozen=True, eq=False)
class CauchyExpansion(Expansion):
    """An expansion in the kernels 1 / (1 + |z - centre|^2).

    Each is a mixture of Gaussians of all widths, so the choice of a width matters much less.
    """

    @cached_property
    def _kernels(self) -> tuple[np.ndarray, np.ndarray]:
        """Rows of (-2 centre, 1 + |centre|^2), and the weights, padded to multiples of four."""
        constants = 1 + (self.centres**2).sum(axis=1)
        error = np.linalg.norm(self.weights * constants, axis=1).max() * SINGLE_ROUNDING
        precision = np.float32 if error < SCORE_ERROR and constants.max() < 1e4 else np.float64
        more_classes, more_kernels = (-length % 4 for length in self.weights.shape)
        planes = np.column_stack([-2 * self.centres, constants])
        planes = np.pad(planes, ((0, more_kernels), (0, 0)), "edge")
        weights = np.pad(self.weights, ((0, more_classes), (0, more_kernels)))
        return planes.astype(precision), weights.astype(precision)

    def add_scores(self, inputs: np.ndarray, scores: np.ndarray) -> None:
        planes, weights = self._kernels
        scratch = empty_tiles(2, max(_KERNELS_AT_ONCE, len(weights)), planes.dtype)
        tiles = self.coordinates(inputs, planes.dtype.type)
        _add_cauchy_kernels(tiles, planes, weights, scratch, scores)


@compiled
def _add_kernels(
    tiles: np.ndarray,
    centres: np.ndarray,
    weights: np.ndarray,
    values: np.ndarray,
    scores: np.ndarray,
) -> None:
    zero, last = filled(tiles, 0), len(weights) - 1
    for tile in range(len(tiles)):
        for first in range(0, len(centres), _KERNELS_AT_ONCE):
            count = min(_KERNELS_AT_ONCE, len(centres) - first)
            for i in range(count):
                centre, exponent = np.uintp(first + i), zero
                for a in range(tiles.shape[1]):
                    offset = load(tiles, tile, a) - centres[centre, a]
                    exponent -= offset * offset
                store(values, 0, i, exponent)
            for i in range(count):
                store(values, 0, i, exp(load(values, 0, i)))
            # Two classes at a time share each load, and keep the multipliers busy.
            for c in range(0, last + 1, 2):
                other, total, other_total = min(c + 1, last), zero, zero
                for i in range(count):
                    centre, value = np.uintp(first + i), load(values, 0, i)
                    total += value * weights[c, centre]
                    other_total += value * weights[other, centre]
                store(scores, tile, c, load(scores, tile, c) + total)
                if other > c:
                    store(scores, tile, other, load(scores, tile, other) + other_total)


@compiled
def _add_cauchy_kernels(
    tiles: np.ndarray,
    planes: np.ndarray,
    weights: np.ndarray,
    scratch: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Four kernels, and then four classes, share each load and keep the multipliers busy."""
    values, sums = 0, 1  # the two tiles of scratch
    zero, p = filled(tiles, 0), tiles.shape[1]
    for tile in range(len(tiles)):
        square = zero
        for axis in range(p):
            square += load(tiles, tile, axis) * load(tiles, tile, axis)
        for c in range(len(weights)):
            store(scratch, sums, c, zero)
        for first in range(0, len(planes), _KERNELS_AT_ONCE):
            count = min(_KERNELS_AT_ONCE, len(planes) - first)
            for i in range(0, count, 4):
                k0, k1, k2, k3 = four_from(first + i)
                d0, d1 = square + planes[k0, p], square + planes[k1, p]
                d2, d3 = square + planes[k2, p], square + planes[k3, p]
                for axis in range(p):
                    z = load(tiles, tile, axis)
                    d0, d1 = d0 + z * planes[k0, axis], d1 + z * planes[k1, axis]
                    d2, d3 = d2 + z * planes[k2, axis], d3 + z * planes[k3, axis]
                store(scratch, values, i, 1 / maximum(d0, 1))
                store(scratch, values, i + 1, 1 / maximum(d1, 1))
                store(scratch, values, i + 2, 1 / maximum(d2, 1))
                store(scratch, values, i + 3, 1 / maximum(d3, 1))
            for c in range(0, len(weights), 4):
                c0, c1, c2, c3 = four_from(c)
                s0, s1 = load(scratch, sums, c), load(scratch, sums, c + 1)
                s2, s3 = load(scratch, sums, c + 2), load(scratch, sums, c + 3)
                for i in range(count):
                    k, value = np.uintp(first + i), load(scratch, values, i)
                    s0, s1 = s0 + value * weights[c0, k], s1 + value * weights[c1, k]
                    s2, s3 = s2 + value * weights[c2, k], s3 + value * weights[c3, k]
                store(scratch, sums, c, s0)
                store(scratch, sums, c + 1, s1)
                store(scratch, sums, c + 2, s2)
                store(scratch, sums, c + 3, s3)
        for c in range(scores.shape[1]):
            store(scores, tile, c, load(scores, tile, c) + load(scratch, sums, c))
