import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import quad
from scipy.special import k0

import rsindep
from rsindep.methods.density.lattice import criterion, held_out_densities, kernel_matrix
from rsindep.methods.density.levels import ClassLevels, Levels, add_pair_counts
from rsindep.methods.density.moments import PairMoments
from rsindep.methods.independence.groups import strong_groups, unrelated_sets
from rsindep.methods.independence.lattice import lattice_ratio
from tests.rasters import in_memory


def fine_kernel(points, width):
    def kernel(distance):
        return 0.75 * np.maximum(1 - (distance / width) ** 2, 0) / width

    x, y = points[:, None], points[None, :]
    return kernel(x - y) + kernel(x + y) + kernel(2 - x - y)


def spread_evenly(counts, per_pixel=20):
    """Points on [0, 1], and a matrix that averages over each level's."""
    levels = np.repeat(np.arange(len(counts)), counts * per_pixel)
    means = (levels == np.arange(len(counts))[:, None]) / (counts * per_pixel)[:, None]
    return (np.arange(len(levels)) + 0.5) / len(levels), means


TABLE = np.array([[9, 2, 0, 1], [3, 14, 4, 0], [0, 1, 6, 10]])


@pytest.mark.parametrize("width", [0.05, 0.3, 1.0])
def test_densities_and_criterion_equal_quadrature(width):
    n = TABLE.sum()
    (xa, a), (xb, b) = spread_evenly(TABLE.sum(1)), spread_evenly(TABLE.sum(0))
    fine_a, fine_b = fine_kernel(xa, width) @ a.T, fine_kernel(xb, width) @ b.T
    ka, kb = a @ fine_a, b @ fine_b
    joint = (ka @ TABLE @ kb - np.outer(ka.diagonal(), kb.diagonal())) / (n - 1)
    marginals = [(k @ TABLE.sum(axis) - k.diagonal()) / (n - 1) for k, axis in ((ka, 1), (kb, 0))]
    ours = held_out_densities(TABLE, width)
    np.testing.assert_allclose(ours[0][TABLE > 0], joint[TABLE > 0], atol=1e-3)
    np.testing.assert_allclose(ours[1], np.outer(*marginals), atol=1e-3)
    expected = np.mean((fine_a @ TABLE @ fine_b.T / n) ** 2) - 2 * (TABLE * joint).sum() / n
    assert criterion(TABLE, 256)(np.array([width]))[0] == pytest.approx(expected, abs=1e-3)


@given(st.lists(st.integers(1, 10**6), min_size=2, max_size=40), st.floats(1e-3, 1))
def test_the_reflected_kernel_loses_no_mass(counts, width):
    shares = np.array(counts) / sum(counts)
    np.testing.assert_allclose(kernel_matrix(np.array(counts), width) @ shares, 1, 1e-5)


@pytest.mark.parametrize("r", [0.3, 0.6, 0.9, 0.98])
def test_the_gaussian_oracle(r):
    x, noise = np.random.default_rng(0).normal(size=(2, 1000, 1000))
    result = rsindep.independence_test(in_memory(x, r * x + np.sqrt(1 - r * r) * noise))
    information = -np.log(1 - r * r) / 2
    assert result.rho1.item() == pytest.approx(
        0.5 + quad(k0, 0, information / r)[0] / np.pi, abs=0.01
    )
    assert result.mutual_information.item() == pytest.approx(information, rel=0.02, abs=0.003)
    assert result.pearson_r.item() == pytest.approx(r, abs=0.005)
    assert result.beyond_correlation.item() < 0.03


@pytest.mark.parametrize("n", [400, 100_000])
def test_a_binary_band_against_itself(n):
    flags = np.arange(n) % 2
    result = rsindep.independence_test(np.column_stack([flags, flags]))
    assert result.mutual_information.item() == pytest.approx(np.log(2), abs=0.02)


def test_a_correlation_misses_a_parabola():
    x, noise = np.random.default_rng(0).normal(size=(2, 20_000))
    assert rsindep.independence_test(np.c_[x, x * x + noise]).beyond_correlation.item() > 0.95


