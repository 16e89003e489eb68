import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import make_friedman1
from sklearn.utils.estimator_checks import parametrize_with_checks

from benchmarks.regression_accuracy import forest, held_out_rmse, kernels, meuse, raleigh
from rsindep.errors import InputError
from rsindep.methods.regression.estimator import KernelRegressor
from rsindep.methods.regression.fit import fit_regression
from rsindep.methods.regression.local_linear import MOST_KERNELS
from rsindep.methods.regression.model import METHODS, RegressionModel
from rsindep.methods.regression.tuning import hold_out
from rsindep.numerics.tiles import to_tiles
from tests.shared_data import needs_shared_data


@parametrize_with_checks([KernelRegressor(method) for method in METHODS])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.fixture(scope="module", params=METHODS)
def model(request):
    return fit_regression(*make_friedman1(200, 5, noise=0.5, random_state=0), method=request.param)


def test_a_pixels_result_does_not_depend_on_its_place_or_thread(model):
    pixels = np.random.default_rng(0).uniform(-0.2, 1.2, (5, 4500))
    parts = [np.ascontiguousarray(part) for part in np.split(pixels, [0, 1, 70, 333], axis=1)]
    copy = pickle.loads(pickle.dumps(model))
    with ThreadPoolExecutor(2) as pool:
        assert np.array_equal(np.hstack(list(pool.map(copy.predict, parts))), model.predict(pixels))
        assert np.array_equal(np.hstack(list(pool.map(copy.outside, parts))), model.outside(pixels))


@pytest.mark.parametrize("distance", [3, 1e6, 3.4e38, 1.7e308])
def test_a_far_pixel_is_marked_and_gets_a_sensible_value(model, distance):
    pixels = np.random.default_rng(0).choice([-distance, distance], (5, 40))
    assert model.outside(pixels).all()
    assert ((model.predict(pixels) >= 0) & (model.predict(pixels) < 35)).all()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", METHODS)
@given(st.integers(1, 12), st.integers(1, 20), st.sampled_from([1, 2, 1000]), st.integers(1, 3))
def test_tiny_constant_and_collinear_samples_fit(method, n, bands, levels, n_groups):
    rng = np.random.default_rng(n * bands)
    samples, targets = rng.integers(levels, size=(n, bands)) * 0.1, rng.integers(3, size=n) * 0.1
    samples = np.column_stack([samples, samples[:, 0] * 3, np.full(n, 0.7)])
    model = fit_regression(samples, targets, method=method, groups=rng.integers(n_groups, size=n))
    predicted = model.predict(np.vstack([samples, samples + 1]).T)
    assert np.abs(predicted - targets.mean()).max() <= 1.25 * np.ptp(targets) + 1e-12
    assert not model.outside(samples.T).any()


@pytest.mark.parametrize("method", METHODS)
def test_units_and_constant_bands_do_not_matter(method):
    x, y = make_friedman1(150, 5, noise=0.5, random_state=0)
    other = np.column_stack([np.full(150, 3.0), x * [1e-6, 1, 1e6, 2, 3] + [0, 1e3, 0, 0, -5]])
    plain = KernelRegressor(method).fit(x[:100], y[:100]).predict(x[100:])
    scaled = KernelRegressor(method).fit(other[:100], y[:100] * 1e4 + 7).predict(other[100:])
    np.testing.assert_allclose((scaled - 7) / 1e4, plain, atol=1e-3)


@pytest.mark.parametrize("method", ["auto", "local-linear", "support-points"])
def test_a_plane_is_reproduced(method):
    x = np.random.default_rng(0).random((300, 4))
    y = x @ [[1, 0], [-2, 5], [3, 0], [0, 1]] - 4
    found = KernelRegressor(method).fit(x[:200], y[:200]).predict(x[200:])
    np.testing.assert_allclose(found, y[200:], atol=1e-6)


@pytest.mark.parametrize("bands", [10, 30])
def test_irrelevant_bands_do_little_harm(bands):
    x, y = make_friedman1(3000, bands, noise=1, random_state=0)
    model = fit_regression(x[:2000], y[:2000])
    assert np.std(model.predict(x[2000:].T) - y[2000:]) < 1.4  # the noise alone is 1
    assert len(model.predictor.centres) <= MOST_KERNELS


def test_a_few_wild_samples_spoil_neither_the_fit_nor_the_outside_layer():
    x, y = make_friedman1(1500, 6, noise=1, random_state=0)
    x[:2] = -9999
    model = fit_regression(x[:1000], y[:1000])
    assert np.std(model.predict(x[1000:].T) - y[1000:]) < 1.3
    assert model.outside(x[1000:].T + 2).all()


def test_auto_takes_the_method_that_suits_the_data():
    x = np.random.default_rng(0).random((150, 1))
    assert KernelRegressor().fit(x, np.sin(6 * x[:, 0])).method_ == "local-linear"
    levels = np.repeat(np.arange(30.0), 5)[:, None]
    assert KernelRegressor().fit(levels, levels[:, 0] % 2).method_ == "nadaraya-watson"


