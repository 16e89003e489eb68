import itertools
import json
import resource
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
import rasterio
import rasterio.shutil
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from rasterio.control import GroundControlPoint
from rasterio.crs import CRS
from rasterio.transform import from_gcps

from rsindep.errors import OutputError
from rsindep.geo.grid import Grid
from rsindep.labels.colours import as_rgb
from rsindep.labels.legend import REJECT_NAME, Legend
from rsindep.labels.sidecar import LEGEND_TAG, legend_of_file
from rsindep.output.raster_writer import Output, open_writers

UTM = CRS.from_epsg(32632)
GRID = Grid(701, 903, Affine(10, 0, 5e5, 0, -10, 5e6), UTM)
WHOLE = (slice(0, 701), slice(0, 903))
LEGEND = Legend.from_names(["</F><b>&amp;", "=1+1", "лес"])
GCPS = tuple(GroundControlPoint(r, c, 9 * c + r, -9 * r, 0) for r in (0, 9) for c in (0, 9))


def class_file(path, legend=LEGEND, **options):
    return {path: Output(["class"], legend, **options)}


def write_map(path, legend=LEGEND, extra=(), **options):
    values = np.array([*legend.codes, *extra], legend.dtype)
    classes = np.random.default_rng(0).choice(values, (1, *GRID.shape))
    with open_writers(class_file(path, legend, **options), GRID, 2) as (writer,):
        writer.write(WHOLE, classes)
    return classes


def spans(cuts, size):
    return [slice(*ends) for ends in itertools.pairwise(sorted({0, *cuts, size}))]


@given(
    st.sets(st.integers(1, 700) | st.just(512), max_size=3),
    st.sets(st.integers(1, 902) | st.just(512), max_size=3),
    st.randoms(),
)
def test_windows_of_any_shape_in_any_order(tmp_path_factory, row_cuts, col_cuts, random):
    path = tmp_path_factory.getbasetemp() / "windows.tif"
    values = np.arange(2 * 701 * 903, dtype="float32").reshape(2, 701, 903)
    windows = list(itertools.product(spans(row_cuts, 701), spans(col_cuts, 903)))
    random.shuffle(windows)
    skipped = windows.pop()
    files = {path: Output(["a", "b"], cog=False)}
    with open_writers(files, GRID, 2, True) as (writer,), ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda window: writer.write(window, values[:, *window]), windows))
    values[:, *skipped] = np.nan
    with rasterio.open(path) as file:
        assert np.array_equal(file.read(), values, equal_nan=True)
        assert file.profile["tiled"] and np.isnan(file.nodata)


@pytest.mark.parametrize("codes", [(1, 2, 9), (0, 255), (0, 311, 523), (-4, 70000)])
def test_a_class_map_is_a_styled_cog(tmp_path, codes):
    legend = Legend.from_codes(codes)
    classes = write_map(tmp_path / "map.tif", legend)
    assert sorted(p.name for p in tmp_path.iterdir()) == ["map.tif", "map.tif.aux.xml"]
    assert REJECT_NAME not in (tmp_path / "map.tif.aux.xml").read_text()
    with rasterio.open(tmp_path / "map.tif") as file:
        assert file.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        assert np.array_equal(file.read(), classes)
        assert file.nodata == legend.nodata
        if legend.dtype != "int32":
            palette = file.colormap(1)
            assert [palette[code][:3] for code in codes] == list(map(as_rgb, legend.colours))
    with rasterio.open(tmp_path / "map.tif", overview_level=0) as overview:
        assert set(np.unique(overview.read())) == set(codes)


def test_names_stay_text_in_the_tag_and_in_the_attribute_table(tmp_path):
    write_map(tmp_path / "map.tif", extra=[LEGEND.reject_code])
    assert legend_of_file(tmp_path / "map.tif") == LEGEND
    rasterio.shutil.copy(tmp_path / "map.tif", tmp_path / "map.vrt", driver="VRT")
    text = (tmp_path / "map.vrt").read_text(encoding="utf-8")
    (tmp_path / "map.vrt").write_text(text.replace(LEGEND_TAG, "OTHER"), encoding="utf-8")
    from_table = legend_of_file(tmp_path / "map.vrt")
    assert from_table.names == (*LEGEND.names, REJECT_NAME)
    assert from_table.colours[:3] == LEGEND.colours


@pytest.mark.skipif(not shutil.which("gdalinfo"), reason="gdalinfo is not installed")
def test_gdalinfo_shows_names_and_colours(tmp_path):
    write_map(tmp_path / "map.tif")
    info = json.loads(subprocess.check_output(["gdalinfo", "-json", tmp_path / "map.tif"]))
    band = info["bands"][0]
    assert band["categories"] == ["", *LEGEND.names]
    assert tuple(band["colorTable"]["entries"][3]) == (*as_rgb(LEGEND.colours[2]), 255)
    table = band.get("rat") or info["rat"]
    assert table["row"][2]["f"] == [3, "лес", *as_rgb(LEGEND.colours[2]), 255]


