"""The pooling of statements, against the paper's examples, an exact model and a plain loop."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rsindep.errors import InputError
from rsindep.methods.pooling.statements import Statement, pool_statements, weights_alone

LIKELY, UNLIKELY = Statement([[0]], [0.9], 0.8), Statement([[0]], [0.1], 0.8)
# The statements, which of them cover each cell, and the first class's probability in the paper,
# under the tolerance model, and as pooled.
EXAMPLES = [
    ([LIKELY], [[1]], [0.86], [0.860], [0.85422]),
    ([LIKELY, LIKELY], [[1, 1]], [0.89], [0.891], [0.89158]),
    (
        [LIKELY, UNLIKELY, LIKELY],
        [[1, 0, 0], [1, 1, 0], [0, 1, 1], [0, 0, 1]],
        [0.80, 0.72, 0.72, 0.80],
        [0.795, 0.725, 0.725, 0.795],
        [0.79705, 0.71801, 0.71801, 0.79705],
    ),
]


def pooled(statements, covers, classes=2, observed=None):
    prior = np.full(classes, 1 / classes)
    return pool_statements(statements, np.array(covers), np.ones(len(covers)), prior, observed)


def tolerance_model(statements, covers, steps=50):
    """Exact Bayes for two classes, on a grid: each expert is within an exponential tolerance."""
    g = np.ix_(*[(np.arange(steps) + 0.5) / steps] * len(covers))
    posterior = 1.0
    for statement, region in zip(statements, np.transpose(covers), strict=True):
        distance = 0.0
        for cell in np.flatnonzero(region):
            distance = np.maximum(distance, np.abs(g[cell] - statement.probabilities[0]))
        posterior = posterior * (1 - statement.confidence) ** (distance / 0.15)
    return [(posterior * own).sum() / posterior.sum() for own in g]


def plain_pool(statements, covers, areas, prior, counts):
    """The fixed-point iteration, one statement and block at a time."""
    blocks = [statement.blocks(len(prior)) for statement in statements]
    trust = -np.log([1 - statement.confidence for statement in statements])
    evidence, weights = 2 * prior + counts, 9 * trust
    g = np.tile(prior, (len(covers), 1))
    for last in [False] * 6 + [True]:
        change = 1
        while change > 1e-11:
            new = evidence.copy()
            for i, own in enumerate(blocks):
                for members, beta in own.items():
                    part = g * np.isin(range(len(prior)), list(members))
                    new += covers[:, [i]] * weights[i] * beta * part / part.sum(1, keepdims=True)
            new /= (evidence.sum(axis=1) + covers @ weights)[:, None]
            change, g = np.abs(new - g).max(), new
        if last:
            return g, weights
        errors = []
        for i, own in enumerate(blocks):
            alike = [bool(set(own) & set(other)) for other in blocks]
            size = evidence.sum(axis=1) + covers @ (weights * alike)
            q = np.array([g[:, list(members)].sum(axis=1) for members in own])
            beta = np.array(list(own.values()))[:, None]
            squares = ((q - beta) ** 2 + q * (1 - q) / (size + 1)).sum(axis=0) / 2
            errors.append(np.average(squares, weights=areas * covers[:, i]) ** 0.5)
        weights = trust * (1 - np.array(errors)) / errors


def random_problem(seed):
    rng = np.random.default_rng(seed)
    classes, count, cells = rng.integers(2, 7), rng.integers(1, 5), rng.integers(1, 6)
    statements = []
    for _ in range(count):
        cuts = np.unique(rng.integers(1, classes, 2))
        sets = [part.tolist() for part in np.split(rng.permutation(classes), cuts)[:-1]]
        shares = rng.dirichlet(np.full(len(sets) + 1, 3))[:-1]
        statements.append(Statement(sets, shares.tolist(), rng.uniform(0.1, 0.85)))
    covers = rng.random((cells, count)) < 0.6
    covers[0] |= ~covers.any(axis=0)
    return statements, covers, rng.uniform(1, 9, cells), rng.dirichlet(np.full(classes, 3))


@pytest.mark.parametrize(("statements", "covers", "paper", "exact", "ours"), EXAMPLES)
def test_the_papers_examples(statements, covers, paper, exact, ours):
    found = pooled(statements, covers).probabilities[:, 0]
    reference = tolerance_model(statements, covers)
    assert found == pytest.approx(ours, abs=1e-4)
    assert reference == pytest.approx(exact, abs=0.002)
    assert found == pytest.approx(paper, abs=0.01)
    assert reference == pytest.approx(paper, abs=0.01)
    assert found == pytest.approx(reference, abs=0.01)


def test_five_classes():
    first, second = Statement([[0]], [0.8], 0.7), Statement([[1]], [0.01], 0.9)
    alone, both = pooled([first], [[1]], 5), pooled([first, second], [[1, 1]], 5)
    assert alone.probabilities[0] == pytest.approx([0.5267, *[0.1183] * 4], abs=1e-4)
    assert both.probabilities[0] == pytest.approx([0.6283, 0.0108, *[0.1203] * 3], abs=1e-4)


def test_counts_against_a_statement_in_one_cell_weaken_it_in_the_other():
    result = pooled([LIKELY], [[1], [1]], observed=(np.zeros(10, int), np.ones(10, int)))
    assert result.probabilities[:, 0] == pytest.approx([0.1544, 0.6455], abs=1e-4)
    assert result.weights[0] < 0.1 * weights_alone([LIKELY], np.array([0.5, 0.5]))[0]


@pytest.mark.parametrize(
    ("confidence", "share"), [(0, 0.5), (0.3, 0.58), (0.5, 0.67), (0.7, 0.81), (0.9, 0.88)]
)
def test_what_confidence_does(confidence, share):
    found = pooled([Statement([[0]], [0.9], confidence)], [[1]]).probabilities[0, 0]
    assert found == pytest.approx(share, abs=0.005 if confidence else 1e-12)


@given(st.integers(0, 10**6))
def test_equals_the_plain_iteration(seed):
    statements, covers, areas, prior = random_problem(seed)
    counts = np.random.default_rng(seed).poisson(0.7, (len(covers), len(prior)))
    observed = tuple(np.repeat(index.ravel(), counts.ravel()) for index in np.indices(counts.shape))
    result = pool_statements(statements, covers, areas, prior, observed)
    shares, weights = plain_pool(statements, covers, areas, prior, counts)
    assert result.probabilities == pytest.approx(shares, abs=2e-5)
    assert result.weights == pytest.approx(weights, rel=1e-3)


@given(st.integers(0, 10**6))
def test_splitting_cells_and_reordering_statements_change_nothing(seed):
    statements, covers, areas, prior = random_problem(seed)
    whole = pool_statements(statements, covers, areas, prior)
    copies = 900  # more cells than one task takes
    split = pool_statements(
        statements[::-1], np.tile(covers[:, ::-1], (copies, 1)), np.tile(areas, copies), prior
    )
    assert split.probabilities[-len(covers) :] == pytest.approx(whole.probabilities, abs=1e-8)
    assert whole.probabilities.sum(axis=1) == pytest.approx(1, abs=1e-8)


def test_a_statement_that_covers_nothing_has_no_weight():
    result = pooled([LIKELY, UNLIKELY], [[1, 0], [0, 0]])
    assert result.weights[1] == 0
    assert result.probabilities[:, 0] == pytest.approx([0.85422, 0.5], abs=1e-4)


@pytest.mark.parametrize("confidence", [0.99, 1 - 1e-16])
def test_ruling_a_class_out_with_near_certainty_leaves_the_others_in_proportion(confidence):
    never = [Statement([[0]], [0], confidence)] * 3
    soft = Statement([[1]], [0.6], 0.8)
    prior = np.array([1e-6, 0.2, 0.2, 0.6 - 1e-6])
    alone = pool_statements([soft], np.ones((1, 1)), np.ones(1), prior).probabilities[0]
    both = pool_statements([soft, *never], np.ones((1, 4)), np.ones(1), prior).probabilities[0]
    assert both[0] < 1e-12
    assert both[1:] == pytest.approx(alone[1:], abs=1e-4)


def test_a_class_with_no_prior_gives_finite_factors():
    result = pool_statements([LIKELY], np.ones((1, 1)), np.ones(1), np.array([0, 0.5, 0.5]))
    assert np.isfinite(result.factors).all()
    assert result.probabilities.sum() == pytest.approx(1)


@pytest.mark.parametrize(("cells", "classes"), [(200_000, 100), (2_000, 250)])
def test_too_much_work_is_refused(cells, classes):
    statements = [Statement([[k]], [0.1], 0.8) for k in range(min(classes, 10**6 // cells))]
    with pytest.raises(InputError, match="too many to weigh"):
        pooled(statements, np.ones((cells, len(statements)), bool), classes)
