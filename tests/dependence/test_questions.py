"""Given bands, direct links, classes, scales, points, the sphere and cubes, on whole scenes."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import xarray as xr
from scipy import stats

from benchmarks import conditional_scenes
from benchmarks import null_scenes as scenes
from rsindep import InputError, as_record, independence_test
from rsindep.report.records import summarise
from tests.rasters import UTM, in_memory, noise, origin, write
from tests.shared_data import SAMPLE, SHARED, needs_shared_data

FIGURES = ["mutual_information", "mutual_information_low", "p_value", "rho1", "pixels"]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def assert_same(result, expected, names=FIGURES):
    for name in names:
        np.testing.assert_allclose(result[name], expected[name], 1e-9, err_msg=name)


def test_a_common_cause_explains_a_pair_away(rng):
    z, u, v = scenes.fields(rng, 1, 3)
    scene = in_memory(a=z**2 + u, b=np.abs(z) + v, z=np.where(z < 2, z, np.nan))
    assert independence_test(scene, bands="a,b").dependent.item()
    given = independence_test(scene, given="z")
    assert (given.pair.item(), given.dependent.item()) == ("a,b", False)
    assert given.pixels.item() == np.sum(z < 2)
    assert given.mutual_information_high.item() < 0.03
    assert_same(independence_test(scene.chunk(19), bands="a,b", given=[3]), given)
    assert "given z" in summarise(given).findings[0]


def test_the_direct_links_of_a_chain(rng):
    scene = in_memory(*conditional_scenes.network(rng, conditional_scenes.CHAIN))
    result = independence_test(scene, direct=True)
    assert result.pair[result.direct].values.tolist() == ["b1,b2", "b2,b3", "b3,b4", "b4,b5"]
    stated = independence_test(scene, bands="1-3", given="b2", direct=True)
    assert stated.direct.values.tolist() == [True, False, True]
    plain = independence_test(scene, bands="1,2")
    assert_same(stated.isel(pair=[0]), plain)


def test_an_index_determines_its_operands(rng):
    red, nir, dem = 9 + scenes.fields(rng, 1, 3)
    result = independence_test(
        in_memory(red=red, nir=nir, dem=dem + red), index="ndvi=nir,red", direct=True
    )
    assert result.reason.sel(pair="red,dem").item() == "the given bands determine a band"


def test_one_stray_text_does_not_turn_measurements_into_classes():
    points = gpd.read_file(SAMPLE / "reference.gpkg")
    points["zinc"] = ["<0.1", *map(str, points.code[1:] / 7)]
    points["site"] = [f"site {at // 2}" for at in range(len(points) // 2)] + ["other"] * 500
    with pytest.raises(InputError, match=r"<0\.1"):
        independence_test(SAMPLE / "raleigh.tif", points=points, field="zinc")
    with pytest.raises(InputError, match="too many to test"):
        independence_test(SAMPLE / "raleigh.tif", points=points[:500:2], field="site")


def test_renumbering_a_categorical_band_changes_nothing(rng):
    a, b, c = scenes.mixed(scenes.fields(rng, 2, 3), 0.7)
    codes = np.digitize(a, [-1, -0.3, 0.4, 1])
    for given in None, "c":
        first, second = (
            independence_test(in_memory(cover=x, b=b, c=c), categorical="cover", given=given)
            for x in (codes, np.array([90, 11, 42, 5, 71])[codes])
        )
        assert_same(first, second)
        assert first.dependent[0] and np.isnan(first.pearson_r[0])


def test_a_palette_and_text_mark_classes(rng, tmp_path):
    a, b = scenes.mixed(scenes.fields(rng), 0.7)
    codes = np.digitize(a, [-1, 0, 1]).astype("uint8") + 1
    with rasterio.open(write(tmp_path / "cover.tif", codes), "r+") as file:
        file.write_colormap(1, {code: (60 * code, 0, 0, 255) for code in range(1, 5)})
    result = independence_test([tmp_path / "cover.tif", write(tmp_path / "b.tif", b)])
    assert_same(result, independence_test(in_memory(codes, b), categorical=1))
    table = pd.DataFrame({"cover": np.array([None, *"wxyz"])[codes.ravel() % 5], "b": b.ravel()})
    table.loc[:9, "cover"] = None
    result = independence_test(table)
    assert (result.pixels.item(), result.dependent.item()) == (4086, True)
    assert sorted(as_record(result)["categorical"]["cover"].values()) == [*"wxyz"]


@pytest.mark.parametrize("size", [128, 600])
def test_scales_tell_shared_detail_from_unrelated_regions(rng, size):
    scene = in_memory(*(3 * scenes.fields(rng, 4, size=size) + scenes.noise(rng, 1, size)))
    result = independence_test(scene, scales=True).isel(pair=0)
    assert result.scale.values.tolist() == [2**k for k in range((size // 8).bit_length())]
    assert result.scale_pearson_r.sel(scale=1) > 0.95
    assert result.scale_p_value.sel(scale=1) <= 0.01
    assert result.scale_mutual_information.sel(scale=8) < 0.02
    chunked = independence_test(scene.chunk(y=77, x=51), scales=True).isel(pair=0)
    assert_same(chunked, result, ["scale_mutual_information", "scale_p_value"])


def test_detail_is_found_under_trends_on_a_thinned_scene(rng, monkeypatch):
    monkeypatch.setattr("rsindep.geo.chunks.CHUNK_PIXELS", 12_000)
    scene = in_memory(*(300 * scenes.fields(rng, 20, size=600) + scenes.noise(rng, 1, 600)))
    result = independence_test(scene)
    assert result.p_value.item() == 0.005
    assert result.mutual_information.item() < 0.05
    assert_same(independence_test(scene.chunk(y=77, x=131)), result)


def test_a_global_grid_is_weighed_by_area(rng):
    latitudes, longitudes = np.arange(-89.5, 90), np.arange(0.5, 360)
    a, b = rng.normal(size=(2, 180, 360))
    b = np.where(np.abs(latitudes)[:, None] > 60, a, b)
    cube = xr.DataArray([a, b], {"lat": latitudes, "lon": longitudes}, ("band", "lat", "lon"))
    result = independence_test(cube.rio.write_crs(4326))
    assert result.pearson_r.item() == pytest.approx(1 - np.sin(np.radians(60)), abs=0.015)
    assert result.pixels.item() == 180 * 360


@pytest.mark.parametrize("cut", [lambda a, b: a > 0.3, lambda a, b: a > b])
def test_classes_that_were_cut_from_the_bands_give_no_verdict(rng, cut):
    a, b, c, d = scenes.fields(rng, 2, 4, 128)
    classes = xr.DataArray(cut(a, b).astype("uint8") + 1, dims=("y", "x"))
    result = independence_test(in_memory(a, b, c, d), by=classes)
    assert set(result.reason.sel(pair="b1,b2").values) == {"the classes were made from these bands"}
    assert set(result.reason.sel(pair="b3,b4").values) == {""}


def test_classes_that_differ_are_named(rng):
    a, b = scenes.noise(rng, size=90)
    classes = np.broadcast_to(np.repeat([1, 2, 3], 30), a.shape).astype("uint8")
    scene = in_memory(a, np.where(classes == 3, a + b, b))
    result = independence_test(scene, by=xr.DataArray(classes, dims=("y", "x")))
    assert result.differs_from.values.ravel().tolist() == ["3", "3", "1, 2"]
    assert "b1 and b2 share more in 3 than in 1 and 2." in summarise(result).findings


def test_a_cube_is_tested_date_by_date(rng):
    values = np.stack([scenes.noise(rng, size=40) for _ in range(4)])
    values[1, 1] += values[1, 0]
    values[2] = np.nan
    dates = pd.date_range("2020-01-01", periods=4)
    cube = xr.DataArray(values, {"time": dates, "band": ["a", "b"]}, ("time", "band", "y", "x"))
    result = cube.chunk(time=1).rsindep.independence_test(alpha=0.01)
    assert result.dependent.values.ravel().tolist() == [False, True, None, False]
    assert_same(result.sel(time="2020-01-02"), independence_test(cube.isel(time=1), alpha=0.01))
    decided = result.isel(time=[0, 1, 3], pair=0)
    np.testing.assert_allclose(decided.p_adjusted, stats.false_discovery_control(decided.p_value))
    assert as_record(result)["slices"][1]["time"] == "2020-01-02"


def test_one_date_among_many_gets_the_shifts_that_the_adjustment_needs(rng):
    values = rng.normal(size=(30, 2, 32, 32))
    values[7, 1] += values[7, 0]
    result = independence_test(xr.DataArray(values, dims=("time", "band", "y", "x")))
    assert result.p_value[7].item() == 1 / 200
    assert np.flatnonzero(result.p_adjusted <= 0.05).tolist() == [7]


def test_dry_pixels_raise_no_false_alarms(rng):
    found = []
    for dry in np.linspace(0.2, 0.9, 50):
        rain = np.maximum(scenes.fields(rng, 3, size=48) - stats.norm.ppf(dry), 0)
        result = independence_test(in_memory(*rain))
        assert result.pixels.item() == 48 * 48
        found.append(result.dependence_found.item())
    assert np.mean(found) <= 0.08


@needs_shared_data
def test_zinc_depends_on_the_distance_to_the_river():
    meuse = SHARED / "reference/meuse"
    scene, zinc = [meuse / "dist.tif", meuse / "slope.tif"], {"field": "zinc"}
    result = independence_test(scene, points=meuse / "meuse.shp", **zinc)
    assert result.dependent.values.tolist() == [True, True]
    assert result.pearson_r.sel(pair="dist,zinc") == pytest.approx(-0.64, abs=0.01)
    given = independence_test(scene, points=meuse / "meuse.shp", given="dist", **zinc)
    assert (given.pair.item(), given.dependent.item()) == ("zinc,slope", False)


def test_classes_at_points_may_be_text_or_codes_in_any_order(monkeypatch):
    points, scene = gpd.read_file(SAMPLE / "reference.gpkg"), SAMPLE / "raleigh.tif"
    named = independence_test(scene, bands="B4", points=points, field="label")
    assert named.dependent.item() and np.isnan(named.pearson_r.item())
    monkeypatch.setattr("rsindep.geo.chunks.CHUNK_PIXELS", 2**16)
    coded = independence_test(
        scene, bands="B4", points=points[::-1], field="code", categorical="code"
    )
    assert_same(coded, named)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"given": "1,2"}, "one band in use besides those given"),
        ({"given": "b9"}, "b9"),
        ({"given": 1, "joint": True}, "`given` cannot be combined with `joint`"),
        ({"direct": True, "estimator": "exact"}, "the exact estimator"),
        ({"categorical": 1}, "too many to be classes"),
        ({"categorical": 1, "estimator": "exact"}, "smooth across the classes of b1"),
        ({"field": "zinc"}, "neither is given"),
    ],
)
def test_questions_that_cannot_be_answered(rng, options, message):
    with pytest.raises(InputError, match=message):
        independence_test(in_memory(*scenes.noise(rng, 3)), **options)


def test_rare_classes_at_points_count_in_the_information(tmp_path, rng):
    cover = rng.integers(1, 61, (80, 80), dtype="uint8")
    rows, cols = np.divmod(rng.permutation(cover.size)[:3000], 80)
    places = gpd.points_from_xy(*(origin() * (cols + 0.5, rows + 0.5)))
    wet = gpd.GeoDataFrame({"wet": cover[rows, cols] % 2}, geometry=places, crs=UTM)
    scene = write(tmp_path / "cover.tif", cover, ["cover"])
    result = independence_test(scene, points=wet, field="wet", categorical="cover,wet")
    assert result.mutual_information.item() == pytest.approx(np.log(2), abs=0.05)
    assert np.isnan(result.bandwidth.item())


def test_polygons_are_no_points_and_many_bands_have_no_direct_links():
    with pytest.raises(InputError, match="more than points"):
        independence_test(SAMPLE / "raleigh.tif", points=SAMPLE / "training.gpkg", field="label")
    with pytest.raises(InputError, match="the limit is 12"):
        independence_test(in_memory(*noise(13)), direct=True)
