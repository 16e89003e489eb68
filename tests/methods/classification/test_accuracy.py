import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from rsindep.methods.assessment import accuracy
from rsindep.methods.assessment.area import estimate_areas

OLOFSSON = np.array([[66, 0, 5, 4], [0, 55, 8, 12], [1, 0, 153, 11], [2, 1, 9, 313]])
HECTARES = 0.09 * np.array([200_000, 150_000, 3_200_000, 6_450_000])


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1))
def test_figures_agree_with_scikit_learn(pairs):
    reference, mapped = np.array(pairs).T
    confusion = accuracy.confusion_matrix(reference, mapped, 4)
    expected = metrics.precision_recall_fscore_support(
        reference, mapped, labels=range(4), zero_division=np.nan
    )
    figures = (accuracy.users_accuracy, accuracy.producers_accuracy, accuracy.f1)
    np.testing.assert_allclose([figure(confusion) for figure in figures], expected[:3])
    assert accuracy.overall_accuracy(confusion) == pytest.approx(np.mean(reference == mapped))


def test_the_example_of_olofsson_et_al():
    estimate = estimate_areas(OLOFSSON, HECTARES)
    assert estimate.area.round().tolist() == [21_158, 11_686, 285_770, 581_386]
    assert estimate.area_margin.round().tolist() == [6_158, 3_756, 15_510, 16_282]
    assert round(estimate.overall_accuracy, 4) == 0.9465
    assert round(estimate.overall_accuracy_margin, 4) == 0.0185


def test_margins_match_the_spread_of_repeated_samples():
    rng = np.random.default_rng(0)
    sizes = OLOFSSON.sum(axis=1)
    draws = rng.multinomial(10 * sizes, OLOFSSON / sizes[:, None], (2000, 4))
    repeats = [estimate_areas(draw, HECTARES) for draw in draws]
    estimate = estimate_areas(10 * OLOFSSON, HECTARES)
    for name in ("producers_accuracy", "users_accuracy"):
        spread = 1.96 * np.std([getattr(repeat, name) for repeat in repeats], axis=0)
        np.testing.assert_allclose(getattr(estimate, f"{name}_margin"), spread, rtol=0.08)


def test_thin_strata():
    unmapped = estimate_areas(np.array([[3, 1], [0, 0]]), np.array([8.0, 0]))
    assert unmapped.area.tolist() == [6, 2] and np.isfinite(unmapped.area_margin).all()
    unsampled = estimate_areas(np.array([[9, 0], [0, 0]]), np.array([99.0, 1]))
    np.testing.assert_allclose([unsampled.area, unsampled.area_margin], [[99, 1], [0.98, 0.98]])
    assert np.isnan([unsampled.users_accuracy[1], unsampled.producers_accuracy[1]]).all()
