import geopandas
import numpy as np
import pytest
import rasterio
import xarray as xr

from rsindep import InputError, open_scene, regress, regress_to_file
from tests.rasters import UTM, write


@pytest.fixture
def values():
    values = np.random.default_rng(0).uniform(1, 2, (2, 60, 80))
    values[:, 0, 0], values[:, 0, 1] = 1e6, np.nan
    return values


def field_points(truth, count=300):
    places = np.random.default_rng(1).choice(np.arange(2, truth.size), count, replace=False)
    rows, cols = np.divmod(places, truth.shape[1])
    points = geopandas.points_from_xy(500_005 + 10 * cols, 3_999_995 - 10 * rows)
    return geopandas.GeoDataFrame({"height": truth[rows, cols]}, geometry=points, crs=UTM)


def test_a_smooth_target_is_mapped_and_far_pixels_are_marked(values, tmp_path):
    truth = np.sin(3 * values[0]) + values[1]
    path, points = write(tmp_path / "a.tif", values), field_points(truth)
    result = open_scene(path).rsindep.regress(points, field="height").compute()
    error = float(np.sqrt(((result.height - truth)[1:] ** 2).mean()))
    assert error < 0.05
    # Each fold trains on fewer points than the map does, so it errs a little more, and never less.
    assert 0.9 * error < result.height.rmse < 1.8 * error
    assert result.height.r_squared > 0.98
    assert np.isfinite(result.height[0, 0])
    assert result.outside[0, 0] == 1
    assert result.outside[1:].mean() < 0.1
    assert result.isel(y=0, x=1).to_dataarray().isnull().all()
    xr.testing.assert_equal(regress(open_scene(path, chunks=(17, 33)), points).compute(), result)

    summary = regress_to_file(open_scene(path), points, tmp_path / "out.tif")
    assert summary.rmse.item() == result.height.rmse
    with rasterio.open(tmp_path / "out.tif") as file:
        assert file.descriptions == ("height", "outside")
        assert file.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        np.testing.assert_array_equal(file.read(), result.to_dataarray())


def test_one_model_for_each_class(values, tmp_path, caplog):
    covers = np.broadcast_to(1 + np.arange(80) // 40, (60, 80)).astype("uint8")
    covers[-1, -3:] = 3
    truth = np.where(covers == 1, values[0], 3 - values[0])
    scene, points = open_scene(write(tmp_path / "a.tif", values)), field_points(truth)
    by_class = regress(scene, points, by=write(tmp_path / "covers.tif", covers))
    assert by_class.height.r_squared > 0.95 > 0.3 > regress(scene, points).height.r_squared
    np.testing.assert_allclose(by_class.height[1:-1], truth[1:-1], atol=0.1)
    assert np.isfinite(by_class.height[-1]).all()
    assert "use the model of all samples: 3" in caplog.text


def test_targets_from_a_raster(values, tmp_path):
    truth = np.where(np.arange(60)[:, None] % 4 == 1, values[0] * values[1], np.nan)
    result = regress(
        open_scene(write(tmp_path / "a.tif", values)), write(tmp_path / "t.tif", truth)
    )
    np.testing.assert_allclose(
        result[next(iter(result))][1:], (values[0] * values[1])[1:], atol=0.1
    )


def test_too_few_samples(values, tmp_path):
    with pytest.raises(InputError, match="3 samples"):
        regress(open_scene(write(tmp_path / "a.tif", values)), field_points(values[0], 3))
