import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from rsindep.errors import InputError
from rsindep.methods.density.adaptive import adaptive_covariances, reference_bandwidth
from rsindep.methods.density.mixture import log_mixture


def slow_covariance(points, i, fewest, most):
    order = np.argsort(np.linalg.norm(points - points[i], axis=1))[1:]
    shapes = {k: np.cov(points[order[:k]].T) for k in range(fewest, most + 1)}
    k = min(shapes, key=lambda k: np.linalg.det(shapes[k]) / np.diag(shapes[k]).prod())
    return reference_bandwidth(k, points.shape[1]) ** 2 * shapes[k]


def test_worked_example():
    points = np.array([(0, 0), (1, 1.2), (2, 1.9), (3.1, 3.3), (4, 6), (5.2, 11)])
    found = log_mixture(np.array([[2.0, 2.0]]), points, adaptive_covariances(points, 3))
    assert found[0] == pytest.approx(-1.9029438139, abs=1e-9)


@pytest.mark.parametrize(("given", "meant"), [((), (8, 32)), ((4, 1000), (4, 59))])
def test_equals_the_definition(given, meant):
    points = np.random.default_rng(0).normal(size=(60, 3))
    expected = [slow_covariance(points, i, *meant) for i in range(60)]
    np.testing.assert_allclose(adaptive_covariances(points, *given), expected, atol=1e-12)


@given(
    arrays(np.int8, st.tuples(st.integers(1, 30), st.integers(1, 4)), elements=st.integers(0, 3))
)
def test_ties_and_collinear_columns_stay_positive_definite(values):
    points = np.column_stack([values, values[:, 0] * 2.0])
    assert np.linalg.eigvalsh(adaptive_covariances(points)).min() > 0


def test_repeating_the_points_changes_no_kernel():
    points = np.random.default_rng(1).normal(size=(40, 2))
    repeated = adaptive_covariances(np.tile(points, (5, 1)))
    np.testing.assert_array_equal(repeated[:40], adaptive_covariances(points))


@pytest.mark.parametrize("arguments", [([[np.nan]],), ([],), (np.eye(5), 1), (np.eye(5), 4, 3)])
def test_bad_input_is_refused(arguments):
    with pytest.raises(InputError):
        adaptive_covariances(*arguments)
