"""Planes blended by Gaussian kernels: the form of every regression here but the mode."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rsindep.errors import InputError
from rsindep.numerics.jit import compiled
from rsindep.numerics.lanes import exp, filled, load, maximum, store
from rsindep.numerics.stored import LARGEST, require
from rsindep.numerics.tiles import empty_tiles, four_from, project

_KERNELS_AT_ONCE = 32  # their weights stay in the first-level cache
_NO_WEIGHT = 100.0  # nats below another kernel, which no precision can show
_SINGLE_BELOW = 1e4  # single precision is twice as fast, and then moves a weight by under 0.1%


@dataclass(frozen=True, eq=False)
class Blend:
    """y(x) = trend x + sum_i w_i (heights_i + slopes_i z) / sum_i w_i, where z = axes x.

    ln w_i = log_weights_i - |z - centres_i|^2 / (2 bandwidth^2). Weights are taken relative to the
    largest, so a distant point follows its nearest kernel. With k kernels, p bands, d axes and t
    targets the shapes are: axes (d, p), centres (k, d), heights (k, t), slopes (k, t, d) or
    (k, t, 0) for none, and trend (t, p).
    """

    axes: np.ndarray
    centres: np.ndarray
    bandwidth: float
    log_weights: np.ndarray
    heights: np.ndarray
    slopes: np.ndarray
    trend: np.ndarray

    def check(self, n_bands: int, n_targets: int) -> None:
        """Raise InputError unless the arrays fit each other and these counts."""
        require("axes", self.axes, None, n_bands)
        require("centres", self.centres, None, len(self.axes))
        kernels, n_axes = self.centres.shape
        require("log_weights", self.log_weights, kernels)
        require("heights", self.heights, kernels, n_targets)
        require("slopes", self.slopes, kernels, n_targets, n_axes if self.slopes.size else 0)
        require("trend", self.trend, n_targets, n_bands)
        if not 1 / LARGEST < self.bandwidth < LARGEST:
            raise InputError("the model is damaged: its bandwidth is impossible")

    @cached_property
    def _kernels(self) -> tuple[np.ndarray, ...]:
        """The |z|^2 in ln w is the same for every kernel, which leaves a linear function of z.

        Kernels with no weight pad the count to a multiple of four.
        """
        pulls = self.centres / self.bandwidth**2
        offsets = self.log_weights - (pulls * self.centres).sum(axis=1) / 2
        padded = np.minimum(np.arange(len(offsets) + -len(offsets) % 4), len(offsets) - 1)
        pulls, offsets, heights, slopes = (
            array[padded] for array in (pulls, offsets, self.heights, self.slopes)
        )
        offsets[len(self.centres) :] -= _NO_WEIGHT
        return pulls, offsets, heights, slopes

    @cached_property
    def _rounded_kernels(self) -> tuple[np.ndarray, ...]:
        if max(np.abs(array).max(initial=0) for array in self._kernels) > _SINGLE_BELOW:
            return self._kernels
        return tuple(array.astype(np.float32) for array in self._kernels)

    def predict_tiles(self, tiles: np.ndarray, quickly: bool = False) -> np.ndarray:
        """Tiles of the targets, given tiles of the bands. `quickly` allows single precision."""
        kernels = self._rounded_kernels if quickly else self._kernels
        pulls, offsets, heights, slopes = kernels
        precision, out = pulls.dtype, project(tiles, self.trend)
        scratch = empty_tiles(2, max(_KERNELS_AT_ONCE, len(self.trend)), precision)
        coordinates = project(tiles, self.axes, precision)
        _add_blend(coordinates, pulls, offsets, heights, slopes, scratch, out)
        return out


@compiled
def _add_blend(
    tiles: np.ndarray,
    pulls: np.ndarray,
    offsets: np.ndarray,
    heights: np.ndarray,
    slopes: np.ndarray,
    scratch: np.ndarray,
    out: np.ndarray,
) -> None:
    """Four kernels share each load, and keep the multipliers busy."""
    weights, sums = 0, 1  # the two tiles of scratch
    zero, n_targets = filled(tiles, 0), heights.shape[1]
    for tile in range(len(tiles)):
        largest, total = filled(tiles, -np.inf), zero
        for target in range(n_targets):
            store(scratch, sums, target, zero)
        for first in range(0, len(offsets), _KERNELS_AT_ONCE):
            count, before = min(_KERNELS_AT_ONCE, len(offsets) - first), largest
            for i in range(0, count, 4):
                k0, k1, k2, k3 = four_from(first + i)
                e0, e1 = filled(tiles, offsets[k0]), filled(tiles, offsets[k1])
                e2, e3 = filled(tiles, offsets[k2]), filled(tiles, offsets[k3])
                for axis in range(pulls.shape[1]):
                    z = load(tiles, tile, axis)
                    e0, e1 = e0 + z * pulls[k0, axis], e1 + z * pulls[k1, axis]
                    e2, e3 = e2 + z * pulls[k2, axis], e3 + z * pulls[k3, axis]
                store(scratch, weights, i, e0)
                store(scratch, weights, i + 1, e1)
                store(scratch, weights, i + 2, e2)
                store(scratch, weights, i + 3, e3)
                largest = maximum(largest, maximum(maximum(e0, e1), maximum(e2, e3)))
            fade = exp(before - largest)
            total *= fade
            for i in range(count):
                weight = exp(load(scratch, weights, i) - largest)
                store(scratch, weights, i, weight)
                total += weight
            for target in range(n_targets):
                weighted = load(scratch, sums, target) * fade
                for i in range(0, count, 4):
                    k0, k1, k2, k3 = four_from(first + i)
                    y0, y1 = filled(tiles, heights[k0, target]), filled(tiles, heights[k1, target])
                    y2, y3 = filled(tiles, heights[k2, target]), filled(tiles, heights[k3, target])
                    for axis in range(slopes.shape[2]):
                        z = load(tiles, tile, axis)
                        y0 += z * slopes[k0, target, axis]
                        y1 += z * slopes[k1, target, axis]
                        y2 += z * slopes[k2, target, axis]
                        y3 += z * slopes[k3, target, axis]
                    weighted += y0 * load(scratch, weights, i) + y1 * load(scratch, weights, i + 1)
                    weighted += y2 * load(scratch, weights, i + 2)
                    weighted += y3 * load(scratch, weights, i + 3)
                store(scratch, sums, target, weighted)
        for target in range(n_targets):
            store(out, tile, target, load(out, tile, target) + load(scratch, sums, target) / total)
