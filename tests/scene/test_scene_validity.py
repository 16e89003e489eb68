import numpy as np
import pytest
import rioxarray
import xarray as xr
from rasterio.enums import ColorInterp

import rsindep
from rsindep import InputError, Mask, open_scene
from tests.rasters import in_memory, noise, origin, valid_mask, write


def holes(seed, shape=(40, 50)):
    return np.random.default_rng(seed).random(shape) < 0.1


@pytest.mark.parametrize(
    ("dtype", "stored", "declared"),
    [
        ("uint16", 0, 0),
        ("int16", -9999, -9999),
        ("float32", np.nan, np.nan),
        ("float32", np.nan, None),
        ("float32", -3.4028235e38, -3.4e38),
        ("float32", -9999.9, -9999.9),
        ("float64", np.inf, -9999),
        ("float64", -np.inf, None),
    ],
)
def test_a_pixel_counts_when_every_band_has_a_value(tmp_path, dtype, stored, declared):
    values = noise(dtype=dtype)
    values[0][holes(1)] = values[2][holes(2)] = stored
    scene = open_scene(write(tmp_path / "a.tif", values, nodata=declared))
    assert np.array_equal(valid_mask(scene), ~holes(1) & ~holes(2))
    assert np.array_equal(valid_mask(scene, bands="1,2"), ~holes(1))


@pytest.mark.parametrize("internal", [True, False])
def test_masks_and_nodata_of_several_files_add_up(tmp_path, monkeypatch, internal):
    monkeypatch.setenv("GDAL_TIFF_INTERNAL_MASK", str(internal))
    first, second = noise(2), noise(1, dtype="float32")
    first[1][holes(1)], second[0][holes(2)] = 0, -9999
    scene = open_scene(
        write(tmp_path / "a.tif", first, mask=~holes(3), nodata=0),
        write(tmp_path / "b.tif", second, nodata=-9999),
    )
    assert (tmp_path / "a.tif.msk").exists() != internal
    assert np.array_equal(valid_mask(scene), ~(holes(1) | holes(2) | holes(3)))
    assert np.array_equal(valid_mask(scene[["b"]]), ~holes(2))
    assert np.array_equal(valid_mask(scene.isel(x=slice(5, 20)), bands=1), ~holes(3)[:, 5:20])


@pytest.mark.parametrize(("count", "nodata"), [(4, None), (4, 0), (5, None), (6, 0)])
@pytest.mark.parametrize("interleave", ["pixel", "band"])
def test_alpha_masks_and_is_no_band(tmp_path, count, nodata, interleave):
    values = noise(count, dtype="uint8")
    values[-1] = np.where(holes(1), 0, 255)
    meanings = [ColorInterp.gray, *[ColorInterp.undefined] * (count - 2), ColorInterp.alpha]
    path = write(
        tmp_path / "a.tif",
        values,
        settings={"colorinterp": meanings},
        nodata=nodata,
        photometric="minisblack",
        interleave=interleave,
    )
    scene = open_scene(path)
    assert len(scene.data_vars) == count - 1
    assert np.array_equal(valid_mask(scene), ~holes(1))


def test_near_infrared_tagged_as_alpha_is_a_band(tmp_path):
    values = noise(4, dtype="uint8")
    values[3][holes(1)] = 0
    scene = open_scene(write(tmp_path / "a.tif", values))
    assert len(scene.data_vars) == 4
    assert valid_mask(scene).all()


def bordered(bands=3, rows=40, cols=50):
    values = noise(bands, rows, cols)
    values[:, :, :7] = 0
    values[:2, 20, 20:30] = 0 if bands > 2 else 1
    return values


@pytest.mark.parametrize("bands", [2, 3])
def test_a_zero_border_is_fill_judged_on_all_bands(tmp_path, caplog, bands):
    path = write(tmp_path / "a.tif", bordered(bands))
    for scene in open_scene(path), rioxarray.open_rasterio(path), in_memory(*bordered(bands)):
        assert rsindep.independence_test(scene, bands="1,2").pixels == 40 * 43
    assert "280 pixels (14.0%) are undeclared fill" in caplog.text


