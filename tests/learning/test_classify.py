import json
import zipfile

import dask
import numpy as np
import pytest
import rasterio
import rioxarray
import xarray as xr
from scipy.ndimage import gaussian_filter

import rsindep
from rsindep import InputError, OutputError, classify, classify_to_file, open_scene
from tests.rasters import CountingScheduler, in_memory, origin, two_covers, write
from tests.shared_data import ROOT, SAMPLE

RALEIGH = SAMPLE / "raleigh.tif"
NAMES = ["green", "red", "nir"]


@pytest.fixture(scope="module")
def raleigh_model():
    return open_scene(RALEIGH).rsindep.train(SAMPLE / "training.gpkg", field="label")


@pytest.fixture(scope="module")
def covers(tmp_path_factory):
    """A model of two covers on named bands, their values, and the truth."""
    folder = tmp_path_factory.mktemp("covers")
    values, labels = two_covers()
    scene = open_scene(write(folder / "a.tif", values, NAMES))
    return scene.rsindep.train(write(folder / "labels.tif", labels)), values, labels


def agreement(classes, labels):
    return float((classes.values == labels).mean())


def test_classification_is_lazy_on_any_source(covers):
    model, values, labels = covers
    foreign = xr.DataArray(values, {"band": NAMES}, ("band", "lat", "lon")).chunk(lat=25)
    with dask.config.set(scheduler=(scheduler := CountingScheduler())):
        classes = foreign.transpose("lon", "band", "lat").rsindep.classify(model, context=True)
    assert scheduler.computes == 0
    assert classes.dims == ("lat", "lon")
    assert agreement(classes, labels) > 0.97


@pytest.mark.parametrize("options", [{}, {"context": True, "reject": 0.01}])
def test_the_map_is_the_same_for_any_chunks(raleigh_model, options):
    options |= {"probabilities": True, "confidence": True}
    whole = classify(open_scene(RALEIGH), raleigh_model, **options).compute()
    for chunks in (110, 61), (441, 487):
        own = classify(open_scene(RALEIGH, chunks=chunks), raleigh_model, **options)
        xr.testing.assert_equal(own.compute(), whole)
    valid = rioxarray.open_rasterio(RALEIGH).values.all(axis=0)
    assert np.array_equal(whole.classes != 0, valid)
    np.testing.assert_allclose(whole.probabilities.sum("class").values[valid], 1, atol=1e-5)
    np.testing.assert_array_equal(whole.confidence, whole.probabilities.max("class"))


def test_context_is_a_gaussian_average_even_in_thin_chunks(covers):
    model, values, _ = covers
    values = values[:, :21, 30:50].astype(float)
    values[:, 5:8, 4:9] = np.nan
    scene = in_memory(**dict(zip(NAMES, values, strict=True)))
    plain = classify(scene, model, probabilities=True).probabilities.fillna(0).values
    expected = gaussian_filter(plain, 2, mode="constant", radius=5, axes=(1, 2))
    expected = np.where(np.isnan(values[0]), np.nan, expected / expected.sum(axis=0))
    result = classify(scene.chunk(y=4, x=9), model, probabilities=True, context=True)
    np.testing.assert_allclose(result.probabilities, expected, atol=1e-5)


def test_a_file_holds_what_the_accessor_gives(raleigh_model, tmp_path):
    scene, paths = open_scene(RALEIGH, chunks=200), [tmp_path / f"{x}.tif" for x in "mpc"]
    summary = classify_to_file(
        scene, raleigh_model, paths[0], probabilities=paths[1], confidence=paths[2], reject=0.01
    )
    lazy = classify(
        scene, raleigh_model, probabilities=True, confidence=True, reject=0.01
    ).compute()
    for path, name in zip(paths, ("classes", "probabilities", "confidence"), strict=True):
        lazy[name].rsindep.write_map(tmp_path / "again.tif", overwrite=True)
        for own in path, tmp_path / "again.tif":
            with rasterio.open(own) as file:
                assert file.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
                np.testing.assert_array_equal(file.read().squeeze(), lazy[name])
    assert summary.rejected == (lazy.classes == raleigh_model.legend.reject_code).sum()
    assert summary["pixels"].values.tolist() == [(lazy.classes == x).sum() for x in summary.code]


