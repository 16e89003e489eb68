"""Lloyd's k-means, started from randomly drawn points."""

import numpy as np

_DRAWS_PER_CENTRE = 8  # enough to find distinct starts among points that repeat
_DISTANCES_AT_ONCE = 2**18  # 2 MB, which stays in the second-level cache


def k_means(
    points: np.ndarray, most: int, rng: np.random.Generator, rounds: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the means of at most `most` clusters of (n, p) points, and each point's cluster.

    Clusters are numbered from 0 up, and none is empty.

    >>> points = np.array([[0.0], [1], [10], [11]])
    >>> sorted(k_means(points, 2, np.random.default_rng(0), rounds=3)[0].ravel().tolist())
    [0.5, 10.5]
    """
    # Distances come from inner products, which lose their digits far from the origin.
    origin = points[0]
    points = points - origin
    drawn = points[rng.permutation(len(points))[: _DRAWS_PER_CENTRE * most]]
    distinct = {point.tobytes(): point for point in drawn}
    centres = np.array(list(distinct.values())[:most])
    for _ in range(rounds):
        nearest = nearest_centres(points, centres)
        is_used = np.bincount(nearest) > 0
        clusters = (np.cumsum(is_used) - 1)[nearest]
        centres = cluster_means(points, clusters)
    return centres + origin, clusters


def nearest_centres(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """The row of `centres` that is nearest to each of the points."""
    half_squares = (centres * centres).sum(axis=1) / 2
    step = max(_DISTANCES_AT_ONCE // len(centres), 1)
    nearest = np.empty(len(points), np.int64)
    for start in range(0, len(points), step):
        closeness = points[start : start + step] @ centres.T
        closeness -= half_squares
        nearest[start : start + step] = closeness.argmax(axis=1)
    return nearest


def cluster_means(values: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """The mean row of `values` in each cluster. No cluster may be empty."""
    sizes = np.bincount(clusters)
    in_order = values[np.argsort(clusters, kind="stable")]
    return np.add.reduceat(in_order, np.cumsum(sizes) - sizes) / sizes[:, None]


def cluster_members(clusters: np.ndarray) -> list[np.ndarray]:
    """The row numbers of each cluster."""
    return np.split(np.argsort(clusters, kind="stable"), np.cumsum(np.bincount(clusters))[:-1])