def test_float_overviews_are_averages_and_no_band_is_alpha(tmp_path):
    grid = Grid(600, 600, GRID.transform, UTM)
    board = np.indices((4, 600, 600)).sum(axis=0) % 2
    names = ["<a>", "b&amp;", "лес", "d"]
    with open_writers({tmp_path / "a.tif": Output(names, tags={"by": "x"})}, grid) as (writer,):
        writer.write(grid.whole, board)
    with rasterio.open(tmp_path / "a.tif", overview_level=0) as overview:
        assert (overview.read() == 0.5).all()
    with rasterio.open(tmp_path / "a.tif") as file:
        assert file.descriptions == tuple(names) and file.tags()["by"] == "x"
        assert rasterio.enums.ColorInterp.alpha not in file.colorinterp


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
@pytest.mark.parametrize("cog", [True, False])
@pytest.mark.parametrize(
    "grid",
    [
        Grid(9, 7, Affine(8, 6, 100, 6, -8, 200), UTM),
        Grid(9, 7, Affine(10, 0, 100, 0, 10, 200), UTM),
        Grid(9, 7, Affine(10, 0, 100, 0, -10, 200)),
        Grid(9, 7, Affine.identity()),
        Grid(9, 7, from_gcps(GCPS), UTM, GCPS),
    ],
    ids=["rotated", "south-up", "no CRS", "none", "GCPs"],
)
def test_georeferencing_is_kept(tmp_path, grid, cog):
    with open_writers(class_file(tmp_path / "map.tif", cog=cog), grid, 1) as (writer,):
        writer.write((slice(0, 9), slice(0, 7)), np.ones((1, 9, 7), "uint8"))
    with rasterio.open(tmp_path / "map.tif") as file:
        kept = Grid.of_file(file)
    assert (kept.transform, kept.crs, len(kept.gcps)) == (grid.transform, grid.crs, len(grid.gcps))


def test_stale_sidecars_go_with_the_old_file(tmp_path):
    for suffix in ("", ".aux.xml", ".ovr", ".msk"):
        (tmp_path / f"out.tif{suffix}").write_text("old")
    with open_writers({tmp_path / "out.tif": Output(["a"])}, GRID, 1, True):
        pass
    assert [path.name for path in tmp_path.iterdir()] == ["out.tif"]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_an_interrupted_run_leaves_the_old_files(tmp_path):
    write_map(tmp_path / "map.tif")
    before = contents(tmp_path)
    files = class_file(tmp_path / "map.tif") | class_file(tmp_path / "new.tif")
    with pytest.raises(KeyboardInterrupt), open_writers(files, GRID, 1) as writers:
        writers[0].write(WHOLE, np.ones((1, *GRID.shape), "uint8"))
        raise KeyboardInterrupt
    assert contents(tmp_path) == before


def test_an_output_that_cannot_fit_fails_before_the_work(tmp_path):
    vast = Grid(10**9, 10**9, GRID.transform, UTM)
    with pytest.raises(OutputError, match="MB free"):
        open_writers(class_file(tmp_path / "map.tif"), vast, 1).__enter__()
    assert contents(tmp_path) == {}


@contextmanager
def file_size_limit(size):
    old = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, old[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, old)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("share", [0.01, 0.5, 0.85, 0.95, 0.99999])
def test_a_full_disk_at_any_stage_leaves_the_old_files(tmp_path, share, threads):
    # Noise does not compress, so the COG outgrows the draft and the later limits hit the copy.
    grid = Grid(1024, 1024, GRID.transform, UTM)
    noise = np.random.default_rng(0).integers(0, 256, (1, 1024, 1024), "uint8")
    every_byte = Legend.from_codes(range(1, 255))
    files = class_file(tmp_path / "map.tif") | class_file(tmp_path / "noise.tif", every_byte)

    def write(code):
        with open_writers(files, grid, threads, True) as writers:
            for writer, block in zip(writers, (np.full_like(noise, code), noise), strict=True):
                writer.write((slice(0, 1024), slice(0, 1024)), block)

    write(1)
    before = contents(tmp_path)
    limit = int(share * len(before["noise.tif"]))
    with pytest.raises(OutputError, match="cannot write"), file_size_limit(limit):
        write(2)
    assert contents(tmp_path) == before


def test_of_two_runs_to_one_output_the_second_to_finish_fails(tmp_path):
    files = class_file(tmp_path / "other.tif") | class_file(tmp_path / "map.tif")
    with pytest.raises(OutputError, match="--overwrite"), open_writers(files, GRID, 1, False):
        classes = write_map(tmp_path / "map.tif")
    assert set(contents(tmp_path)) == {"map.tif", "map.tif.aux.xml"}
    with rasterio.open(tmp_path / "map.tif") as file:
        assert np.array_equal(file.read(), classes)
