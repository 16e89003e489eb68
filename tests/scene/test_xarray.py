"""Scenes that have been through rioxarray and ordinary xarray steps."""

import numpy as np
import pytest
import rasterio
import rioxarray
import xarray as xr

import rsindep
from rsindep import InputError, describe_scene, open_scene
from rsindep.labels.legend import Legend
from tests.rasters import UTM, noise, origin, valid_mask, write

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


def test_arithmetic_cannot_disguise_fill(holed):
    assert np.array_equal(valid_mask(open_scene(holed) * 1e-4), ~HOLES)


def test_a_mask_outlasts_reprojection(masked):
    assert np.array_equal(valid_mask(masked.rio.reproject_match(masked)), ~HOLES)
    decoded = masked.rsindep.decode_scene(scale=0.5)
    np.testing.assert_array_equal(decoded["g"], np.where(HOLES, np.nan, noise()[1] / 2))


def test_bands_of_two_scenes_keep_their_own_masks(masked, tmp_path):
    other = open_scene(write(tmp_path / "c.tif", noise(1), mask=~HOLES[::-1]))
    both = xr.merge([masked, other], compat="no_conflicts")
    assert np.array_equal(valid_mask(both, bands="c"), ~HOLES[::-1])
    assert np.array_equal(valid_mask(both, bands="r"), ~HOLES)


def test_coarsening_averages_the_valid_pixels(masked):
    expected = ~HOLES.reshape(20, 2, 25, 2).all(axis=(1, 3))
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
    with pytest.raises(InputError, match=r"decode_scene\(\).to_dataarray\('name'\).stack"):
        rsindep.dependence_map(series)
    stacked = series.rsindep.decode_scene().to_dataarray("name").stack(band=("time", "name"))
    assert len(names_of(stacked)) == 6
    assert np.array_equal(valid_mask(stacked), ~HOLES)


def test_a_mask_may_be_a_plain_array(masked):
    assert np.array_equal(valid_mask(masked, mask=HOLES[::-1]), ~HOLES & ~HOLES[::-1])


def test_reprojection_to_other_units_thins_nothing(holed):
    assert rsindep.independence_test(open_scene(holed).rio.reproject(4326)).pixels.min() > 1400


def test_a_map_can_be_saved_as_netcdf(masked, tmp_path):
    ratio = masked.rsindep.dependence_map("r", "g")
    ratio.to_netcdf(tmp_path / "a.nc", engine="scipy")
    np.testing.assert_array_equal(xr.load_dataset(tmp_path / "a.nc")["log_ratio"], ratio)


@pytest.mark.parametrize("masks", [(HOLES, HOLES[::-1]), (None, HOLES), (HOLES, None)])
def test_concatenated_dates_never_take_each_others_masks(tmp_path, masks):
    dates = [
        open_scene(write(tmp_path / f"{at}.tif", noise(), mask=None if own is None else ~own))
        for at, own in enumerate(masks)
    ]
    decoded = xr.concat(dates, "time").rsindep.decode_scene()
    for band, own in zip(decoded["band_1"], masks, strict=True):
        assert np.array_equal(band.isnull(), np.zeros_like(HOLES) if own is None else own)


def test_a_mask_with_dates_may_have_its_own_grid_and_order(tmp_path):
    scene = open_scene(write(tmp_path / "a.tif", noise())).expand_dims(time=[1, 2])
    coarse = np.stack([HOLES[:20, :25], HOLES[20:, 25:]])
    axes = {dim: scene[dim].coarsen({dim: 2}).mean() for dim in "yx"}
    mask = xr.DataArray(coarse, {"time": [2, 1], **axes}, ("time", "y", "x"))
    hidden = scene.rsindep.decode_scene(mask=mask)["band_1"].isnull()
    assert np.array_equal(hidden, coarse[::-1].repeat(2, 1).repeat(2, 2))
    with pytest.raises(InputError, match="lacks a slice for some time"):
        scene.rsindep.decode_scene(mask=mask.assign_coords(time=[1, 3]))


def test_nodata_survives_renaming_and_stacking(holed, tmp_path):
    scene = open_scene(holed)
    renamed = scene.rename(band_1="red")[["red"]].to_dataarray("band")
    stacked = scene.expand_dims(time=2).to_dataarray("b").stack(band=("time", "b"))
    for array in renamed, stacked:
        assert np.array_equal(valid_mask(array), ~HOLES)
    mixed = open_scene(holed, write(tmp_path / "c.tif", noise(1), nodata=0))
    assert np.array_equal(valid_mask(mixed.rename(c="red").to_dataarray("band")), ~HOLES)


