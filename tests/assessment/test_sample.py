from dataclasses import replace
from xml.etree import ElementTree

import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio
import pytest
import xarray as xr
from affine import Affine
from rasterio.crs import CRS

import rsindep
from rsindep.errors import InputError
from rsindep.labels.legend import Legend
from rsindep.methods.assessment.area import estimate_areas
from tests.label_fixtures import GRID, array_of, class_map_of

LARGE = replace(GRID, height=200, width=250)
LEGEND = Legend.from_names(["city", "forest", "water"])
RNG = np.random.default_rng(0)
TRUTH = RNG.choice([1, 2, 3], LARGE.shape, p=[0.3, 0.68, 0.02]).astype("uint8")
FIRST, SECOND = (
    class_map_of(np.where(RNG.random(LARGE.shape) < 0.6, TRUTH, RNG.permuted(TRUTH)), LEGEND, LARGE)
    for _ in range(2)
)


def under(points, values):
    cols, rows = ~LARGE.transform * (points.geometry.x.values, points.geometry.y.values)
    return np.asarray(values)[rows.astype(int), cols.astype(int)].astype(int)


@pytest.fixture(scope="module")
def labelled():
    points = FIRST.rsindep.draw_sample(size=600)
    return points.assign(label=np.array(LEGEND.names)[under(points, TRUTH) - 1])


def test_a_sample_has_its_size_floor_and_strata_whatever_the_chunks(labelled, monkeypatch):
    assert len(labelled) == labelled.geometry.nunique() == 600
    assert (labelled.stratum == under(labelled, FIRST)).all()
    assert labelled.mapped_as.value_counts()["water"] == 50
    assert not labelled.stratum.is_monotonic_increasing
    monkeypatch.setattr("rsindep.geo.chunks.CHUNK_PIXELS", 4000)
    assert FIRST.chunk(61).rsindep.draw_sample(size=600).geometry.equals(labelled.geometry)
    assert not FIRST.rsindep.draw_sample(size=600, seed=1).geometry.equals(labelled.geometry)


def test_the_wanted_margin_is_met():
    points = rsindep.draw_sample(FIRST, margin=0.02, expected_accuracy=0.78)
    result = rsindep.assess(FIRST, points.assign(label=under(points, TRUTH)))
    assert 0.018 < result.overall_accuracy_margin < 0.021


def test_points_are_even_over_the_ground_in_degrees():
    grid = replace(LARGE, transform=Affine(1, 0, -100, 0, -0.45, 90), crs=CRS.from_epsg(4326))
    points = rsindep.draw_sample(array_of(np.ones(grid.shape, "uint8"), grid), size=2000)
    assert (points.geometry.y > 30).mean() == pytest.approx(0.5, abs=0.035)


def test_the_file_is_labelled_in_place_and_recognised(tmp_path, labelled):
    path = tmp_path / "points.gpkg"
    result = rsindep.draw_sample_to_file(FIRST, path, size=600)
    assert result.points.sum() == 600 and "Strata" in result.rsindep.report().html
    [style] = pyogrio.read_dataframe(path, layer="layer_styles").styleQML
    choices = ElementTree.fromstring(style).find(".//field[@name='label']//*[@name='map']")
    assert [choice.get("value") for choice in choices][1:] == [*LEGEND.names, "other"]

    points = gpd.read_file(path, layer="points")
    assert points.label.isna().all()
    points.assign(label=labelled.label).to_file(path, layer="points")
    points.assign(label=labelled.label).to_file(tmp_path / "copy.shp")
    plain = rsindep.assess(FIRST, labelled[["label", "geometry"]], probability_sample=True)
    for reference in path, tmp_path / "copy.shp":
        xr.testing.assert_allclose(rsindep.assess(FIRST, reference), plain)
    assert plain.area_confusion.sum() == pytest.approx(1)
    np.testing.assert_allclose(plain.area_confusion.sum("mapped"), plain.area_share)


@pytest.mark.parametrize("known_from", ["the option", "the option alone", "the columns"])
def test_another_map_is_assessed_with_the_strata_of_the_first(labelled, known_from):
    points = labelled[["label", "geometry"]] if known_from == "the option alone" else labelled
    result = rsindep.assess(SECOND, points, strata=None if known_from == "the columns" else FIRST)
    overlap = pd.crosstab(FIRST.values.ravel(), SECOND.values.ravel()).to_numpy() / 100
    expected = estimate_areas(*(under(labelled, x) - 1 for x in (FIRST, SECOND, TRUTH)), overlap)
    for name, value in vars(expected).items():
        np.testing.assert_allclose(result[name], value)
    np.testing.assert_allclose(result.mapped_area, overlap.sum(axis=0))
    assert (abs(result.area - np.bincount(TRUTH.ravel())[1:] / 100) < result.area_margin).all()


def test_strata_are_read_on_their_grid_when_the_map_has_another(labelled):
    finer = replace(
        LARGE,
        transform=LARGE.transform * Affine(0.97, 0.02, -9, -0.02, 0.97, -9),
        height=260,
        width=300,
    )
    forest = class_map_of(np.full(finer.shape, 2, "uint8"), LEGEND, finer)
    result, expected = (
        rsindep.assess(forest, labelled, strata=FIRST),
        rsindep.assess(FIRST, labelled),
    )
    np.testing.assert_allclose(result.area_share, expected.area_share, atol=0.003)


def test_a_partly_labelled_sample_still_counts(labelled):
    partly = labelled.assign(label=labelled.label.where(labelled.point <= 300))
    xr.testing.assert_allclose(rsindep.assess(FIRST, partly), rsindep.assess(FIRST, labelled[:300]))


def test_a_sample_that_does_not_fit_its_map_is_refused(labelled):
    half = SECOND.isel(x=slice(120))
    with pytest.raises(InputError, match="give that map as --strata"):
        rsindep.assess(half, labelled)
    assert rsindep.assess(half, labelled, strata=FIRST).area.sum() == pytest.approx(240)
    with pytest.raises(InputError, match="was not drawn on"):
        rsindep.assess(FIRST, labelled, strata=SECOND)
    with pytest.raises(InputError, match="points were added"):
        rsindep.assess(FIRST, labelled.assign(stratum=labelled.stratum.where(labelled.point > 1)))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"size": 100, "margin": 0.1}, "either a size or a margin"),
        ({"margin": 5}, "a share between 0 and 1"),
        ({"size": 0}, "from 2 to"),
        ({"size": 100, "min_per_class": 50}, "at least 150"),
        ({"size": 60_000}, "only 50,000 valid pixels"),
    ],
)
def test_impossible_sizes(options, cause):
    with pytest.raises(InputError, match=cause):
        rsindep.draw_sample(FIRST, **options)