def test_slices_of_a_series_are_classified_one_by_one(covers):
    model, values, labels = covers
    series = xr.DataArray(
        np.stack([values, values[:, :, ::-1]]),
        {"time": [2020, 2021], "band": NAMES},
        ("time", "band", "y", "x"),
    )
    classes = classify(series, model)
    assert classes.time.values.tolist() == [2020, 2021]
    assert agreement(classes, np.stack([labels, labels[:, ::-1]])) > 0.99


def test_bands_are_matched_by_name_or_else_by_order(covers, tmp_path):
    model, values, labels = covers
    dated = [write(tmp_path / f"2021_{at}.tif", band) for at, band in enumerate(values)]
    shuffled = write(tmp_path / "b.tif", values[[2, 0, 1, 1]], ["NIR", "green", "red", "extra"])
    renamed = open_scene(write(tmp_path / "c.tif", values, ["B3", "B4", "B8"]))
    for scene in open_scene(shuffled), open_scene(dated):
        assert agreement(classify(scene, model), labels) > 0.99
    assert agreement(classify(renamed, model, bands="B3,B4,B8"), labels) > 0.99
    with pytest.raises(InputError, match="needs green, red, nir"):
        classify(renamed, model)
    with pytest.raises(InputError, match=r"takes 3 bands.*gives 2"):
        classify(open_scene(dated[:2]), model)


def test_a_model_remembers_its_subset_index_and_scale(tmp_path):
    values, labels = two_covers(bands=4)
    path = write(tmp_path / "a.tif", values)
    options = {"bands": "4", "index": "nd=1,2", "scale": 1e-4}
    rsindep.train(open_scene(path), write(tmp_path / "l.tif", labels), **options).save(
        tmp_path / "m"
    )
    model = rsindep.load_model(tmp_path / "m")
    assert model.bands == ["band_4", "nd"]
    expected = classify(open_scene(path), model)
    assert agreement(expected, labels) > 0.98
    reflectance = open_scene(write(tmp_path / "b.tif", values * 1e-4))
    tagged = write(
        tmp_path / "c.tif", values + 1000, settings={"scales": [1e-4] * 4, "offsets": [-0.1] * 4}
    )
    for scene in reflectance, open_scene(tagged):
        assert agreement(classify(scene, model), expected.values) > 0.999
    with pytest.raises(InputError, match="gives 5"):
        classify(open_scene(write(tmp_path / "d.tif", two_covers(bands=5)[0])), model)


def test_mixed_resolutions_are_classified_on_the_finest_grid(covers, tmp_path):
    model, values, labels = covers
    scene = open_scene(
        write(tmp_path / "nir.tif", values[2, ::2, ::2], ["nir"], transform=origin(20)),
        write(tmp_path / "rest.tif", values[:2], NAMES[:2]),
    )
    assert agreement(classify(scene, model), labels) > 0.99


@pytest.mark.parametrize(
    ("change", "cause"), [({"scale": 1e-4}, "scale"), ({"offset": 1e3}, "offset")]
)
def test_another_scale_or_offset_is_refused(covers, tmp_path, change, cause):
    model, values, _ = covers
    scene = open_scene(write(tmp_path / "a.tif", values, NAMES), **change)
    with pytest.raises(InputError, match=f"unlike any class; its {cause}"):
        classify(scene, model).compute()
    with pytest.raises(InputError, match=f"unlike any class; its {cause}"):
        classify_to_file(scene, model, tmp_path / "map.tif")
    assert [path.name for path in tmp_path.iterdir()] == ["a.tif"]
    assert (
        classify_to_file(scene, model, tmp_path / "map.tif", allow_unlike=True).unlike_share > 0.99
    )


