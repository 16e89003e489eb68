"""Labels as they come: layers, archives, encodings, URLs, and places across 180 degrees."""

import re
import threading
import traceback
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj
import pytest
import rasterio
import shapely
from affine import Affine
from rasterio.crs import CRS
from rasterio.features import rasterize
from rasterio.rpc import RPC
from rasterio.transform import RPCTransformer

from rsindep.errors import InputError
from rsindep.geo.grid import Grid
from rsindep.labels.reading import read_labels
from tests.label_fixtures import GRID, centres, frame_of, write_raster
from tests.labels.test_labels import EXPECTED, PIXELS, POINTS, classes_of, listed

DEGREES = CRS.from_epsg(4326)


def advice_for(source):
    with pytest.raises(InputError) as caught:
        read_labels(source, GRID)
    return str(caught.value).rpartition("as in ")[2]


def zipped(path, **folders):
    with zipfile.ZipFile(path, "w") as archive:
        for folder, frame in folders.items():
            frame.to_file(path.parent / "t.shp")
            for part in path.parent.glob("t.*"):
                archive.write(part, f"{folder}/{part.name}")
                archive.writestr(f"__MACOSX/{folder}/._{part.name}", "resource fork")
    return path


@pytest.mark.parametrize(
    ("name", "driver"),
    [("a.gdb", "OpenFileGDB"), ("a.sqlite", "SQLite"), ("a:b", "ESRI Shapefile")],
)
def test_the_advice_on_layers_works_for_any_format(tmp_path, name, driver):
    for layer, frame in ("first", POINTS[:1]), ("second", POINTS[1:]):
        frame.to_file(tmp_path / name, driver=driver, layer=layer, append=layer == "second")
    assert listed(read_labels(advice_for(tmp_path / name), GRID)) in (EXPECTED[:1], EXPECTED[1:])
    assert listed(read_labels(f"{tmp_path / name}:first, second", GRID)) == EXPECTED
    assert listed(read_labels(f"{tmp_path / name}|layername=second", GRID)) == EXPECTED[1:]


def test_shapefiles_zipped_in_folders(tmp_path):
    assert listed(read_labels(zipped(tmp_path / "a.zip", training=POINTS), GRID)) == EXPECTED
    both = zipped(tmp_path / "b.zip", check=POINTS[:1], training=POINTS[1:])
    assert listed(read_labels(advice_for(both), GRID)) == EXPECTED[:1]


@pytest.mark.parametrize("crs", [4326, 32632])
def test_a_table_with_a_geojson_column(tmp_path, crs):
    member = '{"crs":{"type":"name","properties":{"name":"EPSG:32632"}},' if crs != 4326 else "{"
    shapes = [member + text[1:] for text in shapely.to_geojson(POINTS.to_crs(crs).geometry)]
    table = pd.DataFrame({"system:index": list("abc"), "kind": POINTS.label, ".geo": shapes})
    table.to_csv(tmp_path / "a.csv", index=False)
    assert listed(read_labels(tmp_path / "a.csv", GRID)) == EXPECTED


def saved_as(path, encoding, frame=POINTS):
    if path.suffix == ".csv":
        frame.to_csv(path, encoding=encoding, index=False)
    else:
        frame.to_file(path, encoding=encoding)
        path.with_suffix(".cpg").unlink()
    return path


@pytest.mark.parametrize("name", ["a.shp", "a.csv"])
def test_text_is_utf8_unless_an_encoding_is_named(tmp_path, name):
    assert listed(read_labels(saved_as(tmp_path / name, "UTF-8"), GRID)) == EXPECTED
    for encoding, spelled in ("CP1251", "Windows_1251"), ("KOI8-R", "koi8_r"), ("SJIS", "sjis"):
        path = saved_as(tmp_path / name, encoding)
        assert advice_for(path).startswith("--labels-encoding")
        assert listed(read_labels(path, GRID, encoding=spelled)) == EXPECTED
    path = saved_as(tmp_path / name, "CP1252", POINTS.assign(label="forêt"))
    assert read_labels(path, GRID, encoding=advice_for(path).split()[1]).legend.names == ("forêt",)
    with pytest.raises(InputError, match="'russian' is not an encoding"):
        read_labels(path, GRID, encoding="russian")


def test_a_declared_encoding_needs_no_option(tmp_path):
    POINTS.to_file(tmp_path / "a.shp", encoding="CP1251")
    assert listed(read_labels(tmp_path / "a.shp", GRID)) == EXPECTED


@pytest.mark.parametrize(
    "codes", [["011", "11", "12"], ["1.1", "1.10", "2.1"], ["1", "1.1", "1.1.1"]]
)
def test_text_codes_stay_apart(codes):
    legend, targets = classes_of(codes)
    assert [legend.names[index] for index in targets] == codes


def test_padded_codes_are_numbers_and_measurements_are_no_classes():
    assert classes_of(["01", "07", "12", "12.0"])[0].codes == (1, 7, 12)
    with pytest.raises(InputError, match="use regress"):
        classes_of([f"{n}.5" for n in range(30)])


def test_merged_spellings_are_listed(caplog):
    classes_of(["Forest", "forest", "forest", "water"])
    assert "'forest' = 'Forest'." in caplog.text


@pytest.mark.parametrize(("name", "first"), [("a.gpkg", "fid 1"), ("a.csv", "row 2")])
def test_skipped_features_are_listed_as_their_file_numbers_them(tmp_path, caplog, name, first):
    frame = frame_of(centres((-9, 0), (1, 1)), label=["a", "b"])
    saved_as(tmp_path / name, "UTF-8", frame) if "csv" in name else frame.to_file(tmp_path / name)
    read_labels(tmp_path / name, GRID)
    assert re.search(f"1 feature outside the scene in .*: {first}.$", caplog.text.strip())


