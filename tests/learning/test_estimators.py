"""scikit-learn's estimators, saved regressions and the table of samples on the learning path."""

import numpy as np
import pytest
import xarray as xr
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import rsindep
from rsindep import InputError, classify, extract_samples, open_scene, regress, train
from tests.cli.running import as_json, cli
from tests.learning.test_regress import field_points
from tests.rasters import two_covers, write
from tests.shared_data import SAMPLE

RALEIGH, POLYGONS = SAMPLE / "raleigh.tif", SAMPLE / "training.gpkg"
BANDS = ["B1", "B2", "B3", "B4", "B5", "B7"]


def test_samples_are_the_labelled_pixels_where_they_lie():
    samples = extract_samples(RALEIGH, POLYGONS)
    assert len(samples) == 1911
    assert (samples.groupby("group").fold.nunique() == 1).all()
    places = {dim: xr.DataArray(getattr(samples.geometry, dim)) for dim in "xy"}
    at_points = open_scene(RALEIGH).load().sel(places, method="nearest")
    assert np.array_equal(samples[BANDS].T, at_points.to_dataarray())
    assert extract_samples(RALEIGH, POLYGONS, size=140).weight.sum() == pytest.approx(1911)


def test_an_estimator_gives_what_it_gives_on_the_samples():
    estimator = make_pipeline(StandardScaler(), LogisticRegression(max_iter=500))
    model = train(RALEIGH, POLYGONS, estimator=estimator, spatial="off")
    samples = extract_samples(RALEIGH, POLYGONS)
    x, y = samples[BANDS].to_numpy(), samples.code.to_numpy()
    scene = open_scene(RALEIGH).isel(y=slice(200, 240), x=slice(200, 240))
    expected = estimator.fit(x, y).predict(scene.to_dataarray().values.reshape(6, -1).T)
    assert np.array_equal(classify(scene, model).values.ravel(), expected)
    held_out = cross_val_predict(estimator, x, y, cv=PredefinedSplit(samples.fold))
    assert model.accuracy.overall_accuracy == pytest.approx(np.mean(held_out == y))


@pytest.mark.parametrize("estimator", [RandomForestClassifier(10), LinearSVC()])
def test_an_estimator_takes_the_mapping_options_and_is_never_saved(tmp_path, estimator):
    values, labels = two_covers()
    path = write(tmp_path / "a.tif", values / 1000)
    model = train(path, write(tmp_path / "l.tif", labels), estimator=estimator)
    maps = classify(path, model, probabilities=True, context=True, reject=0.001)
    assert (maps.classes == labels).mean() > 0.97
    np.testing.assert_allclose(maps.probabilities.sum("class"), 1, 1e-5)
    with pytest.raises(InputError, match="never holds a pickle"):
        model.save(tmp_path / "model")
    assert not (tmp_path / "model").exists()
    with pytest.raises(InputError, match="scikit-learn classifier"):
        train(path, tmp_path / "l.tif", estimator=LinearRegression())


def test_class_weights_go_by_name_or_code():
    shares = []
    for weights in None, {"forest": 20}, {3: 20}:
        estimator = make_pipeline(StandardScaler(), LogisticRegression(class_weight=weights))
        model = train(RALEIGH, POLYGONS, estimator=estimator, spatial="off")
        shares.append(model.accuracy.confusion.sel(mapped="forest").sum().item())
    assert shares[0] < shares[1] == shares[2]


@pytest.fixture
def survey(tmp_path):
    values = np.random.default_rng(0).uniform(1, 2, (2, 2, 60, 80))
    truth = 3 * values[:, 0] - values[:, 1]
    paths = [write(tmp_path / f"{at}.tif", bands, ["a", "b"]) for at, bands in enumerate(values)]
    field_points(truth[0]).to_file(tmp_path / "plots.gpkg")
    return paths, tmp_path / "plots.gpkg", truth


def test_a_regressor_maps_and_is_never_saved(survey, tmp_path):
    (path, _), plots, truth = survey
    result = regress(path, plots, estimator=LinearRegression())
    np.testing.assert_allclose(result.height, truth[0], 1e-5)
    assert result.method == "LinearRegression"
    with pytest.raises(InputError, match="never holds a pickle"):
        regress(path, plots, estimator=LinearRegression(), save=tmp_path / "model")


@pytest.mark.parametrize("method", ["local-linear", "nadaraya-watson", "support-points", "mode"])
def test_a_saved_regression_gives_its_map_again(survey, tmp_path, method):
    (path, _), plots, _ = survey
    fitted = regress(path, plots, method=method, save=tmp_path / "model")
    xr.testing.assert_equal(regress(path, model=tmp_path / "model"), fitted)


def test_a_saved_regression_applies_to_another_scene(survey, tmp_path):
    (path, later), plots, truth = survey
    by = "--by", write(tmp_path / "covers.tif", two_covers()[1])
    model, out = tmp_path / "model", tmp_path / "out.tif"
    first = as_json(
        "regress", path, "--labels", plots, *by, "--save", model, "-o", tmp_path / "a.tif"
    )
    assert (
        as_json("regress", later, "--model", model, *by, "-o", out)["targets"] == first["targets"]
    )
    assert abs(open_scene(out).height - truth[1]).mean() < 0.05
    for command, cause in (("regress", "with --by"), ("classify", "is for `regress`")):
        assert (
            cause
            in cli(command, later, "--model", model, "-o", tmp_path / "b.tif", status=1).stderr
        )
    assert "RMSE" in rsindep.make_report(rsindep.load_model(model)).html
