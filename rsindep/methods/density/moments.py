"""Sums of products of bands, which add up over blocks to the correlation of each two."""

from dataclasses import dataclass

import numpy as np

from rsindep.numerics.jit import vectorised

_TILE = 512  # pixels: ten bands of them stay in the first-level cache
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
    def of(cls, pixels: np.ndarray, known: np.ndarray | None, centre: np.ndarray) -> "PairMoments":
        """Of (bands, n) pixels of any real type, which are all valid unless `known` says which."""
        if known is None:
            return cls(_of_complete(pixels, centre))
        complete = known.all(axis=0)
        sums = _of_complete(pixels.compress(complete, axis=1), centre)
        partial = np.flatnonzero(~complete)
        for start in range(0, len(partial), 8 * _TILE):
            part = partial[start : start + 8 * _TILE]
            ones = known[:, part].astype(float)
            tile = np.where(ones, pixels[:, part] - centre[:, None], 0)
            sums += [ones @ ones.T, tile @ ones.T, tile**2 @ ones.T, tile @ tile.T]
        return cls(sums)

    def __add__(self, other: "PairMoments") -> "PairMoments":
        return PairMoments(self.sums + other.sums)

    def correlation(self) -> np.ndarray:
        with np.errstate(all="ignore"):
            mean, square, product = self.sums[1:] / self.sums[0]
            variance = square - mean**2
            correlation = (product - mean * mean.T) / np.sqrt(variance) / np.sqrt(variance.T)
        return np.clip(np.where(np.isfinite(correlation), correlation, np.nan), -1, 1)


def _of_complete(pixels: np.ndarray, centre: np.ndarray) -> np.ndarray:
    bands, n = pixels.shape
    sums, products = np.zeros(bands), np.zeros((bands, bands))
    if bands < _MANY_BANDS and n > _MANY_PIXELS:
        _add_products(pixels, centre, sums, products)
    else:
        for start in range(0, n, 8 * _TILE):
            tile = pixels[:, start : start + 8 * _TILE] - centre[:, None]
            sums += tile.sum(1)
            products += tile @ tile.T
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
            source, own = pixels[a, start : start + size], tile[a]
            total = 0.0
            for i in range(size):
                own[i] = source[i] - centre[a]
                total += own[i]
            sums[a] += total
            for b in range(a + 1):
                other = tile[b]
                total = 0.0
                for i in range(size):
                    total += own[i] * other[i]
                products[a, b] += total
                products[b, a] = products[a, b]
