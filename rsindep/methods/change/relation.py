"""How two dates predict each other where nothing has changed.

Each date is regressed on the other, by a plane plus Gaussian kernels. The fit is repeated on the
pixels that it fits best, so that changed ground does not shape it. A pixel's misfit is

    sqrt(|after - f(before)|^2 / a + |before - g(after)|^2 / b)

in standardised bands, where a and b are the medians of the two squares. The dates need no band
in common, and a band's gain and offset do not matter.
"""

from dataclasses import dataclass

import numpy as np

from rsindep.errors import InputError
from rsindep.numerics.jit import compiled
from rsindep.numerics.kmeans import cluster_members, k_means
from rsindep.numerics.lanes import WIDTH, exp, filled, load, log, maximum, minimum, store
from rsindep.numerics.tiles import empty_tiles

_KERNELS = 16  # 12 and 24 find change equally well, and none at all much worse
_K_MEANS_ROUNDS = 3  # the centres need only be spread over the pixels
_MOST_AXES = 12  # bounds the cost of hyperspectral dates, whose further axes are mostly noise
_REFITS = 5  # in each of the two stages; the kept pixels have settled by then
# Squared misfit, over its median, up to which a pixel is kept. The better half withstands change
# on a third of the scene. The wider limit then readmits the rarer kinds of unchanged ground.
_STRICT_LIMIT, _WIDE_LIMIT = 1.0, 5.0
_KERNEL_RIDGE = 2e-4  # for each pixel; 1e-2 is too stiff to relate radar to colour
_PLANE_RIDGE = 1e-7  # only keeps repeated bands solvable
_TAIL_SHARE = 0.005  # at each end of a band; a few wild values must not set its scale
_FARTHEST = 30.0  # standard deviations; anything beyond has changed, and must not overflow
_SMALLEST_MISFIT = 1e-3  # standard deviations; less is rounding, as between copies of one date
# Radar's noise grows with its values, which logarithms undo. It comes as one or two bands. Beside
# an optical date, radar power shows by a 99th percentile of over this many times its median.
_MOST_RADAR_BANDS = 2
_WIDE_RANGE = 3.0
_KNEE = 0.5  # of the median: ln(x + knee) stays finite at 0, and spreads the dark values


@dataclass(frozen=True, eq=False)
class Coordinates:
    """A date's principal axes: z = axes @ ((x - origin) * gains).

    A band whose knee is above 0 is first replaced by ln(x + knee).
    """

    knees: np.ndarray
    origin: np.ndarray
    gains: np.ndarray
    axes: np.ndarray

    @classmethod
    def fit(cls, pixels: np.ndarray, logarithms: bool) -> "Coordinates":
        """Fit to (bands, n) pixels. With `logarithms`, bands that are amounts get a knee."""
        logged = logarithms & (_dynamic_ranges(pixels) > 0)
        knees = np.where(logged, _KNEE * np.median(pixels, axis=1), 0)
        values = pixels.astype(np.float64)
        values[logged] = np.log(values[logged].clip(0) + knees[logged, None])
        values = values.clip(
            *np.quantile(values, [_TAIL_SHARE, 1 - _TAIL_SHARE], axis=1, keepdims=True)
        )
        origin, spread = values.mean(axis=1), values.std(axis=1)
        # Smoothing in single precision leaves a constant band with a trace of spread.
        varies = spread > 10 * np.finfo(np.float32).eps * np.abs(origin)
        if not varies.any():
            raise InputError("one of the dates has the same values everywhere")
        gains = np.divide(1, spread, out=np.zeros_like(spread), where=varies)
        standard = (values - origin[:, None]) * gains[:, None]
        directions = np.linalg.eigh(standard @ standard.T)[1]
        axes = directions.T[::-1][: min(_MOST_AXES, varies.sum())] / np.sqrt(varies.sum())
        return cls(*(np.ascontiguousarray(x, np.float32) for x in (knees, origin, gains, axes)))

    def of(self, pixels: np.ndarray) -> np.ndarray:
        """Tiles of coordinates, for float32 (bands, n) pixels whose n is a multiple of `WIDTH`."""
        bands = pixels.reshape(len(pixels), -1, WIDTH)
        out = empty_tiles(bands.shape[1], len(self.axes), np.float32)
        scratch = empty_tiles(1, len(bands), np.float32)
        _project(bands, self.knees, self.origin, self.gains, self.axes, scratch, out)
        return out


@dataclass(frozen=True, eq=False)
class Prediction:
    """One date from the other: weights @ (1, z, exp(-|z - centre|^2 / 2) for each centre).

    `precision` is 1 over the median squared error.
    """

    centres: np.ndarray
    weights: np.ndarray
    precision: float

    def add_squared_errors(self, given: np.ndarray, seen: np.ndarray, total: np.ndarray) -> None:
        """Add to the tiles `total`, for tiles of the two dates' coordinates."""
        terms = empty_tiles(1, self.weights.shape[1], np.float32)
        _add_squared_errors(given, seen, self.centres, self.weights, self.precision, terms, total)


