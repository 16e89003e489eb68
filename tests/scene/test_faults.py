"""A damaged or changing input is one error, and never a map of zeros."""

import os
import pickle
import shutil
import zipfile
from itertools import product
from pathlib import Path

import netCDF4
import numpy as np
import pytest
import rasterio
import rasterio.shutil
from scipy.io import netcdf_file

import rsindep
from rsindep import InputError, open_scene
from rsindep.scene.parsing import parse_scene
from tests.rasters import noise, write


@pytest.mark.parametrize("name", ["a.jp2", "a.img", "a.bil", "a.png", "a.jpg", "a.tif"])
def test_a_cut_file_is_refused(tmp_path, name):
    driver = {
        "jp2": "JP2OpenJPEG",
        "img": "ENVI",
        "bil": "EHdr",
        "png": "PNG",
        "jpg": "JPEG",
        "tif": "COG",
    }[name[2:]]
    options = {"blockxsize": 128, "blockysize": 128} if name == "a.jp2" else {}
    path = tmp_path / name
    rasterio.shutil.copy(
        write(tmp_path / "whole.tif", noise(3, 400, 400, "uint8"), nodata=0),
        path,
        driver=driver,
        **options,
    )
    os.truncate(path, path.stat().st_size * 4 // 5)
    with pytest.raises(InputError, match=f"{name}.*truncated"):
        open_scene(path).compute()


def cut_by(path, count):
    os.truncate(path, path.stat().st_size - count)


@pytest.mark.parametrize("form", ["CLASSIC", "64BIT_OFFSET"])
@pytest.mark.parametrize(("steps", "variables"), [(3, "a"), (None, "a"), (None, "ab")])
def test_a_netcdf_file_that_lacks_its_last_value_is_refused(tmp_path, form, steps, variables):
    path, values = tmp_path / "a.nc", noise(3, 21, 23, "int16")
    with netCDF4.Dataset(path, "w", format=f"NETCDF3_{form}") as file:
        file.title, file.levels = "odd", [1.0, 2.0]
        for name, size in ("t", steps), ("y", 21), ("x", 23):
            file.createDimension(name, size)
        for name in variables:
            file.createVariable(name, "i2", ("t", "y", "x"))[:] = values
    assert open_scene(path).to_dataarray().sum() == values.sum() * len(variables)
    cut_by(path, 3)  # two bytes may be padding
    with pytest.raises(InputError, match=r"a\.nc.* is truncated"):
        open_scene(path)


@pytest.mark.parametrize(
    ("driver", "route"),
    [*product(["ENVI", "PCIDSK"], ["plain", "zip", "vrt"]), ("netCDF", "vrt")],
)
def test_a_padded_format_is_refused_by_any_route(tmp_path, driver, route):
    values = noise(1, 200, 200, "uint8")
    whole = write(tmp_path / "whole.tif", values, nodata=0)

    def name_of(folder, missing):
        folder.mkdir()
        path = folder / ("a.nc" if driver == "netCDF" else "a.dat")
        rasterio.shutil.copy(whole, path, driver=driver)
        rasterio.shutil.copy(path, folder / "a.vrt", driver="VRT")
        cut_by(path, missing)
        archive = shutil.make_archive(folder, "zip", folder)
        return {"plain": path, "zip": f"/vsizip/{archive}/a.dat", "vrt": folder / "a.vrt"}[route]

    assert np.array_equal(open_scene(name_of(tmp_path / "a", 0)).to_dataarray(), values)
    with pytest.raises(InputError, match="truncated"):
        open_scene(name_of(tmp_path / "b", 45_000 if driver == "PCIDSK" else 9000)).compute()


def test_a_cut_band_file_of_pcidsk_is_refused(tmp_path):
    whole = write(tmp_path / "a.tif", noise())
    rasterio.shutil.copy(whole, tmp_path / "a.pix", driver="PCIDSK", interleaving="FILE")
    assert np.array_equal(open_scene(tmp_path / "a.pix").to_dataarray(), noise())
    cut_by(tmp_path / "a.002", 1)
    with pytest.raises(InputError, match=r"band 2 of .* is truncated"):
        open_scene(tmp_path / "a.pix")


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("compression", ["NONE", "RLE"])
def test_a_tiled_pcidsk_file_that_lacks_its_last_byte_is_refused(tmp_path, version, compression):
    values, path = noise(2, 300, 280), tmp_path / "a.pix"
    tiling = {"interleaving": "TILED", "tileversion": version, "compression": compression}
    rasterio.shutil.copy(write(tmp_path / "a.tif", values), path, driver="PCIDSK", **tiling)
    assert np.array_equal(open_scene(path).to_dataarray(), values)
    cut_by(path, 1)
    with pytest.raises(InputError, match=r"a\.pix is truncated"):
        open_scene(path)


def test_a_vrt_over_too_few_bare_values_is_refused(tmp_path):
    values = noise(1)
    values.tofile(tmp_path / "a.raw")
    (tmp_path / "a.vrt").write_text(
        '<VRTDataset rasterXSize="50" rasterYSize="40"><VRTRasterBand dataType="UInt16" '
        'subClass="VRTRawRasterBand"><SourceFilename relativeToVRT="1">a.raw</SourceFilename>'
        "</VRTRasterBand></VRTDataset>"
    )
    assert np.array_equal(open_scene(tmp_path / "a.vrt").to_dataarray(), values)
    cut_by(tmp_path / "a.raw", 1)
    with pytest.raises(InputError, match="3,999 of 4,000 bytes"):
        open_scene(tmp_path / "a.vrt")


def test_a_mosaic_with_a_missing_tile_is_refused(tmp_path):
    size = 'xSize="1000" ySize="1100"'
    sources = "".join(
        f"<SimpleSource><SourceFilename>{write(tmp_path / f'{at}.tif', noise(1, 1100, 1000))}"
        '</SourceFilename><SourceProperties RasterXSize="1000" RasterYSize="1100" '
        f'DataType="UInt16" BlockXSize="2000" BlockYSize="4"/><SrcRect xOff="0" yOff="0" {size}/>'
        f'<DstRect xOff="{1000 * at}" yOff="0" {size}/></SimpleSource>'
        for at in range(2)
    )
    (tmp_path / "a.vrt").write_text(
        '<VRTDataset rasterXSize="2000" rasterYSize="1100"><VRTRasterBand dataType="UInt16">'
        f"<NoDataValue>0</NoDataValue>{sources}</VRTRasterBand></VRTDataset>"
    )
    (tmp_path / "1.tif").unlink()
    with pytest.raises(InputError, match=r"1\.tif"):
        open_scene(tmp_path / "a.vrt", chunks=-1).compute()


def test_an_input_that_is_replaced_during_the_run_is_refused(tmp_path):
    scene = open_scene(write(tmp_path / "a.tif", noise(), nodata=0))
    Path(write(tmp_path / "b.tif", noise(seed=1), nodata=0)).replace(tmp_path / "a.tif")
    with pytest.raises(InputError, match="has changed since it was opened"):
        scene.rsindep.write_map(tmp_path / "c.tif")
    assert not (tmp_path / "c.tif").exists()


@pytest.mark.parametrize(
    "name",
    [
        "/vsizip/a.zip/a.tif",
        "zip://a.zip!a.tif",
        'NETCDF:"a.nc":v',
        "NETCDF:a.nc:v",
        "vrt://a.tif?bands=1",
    ],
)
def test_a_relative_name_means_the_same_in_another_folder(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    values = noise(1, dtype="int16")[0]
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.write(write("a.tif", values))
    with netcdf_file("a.nc", "w") as file:
        file.createDimension("y", 40), file.createDimension("x", 50)
        file.createVariable("v", "i2", ("y", "x"))[:] = values[::-1]
    [band] = open_scene(name).values()
    monkeypatch.chdir(tmp_path.parent)
    assert np.array_equal(pickle.loads(pickle.dumps(band.data)), values)


def test_infinite_pixels_are_counted(tmp_path):
    values = noise(dtype="float32")
    values[1, :4, :5] = np.inf
    notices = rsindep.independence_test(write(tmp_path / "a.tif", values)).rsindep.as_record()[
        "notices"
    ]
    assert "20 pixels (1.0%) are infinite." in notices


@pytest.mark.parametrize("value", [255, 0])
def test_sharp_patches_in_one_band_are_refused_with_both_ways_out(tmp_path, value):
    values = noise(dtype="uint8")
    values[1, 10:25, 10:30] = value
    path = write(tmp_path / "a.tif", values)
    with pytest.raises(InputError, match=f"--nodata {value} if they are fill, or --nodata none"):
        parse_scene(path, {})
    assert int(open_scene(path, nodata=value)["band_2"].isnull().sum()) == 300
    assert open_scene(path, nodata=np.nan)["band_2"].notnull().all()
