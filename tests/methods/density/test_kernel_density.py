import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp
from scipy.stats import kstest, norm
from sklearn.utils.estimator_checks import parametrize_with_checks

from rsindep.errors import InputError
from rsindep.methods.density.estimator import KERNELS, KernelDensity


@parametrize_with_checks([KernelDensity(kernel) for kernel in KERNELS])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@given(st.integers(1, 1500), st.integers(1, 4), st.integers(0, 6), st.integers(0, 99))
def test_product_kernels_equal_brute_force_also_in_far_tails(n, features, decimals, seed):
    rng = np.random.default_rng(seed)
    points, widths = rng.normal(size=(n, features)).round(decimals), rng.uniform(0.1, 3, features)
    queries = rng.normal(size=(60, features)) * np.geomspace(0.1, 1e4, 60)[:, None]
    u = (queries[:, None] - points) / widths

    gaussian = logsumexp(norm.logpdf(u).sum(axis=2), axis=1) - np.log(n * widths.prod())
    found = KernelDensity("gaussian", widths).fit(points).score_samples(queries)
    np.testing.assert_allclose(found, gaussian, rtol=1e-11, atol=1e-11)

    epanechnikov = (0.75 * np.maximum(1 - u * u, 0) / widths).prod(axis=2).mean(axis=1)
    found = KernelDensity("epanechnikov", widths).fit(points).score_samples(queries)
    np.testing.assert_allclose(np.exp(found), epanechnikov, rtol=1e-9)


def test_adaptive_kernel_on_known_points():
    points = [(0, 0), (1, 1.2), (2, 1.9), (3.1, 3.3), (4, 6), (5.2, 11)]
    density = KernelDensity("adaptive", bandwidth=1, min_neighbours=3).fit(points)
    assert density.score([[2, 2]]) == pytest.approx(-1.9029438139, abs=1e-9)


@pytest.mark.parametrize("kernel", ["epanechnikov", "gaussian"])
@pytest.mark.parametrize("prepare", [np.asarray, np.rint])
def test_default_bandwidth_recovers_a_normal_density(kernel, prepare):
    rng, scale = np.random.default_rng(0), np.array([8.0, 500.0])
    density = KernelDensity(kernel).fit(prepare(rng.normal(size=(3000, 2)) * scale))
    queries = rng.uniform(-1.5, 1.5, (300, 2)) * scale
    truth = norm.logpdf(queries, scale=scale).sum(axis=1)
    assert np.abs(density.score_samples(queries) - truth).mean() < 0.12


def test_tuned_adaptive_kernels_are_close_to_a_normal_density_where_published_ones_are_not():
    points, queries = np.random.default_rng(0).normal(size=(2, 3000, 2))
    truth = norm.logpdf(queries).sum()
    tuned, published = (KernelDensity("adaptive", h).fit(points).score(queries) for h in (None, 1))
    assert (truth - tuned) / 3000 < 0.05 < (truth - published) / 3000


def test_adaptive_kernels_beat_fixed_ones_on_a_thin_curve():
    rng = np.random.default_rng(0)
    angle = rng.uniform(0, 2 * np.pi, 1000)
    ring = np.column_stack([np.cos(angle), np.sin(angle)]) + rng.normal(0, 0.003, (1000, 2))
    adaptive, fixed = (
        KernelDensity(kernel).fit(ring[:500]).score(ring[500:]) / 500
        for kernel in ("adaptive", "gaussian")
    )
    assert adaptive > fixed + 0.3


@pytest.mark.parametrize("kernel", KERNELS)
def test_samples_follow_the_density(kernel):
    density = KernelDensity(kernel, bandwidth=2).fit([[0.0], [1.0], [1.0], [3.0], [9.0]])
    grid = np.linspace(-60, 60, 60_001)
    cumulative = np.cumsum(np.exp(density.score_samples(grid[:, None]))) * 0.002
    assert cumulative[-1] == pytest.approx(1, abs=1e-4)
    drawn = density.sample(5000, random_state=0)[:, 0]
    assert kstest(drawn, lambda x: np.interp(x, grid, cumulative)).pvalue > 0.01


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_constant_feature_is_a_point_mass(kernel):
    x = np.random.default_rng(0).normal(size=(200, 1))
    density = KernelDensity(kernel).fit(np.column_stack([x, np.full(200, 7)]))
    expected = [KernelDensity(kernel).fit(x).score([[0.5]]), -np.inf]
    np.testing.assert_allclose(density.score_samples([[0.5, 7], [0.5, 8]]), expected)
    assert (density.sample(5, random_state=0)[:, 1] == 7).all()


@pytest.mark.parametrize("kernel", KERNELS)
def test_collinear_features_have_a_finite_density(kernel):
    points = np.random.default_rng(0).normal(size=(200, 1)) * [1, 2]
    assert np.isfinite(KernelDensity(kernel).fit(points).score(points))


@pytest.mark.parametrize(
    "options", [{"kernel": "box"}, {"bandwidth": 0}, {"bandwidth": "scott"}, {"bandwidth": [1] * 3}]
)
def test_bad_options_are_refused(options):
    with pytest.raises(InputError):
        KernelDensity(**options).fit(np.eye(2))
