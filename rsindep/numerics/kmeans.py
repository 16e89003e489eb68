"""Lloyd's k-means, started from randomly drawn points."""

import numpy as np

from rsindep.numerics.jit import compiled
from rsindep.numerics.lanes import WIDTH, filled, load, minimum, store, where_positive
from rsindep.numerics.tiles import empty_tiles


def k_means(
    points: np.ndarray, most: int, rng: np.random.Generator, rounds: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the means of at most `most` clusters of (n, p) points, and each point's cluster.

    Clusters are numbered from 0 up, and none is empty.

    >>> points = np.array([[0.0], [1], [10], [11]])
    >>> sorted(k_means(points, 2, np.random.default_rng(0), rounds=3)[0].ravel().tolist())
    [0.5, 10.5]
    """
    return k_means_by_class(points, np.zeros(len(points), np.int64), np.array([most]), rng, rounds)


def k_means_by_class(
    points: np.ndarray, classes: np.ndarray, most: np.ndarray, rng: np.random.Generator, rounds: int
) -> tuple[np.ndarray, np.ndarray]:
    """As `k_means`, with at most `most[c]` clusters within class c, in the order of the classes."""
    points = np.ascontiguousarray(points, np.float64)
    shuffled = rng.permutation(len(points))
    order = shuffled[np.argsort(classes[shuffled], kind="stable")]
    starts = np.concatenate([[0], np.cumsum(np.bincount(classes, minlength=len(most)))])
    most = np.minimum(most, np.diff(starts)).astype(np.int64)
    centres, clusters = np.empty((most.sum(), points.shape[1])), np.empty(len(points), np.int64)
    scratch = empty_tiles(2, points.shape[1], np.float64)
    count = _lloyd(points, order, starts, most, rounds, scratch, centres, clusters)
    return centres[:count], clusters


def nearest_centres(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """The row of `centres` that is nearest to each of the points."""
    points, centres = (np.ascontiguousarray(array, np.float64) for array in (points, centres))
    nearest = np.empty(len(points), np.int64)
    scratch = empty_tiles(2, points.shape[1], np.float64)
    _assign(points, np.arange(len(points)), centres, scratch, nearest)
    return nearest


def cluster_means(values: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """The mean row of `values` in each cluster. No cluster may be empty."""
    sizes = np.bincount(clusters)
    in_order = values[np.argsort(clusters, kind="stable")]
    return np.add.reduceat(in_order, np.cumsum(sizes) - sizes) / sizes[:, None]


def cluster_members(clusters: np.ndarray) -> list[np.ndarray]:
    """The row numbers of each cluster."""
    return np.split(np.argsort(clusters, kind="stable"), np.cumsum(np.bincount(clusters))[:-1])


@compiled
def _lloyd(
    points: np.ndarray,
    order: np.ndarray,
    starts: np.ndarray,
    most: np.ndarray,
    rounds: int,
    scratch: np.ndarray,
    centres: np.ndarray,
    clusters: np.ndarray,
) -> int:
    """Cluster each class's rows, `order[starts[c] : starts[c + 1]]`. Returns how many centres."""
    done = 0
    for c in range(len(most)):
        rows, free = order[starts[c] : starts[c + 1]], centres[done : done + most[c]]
        count = _first_distinct(points, rows, free)
        for _ in range(rounds):
            _assign(points, rows, free[:count], scratch, clusters)
            count = _move_to_means(points, rows, free[:count], clusters)
        for row in rows:
            clusters[row] += done
        done += count
    return done


@compiled
def _first_distinct(points: np.ndarray, rows: np.ndarray, centres: np.ndarray) -> int:
    count, p = 0, points.shape[1]
    for row in rows:
        if count == len(centres):
            break
        is_new = True
        for centre in range(count):
            axis = 0
            while axis < p and points[row, axis] == centres[centre, axis]:
                axis += 1
            is_new &= axis < p
        if is_new:
            for axis in range(p):
                centres[count, axis] = points[row, axis]
            count += 1
    return count


@compiled
def _assign(
    points: np.ndarray,
    rows: np.ndarray,
    centres: np.ndarray,
    scratch: np.ndarray,
    nearest: np.ndarray,
) -> None:
    for first in range(0, len(rows), WIDTH):
        for lane in range(WIDTH):
            row = rows[min(first + lane, len(rows) - 1)]
            for axis in range(points.shape[1]):
                scratch[0, axis, lane] = points[row, axis]
        least, best = filled(scratch, np.inf), filled(scratch, 0)
        for centre in range(len(centres)):
            distance = filled(scratch, 0)
            for axis in range(points.shape[1]):
                offset = load(scratch, 0, axis) - centres[centre, axis]
                distance += offset * offset
            best = where_positive(least - distance, filled(scratch, centre), best)
            least = minimum(least, distance)
        store(scratch, 1, 0, best)
        for lane in range(min(WIDTH, len(rows) - first)):
            nearest[rows[first + lane]] = int(scratch[1, 0, lane])


@compiled
def _move_to_means(
    points: np.ndarray, rows: np.ndarray, centres: np.ndarray, clusters: np.ndarray
) -> int:
    """Drop the empty clusters and renumber the rest. Returns how many are left."""
    sums, sizes = np.zeros(centres.shape), np.zeros(len(centres), np.int64)
    for row in rows:
        sizes[clusters[row]] += 1
        for axis in range(points.shape[1]):
            sums[clusters[row], axis] += points[row, axis]
    numbers, count = np.zeros(len(centres), np.int64), 0
    for centre in range(len(centres)):
        if sizes[centre]:
            for axis in range(points.shape[1]):
                centres[count, axis] = sums[centre, axis] / sizes[centre]
            numbers[centre] = count
            count += 1
    for row in rows:
        clusters[row] = numbers[clusters[row]]
    return count