@pytest.mark.parametrize("dtype", ["uint8", "int16", "uint16", "int32", "float32", "float64"])
def test_the_fast_codings_equal_a_search(dtype):
    rng = np.random.default_rng(0)
    values = np.minimum(rng.lognormal(2, 1.5, 300_000), 250)
    values = (values - 20 * (np.dtype(dtype).kind != "u")).astype(dtype)
    levels = Levels.of(values[:5000], 255)
    assert np.array_equal(levels.code(values), np.searchsorted(levels.edges, values, "right"))


@given(st.lists(st.integers(1, 400), min_size=1, max_size=300), st.sampled_from([16, 64, 255]))
def test_there_are_never_too_many_levels(ties, count):
    sample = np.repeat(np.arange(len(ties)), np.array(ties) ** 2 // 400 + 1)
    levels = Levels.of(sample, count)
    assert len(levels.edges) < count
    assert levels.suit(sample)


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32"])
def test_classes_get_their_levels_by_frequency(dtype):
    values = np.random.default_rng(0).choice([90, 11, 42, 5], 300_000, p=[0.5, 0.3, 0.1, 0.1])
    levels = ClassLevels.of(values[values != 5].astype(dtype))
    expected = np.select([values == code for code in (90, 11, 42)], [0, 1, 2], 3)
    assert np.array_equal(levels.code(values.astype(dtype)), expected)


def test_no_kernel_reaches_across_classes():
    ratio, cells = lattice_ratio(100 * TABLE, 0.5, (True, False))
    shuffled, moved = lattice_ratio(100 * TABLE[[2, 0, 1]], 0.5, (True, False))
    assert shuffled.rho1 == ratio.rho1
    np.testing.assert_allclose(moved, cells[[2, 0, 1]], atol=1e-6)
    counts = 100 * TABLE
    plain = (counts - 1) * (counts.sum() - 1) / np.outer(counts.sum(1) - 1, counts.sum(0) - 1)
    both = lattice_ratio(counts, None, (True, True))[1]
    np.testing.assert_allclose(both[TABLE > 0], np.log(plain[TABLE > 0]), atol=1e-6)


@given(st.integers(0, 50) | st.integers(0, 5000), st.sampled_from([1, 2, 16]), st.integers(0, 100))
def test_counts_equal_a_histogram(n, levels, seed):
    codes = np.random.default_rng(seed).integers(0, levels, (3, n), np.uint8)
    tables = np.zeros((1, 16, 16), np.uint32)
    add_pair_counts(codes, np.array([[2, 0]]), tables)
    assert np.array_equal(tables[0], np.histogram2d(codes[2], codes[0], np.arange(17))[0])


@pytest.mark.parametrize(("n", "gaps"), [(1000, 0), (1000, 0.3), (300_001, 0)])
def test_moments_add_up_and_survive_gaps_and_a_large_offset(n, gaps):
    rng = np.random.default_rng(0)
    pixels = 1e9 + rng.normal(size=(3, 2 * n)).cumsum(axis=0)
    centre = pixels[:, 0].copy()
    pixels[rng.random(pixels.shape) < gaps] = np.nan
    a, b = (
        PairMoments.of(x.copy(), ~np.isnan(x) if gaps else None, centre)
        for x in np.hsplit(pixels, 2)
    )
    np.testing.assert_allclose((a + b).correlation(), pd.DataFrame(pixels.T - 1e9).corr(), 1e-9)


@given(st.integers(2, 25), st.integers(0, 100))
def test_every_pair_within_a_set_qualifies(bands, seed):
    information = np.random.default_rng(seed).random((bands, bands))
    information = np.maximum(information, information.T)
    none_found = information < 0.8
    for find, allowed in (strong_groups, ~none_found), (unrelated_sets, none_found):
        sets = find(information, none_found)
        members = [band for own in sets for band in own]
        assert len(members) == len(set(members))
        assert all(allowed[a, b] for own in sets for a in own for b in own if a != b)
        alone = sorted(set(range(bands)) - set(members))
        assert not any(allowed[a, b] for a in alone for b in alone if a != b)
