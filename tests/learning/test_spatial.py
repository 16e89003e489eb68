import json

import geopandas
import numpy as np
import pytest
import shapely
from scipy.ndimage import gaussian_filter

import rsindep
from rsindep import InputError, classify, load_model, train
from tests.landscapes import (
    ROAD,
    STREAM,
    as_labels,
    black_squares,
    fields,
    noisy_bands,
    on_grid,
    some_of,
    with_lines,
)
from tests.rasters import UTM
from tests.shared_data import SAMPLE

TRUTH = with_lines(fields(120))
BLACK = black_squares(TRUTH.shape)


@pytest.fixture(scope="module")
def scene():
    values = noisy_bands(TRUTH)
    values[:, 50:53, 70:90] = np.nan
    return on_grid(values)


@pytest.fixture(scope="module")
def labels():
    return as_labels(TRUTH * some_of(BLACK, 2000))


@pytest.fixture(scope="module")
def model(scene, labels):
    return train(scene, labels, compare=True)


def test_the_default_beats_the_pixel_model_and_keeps_thin_lines(scene, labels, model):
    mapped = classify(scene, model).values
    alone = classify(scene, train(scene, labels, spatial="off")).values
    assert (mapped == TRUTH)[~BLACK].mean() > (alone == TRUTH)[~BLACK].mean() + 0.2
    for line in (ROAD, STREAM):
        assert (mapped == line)[~BLACK & (line == TRUTH)].mean() > 0.8
        assert (line == TRUTH)[~BLACK & (mapped == line)].mean() > 0.8


def test_the_reported_accuracy_is_that_of_the_map_on_unseen_ground(scene, model):
    mapped, reported = classify(scene, model, confidence=True).compute(), model.accuracy
    unseen = ~BLACK & (mapped.classes.values > 0)
    actual = (mapped.classes.values == TRUTH)[unseen].mean()
    assert reported.overall_accuracy_low < actual < reported.overall_accuracy_high
    assert reported.overall_accuracy == pytest.approx(actual, abs=0.04)
    assert mapped.confidence.values[unseen].mean() == pytest.approx(actual, abs=0.04)
    assert reported.forest_accuracy < reported.overall_accuracy - 0.2


def test_a_saved_model_gives_the_same_bits_in_any_chunks(scene, model, tmp_path):
    assert model.inputs.neighbourhood and model.smoothing
    model.save(tmp_path / "a.model")
    whole = classify(scene, model, probabilities=True).probabilities.values
    cut = classify(scene.chunk(y=37, x=50), tmp_path / "a.model", probabilities=True)
    np.testing.assert_array_equal(cut.probabilities.values, whole)
    assert np.array_equal(np.isnan(whole[0]), np.isnan(scene[0]))
    assert load_model(tmp_path / "a.model").accuracy.identical(model.accuracy)
    json.dumps(rsindep.as_record(model.accuracy), allow_nan=False)


def test_training_does_not_depend_on_chunks(scene, labels, model):
    again = train(scene.chunk(y=33, x=47), labels)
    np.testing.assert_equal(again.stored(), model.stored())


def test_covers_that_differ_only_in_texture_are_told_apart_from_a_few_polygons():
    truth = 1 + black_squares((120, 120), 30)
    noise = np.random.default_rng(0).normal(size=(3, 120, 120))
    smooth = gaussian_filter(noise, (0, 1.5, 1.5))
    scene = on_grid(np.where(truth == 1, noise, smooth / smooth.std()))
    middles = np.abs(np.arange(120) % 30 - 15) < 5
    model = train(scene, as_labels(truth * np.outer(middles, middles)))
    assert (classify(scene, model).values == truth).mean() > 0.85


def test_pure_polygons_get_only_smoothing_and_a_better_map():
    scene = rsindep.open_scene(SAMPLE / "raleigh.tif")
    models = [train(scene, SAMPLE / "training.gpkg", spatial=x) for x in ("auto", "off")]
    assert models[0].smoothing and not models[0].inputs.neighbourhood
    smoothed, alone = (
        rsindep.assess(classify(scene, x), SAMPLE / "reference.gpkg") for x in models
    )
    assert smoothed.overall_accuracy > alone.overall_accuracy + 0.05


def test_neighbours_do_not_leak_random_labels_into_the_accuracy():
    """Nothing but a pixel's place tells its label, and neighbourhoods of smooth noise tell that."""
    rng = np.random.default_rng(0)
    scene = on_grid(gaussian_filter(rng.normal(size=(4, 96, 96)), (0, 2, 2)))
    labels = rng.integers(1, 3, (12, 12)).repeat(8, 0).repeat(8, 1)
    accuracy = train(scene.isel(y=slice(64)), as_labels(labels[:64])).accuracy
    assert accuracy.overall_accuracy < 0.62 and accuracy.buffer >= 5


