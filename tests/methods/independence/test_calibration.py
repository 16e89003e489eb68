"""A small seeded version of benchmarks/calibration.py."""

import math
from functools import partial

import numpy as np
import pytest
from scipy import stats

from benchmarks import calibration
from benchmarks import null_scenes as scenes
from benchmarks.calibration import outcomes
from rsindep.methods.independence.null_sample import NullSample
from tests.shared_data import needs_shared_data


def assert_few_alarms(alarms, cleared, limit):
    """Allows two standard errors, and counts decided cases."""
    decided = alarms + cleared
    assert alarms <= limit * decided + 2 * math.sqrt(limit * (1 - limit) * decided)


@needs_shared_data
def test_false_alarms_on_real_crops():
    alarms, cleared, undecided = outcomes(scenes.real_crops, 300)
    assert alarms <= 0.08 * (alarms + cleared)
    assert undecided <= 0.05 * 300


def test_false_alarms_in_hard_cases():
    """Each case may only stray by chance, and together they must stay below alpha."""
    counts = {}
    for case, make in calibration.UNRELATED.items():
        trials = 100 if case == "parallel edges" else 50  # only a quarter of those are decided
        alarms, cleared, undecided = counts[case] = outcomes(make, trials)
        assert stats.binom.sf(alarms - 1, alarms + cleared, 0.05) > 0.01, case
        assert undecided == trials if "polygons" in case else cleared >= 12, case
    alarms, cleared, _ = np.sum(list(counts.values()), axis=0)
    assert alarms <= 0.05 * (alarms + cleared)


def test_false_alarms_on_independent_rows():
    rng = np.random.default_rng(0)
    samples = (NullSample(np.round(rng.normal(size=(2, 150))), None) for _ in range(300))
    p_values = np.array([sample.test_pair(0, 1).p_value for sample in samples])
    assert 0.02 <= np.mean(p_values <= 0.05) <= 0.08
    assert 0.42 <= np.mean(p_values <= 0.5) <= 0.58


@needs_shared_data
def test_power_on_mixed_real_crops():
    assert outcomes(calibration.REAL_RELATED["real crops mixed to r = 0.3"], 200)[0] >= 170


@needs_shared_data
def test_power_on_mixed_elevation():
    assert outcomes(calibration.REAL_RELATED["real elevation mixed to r = 0.5"], 60)[0] >= 54


@pytest.mark.parametrize("case", calibration.RELATED)
def test_power(case):
    assert outcomes(calibration.RELATED[case], 20)[0] >= 18


@pytest.mark.parametrize("size", [64, 128, 256])
@pytest.mark.parametrize("quadrants", [False, True])
def test_two_covers_with_a_straight_border_are_dependent(size, quadrants):
    assert outcomes(partial(scenes.two_blocks, size=size, quadrants=quadrants), 8) == (8, 0, 0)


@pytest.mark.parametrize("noisiness", [0, 0.02])
def test_clean_ramps_have_no_edge_to_share(noisiness):
    assert_few_alarms(*outcomes(partial(scenes.ramps, noisiness=noisiness), 60)[:2], 0.05)


@pytest.mark.parametrize("case", calibration.SHARED_FIELDS)
def test_a_shared_smooth_field_is_never_cleared(case):
    assert outcomes(calibration.SHARED_FIELDS[case], 60)[1] == 0


def test_xor_shows_in_the_joint_test_and_in_no_pair():
    def xor(rng, bands=(0, 1, 2)):
        return scenes.with_xor(scenes.fields(rng, 1, 3, size=32))[list(bands)]

    assert outcomes(xor, 20)[0] >= 19
    for pair in ((0, 2), (1, 2)):
        assert_few_alarms(*outcomes(partial(xor, bands=pair), 100)[:2], 0.05)


@needs_shared_data
def test_joint_false_alarms_on_real_crops():
    alarms, cleared, undecided = outcomes(partial(scenes.real_crops, size=32, bands=4), 60)
    assert_few_alarms(alarms, cleared, 0.08)
    assert undecided <= 12
