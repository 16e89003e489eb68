import pickle
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import numpy as np
import pytest
import rasterio
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from benchmarks import null_scenes as scenes
from rsindep.methods.independence import texture
from rsindep.methods.independence.edges import edge_p_value, sharp_steps
from rsindep.methods.independence.null_sample import NullSample
from rsindep.methods.independence.ranks import CLASSES, RANK_LEVELS, mid_ranks, rank_classes
from rsindep.methods.independence.shifts import AllShifts, Permutations, Shifts
from rsindep.methods.independence.tables import (
    correlation_ratio,
    pair_statistics,
    shifted_tables,
    table_correlation,
)
from rsindep.methods.independence.verdict import (
    ALPHA_TOO_SMALL,
    CONSTANT_BAND,
    NO_PIXELS,
    TOO_FEW_PIXELS,
    TOO_SCATTERED,
)
from tests.shared_data import SAMPLE

seeds = st.integers(0, 10_000)
sides = st.integers(1, 12)
quick_sides = st.sampled_from([1, 2, 3, 5, 8, 9, 12])  # which the Fourier transform does not pad


def summary(verdict):
    return verdict.p_value, verdict.reason, verdict.null.tolist()


@given(seeds, sides, sides, st.sampled_from(["wrap", "symmetric"]))
def test_shifted_tables_equal_rolling_the_band(seed, height, width, mode):
    rng = np.random.default_rng(seed)
    valid = rng.random((height, width)) < 0.8
    a, b = rng.integers(CLASSES, size=(2, height, width), dtype=np.uint8)
    period = np.where(valid, b.astype(int), -1)
    for axis in (0, 1):
        if mode == "symmetric" and valid.shape[axis] > 1:
            period = np.concatenate([period, np.flip(period, axis)], axis)
    expected = []
    for shift in list(np.ndindex(period.shape))[1:]:
        moved = np.roll(period, np.negative(shift), (0, 1))[:height, :width]
        both = valid & (moved >= 0)
        expected.append(np.histogram2d(a[both], moved[both], [range(CLASSES + 1)] * 2)[0])

    moves = Shifts(valid, mode)
    offsets = np.sort(moves.draw(1000, rng))
    tables = shifted_tables(a[valid], moves.extend(b[valid]), moves.positions, offsets)
    np.testing.assert_array_equal(tables, np.reshape(expected, (-1, CLASSES, CLASSES)))


def test_each_permutation_keeps_every_row():
    rng = np.random.default_rng(0)
    moves, rows = Permutations(20, rng), np.arange(20, dtype=np.uint8)
    moved = moves.extend(rows)[moves.draw(500, rng)[:, None] + moves.positions]
    assert (np.sort(moved) == rows).all()
    assert len(np.unique(moved, axis=0)) == 500


def test_statistics_match_the_g_test_and_the_rank_correlation():
    a, b = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], 40_000).T
    classes = [rank_classes(mid_ranks(band)) for band in (a, b)]
    table = stats.contingency.crosstab(*classes).count
    (statistics,), (count,) = pair_statistics(table[None].astype(np.float32))
    squared_r, smoothed, fine = statistics / np.sqrt(count)
    g = stats.chi2_contingency(table, lambda_="log-likelihood").statistic
    assert fine == pytest.approx(g / 2 / len(a), rel=1e-4)
    r = table_correlation(table)
    assert r == pytest.approx(np.corrcoef(classes)[0, 1])
    assert 0.8 * r**2 < squared_r < r**2  # smoothing adds noise to both bands
    assert smoothed == pytest.approx(-np.log(0.75) / 2, rel=0.25)


def test_correlation_variance_is_that_over_all_torus_shifts():
    a, b = scenes.fields(np.random.default_rng(0), 4, size=32)
    valid = np.ones(a.shape, bool)
    a, b = (mid_ranks(band.ravel()) for band in (a, b))
    moved = [np.roll(b.reshape(32, 32), shift, (0, 1)).ravel() for shift in np.ndindex(32, 32)]
    expected = np.mean(np.corrcoef(a, moved)[0, 1:] ** 2)
    found = texture.correlation_variance(texture.Texture(a, valid), texture.Texture(b, valid))
    assert found == pytest.approx(expected, rel=0.01)


