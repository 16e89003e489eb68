import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from rsindep.errors import InputError
from rsindep.methods.density.criterion import MAX_CLOSED_FORM_VALUES, ClosedFormCriterion


def by_quadrature(x, h):
    def kernels(at):
        return 0.75 * np.maximum(1 - ((at[..., None] - x) / h) ** 2, 0) / h

    # Between the kernels' ends f^2 is a quartic, which three Gauss nodes integrate exactly.
    knots = np.sort(np.concatenate([x - h, x + h]))
    nodes, weights = np.polynomial.legendre.leggauss(3)
    half = np.diff(knots)[:, None] / 2
    squared = kernels(knots[:-1, None] + half * (1 + nodes)).mean(axis=-1) ** 2
    left_out = (kernels(x).sum(axis=1) - 0.75 / h) / (len(x) - 1)
    return (squared * weights * half).sum() - 2 * left_out.mean()


def test_known_values():
    criterion = ClosedFormCriterion([0, 0.3, 0.7, 1.6, 2])
    expected = [-0.148080883026, -0.233204412460, 2.980785191059]
    assert [criterion(0.8, order) for order in range(3)] == pytest.approx(expected, abs=1e-11)


@given(st.integers(2, 60), st.floats(0.05, 3), st.integers(1, 8), st.integers(0, 99))
def test_equals_quadrature_also_with_ties(n, h, decimals, seed):
    x = np.random.default_rng(seed).normal(size=n).round(decimals)
    assert ClosedFormCriterion(x)(h) == pytest.approx(by_quadrature(x, h), rel=1e-10)


@given(st.integers(2, 40), st.floats(0.2, 3), st.integers(0, 99))
def test_derivatives_equal_central_differences(n, h, seed):
    x, step = np.random.default_rng(seed).normal(size=n), 1e-6
    assume(np.abs(np.abs(x[:, None] - x) - h).min() > 2 * step)
    criterion = ClosedFormCriterion(x)
    for order in (1, 2):
        slope = (criterion(h + step, order - 1) - criterion(h - step, order - 1)) / (2 * step)
        assert criterion(h, order) == pytest.approx(slope, rel=1e-5)


@pytest.mark.parametrize("values", [[1.0], [1.0, np.inf], np.arange(MAX_CLOSED_FORM_VALUES + 1)])
def test_bad_input_is_refused(values):
    with pytest.raises(InputError):
        ClosedFormCriterion(values)
