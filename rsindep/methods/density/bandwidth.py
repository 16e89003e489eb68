"""The bandwidth of a product kernel, by least-squares cross-validation that survives tied data.

The criterion is the integral of f^2 less twice the mean leave-one-out density. On rounded values it
falls without end as the bandwidth shrinks, so each value is taken as an interval one quantum wide.
Values are coded into cells finer than any bandwidth tried, which makes a kernel a look-up table.
"""

import math

import numpy as np

from rsindep.methods.density import pair_sums
from rsindep.methods.density.criterion import ClosedFormCriterion
from rsindep.methods.density.kernels import EPANECHNIKOV, Kernel, between_intervals
from rsindep.methods.density.pair_sums import Run, Sweep, merge_rows, run_serially
from rsindep.methods.density.quantum import copies, on_spike, quantum
from rsindep.numerics.search import best_bandwidth

_GRID = pair_sums.TABLE_WIDTH // 2  # a table row holds K and K*K for each bandwidth
_LOOK_UPS = 60_000_000  # pairs times bands in one sweep: a few tenths of a second
_CLASS_LIKE = 0.5  # a band whose quantum is more standard deviations than this holds classes
_FEW_VALUES = 1000  # up to here, one band without ties gets the closed form
_SEARCHED_ROWS = 50_000  # more are sampled, and the bandwidth follows the asymptotic rate
_ISOLATED_SHARE = 0.05  # of the points may lack a neighbour, so that outliers set no bandwidth
_PROBES = 1000  # points whose nearest neighbours are looked up; fifty lie beyond that share
_NORMAL_QUARTER = 0.64  # standard deviations: the width of a normal band's densest quarter
_LEAST_QUANTA = 1.2  # in a kernel's support, so that it reaches the adjacent values
_BELOW_REFERENCE = 20  # times; sharp peaks need far less smoothing than a normal density
_ABOVE_REFERENCE = 1.5  # times; no density needs much more


def cross_validated_bandwidth(
    values: np.ndarray, kernel: Kernel = EPANECHNIKOV, run: Run = run_serially
) -> float:
    """Return c such that c * sd(band) are the best bandwidths for `values` of shape (n, bands).

    No band may be constant. The order of the rows and of the bands does not matter.

    >>> values = np.random.default_rng(0).normal(size=(2000, 2))
    >>> 0.4 < cross_validated_bandwidth(values) < 0.9
    True
    """
    middles = np.quantile(values, 0.5, axis=0, method="lower")
    values = _without_artefacts((values - middles) / standard_deviations(values))
    quanta = np.array([quantum(column) for column in values.T])
    n, n_bands = values.shape
    if n > _SEARCHED_ROWS:
        values = np.random.default_rng(0).choice(values, _SEARCHED_ROWS, replace=False)
    low, high = _search_range(values, quanta, kernel)
    if kernel is EPANECHNIKOV and n_bands == 1 and len(np.unique(values)) == n <= _FEW_VALUES:
        return best_bandwidth(ClosedFormCriterion(values), low, high, points=64)
    criterion = IntervalCriterion(values, quanta, kernel, low, high, run)
    best = best_bandwidth(criterion, low, high, points=_GRID)
    return max(best * (len(values) / n) ** (1 / (n_bands + 4)), low)


def standard_deviations(values: np.ndarray) -> np.ndarray:
    """Each band's sample standard deviation, to the last bit the same in any order of the rows."""
    return np.array([np.sort(column).std(ddof=1) for column in values.T])


