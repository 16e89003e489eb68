from dataclasses import replace
from xml.etree import ElementTree

import geopandas as gpd
import numpy as np
import pyogrio
import pyproj
import pytest
import rasterio
from affine import Affine
from rasterio import features
from rasterio.crs import CRS
from scipy import ndimage

import rsindep
from rsindep.errors import InputError, OutputError
from rsindep.labels.legend import REJECT_NAME, Legend
from rsindep.labels.sidecar import legend_of_file
from tests.label_fixtures import GRID, array_of, class_map_of, write_raster
from tests.methods.test_sieve import in_small_patch

LEGEND = Legend.from_names(["city", "forest", "water <&>", "zinc mine"])
FIELDS = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(3, *GRID.shape)), (0, 1, 1))
CODES = (1 + FIELDS.argmax(axis=0)).astype("uint8")
CODES[:4, :9], CODES[-6:, -6:] = LEGEND.nodata, LEGEND.reject_code
OURS = class_map_of(CODES, LEGEND)
DEGREES = replace(GRID, transform=Affine(1, 0, 0, 0, -2, 80), crs=CRS.from_epsg(4326))


@pytest.mark.parametrize("min_area", ["0.2ha", "2000 m²", "0.002km2", "20px", 0.2, "0.49 acres"])
def test_it_is_gdals_sieve_with_no_small_patch_left(min_area):
    tidied, valid = OURS.rsindep.tidy(min_area), CODES > 0
    gdal = features.sieve(CODES, 20, mask=valid)
    assert (gdal != CODES).mean() > 0.05
    assert (tidied.values == gdal)[~in_small_patch(gdal, valid, 20)].all()
    assert not in_small_patch(tidied.values, valid, 20).any()
    assert tidied.legend == LEGEND.to_json()


def test_chunks_and_a_map_too_large_to_keep_change_nothing(monkeypatch):
    whole = OURS.rsindep.tidy("300px").values
    monkeypatch.setattr("rsindep.engine.blocks.KEEP_BYTES", 0)
    monkeypatch.setattr("rsindep.geo.chunks.CHUNK_PIXELS", 200)
    chunked = OURS.chunk(13).rsindep.tidy("300px")
    assert chunked.data.npartitions > 10
    np.testing.assert_array_equal(chunked, whole)


def test_a_raster_keeps_its_legend_and_gives_areas(tmp_path):
    result = rsindep.tidy_to_file(OURS, "0.2ha", tmp_path / "tidy.tif")
    with rasterio.open(tmp_path / "tidy.tif") as file:
        codes = file.read(1)
    assert legend_of_file(tmp_path / "tidy.tif") == LEGEND
    assert result["class"].values.tolist() == [*LEGEND.names[:3], REJECT_NAME]
    for name, values in ("hectares", codes), ("hectares_before", CODES):
        np.testing.assert_allclose(result[name], np.bincount(values.ravel())[result.code] / 100)
    assert "0.2 ha (20 px)" in result.rsindep.report().html


def test_a_palette_without_names_is_kept(tmp_path):
    source = write_raster(tmp_path / "cover.tif", CODES * 10, nodata=0)
    with rasterio.open(source, "r+") as file:
        file.write_colormap(1, {10: (1, 2, 3), 20: (4, 5, 6)})
    rsindep.tidy(source, "5px").rsindep.write_map(tmp_path / "tidy.tif")
    assert legend_of_file(tmp_path / "tidy.tif").colours[:2] == ("#010203", "#040506")


@pytest.mark.parametrize(("grid", "rows_at_once"), [(GRID, 40), (GRID, 13), (DEGREES, 1)])
def test_polygons_are_the_rasters_patches(tmp_path, monkeypatch, grid, rows_at_once):
    monkeypatch.setattr("rsindep.tidying.polygons._PIXELS_AT_ONCE", rows_at_once * grid.width)
    monkeypatch.setattr("rsindep.tidying.polygons._CORNERS_AT_ONCE", 100)
    classes, path = class_map_of(CODES, LEGEND, grid), tmp_path / "cover.gpkg"
    result = classes.rsindep.tidy_to_file("9px", path)
    polygons = gpd.read_file(path, layer="cover")
    shapes = zip(polygons.geometry, polygons.code, strict=True)
    burnt = features.rasterize(shapes, grid.shape, transform=grid.transform)
    np.testing.assert_array_equal(burnt, classes.rsindep.tidy("9px"))
    assert polygons.is_valid.all() and polygons.crs == grid.crs and polygons.pixels.min() >= 9
    assert len(polygons) == sum(ndimage.label(burnt == code)[1] for code in set(polygons.code))
    assert len(polygons) == result.polygons and list(tmp_path.iterdir()) == [path]
    sums = polygons.groupby("class").hectares.sum()
    np.testing.assert_allclose(sums[result["class"].values], result.hectares, rtol=1e-6)
    outlines = polygons.segmentize(grid.transform.a / 20).to_crs(4326).orient_polygons()
    areas = [pyproj.Geod(ellps="WGS84").geometry_area_perimeter(x)[0] / 1e4 for x in outlines]
    np.testing.assert_allclose(polygons.hectares, areas, rtol=1e-3)
    [style] = pyogrio.read_dataframe(path, layer="layer_styles").styleQML
    assert "water <&>" in [x.get("label") for x in ElementTree.fromstring(style).iter("category")]


def test_in_degrees_the_unit_is_on_the_ground():
    codes = np.ones(GRID.shape, "uint8")
    codes[1, 5:10] = codes[38, 5:7] = 2  # five pixels at 77 degrees north, two at the equator
    tidied = rsindep.tidy(array_of(codes, DEGREES), "40000km2").values
    assert (tidied[1] == 1).all() and (tidied[38] == codes[38]).all()


def test_refusals(tmp_path):
    for min_area in "10", "-1ha", "1,5ha", float("nan"):
        with pytest.raises(InputError, match="a number with ha"):
            rsindep.tidy(OURS, min_area)
    with pytest.raises(InputError, match="more than the whole"):
        rsindep.tidy(OURS, "21ha")
    with pytest.raises(InputError, match="no CRS, so give the area in pixels"):
        rsindep.tidy(array_of(CODES + 1, replace(GRID, crs=None)), "1ha")
    with pytest.raises(InputError, match="no class code"):
        rsindep.tidy(array_of(FIELDS[0]), "1ha")
    with pytest.raises(OutputError, match=r"polygons with \.gpkg"):
        rsindep.tidy_to_file(OURS, "1ha", tmp_path / "cover.shp")
