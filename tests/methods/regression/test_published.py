"""The methods against worked values, brute force and the papers' simulations."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from rsindep.methods.density.adaptive import adaptive_covariances
from rsindep.methods.density.mixture import log_mixture
from rsindep.methods.regression.blend import Blend
from rsindep.methods.regression.estimator import KernelRegressor
from rsindep.methods.regression.mode import ConditionalMode
from rsindep.methods.regression.support_points import Planes
from rsindep.numerics.tiles import from_tiles, to_tiles


def apply(predictor, rows):
    return from_tiles(predictor.predict_tiles(to_tiles(rows.T)), len(rows)).T


def rmse(regressor, x, y, test_x, truth):
    return np.sqrt(np.mean((regressor.fit(x, y).predict(test_x) - truth) ** 2))


@given(st.integers(1, 100), st.integers(1, 5), st.integers(1, 3), st.floats(0.02, 5))
def test_a_blend_equals_brute_force(kernels, bands, targets, bandwidth):
    draw = np.random.default_rng(kernels).standard_normal
    axes, centres, log_weights = draw((2, bands)), draw((kernels, 2)), draw(kernels)
    heights, slopes = draw((kernels, targets)), draw((kernels, targets, 2))
    blend = Blend(axes, centres, bandwidth, log_weights, heights, slopes, draw((targets, bands)))
    x = draw((70, bands)) * 5
    z = x @ axes.T
    weights = softmax(log_weights - ((z[:, None] - centres) ** 2).sum(2) / 2 / bandwidth**2, axis=1)
    planes = heights + np.einsum("ktd,nd->nkt", slopes, z)
    expected = x @ blend.trend.T + np.einsum("nk,nkt->nt", weights, planes)
    np.testing.assert_allclose(apply(blend, x), expected, atol=1e-8)


def test_nadaraya_watson_equals_brute_force():
    rng = np.random.default_rng(0)
    x, y, queries = rng.normal(size=(400, 3)) * [1, 9, 90], rng.normal(size=400), rng.random((9, 3))
    u = (queries[:, None] - x) / (0.4 * x.std(axis=0, ddof=1))
    found = KernelRegressor("nadaraya-watson", bandwidth=0.4).fit(x, y).predict(queries)
    np.testing.assert_allclose(found, softmax(-(u**2).sum(axis=2) / 2, axis=1) @ y, atol=1e-12)


@pytest.mark.parametrize(("width", "expected"), [(np.inf, 5.4810111383), (2, 5.5261898056)])
def test_support_points_worked_example(width, expected):
    planes = Planes(np.arange(4.0)[:, None], np.array([[1.0], [2], [5], [10]]))
    assert planes.slopes[:2].ravel() == pytest.approx([18 / 7, 10 / 3])
    assert planes.misfits[:2] == pytest.approx([38 / 21, 22 / 9])
    found = apply(planes.blend(np.arange(2), 1.0, width), np.array([[2.0]]))
    assert found.item() == pytest.approx(expected, abs=1e-9)


@given(st.integers(6, 30), st.integers(1, 4))
def test_each_plane_is_the_least_squares_plane_through_its_point(n, bands):
    draw = np.random.default_rng(n).standard_normal
    x, y = draw((n, bands)), draw((n, 2))
    planes = Planes(x, y)
    for i in range(n):
        slopes, squares, *_ = np.linalg.lstsq(x - x[i], y - y[i])
        np.testing.assert_allclose(planes.slopes[i], slopes.T, atol=1e-9)
        assert planes.misfits[i] == pytest.approx(squares.mean() / (n - 1))


@pytest.mark.parametrize("relative", [False, True])
def test_supports_are_chosen_greedily_until_the_error_is_small(relative):
    x = np.random.default_rng(0).random((60, 2)) * 3
    y = 1 + x[:, :1] * x[:, 1:]
    planes, sizes = Planes(x, y), y if relative else np.ones_like(y)
    expected = [planes.misfits.argmin()]
    while True:
        others = np.setdiff1d(np.arange(60), expected)
        blends = [planes.blend(np.array(expected), c, np.inf) for c in np.geomspace(0.05, 5, 25)]
        errors = min(((np.abs(apply(b, x) - y) / sizes)[others] for b in blends), key=np.mean)
        if errors.mean() < 0.08:
            break
        expected.append(others[errors.argmax()])
    assert 3 < len(expected) < 40
    assert planes.choose(40, 0.08, sizes, seed=0).tolist() == expected
    assert planes.choose(3, 0.08, sizes, seed=0).tolist() == expected[:3]


def test_support_points_beat_the_plain_mean_on_a_strong_trend():
    def truth(x):
        return 5 + x @ [2, -3, 2] + 2 * x[:, 0] * x[:, 1]

    regressors = [
        KernelRegressor("support-points", max_supports=20, relative_error=True),
        KernelRegressor("support-points", max_supports=100),
        KernelRegressor("nadaraya-watson"),
        KernelRegressor("local-linear"),
    ]
    errors = []
    for rng in map(np.random.default_rng, range(10)):
        x, test_x = rng.random((2, 100, 3))
        y = truth(x) + rng.normal(0, 0.05, 100)
        errors.append([rmse(r, x, y, test_x, truth(test_x)) for r in regressors])
    twenty, every, plain, local = np.mean(errors, axis=0)
    assert twenty < min(0.09, plain / 2)
    assert [every, plain, local] == pytest.approx([0.055, 0.239, 0.032], rel=0.25)


# RMSE of the published mode, the mean with h = n^-0.3, and the tuned mean, from an independent
# prototype. The paper's own table does not reproduce.
FORECASTS = [
    (np.exp, 25, [0.155, 0.521, 0.189]),
    (np.exp, 50, [0.141, 0.411, 0.144]),
    (np.exp, 100, [0.121, 0.325, 0.120]),
    (np.exp, 200, [0.112, 0.235, 0.108]),
    (np.exp, 400, [0.114, 0.200, 0.106]),
    (lambda z: np.sin(np.pi * z), 25, [0.246, 0.357, 0.157]),
    (lambda z: np.sin(np.pi * z), 50, [0.149, 0.298, 0.128]),
    (lambda z: np.sin(np.pi * z), 100, [0.134, 0.238, 0.113]),
    (lambda z: np.sin(np.pi * z), 200, [0.132, 0.190, 0.106]),
    (lambda z: np.sin(np.pi * z), 400, [0.131, 0.162, 0.104]),
]


@pytest.mark.parametrize(("curve", "n", "expected"), FORECASTS)
def test_forecasting_simulation(curve, n, expected):
    errors = []
    for rng in map(np.random.default_rng, range(20)):
        z = rng.uniform(0, 2, (n + 200, 1))
        x = curve(z[:, 0]) + rng.normal(0, 0.1, n + 200)
        regressors = [
            KernelRegressor("mode", bandwidth=1, min_neighbours=5),
            KernelRegressor("nadaraya-watson", bandwidth=n**-0.3 / z[:n].std(ddof=1)),
            KernelRegressor("nadaraya-watson"),
        ]
        errors.append([rmse(r, z[:n], x[:n], z[n:], x[n:]) for r in regressors])
    mode, fixed, tuned = np.mean(errors, axis=0)
    assert [mode, fixed, tuned] == pytest.approx(expected, rel=0.25)
    assert mode < fixed


@pytest.mark.parametrize("bandwidth", [1, 4])
def test_the_mode_is_the_highest_point_of_a_dense_grid(bandwidth):
    rng = np.random.default_rng(0)
    z = rng.uniform(0, 2, 150)
    points = np.column_stack([z, np.sin(np.pi * z) + rng.normal(0, 0.2, 150)])
    covariances, queries = adaptive_covariances(points), rng.uniform(0, 2, (50, 1))
    modes = apply(ConditionalMode(points, covariances, 1, bandwidth), queries)
    reached = []
    for query, mode in zip(queries[:, 0], modes[:, 0], strict=True):
        line = np.column_stack([np.full(2001, query), [mode, *np.linspace(-2, 2, 2000)]])
        densities = log_mixture(line, points, bandwidth**2 * covariances)
        reached.append(densities[0] > densities.max() - 1e-3)
    assert np.mean(reached) >= 0.91


@pytest.mark.parametrize("targets", [1, 2])
@pytest.mark.parametrize("bands", [1, 3])
def test_the_mode_lies_on_a_branch_where_the_mean_lies_between(bands, targets):
    rng, gap = np.random.default_rng(0), np.array([1.0, -3.0])[:targets]
    x, queries = rng.random((600, bands)), rng.uniform(0.1, 0.9, (200, bands))
    y = x[:, :1] + rng.choice([-1, 1], (600, 1)) * gap + rng.normal(0, 0.05, (600, targets))

    def off_branch(method):
        offsets = KernelRegressor(method).fit(x, y).predict(queries) - queries[:, :1]
        return np.minimum(*(np.abs(offsets - side * gap).max(axis=1) for side in (-1, 1)))

    assert np.quantile(off_branch("mode"), 0.95) < 0.15
    assert np.median(off_branch("auto")) > 0.7
