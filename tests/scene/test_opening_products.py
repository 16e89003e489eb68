"""Products as they are downloaded give reflectances, and no clouds."""

import json
import re
import shutil

import geopandas
import numpy as np
import pytest
import rasterio
import shapely
import xarray as xr

import rsindep
from rsindep import InputError, classify, decode_scene, open_scene, train
from rsindep.output.model_file import read_model, write_model
from tests.cli.running import as_json
from tests.product_fixtures import (
    CRS,
    DATE,
    NORTH,
    WEST,
    reflectances,
    write_landsat,
    write_raster,
    write_safe,
)
from tests.rasters import noise, origin, valid_mask, write
from tests.shared_data import SHARED, needs_shared_data

PRODUCTS = SHARED / "reference/products"
CODES = ["B02", "B03", "B04", "B08", "B11"]
RIGHT = np.arange(48) >= 24
GROUND = {code: x / 4 + 0.03 + 0.2 * RIGHT for code, x in reflectances(CODES).items()}
GROUND = {code: values.round(4) for code, values in GROUND.items()}
CLOUD = np.zeros((36, 48), bool)
CLOUD[:6, 12:30] = True


def halves(metres=10):
    boxes = [
        shapely.box(
            WEST + metres * left,
            NORTH - metres * (top + 6),
            WEST + metres * (left + 12),
            NORTH - metres * top,
        )
        for left in (0, 36)
        for top in (6, 24)
    ]
    return geopandas.GeoDataFrame({"label": ["a", "a", "b", "b"]}, geometry=boxes, crs=CRS)


@pytest.mark.parametrize("level", ["1C", "2A"])
@pytest.mark.parametrize("baseline", ["03.01", "05.09"])
def test_a_safe_in_any_form_gives_reflectances_without_clouds(tmp_path, level, baseline):
    safe = write_safe(tmp_path, GROUND, baseline, level, CLOUD)
    archive = shutil.make_archive(tmp_path / "a", "zip", tmp_path, safe.name)
    for source in safe, archive, next(safe.glob("MTD_*")):
        scene = decode_scene(source)
        assert len(scene) == {"1C": 13, "2A": 12}[level]
        np.testing.assert_allclose(scene["B08"], np.where(CLOUD, np.nan, GROUND["B08"]), 1e-6)
    assert open_scene(safe).time == np.datetime64(DATE)
    assert valid_mask(safe, mask="none").all() and valid_mask(open_scene(safe), mask="none").all()


def test_the_users_reading_of_scl_replaces_the_usual_one(tmp_path):
    safe = write_safe(tmp_path, GROUND, cloud=CLOUD)
    assert open_scene(safe)["SCL"].dtype == np.uint8
    assert np.array_equal(valid_mask(safe, mask=rsindep.Mask("SCL", values=4)), CLOUD)
    assert np.array_equal(valid_mask(safe, mask=CLOUD[::-1]), ~CLOUD & ~CLOUD[::-1])


def test_one_name_masks_products_of_two_dates(tmp_path):
    first, second = (write_safe(tmp_path / x, GROUND, cloud=CLOUD) for x in "ab")
    third = write_safe(tmp_path / "c", GROUND, "03.01", cloud=CLOUD[::-1])
    for dates in [first, third], {"june": second, "july": third}:
        assert np.array_equal(valid_mask(dates, mask="SCL"), ~CLOUD & ~CLOUD[::-1])
        assert valid_mask(dates, mask=rsindep.Mask("SCL", values=3)).all()


def test_a_preview_among_band_files_is_no_feature(tmp_path):
    red = next(write_safe(tmp_path, GROUND).rglob("*_B04_10m.jp2"))
    preview = red.with_name(red.name.replace("B04", "TCI"))
    write_raster(preview, noise(3, 36, 48, "uint8"), 10)
    files = sorted(red.parent.glob("*.jp2"))
    assert list(decode_scene(files)) == ["B02", "B03", "B04", "B08"]
    assert len(decode_scene(preview)) == 3


def test_all_the_files_of_a_product_point_to_its_folder(tmp_path):
    landsat = write_landsat(tmp_path, reflectances(range(1, 8)))
    (landsat / "a_ANG.txt").write_text("GROUP = FILE_HEADER")
    for folder in landsat, write_safe(tmp_path, GROUND):
        with pytest.raises(InputError, match="give its folder, ") as error:
            open_scene(sorted(folder.iterdir()))
        assert len(decode_scene(str(error.value).rpartition(", ")[2])) >= 7


def test_one_command_maps_a_product_and_one_model_serves_both_baselines(tmp_path):
    old, new = (write_safe(tmp_path, GROUND, x, cloud=CLOUD) for x in ("03.01", "05.09"))
    halves().to_file(labels := tmp_path / "labels.gpkg")
    record = as_json("classify", old, "--labels", labels, "-o", tmp_path / "map.tif")
    assert any("cloud mask" in notice for notice in record["notices"])
    with rasterio.open(tmp_path / "map.tif") as file:
        assert np.array_equal(file.read(1) == 0, CLOUD)
        assert np.mean(file.read(1)[~CLOUD] == np.tile(1 + RIGHT, (36, 1))[~CLOUD]) > 0.95
    model = train(old, labels, kernel="class")
    xr.testing.assert_equal(classify(new, model), classify(old, model))


