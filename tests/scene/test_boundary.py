"""Ordinary xarray work between `open_scene` and a map."""

import netCDF4
import numpy as np
import pyproj
import pytest
import rasterio
import rioxarray
import xarray as xr

import rsindep
from rsindep import InputError, OutputError, classify, decode_scene, open_scene, train
from rsindep.engine.class_maps import ClassMap
from rsindep.geo.grid import Grid
from rsindep.labels.sidecar import legend_of_file
from rsindep.scene.parsing import parse_scene
from tests.label_fixtures import array_of
from tests.rasters import UTM, noise, origin, two_covers, valid_mask, write

NAMES = ["green", "red", "nir"]
VALUES, COVERS = two_covers()
QUICK = {"kernel": "class", "spatial": "off"}


def scaled(path, values, offset=0.0, nodata=0):
    tags = {"scales": [1e-4] * 3, "offsets": [offset] * 3}
    return write(path, values, NAMES, settings=tags, nodata=nodata)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    path, labels = scaled(folder / "a.tif", VALUES), write(folder / "labels.tif", COVERS)
    return path, labels, train(path, labels, kernel="class")


def named_map(trained, *names):
    """The map of the two covers, whose codes 1 and 2 have these names."""
    path, _, model = trained
    legend = type(model.legend)((1, 2), names, model.legend.colours)
    return classify(open_scene(path), type(model)(**vars(model) | {"legend": legend}))


def names_in(path):
    legend = legend_of_file(path)
    with rasterio.open(path) as file:
        return np.vectorize(dict(zip(legend.codes, legend.names, strict=True)).get)(file.read(1))


def test_untouched_variables_are_read_as_stored_with_the_same_result(trained):
    path, labels, model = trained
    scene = open_scene(path).rename(green="g").assign(extra=lambda s: s.red * 2)
    stored = {name: band.dtype.name for name, band in parse_scene(scene, {}).bands.items()}
    assert stored == {"g": "uint16", "red": "uint16", "nir": "uint16", "extra": "float32"}
    expected = classify(path, model, probabilities=True).compute()
    for touched in open_scene(path).load(), open_scene(path) * 1:
        xr.testing.assert_equal(classify(touched, model, probabilities=True).compute(), expected)
        assert train(touched, labels, kernel="class").accuracy.equals(model.accuracy)


def test_an_assigned_index_keeps_its_own_values(tmp_path):
    values = VALUES.copy()
    values[2, ::2] = values[1, ::2]
    scene = open_scene(scaled(tmp_path / "a.tif", values))
    scene = scene.assign(ndvi=(scene.nir - scene.red) / (scene.nir + scene.red))
    red, nir = values[1:].astype(float)
    np.testing.assert_allclose(decode_scene(scene).ndvi, (nir - red) / (nir + red), atol=1e-6)


@pytest.mark.parametrize("reduction", ["mean", "median"])
def test_a_composite_of_dates_stored_in_other_ways_gives_the_same_map(trained, tmp_path, reduction):
    path, _, model = trained
    gaps = np.random.default_rng(0).random(VALUES.shape[1:]) < 0.3
    later = scaled(
        tmp_path / "b.tif", np.where(gaps, 65535, VALUES + 1000).astype("uint16"), -0.1, 65535
    )
    dates = xr.concat([open_scene(x) for x in (later, path, later)], "time")
    xr.testing.assert_equal(
        classify(getattr(dates, reduction)("time"), model), classify(path, model)
    )


def test_an_index_sees_an_offset_that_is_given_later(trained):
    path, labels, _ = trained
    early = decode_scene(open_scene(path, index="nd=nir,red", offset=-0.1, bands="green"))
    scene = open_scene(path, index="nd=nir,red", bands="green")
    xr.testing.assert_equal(decode_scene(scene, offset=-0.1), early)
    scene = open_scene(path, index="nd=nir,red")
    model = train(scene, labels, offset=-0.1, kernel="class")
    for same in classify(scene, model, offset=-0.1), classify(path, model):
        assert (same == COVERS).mean() > 0.99
    with pytest.raises(InputError, match="give the offset to open_scene"):
        decode_scene(scene.load(), offset=-0.1)


