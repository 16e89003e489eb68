import numpy as np
import pytest
from scipy import stats

from rsindep.methods.pooling.intervals import Quantity

CUTS = np.array([-5.0, 200, 450])


@pytest.mark.parametrize("is_amount", [False, True])
def test_the_new_mean_is_that_of_the_reweighed_density(is_amount):
    quantity = Quantity(mean=400, spread=300, error=150, is_amount=is_amount)
    predictions = np.array([100.0, 400, 900])
    factors = np.random.default_rng(0).uniform(0.1, 5, (4, 3))
    y = np.arange(-2000, 8000, 0.1) + 0.05
    for mean, weights, found in zip(
        predictions, factors.T, quantity.reweighed(predictions, CUTS, factors), strict=True
    ):
        density = stats.norm(mean, 150)
        if is_amount:
            ratio = 1 + 150**2 / (400 * mean)
            density = stats.lognorm(np.sqrt(np.log(ratio)), scale=mean / np.sqrt(ratio))
            assert (density.mean(), density.var()) == pytest.approx((mean, 150**2 * mean / 400))
        mass = density.pdf(y) * weights[np.searchsorted(CUTS, y)]
        assert found == pytest.approx(np.average(y, weights=mass), rel=1e-4)


@pytest.mark.parametrize("is_amount", [False, True])
def test_equal_factors_change_nothing(is_amount):
    predictions = np.array([0, 0.1, 333.3, 1e5], np.float32)
    moved = Quantity(400, 300, 150, is_amount).reweighed(predictions, CUTS, np.full((4, 4), 1.0))
    np.testing.assert_array_equal(moved, predictions)


def test_the_prior_leaves_every_class_possible():
    prior = Quantity(0, 1, 0.5, False).prior(np.array([0.0, 50]))
    np.testing.assert_allclose(prior, [0.4995, 0.4995, 0.001], rtol=1e-3)
