from dataclasses import replace

import numpy as np
import pyproj
import pytest
from affine import Affine
from rasterio.crs import CRS
from shapely import box

from rsindep.assessment.assess import assess
from rsindep.errors import InputError
from rsindep.geo.grid import Grid
from rsindep.labels.legend import REJECT_NAME, Legend
from rsindep.limits import MAX_CLASSES
from rsindep.output.raster_writer import Output, open_writers
from tests.label_fixtures import GRID, UTM, array_of, centres, class_map_of, frame_of, write_raster
from tests.shared_data import SAMPLE, SHARED, needs_shared_data

LEGEND = Legend.from_names(["forest", "water"])
# Forest on the left, water on the right, a row of rejects and a row of nodata at the bottom.
VALUES = np.where(np.arange(50) < 30, 1, 2).astype("uint8") * np.ones((40, 1), "uint8")
VALUES[38], VALUES[39] = LEGEND.reject_code, LEGEND.nodata
OURS = class_map_of(VALUES, LEGEND)


@pytest.mark.parametrize("from_file", [False, True])
def test_every_point_counts_and_classes_match_by_name(tmp_path, caplog, from_file):
    path = tmp_path / "map.tif"
    with open_writers({path: Output(["class"], LEGEND)}, GRID) as (writer,):
        writer.write((slice(0, 40), slice(0, 50)), VALUES[None])
    pixels = [(0, 0), (0, 0), (0, 0), (0, 40), (0, 41), (38, 0), (39, 0)]
    names = ["Forest", "Forest", "water", "water", "city", "Forest", "water"]
    result = assess(path if from_file else OURS.chunk(7), frame_of(centres(*pixels), label=names))
    assert result["class"].values.tolist() == ["forest", "water", REJECT_NAME, "city"]
    assert result.confusion.values.tolist() == [[2, 1, 0, 0], [0, 1, 0, 1], [1, 0, 0, 0], [0] * 4]
    assert result.overall_accuracy == 0.5
    assert result.reference_count.values.tolist() == [3, 2, 0, 1]
    assert "1 point where" in caplog.text and "so errors: city" in caplog.text


def test_a_reference_code_never_matches_the_reject_class():
    result = assess(OURS, frame_of(centres((0, 0), (38, 0)), code=[1, LEGEND.reject_code]))
    assert result["class"].values.tolist() == ["forest", "3", REJECT_NAME]
    assert result.overall_accuracy == 0.5


def test_a_map_with_as_many_classes_as_the_limit_is_assessed():
    legend = Legend.from_names(f"crop {number}" for number in range(MAX_CLASSES))
    values = np.resize(legend.codes, GRID.shape).astype("uint16")
    values[-1] = legend.reject_code
    points = frame_of(centres((0, 0), (39, 0)), label=[legend.names[0]] * 2)
    assert assess(class_map_of(values, legend), points).overall_accuracy == 0.5


def test_polygons_count_pixels_and_give_no_areas():
    reference = frame_of([box(20, 0, 40, 10), box(38, 0, 50, 10)], label=["forest", "water"])
    assert assess(OURS.chunk(16), reference).confusion.values.tolist() == [[100, 0], [80, 100]]
    with pytest.raises(InputError, match="probability sample of points"):
        assess(OURS, reference, probability_sample=True)


def test_two_rasters_of_bare_codes(tmp_path):
    mapped, reference = np.random.default_rng(0).choice([0, 7, 300], (2, *GRID.shape))
    result = assess(
        write_raster(tmp_path / "map.tif", mapped.astype("float32")),
        write_raster(tmp_path / "reference.tif", reference.astype("int16"), nodata=-1),
    )
    codes = result.code.values.tolist()
    expected = [[((mapped == a) & (reference == b)).sum() for b in codes] for a in codes]
    assert codes == [0, 7, 300] and result.confusion.values.tolist() == expected


