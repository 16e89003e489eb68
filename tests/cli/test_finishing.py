"""From two dates, or from no labels, to a delivered map with hectares."""

from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest

from tests.cli.running import as_json, cli
from tests.rasters import two_covers, write


@pytest.fixture(autouse=True)
def dates(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before, labels = two_covers()
    after = two_covers(seed=1)[0]
    after[:, 10:30, 10:30] += 300
    write("before.tif", before)
    write("after.tif", after)
    write("labels.tif", labels)
    for at, band in enumerate(after):
        write(f"after_{at}.tif", band)


def test_change_between_images():
    write("clouds.tif", (np.arange(60)[:, None] + np.zeros(80) >= 50).astype("uint8"))
    arguments = "change", "before.tif", "after_0.tif,after_1.tif,after_2.tif", "-o", "out.tif"
    options = "--after-bands", "1,2", "--after-mask", "clouds.tif", "--no-classes", "--seed", 1
    record = as_json(*arguments, *options, "--csv", "change.csv")
    assert record["changed_hectares"] == pytest.approx(4, abs=1)
    assert record["pixels"] == 4000 and record["bands_after"] == ["after_0", "after_1"]
    assert pd.read_csv("change.csv").changed_pixels.item() == record["changed_pixels"]
    assert "give two dates" in cli("change", "before.tif", "-o", "out.tif", status=2).stderr


def test_change_with_a_model_or_between_maps():
    cli("train", "before.tif", "--labels", "labels.tif", "-o", "model")
    dates = "before.tif", "after.tif"
    by_model = as_json("change", *dates, "--model", "model", "--allow-unlike", "-o", "a.tif")
    for date in dates:
        classes = as_json("classify", date, "--model", "model", "-o", f"map_{date}")["classes"]
        assert sum(row["hectares"] for row in classes) == pytest.approx(48)
    arguments = "change", *(f"map_{date}" for date in dates), "--classes", "-o", "b.tif"
    assert as_json(*arguments)["classes"] == by_model["classes"]
    assert by_model["changed_hectares"] == pytest.approx(4, abs=0.3)
    assert "1 to 2" in cli(*arguments, "--overwrite").stdout


def test_from_clusters_to_areas_with_intervals():
    clusters = as_json("cluster", "before.tif", "-k", 3, "--no-context", "--seed", 1, "-o", "k.tif")
    assert [len(row["spectrum"]) for row in clusters["classes"]] == [3, 3, 3]
    tidied = as_json("tidy", "k.tif", "--min-area", "1ha", "--nodata", 0, "-o", "tidy.gpkg")
    assert tidied["small_patches"] > 0
    assert gpd.read_file("tidy.gpkg", layer="tidy").hectares.min() >= 1
    cli("tidy", "k.tif", "--min-area", "1ha", "-o", "tidy.tif")

    options = "--margin", 0.1, "--expected-accuracy", 0.9, "--min-per-class", 30, "--nodata", 0
    assert as_json("sample", "k.tif", *options, "--seed", 1, "-o", "few.gpkg")["size"] == 90
    cli("sample", "k.tif", "--size", 200, "-o", "points.gpkg")
    points = gpd.read_file("points.gpkg", layer="points")
    points.assign(label=points.mapped_as).to_file("points.gpkg", layer="points")
    arguments = (
        "assess",
        "tidy.tif",
        "--reference",
        "points.gpkg",
        "--strata",
        "k.tif",
        "--nodata",
        0,
    )
    record, text = as_json(*arguments), cli(*arguments).stdout
    areas = [
        [row[key] for row in x["classes"]] for x, key in ((record, "area"), (clusters, "hectares"))
    ]
    np.testing.assert_allclose(*areas)
    assert np.sum(record["area_confusion"]) == pytest.approx(1)
    assert "in percent of the area" in text and text.count("±") >= 5
    assert max(map(len, text.splitlines())) <= 80


def test_regression_under_rules():
    write("depth.tif", two_covers(seed=2)[0][0].astype("float32"))
    Path("rules.toml").write_text(
        '[[rule]]\nname = "deep"\nwhere = [{ band = 1, min = 1450 }]\n'
        "interval = { min = 1600 }\nprobability = 0.9\nconfidence = 0.7\n"
    )
    arguments = "before.tif", "--labels", "depth.tif", "--rules", "rules.toml", "-o", "out.tif"
    assert "deep" in cli("regress", *arguments, "--method", "nadaraya-watson").stdout
    wrong_kind = "before.tif", "--labels", "labels.tif", "--rules", "rules.toml", "-o", "map.tif"
    assert "takes classes" in cli("classify", *wrong_kind, status=1).stderr
