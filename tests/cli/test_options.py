"""Options that the other files give only in Python, or only with bad values."""

from pathlib import Path

import geopandas
import numpy as np
import pytest
import rasterio
from shapely import box

from tests.cli.running import as_json, cli
from tests.rasters import UTM, two_covers, write

ROWS, COLS = 60, 80
TRAIN = "train", "scene.tif", "--labels", "labels.tif", "--spatial", "off", "-o", "model"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    values, labels = two_covers(ROWS, COLS)
    write("scene.tif", values, ["green", "red", "nir"])
    write("labels.tif", labels)
    write("quality.tif", np.repeat(np.uint8([4, 5, 8]), ROWS // 3 * COLS).reshape(ROWS, COLS))


@pytest.mark.parametrize(
    ("options", "rows"),
    [
        ("--mask quality.tif --mask-values 4,8", 20),
        ("--mask quality.tif --mask-bits 0", 40),
        ("--mask quality.tif --mask-preset scl", 40),
        ("--aoi 500000,3999700,500800,4000000", 30),
        ("--workers 1 -v", 60),
    ],
)
def test_options_that_choose_pixels(options, rows):
    assert as_json("test", "scene.tif", *options.split())["pixels"] == rows * COLS


def test_a_scale_and_an_offset_undo_another_way_of_storing():
    cli(*TRAIN)
    write("other.tif", 2 * two_covers(ROWS, COLS)[0] + 1000, ["green", "red", "nir"])
    arguments = "classify", "other.tif", "--model", "model", "-o", "map.tif"
    cli(*arguments, status=1)
    cli(*arguments, "--scale", 0.5, "--offset", -500)
    assert as_json("assess", "map.tif", "--reference", "labels.tif")["overall_accuracy"] > 0.95


def test_alpha_is_passed_on():
    assert as_json("test", "scene.tif", "--alpha", 0.1)["alpha"] == 0.1


def test_groups_of_bands_and_relevance():
    assert "green" not in cli(*TRAIN).stdout
    plain = Path("model").read_bytes()
    assert "green" in cli(*TRAIN, "--overwrite", "--relevance").stdout
    assert as_json(*TRAIN, "--overwrite", "--group", "green,red")["overall_accuracy"] > 0.95
    assert Path("model").read_bytes() != plain


@pytest.fixture
def points():
    rows, cols = np.random.default_rng(0).integers((ROWS, COLS), size=(100, 2)).T
    places = geopandas.points_from_xy(500_005 + 10 * cols, 3_999_995 - 10 * rows)
    fields = {"code": 1 + (cols >= COLS // 2), "height": cols / 2}
    geopandas.GeoDataFrame(fields, geometry=places, crs=UTM).to_file("points.gpkg")


def test_a_probability_sample_gives_areas(points):
    arguments = "assess", "labels.tif", "--reference", "points.gpkg", "--field", "code"
    classes = as_json(*arguments, "--probability-sample")["classes"]
    assert [row["area"] for row in classes] == pytest.approx([24, 24])


def test_a_regression_for_each_polygons_class(points):
    halves = [box(west, 3_999_400, west + 400, 4_000_000) for west in (500_000, 500_400)]
    fields = {"side": ["west", "east"], "owner": ["state", "state"]}
    geopandas.GeoDataFrame(fields, geometry=halves, crs=UTM).to_file("halves.gpkg")
    labels = "--labels", "points.gpkg", "--field", "height", "--spatial", "off"
    by = "--by", "halves.gpkg", "--by-field", "side"
    assert "east" in cli("regress", "scene.tif", *labels, *by, "-o", "height.tif").stdout
    with rasterio.open("height.tif") as file:
        west, east = np.hsplit(file.read(1), 2)
    assert (west.mean(), east.mean()) == pytest.approx((10, 30), abs=3)
