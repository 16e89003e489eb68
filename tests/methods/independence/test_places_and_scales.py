import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from benchmarks.windows import in_strips
from rsindep.methods.independence.equal_area import equal_area_rows
from rsindep.methods.independence.octaves import coarse_octaves, fine_octaves
from rsindep.methods.independence.windows import window_strengths

seeds = st.integers(0, 10_000)


def contrast(image, row, column, side):
    a, b, c, d = (
        image[row + y : row + y + side, column + x : column + x + side].mean()
        for y in (0, side)
        for x in (0, side)
    )
    return a - b - c + d


@given(seeds)
def test_octaves_equal_contrasts_of_box_means(seed):
    image = np.random.default_rng(seed).normal(size=(35, 41))
    *fine, means = fine_octaves(image, 8)
    assert means[2, 3] == pytest.approx(image[16:24, 24:32].mean())
    assert [layer[2, 3] for layer in fine] == pytest.approx(
        [contrast(image, 16, 24, w) for w in (1, 2, 4)]
    )
    for side, (step, layer) in zip((1, 2, 4), coarse_octaves(image), strict=True):
        assert layer[5, 7] == pytest.approx(contrast(image, 5 * step, 7 * step, side))


def test_equal_area_rows_give_the_tropics_half_of_the_globe():
    latitudes = np.arange(-89.5, 90)
    kept = latitudes[equal_area_rows(np.cos(np.radians(latitudes)))]
    assert np.mean(np.abs(kept) < 30) == pytest.approx(0.5, abs=0.01)
    assert equal_area_rows(np.cos(np.radians(np.linspace(40, 45, 500)))).all()


@pytest.mark.parametrize(("sigma", "side"), [(0, 8), (2, 16), (4, 32)])
def test_windows_rank_related_strips_of_either_sign_above_an_unrelated_one(sigma, side):
    found, related = in_strips(np.random.default_rng(1), sigma, side)
    assert roc_auc_score(related, found) >= 0.95
    assert found[related].mean() == pytest.approx(-np.log(0.6), abs=0.07)
    assert abs(found[~related].mean()) < 0.04


def test_windows_see_a_parabola_and_classes():
    a, noise = np.random.default_rng(0).normal(size=(2, 64, 64))
    valid = np.ones(a.shape, bool)
    assert window_strengths(a, a * a + 0.3 * noise, valid, 32).min() > 0.3
    codes = np.digitize(a, [-1, 0, 1])
    found = window_strengths(codes, a, valid, 32, (True, False))
    assert found.min() > 0.8
    assert np.array_equal(window_strengths(codes * 3 % 4, a, valid, 32, (True, False)), found)


@given(seeds, st.integers(6, 20), st.floats(0.3, 1))
def test_a_window_depends_on_its_own_valid_pixels_alone(seed, side, cover):
    rng = np.random.default_rng(seed)
    a, b = rng.integers(50, size=(2, 45, 50)).astype(float)
    valid = rng.random(a.shape) < cover
    found = window_strengths(a, np.where(valid, b, np.nan), valid, side)
    window = np.s_[side : 2 * side, side : 2 * side]
    np.testing.assert_array_equal(
        found[1, 1], window_strengths(a[window], b[window], valid[window], side)
    )
    assert np.isnan(found[1, 1]) == (valid[window].mean() < 0.5)
