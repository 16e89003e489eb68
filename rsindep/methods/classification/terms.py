"""The kinds of term whose sum is a class's score. docs/classifier.md has the formulas.

A term checks its own arrays when it is made, since the compiled loops check nothing.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rsindep.errors import InputError
from rsindep.limits import MAX_BANDS, refuse_above
from rsindep.methods.density.mixture import log_sums, whiten_centres
from rsindep.numerics.jit import compiled
from rsindep.numerics.lanes import exp, filled, load, log, maximum, minimum, store, where_positive
from rsindep.numerics.stored import LARGEST, require
from rsindep.numerics.tiles import empty_tiles, four_from, project

# Single precision is twice as fast. It serves while rounding moves a score by less than this.
_SCORE_ERROR = 1e-3
_ROUNDING = float(np.finfo(np.float32).eps)
_KERNELS_AT_ONCE = 64  # their values stay in the first-level cache


@dataclass(frozen=True, eq=False)
class Term:
    """Kernels in the coordinates z = axes @ (x - origin), where x is pixel[bands].

    A band whose knee is above 0 is first compressed to sign(x) ln(1 + |x| / knee).
    """

    INDICES = ("bands", "shapes", "starts")

    bands: np.ndarray
    knees: np.ndarray
    origin: np.ndarray
    axes: np.ndarray
    centres: np.ndarray

    def __post_init__(self) -> None:
        require("bands", self.bands, None)
        require("knees", self.knees, len(self.bands))
        require("origin", self.origin, len(self.bands))
        require("axes", self.axes, None, len(self.bands))
        require("centres", self.centres, None, len(self.axes))
        refuse_above(MAX_BANDS, max(self.axes.shape), "bands or axes in the model")

    @property
    def n_classes(self) -> int:
        raise NotImplementedError

    @cached_property
    def input_key(self) -> tuple[bytes, ...]:
        """Terms with the same key have the same `inputs`."""
        return self.bands.tobytes(), self.knees.tobytes(), self.origin.tobytes()

    def inputs(self, pixels: np.ndarray) -> np.ndarray:
        """Float64 tiles of x - origin, given tiles of pixels."""
        out = empty_tiles(len(pixels), len(self.bands), np.float64)
        _compress(pixels, self.bands, self.knees, self.origin, out)
        return out

    def add_scores(self, inputs: np.ndarray, scores: np.ndarray) -> None:
        """Add the term to float64 tiles of scores."""
        raise NotImplementedError

    def times(self, factor: float) -> "Term":
        raise NotImplementedError

    def _coordinates(self, inputs: np.ndarray, precision: type) -> np.ndarray:
        out = empty_tiles(len(inputs), len(self.axes), precision)
        _draw_in(project(inputs, self.axes), 1e9 if precision is np.float32 else LARGEST, out)
        return out


@dataclass(frozen=True, eq=False)
class Mixture(Term):
    """A log density for each class, from that class's own Gaussian kernels."""

    whiteners: np.ndarray
    shapes: np.ndarray
    log_peaks: np.ndarray
    starts: np.ndarray
    power: np.ndarray
    tail: np.ndarray

    def __post_init__(self) -> None:
        super().__post_init__()
        count, size = self.centres.shape
        require("whiteners", self.whiteners, None, size, size)
        require("shapes", self.shapes, count)
        require("log_peaks", self.log_peaks, count)
        require("starts", self.starts, None)
        require("power", self.power)
        require("tail", self.tail)
        if not (
            0 <= self.shapes.min() <= self.shapes.max() < len(self.whiteners)
            and 0 == self.starts.min() == self.starts[0]
            and count == self.starts.max() == self.starts[-1]
            and (np.diff(self.starts) > 0).all()
            and abs(self.power) <= 1e6
            and (self.tail == 0 or 1e-6 <= self.tail <= 1e6)
        ):
            raise InputError("the model is damaged: its kernels do not fit together")

    @property
    def n_classes(self) -> int:
        return len(self.starts) - 1

    def times(self, factor: float) -> "Mixture":
        return replace(self, power=np.array(self.power * factor))

    @cached_property
    def _kernels(self) -> tuple[type, tuple[np.ndarray, ...], np.ndarray]:
        centres = whiten_centres(self.centres, self.whiteners, self.shapes)
        # Gaussian tails grow without bound, and their rounding errors with them.
        reach = max(np.abs(centres).max(), np.abs(self.log_peaks).max(), self.tail * 20)
        small = max(abs(self.power), 0.1) * reach * 10 * _ROUNDING < _SCORE_ERROR
        single = self.tail > 0 and small and np.abs(self.whiteners).max() < 1e4
        precision = np.float32 if single else np.float64
        arrays = (centres, self.whiteners, self.log_peaks)
        ceilings = np.logaddexp.reduceat(self.log_peaks, self.starts[:-1])
        return precision, tuple(array.astype(precision) for array in arrays), ceilings

    def log_densities(self, inputs: np.ndarray) -> np.ndarray:
        """Tiles of each class's log density, before `power` and `tail` apply."""
        precision, (centres, whiteners, log_peaks), _ = self._kernels
        coordinates = self._coordinates(inputs, precision)
        return log_sums(coordinates, centres, whiteners, self.shapes, log_peaks, self.starts)

    def add_scores(self, inputs: np.ndarray, scores: np.ndarray) -> None:
        ceilings = self._kernels[2]
        _add_densities(
            self.log_densities(inputs), ceilings, float(self.power), float(self.tail), scores
        )


