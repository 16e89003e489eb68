"""Several scenes, named codes, the review of labels, and scenes that a model refuses."""

import json

import geopandas
import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier
from typer.testing import CliRunner

import rsindep
from rsindep import InputError, classify, open_scene, train
from rsindep.cli.main import app
from tests.landscapes import fields, noisy_bands, on_grid, some_of
from tests.rasters import UTM, origin, write
from tests.shared_data import SAMPLE, SHARED, needs_shared_data

NAMES = np.array(["", "wheat", "maize", "rye"])


def site(west, seed=0, classes=(1, 2, 3), noise=25):
    truth = fields(50, seed, size=4)
    scene = on_grid(noisy_bands(truth, noise, seed), west=west)
    rows, cols = np.nonzero(some_of(np.isin(truth, classes), 150))
    places = geopandas.points_from_xy(scene.x[cols], scene.y[rows])
    columns = {"code": 10 * truth[rows, cols], "crop": NAMES[truth[rows, cols]]}
    return scene, geopandas.GeoDataFrame(columns, geometry=places, crs=UTM), truth


def test_one_model_from_scenes_with_different_classes():
    a, b = site(500_000, 0, (1, 2)), site(700_000, 1)
    priors = {"wheat": 0.4, "rye": 0.3}
    model = train([a[0], b[0]], [a[1], b[1]], field="crop", priors=priors)
    assert model.legend.names == ("maize", "rye", "wheat") and model.pixel_counts.sum() == 300
    assert (classify(a[0], model) == np.array([0, 3, 1, 2])[a[2]]).mean() > 0.95
    first, second = model.accuracy.scene_accuracy.values
    assert first > 0.95
    assert second == pytest.approx((b[1].crop != "rye").mean(), abs=0.05)


def test_two_dates_of_the_same_ground_hold_it_out_together():
    scene, points, _ = site(500_000, noise=300)
    points["code"] = np.random.default_rng(0).integers(1, 3, len(points))
    crop = scene.isel(x=slice(7, None))
    model = train([scene, crop], [points, points], field="code", kernel="identity", spatial="off")
    assert model.accuracy.overall_accuracy < 0.62


@pytest.mark.parametrize("order", [(0, 1, 2), (1, 2, 0)])
def test_labels_without_meaning_score_at_chance_however_the_scenes_overlap(order):
    scene, points, _ = site(500_000, noise=300)
    points["code"] = np.random.default_rng(0).integers(1, 3, len(points))
    views = scene, scene.isel(x=slice(25)), scene.isel(x=slice(25, None))
    data, options = ([views[at] for at in order], [points] * 3), {"field": "code", "spatial": "off"}
    accuracy = train(*data, estimator=KNeighborsClassifier(1), **options).accuracy
    assert accuracy.overall_accuracy < 0.62 and accuracy.scene_accuracy.max() < 0.75


def test_a_training_scene_with_another_offset_is_named(caplog):
    (a, a_points, _), (b, b_points, _) = site(500_000), site(700_000, 1)
    for offset in 0, 1000:
        train([a, b + offset], [a_points, b_points], field="code", spatial="off")
        assert ("another offset or scale" in caplog.text) == bool(offset)


def test_the_command_line_takes_further_scenes_and_keeps_codes_with_their_names(tmp_path):
    arguments = []
    for at, west in enumerate((500_000, 700_000)):
        scene, points, _ = site(west, at)
        for band in range(3):
            write(tmp_path / f"{at}_B{band + 1}.tif", scene[band], transform=origin(west=west))
        points.to_file(tmp_path / f"{at}.gpkg")
        files = ["--scene", f"{tmp_path}/1_B*.tif"] if at else sorted(tmp_path.glob("0_B*.tif"))
        arguments += [*map(str, files), "--labels", f"{tmp_path}/{at}.gpkg"]

    def run(*more):
        result = CliRunner().invoke(app, [*more, *arguments, "--field", "code", "--compare"])
        assert result.exit_code == 0, result.output
        return result.stdout

    review = f"{tmp_path}/review.gpkg"
    record = json.loads(
        run("train", "--names", "crop", "--json", "--review", review, "-o", f"{tmp_path}/m")
    )
    assert {row["code"]: row["class"] for row in record["classes"]} == {
        10: "wheat",
        20: "maize",
        30: "rye",
    }
    assert min(row["scene_accuracy"] for row in record["scenes"]) > 0.9
    assert record["forest_accuracy"] > 0.9 and len(geopandas.read_file(review)) == 300
    shown = run("regress", "--spatial", "off", "-o", f"{tmp_path}/r.tif")
    assert "random forest's RMSE" in shown and "1_B1.tif" in shown