class Unreliable(SimpleHTTPRequestHandler):
    """Fails once, if a file named "busy" is there."""

    def do_GET(self):
        if (busy := Path(self.directory, "busy")).exists():
            busy.unlink()
            self.send_error(503)
        else:
            super().do_GET()


@pytest.fixture
def served(tmp_path):
    handler = partial(Unreliable, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://me:{'sesame'}@127.0.0.1:{server.server_port}/{{}}?sig={'sesame'}:1"
        server.shutdown()


def test_credentials_in_a_url_are_never_shown(tmp_path, served, caplog):
    frame_of(centres((-9, 0), (1, 1)), label=["a", "b"]).to_file(tmp_path / "a.geojson")
    labels = read_labels(served.format("a.geojson"), GRID)
    assert listed(labels) == [(1, 1, "b")] and "outside" in caplog.text
    shown = [labels.name, caplog.text]
    for name, field in ("a.geojson", "kind"), ("absent.gpkg", None), ("a.csv", None):
        with pytest.raises(InputError, match=name) as caught:
            read_labels(served.format(name), GRID, field=field)
        shown += traceback.format_exception(caught.value)
    assert "sesame" not in "".join(shown)


def test_a_server_that_fails_once_is_asked_again(tmp_path, served):
    POINTS.to_file(tmp_path / "a.geojson")
    (tmp_path / "busy").touch()
    assert listed(read_labels(served.format("a.geojson"), GRID)) == EXPECTED
    assert not (tmp_path / "busy").exists()


def burnt(frame, grid):
    labels = read_labels(frame, grid)
    return rasterize(zip(labels.shapes, labels.targets + 1, strict=True), grid.shape)


def near_180(code):
    x, y = pyproj.Transformer.from_crs(4326, code, always_xy=True).transform(180, -17)
    step = 0.001 if code == 4326 else 100
    return Grid(40, 50, Affine(step, 0, x - 25 * step, 0, -step, y), CRS.from_epsg(code))


NOTCHED = shapely.Polygon([(10, 2), (40, 2), (40, 9), (30, 9), (30, 5), (20, 5), (20, 9), (10, 9)])
AROUND = [NOTCHED, shapely.box(2, 20, 9, 25), shapely.box(30, 20, 45, 30), *centres((35, 48))]


@pytest.mark.parametrize("labels_crs", [4326, 32760, 3857])
@pytest.mark.parametrize(
    "grid",
    [
        *map(near_180, (4326, 32760, 32701, 3857)),
        Grid(40, 50, Affine(0.001, 0, -180.025, 0, -0.001, -17), DEGREES),
    ],
    ids=["degrees", "zone 60", "zone 1", "Mercator", "past -180"],
)
def test_shapes_across_180_degrees(grid, labels_crs, caplog):
    frame = frame_of(AROUND, grid, label=[1, 2, 3, 4]).to_crs(32760).to_crs(labels_crs)
    expected = rasterize(zip(AROUND, [1, 2, 3, 4], strict=True), grid.shape)
    assert np.array_equal(burnt(frame, grid), expected)
    assert "Repaired" not in caplog.text


@pytest.mark.parametrize("west", [0, -180])
@pytest.mark.parametrize(
    ("box", "columns"), [((-20, 20), 4), ((160, 200), 4), ((170, -170), 2), ((-180, 180), 36)]
)
def test_shapes_at_both_ends_of_a_world_wide_grid(west, box, columns):
    grid = Grid(18, 36, Affine(10, 0, west, 0, -10, 90), DEGREES)
    frame = gpd.GeoDataFrame(
        {"label": [1]}, geometry=[shapely.box(box[0], 0, box[1], 10)], crs=4326
    )
    longitudes = west + 5 + 10 * np.flatnonzero(burnt(frame, grid).sum(axis=0))
    assert sorted((longitudes - box[0]) % 360) == list(range(5, 10 * columns, 10))


def test_a_continent_in_degrees_beside_a_small_scene():
    latitude = frame_of(centres((19.5, 25))).to_crs(4326).geometry.y[0]
    shapes = [shapely.box(-170, latitude, 170, 85), shapely.box(-120, -60, -30, 10)]
    image = burnt(gpd.GeoDataFrame({"label": [1, 2]}, geometry=shapes, crs=4326), GRID)
    assert (image[:20] == 1).all() and not image[20:].any()


def test_labels_on_a_scene_placed_by_rpcs(tmp_path):
    one, lon, lat, _, lon_lat = np.eye(20)[:5]
    line, sample = (0.2 * lon_lat - lat).tolist(), (lon + 0.2 * lon_lat).tolist()
    rpcs = RPC(0, 100, 45, 0.01, one.tolist(), line, 20, 20, 9, 0.01, one.tolist(), sample, 25, 25)
    path = tmp_path / "a.tif"
    write_raster(path, np.ones((40, 50), "uint8"), Grid(40, 50, Affine.identity(), rpcs=rpcs))
    with rasterio.open(path) as file, RPCTransformer(rpcs) as transformer:
        grid, (x, y) = Grid.of_file(file), transformer.xy(*np.transpose(PIXELS))
    frame = POINTS.set_geometry(shapely.points(x, y), crs=4326)
    assert listed(read_labels(frame.to_crs(32632), grid)) == EXPECTED
