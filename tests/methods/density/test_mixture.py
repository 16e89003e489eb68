import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

from rsindep.errors import InputError
from rsindep.methods.density.mixture import log_mixture
from rsindep.numerics.jit import compiled
from rsindep.numerics.lanes import exp, load, log, store
from rsindep.numerics.tiles import from_tiles, to_tiles


@given(st.integers(1, 5), st.integers(1, 20), st.integers(1, 150), st.sampled_from([1, 1e4]))
def test_equals_brute_force_near_and_far(p, n, m, reach):
    rng = np.random.default_rng([p, n, m])
    centres, roots = rng.normal(1e5, 1, (n, p)), rng.normal(size=(n, p, p + 2))
    covariances, log_weights = roots @ roots.swapaxes(1, 2), np.log(rng.dirichlet(np.ones(n)))
    queries = rng.normal(1e5, reach, (m, p))
    kernels = map(multivariate_normal, centres, covariances)
    terms = np.reshape([kernel.logpdf(queries) for kernel in kernels], (n, m))
    found = log_mixture(queries, centres, covariances, log_weights)
    expected = logsumexp(terms + log_weights[:, None], axis=0)
    np.testing.assert_allclose(found, expected, rtol=1e-10, atol=1e-10)


def test_one_covariance_serves_all_and_zero_weights_drop_out():
    queries, centres = np.split(np.random.default_rng(0).normal(size=(10, 2)), 2)
    weights = np.array([-np.inf, -np.inf, 0, -np.inf, -np.inf])
    found = log_mixture(queries, centres, np.eye(2), weights)
    np.testing.assert_allclose(found, multivariate_normal(centres[2]).logpdf(queries))


def test_no_queries_give_no_values():
    assert log_mixture(np.empty((0, 2)), np.eye(2), np.eye(2)).shape == (0,)


def test_shapes_that_disagree_are_refused():
    with pytest.raises(InputError):
        log_mixture(np.zeros((3, 3)), np.eye(2), np.eye(2))


@compiled
def exp_and_log(tiles):
    for tile in range(len(tiles)):
        store(tiles, tile, 0, exp(load(tiles, tile, 0)))
        store(tiles, tile, 1, log(load(tiles, tile, 1)))


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-6), (np.float64, 1e-14)])
def test_vector_exp_and_log(dtype, tolerance):
    values = np.array([np.linspace(-20, 0, 1000), np.geomspace(1e-30, 1e30, 1000)], dtype)
    tiles = to_tiles(values).astype(dtype)
    exp_and_log(tiles)
    exact = values.astype(float)
    expected = [np.exp(exact[0]), np.log(exact[1])]
    np.testing.assert_allclose(from_tiles(tiles, 1000), expected, rtol=tolerance)