def test_names_and_lists_that_do_not_fit_are_refused():
    scene, points, _ = site(500_000)
    with pytest.raises(InputError, match="give the code 10 the names"):
        train(scene, points.assign(crop=np.arange(150) % 2), field="code", names="crop")
    with pytest.raises(InputError, match="several codes the name 'grain'"):
        train(scene, points.assign(crop="grain"), field="code", names="crop")
    with pytest.raises(InputError, match="one code different names"):
        train(
            [scene, scene],
            [points, points.assign(code=40 - points.code)],
            field="code",
            names="crop",
        )
    with pytest.raises(InputError, match="as many scenes"):
        train(scene, [points, points], field="code")


def test_the_review_puts_wrong_labels_first(tmp_path):
    polygons = geopandas.read_file(SAMPLE / "training.gpkg").assign(planted=False)
    for true, wrong in (("forest", "developed"), ("developed", "herbaceous")):
        at = polygons.index[polygons.label == true][1]
        polygons.loc[at, ["label", "planted"]] = wrong, True
    train(SAMPLE / "raleigh.tif", polygons, field="label", review=tmp_path / "review.gpkg")
    review = geopandas.read_file(tmp_path / "review.gpkg")
    assert len(review) == len(polygons) and review.agreement.dropna().is_monotonic_increasing
    assert set(review[:4].query("planted").mapped_as) == {"forest", "developed"}
    with pytest.raises(rsindep.OutputError, match="exists"):
        train(SAMPLE / "raleigh.tif", polygons, field="label", review=tmp_path / "review.gpkg")


def test_assess_says_when_the_reference_trained_the_map(tmp_path):
    scene, points, _ = site(500_000)
    model = train(scene, points[:100], field="code", spatial="off")
    rsindep.write_map(classify(scene, model), tmp_path / "map.tif")

    def notices(reference):
        found = rsindep.assess(tmp_path / "map.tif", reference.to_crs(4326), field="code")
        return " ".join(rsindep.as_record(found)["notices"])

    assert "all of the training data" in notices(points)
    assert "% of the training data" in notices(points[50:])
    assert "training data" not in notices(points[100:])


def test_a_scene_that_is_mostly_cloud_is_refused_but_not_unlabelled_ground_of_its_own():
    scene, points, _ = site(500_000)
    clouded = scene.where(scene.y > 3_999_800, scene * 0.3 + [[[5000]], [[4000]], [[6000]]])
    with pytest.raises(InputError, match="60% of the pixels"):
        classify(clouded, train(scene, points, field="code", spatial="off")).compute()
    clear = points[points.geometry.y > 3_999_800]
    model = train(clouded, clear, field="code", spatial="off")
    assert classify(clouded[:, 25:], model).compute().all()


@needs_shared_data
def test_on_sentinel_2_an_offset_is_refused_and_a_crop_or_a_later_date_is_not():
    folder = SHARED / "redistributable/slovenia"
    scene, later = (open_scene(folder / f"2015-{day}.tif") for day in ("08-30", "09-09"))
    labels = open_scene(folder / "label.tif").to_dataarray().isel(y=slice(0, None, 1))
    model = train(scene, labels.where(labels.y > labels.y[30]), spatial="off")
    for same in (scene.isel(x=slice(10, 30), y=slice(60, 90)), later):
        classify(same, model).compute()
    for offset, side in ((1000, "higher"), (-1000, "lower")):
        with pytest.raises(InputError, match=rf"offset must differ.* about \d+ {side}"):
            classify(later + offset, model).compute()
