import numpy as np
import pytest
import rasterio

from rsindep.methods.density.bandwidth import IntervalCriterion, cross_validated_bandwidth
from rsindep.methods.density.criterion import ClosedFormCriterion
from rsindep.methods.density.kernels import EPANECHNIKOV, GAUSSIAN
from rsindep.methods.density.quantum import quantum
from tests.shared_data import SHARED, needs_shared_data


def correlated(n, bands=2, seed=0):
    return np.random.default_rng(seed).multivariate_normal(
        np.zeros(bands), 0.7 + 0.3 * np.eye(bands), n
    )


def plain_criterion(values, h, kernel):
    n, bands = values.shape
    z = np.abs(values[:, None] - values) / h
    if kernel is GAUSSIAN:
        plain = np.exp(-z * z / 2) / np.sqrt(2 * np.pi)
        convolved = np.exp(-z * z / 4) / np.sqrt(4 * np.pi)
    else:
        plain = 0.75 * np.maximum(1 - z * z, 0)
        convolved = 3 / 160 * np.maximum(2 - z, 0) ** 3 * (z * z + 6 * z + 4)
    others = plain.prod(axis=2)[~np.eye(n, dtype=bool)]
    return (convolved.prod(axis=2).mean() - 2 * others.mean()) / h**bands


@pytest.mark.parametrize("kernel", [EPANECHNIKOV, GAUSSIAN])
@pytest.mark.parametrize("bands", [1, 2, 3, 5])
def test_narrow_intervals_give_the_plain_criterion(kernel, bands):
    values, grid = correlated(200, bands), np.array([0.25, 0.4, 0.7]) * kernel.gaussian_equivalent
    criterion = IntervalCriterion(values, np.zeros(bands), kernel, 0.008, grid[-1])
    expected = [plain_criterion(values, h, kernel) for h in grid]
    # The criterion passes through 0, so errors are measured against its depth.
    np.testing.assert_allclose(criterion(grid), expected, atol=0.005 * np.abs(expected).max())


@pytest.mark.parametrize("bands", [1, 2, 3])
def test_intervals_give_the_mean_criterion_of_jittered_values(bands):
    values, grid = np.rint(correlated(120, bands) * 2), np.array([0.8, 1.5, 3.0])
    jitters = np.random.default_rng(0).uniform(-0.5, 0.5, (100, *values.shape))
    plain = np.array(
        [[plain_criterion(values + j, h, EPANECHNIKOV) for h in grid] for j in jitters]
    )
    criterion = IntervalCriterion(values, np.ones(bands), EPANECHNIKOV, 0.8, 3.0)
    assert (np.abs(criterion(grid) - plain.mean(axis=0)) < 4 * plain.std(axis=0) / 10).all()


@pytest.mark.parametrize("n", [100, 2000])
def test_one_band_reaches_the_closed_form_minimum(n):
    values = correlated(n, 1)
    criterion = ClosedFormCriterion(values)
    chosen = cross_validated_bandwidth(values) * values.std(ddof=1)
    assert criterion(chosen) < criterion(np.geomspace(0.05, 1.4, 3000)).min() + 1e-4


def comb(values):
    return np.rint(values * 12) * 23 + np.random.default_rng(0).geometric(0.5, values.shape)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda v: np.rint(v * 12),
        lambda v: (np.rint(v * 12) * 2.75e-5 - 0.2).astype(np.float32).astype(float),
        lambda v: np.rint(np.rint(v * 12) * 2.55),
        comb,
        lambda v: np.minimum(v, 1.2),
        lambda v: np.repeat(v[:2500], 4, axis=0),
    ],
    ids=["8-bit", "scaled", "stretched", "comb", "saturated", "upsampled"],
)
def test_ties_do_not_collapse_the_bandwidth(spoil):
    values = correlated(10_000)
    assert 0.6 < cross_validated_bandwidth(spoil(values)) / cross_validated_bandwidth(values) < 1.6


def test_outliers_do_not_change_the_width_in_the_datas_units():
    values = correlated(5000)
    spoilt = np.vstack([values, np.full((3, 2), -1e9)])
    width = cross_validated_bandwidth(spoilt) * spoilt.std()
    assert width == pytest.approx(cross_validated_bandwidth(values), rel=0.15)


def test_a_large_sample_gets_about_the_asymptotic_optimum():
    values = correlated(200_000, 1)
    assert cross_validated_bandwidth(values) == pytest.approx(2.345 * 200_000**-0.2, rel=0.4)


@needs_shared_data
@pytest.mark.parametrize("name", ["LE70220491999322EDC01", "LE70220492002106EDC00"])
def test_the_comb_of_real_reflectances_is_found(name):
    with rasterio.open(SHARED / "reference" / "opengeo_landsat7" / f"{name}_stack.gtif") as scene:
        values = scene.read(range(1, 7)).reshape(6, -1).T[::2].astype(float)
    assert all(15 < quantum(column) < 45 for column in values.T)
    for pair in (values[:, :2], values[:, 2:4], values[:, 4:]):
        assert (cross_validated_bandwidth(pair) * pair.std(axis=0)).min() > 20