def test_strips_of_a_polygon_score_as_the_polygon_does():
    scene = rsindep.open_scene(SAMPLE / "raleigh.tif")
    polygons = geopandas.read_file(SAMPLE / "training.gpkg").to_crs(scene.rio.crs)
    west, south, east, north = scene.rio.bounds()
    edges = np.arange(west, east, 85.5)
    strips = geopandas.GeoDataFrame(geometry=shapely.box(edges + 1.5, south, edges + 84, north))
    cut = polygons.overlay(strips.set_crs(polygons.crs))
    whole, in_strips = (rsindep.extract_samples(scene, x) for x in (polygons, cut))
    assert len(cut) > 3 * len(polygons)
    assert in_strips.group.nunique() <= whole.group.nunique() + 2


def test_a_regression_takes_the_neighbourhood_only_where_it_tells(tmp_path):
    rng = np.random.default_rng(0)
    height = gaussian_filter(rng.normal(size=(90, 90)), 4)
    height /= height.std()
    scene = on_grid(height + rng.normal(size=(2, 90, 90)))
    rows, cols = np.nonzero(some_of(np.ones((90, 90), bool), 250))
    places = geopandas.points_from_xy(scene.x[cols], scene.y[rows])
    columns = {"height": height[rows, cols], "own": scene.values[0, rows, cols]}
    points = geopandas.GeoDataFrame(columns, geometry=places, crs=UTM)
    fitted = rsindep.regress(scene, points, field="height", save=tmp_path / "a", compare=True)
    assert np.sqrt(((fitted.height - height) ** 2).mean()) < 0.3 < fitted.height.forest_rmse
    again = rsindep.regress(scene.chunk(y=31, x=40), model=tmp_path / "a")
    np.testing.assert_array_equal(again.height, fitted.height)
    assert not rsindep.as_record(rsindep.regress(scene, points, field="own"))["neighbourhood"]
    with pytest.raises(InputError, match="unlike the samples; its scale"):
        rsindep.regress((scene + 5) * 1e4, model=tmp_path / "a").compute()


def test_inputs_that_are_chosen_on_the_first_folds_are_scored_on_all(tmp_path, monkeypatch):
    rng = np.random.default_rng(1)
    height = gaussian_filter(rng.normal(size=(60, 60)), 4)
    scene = on_grid(height / height.std() + rng.normal(size=(2, 60, 60)))
    rows, cols = np.nonzero(some_of(np.ones((60, 60), bool), 400))
    places = geopandas.points_from_xy(scene.x[cols], scene.y[rows])
    points = geopandas.GeoDataFrame({"height": height[rows, cols]}, geometry=places, crs=UTM)
    on_all = rsindep.regress_to_file(scene, points, tmp_path / "a.tif")
    monkeypatch.setattr("rsindep.learning.quantity_training._ENOUGH_TO_CHOOSE", 100)
    on_first = rsindep.regress_to_file(scene, points, tmp_path / "b.tif")
    assert rsindep.as_record(on_first)["neighbourhood"] and on_first.predicted.notnull().all()
    np.testing.assert_array_equal(on_first.predicted, on_all.predicted)


def test_a_few_large_polygons_choose_a_regressions_inputs_on_all_the_folds(monkeypatch):
    rng, judged = np.random.default_rng(0), []
    scene = on_grid(rng.normal(size=(2, 200, 100)))
    x, y = scene.x.values, scene.y.values
    boxes = shapely.box(x[20], y[37::40], x[70], y[2::40])
    plots = geopandas.GeoDataFrame({"height": rng.normal(size=5)}, geometry=boxes, crs=UTM)
    monkeypatch.setattr(
        "rsindep.learning.quantity_training.features_explain",
        lambda errors, values: judged.append(len(errors)),
    )
    fitted = rsindep.regress(scene, plots, field="height")
    assert judged == [rsindep.as_record(fitted)["samples"]] and judged[0] > 5 * 1500


@pytest.mark.parametrize("each", [2, 12])
def test_a_few_points_a_class_still_give_a_map(scene, each):
    few = sum(code * some_of(code == TRUTH, each, code) for code in range(1, 6))
    smoothed, alone = (
        (classify(scene, train(scene, as_labels(few), spatial=x)) == TRUTH).mean()
        for x in ("auto", "off")
    )
    assert smoothed >= alone > 0.3


def test_an_unknown_setting_is_refused(scene, labels):
    with pytest.raises(InputError, match="'auto' or 'off'"):
        train(scene, labels, spatial=True)
