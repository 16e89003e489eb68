import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from rsindep.numerics.kmeans import k_means, nearest_centres


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(1, 60), st.integers(1, 12), st.integers(1, 4))
def test_each_centre_is_the_mean_of_a_cluster_that_is_not_empty(n, most, rounds):
    rng = np.random.default_rng(n)
    points = rng.integers(0, 4, (n, 2)) + 1e9
    centres, clusters = k_means(points, most, rng, rounds)
    assert len(centres) <= most
    means = [points[clusters == cluster].mean(axis=0) for cluster in range(len(centres))]
    np.testing.assert_allclose(centres, means, rtol=0, atol=1e-5)


def test_the_nearest_centre_is_that_of_brute_force():
    points, centres = np.split(np.random.default_rng(0).normal(size=(3300, 5)), [3000])
    np.testing.assert_array_equal(
        nearest_centres(points, centres), cdist(points, centres).argmin(1)
    )