def test_options_replace_the_tags_of_a_sliced_scene_too(trained):
    options = {"scale": 2.0, "offset": 5.0, "nodata": int(VALUES[0, 0, 0])}
    expected = decode_scene(trained[0], **options).isel(y=slice(9))
    xr.testing.assert_allclose(
        decode_scene(open_scene(trained[0]).isel(y=slice(9)), **options), expected
    )


def test_a_model_remembers_the_index_of_a_loaded_scene(trained):
    path, labels, _ = trained
    model = train(
        open_scene(path, index="nd=nir,red").load(), labels, bands="green,nd", kernel="class"
    )
    assert (classify(path, model) == COVERS).mean() > 0.98


@pytest.mark.parametrize("loaded", [False, True])
def test_joined_or_regrouped_maps_never_get_wrong_names(trained, tmp_path, loaded):
    first, second = named_map(trained, "forest", "water"), named_map(trained, "water", "field")
    second = second.copy(data=(3 - second).data) if loaded else classify_swapped(trained)
    if loaded:
        first, second = first.compute(), second.compute()
    changed = {
        "a later date": xr.concat([first, second], "time").isel(time=1),
        "two halves": xr.concat([first[:30], second[30:]], "y"),
        "swapped": 3 - first,
        "looked up": first.copy(data=np.array([0, 2, 1], "uint8")[first.values]),
    }
    for name, classes in changed.items():
        classes.rsindep.write_map(tmp_path / f"{name}.tif")
        assert not legend_of_file(tmp_path / f"{name}.tif").has_names, name


def classify_swapped(trained):
    path = trained[0]
    return classify(
        path, train(path, array_of(3 - COVERS, parse_scene(path, {}).grid), kernel="class")
    )


def test_a_map_keeps_its_names_while_its_codes_are_unchanged(trained, tmp_path):
    classes = named_map(trained, "forest", "water")
    expected = np.array(["", "forest", "water"])[classes.values]
    classes.rsindep.write_map(tmp_path / "a.tif")
    for same in (
        classes.compute(),
        classes.chunk(x=7),
        classes.where(classes > 0),
        open_scene(tmp_path / "a.tif")["class"].load(),
        rioxarray.open_rasterio(tmp_path / "a.tif"),
    ):
        same.rsindep.write_map(tmp_path / "b.tif", overwrite=True)
        assert np.array_equal(names_in(tmp_path / "b.tif"), expected)
    classes.compute().rio.reproject(4326).rsindep.write_map(tmp_path / "c.tif")
    assert legend_of_file(tmp_path / "c.tif").names == ("forest", "water")


def test_a_computed_map_is_known_again_without_classifying_anew(trained):
    reads = []

    def counted(block):
        reads.append(block.shape)
        return block

    scene = open_scene(trained[0], chunks=25).to_dataarray("band")
    classes = classify(scene.copy(data=scene.data.map_blocks(counted, meta=scene.data)), trained[2])
    classes = classes.compute()
    reads.clear()
    assert ClassMap.open(classes).stated == trained[2].legend
    assert not reads
    classes[:] = 3 - classes
    assert ClassMap.open(classes).stated is None


def test_numbers_in_band_groups_count_as_in_bands(trained):
    model = train(*trained[:2], bands="2,3", band_groups=["3"], kernel="class")
    assert [term.bands.tolist() for term in model.predictor.terms] == [[1], [0]]
    with pytest.raises(InputError, match="green, which is not in use"):
        train(*trained[:2], bands="2,3", band_groups=["1"])


def test_a_fully_masked_scene_is_refused_lazily_as_for_a_file(trained, tmp_path):
    path, _, model = trained
    cloudy = open_scene(path, mask=np.ones(COVERS.shape, bool))
    with pytest.raises(InputError, match="no valid pixel"):
        classify(cloudy, model).rsindep.write_map(tmp_path / "a.tif")
    with pytest.raises(InputError, match="no valid pixel"):
        rsindep.classify_to_file(cloudy, model, tmp_path / "a.tif")
    assert not list(tmp_path.iterdir())