def test_band_files_and_subdatasets_get_the_products_metadata(tmp_path):
    safe = write_safe(tmp_path, GROUND, cloud=CLOUD)
    files = [next(safe.rglob(f"*_{code}_*.jp2")) for code in ("B04", "B08", "AOT")]
    red, nir = GROUND["B04"], GROUND["B08"]
    for source in files, f"SENTINEL2_L2A:{safe}/MTD_MSIL2A.xml:10m:EPSG_32633":
        scene = decode_scene(source, index=f"ndvi=B8,{files[0].stem}")
        assert "AOT" not in scene
        np.testing.assert_allclose(
            scene.ndvi, np.where(CLOUD, np.nan, (nir - red) / (nir + red)), atol=1e-6
        )


def test_two_products_are_tiles_or_dates(tmp_path):
    first, second = (
        write_safe(tmp_path, GROUND, x, cloud=c) for x, c in (("03.01", CLOUD), ("05.09", None))
    )
    assert list(decode_scene({"may": first, "july": second}, bands="may_B04,july_B04")) == [
        "may_B04",
        "july_B04",
    ]
    assert len(decode_scene([first, second])) == 24
    for path in second.rglob("*.jp2"):
        with rasterio.open(path) as file:
            values, metres = file.read(1), file.res[0]
        write(
            path,
            values,
            crs=CRS,
            transform=rasterio.Affine(metres, 0, WEST + 480, 0, -metres, NORTH),
        )
    both = decode_scene([first, second])
    assert len(both) == 12
    np.testing.assert_allclose(
        both["B04"], np.hstack([np.where(CLOUD, np.nan, GROUND["B04"]), GROUND["B04"]]), 1e-6
    )


def test_neighbouring_landsats_are_joined_by_colour(tmp_path):
    seven = write_landsat(tmp_path, {3: GROUND["B04"], 4: GROUND["B08"]}, 7)
    eight = write_landsat(tmp_path, {4: GROUND["B04"], 5: GROUND["B08"]}, 8)
    for path in eight.glob("*.TIF"):
        with rasterio.open(path, "r+") as file:
            file.transform = rasterio.Affine(30, 0, WEST + 30 * 48, 0, -30, NORTH)
    both = decode_scene([seven, eight])
    assert len(both) == 6
    np.testing.assert_allclose(both["SR_B4"], np.tile(GROUND["B08"], 2), atol=2e-5)


def test_a_landsat_model_follows_colours_and_not_numbers(tmp_path):
    colours = [GROUND[code] for code in CODES]
    seven = write_landsat(tmp_path, dict(zip((1, 2, 3, 4, 5), colours, strict=True)), 7)
    eight = write_landsat(tmp_path, dict(zip((2, 3, 4, 5, 6), colours, strict=True)), 8)
    model = train(seven, halves(30), kernel="class")
    maps = [classify(x, model, probabilities=True).probabilities.values for x in (seven, eight)]
    np.testing.assert_array_equal(*maps)
    with pytest.raises(InputError, match="needs SR_B1"):
        classify(seven, train(eight, halves(30), kernel="class"))


