"""From features to samples: fill among targets, features with no pixel, patches and areas."""

import numpy as np
import pytest
import shapely

import rsindep
from rsindep.errors import InputError
from tests.label_fixtures import GRID, array_of, centres, frame_of, write_raster
from tests.labels.test_vector_files import NOTCHED, near_180, saved_as

SCENE = np.random.default_rng(0).normal(100, 10, (2, *GRID.shape))
HEIGHTS = np.random.default_rng(1).uniform(5, 40, GRID.shape).astype("float32")


def targets_of(labels):
    return rsindep.extract_samples(array_of(SCENE), labels, continuous=True).iloc[:, 0].to_numpy()


@pytest.mark.parametrize("fill", [-999, 9999, -3.4e38])
def test_fill_among_targets_is_no_measurement(tmp_path, fill):
    heights = HEIGHTS.copy()
    heights[:, 3:40:9] = fill
    points = frame_of(centres(*((0, col) for col in range(50))), height=heights[0])
    assert np.array_equal(targets_of(points), heights[0][heights[0] != np.float32(fill)])
    raster = write_raster(tmp_path / "a.tif", heights)
    assert np.array_equal(targets_of(raster), heights[heights != np.float32(fill)])


def test_measured_zeros_and_nines_are_kept_and_doubt_is_refused():
    points = frame_of(centres(*((0, col) for col in range(6))), zinc=[0, 0, 640, 999, 1839, 5])
    assert targets_of(points).tolist() == points.zinc.tolist()
    with pytest.raises(InputError, match=r"999 is repeated .* empty those cells"):
        targets_of(points.assign(zinc=[500, 600, 700, 820, 999, 999]))
    assert len(targets_of(points.assign(zinc=[500, 600, 700, 820, None, None]))) == 4


@pytest.mark.parametrize("chunks", [7, 50])
def test_features_that_lie_wholly_on_nodata_are_listed(caplog, chunks):
    scene = array_of(np.where(np.arange(50) < 10, np.nan, SCENE)).chunk(x=chunks, y=chunks)
    shapes = [shapely.box(0, 0, 9, 9), shapely.box(0, 10, 20, 20), *centres((30, 2), (30, 30))]
    rsindep.extract_samples(scene, frame_of(shapes, label=list("baab")).set_axis(list("wxyz")))
    assert "masked pixels under 2 features in the GeoDataFrame: index w, y." in caplog.text


def counted_in(grid, area):
    scene = rsindep.decode_scene(array_of(SCENE, grid), aoi=area)
    return int(scene.to_dataarray().notnull().all("variable").sum())


@pytest.mark.parametrize("code", [4326, 32760, 32701])
def test_an_area_across_180_degrees(code):
    area = frame_of([NOTCHED], near_180(code)).to_crs(32760).to_crs(4326)
    assert counted_in(near_180(code), area) == NOTCHED.area


def test_an_area_needs_no_encoding(tmp_path):
    path = saved_as(tmp_path / "a.shp", "CP1251", frame_of([NOTCHED], лес=["лес"]))
    assert counted_in(GRID, path) == NOTCHED.area
