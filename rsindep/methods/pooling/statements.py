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
from functools import cached_property, partial

import numpy as np

from rsindep.errors import InputError
from rsindep.methods.pooling.cells import LANES, maximise

_BASE_WEIGHT = 2.0  # alpha: with two equal classes, the uniform prior
_FIRST_WEIGHT = 9.0  # what the weighing step gives for an error s of 0.1
# A fitted constant, not a limit on iterations: with more, the stronger of two opponents takes all.
_ROUNDS = 6
# A probability of 0 or 1 multiplies its weight in every round, until rounding drowns the others.
_LARGEST_WEIGHT = 1e7
_SMALLEST_PRIOR = 1e-9  # keeps the logarithm of a class with no prior finite
# Newton's method stops after a relative step this small, which leaves an error near its square.
_ROUGH_STEP, _FINE_STEP = 3e-3, 1e-5
# A task has this many batches of cells, or fewer if many class sets would outgrow the cache.
_BATCHES_A_TASK = 64
_TASK_VALUES = 2**15
_MOST_PROBABILITIES = 2**24  # of cells times classes: 128 MB for each table of them
_MOST_OPERATIONS = 4e9  # in one step over all cells; the whole pooling then takes about a minute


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
    run: Callable[..., Iterable[np.ndarray]] = map,
) -> Pooled:
    """Pool over cells. `covers` is boolean (cells, statements).

    `observed` holds the cell and the class of each point of a random sample. A statement that
    covers no area gets no weight. `run` is a `map`, which may use threads.

    >>> one = Statement(sets=[[0]], probabilities=[0.9], confidence=0.8)
    >>> pooled = pool_statements([one], np.array([[True]]), np.ones(1), np.array([0.5, 0.5]))
    >>> pooled.probabilities.round(3).tolist()
    [[0.854, 0.146]]
    """
    covers, areas = np.asarray(covers, bool), np.asarray(areas, float)
    prior = np.maximum(prior, _SMALLEST_PRIOR)
    blocks = _ClassGroups.of(statements, len(prior))
    refuse_too_many_cells(len(covers), blocks.most_cells(covers))
    evidence = np.tile(_BASE_WEIGHT * prior, (len(covers), 1))
    if observed is not None:
        np.add.at(evidence, observed, 1)
    size = LANES * min(_BATCHES_A_TASK, _TASK_VALUES // len(blocks.owners) + 1)
    parts = [slice(at, at + size) for at in range(0, len(covers), size)]
    tasks = [_Cells(blocks, covers[at], areas[at], evidence[at]) for at in parts]

    extent = np.sum([areas[at] @ covers[at] for at in parts], axis=0)
    trust = -np.log1p([-statement.confidence for statement in statements]) * (extent > 0)
    weights = _FIRST_WEIGHT * trust
    for _ in range(_ROUNDS):
        squares = sum(run(partial(_Cells.squared_errors, weights=weights), tasks))
        error = np.sqrt(np.divide(squares, extent, out=np.ones_like(extent), where=extent > 0))
        weights = np.minimum(trust * (1 - error) / error, _LARGEST_WEIGHT)
    shares = np.vstack(list(run(partial(_Cells.probabilities, weights=weights), tasks)))
    return Pooled(shares, shares / prior, weights)


def weights_alone(statements: Sequence[Statement], prior: np.ndarray) -> np.ndarray:
    """The weight that each statement would have with no other, and no counts."""
    cell = np.ones((1, 1), bool), np.ones(1)
    return np.concatenate([pool_statements([one], *cell, prior).weights for one in statements])


def refuse_too_many_cells(cells: int, limit: int) -> None:
    if cells > limit:
        raise InputError(
            f"the rules overlap in more than {limit:,} different ways, too many to weigh; "
            "use fewer rules, or regions that overlap less"
        )


@dataclass(frozen=True)
class _ClassGroups:
    """The statements' class sets, over groups of the classes that no statement tells apart.

    Within a group the maximum follows the evidence, so only groups are solved for. Statement i has
    group k in its block `block_of[i, k]`, and gives block b the probability `stated[i, b]`. In a
    list of all blocks, `owners` and `numbers` hold i and b. `alike` marks who shares a block.
    """

    group_of: np.ndarray
    block_of: np.ndarray
    stated: np.ndarray
    owners: np.ndarray
    numbers: np.ndarray
    alike: np.ndarray

    @classmethod
    def of(cls, statements: Sequence[Statement], n_classes: int) -> "_ClassGroups":
        blocks = [statement.blocks(n_classes) for statement in statements]
        block_of = np.zeros((len(blocks), n_classes), np.int64)
        stated = np.full((len(blocks), max(map(len, blocks))), -1.0)
        for i, shares in enumerate(blocks):
            stated[i, : len(shares)] = list(shares.values())
            for b, members in enumerate(shares):
                block_of[i, list(members)] = b
        block_of, group_of = np.unique(block_of, axis=1, return_inverse=True)
        owners, numbers = np.nonzero(stated >= 0)
        alike = np.array([[not a.keys().isdisjoint(b) for b in blocks] for a in blocks])
        return cls(group_of.ravel(), block_of.copy(), stated.clip(0), owners, numbers, alike)

    @cached_property
    def members(self) -> np.ndarray:
        """1 where a block holds a group."""
        return (self.block_of[self.owners] == self.numbers[:, None]).astype(float)

    def most_cells(self, covers: np.ndarray) -> int:
        """How many cells like these fit in memory, and can be pooled in about a minute."""
        groups, starts = self.block_of.shape[1], np.arange(0, len(covers), LANES)
        depth = np.logical_or.reduceat(covers, starts).sum() / len(starts)
        operations = groups**3 / 6 + depth * groups * (groups / 2 + 4) + 8 * len(self.owners)
        return min(int(_MOST_OPERATIONS / operations), _MOST_PROBABILITIES // len(self.group_of))


class _Cells:
    """Some cells, with their latest solution, from which the next one starts."""

    def __init__(
        self, blocks: _ClassGroups, covers: np.ndarray, areas: np.ndarray, evidence: np.ndarray
    ) -> None:
        self.blocks, self.covers, self.areas, self.evidence = blocks, covers, areas, evidence
        self._base = _in_lanes(self._grouped_evidence())
        self._inside = _in_lanes(covers)
        self._shares = self._base / self._base.sum(axis=1, keepdims=True)

    def squared_errors(self, weights: np.ndarray) -> np.ndarray:
        """Pool, and return each statement's s^2 times its area among these cells."""
        blocks, owners = self.blocks, self.blocks.owners
        q = self._pooled(weights, _ROUGH_STEP) @ blocks.members.T
        support = self.evidence.sum(axis=1)[:, None] + self.covers @ (blocks.alike * weights).T
        squares = (q - blocks.stated[owners, blocks.numbers]) ** 2
        squares += np.abs(q * (1 - q)) / (support + 1)[:, owners]
        return np.bincount(owners, self.areas @ (squares * self.covers[:, owners])) / 2

    def probabilities(self, weights: np.ndarray) -> np.ndarray:
        gains = self._pooled(weights, _FINE_STEP) / self._grouped_evidence()
        return self.evidence * gains[:, self.blocks.group_of]

    def _pooled(self, weights: np.ndarray, last_step: float) -> np.ndarray:
        votes = self.blocks.stated * weights[:, None]
        maximise(self._shares, self._base, self._inside, self.blocks.block_of, votes, last_step)
        return self._shares.transpose(0, 2, 1).reshape(-1, self._base.shape[1])[: len(self.areas)]

    def _grouped_evidence(self) -> np.ndarray:
        return self.evidence @ np.eye(self.blocks.block_of.shape[1])[self.blocks.group_of]


def _in_lanes(rows: np.ndarray) -> np.ndarray:
    """(cells, n) as (batches, n, LANES), filled up with copies of the last cell."""
    padded = np.pad(rows, ((0, -len(rows) % LANES), (0, 0)), "edge")
    return padded.reshape(-1, LANES, rows.shape[1]).transpose(0, 2, 1).copy()