def test_the_border_of_a_large_scene_is_found_from_a_few_windows(tmp_path):
    scene = open_scene(write(tmp_path / "a.tif", bordered(3, 1700, 1700)))
    assert valid_mask(scene.isel(y=slice(50))).sum() == 50 * 1693


def test_nodata_overrides_the_border(tmp_path):
    path = write(tmp_path / "a.tif", bordered())
    assert valid_mask(open_scene(path, nodata=np.nan)).all()
    assert valid_mask(open_scene(path), nodata=60_000).all()


def test_zeros_are_values_in_bands_of_flags_but_not_where_clouds_are_burnt_in():
    assert valid_mask(in_memory(*(bordered() > 125).astype("uint8"))).all()
    values = noise()
    values[:, 10:20, 10:20] = 0
    assert np.array_equal(valid_mask(in_memory(*values)), values[0] > 0)


@pytest.mark.parametrize(
    ("name", "flag", "clear", "details"),
    [
        ("T17_SCL_20m", 9, 4, {}),
        ("LC08_QA_PIXEL", 22280, 21824, {}),
        ("clouds", 1, 0, {}),
        ("clouds", 3, 7, {"values": [3, 8]}),
        ("clouds", 0b1100, 0b0101, {"bits": [1, 3]}),
        ("clouds", 3, 5, {"preset": "scl"}),
    ],
)
def test_a_coarser_cloud_mask(tmp_path, caplog, name, flag, clear, details):
    cloudy = holes(1, (20, 25))
    flags = np.where(cloudy, flag, clear).astype("uint16")
    path = write(tmp_path / f"{name}.tif", flags, transform=origin(20), nodata=0)
    scene = open_scene(write(tmp_path / "a.tif", noise()))
    expected = ~cloudy.repeat(2, 0).repeat(2, 1)
    array = rioxarray.open_rasterio(path).rename(name)
    for source in path, array:
        assert np.array_equal(valid_mask(scene, mask=Mask(source, **details)), expected)
    rsindep.independence_test(scene, mask=Mask(path, **details))
    assert f"({cloudy.mean():.1%}) are masked" in caplog.text


def test_a_mask_may_be_a_band_or_a_condition(tmp_path):
    values = noise()
    values[2] = np.where(holes(1), 8, 4)
    scene = open_scene(write(tmp_path / "a.tif", values, names=["red", "nir", "SCL"]))
    assert np.array_equal(valid_mask(scene, mask="SCL"), ~holes(1))
    assert np.array_equal(valid_mask(scene, mask=scene["SCL"] == 8), ~holes(1))
    with pytest.raises(InputError, match="bits 0 to 15"):
        valid_mask(scene, mask=Mask("SCL", bits=[16]))


@pytest.mark.parametrize("name", ["qa_pixel", "SCL", "Fmask", "flags"])
def test_a_quality_layer_is_no_feature_unless_asked_for(caplog, name):
    red, nir, quality = noise()
    scene = in_memory(red=red, nir=nir, **{name: quality})
    scene[name].attrs = {"flag_values": [1, 2]} if name == "flags" else {}
    assert rsindep.as_record(rsindep.independence_test(scene))["bands"] == ["red", "nir"]
    assert f"Left out as a quality layer: {name}" in caplog.text
    assert rsindep.independence_test(scene, bands=["red", name]).band_b == name


def test_bands_that_an_envi_header_lists_as_bad(tmp_path, caplog):
    path = write(tmp_path / "a.img", noise(), driver="ENVI")
    with (tmp_path / "a.hdr").open("a") as header:
        header.write("bbl = { 1, 0,\n 1.0 }\n")
    (tmp_path / "a.img.aux.xml").unlink(missing_ok=True)
    assert rsindep.independence_test(open_scene(path)).pair.size == 1
    assert "bad by the ENVI header" in caplog.text