def _without_artefacts(values: np.ndarray) -> np.ndarray:
    """Drop copied and saturated pixels, whose ties say nothing of how smooth the density is."""
    rows, counts, _ = merge_rows(values)
    values = np.repeat(rows, -(-counts // copies(counts)), axis=0)
    rest = values[~np.any([on_spike(column) for column in values.T], axis=0)]
    return rest if len(rest) > 16 and np.ptp(rest, axis=0).all() else values


def _search_range(values: np.ndarray, quanta: np.ndarray, kernel: Kernel) -> tuple[float, float]:
    """Bracket the normal reference, but keep adjacent values, and most points, in touch."""
    n, n_bands = values.shape
    reference = kernel.gaussian_equivalent * (4 / (n_bands + 2) / n) ** (1 / (n_bands + 4))
    # Clouds inflate a standard deviation, so the scale comes from each band's densest quarter.
    ordered, quarter = np.sort(values, axis=0), max(n // 4, 1)
    densest = np.maximum((ordered[quarter:] - ordered[:-quarter]).min(axis=0), quanta)
    scale = min(float(np.exp(np.log(densest / _NORMAL_QUARTER).mean())), 1.0)
    measured = quanta[quanta <= _CLASS_LIKE]
    support = _LEAST_QUANTA * measured.max(initial=0)
    if n_bands > 1:
        support = max(support, 1.01 * _isolation_radius(values))
    floor = support * kernel.gaussian_equivalent / EPANECHNIKOV.gaussian_equivalent
    low = max(reference * scale / _BELOW_REFERENCE, floor)
    return low, max(_ABOVE_REFERENCE * reference * min(4 * scale, 1), 2 * low)


def _isolation_radius(values: np.ndarray) -> float:
    """The half-width within which all but a few points have a neighbour.

    The criterion weighs by density, so with many bands one tight cover such as water would set a
    bandwidth that isolates nearly every other pixel.
    """
    order = np.lexsort(np.sort(values, axis=1).T)  # the same for any order of the bands
    probes = np.arange(0, len(values), -(-len(values) // _PROBES))
    distances = pair_sums.nearest_distances(np.ascontiguousarray(values[order].T), probes)
    return float(np.quantile(distances, 1 - _ISOLATED_SHARE, method="lower"))


class IntervalCriterion:
    """The criterion for bandwidths in [low, high], the same in every band of `values`.

    With one or two bands, one sweep counts the pairs by distance and serves every bandwidth. With
    more, each call is a sweep for up to 16 bandwidths, over a bounded number of pairs.
    """

    def __init__(
        self,
        values: np.ndarray,
        quanta: np.ndarray,
        kernel: Kernel,
        low: float,
        high: float,
        run: Run = run_serially,
    ) -> None:
        self._kernel, self._run, self._n = kernel, run, len(values)
        # A cell is an odd number of quanta, so that none straddles two cells, or a part of one.
        finest = low / kernel.gaussian_equivalent
        quanta = np.maximum(quanta, finest * 1e-6)
        is_whole = np.abs(values / quanta - np.rint(values / quanta)).max(axis=0) < 0.01
        steps = quanta * (2 * (finest / quanta // 2) + 1)
        steps = np.where(is_whole | (quanta < finest), steps, quanta / 3)
        codes = np.clip(np.rint(values / steps), -(2.0**61), 2.0**61).astype(np.int64)
        order = _canonical_order(codes)
        self._steps, self._widths = steps[order], np.maximum(steps, quanta)[order]
        self._cells, self._counts, _ = merge_rows(codes[:, order])
        self._tied_pairs = float(self._counts @ (self._counts - 1)) / 2
        if len(order) <= 2:
            self._by_distance = self._count_pairs(high)

    def __call__(self, bandwidths: np.ndarray) -> np.ndarray:
        n, kernel, n_bands = self._n, self._kernel, len(self._steps)
        if n_bands <= 2:
            tables = self._tables(bandwidths, max(self._by_distance.shape))
            rows, columns = self._by_distance.shape
            across = tables[1, :columns] if n_bands == 2 else 1
            sums = (self._by_distance.T @ tables[0, :rows] * across).sum(axis=0)
        else:
            tables = self._tables(bandwidths, int(self._reach(bandwidths.max()).max()) + 1)
            sums = self._sum_pairs(tables, bandwidths.max())
        convolved, plain = np.split(sums + self._tied_pairs * tables[:, 0].prod(axis=0), 2)
        scaled = kernel.roughness**n_bands / n + 2 * convolved / n**2 - 4 * plain / (n * (n - 1))
        return scaled / bandwidths**n_bands

    def _reach(self, bandwidth: float) -> np.ndarray:
        """For each band, the least distance in cells at which no kernel has any weight."""
        return np.ceil((self._kernel.reach * bandwidth + self._widths) / self._steps).astype(int)

    def _tables(self, bandwidths: np.ndarray, length: int) -> np.ndarray:
        """K*K and then K, indexed by band, distance in cells and bandwidth."""
        distance = np.multiply.outer(self._steps, np.arange(length))[..., None] / bandwidths
        width = self._widths[:, None, None] / bandwidths
        excesses = (self._kernel.convolved_excess, self._kernel.excess)
        return np.concatenate([between_intervals(e, distance, width) for e in excesses], axis=2)

    def _count_pairs(self, high: float) -> np.ndarray:
        reach, cells = self._reach(high), self._cells
        if len(reach) == 1:
            reach, cells = np.append(reach, 1), np.pad(cells, [(0, 0), (0, 1)])
        sweep = Sweep.within(reach[0] - 1, cells, self._counts)
        blocks = self._run(pair_sums.distance_counts, (sweep, tuple(reach)), sweep.blocks())
        return np.sum(blocks, axis=0)

    def _sum_pairs(self, tables: np.ndarray, high: float) -> np.ndarray:
        sweep = Sweep.within(self._reach(high)[0] - 1, self._cells, self._counts)
        stride = max(math.ceil(sweep.partners.sum() * len(tables) / _LOOK_UPS), 1)
        # Scaled to at most 1, so that products over many bands keep to single precision's range.
        peaks, used = tables[:, :1], tables.shape[2]
        padded = np.zeros((*tables.shape[:2], pair_sums.TABLE_WIDTH), np.float32)
        padded[..., :used] = tables / peaks
        blocks = self._run(pair_sums.table_sums, (sweep, padded, stride), sweep.blocks())
        return np.sum(blocks, axis=0)[:used] * peaks.prod(axis=0)[0]


def _canonical_order(codes: np.ndarray) -> list[int]:
    """An order of the bands that follows from their contents, so the same pairs get sampled."""
    weighted = codes * codes.sum(axis=1, keepdims=True)  # tells apart bands with one histogram
    return sorted(range(codes.shape[1]), key=lambda band: np.sort(weighted[:, band]).tobytes())
