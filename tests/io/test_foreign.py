"""Scenes that have been through rioxarray and ordinary xarray steps."""

import numpy as np
import pytest
import rioxarray
import xarray as xr

import rsindep
from rsindep import InputError, describe_scene, open_scene
from tests.rasters import noise, valid_mask, write

HOLES = np.random.default_rng(1).random((40, 50)) < 0.2


def names_of(scene):
    return [band["name"] for band in describe_scene(scene)["bands"] if not band["left_out_as"]]


@pytest.fixture
def holed(tmp_path):
    return write(tmp_path / "a.tif", np.where(HOLES, -9999, noise(dtype="int16")), nodata=-9999)


@pytest.fixture
def masked(tmp_path):
    return open_scene(write(tmp_path / "b.tif", noise(), ["r", "g", "b"], mask=~HOLES))


def test_nodata_survives_conversions(holed, tmp_path):
    other = write(tmp_path / "c.tif", np.where(HOLES[::-1], 0, noise(1)), nodata=0)
    assert np.array_equal(valid_mask(rioxarray.open_rasterio(holed).to_dataset("band")), ~HOLES)
    both = open_scene(holed, other).to_dataarray("band")
    assert np.array_equal(valid_mask(both), ~HOLES & ~HOLES[::-1])


def test_fill_that_arithmetic_has_disguised_is_noticed(holed, caplog):
    rsindep.independence_test(open_scene(holed) * 1e-4)
    assert "lowest value of every band at once" in caplog.text


def test_a_lost_mask_is_refused_and_decoding_keeps_it(masked):
    with pytest.raises(InputError, match="decode_scene"):
        rsindep.independence_test(masked.rio.reproject_match(masked))
    decoded = masked.rsindep.decode_scene(scale=0.5)
    np.testing.assert_array_equal(decoded["g"], np.where(HOLES, np.nan, noise()[1] / 2))
    assert np.array_equal(valid_mask(decoded.rio.reproject_match(masked)), ~HOLES)


def test_bands_of_two_scenes_keep_their_own_masks(masked, tmp_path):
    other = open_scene(write(tmp_path / "c.tif", noise(1), mask=~HOLES[::-1]))
    both = xr.merge([masked, other], compat="no_conflicts")
    assert np.array_equal(valid_mask(both, bands="c"), ~HOLES[::-1])
    assert np.array_equal(valid_mask(both, bands="r"), ~HOLES)


def test_coarsening_hides_any_cell_with_a_hidden_pixel(masked):
    expected = ~HOLES.reshape(20, 2, 25, 2).any(axis=(1, 3))
    assert np.array_equal(valid_mask(masked.coarsen(x=2, y=2).mean()), expected)


@pytest.mark.parametrize("as_variables", [False, True])
def test_alpha_and_quality_layers_through_rioxarray(tmp_path, as_variables):
    values = noise(4, dtype="uint8")
    values[3] = 255 * ~HOLES
    path = write(tmp_path / "a.tif", values, ["red", "nir", "SCL", ""])
    scene = rioxarray.open_rasterio(path, band_as_variable=as_variables)
    assert len(names_of(scene)) == 2
    assert np.array_equal(valid_mask(scene), ~HOLES)


def test_names_follow_selection_and_are_not_borrowed(tmp_path):
    cube = rioxarray.open_rasterio(write(tmp_path / "a.tif", noise(), ["red", "nir", "swir"]))
    assert names_of(cube.sel(band=[3, 1])) == ["swir", "red"]
    assert names_of(xr.concat([cube, cube], "band")) == [f"band_{n}" for n in range(1, 7)]
    one = rioxarray.open_rasterio(write(tmp_path / "b.tif", noise(1)))
    assert names_of(xr.Dataset({"red": one, "nir": one})) == ["red", "nir"]


def test_the_advice_on_an_extra_dimension_works(holed):
    cube = rioxarray.open_rasterio(holed)
    series = xr.concat([cube, cube], "time")
    with pytest.raises(InputError, match="extra dimension 'z'"):
        rsindep.independence_test(series.stack(z=("time", "band")))
    assert len(names_of(series.rename(band="b").stack(band=("time", "b")))) == 6


def test_a_mask_may_be_a_plain_array(masked):
    assert np.array_equal(valid_mask(masked, mask=HOLES[::-1]), ~HOLES & ~HOLES[::-1])


def test_reprojection_to_other_units_thins_nothing(holed):
    assert rsindep.independence_test(open_scene(holed).rio.reproject(4326)).pixels > 1400


def test_a_map_can_be_saved_as_netcdf(masked, tmp_path):
    ratio = masked.rsindep.dependence_map("r", "g")
    ratio.to_netcdf(tmp_path / "a.nc", engine="scipy")
    np.testing.assert_array_equal(xr.load_dataset(tmp_path / "a.nc")["log_ratio"], ratio)
