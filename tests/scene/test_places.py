"""Tiles, other CRSs and other longitude conventions land in the right place."""

import numpy as np
import pytest
import rasterio
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from pyproj import Transformer
from rasterio.control import GroundControlPoint
from rasterio.rpc import RPC
from rasterio.transform import GCPTransformer, RPCTransformer
from rasterio.warp import transform

import rsindep
from rsindep import InputError, decode_scene, open_scene
from tests.rasters import UTM, noise, origin, valid_mask, write

NAMES = ["red", "nir"]


def tile(path, values, top, left, names=NAMES, **profile):
    return write(path, values, names, transform=origin() * Affine.translation(left, top), **profile)


@given(st.integers(10, 30), st.integers(15, 35), st.integers(0, 4), st.permutations(range(4)))
def test_tiles_in_any_order_are_one_scene(tmp_path_factory, row, col, overlap, order):
    folder, values, paths = tmp_path_factory.mktemp("tiles"), noise(2), []
    for top, bottom in (0, row + overlap), (row, 40):
        for left, right in (0, col + overlap), (col, 50):
            paths.append(
                tile(folder / f"{len(paths)}.tif", values[:, top:bottom, left:right], top, left)
            )
    scene = open_scene([paths[at] for at in order], chunks=(17, 19))
    assert (list(scene), scene.rio.transform()) == (NAMES, origin())
    assert np.array_equal(scene.to_dataarray(), values)


def test_each_tile_keeps_its_scaling_and_fills_the_others_gaps(tmp_path):
    values = noise(2)
    west, east = values[:, :, :30].copy(), values[:, 5:, 22:] + 7
    west[:, :, 26:] = 0
    offsets = {"offsets": [-7] * 2}
    paths = (
        tile(tmp_path / "w.tif", west, 0, 0, nodata=0),
        tile(tmp_path / "e.tif", east, 5, 22, settings=offsets),
    )
    expected = values.astype(float)
    expected[:, :5, 26:] = np.nan
    np.testing.assert_array_equal(open_scene(paths).to_dataarray(), expected)


def test_band_files_of_two_tiles_join_beside_a_layer_over_both(tmp_path):
    values = noise(3)
    files = [
        tile(tmp_path / f"{side}_{name}.tif", values[at, :, left : left + 25], 0, left, ())
        for side, left, at, name in (
            ("w", 0, 0, "red"),
            ("w", 0, 1, "nir"),
            ("e", 25, 1, "nir"),
            ("e", 25, 0, "red"),
        )
    ]
    assert np.array_equal(
        open_scene(*files, write(tmp_path / "dem.tif", values[2])).to_dataarray(), values
    )


def test_tiles_of_two_zones_are_one_scene(tmp_path):
    (x,), (y,) = transform(UTM, "EPSG:32618", [779_500], [4_000_000])
    west = write(tmp_path / "w.tif", noise(2), NAMES, transform=origin(10, 779_000))
    east = write(tmp_path / "e.tif", noise(2), NAMES, transform=origin(10, x, y), crs="EPSG:32618")
    assert valid_mask([west, east]).sum() == pytest.approx(4000, rel=0.04)


def test_tiles_join_whatever_their_types_descriptions_and_order_of_bands(tmp_path):
    values = noise(2)
    tiles = [
        tile(tmp_path / "edge.tif", values[:, :, :2], 0, 0),
        tile(tmp_path / "floats.tif", values[:, :, :25].astype("float32")[:, :, 2:], 0, 2),
        tile(tmp_path / "turned.tif", values[::-1, :, 20:40], 0, 20, NAMES[::-1]),
        tile(tmp_path / "bare.tif", values[:, :, 40:], 0, 40, ()),
    ]
    assert np.array_equal(open_scene(tiles).to_dataarray(), values)


