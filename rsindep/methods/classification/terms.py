"""The two kinds of term whose sum is a class's score. docs/classifier.md has the formulas.

A term checks its own arrays when it is made, since the compiled loops check nothing.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rsindep.errors import InputError
from rsindep.limits import MAX_BANDS, refuse_above
from rsindep.methods.density.mixture import log_sums, whiten_centres
from rsindep.numerics.jit import compiled
from rsindep.numerics.lanes import (
    empty_tiles,
    exp,
    filled,
    load,
    log,
    maximum,
    minimum,
    store,
    where_positive,
)
from rsindep.numerics.stored import LARGEST, require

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

    def add_scores(self, pixels: np.ndarray, scores: np.ndarray) -> None:
        """Add the term to float64 tiles of scores, given float64 tiles of pixels."""
        raise NotImplementedError

    def _coordinates(self, pixels: np.ndarray, precision: type) -> np.ndarray:
        out = empty_tiles(len(pixels), len(self.axes), precision)
        offsets = empty_tiles(1, len(self.bands) + len(self.axes), np.float64)
        farthest = 1e9 if precision is np.float32 else LARGEST
        _project(pixels, self.bands, self.knees, self.origin, self.axes, farthest, offsets, out)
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

    def log_densities(self, pixels: np.ndarray) -> np.ndarray:
        """Tiles of each class's log density, before `power` and `tail` apply."""
        precision, (centres, whiteners, log_peaks), _ = self._kernels
        coordinates = self._coordinates(pixels, precision)
        return log_sums(coordinates, centres, whiteners, self.shapes, log_peaks, self.starts)

    def add_scores(self, pixels: np.ndarray, scores: np.ndarray) -> None:
        ceilings = self._kernels[2]
        _add_densities(
            self.log_densities(pixels), ceilings, float(self.power), float(self.tail), scores
        )


@dataclass(frozen=True, eq=False)
class Expansion(Term):
    """Round kernels that all classes share, each class with signed weights of its own."""

    weights: np.ndarray

    def __post_init__(self) -> None:
        super().__post_init__()
        require("weights", self.weights, None, len(self.centres))

    @property
    def n_classes(self) -> int:
        return len(self.weights)

    @cached_property
    def _kernels(self) -> tuple[np.ndarray, np.ndarray]:
        reach = np.maximum(np.abs(self.centres).max(axis=1), 2)
        error = np.linalg.norm(self.weights * reach, axis=1).max() * _ROUNDING
        precision = np.float32 if error < _SCORE_ERROR and reach.max() < 1e6 else np.float64
        return self.centres.astype(precision), self.weights.astype(precision)

    def add_scores(self, pixels: np.ndarray, scores: np.ndarray) -> None:
        centres, weights = self._kernels
        values = empty_tiles(1, _KERNELS_AT_ONCE, centres.dtype)
        _add_kernels(
            self._coordinates(pixels, centres.dtype.type), centres, weights, values, scores
        )


@compiled
def _project(
    pixels: np.ndarray,
    bands: np.ndarray,
    knees: np.ndarray,
    origin: np.ndarray,
    axes: np.ndarray,
    farthest: float,
    scratch: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write the coordinates, drawing a pixel beyond `farthest` in along its own direction."""
    zero, p = filled(pixels, 0), len(bands)
    for tile in range(len(pixels)):
        for b in range(p):
            value = minimum(maximum(load(pixels, tile, bands[b]), -LARGEST), LARGEST)
            if knees[b] > 0:
                size = log(maximum(value, zero - value) * (1 / max(knees[b], 1 / LARGEST)) + 1)
                value = where_positive(value, size, zero - size)
            store(scratch, 0, b, value - origin[b])
        reach = zero + farthest
        for a in range(len(axes)):
            total = zero
            for b in range(p):
                total += load(scratch, 0, b) * axes[a, b]
            store(scratch, 0, p + a, total)
            reach = maximum(reach, maximum(total, zero - total))
        shrink = farthest / reach
        for a in range(len(axes)):
            store(out, tile, a, load(scratch, 0, p + a) * shrink)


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