def test_sharp_steps_keep_an_edge_and_drop_a_ramp_and_a_gap():
    rows, columns = np.indices((12, 12))
    ranks = RANK_LEVELS * (rows / 32 + (columns > 5) / 2)
    valid = rows != 7
    expected = np.zeros((2, 12, 12))
    expected[1, [0, 1, 2, 3, 4, 8, 9], 5] = 1 / 2 - 1 / 8
    np.testing.assert_allclose(sharp_steps(ranks[valid], valid), expected)


@pytest.mark.filterwarnings("error")
@given(seeds, quick_sides, quick_sides)
def test_edge_p_value_equals_rolling_the_steps(seed, height, width):
    rng = np.random.default_rng(seed)
    valid = rng.random((height, width)) < 0.9
    valid[0, 0] = True
    a, b = rng.integers(RANK_LEVELS, size=(2, valid.sum()), dtype=np.uint16)
    of_a, of_b = sharp_steps(a, valid), sharp_steps(b, valid)
    shifts = list(np.ndindex(valid.shape))
    sums = np.array([np.sum(of_a * np.roll(of_b, shift, (1, 2))) for shift in shifts])
    overlaps = np.array([np.sum(valid & np.roll(valid, shift, (0, 1))) for shift in shifts])
    enough = overlaps >= max(np.median(overlaps) / 2, 1)
    matches = np.abs(sums[enough]) * np.sqrt(overlaps[0] / overlaps[enough])
    assert edge_p_value(a, b, valid, AllShifts(valid)) == np.mean(matches >= matches[0] - 1e-3)


def test_the_correlation_ratio_is_that_of_an_analysis_of_variance():
    rng = np.random.default_rng(0)
    classes = rng.integers(4, size=600)
    levels = rng.integers(6, size=600) + 2 * (classes == 2)
    f = stats.f_oneway(*(levels[classes == code] for code in range(4))).statistic
    table = stats.contingency.crosstab(classes, levels).count
    assert correlation_ratio(table) == pytest.approx(3 * f / (3 * f + 596))


def test_detail_on_a_thinned_grid_comes_from_the_neighbours_on_the_full_one():
    rng = np.random.default_rng(0)
    scene = 300 * scenes.fields(rng, 12, size=512) + scenes.noise(rng, 1, 512)
    squares = np.stack([scene[:, y::16, x::16] for y in (0, 1) for x in (0, 1)], 1).reshape(
        2, 4, -1
    )
    valid = np.ones((32, 32), bool)
    assert not NullSample(squares[:, 0], valid).test_pair(0, 1).dependent
    verdict = NullSample(squares[:, 0], valid, squares=squares).test_pair(0, 1)
    assert (verdict.dependent, verdict.by_detail) == (True, True)


def test_bands_that_are_nearly_all_zero_do_not_break_their_ties_alike():
    scene = np.zeros((2, 64, 64))
    scene[0, 9, 20:23] = scene[1, 40, 50:53] = 1
    assert not scenes.null_sample(scene).test_pair(0, 1).dependent


def test_a_plain_dependence_needs_few_shifts():
    sample = scenes.null_sample(scenes.circle(np.random.default_rng(0)))
    verdict = sample.test_pair(0, 1)
    assert (verdict.p_value, len(verdict.null)) == (1 / 200, 23)


def test_one_coincidence_of_rare_values_is_no_plain_dependence():
    flags = np.zeros((2, 4096))
    flags[0, :10] = flags[1, 9:19] = 1
    by_chance = stats.hypergeom.sf(0, 4096, 10, 10)
    for seed in range(5):
        verdict = NullSample(flags, None, seed).test_pair(0, 1, alpha=0.01)
        assert verdict.p_value == pytest.approx(by_chance, rel=0.6)


@given(seeds, st.booleans())
def test_band_order_other_bands_and_increasing_transforms_change_nothing(seed, spatial):
    values = scenes.mixed(scenes.fields(np.random.default_rng(seed), bands=3, size=24)).round(1)
    values = values.reshape(3, -1)
    valid = np.ones((24, 24), bool) if spatial else None
    changed = np.stack([np.exp(values[1]), 7 * values[0] - 3])
    expected = summary(NullSample(values, valid).test_pair(0, 1))
    assert summary(NullSample(changed, valid).test_pair(0, 1)) == expected


