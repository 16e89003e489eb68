"""The options for labels, through each command that takes them."""

import geopandas as gpd
import numpy as np
import pytest
import rasterio

import rsindep
from tests.cli.running import as_json, cli
from tests.rasters import two_covers, write


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A scene, its classes, and points of them in Windows-1251 with a wrong CRS."""
    monkeypatch.chdir(tmp_path)
    values, classes = two_covers()
    write("scene.tif", values)
    with rasterio.open(write("classes.tif", classes)) as file:
        rows, cols = np.indices(classes.shape)[:, ::5, ::5].reshape(2, -1)
        shapes, crs = gpd.points_from_xy(*file.xy(rows, cols)), file.crs
    names = np.array(["", "лес", "луг"])[classes[rows, cols]]
    columns = {"label": names, "code": classes[rows, cols], "height": values[0, rows, cols]}
    gpd.GeoDataFrame(columns, geometry=shapes, crs=3857).to_file("a.shp", encoding="CP1251")
    (tmp_path / "a.cpg").unlink()
    return crs.to_string()


@pytest.mark.parametrize(
    "command",
    [
        "train scene.tif -o model --kernel class --labels",
        "classify scene.tif -o map.tif --kernel class --labels",
        "test scene.tif --bands 1,2 --by",
        "select scene.tif -k 1 --labels",
        "regress scene.tif -o map.tif --field height --labels",
        "assess classes.tif --field code --reference",
    ],
    ids=lambda command: command.split()[0],
)
def test_the_advice_on_encoding_and_crs_can_be_followed(folder, command):
    arguments = [*command.split(), "a.shp"]
    assert "--labels-encoding" in cli(*arguments, status=1).stderr
    arguments += ["--labels-encoding", "cp1251"]
    assert "--labels-crs" in cli(*arguments, status=1).stderr
    record = as_json(*arguments, "--labels-crs", folder)
    if command.startswith(("train", "classify")):
        assert [row["class"] for row in record["classes"]] == ["лес", "луг"]


def test_the_encoding_in_python_and_in_rules(folder):
    given = {"labels_crs": folder, "labels_encoding": "cp1251"}
    assert set(rsindep.extract_samples("scene.tif", "a.shp", **given).label) == {"лес", "луг"}
    model = rsindep.train("scene.tif", "a.shp", kernel="class", **given)
    rule = {"where": [], "classes": "лес", "probability": 0.5, "confidence": 0.5}
    rules = {"rule": rule, "sample": {"points": "a.shp", "crs": folder, "encoding": "cp1251"}}
    assert set(np.unique(rsindep.classify("scene.tif", model, rules=rules))) == {1, 2}


def test_a_pair_to_map_is_chosen_as_bands_are(folder):
    maps = []
    for number, bands in enumerate(["2,3", "2-3", "^1"]):
        cli("map", "scene.tif", "--bands", bands, "-o", f"{number}.tif")
        with rasterio.open(f"{number}.tif") as file:
            maps.append(file.read())
    np.testing.assert_equal(maps[1:], maps[:1] * 2)
