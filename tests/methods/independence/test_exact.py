import pickle
from dataclasses import astuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rsindep.errors import InputError
from rsindep.methods.independence.exact import MAX_EXACT_PIXELS, exact_ratio


def correlated(n, bands, r=0.7, seed=0):
    covariance = r + (1 - r) * np.eye(bands)
    return np.random.default_rng(seed).multivariate_normal(np.zeros(bands), covariance, n)


def brute_force(values, c):
    n, h = len(values), c * values.std(axis=0, ddof=1)
    kernels = 0.75 * np.maximum(1 - ((values[:, None] - values) / h) ** 2, 0) / h
    kernels[np.arange(n), np.arange(n)] = 0
    joint = kernels.prod(axis=2).sum(axis=1) / (n - 1)
    product = (kernels.sum(axis=1) / (n - 1)).prod(axis=1)
    kept = joint > 0
    information = np.log(joint[kept] / product[kept]).mean() if kept.any() else np.nan
    return np.mean(joint > product * (1 + 1e-12)), information, c, n - kept.sum()


@given(
    n=st.integers(2, 200),
    bands=st.integers(2, 6),
    c=st.floats(0.05, 4),
    rounded=st.booleans(),
    seed=st.integers(0, 99),
)
def test_equals_brute_force(n, bands, c, rounded, seed):
    values = correlated(n, bands, seed=seed) * 4 + 1000
    if rounded:
        values = np.rint(values)
        values[0] = values.max() + 1
    np.testing.assert_allclose(astuple(exact_ratio(values, c)), brute_force(values, c), atol=1e-9)


@pytest.mark.parametrize(("n", "bands", "c"), [(1500, 2, 3.0), (300, 32, 2.5)])
def test_equals_brute_force_across_tiles_and_many_bands(n, bands, c):
    values = correlated(n, bands)
    np.testing.assert_allclose(astuple(exact_ratio(values, c)), brute_force(values, c), atol=1e-9)


def test_meets_the_gaussian_oracle():
    ratio = exact_ratio(correlated(20_000, 2, r=0.806))
    assert ratio.rho1 == pytest.approx(0.834, abs=0.02)
    assert ratio.mutual_information == pytest.approx(-np.log(1 - 0.806**2) / 2, abs=0.03)


def test_a_binary_band_against_itself_gives_ln_2():
    band = np.random.default_rng(0).integers(2, size=5000)
    ratio = exact_ratio(np.column_stack([band, band]))
    assert ratio.mutual_information == pytest.approx(np.log(2), abs=0.005)


@pytest.mark.parametrize(("n", "bands"), [(3000, 2), (3000, 3), (6000, 8)])
@pytest.mark.parametrize("prepare", [np.asarray, np.rint, lambda v: v.argsort(0).argsort(0)])
def test_order_of_rows_and_bands_does_not_matter(n, bands, prepare):
    values = prepare(correlated(n, bands) * 9)
    shuffled = np.random.default_rng(1).permutation(values)[:, ::-1]
    assert astuple(exact_ratio(shuffled)) == pytest.approx(astuple(exact_ratio(values)), abs=1e-12)


@pytest.mark.parametrize("scale", [1e-200, 2.75e-5, 1e200])
def test_units_do_not_matter(scale):
    values = np.rint(correlated(2000, 2) * 15)
    scaled = exact_ratio(values * [scale, 1])
    assert astuple(scaled) == pytest.approx(astuple(exact_ratio(values)), abs=1e-9)


@pytest.mark.parametrize("bands", [2, 3])
def test_blocks_can_run_elsewhere_and_in_any_order(bands):
    def remotely(function, shared, items):
        assert 4 <= len(items) <= 16
        function, shared, items = pickle.loads(pickle.dumps((function, shared, items)))
        return [function(shared, item) for item in reversed(items)][::-1]

    values = correlated(800, bands)
    assert exact_ratio(values, run=remotely) == exact_ratio(values)


def test_one_tight_cover_does_not_isolate_the_other_pixels():
    values = correlated(3000, 7, r=0.9)
    values[:600] = values[:600] * 0.02 - 2
    ratio = exact_ratio(values)
    assert ratio.isolated < 0.08 * len(values)
    assert ratio.rho1 > 0.9


@given(st.integers(2, 30), st.integers(2, 4), st.integers(2, 50), st.integers(0, 99))
def test_tiny_tied_samples_get_a_bandwidth(n, bands, levels, seed):
    values = np.random.default_rng(seed).integers(levels, size=(n, bands))
    values[0] = levels
    ratio = exact_ratio(values)
    assert 0 < ratio.bandwidth < 20
    assert np.isfinite(ratio.mutual_information)


@pytest.mark.parametrize(
    ("values", "bandwidth", "message"),
    [
        (np.ones((1, 2)), None, "at least 2"),
        (np.array([[1, 2], [1, 3]]), None, "constant"),
        (np.array([[1, 2], [np.nan, 3]]), None, "finite"),
        (np.eye(2), 0, "positive"),
        (np.eye(2), np.nan, "positive"),
        (np.eye(33), None, "limit is 32"),
        (np.ones((MAX_EXACT_PIXELS + 1, 2)), None, "limit"),
    ],
)
def test_bad_input_is_refused(values, bandwidth, message):
    with pytest.raises(InputError, match=message):
        exact_ratio(values, bandwidth)
