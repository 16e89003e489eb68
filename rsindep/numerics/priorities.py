"""A random sample of pixels that depends on their positions and a seed, and on nothing else."""

import numpy as np

from rsindep.numerics.jit import compiled


@compiled
def likely_sampled(
    strata: np.ndarray, top: int, left: int, width: int, n_strata: int, size: int, seed: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The pixels of a block that may be among their stratum's `size` lowest priorities.

    `strata` is -1 where a pixel does not count. A priority is the SplitMix64 hash of the pixel's
    place in the whole grid, as a number in [0, 1). Returns the pixels' flat indices in the block,
    their priorities, and each stratum's count and (top, left, bottom, right) bounds.
    """
    rows, cols = strata.shape
    counts = np.zeros(n_strata, np.int64)
    bounds = np.empty((n_strata, 4), np.int64)
    bounds[:, :2] = 2**62
    bounds[:, 2:] = 0
    for row in range(rows):
        start = 0
        for col in range(1, cols + 1):
            stratum = strata[row, start]
            if col < cols and strata[row, col] == stratum:
                continue
            if stratum >= 0:
                counts[stratum] += col - start
                bounds[stratum, 0] = min(bounds[stratum, 0], top + row)
                bounds[stratum, 1] = min(bounds[stratum, 1], left + start)
                bounds[stratum, 2] = top + row + 1
                bounds[stratum, 3] = max(bounds[stratum, 3], left + col)
            start = col

    # Eight standard deviations more than are needed fall below the cut.
    cuts = (size + 8 * np.sqrt(size) + 32) / np.maximum(counts, 1)
    indices = np.empty(counts.sum(), np.int64)
    priorities = np.empty(counts.sum())
    kept = 0
    for row in range(rows):
        for col in range(cols):
            if strata[row, col] < 0:
                continue
            z = np.uint64((top + row) * width + left + col + 1) * np.uint64(0x9E3779B97F4A7C15)
            z += np.uint64(seed) * np.uint64(0xD1B54A32D192ED03)
            z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
            z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
            priority = np.int64((z ^ (z >> np.uint64(31))) >> np.uint64(11)) / 2.0**53
            if priority < cuts[strata[row, col]]:
                indices[kept], priorities[kept] = row * cols + col, priority
                kept += 1
    return indices[:kept].copy(), priorities[:kept].copy(), counts, bounds