def test_dropped_columns_are_refused(holed):
    scene = open_scene(holed)
    with pytest.raises(InputError, match="not evenly spaced"):
        describe_scene(scene.drop_isel(x=[20]))
    single = scene.assign_coords(y=(4e6 + 0.3 * np.arange(40)).astype("float32"))
    assert describe_scene(single)["height"] == 40


def test_a_condition_has_two_classes_whatever_it_was_made_from(tmp_path):
    scene = open_scene(write(tmp_path / "a.tif", noise(), nodata=0))
    a, b = scene["band_1"] > 125, scene["band_2"] > 125
    a.attrs = b.attrs = {"_FillValue": 0, "legend": Legend.from_names(["x", "y"]).to_json()}
    result = rsindep.assess(a, b)
    assert result["class"].values.tolist() == ["0", "1"]
    assert result["overall_accuracy"] == pytest.approx(float((a == b).mean()))


def test_a_band_is_written_masked_and_scaled(tmp_path):
    scene = open_scene(write(tmp_path / "a.tif", noise(), mask=~HOLES), scale=0.5)
    scene["band_1"].rsindep.write_map(tmp_path / "b.tif")
    written = open_scene(tmp_path / "b.tif")["band_1"]
    np.testing.assert_array_equal(written, np.where(HOLES, np.nan, noise()[0] / 2))


def test_a_map_that_lost_its_crs_is_not_written(holed, tmp_path):
    rsindep.decode_scene(open_scene(holed)).to_zarr(tmp_path / "a.zarr", consolidated=False)
    band = xr.open_zarr(tmp_path / "a.zarr", consolidated=False)["band_1"]
    with pytest.raises(InputError, match="decode_coords"):
        band.rsindep.write_map(tmp_path / "b.tif")


def test_a_mask_file_is_never_replaced(holed, tmp_path):
    cloud = write(tmp_path / "cloud.tif", HOLES[::-1].astype("uint8"))
    for ratio in (
        open_scene(holed).rsindep.dependence_map(1, 2, mask=rsindep.Mask(cloud, values=1)),
        open_scene(holed, mask=cloud).rsindep.dependence_map(*np.array([1, 2])),
    ):
        with pytest.raises(rsindep.OutputError, match="replace the input"):
            ratio.rsindep.write_map(cloud, overwrite=True)


@pytest.mark.parametrize(
    ("chunks", "expected"),
    [(True, (40, 50)), ("auto", (40, 50)), (-1, (40, 50)), ({"x": 20}, (40, 20)), (16, (16, 16))],
)
def test_chunks_in_xarrays_forms(holed, chunks, expected):
    assert open_scene(holed, chunks=chunks)["band_1"].data.chunksize == expected


def test_a_margin_in_one_band_is_fill_and_clipped_values_are_not(tmp_path):
    values = noise()
    assert valid_mask(write(tmp_path / "a.tif", values.clip(100) - 100)).all()
    values[2, :, :10] = 0
    assert np.array_equal(valid_mask(write(tmp_path / "b.tif", values)), values[2] > 0)
    assert valid_mask(tmp_path / "b.tif", bands="1,2").all()


def test_a_stackstac_array_keeps_its_place_and_its_cloud_mask(tmp_path):
    flags = np.where(HOLES, 9, 4)[None]
    corners = {"x": 500_000 + 10 * np.arange(50), "y": 4_000_000 - 10 * np.arange(40)}
    stack = xr.DataArray(
        np.concatenate([noise(2), flags])[None].astype(float),
        {"band": ["red", "nir", "SCL"], **corners},
        ("time", "band", "y", "x"),
        name="stackstac-1f3a",
        attrs={"crs": "epsg:32617", "transform": origin()},
    )
    red = stack.rsindep.decode_scene(mask=stack.sel(band="SCL"))["red"]
    assert np.array_equal(red["x"], corners["x"])
    red.rsindep.write_map(tmp_path / "red.tif")
    with rasterio.open(tmp_path / "red.tif") as file:
        assert (file.crs, file.transform) == (UTM, origin())
        assert np.array_equal(np.isnan(file.read(1)), HOLES)


