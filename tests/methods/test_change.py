import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from rsindep.methods.change.relation import Relation
from rsindep.methods.change.threshold import choose_threshold
from rsindep.numerics.smoothing import gaussian_taps, local_means


@settings(deadline=None, max_examples=25, derandomize=True)
@given(st.integers(0, 1000), st.integers(5, 40), st.integers(5, 40))
def test_local_means_leave_gaps_out(seed, rows, cols):
    rng = np.random.default_rng(seed)
    valid = rng.random((rows, cols)) < 0.8
    image = np.where(valid, rng.normal(size=valid.shape), np.nan).astype(np.float32)
    sums, weights = (
        ndimage.gaussian_filter(x, 1.0, radius=2) for x in (np.nan_to_num(image), 1.0 * valid)
    )
    [found] = local_means([image], valid, gaussian_taps(1.0, 2))
    np.testing.assert_allclose(found, (sums / weights)[2:-2, 2:-2], atol=1e-5)


@pytest.mark.parametrize(
    ("share", "cut"), [(0.4, 1 + 0.3 * 9), (0.1, 1 + 0.32 * 9), (0.01, 1 + 0.75 * 9)]
)
def test_the_cut_between_two_values_rises_as_change_gets_rare(share, cut):
    scores = np.where(np.arange(100_000) < share * 100_000, 10.0, 1.0)
    assert choose_threshold(scores, unrelated=2) == pytest.approx(cut, rel=0.03)


def test_the_threshold_parts_two_groups_but_not_one():
    rng = np.random.default_rng(0)
    unchanged, changed = rng.lognormal(0, 0.2, 9000), rng.normal(6, 0.7, 1000)
    assert (unchanged > choose_threshold(unchanged, 1.2)).mean() < 0.01
    assert unchanged.max() < choose_threshold(np.r_[unchanged, changed, 1e6], 1.2) < changed.min()


def test_the_misfit_is_its_formula():
    rng = np.random.default_rng(0)
    before = rng.normal(size=(3, 1000))
    after = np.array([np.tanh(before[0]), before[1] * before[2]]) + 0.1 * rng.normal(size=(2, 1000))
    relation = Relation.fit(before, after, rng)
    first, second = (
        ((pixels.T - date.origin) * date.gains) @ date.axes.T
        for pixels, date in ((before, relation.before), (after, relation.after))
    )

    def squares(prediction, given, seen):
        kernels = np.exp(-((given[:, None] - prediction.centres) ** 2).sum(axis=2) / 2)
        errors = seen - np.c_[np.ones(len(given)), given, kernels] @ prediction.weights.T
        return (errors**2).sum(axis=1) / np.median((errors**2).sum(axis=1))

    expected = squares(relation.forward, first, second) + squares(relation.backward, second, first)
    np.testing.assert_allclose(relation.misfit(before, after), np.sqrt(expected), rtol=1e-3)
