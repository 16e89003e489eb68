"""The loops over cells behind `expert.pool_statements`.

`covers[c, i]` tells whether statement i covers cell c, and `block_of[i, k]` which of its class
sets holds class k. `evidence` is alpha pi + n, and `shares` is g, both as (cells, classes).
"""

import numpy as np

from rsindep.density.jit import compiled

_MOST_STEPS = 500


@compiled
def group_classes(covers: np.ndarray, block_of: np.ndarray) -> np.ndarray:
    """In each cell, give one number to the classes that none of its statements tells apart."""
    n_classes = block_of.shape[1]
    groups = np.zeros((len(covers), n_classes), np.uint16)
    renumbered = np.zeros((n_classes, n_classes), np.int16)
    before = np.zeros(n_classes, np.int16)
    for c in range(len(covers)):
        for i in range(len(block_of)):
            if covers[c, i]:
                for k in range(n_classes):
                    before[k] = groups[c, k]
                    renumbered[before[k], block_of[i, k]] = -1
                count = 0
                for k in range(n_classes):
                    if renumbered[before[k], block_of[i, k]] < 0:
                        renumbered[before[k], block_of[i, k]] = count
                        count += 1
                    groups[c, k] = renumbered[before[k], block_of[i, k]]
    return groups


@compiled
def pool(
    covers: np.ndarray,
    block_of: np.ndarray,
    evidence: np.ndarray,
    shares: np.ndarray,
    votes: np.ndarray,
    groups: np.ndarray,
    last_step: float,
) -> None:
    """Move `shares` to the maximum in each cell. `votes[i, b]` is m_i beta_ib.

    Within a group of classes the maximum follows the evidence, so only groups are solved for.
    """
    n_statements, n_classes = block_of.shape
    blocks, own_votes = np.zeros(block_of.shape, np.uint32), np.zeros(votes.shape)
    base, g, step = np.zeros(n_classes), np.zeros(n_classes), np.zeros(n_classes)
    sums, curvature = np.zeros(votes.shape[1]), np.zeros((n_classes, n_classes))
    for c in range(len(covers)):
        size = depth = 0
        total = 0.0
        for k in range(n_classes):
            base[k] = g[k] = 0.0
        for k in range(n_classes):
            base[groups[c, k]] += evidence[c, k]
            g[groups[c, k]] += shares[c, k]
            total += evidence[c, k]
            size = max(size, np.int64(groups[c, k]) + 1)
        for i in range(n_statements):
            if covers[c, i]:
                for k in range(n_classes):
                    blocks[depth, groups[c, k]] = block_of[i, k]
                for b in range(votes.shape[1]):
                    own_votes[depth, b] = votes[i, b]
                    total += votes[i, b]
                depth += 1
        _maximise(
            g[:size], base, blocks[:depth], own_votes, total, last_step, sums, step, curvature
        )
        for k in range(n_classes):
            shares[c, k] = g[groups[c, k]] * evidence[c, k] / base[groups[c, k]]


@compiled
def _maximise(
    g: np.ndarray,
    base: np.ndarray,
    blocks: np.ndarray,
    votes: np.ndarray,
    total: float,
    last_step: float,
    sums: np.ndarray,
    step: np.ndarray,
    curvature: np.ndarray,
) -> None:
    """Newton's method on sum base ln g + sum votes ln g(block) - total sum g.

    The last term makes g sum to 1 at the maximum. If a step would lower some g by u times itself,
    1 / (1 + u) of the step keeps g positive and always ascends. The plain fixed-point iteration
    has the same limit, but needs as many steps as the weights are large.
    """
    size = len(g)
    for _ in range(_MOST_STEPS):
        for k in range(size):
            step[k] = base[k] / g[k] - total
            for j in range(k):
                curvature[k, j] = 0.0
            curvature[k, k] = base[k] / (g[k] * g[k])
        for i in range(len(blocks)):
            for k in range(size):
                sums[blocks[i, k]] = 0.0
            for k in range(size):
                sums[blocks[i, k]] += g[k]
            for k in range(size):
                b = blocks[i, k]
                inverse = 1 / sums[b]
                step[k] += votes[i, b] * inverse
                bend = votes[i, b] * inverse * inverse
                for j in range(k + 1):
                    curvature[k, j] += bend * (blocks[i, j] == b)
        _solve(curvature, step, size)
        fall = rise = 0.0
        for k in range(size):
            fall, rise = max(fall, -step[k] / g[k]), max(rise, step[k] / g[k])
        for k in range(size):
            g[k] += step[k] / (1 + fall)
        if max(fall, rise) < last_step:
            return


@compiled
def _solve(lower: np.ndarray, x: np.ndarray, size: int) -> None:
    """Solve a positive definite system in place, by Cholesky. LAPACK is slower at this size."""
    for k in range(size):
        for j in range(k + 1):
            rest = lower[k, j]
            for at in range(j):
                rest -= lower[k, at] * lower[j, at]
            if j < k:
                lower[k, j] = rest * lower[j, j]
                x[k] -= lower[k, j] * x[j]
            else:  # kept as its inverse, and positive despite rounding
                lower[k, k] = 1 / np.sqrt(max(rest, 1e-14 * lower[k, k]))
        x[k] *= lower[k, k]
    for k in range(size - 1, -1, -1):
        x[k] *= lower[k, k]
        for j in range(k):
            x[j] -= lower[k, j] * x[k]


@compiled
def squared_errors(
    covers: np.ndarray,
    block_of: np.ndarray,
    evidence: np.ndarray,
    shares: np.ndarray,
    stated: np.ndarray,
    support: np.ndarray,
    areas: np.ndarray,
) -> np.ndarray:
    """Each statement's s^2 times its area. `support[i, j]` is m_j where j shares a block with i."""
    n_statements, n_classes = block_of.shape
    squares, q = np.zeros(n_statements), np.zeros(stated.shape[1])
    present = np.zeros(n_statements, np.int64)
    for c in range(len(covers)):
        depth, base = 0, 0.0
        for i in range(n_statements):
            present[depth] = i
            depth += covers[c, i]
        for k in range(n_classes):
            base += evidence[c, k]
        for i in present[:depth]:
            weight = base
            for j in present[:depth]:
                weight += support[i, j]
            for k in range(n_classes):
                q[block_of[i, k]] += shares[c, k]
            for b in range(len(q)):
                variance = max(q[b] * (1 - q[b]), 0.0) / (weight + 1)
                squares[i] += areas[c] * ((q[b] - stated[i, b]) ** 2 + variance) / 2
                q[b] = 0.0
    return squares
