import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from rsindep.methods.independence.discovery import adjusted_p_values, benjamini_hochberg
from rsindep.methods.independence.verdict import Verdict, undecided


def beaten_by(winners, shifts=199):
    p_value = (1 + winners) / (1 + shifts)
    return Verdict(p_value, p_value <= 0.05, None, unbeaten=winners == 0)


def no_retest(indices, shifts):
    pytest.fail("no more shifts should be drawn")


@given(st.lists(st.floats(1e-6, 1), min_size=1, max_size=50))
def test_benjamini_hochberg_matches_scipy(p_values):
    expected = stats.false_discovery_control(p_values)
    np.testing.assert_allclose(benjamini_hochberg(np.array(p_values)), expected)


def test_undecided_pairs_do_not_count():
    verdicts = [beaten_by(0), undecided("a band is constant"), beaten_by(99)]
    assert adjusted_p_values(verdicts, 0.05, no_retest) == [0.01, None, 0.5]
    assert adjusted_p_values(verdicts[1:2], 0.05, no_retest) == [None]


def test_many_unbeaten_pairs_need_no_more_shifts():
    assert adjusted_p_values([beaten_by(0)] * 500, 0.05, no_retest) == pytest.approx([0.005] * 500)


def test_a_lone_unbeaten_pair_is_retested():
    def retest(indices, shifts):
        assert indices == [1]
        return [beaten_by(0, shifts)]

    verdicts = [undecided("a band is constant"), beaten_by(0), *[beaten_by(99)] * 99]
    assert adjusted_p_values(verdicts, 0.05, retest)[1] == pytest.approx(0.025, rel=0.01)


def test_a_retest_can_clear_a_pair():
    verdicts = [beaten_by(0), *[beaten_by(99)] * 99]
    adjusted = adjusted_p_values(verdicts, 0.05, lambda _, shifts: [beaten_by(15, shifts)])
    assert adjusted[0] == pytest.approx(0.4, rel=0.01)


def test_the_value_is_left_out_where_the_scene_has_no_more_shifts():
    verdicts = [beaten_by(0), *[beaten_by(99)] * 99]
    adjusted = adjusted_p_values(verdicts, 0.05, lambda *_: [beaten_by(0, 255)])
    assert adjusted[:2] == [None, 0.5]


def test_the_value_is_left_out_past_the_budget():
    verdicts = [beaten_by(0)] * 50 + [beaten_by(99)] * 19_850
    assert adjusted_p_values(verdicts, 0.05, no_retest)[49:51] == [None, 0.5]