def test_an_input_is_never_overwritten(covers, tmp_path):
    model, values, _ = covers
    path = write(tmp_path / "a.tif", values, NAMES)
    with pytest.raises(OutputError, match="would replace the input"):
        classify_to_file(open_scene(path), model, path, overwrite=True)
    with pytest.raises(OutputError, match="would replace the input"):
        classify(open_scene(path), model).rsindep.write_map(path, overwrite=True)
    with pytest.raises(OutputError, match="would replace the input"):
        classify(rioxarray.open_rasterio(path), model).rsindep.write_map(path, overwrite=True)


def test_a_saved_model_is_whole(raleigh_model, tmp_path):
    raleigh_model.save(tmp_path / "m")
    loaded, scene = rsindep.load_model(tmp_path / "m"), open_scene(RALEIGH)
    xr.testing.assert_identical(loaded.accuracy, raleigh_model.accuracy)
    options = {"probabilities": True, "reject": 0.02}
    xr.testing.assert_identical(
        *(classify(scene, x, **options).compute() for x in (loaded, raleigh_model))
    )
    with pytest.raises(OutputError, match="exists"):
        raleigh_model.save(tmp_path / "m")


def test_a_model_of_format_1_opens_and_gives_its_map():
    model = rsindep.load_model(ROOT / "tests/data/format_1.rsindep")
    expected = json.loads((ROOT / "tests/data/format_1.json").read_text())
    classes = classify(open_scene(RALEIGH), model, reject=0.01).values
    np.testing.assert_allclose(np.bincount(classes.ravel()), expected["counts"], atol=3)
    assert list(model.legend.names) == expected["classes"]
    assert model.accuracy.overall_accuracy == expected["overall_accuracy"]


def test_a_model_of_format_2_opens_and_gives_its_map():
    model = rsindep.load_model(ROOT / "tests/data/format_2.rsindep")
    assert model.inputs.neighbourhood and model.smoothing and model.radiometry
    expected = json.loads((ROOT / "tests/data/format_2.json").read_text())
    classes = classify(open_scene(RALEIGH), model, reject=0.01).values
    np.testing.assert_allclose(np.bincount(classes.ravel()), expected["counts"], atol=3)
    assert model.accuracy.overall_accuracy_low == expected["overall_accuracy_low"]


@pytest.mark.parametrize(
    "damage",
    [
        lambda header: header.pop("legend"),
        lambda header: header["about"].pop("folds"),
        lambda header: header["inputs"]["names"].pop(),
        lambda header: header["inputs"]["bands"]["red"].pop("scale"),
        lambda header: header.update(inputs=[]),
    ],
)
def test_a_damaged_header_gets_a_clear_error(covers, tmp_path, damage):
    covers[0].save(tmp_path / "good")
    with zipfile.ZipFile(tmp_path / "good") as good, zipfile.ZipFile(tmp_path / "bad", "w") as bad:
        record = json.loads(good.read("header.json"))
        damage(record["model"])
        for name in good.namelist():
            bad.writestr(name, json.dumps(record) if name == "header.json" else good.read(name))
    with pytest.raises(InputError, match="bad is damaged"):
        rsindep.load_model(tmp_path / "bad")


@pytest.mark.parametrize("options", [{"bands": "4,3,1"}, {"bands": "nd,2", "index": "nd=4,1"}])
def test_repeating_the_training_options_changes_nothing(tmp_path, options):
    values, labels = two_covers(bands=4)
    scene = open_scene(write(tmp_path / "a.tif", values))
    model = scene.rsindep.train(write(tmp_path / "l.tif", labels), **options)
    xr.testing.assert_equal(classify(scene, model, **options), classify(scene, model))
    if "index" not in options:
        subset = open_scene(write(tmp_path / "b.tif", values[[3, 2, 0]]))
        xr.testing.assert_equal(classify(subset, model), classify(scene, model))


