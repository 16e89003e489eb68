import itertools
import zipfile

import dask
import numpy as np
import pytest
import rasterio.shutil
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from rasterio.control import GroundControlPoint
from rasterio.warp import Resampling, calculate_default_transform, reproject

import rsindep
from rsindep import InputError, open_scene
from rsindep.geo.chunks import file_chunks
from rsindep.scene.band_names import choose_bands
from rsindep.scene.parsing import parse_scene
from rsindep.scene.raster_file import FileSource
from rsindep.scene.to_xarray import decoded_bands
from tests.rasters import UTM, CountingScheduler, noise, origin, valid_mask, write

TILED = {"tiled": True, "blockxsize": 16, "blockysize": 16}


def values_of(scene):
    return np.stack([band.values for band in scene.values()])


def test_opening_is_lazy_and_gives_floats_with_georeferencing(tmp_path):
    paths = [
        write(tmp_path / "red.tif", noise(1, dtype="uint8")),
        write(tmp_path / "b.tif", noise(1, dtype="float32"), names=["nir"]),
        write(tmp_path / "c.tif", noise(2, dtype="int16")),
    ]
    with dask.config.set(scheduler=(scheduler := CountingScheduler())):
        scene = open_scene(*paths, f"dem={paths[0]}", paths[0])
    assert scheduler.computes == 0
    assert list(scene) == ["red", "nir", "c_1", "c_2", "dem", "red_2"]
    assert {band.dtype.name for band in scene.values()} == {"float32"}
    assert not any(band.attrs for band in scene.values())
    assert set(scene.coords) == {"x", "y", "spatial_ref"}
    assert scene.rio.crs == UTM
    assert scene["nir"].rio.transform() == origin()


def test_two_dates_with_the_same_descriptions(tmp_path):
    paths = [write(tmp_path / f"{day}.tif", noise(2), ["red", "nir"]) for day in ("may", "july")]
    assert list(open_scene(paths)) == ["may_red", "may_nir", "july_red", "july_nir"]
    assert list(open_scene({"a": paths[0]})) == ["a_red", "a_nir"]


@pytest.mark.parametrize("form", ["striped", "tiled", "band", "jp2", "vrt", "zip", "vrt://"])
def test_every_layout_gives_the_same_numbers(tmp_path, form):
    profiles = {
        "tiled": TILED,
        "band": {"interleave": "band"},
        "jp2": {"driver": "JP2OpenJPEG", "reversible": True, "quality": 100},
    }
    path = write(
        tmp_path / ("a.jp2" if form == "jp2" else "a.tif"), noise(), **profiles.get(form, {})
    )
    if form == "vrt":
        rasterio.shutil.copy(path, path := tmp_path / "a.vrt", driver="VRT")
    elif form == "zip":
        with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
            archive.write(path, "a.tif")
        path = f"/vsizip/{tmp_path}/a.zip/a.tif"
    elif form == "vrt://":
        path = f"vrt://{path}?a_srs=EPSG:32618"
    assert np.array_equal(values_of(open_scene(path, chunks=(17, 30))), noise())


@given(
    shape=st.tuples(st.integers(1, 30_000), st.integers(1, 30_000)),
    start=st.tuples(st.integers(0, 2000), st.integers(0, 2000)),
    block=st.sampled_from([(512, 512), (256, 256), (1, 32_000), (1024, 1024)]),
    bands=st.integers(1, 200),
)
def test_chunks_follow_the_blocks_and_are_bounded(shape, start, block, bands):
    chunks = file_chunks(shape, start, (block, [], []), bands)
    for sizes, size, first, side in zip(chunks, shape, start, block, strict=True):
        assert sum(sizes) == size
        assert not ((first + np.cumsum(sizes[:-1])) % side).any()
    assert max(chunks[0]) * max(chunks[1]) <= max(2**21, block[0] * block[1])


def test_chunks_restart_at_each_source_of_a_mosaic():
    cols = file_chunks((100, 6000), (0, 0), ((512, 512), [0, 0], [0, 3000]), 4)[1]
    assert cols == (2048, 952, 2048, 952)