@dataclass(frozen=True, eq=False)
class Relation:
    """Two dates' coordinates, and the prediction of each from the other."""

    before: Coordinates
    after: Coordinates
    forward: Prediction
    backward: Prediction

    @classmethod
    def fit(cls, before: np.ndarray, after: np.ndarray, rng: np.random.Generator) -> "Relation":
        """Fit to (bands, n) pixels of each date."""
        # Logarithms on one date alone would let the other's bright noise drown the change.
        wide = any(np.median(_dynamic_ranges(date)) > _WIDE_RANGE for date in (before, after))
        logarithms = wide or max(len(before), len(after)) <= _MOST_RADAR_BANDS
        coordinates = Coordinates.fit(before, logarithms), Coordinates.fit(after, logarithms)
        first, second = (
            _as_rows(date.of(_in_whole_tiles(pixels)), pixels.shape[1])
            for date, pixels in zip(coordinates, (before, after), strict=True)
        )
        regressions = _Regression(first, second, rng), _Regression(second, first, rng)
        kept = np.ones(len(first), bool)
        for limit in [_STRICT_LIMIT] * _REFITS + [_WIDE_LIMIT] * _REFITS:
            (forward, ahead), (backward, back) = (each.fit(kept) for each in regressions)
            squares = ahead + back
            # A kind of ground that fits badly, such as ponds, still keeps its better half.
            of_kind = np.minimum(*(each.cluster_medians(squares) for each in regressions))
            kept = squares <= np.maximum(limit * np.median(squares), of_kind)
        return cls(*coordinates, forward, backward)

    def misfit(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """The misfit of each of the (bands, n) pixels, as float32."""
        first = self.before.of(_in_whole_tiles(before))
        second = self.after.of(_in_whole_tiles(after))
        total = np.zeros((len(first), 1, WIDTH), np.float32)
        self.forward.add_squared_errors(first, second, total)
        self.backward.add_squared_errors(second, first, total)
        return np.sqrt(total.ravel()[: before.shape[1]])


class _Regression:
    """A ridge regression of (n, q) on (n, p) coordinates, to be fitted to some of the rows."""

    def __init__(self, given: np.ndarray, seen: np.ndarray, rng: np.random.Generator) -> None:
        self._seen = seen
        self._centres, self._clusters = k_means(given, _KERNELS, rng, _K_MEANS_ROUNDS)
        squares = ((given[:, None] - self._centres) ** 2).sum(axis=2)
        self._terms = np.column_stack([np.ones(len(given)), given, np.exp(-squares / 2)])
        counts = 1 + given.shape[1], len(self._centres)
        self._ridge = np.diag(np.repeat([_PLANE_RIDGE, _KERNEL_RIDGE], counts))

    def fit(self, kept: np.ndarray) -> tuple[Prediction, np.ndarray]:
        """The prediction, and every row's squared error over the median."""
        terms = self._terms[kept]
        normal_matrix = terms.T @ terms + len(terms) * self._ridge
        weights = np.linalg.solve(normal_matrix, terms.T @ self._seen[kept])
        squares = ((self._seen - self._terms @ weights) ** 2).sum(axis=1)
        precision = 1 / max(float(np.median(squares)), _SMALLEST_MISFIT**2)
        centres, weights = (np.ascontiguousarray(x, np.float32) for x in (self._centres, weights.T))
        return Prediction(centres, weights, precision), squares * precision

    def cluster_medians(self, values: np.ndarray) -> np.ndarray:
        """For each row, the median of `values` over the rows that share its nearest kernel."""
        medians = [np.median(values[rows]) for rows in cluster_members(self._clusters)]
        return np.array(medians)[self._clusters]


def _dynamic_ranges(pixels: np.ndarray) -> np.ndarray:
    """Each band's 99th percentile over its median, or 0 for a signed band, such as decibels."""
    low, median, high = np.quantile(pixels, [0.01, 0.5, 0.99], axis=1)
    return np.divide(high, median, out=np.zeros_like(high), where=(low >= 0) & (median > 0))


def _in_whole_tiles(pixels: np.ndarray) -> np.ndarray:
    if missing := -pixels.shape[1] % WIDTH:
        pixels = np.pad(pixels, ((0, 0), (0, missing)))
    return np.ascontiguousarray(pixels, np.float32)


def _as_rows(tiles: np.ndarray, n: int) -> np.ndarray:
    return tiles.mT.reshape(-1, tiles.shape[1])[:n].astype(np.float64)


@compiled
def _project(
    bands: np.ndarray,
    knees: np.ndarray,
    origin: np.ndarray,
    gains: np.ndarray,
    axes: np.ndarray,
    standard: np.ndarray,
    out: np.ndarray,
) -> None:
    for tile in range(len(out)):
        for band in range(len(bands)):
            value = load(bands, band, tile)
            if knees[band] > 0:
                value = log(maximum(value, 0) + knees[band])
            value = (value - origin[band]) * gains[band]
            store(standard, 0, band, minimum(maximum(value, -_FARTHEST), _FARTHEST))
        for axis in range(len(axes)):
            total = filled(out, 0)
            for band in range(len(bands)):
                total += load(standard, 0, band) * axes[axis, band]
            store(out, tile, axis, total)


@compiled
def _add_squared_errors(
    given: np.ndarray,
    seen: np.ndarray,
    centres: np.ndarray,
    weights: np.ndarray,
    precision: float,
    terms: np.ndarray,
    total: np.ndarray,
) -> None:
    zero, n_axes = filled(given, 0), given.shape[1]
    store(terms, 0, 0, zero + 1)
    for tile in range(len(given)):
        for axis in range(n_axes):
            store(terms, 0, 1 + axis, load(given, tile, axis))
        for kernel in range(len(centres)):
            square = zero
            for axis in range(n_axes):
                offset = load(given, tile, axis) - centres[kernel, axis]
                square += offset * offset
            store(terms, 0, 1 + n_axes + kernel, exp(square * -0.5))
        square = zero
        for axis in range(len(weights)):
            error = load(seen, tile, axis)
            for term in range(weights.shape[1]):
                error -= load(terms, 0, term) * weights[axis, term]
            square += error * error
        store(total, tile, 0, load(total, tile, 0) + square * precision)