def test_a_computed_array_never_replaces_its_source(tmp_path):
    path, other = (write(tmp_path / name, noise(1)) for name in ("a.tif", "b.tif"))
    a, b = (open_scene({"b": x})["b"] for x in (path, other))
    for computed in a * 2, a.load() * 2, b + a, rioxarray.open_rasterio(path) * 2.0:
        with pytest.raises(OutputError, match="would replace the input"):
            computed.rsindep.write_map(path, overwrite=True)
    for _ in range(2):
        (a * 2).rsindep.write_map(tmp_path / "c.tif", overwrite=True)
    with pytest.raises(OutputError, match="would replace the input"):
        (open_scene(tmp_path / "c.tif") + 1).rsindep.write_map(tmp_path / "c.tif", overwrite=True)


def test_integer_codes_are_written_as_a_class_map_and_measurements_are_not(tmp_path):
    band = open_scene(write(tmp_path / "a.tif", noise(1, 90, 90)))["a"]
    codes = (band // 50).astype(int)
    codes.rsindep.write_map(tmp_path / "codes.tif")
    (band * 7).astype(int).rsindep.write_map(tmp_path / "values.tif")
    with (
        rasterio.open(tmp_path / "codes.tif") as file,
        rasterio.open(tmp_path / "values.tif") as other,
    ):
        assert (file.dtypes, other.dtypes) == (("uint8",), ("float32",))
        assert len({file.colormap(1)[code] for code in np.unique(codes)}) == len(np.unique(codes))
        assert np.array_equal(file.read(1, masked=True).filled(99), codes)


def test_a_cf_file_gives_the_same_by_either_route(tmp_path):
    values = noise(2, dtype="int16")
    values[0, 0, :3], values[1, 1, :2] = (-1, -2, 400), (-1, 301)
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        for dim, centres in (
            ("y", 3_999_995 - 10 * np.arange(40)),
            ("x", 500_005 + 10 * np.arange(50)),
        ):
            file.createDimension(dim, len(centres))
            axis = file.createVariable(dim, "f8", dim)
            axis[:] = centres
            axis.setncatts({"standard_name": f"projection_{dim}_coordinate", "units": "m"})
        mapping = pyproj.CRS(UTM).to_cf()
        file.createVariable("utm", "i4").setncatts(
            {k: x for k, x in mapping.items() if k != "crs_wkt"}
        )
        for name, band in zip(("red", "nir"), values, strict=True):
            variable = file.createVariable(name, "i2", ("y", "x"))
            variable[:] = band
            variable.setncatts(
                {"scale_factor": 0.5, "missing_value": np.int16(-1), "grid_mapping": "utm"}
            )
            variable.valid_range = np.array([0, 300], "i2")
    expected = np.where(((values < 0) | (values > 300)).any(axis=0), np.nan, values / 2)
    for route in (
        tmp_path / "a.nc",
        xr.open_dataset(tmp_path / "a.nc"),
        xr.open_dataset(tmp_path / "a.nc", chunks={}, mask_and_scale=False),
    ):
        scene = decode_scene(route)
        assert list(scene) == ["red", "nir"]
        np.testing.assert_array_equal(scene.to_dataarray(), expected)
        grid = parse_scene(route, {}).grid
        assert grid.transform == origin()
        assert rasterio.warp.transform(grid.crs, UTM, [5e5], [4e6])[0] == pytest.approx([5e5])


@pytest.mark.parametrize("factor", [1, 2, 3])
def test_a_coarsened_stackstac_array_stays_in_place(tmp_path, factor):
    corners = {"x": 500_000 + 10 * np.arange(48), "y": 4_000_000 - 10 * np.arange(36)}
    attrs = {"crs": "epsg:32617", "transform": origin()}
    stack = xr.DataArray(noise(1, 36, 48)[0] * 1.0, corners, ("y", "x"), attrs=attrs)
    stack.coarsen(x=factor, y=factor).mean().rsindep.write_map(tmp_path / "a.tif")
    with rasterio.open(tmp_path / "a.tif") as file:
        assert file.transform.almost_equals(origin(10 * factor))


def test_results_carry_their_notices_through_a_file(trained, tmp_path):
    path, labels, _ = trained
    scene = open_scene(path).assign(SCL=lambda s: s.red * 0)
    model = train(scene, labels, kernel="class")
    model.save(tmp_path / "model")
    summary = rsindep.classify_to_file(scene, model, tmp_path / "map.tif")
    for at, result in enumerate([rsindep.load_model(tmp_path / "model").accuracy, summary]):
        result.to_netcdf(tmp_path / f"{at}.nc", engine="scipy")
        result.to_zarr(tmp_path / f"{at}.zarr", consolidated=False)
        for saved in (
            xr.load_dataset(tmp_path / f"{at}.nc"),
            xr.open_zarr(tmp_path / f"{at}.zarr", consolidated=False).load(),
        ):
            assert saved.rsindep.as_record() == result.rsindep.as_record()
            assert "a quality layer: SCL" in saved.rsindep.as_record()["notices"][0]
    assert "a quality layer: SCL" in saved.rsindep.report().html
    assert valid_mask(scene).all()


def test_a_remembered_scaling_reaches_joined_bands_and_is_asked_for_computed_ones(tmp_path):
    scene = open_scene(write(tmp_path / "a.tif", VALUES, NAMES))
    model = train(scene, write(tmp_path / "l.tif", COVERS), offset=-100, **QUICK)
    expected, chosen = classify(scene, model), scene.where(scene.x > 0)
    for same in scene.to_dataarray("band"), decode_scene(scene), scene.load():
        assert np.array_equal(classify(same, model), expected)
    with pytest.raises(InputError, match="trained with scale=1 and offset=-100"):
        classify(chosen, model)
    assert np.array_equal(classify(chosen - 100, model, scale=1, offset=0), expected)
    assert np.array_equal(
        classify(open_scene(tmp_path / "a.tif", offset=-100) * 1, model), expected
    )


def test_no_scaling_is_applied_twice_or_to_a_derived_band(trained, tmp_path):
    scene = open_scene(trained[0])
    for touched in scene * 1, scene.to_dataarray("band"), xr.concat([scene] * 2, "time"):
        with pytest.raises(InputError, match="give the scale to open_scene"):
            decode_scene(touched, scale=1e-4)
    raw = open_scene(write(tmp_path / "a.tif", VALUES, NAMES))
    decoded = decode_scene(raw.assign(ratio=raw.nir / raw.red), scale=1e-4)
    np.testing.assert_allclose(decoded.ratio, decoded.nir / decoded.red, 1e-6)


def test_a_model_remembers_its_index_after_where(trained):
    scene = open_scene(trained[0], index="nd=nir,red")
    model = train(scene.where(scene.x > 0), trained[1], bands="green,nd", **QUICK)
    assert (classify(trained[0], model) == COVERS).mean() > 0.98


def test_a_map_of_a_computed_scene_never_replaces_that_scene(trained, tmp_path):
    path = scaled(tmp_path / "a.tif", VALUES)
    cube = rioxarray.open_rasterio(path, mask_and_scale=True).load()
    with pytest.raises(OutputError, match="would replace the input"):
        rsindep.classify_to_file(cube.where(cube > 0), trained[2], path, overwrite=True)
    with pytest.raises(OutputError, match="would replace the input"):
        classify(cube.where(cube > 0), trained[2]).rsindep.write_map(path, overwrite=True)


def test_arithmetic_on_maps_never_turns_zeros_into_nodata(trained, tmp_path):
    classes = named_map(trained, "forest", "water")
    counts = (xr.concat([classes] * 2, "time") == 1).sum("time")
    for numbers in classes - classes, classes - 1, (classes == 1).astype("uint8"), counts:
        with pytest.raises(InputError, match="drop_attrs"):
            numbers.rsindep.write_map(tmp_path / "a.tif", overwrite=True)
        numbers.drop_attrs(deep=False).rsindep.write_map(tmp_path / "a.tif", overwrite=True)
        assert np.array_equal(decode_scene(tmp_path / "a.tif")["class"], numbers)


def test_dates_of_one_model_keep_their_names_when_joined(trained, tmp_path):
    paths = trained[0], scaled(tmp_path / "b.tif", VALUES[..., ::-1])
    maps = [classify(path, trained[2].with_colours({1: "navy"})) for path in paths]
    for series in xr.concat(maps, "time"), xr.concat(maps, "time").compute():
        series.isel(time=1).rsindep.write_map(tmp_path / "c.tif", overwrite=True)
        assert legend_of_file(tmp_path / "c.tif").colours[0] == "#000080"


def test_a_stale_legend_does_not_come_back_from_a_file(trained, tmp_path):
    classes = named_map(trained, "forest", "water")
    (3 - classes).to_netcdf(tmp_path / "a.nc")
    xr.concat([classes, classify_swapped(trained)], "time").to_netcdf(tmp_path / "b.nc")
    (3 - classes).rio.write_crs(UTM).to_netcdf(tmp_path / "c.nc")
    classes.copy(data=3 - classes.values).to_netcdf(tmp_path / "d.nc")
    for name in "abcd":
        saved = xr.open_dataset(tmp_path / f"{name}.nc", decode_coords="all")["classes"]
        saved = saved.isel(time=1, missing_dims="ignore")
        saved.rsindep.write_map(tmp_path / f"{name}.tif")
        with rasterio.open(tmp_path / f"{name}.tif") as file:
            assert "forest" not in str(file.tags())
    for path in (tmp_path / f"{name}.nc" for name in "acd"):
        assert ClassMap.open(path).stated is None
        assert ClassMap.open(rioxarray.open_rasterio(path)).stated is None


def test_a_map_from_netcdf_has_its_codes_and_its_place(trained, tmp_path):
    classes, path = named_map(trained, "forest", "water"), tmp_path / "a.nc"
    classes.to_netcdf(path)
    expected = rsindep.draw_sample(classes, size=20)
    codes = expected["mapped_as"].map({"forest": "1", "water": "2"}).tolist()
    for saved in path, xr.open_dataset(path), xr.load_dataset(path, mask_and_scale=False):
        drawn = rsindep.draw_sample(saved, size=20)
        assert drawn.crs == expected.crs and drawn.geometry.equals(expected.geometry)
        assert list(map(str, drawn["mapped_as"])) == codes


def test_assigning_into_a_lazy_map_drops_its_names(trained, tmp_path):
    classes = named_map(trained, "forest", "water")
    classes.rsindep.write_map(tmp_path / "a.tif")
    for edited in classes, open_scene(tmp_path / "a.tif")["class"]:
        edited[:] = 3 - edited
        assert ClassMap.open(edited).stated is None
        assert ClassMap.open(edited.compute()).stated is None


def test_another_programs_legend_attribute_is_left_alone(trained):
    classes = array_of(COVERS, parse_scene(trained[0], {}).grid, legend="{1: crop, 2: forest}")
    assert ClassMap.open(classes).stated is None


def test_the_crs_is_found_behind_a_coordinate_that_holds_only_a_transform(trained):
    scene = open_scene(trained[0])
    attrs = scene.spatial_ref.attrs
    placing = {"place": ((), 0, {"GeoTransform": attrs["GeoTransform"]}), "crs": ((), 0, attrs)}
    assert Grid.of(scene.drop_vars("spatial_ref").assign_coords(placing)).crs == UTM


def test_other_libraries_arrays_are_refused_once_computed_or_joined(trained, tmp_path):
    cube = rioxarray.open_rasterio(trained[0])
    later = rioxarray.open_rasterio(scaled(tmp_path / "b.tif", VALUES + 1000, -0.1))
    odc = array_of(VALUES, parse_scene(trained[0], {}).grid, nodata=0).rio.write_crs(UTM)
    for fresh in cube.rio.reproject(32618), odc, odc.chunk(x=9):
        assert decode_scene(fresh).notnull().any()
    for stale in (
        xr.concat([cube, later], "time").isel(time=1).rio.reproject(32618),
        (cube * 1e-4).rio.write_nodata(np.nan, encoded=True),
        (odc * 1e-4 - 0.1).rio.write_crs(UTM),
        odc + 100,
    ):
        with pytest.raises(InputError, match="computed or joined"):
            decode_scene(stale)