def test_mixed_resolutions_open_on_the_finest_grid_and_test_on_the_coarsest(tmp_path, caplog):
    coarse = noise(1, 20, 25)
    scene = open_scene(
        write(tmp_path / "swir.tif", coarse, transform=origin(20)),
        write(tmp_path / "red.tif", noise(1, seed=1)),
    )
    assert np.array_equal(scene["swir"], coarse[0].repeat(2, 0).repeat(2, 1))
    assert rsindep.independence_test(scene).pixels == 500
    assert "coarsest grid of the bands, with pixels of 20 m" in caplog.text
    assert rsindep.dependence_map(scene).rio.transform() == origin(20)


@pytest.mark.parametrize("coarsest", [False, True])
def test_each_block_of_each_resolution_is_decoded_once(tmp_path, monkeypatch, coarsest):
    monkeypatch.setattr("rsindep.geo.chunks.CHUNK_PIXELS", 512)
    bands = {step: noise(1, 96 // step, 120 // step, seed=step)[0] for step in (1, 2, 6)}
    paths = [
        write(tmp_path / f"{step}.tif", band, transform=origin(10 * step), nodata=0, **TILED)
        for step, band in bands.items()
    ]
    scene, blocks, read = parse_scene(paths, {}), [], FileSource._read

    def counted_read(source, numbers, window):
        spans = (range(span.start // 16, (span.stop + 15) // 16) for span in window)
        blocks.extend(itertools.product([source.path], *spans))
        return read(source, numbers, window)

    monkeypatch.setattr(FileSource, "_read", counted_read)
    found = dask.compute(*decoded_bands(scene.at_coarsest_resolution() if coarsest else scene))
    assert len(blocks) == len(set(blocks))
    for (step, band), values in zip(bands.items(), found, strict=True):
        repeated = band.repeat(step, 0).repeat(step, 1)
        assert np.array_equal(values, repeated[3::6, 3::6] if coarsest else repeated)


def test_files_are_aligned_on_their_common_area(tmp_path):
    values = noise(1)[0]
    upside_down = Affine(10, 0, 500_100, 0, 10, 3_999_700)
    scene = open_scene(
        write(tmp_path / "a.tif", values[:35]),
        write(tmp_path / "b.tif", values[5:, 3:], transform=origin(10, 500_030, 3_999_950)),
        write(tmp_path / "c.tif", values[29::-1, 10:], transform=upside_down),
    )
    assert scene.rio.bounds() == (500_100, 3_999_700, 500_500, 3_999_950)
    assert (values_of(scene) == values[5:30, 10:]).all()


def test_another_crs_agrees_with_gdal_for_any_chunks(tmp_path):
    first = write(tmp_path / "a.tif", noise(1))
    bounds = 500_000, 3_999_600, 500_500, 4_000_000
    transform, width, height = calculate_default_transform(UTM, "EPSG:32618", 25, 20, *bounds)
    values = noise(1, height, width)
    second = write(tmp_path / "b.tif", values, crs="EPSG:32618", transform=transform)
    scene = open_scene(first, second)
    expected = np.zeros(scene["b"].shape, "uint16")
    reproject(
        values[0],
        expected,
        transform,
        src_crs="EPSG:32618",
        dst_transform=scene.rio.transform(),
        dst_crs=UTM,
        resampling=Resampling.nearest,
    )
    assert np.mean(scene["b"].values == expected) > 0.99
    assert np.array_equal(open_scene(first, second, chunks=7)["b"], scene["b"])


def test_no_common_area_gives_both_extents(tmp_path):
    far = write(tmp_path / "b.tif", noise(), transform=origin(10, 600_000))
    with pytest.raises(InputError, match=r"b\.tif covers x 600000.*a\.tif x 500000"):
        open_scene(write(tmp_path / "a.tif", noise()), far)


GCPS = [GroundControlPoint(r, c, 10 + c / 100, 50 - r / 90) for r in (0, 40) for c in (0, 50)]


@pytest.mark.parametrize(
    "placing",
    [
        {"transform": origin() * Affine.rotation(25)},
        {"transform": Affine(10, 0, 500_000, 0, 10, 4_000_000)},
        {"transform": None, "gcps": GCPS, "crs": "EPSG:4326"},
        {"transform": None, "crs": None},
        {"transform": Affine(0.00027, 0, 10.123456789, 0, -0.00027, 50.1), "crs": "EPSG:4326"},
    ],
)
def test_outputs_keep_the_georeferencing(tmp_path, placing):
    path = write(tmp_path / "a.tif", noise(2), **placing)
    rsindep.dependence_map(open_scene(path)).rsindep.write_map(tmp_path / "out.tif")
    with rasterio.open(path) as source, rasterio.open(tmp_path / "out.tif") as output:
        assert (output.transform, output.crs) == (source.transform, source.crs)
        points = [[(p.row, p.col, p.x, p.y) for p in file.gcps[0]] for file in (source, output)]
        assert points[0] == points[1]
        assert output.gcps[1] == source.gcps[1]


def test_a_crop_of_a_rotated_scene_keeps_its_place(tmp_path):
    turned = origin() * Affine.rotation(25)
    scene = open_scene(write(tmp_path / "a.tif", noise(2), transform=turned))
    rsindep.dependence_map(scene.isel(y=slice(4, 30))).rsindep.write_map(tmp_path / "out.tif")
    with rasterio.open(tmp_path / "out.tif") as output:
        assert output.transform.almost_equals(turned * Affine.translation(0, 4))


def test_unusable_files_get_one_line_with_the_name_and_cause(tmp_path):
    whole = tmp_path / "whole.tif"
    rasterio.shutil.copy(write(tmp_path / "a.tif", noise(3, 600, 600)), whole, driver="COG")
    (tmp_path / "cut.tif").write_bytes(whole.read_bytes()[: whole.stat().st_size // 2])
    (tmp_path / "text.tif").write_text("not a raster")
    write(tmp_path / "one.tif", noise(1))
    write(tmp_path / "empty.tif", np.zeros((2, 9, 9), "uint8"), nodata=0)
    write(tmp_path / "complex.tif", noise(2).astype("complex64"))
    causes = {
        "cut": "truncated or damaged",
        "text": "not a raster",
        "one": "one band",
        "empty": "no valid pixel",
        "complex": "complex values",
        "absent": "No such file",
    }
    for name, cause in causes.items():
        with pytest.raises(InputError, match=rf"^[^\n]*{name}\.tif[^\n]*{cause}[^\n]*$"):
            rsindep.independence_test(open_scene(tmp_path / f"{name}.tif"))


def test_too_many_bands_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"1,001 bands.*limit is 1,000"):
        open_scene(write(tmp_path / "a.tif", np.ones((1001, 2, 2), "uint8")))


def test_a_data_array_made_from_a_scene_keeps_its_validity(tmp_path):
    values = noise()
    values[1, :5] = 0
    scene = open_scene(write(tmp_path / "a.tif", values, nodata=0, mask=values[0] > 100))
    assert np.array_equal(valid_mask(scene.to_dataarray("band")), valid_mask(scene))


NAMES = ["B1", "B2", "3", "near-ir", "a,b", "SCL"]


@pytest.mark.parametrize(
    ("choice", "expected"),
    [
        ("b2, 1", ["B2", "B1"]),
        ("4-2", ["near-ir", "3", "B2"]),
        ("B2-near-ir", ["B2", "3", "near-ir"]),
        ("^B1,-2,!near-ir", ["3", "a,b"]),
        ("a,b", ["a,b"]),
        ([6, "a,b"], ["SCL", "a,b"]),
        (np.int64(2), ["B2"]),
    ],
)
def test_choosing_bands(choice, expected):
    assert choose_bands(NAMES, choice, NAMES[:-1])[0] == expected


@pytest.mark.parametrize("choice", ["B9", "0", "7", "", "B1,^B1"])
def test_a_wrong_choice_of_bands(choice):
    with pytest.raises(InputError):
        choose_bands(NAMES, choice, NAMES)
