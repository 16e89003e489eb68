"""Sums of products of bands, which add up over blocks to a covariance matrix."""

from dataclasses import dataclass

import numpy as np

from rsindep.numerics.jit import vectorised

_TILE = 512
_MANY_BANDS = 24


@dataclass(frozen=True)
class Moments:
    """Taken about a centre that is the same for all blocks, which keeps the digits that matter."""

    count: int
    sums: np.ndarray
    products: np.ndarray

    @classmethod
    def of(cls, pixels: np.ndarray, centre: np.ndarray) -> "Moments":
        """Of (bands, n) pixels of any real type."""
        bands, n = pixels.shape
        sums, products = np.zeros(bands), np.zeros((bands, bands))
        # BLAS is slow on a few long rows, and compiled code is slow to load for little work.
        if bands < _MANY_BANDS and n > 2**18:
            _add_products(pixels, centre, sums, products)
        else:
            for start in range(0, n, 8 * _TILE):
                tile = pixels[:, start : start + 8 * _TILE] - centre[:, None]
                sums += tile.sum(1)
                products += tile @ tile.T
        return cls(n, sums, products)

    def __add__(self, other: "Moments") -> "Moments":
        return Moments(
            self.count + other.count, self.sums + other.sums, self.products + other.products
        )

    def covariance(self) -> np.ndarray:
        mean = self.sums / max(self.count, 1)
        return self.products / max(self.count, 1) - np.outer(mean, mean)

    def constant(self) -> np.ndarray:
        """Which bands never differ from the centre, given that it is one of their values."""
        return self.products.diagonal() == 0

    def correlation(self) -> np.ndarray:
        covariance = self.covariance()
        with np.errstate(all="ignore"):
            deviations = np.sqrt(covariance.diagonal())
            return np.clip(covariance / np.outer(deviations, deviations), -1, 1)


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
