"""Sums of products of bands, which add up over blocks to the correlation of each two."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rsindep.numerics.jit import compiled, vectorised

_TILE = 512  # pixels: ten bands of them stay in the first-level cache
_SLAB_VALUES = 2**19  # copied together at a time, so that they stay in the second-level cache
_MANY_BANDS = 24  # from here, BLAS beats the compiled loop
_MANY_PIXELS = 2**18  # enough to repay loading the compiled loop


@dataclass(frozen=True)
class PairMoments:
    """For bands a and b, over the pixels valid in both: their count, and the sums of a, a^2 and ab.

    They are taken about a centre that is the same for all blocks, which keeps the digits that
    matter.
    """

    sums: np.ndarray

    @classmethod
    def of(
        cls, bands: Sequence[np.ndarray], known: np.ndarray | None, centre: np.ndarray
    ) -> "PairMoments":
        """Of each band's n pixels, which are all valid unless the (bands, n) `known` says which."""
        sums, n = np.zeros((4, len(bands), len(bands))), len(bands[0])
        is_compiled = len(bands) < _MANY_BANDS and n > _MANY_PIXELS
        step = _SLAB_VALUES // len(bands)
        for part in (slice(start, start + step) for start in range(0, n, step)):
            pixels = np.stack([band[part] for band in bands])
            if known is None or known[:, part].all():
                sums += _of_complete(pixels, centre, is_compiled)
            else:
                complete = known[:, part].all(axis=0)
                sums += _of_complete(pixels.compress(complete, axis=1), centre, is_compiled)
                ones = known[:, part].compress(~complete, axis=1).astype(float)
                rest = np.where(ones, pixels.compress(~complete, axis=1) - centre[:, None], 0)
                sums += [ones @ ones.T, rest @ ones.T, rest**2 @ ones.T, rest @ rest.T]
        return cls(sums)

    def __add__(self, other: "PairMoments") -> "PairMoments":
        return PairMoments(self.sums + other.sums)

    def correlation(self) -> np.ndarray:
        with np.errstate(all="ignore"):
            mean, square, product = self.sums[1:] / self.sums[0]
            variance = square - mean**2
            correlation = (product - mean * mean.T) / np.sqrt(variance) / np.sqrt(variance.T)
        return np.clip(np.where(np.isfinite(correlation), correlation, np.nan), -1, 1)


def _of_complete(pixels: np.ndarray, centre: np.ndarray, is_compiled: bool) -> np.ndarray:
    bands, n = pixels.shape
    if is_compiled:
        sums, products = np.zeros(bands), np.zeros((bands, bands))
        _add_products(pixels, centre, sums, products)
    else:
        centred = pixels - centre[:, None]
        sums, products = centred.sum(axis=1), centred @ centred.T
    return np.array(np.broadcast_arrays(n, sums[:, None], products.diagonal()[:, None], products))


@vectorised
def _add_products(
    pixels: np.ndarray, centre: np.ndarray, sums: np.ndarray, products: np.ndarray
) -> None:
    bands, n = pixels.shape
    tile = np.empty((bands, _TILE))
    for start in range(0, n, _TILE):
        size = min(_TILE, n - start)
        for a in range(bands):
            source, centred = pixels[a, start : start + size], tile[a]
            total = 0.0
            for i in range(size):
                centred[i] = source[i] - centre[a]
                total += centred[i]
            sums[a] += total
            for b in range(a + 1):
                other = tile[b]
                total = 0.0
                for i in range(size):
                    total += centred[i] * other[i]
                products[a, b] += total
                products[b, a] = products[a, b]


@compiled
def mean_and_deviation(values: np.ndarray) -> tuple[float, float]:
    """For compiled code, where numba's own take half a second more to compile."""
    mean = squares = 0.0
    for value in values:
        mean += value
    mean /= len(values)
    for value in values:
        squares += (value - mean) ** 2
    return mean, math.sqrt(squares / len(values))
