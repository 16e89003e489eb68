from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from benchmarks import conditional, conditional_scenes
from benchmarks import null_scenes as scenes
from benchmarks.calibration import draws
from rsindep.methods.independence.given import GivenSample
from rsindep.methods.independence.pairs import PairSample
from rsindep.methods.independence.points import point_finding, shifted_places
from rsindep.methods.independence.residuals import Conditioning
from rsindep.methods.independence.verdict import DETERMINED, TOO_FEW_PIXELS, TOO_FEW_POINTS
from tests.shared_data import needs_shared_data


def test_a_residual_is_the_place_in_the_conditional_distribution():
    z, w, error = np.random.default_rng(0).normal(size=(3, 8000))
    left = Conditioning.on([z, w]).residual(np.sin(2 * z) + z * w + (0.3 + np.abs(w)) * error)
    assert np.abs(left - stats.norm.cdf(error)).mean() < 0.04


def test_a_given_class_is_taken_out_whatever_its_number():
    rng = np.random.default_rng(0)
    codes, error = rng.integers(8, size=4000), rng.normal(size=4000)
    band = 3 * (codes % 3) + error
    left = Conditioning.on([codes], [0]).residual(band)
    assert np.abs(left - stats.norm.cdf(error)).mean() < 0.03
    assert np.array_equal(Conditioning.on([rng.permutation(8)[codes]], [0]).residual(band), left)


def test_the_information_left_is_that_of_the_partial_correlation():
    z, u, v = np.random.default_rng(0).normal(size=(3, 20_000))
    found = GivenSample([z**2 + u, z + 0.6 * u + 0.8 * v, z], None, [2]).finding(0, 1)
    assert found.information.estimate == pytest.approx(-np.log(0.8), abs=0.015)
    assert np.corrcoef(found.residuals)[0, 1] > 0.55


def test_unrelated_given_bands_leave_a_curve_most_of_its_information():
    a, noise, *others = scenes.fields(np.random.default_rng(0), 2, 5, 128).reshape(5, -1)
    values, valid = [a, np.sin(3 * a) + 0.2 * noise, *others], np.ones((128, 128), bool)
    plain = PairSample(values, valid).information(0, 1).estimate
    assert GivenSample(values, valid, [2, 3, 4]).finding(0, 1).information.estimate > 0.95 * plain


def test_classes_keep_their_link_to_a_band_given_another_that_follows_them():
    field, u, v = scenes.fields(np.random.default_rng(0), 2, 3).reshape(3, -1)
    codes = np.digitize(field, [-1, -0.3, 0.3, 1])
    values = [codes, np.array([0, 3, -2, 1, 5])[codes] + u, np.array([1, 4, -3, 0, 6])[codes] + v]
    found = GivenSample(values, np.ones((64, 64), bool), [2], categorical=[0]).finding(0, 1)
    assert found.verdict.dependent
    assert found.information.low > 0 and np.isnan(found.information.high)


def test_the_two_sides_of_a_hump_do_not_cancel():
    z, u, v = np.random.default_rng(0).normal(size=(3, 5000))
    found = GivenSample([z + 0.3 * u, np.abs(z + 0.3 * u) + 0.5 * v, z], None, [2]).finding(0, 1)
    assert found.verdict.dependent
    assert found.information.low > 0.07


@settings(max_examples=5)
@given(st.integers(0, 1000))
def test_the_order_of_the_bands_changes_nothing(seed):
    values = scenes.mixed(scenes.fields(np.random.default_rng(seed), 1, 4, 32)).reshape(4, -1)
    valid = np.ones((32, 32), bool)
    first = GivenSample(values, valid, [2, 3]).finding(0, 1)
    second = GivenSample(values[::-1], valid, [0, 1]).finding(2, 3)
    assert first.verdict.p_value == second.verdict.p_value
    assert first.information == second.information


def test_what_cannot_be_tested_says_why():
    z, w, u = np.random.default_rng(0).normal(size=(3, 500))
    assert (
        GivenSample([z - 2 * w, u, z, w], None, [2, 3]).finding(0, 1).verdict.reason == DETERMINED
    )
    assert (
        GivenSample([w[:9], u[:9], z[:9]], None, [2]).finding(0, 1).verdict.reason == TOO_FEW_PIXELS
    )


@needs_shared_data
@pytest.mark.parametrize(("kind", "count"), [("curved means", 3), ("varying spreads", 1)])
def test_false_alarms_and_power_on_real_crops(kind, count):
    make = partial(conditional_scenes.given_scene, kind=kind, given=count)
    assert conditional.rate(conditional.our_p_value, make, 50) <= 0.08
    assert conditional.rate(conditional.our_p_value, partial(make, partial_r=0.3), 20) >= 0.85


@pytest.mark.parametrize("links", [conditional_scenes.CHAIN, conditional_scenes.FORK])
def test_direct_links_are_recovered(links):
    networks = draws(partial(conditional_scenes.network, links=links), 3)
    assert sum(conditional.direct_links(scene) == links for scene in networks) >= 2


@given(st.integers(0, 1000), st.integers(1, 30), st.integers(1, 30))
def test_shifts_keep_neighbours_together(seed, height, width):
    rows, columns = np.indices((height, width)).reshape(2, -1)
    moved = np.reshape(
        shifted_places(rows, columns, (height, width), 5, seed), (2, 11, height, width)
    )
    assert np.array_equal(moved[:, 0], np.indices((height, width)))
    assert np.abs(np.diff(moved[0, 1:6], axis=1)).max(initial=0) <= 1
    assert (np.diff(moved[1, 6:], axis=2) % width == 1).all()


@needs_shared_data
def test_false_alarms_and_power_at_points():
    p_value = conditional.p_value_at_points
    assert conditional.rate(p_value, partial(conditional_scenes.zinc, sigma=8), 100) <= 0.08
    assert conditional.rate(p_value, conditional_scenes.points_on_crops, 100) <= 0.08
    assert conditional.rate(p_value, partial(conditional_scenes.points_on_crops, r=0.5), 20) >= 0.85


def test_classes_at_points_are_classes():
    rng = np.random.default_rng(0)
    band, places = scenes.fields(rng)[0], tuple(rng.integers(64, size=(2, 200)))
    moved = band[shifted_places(*places, band.shape, 199, 0)]
    codes = np.digitize(moved[0] + rng.normal(0, 0.3, 200), [-1, 0, 1])
    first, second = (
        point_finding(x, moved, places, categorical=[0]) for x in (codes, codes * 3 % 4)
    )
    assert first.verdict.dependent
    assert repr((first.verdict, first.information)) == repr((second.verdict, second.information))
    assert point_finding(codes, moved * np.nan, places).verdict.reason == TOO_FEW_POINTS