@dataclass(frozen=True, eq=False)
class Expansion(Term):
    """Kernels exp(-|z - centre|^2) that all classes share, each class with signed weights."""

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
        error = np.linalg.norm(self.weights * reach, axis=1).max() * _ROUNDING
        precision = np.float32 if error < _SCORE_ERROR and reach.max() < 1e6 else np.float64
        return self.centres.astype(precision), self.weights.astype(precision)

    def add_scores(self, inputs: np.ndarray, scores: np.ndarray) -> None:
        centres, weights = self._kernels
        values = empty_tiles(1, _KERNELS_AT_ONCE, centres.dtype)
        _add_kernels(
            self._coordinates(inputs, centres.dtype.type), centres, weights, values, scores
        )


@dataclass(frozen=True, eq=False)
class CauchyExpansion(Expansion):
    """An expansion in the kernels 1 / (1 + |z - centre|^2).

    Each is a mixture of Gaussians of all widths, so the choice of a width matters much less.
    """

    @cached_property
    def _kernels(self) -> tuple[np.ndarray, np.ndarray]:
        """Rows of (-2 centre, 1 + |centre|^2), and the weights, padded to multiples of four."""
        constants = 1 + (self.centres**2).sum(axis=1)
        error = np.linalg.norm(self.weights * constants, axis=1).max() * _ROUNDING
        precision = np.float32 if error < _SCORE_ERROR and constants.max() < 1e4 else np.float64
        more_classes, more_kernels = (-length % 4 for length in self.weights.shape)
        planes = np.column_stack([-2 * self.centres, constants])
        planes = np.pad(planes, ((0, more_kernels), (0, 0)), "edge")
        weights = np.pad(self.weights, ((0, more_classes), (0, more_kernels)))
        return planes.astype(precision), weights.astype(precision)

    def add_scores(self, inputs: np.ndarray, scores: np.ndarray) -> None:
        planes, weights = self._kernels
        scratch = empty_tiles(2, max(_KERNELS_AT_ONCE, len(weights)), planes.dtype)
        tiles = self._coordinates(inputs, planes.dtype.type)
        _add_cauchy_kernels(tiles, planes, weights, scratch, scores)


@compiled
def _compress(
    pixels: np.ndarray, bands: np.ndarray, knees: np.ndarray, origin: np.ndarray, out: np.ndarray
) -> None:
    zero = filled(pixels, 0)
    for tile in range(len(pixels)):
        for b in range(len(bands)):
            value = minimum(maximum(load(pixels, tile, bands[b]), -LARGEST), LARGEST)
            if knees[b] > 0:
                size = log(maximum(value, zero - value) * (1 / max(knees[b], 1 / LARGEST)) + 1)
                value = where_positive(value, size, zero - size)
            store(out, tile, b, value - origin[b])


@compiled
def _draw_in(coordinates: np.ndarray, farthest: float, out: np.ndarray) -> None:
    """Copy the coordinates, moving a pixel beyond `farthest` in along its own direction."""
    zero = filled(coordinates, 0)
    for tile in range(len(coordinates)):
        reach = zero + farthest
        for axis in range(coordinates.shape[1]):
            value = load(coordinates, tile, axis)
            reach = maximum(reach, maximum(value, zero - value))
        shrink = farthest / reach
        for axis in range(coordinates.shape[1]):
            store(out, tile, axis, load(coordinates, tile, axis) * shrink)


@compiled
def _add_densities(
    densities: np.ndarray, ceilings: np.ndarray, power: float, tail: float, scores: np.ndarray
) -> None:
    for tile in range(len(scores)):
        for c in range(len(ceilings)):
            density = load(densities, tile, c)
            if tail > 0:
                drop = maximum(ceilings[c] - density, 0)
                density = ceilings[c] - log(drop * (1 / tail) + 1) * tail
            store(scores, tile, c, load(scores, tile, c) + density * power)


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