def test_given_scaling_carries_over_to_masked_floats_and_in_part(tmp_path):
    values, labels = two_covers()
    path = write(tmp_path / "a.tif", values, nodata=0)
    model = rsindep.train(open_scene(path), write(tmp_path / "l.tif", labels), scale=2, offset=-200)
    assert agreement(classify(rioxarray.open_rasterio(path, masked=True), model), labels) > 0.99
    assert agreement(classify(open_scene(path), model, scale=2), labels) > 0.99


def test_a_remembered_scale_outlasts_a_new_offset_and_reaches_the_rules(tmp_path):
    values, labels = two_covers()
    scene = open_scene(write(tmp_path / "a.tif", values, NAMES))
    model = scene.rsindep.train(write(tmp_path / "l.tif", labels), bands="green,red", scale=1e-4)
    later = open_scene(write(tmp_path / "b.tif", values + 1000, NAMES), offset=-0.1)
    bright = {"where": [{"band": "nir", "min": 0.345}], "classes": [2]}
    rules = {"rule": [bright | {"name": "bright", "probability": 0.9, "confidence": 0.5}]}
    classes = classify(later, model, rules=rules)
    assert agreement(classes, labels) > 0.99
    assert json.loads(classes.rules)[0]["pixels"] == np.count_nonzero(values[2] >= 3450)


def test_a_map_knows_its_bands_under_other_names(covers, tmp_path):
    model, values, _ = covers
    path = write(tmp_path / "a.tif", values, NAMES)
    classes = classify(open_scene(path), model)
    result = open_scene({"june": path}).rsindep.independence_test(by=classes)
    assert set(result["reason"].values.ravel()) == {"the classes were made from these bands"}


def test_each_slice_of_a_series_is_judged_alone(covers):
    model, values, _ = covers
    series = xr.DataArray([values, values / 100], {"band": NAMES}, ("time", "band", "y", "x"))
    classes = classify(series, model)
    assert classes[0].compute().all()
    with pytest.raises(InputError, match="time 1 are unlike"):
        classes.compute()


def test_what_is_derived_from_a_map_is_not_written_as_one(covers, tmp_path):
    model, values, _ = covers
    model.save(tmp_path / "model")
    classes = classify(open_scene(write(tmp_path / "a.tif", values, NAMES)), tmp_path / "model")
    with pytest.raises(OutputError, match="would replace the input"):
        classes.rsindep.write_map(tmp_path / "model", overwrite=True)
    cover = (classes == 2).coarsen(x=16).mean()
    with pytest.raises(InputError, match="no longer a class map"):
        cover.rsindep.write_map(tmp_path / "b.tif")
    for derived in classes == 2, cover.drop_attrs(deep=False):
        derived.rsindep.write_map(tmp_path / "b.tif", overwrite=True)
        with rasterio.open(tmp_path / "b.tif") as file:
            assert file.crs
            np.testing.assert_array_equal(file.read(1), derived)


def files_a_band(folder, values, names):
    return [write(folder / f"{name}.tif", band) for name, band in zip(names, values, strict=True)]


@pytest.mark.parametrize(
    ("trained_on", "options", "applied_to", "order", "again"),
    [
        ("June_B02 June_B04 June_B08", {"bands": "B08,B02"}, "May_B02 May_B08", [0, 2], False),
        ("red nir swir", {}, "2023_nir 2023_red 2023_swir", [1, 0, 2], False),
        ("a b c", {"bands": "n,1-3", "index": "n=3,2"}, "d e f", [0, 1, 2], True),
        ("a b c", {"bands": "1,n", "index": "n=3,2"}, "d e f", [0, 1, 2], True),
    ],
)
def test_files_of_another_date(tmp_path, trained_on, options, applied_to, order, again):
    values, labels = two_covers()
    first = open_scene(files_a_band(tmp_path, values, trained_on.split()))
    model = first.rsindep.train(write(tmp_path / "labels.tif", labels), **options)
    expected = first.rsindep.classify(model, confidence=True).compute()
    second = open_scene(files_a_band(tmp_path, values[order], applied_to.split()))
    found = second.rsindep.classify(model, confidence=True, **(options if again else {}))
    xr.testing.assert_equal(found, expected)


