import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from rsindep.methods.assessment import accuracy, allocation
from rsindep.methods.assessment.area import estimate_areas

OLOFSSON = np.array([[66, 0, 5, 4], [0, 55, 8, 12], [1, 0, 153, 11], [2, 1, 9, 313]])
HECTARES = 0.09 * np.array([200_000, 150_000, 3_200_000, 6_450_000])


def confusion_matrix(reference, mapped, classes):
    return metrics.confusion_matrix(mapped, reference, labels=range(classes))


def from_confusion(confusion, mapped_area):
    cells = np.repeat(np.arange(confusion.size), confusion.ravel())
    mapped, reference = np.divmod(cells, len(confusion))
    return estimate_areas(mapped, mapped, reference, np.diag(mapped_area))


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1))
def test_figures_agree_with_scikit_learn(pairs):
    reference, mapped = np.array(pairs).T
    confusion = confusion_matrix(reference, mapped, 4)
    expected = metrics.precision_recall_fscore_support(
        reference, mapped, labels=range(4), zero_division=np.nan
    )
    figures = (accuracy.users_accuracy, accuracy.producers_accuracy, accuracy.f1)
    np.testing.assert_allclose([figure(confusion) for figure in figures], expected[:3])
    assert accuracy.overall_accuracy(confusion) == pytest.approx(np.mean(reference == mapped))


def test_the_example_of_olofsson_et_al():
    estimate = from_confusion(OLOFSSON, HECTARES)
    assert estimate.area.round().tolist() == [21_158, 11_686, 285_770, 581_386]
    assert estimate.area_margin.round().tolist() == [6_158, 3_756, 15_510, 16_282]
    assert round(estimate.overall_accuracy, 4) == 0.9465
    assert round(estimate.overall_accuracy_margin, 4) == 0.0185


def test_margins_match_the_spread_of_repeated_samples():
    rng = np.random.default_rng(0)
    sizes = OLOFSSON.sum(axis=1)
    draws = rng.multinomial(10 * sizes, OLOFSSON / sizes[:, None], (1000, 4))
    repeats = [from_confusion(draw, HECTARES) for draw in draws]
    estimate = from_confusion(10 * OLOFSSON, HECTARES)
    for name in ("producers_accuracy", "users_accuracy"):
        spread = 1.96 * np.std([getattr(repeat, name) for repeat in repeats], axis=0)
        np.testing.assert_allclose(getattr(estimate, f"{name}_margin"), spread, rtol=0.08)


def test_thin_strata():
    unmapped = from_confusion(np.array([[3, 1], [0, 0]]), np.array([8.0, 0]))
    assert unmapped.area.tolist() == [6, 2] and np.isfinite(unmapped.area_margin).all()
    unsampled = from_confusion(np.array([[9, 0], [0, 0]]), np.array([99.0, 1]))
    np.testing.assert_allclose([unsampled.area, unsampled.area_margin], [[99, 1], [0.98, 0.98]])
    assert np.isnan([unsampled.users_accuracy[1], unsampled.producers_accuracy[1]]).all()


def test_the_example_of_stehman():
    def classes(letters):
        return np.array(["ABCD".index(letter) for letter in letters.replace(" ", "")])

    mapped = classes("AAAAAAABBB ABBBBBBBBB BBCCCCCCBB DDDDDDDDDD")
    reference = classes("AAAAACBABC ABBBBBAABB CCCCCDDBBA DDDDDDDCCB")
    areas = np.diag([40_000.0, 30_000, 20_000, 10_000])
    estimate = estimate_areas(np.repeat(range(4), 10), mapped, reference, areas)
    np.testing.assert_allclose(estimate.area[[0, 2]], [35_000, 20_000])
    np.testing.assert_allclose(estimate.area_margin[[0, 2]] / 1.96e5, [0.082, 0.064], atol=5e-4)
    assert estimate.area_confusion[1, 2] == pytest.approx(0.08)
    figures = estimate.overall_accuracy, estimate.users_accuracy[1], estimate.producers_accuracy[1]
    np.testing.assert_allclose(figures, [0.63, 0.574, 0.794], atol=5e-4)
    margins = estimate.overall_accuracy_margin, estimate.users_accuracy_margin[1]
    np.testing.assert_allclose(np.divide(margins, 1.96), [0.085, 0.125], atol=5e-4)


def test_intervals_cover_the_truth_with_strata_from_another_map():
    rng = np.random.default_rng(0)
    truth = rng.choice(3, 30_000, p=[0.6, 0.3, 0.1])
    strata, mapped = (
        np.where(rng.random(len(truth)) < 0.7, truth, rng.integers(3, size=len(truth)))
        for _ in range(2)
    )
    areas = confusion_matrix(mapped, strata, 3).astype(float)
    whole_map = confusion_matrix(truth, mapped, 3)
    true = {
        "area": np.bincount(truth),
        "users_accuracy": accuracy.users_accuracy(whole_map),
        "producers_accuracy": accuracy.producers_accuracy(whole_map),
    }
    members = [np.flatnonzero(strata == h) for h in range(3)]
    covered = []
    for _ in range(1000):
        drawn = np.concatenate([rng.choice(rows, 300) for rows in members])
        found = vars(estimate_areas(strata[drawn], mapped[drawn], truth[drawn], areas))
        covered.append([abs(found[name] - true[name]) <= found[f"{name}_margin"] for name in true])
    np.testing.assert_allclose(np.mean(covered, axis=0), 0.95, atol=0.025)


@given(st.lists(st.integers(1, 5000), min_size=1, max_size=8), st.integers(0, 3000))
def test_a_sample_has_its_size_and_its_floors(pixels, extra):
    pixels = np.array(pixels)
    floors = np.minimum(pixels, 20)
    size = min(floors.sum() + extra, pixels.sum())
    points = allocation.points_for_size(0.09 * pixels, pixels, 20, size)
    assert points.sum() == size
    assert (floors <= points).all() and (points <= pixels).all()


def test_a_margin_gives_cochrans_size():
    pixels = np.array([6, 3, 1]) * 10**6
    points = allocation.points_for_margin(1.0 * pixels, pixels, 2, 0.02, 0.8)
    assert points.sum() == pytest.approx(1.96**2 * 0.8 * 0.2 / 0.02**2, abs=5)
    np.testing.assert_allclose(points / points.sum(), [0.6, 0.3, 0.1], atol=1e-3)