def test_classes_that_cannot_be_matched():
    points = centres(*[(row, col) for row in range(15) for col in (0, 40)])
    for classes, labels, cause in [
        (OURS, ["wood", "lake"], r"no class of .*\(lake, wood\)"),
        (OURS, [8, 9], r"no class of .*\(8, 9\)"),
        (OURS, [2, 1], "number their classes differently"),
        (array_of(VALUES.clip(1, 2)), ["forest", "water"], "codes without names"),
        (array_of(VALUES / 4), [1, 2], "no class code"),
    ]:
        with pytest.raises(InputError, match=cause):
            assess(classes, frame_of(points, label=labels * 15))
    assert assess(OURS, frame_of(points, label=[1, 2] * 15)).overall_accuracy == 1


def test_the_example_of_olofsson_et_al_from_a_map_and_points():
    grid = Grid(200, 50, Affine(300, 0, 5e5, 0, -3000, 5e6), UTM)  # a pixel is 1,000 of theirs
    values = np.repeat([1, 2, 3, 4], [200, 150, 3200, 6450]).reshape(grid.shape)
    table = np.array([[66, 0, 5, 4], [0, 55, 8, 12], [1, 0, 153, 11], [2, 1, 9, 313]])
    mapped, truth = np.divmod(np.repeat(np.arange(16), table.ravel()), 4)
    points = centres(*[([0, 5, 20, 150][index], 0) for index in mapped])
    reference = frame_of(points, grid, code=truth + 1)
    result = assess(array_of(values, grid).chunk(30), reference, probability_sample=True)
    assert result.area.round().values.tolist() == [21_158, 11_686, 285_770, 581_386]
    assert result.area_margin.round().values.tolist() == [6_158, 3_756, 15_510, 16_282]
    assert result.overall_accuracy.round(4) == 0.9465


def mapped_areas(grid):
    values = np.repeat([1, 2], 1000).reshape(grid.shape)
    reference = frame_of(centres((0, 0), (0, 1), (30, 0), (30, 1)), grid, code=[1, 1, 2, 2])
    return assess(array_of(values, grid).chunk(13), reference, probability_sample=True)


@pytest.mark.parametrize(
    ("epsg", "transform"),
    [(4326, Affine(0.5, 0, 10, 0, -0.5, 70)), (3857, Affine(1e4, 0, 0, 0, -1e4, 9e6))],
)
def test_true_cell_areas(epsg, transform):
    grid = Grid(40, 50, transform, CRS.from_epsg(epsg))
    halves = frame_of([box(0, top, 50, top + 20).segmentize(0.05) for top in (0, 20)], grid)
    geod = pyproj.Geod(ellps="WGS84")
    expected = [abs(geod.geometry_area_perimeter(h)[0]) / 1e4 for h in halves.to_crs(4326).geometry]
    np.testing.assert_allclose(mapped_areas(grid).area, expected, rtol=1e-5)


def test_feet_and_no_crs():
    feet = Grid(40, 50, Affine(100, 0, 2e6, 0, -100, 7e5), CRS.from_epsg(2264))
    np.testing.assert_allclose(mapped_areas(feet).area, 1000 * (100 * 1200 / 3937) ** 2 / 1e4)
    unplaced = mapped_areas(replace(GRID, crs=None))
    assert unplaced.area.isnull().all() and (unplaced.area_share == 0.5).all()


def test_a_large_class_without_points_gives_no_areas():
    with pytest.raises(InputError, match="none in water"):
        assess(OURS, frame_of(centres((0, 0)), label=["forest"]), probability_sample=True)


@needs_shared_data
def test_the_raleigh_points_agree_with_the_map_they_came_from():
    strata = SHARED / "redistributable" / "raleigh" / "strata.tif"
    result = assess(strata, SAMPLE / "reference.gpkg", field="code", probability_sample=True)
    assert result.overall_accuracy > 0.9
    assert result.area.sum() == pytest.approx((443 * 489 - 1) * 28.5**2 / 1e4)
