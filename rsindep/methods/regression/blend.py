"""Planes blended by Gaussian kernels: the form of every regression here but the mode."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from rsindep.errors import InputError
from rsindep.numerics.jit import compiled
from rsindep.numerics.lanes import exp, filled, load, maximum, store
from rsindep.numerics.stored import LARGEST, require
from rsindep.numerics.tiles import empty_tiles

_KERNELS_AT_ONCE = 32  # their weights stay in the first-level cache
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
        """The |z|^2 in ln w is the same for every kernel, which leaves a linear function of z."""
        pulls = self.centres / self.bandwidth**2
        offsets = self.log_weights - (pulls * self.centres).sum(axis=1) / 2
        return tuple(map(np.ascontiguousarray, (pulls, offsets, self.heights, self.slopes)))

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


def project(tiles: np.ndarray, matrix: np.ndarray, precision: DTypeLike = np.float64) -> np.ndarray:
    """Tiles of matrix @ pixel. Unlike BLAS, this rounds every pixel alike wherever it stands."""
    out = empty_tiles(len(tiles), len(matrix), precision)
    _project(tiles, np.ascontiguousarray(matrix), out)
    return out


@compiled
def _project(tiles: np.ndarray, matrix: np.ndarray, out: np.ndarray) -> None:
    for tile in range(len(tiles)):
        for row in range(len(matrix)):
            total = filled(tiles, 0)
            for band in range(matrix.shape[1]):
                total += load(tiles, tile, band) * matrix[row, band]
            store(out, tile, row, total)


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
    weights, sums = 0, 1  # the two tiles of scratch
    zero, n_targets = filled(tiles, 0), heights.shape[1]
    for tile in range(len(tiles)):
        largest, total = filled(tiles, -np.inf), zero
        for target in range(n_targets):
            store(scratch, sums, target, zero)
        for first in range(0, len(offsets), _KERNELS_AT_ONCE):
            count, before = min(_KERNELS_AT_ONCE, len(offsets) - first), largest
            for i in range(count):
                kernel = np.uintp(first + i)
                exponent = filled(tiles, offsets[kernel])
                for axis in range(pulls.shape[1]):
                    exponent += load(tiles, tile, axis) * pulls[kernel, axis]
                store(scratch, weights, i, exponent)
                largest = maximum(largest, exponent)
            fade = exp(before - largest)
            total *= fade
            for i in range(count):
                weight = exp(load(scratch, weights, i) - largest)
                store(scratch, weights, i, weight)
                total += weight
            for target in range(n_targets):
                weighted = load(scratch, sums, target) * fade
                for i in range(count):
                    kernel = np.uintp(first + i)
                    plane = filled(tiles, heights[kernel, target])
                    for axis in range(slopes.shape[2]):
                        plane += load(tiles, tile, axis) * slopes[kernel, target, axis]
                    weighted += plane * load(scratch, weights, i)
                store(scratch, sums, target, weighted)
        for target in range(n_targets):
            store(out, tile, target, load(out, tile, target) + load(scratch, sums, target) / total)
