from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, stats

from benchmarks import information as cases
from benchmarks import null_scenes as scenes
from rsindep.methods.independence.block_scores import (
    fitted_score,
    held_out_scores,
    merged,
    single_pixels,
    spatial_blocks,
)
from rsindep.methods.independence.pairs import PairSample
from rsindep.methods.independence.ranks import normal_scores
from tests.shared_data import needs_shared_data

seeds = st.integers(0, 10_000)


def mean_log_ratio(fitted, scored, spreads):
    table = np.histogram2d(*fitted, [np.arange(-1.5, 7)] * 2)[0]
    for axis, spread in enumerate(spreads):
        table = ndimage.correlate1d(table, [spread, 1 - 2 * spread, spread], axis, mode="constant")
    product = np.outer(table.sum(1), table.sum(0)) / table.sum()
    return np.log((table + 0.1) / (product + 0.1))[tuple(scored + 1)].mean()


@given(seeds, st.integers(32, 2000), st.sampled_from([(0.25, 0.25), (0.0, 0.25), (0.0, 0.0)]))
def test_block_scores_equal_refitting_without_each_block(seed, n, spreads):
    a, noise = np.random.default_rng(seed).integers(6, size=(2, n))
    pixels = np.array([a, (a + noise // 3) % 6], np.uint8)
    classes, categorical = np.arange(6, dtype=np.uint8), (not spreads[0], not spreads[1])
    cells = merged(single_pixels(*pixels), classes, classes)
    held_out, fitted = held_out_scores(cells, categorical), fitted_score(cells, categorical)
    assert fitted == pytest.approx(mean_log_ratio(pixels, pixels, spreads))
    for block, score in enumerate(held_out):
        inside = np.isin(np.arange(n), range(block * n // 16, (block + 1) * n // 16))
        expected = mean_log_ratio(pixels[:, ~inside], pixels[:, inside], spreads)
        assert score == pytest.approx(expected, abs=1e-9)


def test_blocks_are_compact():
    rows, columns = np.indices((40, 80)).reshape(2, -1)
    for block in spatial_blocks(rows, columns).reshape(16, -1):
        assert (np.ptp(rows[block]), np.ptp(columns[block])) == (9, 19)


def test_normal_scores_are_the_means_of_a_truncated_normal():
    shares = np.array([0.001, 0.2, 0.5, 0.299])
    bounds = stats.norm.ppf(np.r_[0, shares.cumsum()].clip(0, 1))
    expected = stats.truncnorm.mean(bounds[:-1], bounds[1:])
    np.testing.assert_allclose(normal_scores(shares), expected, atol=1e-3)


@pytest.mark.parametrize(("sigma", "r"), [(None, 0.9), (0, 0.5), (4, 0), (4, 0.9)])
def test_gaussian_pairs_are_measured_within_their_intervals(sigma, r):
    truth = -np.log(1 - r * r) / 2
    make = partial(cases.gaussian_pair, sigma=sigma, r=r)
    mean, low, high, covered, nonlinear = cases.measured(make, truth, 30)
    assert mean == pytest.approx(truth, rel=0.05, abs=0.02)
    assert covered >= 0.85
    assert high - low < 0.35
    assert nonlinear == 0


@pytest.mark.parametrize("curve", cases.CURVES.values())
def test_curves_are_measured_and_called_nonlinear(curve):
    truth = cases.information_of_curve(curve)
    mean, *_, nonlinear = cases.measured(partial(cases.curved_pair, sigma=0, curve=curve), truth, 5)
    assert mean == pytest.approx(truth, rel=0.1)
    assert nonlinear == 1


@needs_shared_data
def test_unrelated_terrain_shares_next_to_nothing():
    mean, _, _, covered, nonlinear = cases.measured(scenes.elevation_crops, 0, 40)
    assert mean < 0.12
    assert covered >= 0.88
    assert nonlinear <= 0.05


@given(seeds, st.booleans())
def test_renumbering_classes_changes_nothing(seed, both):
    rng = np.random.default_rng(seed)
    a, b = scenes.mixed(scenes.fields(rng, size=24), 0.6).reshape(2, -1)
    codes, b = np.digitize(a, [-1, -0.3, 0.4, 1]), np.digitize(b, [-1, 0, 1]) if both else b
    first, second = (
        PairSample([band, b], np.ones((24, 24), bool), 0, [0, 1] if both else [0]).finding(0, 1)
        for band in (codes, 7 * rng.permutation(5)[codes])
    )
    assert repr(first) == repr(second)
    assert np.isnan(first.information.beyond_correlation)


def test_classes_that_alternate_are_not_smoothed_away():
    codes = np.random.default_rng(0).integers(20, size=3000)
    found = PairSample([codes, codes % 2], None, categorical=[0]).information(0, 1)
    assert found.estimate == pytest.approx(np.log(2), abs=0.01)
