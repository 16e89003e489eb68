"""Class priors from experts' statements and sample counts.

The setting is Lbov and Nedelko's (Doklady RAN 357(1), 1997): statement i says that in its region
the disjoint class sets V_ib have the probabilities beta_ib, with the confidence gamma_i. The way
in which statements are pooled is our own, fitted to that paper's examples.

A cell is all that the same statements cover. With the base prior pi, counts n_ck, alpha = 2 and
lam_i = -ln(1 - gamma_i), weights start at m_i = 9 lam_i, and two steps alternate:

    pool:   g_c maximises  sum_k (alpha pi_k + n_ck) ln g_ck + sum_ib m_i beta_ib ln g_c(V_ib)
    weigh:  m_i = lam_i (1 - s_i) / s_i

s_i^2 is the mean over the region of sum_b [(q_b - beta_ib)^2 + q_b (1 - q_b) / (M_ic + 1)] / 2,
where q_b = g_c(V_ib), and M_ic is alpha + n_c plus the weights of the cell's statements that have
a class set in common with i.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from rsindep.classification.expert_cells import group_classes, pool, squared_errors
from rsindep.errors import InputError

_BASE_WEIGHT = 2.0
_FIRST_WEIGHT = 9.0
# A fitted constant, not a limit on iterations: with more, the stronger of two opponents takes all.
_ROUNDS = 6
# A probability of 0 or 1 multiplies its weight in every round, until rounding drowns the others.
_LARGEST_WEIGHT = 1e7
_SMALLEST_PRIOR = 1e-9
# Newton's method stops after a relative step this small, which leaves an error near its square.
_ROUGH_STEP, _FINE_STEP = 3e-3, 1e-5
_CELLS_A_TASK = 2048
_MOST_PROBABILITIES = 2**24
_MOST_OPERATIONS = 2e9


@dataclass(frozen=True)
class Statement:
    """Disjoint sets of class indices and their probabilities. Other classes share the rest."""

    sets: Sequence[Sequence[int]]
    probabilities: Sequence[float]
    confidence: float

    def blocks(self, n_classes: int) -> dict[frozenset[int], float]:
        """The probability of each set, and of the remaining classes if there are any."""
        blocks = dict(zip(map(frozenset, self.sets), self.probabilities, strict=True))
        if rest := frozenset(range(n_classes)).difference(*blocks):
            blocks[rest] = max(1 - sum(self.probabilities), 0)
        return blocks


@dataclass(frozen=True)
class Pooled:
    """Each cell's class probabilities, those over the base prior, and each statement's weight."""

    probabilities: np.ndarray
    factors: np.ndarray
    weights: np.ndarray


def pool_statements(
    statements: Sequence[Statement],
    covers: np.ndarray,
    areas: np.ndarray,
    prior: np.ndarray,
    observed: tuple[np.ndarray, np.ndarray] | None = None,
    run: Callable[[Callable[[slice], np.ndarray], list[slice]], Iterable[np.ndarray]] = map,
) -> Pooled:
    """Pool over cells. `covers` is boolean (cells, statements).

    `observed` holds the cell and the class of each point of a random sample. A statement that
    covers no area gets no weight. `run` is a `map`, which may use threads.

    >>> one = Statement(sets=[[0]], probabilities=[0.9], confidence=0.8)
    >>> pooled = pool_statements([one], np.array([[True]]), np.ones(1), np.array([0.5, 0.5]))
    >>> pooled.probabilities.round(3).tolist()
    [[0.854, 0.146]]
    """
    covers, areas = np.ascontiguousarray(covers, bool), np.asarray(areas, float)
    prior = np.maximum(prior, _SMALLEST_PRIOR)
    refuse_too_many_cells(len(covers), _MOST_PROBABILITIES // len(prior))
    block_of, stated, alike = _tables(statements, len(prior))
    groups = group_classes(covers, block_of)
    refuse_too_many_cells(len(covers), _affordable_cells(covers, groups, stated))

    evidence = np.tile(_BASE_WEIGHT * prior, (len(covers), 1))
    if observed is not None:
        places = np.ravel_multi_index(observed, evidence.shape)
        evidence += np.bincount(places, minlength=evidence.size).reshape(evidence.shape)
    extent = np.array([areas[inside].sum() for inside in covers.T])
    trust = -np.log1p([-statement.confidence for statement in statements]) * (extent > 0)
    shares = evidence / evidence.sum(axis=1, keepdims=True)
    parts = [slice(at, at + _CELLS_A_TASK) for at in range(0, len(covers), _CELLS_A_TASK)]

    def pool_part(weights: np.ndarray, last_step: float, part: slice) -> np.ndarray:
        state = covers[part], block_of, evidence[part], shares[part]
        pool(*state, stated * weights[:, None], groups[part], last_step)
        return squared_errors(*state, stated, alike * weights, areas[part])

    weights = _FIRST_WEIGHT * trust
    for _ in range(_ROUNDS):
        squares = sum(run(partial(pool_part, weights, _ROUGH_STEP), parts))
        error = np.sqrt(np.divide(squares, extent, out=np.ones_like(extent), where=extent > 0))
        weights = np.minimum(trust * (1 - error) / error, _LARGEST_WEIGHT)
    list(run(partial(pool_part, weights, _FINE_STEP), parts))
    return Pooled(shares, shares / prior, weights)


def weights_alone(statements: Sequence[Statement], prior: np.ndarray) -> np.ndarray:
    """The weight that each statement would have with no other, and no counts."""
    count = len(statements)
    return pool_statements(statements, np.eye(count, dtype=bool), np.ones(count), prior).weights


def refuse_too_many_cells(cells: int, limit: int) -> None:
    if cells > limit:
        raise InputError(
            f"the rules overlap in more than {limit:,} different ways, too many to weigh; "
            "use fewer rules, or regions that overlap less"
        )


def _tables(
    statements: Sequence[Statement], n_classes: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each statement: each class's block, each block's probability, and who shares a block."""
    blocks = [statement.blocks(n_classes) for statement in statements]
    block_of = np.zeros((len(blocks), n_classes), np.int64)
    stated = np.zeros((len(blocks), max(map(len, blocks))))
    for i, own in enumerate(blocks):
        stated[i, : len(own)] = list(own.values())
        for b, members in enumerate(own):
            block_of[i, list(members)] = b
    alike = np.array([[not a.keys().isdisjoint(b) for b in blocks] for a in blocks])
    return block_of, stated, alike


def _affordable_cells(covers: np.ndarray, groups: np.ndarray, stated: np.ndarray) -> int:
    """How many cells like these can be pooled in about a minute."""
    size, depth = groups.max(axis=1) + 1.0, covers.sum(axis=1, dtype=float)
    newton_step = size**3 / 6 + depth * (size**2 + stated.shape[1])
    rest_of_round = depth * (depth + groups.shape[1]) + covers.shape[1]
    return int(_MOST_OPERATIONS / np.mean(newton_step + rest_of_round / 4))
