"""Each option of `test` and `map`, with its table, its CSV and its page."""

from pathlib import Path

import pandas as pd
import pytest
import rasterio

from tests.cli.running import as_json, cli
from tests.report.test_page import Page
from tests.shared_data import SAMPLE

MONGON, RALEIGH, POINTS = (SAMPLE / x for x in ("mongon.tif", "raleigh.tif", "reference.gpkg"))


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def page_of(path):
    return Page(Path(path).read_text("utf-8"))


def test_the_hump_on_mongon_is_the_headline():
    text = cli("test", MONGON, "--scales", "--csv", "a.csv", "--report", "a.html").stdout
    assert "miss most of the dependence of dem and ndvi" in text and "MI by scale" in text
    assert pd.read_csv("a.csv").scale.tolist() == [1, 2, 4, 8] * 6
    assert any("Scale (pixels)" in picture for picture in page_of("a.html").pictures)


def test_given_bands_and_direct_links():
    record = as_json("test", MONGON, "--given", "dem", "--bands", "carea,cslope")
    assert (record["given"], record["pairs"][0]["dependent"]) == (["dem"], True)
    text = cli("test", MONGON, "--direct", "--bands", "1-3", "--report", "a.html").stdout
    assert "Direct links" in text
    assert all(band in page_of("a.html").pictures[0] for band in ("dem", "ndvi", "carea"))


def test_classes_at_points_are_named_in_the_pictures():
    arguments = "test", RALEIGH, "--bands", "B4", "--points", POINTS, "--field"
    [named] = as_json(*arguments, "label", "--report", "a.html")["pairs"]
    assert "forest" in page_of("a.html").pictures[0]
    [coded] = as_json(*arguments, "code", "--categorical", "code")["pairs"]
    assert coded["mutual_information"] == named["mutual_information"]


def test_a_map_of_windows_and_one_of_classes():
    cli("map", RALEIGH, "--bands", "3,4", "--window", 32, "-o", "a.tif", "--report", "a.html")
    with rasterio.open("a.tif") as file:
        assert (file.shape, file.descriptions) == ((14, 16), ("mutual_information",))
    assert "Local dependence" in page_of("a.html").text
    arguments = "map", RALEIGH, "--bands", "3,4", "--overwrite", "-o", "b.tif", "--bandwidth", 1
    assert as_json(*arguments, "--categorical", "B3")["rho1"] != as_json(*arguments)["rho1"]
