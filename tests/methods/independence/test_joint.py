import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import null_scenes as scenes
from rsindep.errors import InputError
from rsindep.methods.independence.joint import subset_tables, total_correlation
from rsindep.methods.independence.null_sample import NullSample
from rsindep.methods.independence.ranks import CLASSES
from rsindep.methods.independence.shifts import NO_PIXEL


@given(st.integers(0, 10_000), st.sampled_from([(2, 32), (3, 4), (5, 2)]))
def test_subset_tables_equal_histograms_of_the_complete_pixels(seed, kind):
    size, levels = kind
    rng = np.random.default_rng(seed)
    classes = rng.integers(NO_PIXEL + 1, size=(6, 300), dtype=np.uint8)
    subsets = np.array([rng.choice(6, size, replace=False) for _ in range(3)])
    for subset, table in zip(subsets, subset_tables(classes, subsets, levels), strict=True):
        expected, _ = np.histogramdd(classes[subset].T + 0.5, levels, [(0, CLASSES)] * size)
        np.testing.assert_array_equal(table, expected)


def test_total_correlation_of_xor_is_ln_2():
    xor = 25 * (np.indices((2, 2, 2)).sum(axis=0) % 2)
    found = total_correlation(np.stack([xor, np.full((2, 2, 2), 7)]))
    np.testing.assert_allclose(found, [10 * np.log(2), 0], atol=1e-12)


@pytest.mark.parametrize("bands", [3, 10, 32])
def test_an_xor_triple_is_found_among_unrelated_bands(bands):
    scene = scenes.with_xor(scenes.fields(np.random.default_rng(0), 1, bands, size=32))
    assert scenes.null_sample(scene).test_joint(range(bands)).dependent


def test_a_sum_modulo_one_is_found_in_rows():
    values = np.random.default_rng(0).random((5, 500))
    values[4] = (values[0] + values[2]) % 1
    assert NullSample(values, None).test_joint(range(5)).dependent


def test_parity_of_six_bands_is_found():
    scene = scenes.noise(np.random.default_rng(0), 6)
    scene[5] = np.abs(scene[5]) * np.sign(scene[:5]).prod(axis=0)
    assert scenes.null_sample(scene).test_joint(range(6)).dependent


def test_one_related_pair_is_found_among_ten_bands():
    scene = scenes.mixed(scenes.fields(np.random.default_rng(0), 1, 10))
    assert scenes.null_sample(scene).test_joint(range(10)).dependent


def test_band_order_and_other_bands_change_nothing():
    scene = scenes.fields(np.random.default_rng(0), bands=5, size=32)
    first = scenes.null_sample(scene).test_joint([0, 2, 3, 4])
    second = scenes.null_sample(scene[[4, 0, 3, 2]]).test_joint(range(4))
    assert first.p_value == second.p_value
    np.testing.assert_array_equal(first.null, second.null)


@pytest.mark.parametrize(("bands", "message"), [(1, "at least two"), (33, "the limit is 32")])
def test_too_few_or_too_many_bands_are_refused(bands, message):
    sample = scenes.null_sample(scenes.noise(np.random.default_rng(0), bands, 8))
    with pytest.raises(InputError, match=message):
        sample.test_joint(range(bands))