def test_a_cast_condition_does_not_lose_its_zeros(tmp_path):
    band = open_scene(write(tmp_path / "a.tif", noise(), nodata=0))["band_1"]
    (band > 125).astype("uint8").rsindep.write_map(tmp_path / "b.tif")
    with rasterio.open(tmp_path / "b.tif") as file:
        assert np.array_equal(file.read(1, masked=True).filled(9), noise()[0] > 125)
    stale = rioxarray.open_rasterio(tmp_path / "a.tif")[0]
    with pytest.raises(InputError, match="computed or joined"):
        (stale > 125).astype("uint8").rsindep.write_map(tmp_path / "c.tif")


def test_the_masked_share_is_of_the_area_in_use(tmp_path, caplog):
    inside = np.triu(np.ones((40, 50), bool))
    scene = open_scene(write(tmp_path / "a.tif", noise(), mask=inside), mask=HOLES)
    rsindep.independence_test(scene)
    assert f"{HOLES[inside].sum()} pixels ({HOLES[inside].mean():.1%}) are masked" in caplog.text


def test_a_new_band_does_not_take_the_role_of_a_dropped_mask(tmp_path):
    values = np.concatenate([noise(2), np.where(HOLES, 9, 4)[None].astype("uint16")])
    scene = open_scene(write(tmp_path / "a.tif", values, ["red", "nir", "SCL"]), mask="SCL")
    array = scene.drop_vars("SCL").assign(ratio=scene["nir"] / scene["red"]).to_dataarray("band")
    assert names_of(array) == ["red", "nir", "ratio"]
    assert np.array_equal(valid_mask(array), ~HOLES)


@pytest.mark.parametrize("reader", ["rsindep", "rioxarray"])
def test_a_computed_band_is_not_scaled_like_its_source(tmp_path, reader):
    path = write(tmp_path / "a.tif", noise(2), settings={"scales": [1e-4] * 2}, nodata=0)
    if reader == "rsindep":
        red, nir = open_scene(path).values()
    else:
        red, nir = rioxarray.open_rasterio(path, masked=True)
    ratio = nir / red
    if reader == "rioxarray":
        with pytest.raises(InputError, match="computed or joined from stored values"):
            ratio.rsindep.write_map(tmp_path / "b.tif")
        ratio = ratio.drop_attrs(deep=False)
    for array, expected in (ratio, noise(2)[1] / noise(2)[0]), (red, noise(2)[0] * 1e-4):
        array.rsindep.write_map(tmp_path / "b.tif", overwrite=True)
        with rasterio.open(tmp_path / "b.tif") as file:
            np.testing.assert_allclose(file.read(1), expected, rtol=1e-6)
            assert file.crs == UTM


def test_steps_that_drop_the_crs_do_not_lose_the_place(holed, tmp_path):
    flags = xr.where(rioxarray.open_rasterio(holed) > 125, 1, 0, keep_attrs=False)
    with pytest.raises(InputError, match="lost its CRS"):
        flags.rsindep.write_map(tmp_path / "b.tif")
    open_scene(holed).expand_dims(time=2).quantile(0.5, "time").rsindep.write_map(
        tmp_path / "b.tif"
    )
    with rasterio.open(tmp_path / "b.tif") as file:
        assert (file.crs, file.transform) == (UTM, origin())


def test_a_scene_that_never_had_a_crs_is_written(tmp_path):
    band = open_scene(write(tmp_path / "a.tif", noise(), crs=None))["band_1"]
    band.rsindep.write_map(tmp_path / "b.tif")
    np.testing.assert_array_equal(open_scene(tmp_path / "b.tif")["band_1"], band)


@pytest.mark.parametrize("factor", [2, 3, 7])
def test_coarsening_may_leave_a_short_last_cell(tmp_path, factor):
    band = rsindep.decode_scene(open_scene(write(tmp_path / "a.tif", noise(2, 43, 50))))["band_1"]
    band.coarsen(x=factor, y=factor, boundary="pad").mean().rsindep.write_map(tmp_path / "b.tif")
    with rasterio.open(tmp_path / "b.tif") as file:
        assert file.transform.almost_equals(origin(10 * factor))
    with pytest.raises(InputError, match="not evenly spaced"):
        describe_scene(band.drop_isel(x=[48]))