def test_an_area_of_interest(tmp_path):
    import geopandas
    import shapely

    scene = open_scene(write(tmp_path / "a.tif", noise()))
    assert valid_mask(scene, aoi="500100,3999700,500300,3999900").shape == (20, 20)
    corners = [(500_000, 4_000_000), (500_201, 4_000_000), (500_000, 3_999_799)]
    geopandas.GeoSeries([shapely.Polygon(corners)], crs=32617).to_crs(4326).to_file(
        tmp_path / "aoi.geojson"
    )
    rows, cols = np.indices((20, 20))
    assert np.array_equal(valid_mask(scene, aoi=tmp_path / "aoi.geojson"), rows + cols < 20)
    with pytest.raises(InputError, match="misses the scene at x 500000"):
        valid_mask(scene, aoi=(0, 0, 1, 1))


def test_an_index_is_made_from_physical_values(tmp_path):
    values = noise(2)
    values[0, 0, 0] = 0
    tags = {"scales": (2, 2), "offsets": (10, 10)}
    path = write(tmp_path / "a.tif", values, ["nir", "red"], settings=tags, nodata=0)
    nir, red = np.where(values == 0, np.nan, values * 2.0 + 10)
    index = open_scene(path, index="ndvi=nir,red")["ndvi"]
    np.testing.assert_allclose(index, (nir - red) / (nir + red), atol=1e-7)


def test_an_extra_dimension_gets_an_error_that_says_what_to_do():
    series = xr.concat([in_memory(*noise())] * 2, "time")
    with pytest.raises(InputError, match=r"\.isel\(time=0\)"):
        rsindep.dependence_map(series)
    assert rsindep.independence_test(series.isel(time=[0])).pixels.values.tolist() == [2000] * 3


def bright_and_dark(side, dtype="uint16"):
    """Four bands whose spread is wider than their distance from 0, as over forest and fields."""
    values = np.random.default_rng(0).integers(200, 3000, (4, 100, 100)).astype(dtype)
    return np.tile(values, (1, side // 100, side // 100))


@pytest.mark.parametrize(
    ("place", "value", "dtype"),
    [
        (np.s_[:, 270:300], 0, "uint16"),
        (np.s_[2, 270:300, 270:300], -9999, "float32"),
        (np.s_[1, 280, 280], 65535, "uint16"),
        (np.s_[0, 280, 280], 1e20, "float64"),
    ],
)
def test_fill_between_the_sampled_windows(tmp_path, place, value, dtype):
    values = bright_and_dark(1500, dtype)
    values[place] = value
    path = write(tmp_path / "a.tif", values)
    assert np.array_equal(rsindep.open_scene(path).to_dataarray().isnull(), values == value)
    lazy = rsindep.decode_scene(in_memory(*values).chunk(500))
    assert np.array_equal(lazy.to_dataarray().isnull().any("variable"), (values == value).any(0))


def test_measurements_between_the_sampled_windows_are_kept(tmp_path):
    values = bright_and_dark(1500, "int16")
    values[2:, 270:300], values[:, 280, 280] = 0, 9999  # a lake and a cloud
    assert rsindep.open_scene(write(tmp_path / "a.tif", values)).to_dataarray().notnull().all()


@pytest.mark.parametrize("place", [np.s_[::20], np.s_[:10, :10], np.s_[50, 50]])
def test_zeros_in_all_bands_of_one_file_are_fill_in_any_shape(tmp_path, place):
    values, other = bright_and_dark(400), bright_and_dark(400)[:2]
    values[:, :40, :40] = 200
    values.transpose(1, 2, 0)[place] = 0
    scene = rsindep.open_scene(write(tmp_path / "a.tif", values), write(tmp_path / "b.tif", other))
    assert np.array_equal(scene.to_dataarray().isnull(), np.vstack([values, other]) == 0)
