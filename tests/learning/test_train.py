import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely

import rsindep
from rsindep import InputError, classify, open_scene, train
from rsindep.methods.classification import fit as fitting
from rsindep.numerics.folds import group_folds
from tests.rasters import UTM, two_covers, write
from tests.shared_data import SAMPLE, SHARED, needs_shared_data


def squares(*cells, side=5):
    """Polygons from (label, row, column)."""
    boxes = [
        shapely.box(
            500_000 + 10 * c, 4e6 - 10 * (r + side), 500_000 + 10 * (c + side), 4e6 - 10 * r
        )
        for _, r, c in cells
    ]
    return geopandas.GeoDataFrame({"label": [cell[0] for cell in cells]}, geometry=boxes, crs=UTM)


BOTH = [(name, row, col) for name, col in (("dark", 5), ("bright", 60)) for row in (0, 15, 30, 45)]


@pytest.fixture
def scene(tmp_path):
    return open_scene(write(tmp_path / "a.tif", two_covers()[0]))


def test_accuracy_is_held_out_by_whole_polygons(tmp_path):
    """Each polygon has its own colour and a random class, which only a leak could learn."""
    rng = np.random.default_rng(0)
    colours = rng.normal(1000, 200, (3, 8, 8)).repeat(10, 1).repeat(10, 2)
    path = write(tmp_path / "a.tif", colours + rng.normal(0, 1, colours.shape))
    cells = [(rng.choice(["a", "b"]), 10 * r + 2, 10 * c + 2) for r, c in np.ndindex(8, 8)]
    accuracy = train(open_scene(path), squares(*cells), kernel="local").accuracy
    assert accuracy.overall_accuracy < 0.7
    assert accuracy.confusion.sum() == 64 * 25


def test_each_fold_tunes_without_its_held_out_groups(scene, monkeypatch):
    seen, fit = [], fitting.fit_model

    def spy(samples, classes, **options):
        seen.append(frozenset(options["groups"]))
        return fit(samples, classes, **options)

    monkeypatch.setattr(fitting, "fit_model", spy)
    train(scene, squares(*BOTH))
    left_out = [group for groups in seen for group in set(range(8)) - groups]
    assert sorted(left_out) == list(range(8))


def test_folds_keep_groups_whole_and_spread_each_class():
    groups = np.random.default_rng(0).integers(0, 12, 500)
    folds = group_folds(groups % 6, groups, 5, seed=0)
    assert all(len(set(folds[groups == group])) == 1 for group in range(12))
    assert all(len(set(folds[groups % 6 == label])) == 2 for label in range(6))


def test_absent_and_lone_classes_are_named(scene, caplog):
    accuracy = train(scene, squares(*BOTH, ("lone", 8, 25), ("away", 500, 500))).accuracy
    record = accuracy.rsindep.as_record()
    assert (record["absent"], record["not_assessable"]) == (["away"], ["lone"])
    assert np.isnan(accuracy.f1.sel({"class": "lone"}))
    assert "Not assessable, with a single polygon: lone" in caplog.text


def test_tiny_classes_and_degenerate_bands_train(tmp_path, caplog):
    values, labels = two_covers()
    stacked = np.concatenate([values, values[:1], 2 * values[1:2], np.full_like(values[:1], 9)])
    scene = open_scene(write(tmp_path / "a.tif", stacked))
    model = train(scene, squares(*BOTH[:2], *BOTH[4:6], side=1))
    assert "constant at the labelled pixels: band_6" in caplog.text
    assert len(model.bands) == 5
    assert (classify(scene, model, allow_unlike=True) == 3 - labels).mean() > 0.95


def test_priors_come_from_the_full_counts(tmp_path):
    values, labels = two_covers(200, 300)
    labels = np.where((labels == 2) & (np.arange(200)[:, None] >= 20), 0, labels).astype("uint8")
    model = train(
        open_scene(write(tmp_path / "a.tif", values)), write(tmp_path / "l.tif", labels, nodata=0)
    )
    np.testing.assert_allclose(model.predictor.priors, [10 / 11, 1 / 11])
    assert model.accuracy.reference_count.values.tolist() == [30_000, 3000]


