"""A term of a class's score, and the kind that is a density. docs/classifier.md has the formulas.

A term checks its own arrays when it is made, since the compiled loops check nothing.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rsindep.errors import InputError
from rsindep.limits import MAX_BANDS, refuse_above
from rsindep.methods.density.mixture import log_sums, whiten_centres
from rsindep.numerics.jit import compiled
from rsindep.numerics.lanes import filled, load, log, maximum, minimum, store, where_positive
from rsindep.numerics.stored import LARGEST, require
from rsindep.numerics.tiles import empty_tiles, project

# Single precision is twice as fast. It serves while rounding moves a score by less than this.
SCORE_ERROR = 1e-3
SINGLE_ROUNDING = float(np.finfo(np.float32).eps)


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

    def coordinates(self, inputs: np.ndarray, precision: type) -> np.ndarray:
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
        small = max(abs(self.power), 0.1) * reach * 10 * SINGLE_ROUNDING < SCORE_ERROR
        single = self.tail > 0 and small and np.abs(self.whiteners).max() < 1e4
        precision = np.float32 if single else np.float64
        arrays = (centres, self.whiteners, self.log_peaks)
        ceilings = np.logaddexp.reduceat(self.log_peaks, self.starts[:-1])
        return precision, tuple(array.astype(precision) for array in arrays), ceilings

    def log_densities(self, inputs: np.ndarray) -> np.ndarray:
        """Tiles of each class's log density, before `power` and `tail` apply."""
        precision, (centres, whiteners, log_peaks), _ = self._kernels
        coordinates = self.coordinates(inputs, precision)
        return log_sums(coordinates, centres, whiteners, self.shapes, log_peaks, self.starts)

    def add_scores(self, inputs: np.ndarray, scores: np.ndarray) -> None:
        ceilings = self._kernels[2]
        _add_densities(
            self.log_densities(inputs), ceilings, float(self.power), float(self.tail), scores
        )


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