def test_dates_of_two_paths_pair_up_in_order(tmp_path):
    values = noise(2)
    names = ("190027_20230629", "190027_20230715", "189027_20230708", "189027_20230724")
    files = [
        tile(
            tmp_path / f"ndvi_{name}.tif",
            values[at % 2, :, at // 2 * 25 :][:, :25],
            0,
            at // 2 * 25,
            (),
        )
        for at, name in enumerate(names)
    ]
    assert np.array_equal(open_scene(files).to_dataarray(), values)


def test_a_band_of_only_one_tile_is_left_out(tmp_path, caplog):
    values, names = noise(3), ("red", "nir", "green")
    files = [
        tile(tmp_path / f"{side}_{names[at]}.tif", values[at, :, left : left + 25], 0, left, ())
        for side, left, bands in (("w", 0, (0, 1)), ("e", 25, (2, 1, 0)))
        for at in bands
    ]
    assert np.array_equal(decode_scene(files).to_dataarray(), values[:2])
    assert "in only some tiles: e_green" in caplog.text
    assert "Joined as tiles of one scene: w_red, e_red" in caplog.text


def test_two_quantities_are_no_tiles_and_the_advice_works(tmp_path, caplog):
    ndvi = tile(tmp_path / "ndvi.tif", noise(1) / 250, 0, 0, ())
    dem = tile(tmp_path / "dem.tif", noise(1) + 400.0, 0, 30, ())
    with pytest.raises(InputError, match="a=FILE b=FILE"):
        open_scene(ndvi, dem)
    assert list(open_scene(f"a={ndvi}", f"b={dem}")) == ["a", "b"]
    assert "40% of the smallest" in caplog.text


def test_a_tile_of_nothing_but_fill_is_fill(tmp_path):
    values = noise(2, 40, 100)
    values[:, :, 40:] = 0
    tiles = [
        tile(tmp_path / f"{left}.tif", values[:, :, left : left + 50], 0, left) for left in (0, 50)
    ]
    assert np.array_equal(valid_mask(tiles), values[0] > 0)


@pytest.mark.parametrize(("west", "count", "width"), [(-180, 2, 180), (-180, 4, 90), (160, 2, 20)])
def test_tiles_round_the_world_and_across_180_degrees(tmp_path, west, count, width):
    values = noise(1, 20, count * width)
    tiles = [
        write(
            tmp_path / f"{at}.tif",
            part,
            transform=origin(1, (west + at * width + 180) % 360 - 180, 10),
            crs="EPSG:4326",
        )
        for at, part in enumerate(np.split(values, count, axis=2))
    ]
    scene = open_scene(tiles)
    assert scene.rio.transform() == origin(1, west, 10)
    assert np.array_equal(scene.to_dataarray(), values)


def world(path, west):
    """Each cell of a tenth of a degree holds its longitude's tenths, from 0 to 3599."""
    tenths = np.tile((np.arange(3600) + 10 * west) % 3600, (18, 1)).astype("uint16")
    return write(
        path, tenths, transform=Affine(0.1, 0, west, 0, -10, 90), crs="EPSG:4326", nodata=9999
    )


@pytest.mark.parametrize("west", [-180, 0])
@pytest.mark.parametrize(
    ("crs", "lon", "lat"),
    [
        (32617, -81, 36),
        (32760, 180, -17),
        (32631, 0, 51),
        (4326, 180, 5),
        (4326, 0, 5),
        (4326, 280, 5),
    ],
)
def test_a_world_wide_layer_is_put_on_the_scenes_grid(tmp_path, west, crs, lon, lat):
    (x,), (y,) = transform("EPSG:4326", f"EPSG:{crs}", [lon], [lat])
    side = 0.011 if crs == 4326 else 1000
    grid = origin(side, x - 25 * side, y)
    path = write(tmp_path / "a.tif", noise(1), transform=grid, crs=f"EPSG:{crs}")
    for files in (path, world(tmp_path / "world.tif", west)), (tmp_path / "world.tif", path):
        scene = open_scene(files, chunks=23)
        assert (scene.rio.transform(), scene.rio.shape) == (grid, (40, 50))
        places = (axis.ravel() for axis in np.meshgrid(scene.x, scene.y))
        expected = (
            np.floor(np.multiply(transform(f"EPSG:{crs}", "EPSG:4326", *places)[0], 10)) % 3600
        )
        assert np.mean(scene["world"].values.ravel() == expected) > 0.995


@pytest.mark.parametrize("west", [179.75, -180.25])
@pytest.mark.parametrize(
    "area", [(179.9, 0, -179.9, 5), (179.9, 0, 180.1, 5), (-180.1, 0, -179.9, 5)]
)
def test_bounds_across_180_degrees(tmp_path, west, area):
    path = write(tmp_path / "a.tif", noise(1), transform=origin(0.01, west, 1), crs="EPSG:4326")
    assert np.array_equal(open_scene(path, aoi=area)["a"], noise(1)[0, :, 15:35])


def bent(col, row):
    return 500_000 + 10 * col + 0.2 * (row - 20) ** 2, 4_000_000 - 10 * row


def rpcs():
    one, lon, lat = np.eye(20)[:3]
    sample = lon + 0.3 * np.eye(20)[8]  # bent with the square of the latitude
    return RPC(
        0,
        100,
        36.143,
        0.0015,
        list(one),
        list(-lat),
        20,
        20,
        -80.997,
        0.002,
        list(one),
        list(sample),
        25,
        25,
    )


@pytest.mark.parametrize("kind", ["gcps", "rpcs"])
def test_a_raster_beside_a_bent_scene_is_placed_by_gdals_transformer(tmp_path, kind):
    points = [
        GroundControlPoint(r, c, *bent(c, r)) for r in range(0, 41, 10) for c in range(0, 51, 10)
    ]
    placing = {"gcps": points} if kind == "gcps" else {"rpcs": rpcs(), "crs": None}
    path = write(tmp_path / "a.tif", noise(2), transform=None, **placing)
    eastings = np.tile(np.arange(200, dtype="float32") * 10 + 499_505, (200, 1))
    scene = open_scene(
        path, write(tmp_path / "x.tif", eastings, transform=origin(10, 499_500, 4_000_800))
    )
    with GCPTransformer(points) if kind == "gcps" else RPCTransformer(rpcs()) as transformer:
        x, y = transformer.xy(*np.indices((40, 50)).reshape(2, -1))
    x = x if kind == "gcps" else transform("EPSG:4326", UTM, x, y)[0]
    assert scene["x_2"].shape == (40, 50)
    assert np.abs(scene["x_2"].values.ravel() - x).max() < 20


def test_a_crop_of_a_scene_keeps_its_rpcs(tmp_path):
    path = write(tmp_path / "a.tif", noise(2), transform=None, crs=None, rpcs=rpcs())
    open_scene(path).isel(y=slice(5, None), x=slice(7, None)).rsindep.write_map(tmp_path / "b.tif")
    with (
        rasterio.open(tmp_path / "b.tif") as file,
        RPCTransformer(file.rpcs) as cropped,
        RPCTransformer(rpcs()) as whole,
    ):
        assert cropped.xy(3, 4) == pytest.approx(whole.xy(8, 11), abs=1e-7)


def test_a_paletted_picture_is_refused_and_the_advice_works(tmp_path):
    indices = (np.arange(50) // 25 * 100 + noise(1)[0] % 9).astype("uint8")
    path = write(tmp_path / "a.tif", indices)
    with rasterio.open(path, "r+") as file:
        file.write_colormap(1, {n: (n, 255 - n, n % 7) for n in range(256)})
    labels = write(tmp_path / "l.tif", 1 + indices // 100)
    with pytest.raises(InputError, match=r"palette.*'vrt://FILE\?expand=rgb'"):
        rsindep.train(open_scene(path), labels)
    assert len(rsindep.train(f"vrt://{path}?expand=rgb", labels, kernel="class").bands) == 3


def test_saturated_infrared_tagged_as_alpha_is_a_band_and_a_soft_edge_is_not(tmp_path):
    values = noise(4, dtype="uint8")
    values[3] = np.minimum(values[3].astype(int) * 2.2, 255)
    assert len(open_scene(write(tmp_path / "a.tif", values))) == 4
    values[3] = np.clip(np.arange(2000).reshape(50, 40).T - 400, 0, 255)
    assert len(open_scene(write(tmp_path / "b.tif", values))) == 3


def test_a_band_is_left_out_only_if_it_is_nodata_everywhere(tmp_path, caplog):
    values = noise(4)
    values[1:3] = 0
    values[2, 0, 0] = 5
    path = write(tmp_path / "a.tif", values, nodata=0)
    for scene in path, open_scene(path):
        assert list(decode_scene(scene)) == ["band_1", "band_3", "band_4"]
    assert "nodata everywhere: band_2." in caplog.text


@pytest.mark.parametrize(
    ("crs", "transform"),
    [
        ("EPSG:4326", Affine(1, 0, 0, 0, -1, 90)),
        ("EPSG:4326", Affine(1, 0, -180, 0, -1, 90)),
        ("EPSG:6933", Affine(96_487, 0, -17_367_660, 0, -81_581, 7_342_290)),
    ],
)
@pytest.mark.parametrize("west", [-450_000, -301_000])
def test_a_world_layer_beside_a_scene_around_the_pole(tmp_path, crs, transform, west):
    polar = {"crs": "EPSG:3413", "transform": Affine(3000, 0, west, 0, -3000, 450_000)}
    rows, cols = np.indices((180, 360), "float32")
    files = {
        "ice": write(tmp_path / "a.tif", noise(1, 300, 300), nodata=0, **polar),
        "col": write(tmp_path / "b.tif", cols, crs=crs, transform=transform, nodata=-1),
        "row": write(tmp_path / "c.tif", rows, crs=crs, transform=transform, nodata=-1),
    }
    scene = open_scene(files, chunks=100).compute()
    assert scene["ice"].shape == (300, 300)
    to_world = Transformer.from_crs(polar["crs"], crs, always_xy=True)
    col, row = ~transform * to_world.transform(*np.meshgrid(scene.x, scene.y))
    assert np.abs((scene["col"].values + 0.5 - col + 180) % 360 - 180).max() < 0.55
    assert np.abs(scene["row"].values + 0.5 - row).max() < 0.55
    assert open_scene(files, chunks=-1).compute().equals(scene)