@pytest.mark.parametrize("options", [{}, {"scale": 1e-4}, {"index": "ndvi=4,3"}])
def test_a_format_1_model_of_band_files_gives_its_classes(tmp_path, options):
    """Copies away from the metadata are what rsindep saw of these files before it knew products."""
    files = sorted(write_landsat(tmp_path, dict(enumerate(GROUND.values(), 2))).glob("*_SR_B*.TIF"))
    (tmp_path / "apart").mkdir()
    copies = [shutil.copy(path, tmp_path / "apart") for path in files]
    model = train(copies, halves(30), kernel="class", **options)
    model.save(tmp_path / "new")
    _, header, arrays = read_model(tmp_path / "new")
    inputs = header["inputs"]
    old = {
        "features": inputs["names"],
        "indices": {x["outputs"][0]: x["inputs"] for x in inputs["features"]},
        "supplied": list(inputs["bands"]),
        "named": inputs["named"],
        "bands": inputs["bands"],
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("rsindep.output.model_file.FORMAT_VERSION", 1)
        write_model(
            tmp_path / "old",
            {**header["about"], "legend": header["legend"], "inputs": old},
            arrays,
            False,
        )
    assert np.array_equal(classify(files, tmp_path / "old"), classify(copies, model))


def test_an_offset_that_the_values_no_longer_hold_is_refused(tmp_path):
    tags = {"scales": [1e-4] * 3, "offsets": [-0.1] * 3}
    path = write(tmp_path / "a.tif", noise() * 5, settings=tags, nodata=0)
    with pytest.raises(InputError, match="give --offset 0"):
        open_scene(path)
    assert open_scene(path, offset=0)["band_1"].min() > 0
    assert open_scene(path, offset=-0.1)["band_1"].min() < 0
    water = write(tmp_path / "b.tif", noise() + 850, settings=tags, nodata=0)
    assert open_scene(water)["band_1"].min() < 0


def test_a_product_whose_offset_is_gone_is_refused_and_a_sea_is_not(tmp_path):
    forest = {code: np.full((36, 48), 0.03 - 0.1) for code in ["B01", "B09", *CODES]}
    safe = write_safe(tmp_path / "a", forest)
    with pytest.raises(InputError, match="give --offset 0"):
        open_scene(safe)
    assert np.allclose(open_scene(safe, offset=0)["B04"], 0.03)
    sea = {code: np.full((36, 48), -0.01) for code in forest}
    assert np.allclose(open_scene(write_safe(tmp_path / "b", sea))["B04"], -0.01)


def test_each_tile_of_a_mosaic_must_hold_its_offset(tmp_path):
    tags = {"settings": {"scales": [1e-4] * 3, "offsets": [-0.1] * 3}, "nodata": 0}
    tiles = [
        write(tmp_path / f"{at}.tif", noise() + add, transform=origin(west=500 * at), **tags)
        for at, add in enumerate([1200] * 6 + [200])
    ]
    assert open_scene(tiles[:-1])["band_1"].min() > 0
    with pytest.raises(InputError, match=r"6\.tif are far below 0"):
        open_scene(tiles)
    assert open_scene(tiles, offset=0)["band_1"].min() > 0


def test_one_deep_shadow_does_not_condemn_an_offset(tmp_path):
    values = np.full((1, 3000, 3000), 1500, "uint16")
    values[:, 1300:1700, 1300:1700] = 600
    path = write(
        tmp_path / "a.tif", values, settings={"scales": [1e-4], "offsets": [-0.1]}, nodata=0
    )
    assert open_scene(path)["a"][1500, 1500] == pytest.approx(-0.04)


def test_planets_mask_keeps_what_its_first_band_calls_clear(tmp_path):
    udm2 = np.zeros((8, 36, 48), "uint8")
    udm2[0], udm2[5] = ~CLOUD, CLOUD
    mask = write_raster(tmp_path / "scene_udm2.tif", udm2, 3)
    assert np.array_equal(
        valid_mask(write_raster(tmp_path / "a.tif", noise(4, 36, 48), 3), mask=mask), ~CLOUD
    )


def stored(path):
    with rasterio.open(path) as file:
        return file.read(1)


@needs_shared_data
@pytest.mark.parametrize("folder", sorted(PRODUCTS.glob("L*_L2SP_*")), ids=lambda x: x.name[:4])
def test_real_landsat_products_equal_a_calculation_by_hand(folder):
    text = next(folder.glob("*_MTL.txt")).read_text()
    scale, offset = (
        float(re.search(rf"REFLECTANCE_{x}_BAND_4 = (\S+)", text)[1]) for x in ("MULT", "ADD")
    )
    numbers, flags = (stored(next(folder.glob(f"*_{x}.TIF"))) for x in ("SR_B4", "QA_PIXEL"))
    expected = np.where((numbers == 0) | (flags & 0b11111 > 0), np.nan, numbers * scale + offset)
    assert 0 < np.isnan(expected[numbers > 0]).mean() < 1
    np.testing.assert_allclose(open_scene(folder)["SR_B4"], expected, 1e-6)


@needs_shared_data
def test_the_real_stac_item_and_l1c_archive_equal_a_calculation_by_hand():
    folder = PRODUCTS / "S2B_33TWM_20230813_0_L2A"
    [item] = folder.glob("*.json")
    assert json.loads(item.read_text())["properties"]["earthsearch:boa_offset_applied"]
    scene = open_scene(item)
    numbers, classes = stored(folder / "B04.tif"), scene["SCL"].values
    hidden = (numbers == 0) | np.isin(classes, [0, 1, 3, 8, 9, 10])
    np.testing.assert_allclose(scene["B04"], np.where(hidden, np.nan, numbers / 1e4), 1e-6)
    [archive] = PRODUCTS.glob("S2A_MSIL1C*.zip")
    assert {(x["scale"], x["offset"]) for x in rsindep.describe_scene(archive)["bands"]} == {
        (1e-4, 0)
    }


@needs_shared_data
def test_the_real_hls_mask_hides_clouds_and_not_water_or_aerosol(tmp_path):
    [fmask] = PRODUCTS.glob("hls/*Fmask.tif")
    with rasterio.open(fmask) as file:
        flags, grid = file.read(1), {"transform": file.transform, "crs": file.crs}
    path = write(tmp_path / "a.tif", np.ones_like(flags), nodata=0, **grid)
    assert np.array_equal(decode_scene(path, mask=fmask)["a"].notnull(), flags & 0b1110 == 0)