@given(st.integers(2, 3000), st.integers(2, 50), st.integers(0, 9))
def test_held_out_rows_share_no_group_with_the_training_rows(n, n_groups, seed):
    groups = np.arange(n) % n_groups
    for training, held_out in hold_out(groups, seed):
        assert len(training) and len(held_out)
        assert not set(groups[training]) & set(groups[held_out])


def test_groups_keep_tuning_from_memorising_polygons():
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(40), 10)
    x = rng.random((40, 2))[groups] + rng.normal(0, 0.001, (400, 2))
    noise, queries = rng.normal(size=40)[groups], rng.random((500, 2))
    leaky, grouped = (KernelRegressor().fit(x, noise, g).predict(queries) for g in (None, groups))
    assert grouped.std() < leaky.std() / 2


@pytest.mark.parametrize(("n", "bands"), [(100, 2), (200, 10), (3000, 10), (300, 40)])
@pytest.mark.parametrize("tails", ["normal", "lognormal"])
def test_few_new_samples_of_the_same_kind_are_outside(n, bands, tails):
    x = getattr(np.random.default_rng(0), tails)(0, 0.5, (n + 3000, bands))
    model = fit_regression(x[:n], x[:n, 0], method="nadaraya-watson", bandwidth=1)
    assert model.outside(x[n:].T).mean() < 0.05


def test_gaps_and_new_combinations_of_familiar_values_are_outside():
    rng = np.random.default_rng(0)
    x = rng.normal(0, 0.3, (400, 2)) + rng.choice([0, 10], (400, 1))
    regressor = KernelRegressor().fit(x, x[:, 0])
    assert regressor.outside([[0, 0], [10, 10], [5, 5], [0, 10]]).tolist() == [0, 0, 1, 1]


@needs_shared_data
def test_meuse_is_within_five_percent_of_a_forest():
    _, *problem, splits = next(meuse())
    ours, peer = (held_out_rmse(fit, *problem, splits[:10]) for fit in (kernels("auto"), forest))
    assert ours < 1.05 * peer


@needs_shared_data
def test_raleigh_bands_are_predicted_better_than_by_a_forest():
    ratios = [
        held_out_rmse(kernels("auto"), *problem, splits[:2])
        / held_out_rmse(forest, *problem, splits[:2])
        for _, *problem, splits in list(raleigh())[:6]
    ]
    assert np.mean(ratios) < 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"method": "forest"}, "one of"),
        ({"bandwidth": 0}, "bandwidth"),
        ({"bandwidth": "wide"}, "bandwidth"),
        ({"max_supports": 0}, "max_supports"),
        ({"tolerance": np.nan}, "tolerance"),
        ({"relative_error": True}, "target of 0"),
        ({"groups": [1, 2]}, "one group"),
        ({"targets": np.arange(4)}, "one target"),
        ({"targets": [0, 1, np.nan]}, "finite"),
        ({"samples": np.empty((0, 3))}, "table"),
        ({"samples": np.arange(150).reshape(3, 50), "method": "mode"}, "limit is 40"),
    ],
)
def test_bad_input_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        fit_regression(**{"samples": np.eye(3), "targets": np.arange(3)} | change)


def test_pixels_with_other_bands_are_refused(model):
    with pytest.raises(InputError, match="takes 5 bands"):
        model.predict(np.zeros((4, 10)))


def test_copied_rows_do_not_leak_into_the_tuning():
    rng = np.random.default_rng(0)
    x, new = rng.uniform(-3, 3, (2, 300, 2))
    y = np.sin(x[:, 0]) + 0.3 * x[:, 1] + rng.normal(0, 0.3, 300)
    regressor = KernelRegressor().fit(x.repeat(4, axis=0), y.repeat(4))
    assert regressor.score(new, np.sin(new[:, 0]) + 0.3 * new[:, 1]) > 0.9


def test_a_model_is_rebuilt_from_plain_arrays(model):
    arrays = model.to_arrays()
    assert {array.dtype.name for array in arrays.values()} == {"int64", "float64"}
    pixels = np.random.default_rng(0).uniform(-0.2, 1.2, (5, 100))
    rebuilt = RegressionModel.from_arrays(arrays)
    assert rebuilt.method == model.method
    np.testing.assert_array_equal(rebuilt.predict(pixels), model.predict(pixels))
    np.testing.assert_array_equal(rebuilt.outside(pixels), model.outside(pixels))


def test_damaged_arrays_are_refused(model):
    arrays = model.to_arrays()
    for name in arrays.keys() - {"kernels_n_bands"}:
        array = arrays[name]
        with pytest.raises(InputError, match="damaged"):
            RegressionModel.from_arrays({key: arrays[key] for key in arrays.keys() - {name}})
        for damaged in (array[None], np.full(array.shape or 1, np.nan), array.astype(str)):
            if damaged.size:
                with pytest.raises(InputError, match="damaged"):
                    RegressionModel.from_arrays(arrays | {name: damaged})


def test_single_precision_moves_a_prediction_by_a_tiny_share_of_the_targets_spread():
    model = fit_regression(*make_friedman1(500, 5, random_state=0), method="local-linear")
    tiles = to_tiles(np.random.default_rng(0).uniform(-2.5, 2.5, (5, 640)))
    quick, exact = (model.predictor.predict_tiles(tiles, quickly) for quickly in (True, False))
    assert 0 < np.abs(quick - exact).max() < 1e-4