@pytest.mark.filterwarnings("error")
@given(seeds, sides, sides, st.floats(0, 1), st.sampled_from([2, 5, 1000]), st.integers(2, 3))
def test_any_small_scene_gets_a_p_or_a_reason(seed, height, width, cover, levels, bands):
    rng = np.random.default_rng(seed)
    valid = rng.random((height, width)) < cover
    sample = NullSample(rng.integers(levels, size=(bands, valid.sum())), valid)
    verdict = sample.test_joint(range(bands))
    if verdict.reason is None:
        assert 0 < verdict.p_value <= 1
        assert verdict.dependent is (verdict.p_value <= 0.05)
    else:
        assert (verdict.p_value, verdict.dependent) == (None, None)


def test_p_is_the_rank_of_the_observed_score():
    verdict = scenes.null_sample(scenes.noise(np.random.default_rng(1))).test_pair(0, 1)
    assert verdict.p_value == (1 + np.sum(verdict.null >= verdict.observed)) / 200


def test_a_smaller_alpha_draws_more_shifts():
    sample = scenes.null_sample(scenes.mixed(scenes.noise(np.random.default_rng(0))))
    assert sample.test_pair(0, 1).p_value == 1 / 200
    assert sample.test_pair(0, 1, alpha=0.005).p_value == 1 / 2000
    assert sample.test_pair(0, 1, shifts=999).p_value == 1 / 1000
    assert sample.test_pair(0, 1).unbeaten
    assert sample.test_pair(0, 1, alpha=1e-6).reason == ALPHA_TOO_SMALL


def test_drawing_stops_once_many_shifts_have_won():
    sample = scenes.null_sample(scenes.noise(np.random.default_rng(1)))
    assert len(sample.test_pair(0, 1, shifts=9999).null) < 500
    assert sample.test_pair(0, 1, alpha=0.001).dependent is False


@pytest.mark.parametrize("shape", [(1, 300), (300, 1), (2, 150), (8, 8)])
def test_a_copy_is_found_on_thin_and_small_grids(shape):
    band = np.random.default_rng(0).normal(size=shape)
    assert scenes.null_sample(np.stack([band, band])).test_pair(0, 1).dependent


def test_a_binary_band_depends_on_itself():
    band = np.random.default_rng(0).random((64, 64)) < 0.02
    assert scenes.null_sample(np.stack([band, band])).test_pair(0, 1).dependent


def test_a_dozen_rows_can_be_enough():
    assert NullSample(np.tile(np.arange(12), (2, 1)), None).test_pair(0, 1).dependent


def test_undecided_verdicts_say_why():
    rng = np.random.default_rng(0)
    for scene, reason in [
        (scenes.noise(rng) * [[[1]], [[0]]], CONSTANT_BAND),
        (scenes.noise(rng, size=2), TOO_FEW_PIXELS),
        (scenes.noise(rng) * np.nan, NO_PIXELS),
        (scenes.in_polygons(rng, scenes.noise(rng, size=128)), TOO_SCATTERED),
        (scenes.in_polygons(rng, scenes.noise(rng, size=512), 8, 30), TOO_SCATTERED),
    ]:
        verdict = scenes.null_sample(scene).test_pair(0, 1)
        assert (verdict.p_value, verdict.dependent, verdict.reason) == (None, None, reason)


def test_every_pair_of_the_sample_scene_is_dependent_from_any_thread_or_copy():
    with rasterio.open(SAMPLE / "raleigh.tif") as file:
        bands = file.read()[:, ::2, ::2]
    valid = bands.all(axis=0)
    sample, pairs = NullSample(bands[:, valid], valid), list(combinations(range(6), 2))
    verdicts = [sample.test_pair(*pair) for pair in pairs]
    assert all(verdict.dependent for verdict in verdicts)
    copy = pickle.loads(pickle.dumps(sample))
    with ThreadPoolExecutor(4) as pool:
        again = pool.map(lambda pair: summary(copy.test_pair(*pair)), pairs)
    assert list(again) == list(map(summary, verdicts))