@pytest.mark.parametrize(
    ("trained_on", "applied_to", "order"),
    [
        ("red green nir", "green red nir08", [1, 0, 2]),
        ("a_B1 a_B2 a_B3", "b_B2 b_B3 b_B4", [0, 1, 2]),
    ],
)
def test_names_that_speak_against_their_order_are_not_guessed(
    tmp_path, trained_on, applied_to, order
):
    values, labels = two_covers()
    first = open_scene(files_a_band(tmp_path, values, trained_on.split()))
    model = first.rsindep.train(write(tmp_path / "labels.tif", labels))
    expected = first.rsindep.classify(model).compute()
    (tmp_path / "later").mkdir()
    second = open_scene(files_a_band(tmp_path / "later", values[order], applied_to.split()))
    with pytest.raises(InputError, match="choose the bands in the order"):
        second.rsindep.classify(model)
    xr.testing.assert_equal(second.rsindep.classify(model, bands=np.add(order, 1)), expected)


def test_numbered_bands_in_another_order_are_not_guessed(tmp_path):
    values, labels = two_covers()
    scene = open_scene(write(tmp_path / "a.tif", values))
    model = scene.rsindep.train(write(tmp_path / "labels.tif", labels))
    shuffled = scene[["band_1", "band_3", "band_2"]]
    with pytest.raises(InputError, match="in another order"):
        shuffled.rsindep.classify(model)
    classes = shuffled.rsindep.classify(model, bands="band_1,band_2,band_3")
    assert agreement(classes, labels) > 0.97
    with pytest.raises(InputError, match="one such map"):
        xr.concat([classes, classes], "band").rsindep.write_map(tmp_path / "two.tif")


def test_a_chosen_order_outranks_band_codes(tmp_path, caplog):
    values, labels = two_covers()
    scene = open_scene(files_a_band(tmp_path, values, ["a_B1", "a_B2", "a_B3"]))
    model = scene.rsindep.train(write(tmp_path / "l.tif", labels))
    expected = classify(scene, model)
    other_sensor = open_scene(files_a_band(tmp_path, values[::-1], ["b_B1", "b_B2", "b_B3"]))
    assert np.array_equal(classify(other_sensor, model, bands="3,2,1"), expected)
    assert "matched by their order: b_B3 as a_B1" in caplog.text
    shuffled = open_scene(files_a_band(tmp_path, values[::-1], ["c_B3", "c_B2", "c_B1"]))
    assert np.array_equal(classify(shuffled, model), expected)
    assert "by their names: c_B1 as a_B1" in caplog.text


def test_a_remembered_scale_spares_a_band_that_training_never_saw(tmp_path):
    values, labels = two_covers()
    path = write(tmp_path / "a.tif", values, NAMES)
    model = open_scene(path).rsindep.train(write(tmp_path / "l.tif", labels), scale=1e-4)
    heights = 100 + 10 * np.indices(labels.shape)[0].astype(values.dtype)
    later = open_scene([path, write(tmp_path / "dem.tif", heights)])
    high = {"where": [{"band": "dem", "min": 200}], "classes": [2]}
    rules = {"rule": [high | {"name": "high", "probability": 0.9, "confidence": 0.5}]}
    [rule] = json.loads(classify(later, model, rules=rules).rules)
    assert rule["pixels"] == np.count_nonzero(heights >= 200)
