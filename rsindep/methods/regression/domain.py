"""Where in band space a regression has training data."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from rsindep.methods.regression.scaling import FINITE, Scaling, widened_range, without_wild_rows
from rsindep.numerics.jit import compiled
from rsindep.numerics.lanes import filled, load, maximum, minimum, store, where_positive
from rsindep.numerics.stored import read_record, record_arrays, require
from rsindep.numerics.tiles import by_tiles, empty_tiles, project

_ANCHORS, _AXES = 64, 12  # the check then costs a pixel a quarter of what its prediction does
_SINGLE_BELOW = 1e3  # times the radius: single precision then moves a distance by 0.01% of it
_HELD_OUT_INSIDE = 0.985  # for the box and for the balls, so that together they admit 97%


@dataclass(frozen=True, eq=False)
class Domain:
    """Balls of one radius, in whitened bands, that hold every training point; and a box.

    Whitening makes a new combination of familiar values distant, and separate balls leave out the
    gaps between covers. The box is at least the range within which a model extrapolates.
    """

    low: np.ndarray
    high: np.ndarray
    scaling: Scaling
    axes: np.ndarray
    anchors: np.ndarray
    squared_radius: float

    @classmethod
    def fit(cls, samples: np.ndarray, splits: list[tuple[np.ndarray, np.ndarray]]) -> "Domain":
        """Widen both until those of a split's training rows hold nearly all its other rows."""
        distances, overshoots = [], []
        lengths = np.ptp(samples, axis=0)
        for rows, held_out in splits:
            part, others = cls._cover(samples[rows]), samples[held_out]
            distances.append(_of_pixels(part._distances, others.T))
            past = np.maximum(np.maximum(part.low - others, others - part.high), 0)
            overshoots.append((past / np.where(lengths > 0, lengths, 1)).max(axis=1))
        reach, overshoot = (
            float(np.quantile(np.concatenate(values), _HELD_OUT_INSIDE, method="higher"))
            for values in (distances, overshoots)
        )
        whole = cls._cover(samples)
        return replace(
            whole,
            low=whole.low - overshoot * lengths,
            high=whole.high + overshoot * lengths,
            squared_radius=max(whole.squared_radius, reach) * 1.001 + 1e-6,
        )

    @classmethod
    def _cover(cls, samples: np.ndarray) -> "Domain":
        """Each next anchor is the point farthest from those so far (Gonzalez's k-centre rule)."""
        scaling = Scaling.fit(samples)
        x = scaling.of_rows(samples)
        tame = without_wild_rows(x)
        spread = np.maximum(tame.std(axis=0), 1e-100)
        standard = (tame - tame.mean(axis=0)) / spread
        variances, directions = np.linalg.eigh(standard.T @ standard / len(tame))
        # Few samples a band make the smallest variances too small.
        variances += 0.01 + 0.5 * x.shape[1] / len(x)
        axes = (directions / np.sqrt(variances)).T[-_AXES:] / spread
        z = axes @ x.T
        anchors, squares = [], np.full(len(x), np.inf)
        for _ in range(min(_ANCHORS, len(x))):
            anchors.append(z[:, squares.argmax()])
            np.minimum(squares, ((z - anchors[-1][:, None]) ** 2).sum(axis=0), out=squares)
        low, high = widened_range(samples)
        return cls(low, high, scaling, axes, np.array(anchors), float(squares.max()))

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Return named int64 and float64 arrays, whose names all start with "domain_"."""
        arrays = record_arrays(self, "domain")
        del arrays["domain_scaling"]
        return arrays | record_arrays(self.scaling, "domain_scaling")

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Domain":
        """Undo `to_arrays`, or raise InputError if the arrays are damaged."""
        scaling = read_record(Scaling, arrays, "domain_scaling")
        domain = read_record(cls, arrays, "domain", scaling=scaling)
        require("domain_low", domain.low, None, largest=FINITE)
        require("domain_high", domain.high, len(domain.low), largest=FINITE)
        scaling.check(len(domain.low))
        require("domain_axes", domain.axes, None, len(scaling.bands), largest=FINITE)
        require("domain_anchors", domain.anchors, None, len(domain.axes), largest=FINITE)
        return domain

    def outside(self, pixels: np.ndarray) -> np.ndarray:
        """Mark those of the (bands, n) pixels that lie outside the box or outside every ball."""
        is_small = np.abs(self.anchors).max() < _SINGLE_BELOW * self.squared_radius**0.5

        def distances_in_box(tiles: np.ndarray) -> np.ndarray:
            distances = self._distances(tiles, np.float32 if is_small else np.float64)
            _infinite_past_box(tiles, self.low, self.high, distances)
            return distances

        return _of_pixels(distances_in_box, pixels) > self.squared_radius

    def _distances(self, tiles: np.ndarray, precision: type = np.float64) -> np.ndarray:
        """One-row tiles of the squared distance to the nearest anchor."""
        out = empty_tiles(len(tiles), 1, np.float64)
        coordinates = project(self.scaling.of_tiles(tiles), self.axes, precision)
        _nearest(coordinates, self.anchors.astype(precision), out)
        return out


def _of_pixels(function: Callable[[np.ndarray], np.ndarray], pixels: np.ndarray) -> np.ndarray:
    return by_tiles(function, np.empty((1, pixels.shape[1])), pixels, dtype=np.float64)[0]


@compiled
def _nearest(tiles: np.ndarray, anchors: np.ndarray, out: np.ndarray) -> None:
    zero, last = filled(tiles, 0), len(anchors) - 1
    for tile in range(len(tiles)):
        least = filled(tiles, np.inf)
        for anchor in range(0, len(anchors), 2):  # two anchors share each load
            other, total, other_total = min(anchor + 1, last), zero, zero
            for axis in range(anchors.shape[1]):
                z = load(tiles, tile, axis)
                offset, other_offset = z - anchors[anchor, axis], z - anchors[other, axis]
                total += offset * offset
                other_total += other_offset * other_offset
            least = minimum(least, minimum(total, other_total))
        store(out, tile, 0, least)


@compiled
def _infinite_past_box(
    tiles: np.ndarray, low: np.ndarray, high: np.ndarray, distances: np.ndarray
) -> None:
    for tile in range(len(tiles)):
        past = filled(tiles, 0)
        for band in range(len(low)):
            value = load(tiles, tile, band)
            past = maximum(past, maximum(low[band] - value, value - high[band]))
        store(distances, tile, 0, where_positive(past, np.inf, load(distances, tile, 0)))
