"""The pooling step of `pool_statements`: one small concave problem in each cell.

Cells are solved `LANES` at a time, in the last axis of every array, so that each loop is one
vector operation.
"""

import numpy as np

from rsindep.numerics.jit import compiled

LANES = 32  # a few vector registers of doubles, over which a loop's overhead is spread
_MOST_STEPS = 500  # only a guard; Newton's method needs far fewer


@compiled
def maximise(
    shares: np.ndarray,
    evidence: np.ndarray,
    covers: np.ndarray,
    block_of: np.ndarray,
    votes: np.ndarray,
    last_step: float,
) -> None:
    """Move each cell's `shares` g to the maximum of sum evidence ln g + sum votes ln g(block).

    `shares` and `evidence` are (batches, classes, LANES). `covers` is (batches, statements, LANES).
    Statement i has class k in the block `block_of[i, k]`, and gives block b `votes[i, b]`.

    This is Newton's method, after subtracting (all evidence and votes) * sum g, which makes g sum
    to 1 at the maximum. If a step would lower some g by u times itself, 1 / (1 + u) of the step
    keeps g positive and always ascends. A cell stops after a relative step below `last_step`.
    The plain fixed-point iteration has the same limit, but slows down as the weights grow.
    """
    _, size, lanes = shares.shape  # a constant would be unrolled, and not vectorised
    step, curvature = np.empty((size, lanes)), np.empty((size, size, lanes))
    total, going = np.empty(lanes), np.empty(lanes)
    fall, rise = np.empty(lanes), np.empty(lanes)
    pulls, bends = np.empty((votes.shape[1], lanes)), np.empty((votes.shape[1], lanes))
    for batch in range(len(shares)):
        g, base, inside = shares[batch], evidence[batch], covers[batch]
        present = [i for i in range(len(votes)) if inside[i].any()]
        total[:], going[:] = 0.0, 1.0
        for k in range(size):
            for c in range(lanes):
                total[c] += base[k, c]
        for i in present:
            weight = votes[i].sum()
            for c in range(lanes):
                total[c] += weight * inside[i, c]
        for _ in range(_MOST_STEPS):
            for k in range(size):
                curvature[k, :k] = 0.0
                for c in range(lanes):
                    pull = base[k, c] / g[k, c]
                    step[k, c], curvature[k, k, c] = pull - total[c], pull / g[k, c]
            for i in present:
                _add_statement(g, inside[i], block_of[i], votes[i], pulls, bends, step, curvature)
            _solve(curvature, step)
            fall[:], rise[:] = 0.0, 0.0
            for k in range(size):
                for c in range(lanes):
                    change = going[c] * step[k, c] / g[k, c]
                    fall[c], rise[c] = max(fall[c], -change), max(rise[c], abs(change))
            for k in range(size):
                for c in range(lanes):
                    g[k, c] += going[c] * step[k, c] / (1 + fall[c])
            for c in range(lanes):
                going[c] = rise[c] >= last_step
            if not going.any():
                break


@compiled
def _add_statement(
    g: np.ndarray,
    inside: np.ndarray,
    block_of: np.ndarray,
    votes: np.ndarray,
    pulls: np.ndarray,
    bends: np.ndarray,
    slope: np.ndarray,
    curvature: np.ndarray,
) -> None:
    """Add the gradient of sum votes ln g(block), and the lower half of minus its Hessian."""
    blocks, lanes = block_of.max() + 1, g.shape[1]
    pulls[:blocks] = 0.0
    for k in range(len(g)):
        b = np.uint64(block_of[k])
        for c in range(lanes):
            pulls[b, c] += g[k, c]
    for block in range(blocks):
        vote = votes[block]
        for c in range(lanes):
            inverse = inside[c] / pulls[block, c]
            pulls[block, c], bends[block, c] = vote * inverse, vote * inverse * inverse
    for k in range(len(g)):
        b = np.uint64(block_of[k])
        for c in range(lanes):
            slope[k, c] += pulls[b, c]
        for j in range(k + 1):
            if block_of[j] == b:
                for c in range(lanes):
                    curvature[k, j, c] += bends[b, c]


@compiled
def _solve(lower: np.ndarray, x: np.ndarray) -> None:
    """Solve positive definite systems in place, by Cholesky."""
    lanes = x.shape[1]
    rest = np.empty(lanes)
    for k in range(len(x)):
        for j in range(k + 1):
            for c in range(lanes):
                rest[c] = lower[k, j, c]
            for at in range(j):
                for c in range(lanes):
                    rest[c] -= lower[k, at, c] * lower[j, at, c]
            if j < k:
                for c in range(lanes):
                    lower[k, j, c] = rest[c] * lower[j, j, c]
                for c in range(lanes):
                    x[k, c] -= lower[k, j, c] * x[j, c]
        for c in range(lanes):  # the diagonal is kept inverted, and positive despite rounding
            lower[k, k, c] = 1 / np.sqrt(max(rest[c], 1e-14 * lower[k, k, c]))
            x[k, c] *= lower[k, k, c]
    for k in range(len(x) - 1, -1, -1):
        for c in range(lanes):
            x[k, c] *= lower[k, k, c]
        for j in range(k):
            for c in range(lanes):
                x[j, c] -= lower[k, j, c] * x[k, c]