def test_priors_losses_groups_and_colours_by_name(scene):
    model = train(
        scene,
        squares(*BOTH),
        priors={"Dark": 0.9},
        loss={("bright", "dark"): 7},
        band_groups=["1", "2,3"],
        colours={"dark": "#102030"},
    )
    assert model.legend.names == ("bright", "dark")
    np.testing.assert_allclose(model.predictor.priors, [0.1, 0.9])
    assert model.predictor.loss.tolist() == [[0, 7], [1, 0]]
    assert {tuple(term.bands) for term in model.predictor.terms} == {(0,), (1, 2)}
    assert model.legend.colours[1] == "#102030"
    with pytest.raises(InputError, match="priors name 'wood'"):
        train(scene, squares(*BOTH), priors={"wood": 0.5})
    with pytest.raises(InputError, match="one class"):
        train(scene, squares(*BOTH[:4]))


def test_relevance_tells_a_useful_band_from_noise(tmp_path):
    values = two_covers(bands=2)[0]
    values[1] = np.random.default_rng(1).normal(500, 50, values.shape[1:])
    accuracy = train(
        open_scene(write(tmp_path / "a.tif", values)), squares(*BOTH), relevance=True
    ).accuracy
    assert accuracy.relevance[0] > 0.3
    assert max(abs(accuracy.relevance[1]), abs(accuracy.control_relevance)) < 0.03


def test_the_sample_scene_trains_and_context_helps():
    scene = open_scene(SAMPLE / "raleigh.tif")
    model = train(scene, SAMPLE / "training.gpkg", spatial="off")
    assert 0.7 < model.accuracy.overall_accuracy < 0.9
    plain, smooth = (
        rsindep.assess(
            classify(scene, model, context=on), SAMPLE / "reference.gpkg"
        ).overall_accuracy
        for on in (False, True)
    )
    assert smooth > plain + 0.03


@needs_shared_data
def test_water_left_out_of_training_is_rejected():
    folder = SHARED / "reference/rstoolbox_landsat5"
    scene = open_scene(sorted(folder.glob("*.TIF")))
    polygons = geopandas.read_file(folder / "training_polygons.geojson")
    is_water = polygons["class"] == "water"
    model = train(scene, polygons[~is_water])
    water = classify(scene, model, reject=0.01).rio.clip(polygons[is_water].geometry).values
    assert np.mean(water[water != 0] == model.legend.reject_code) >= 0.95


def test_polygons_saved_as_a_raster_are_still_held_out_whole(tmp_path):
    rng = np.random.default_rng(0)
    colours = rng.normal(1000, 200, (3, 5, 5)).repeat(40, 1).repeat(40, 2)
    scene = open_scene(write(tmp_path / "a.tif", colours + rng.normal(0, 1, colours.shape)))
    inside = np.arange(200) % 40 < 32
    labels = rng.integers(1, 3, (5, 5)).repeat(40, 0).repeat(40, 1) * np.outer(inside, inside)
    accuracy = train(scene, write(tmp_path / "l.tif", labels.astype("uint8"), nodata=0)).accuracy
    assert accuracy.held_out_by == "polygons"
    assert accuracy.overall_accuracy < 0.75


def test_small_plots_are_held_out_in_blocks_like_points(scene):
    plots = [("a" if c < 40 else "b", r, c) for r in range(0, 60, 3) for c in range(0, 80, 4)]
    assert train(scene, squares(*plots, side=2)).accuracy.held_out_by == "spatial blocks"


def test_priors_as_a_series_go_by_name(scene):
    model = train(scene, squares(*BOTH), priors=pd.Series({"dark": 0.7, "bright": 0.3}))
    np.testing.assert_allclose(model.predictor.priors, [0.3, 0.7])
