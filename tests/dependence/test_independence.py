import dask
import numpy as np
import pandas as pd
import pytest
import rioxarray
import xarray as xr

import rsindep
from rsindep import InputError, as_record, dependence_map, independence_test, open_scene
from rsindep.dependence import pair_counts, passes
from rsindep.geo import chunks
from tests.rasters import in_memory, noise, two_covers, write
from tests.shared_data import SAMPLE, SHARED, needs_shared_data

RALEIGH = SAMPLE / "raleigh.tif"
FIGURES = [
    "rho1",
    "mutual_information",
    "pearson_r",
    "p_value",
    "bandwidth",
    "mutual_information_low",
    "pixels",
]


def figures(result):
    frame = result.to_dataframe()
    frame.index = [tuple(sorted(pair)) for pair in zip(frame.band_a, frame.band_b, strict=True)]
    return frame[FIGURES].sort_index()


def assert_same(result, expected):
    pd.testing.assert_frame_equal(figures(result), figures(expected), rtol=1e-9)


@pytest.fixture(scope="module")
def raleigh():
    return open_scene(RALEIGH).rsindep.independence_test()


def test_the_sample_scene(raleigh):
    record = as_record(raleigh)
    assert record["pixels"] == 135_092
    assert raleigh.pixels.sel(pair=["B1,B2", "B7,B1"]).values.tolist() == [183_418, 135_092]
    assert raleigh.sizes == {"pair": 15}
    assert raleigh.dependent.all()
    assert (raleigh.p_adjusted <= 0.05).all()
    assert ((raleigh.rho1_low < raleigh.rho1) & (raleigh.rho1 < raleigh.rho1_high)).all()
    assert [group["bands"] for group in record["groups"]] == [["B1", "B2", "B3"], ["B5", "B7"]]
    assert all(group["dependent"] for group in record["groups"])
    values = rioxarray.open_rasterio(RALEIGH, masked=True).values
    correlation = pd.DataFrame(values.reshape(6, -1).T).corr().to_numpy()
    np.testing.assert_allclose(raleigh.pearson_r, correlation[np.triu_indices(6, 1)], 1e-9)


@pytest.mark.parametrize(("size", "threads"), [(100, 1), ((37, 489), 3)])
def test_chunks_threads_and_batches_change_nothing(raleigh, monkeypatch, size, threads):
    monkeypatch.setattr(chunks, "CHUNK_PIXELS", 12_000)
    monkeypatch.setattr(pair_counts, "_TABLE_BYTES", 2**21)
    with dask.config.set(num_workers=threads):
        assert_same(independence_test(open_scene(RALEIGH, chunks=size)), raleigh)


@pytest.mark.parametrize("form", ["reversed", "memory", "masked", "transposed", "latlon", "zarr"])
def test_band_order_and_source_change_nothing(raleigh, tmp_path, form):
    scene = rioxarray.open_rasterio(RALEIGH, masked=form == "masked")
    if form == "reversed":
        scene = open_scene(RALEIGH, bands="6-1")
    elif form == "memory":
        scene = open_scene(RALEIGH).load()
    elif form == "transposed":
        scene = scene.transpose("x", "band", "y").chunk(band=1)
    elif form == "latlon":
        scene = scene.rename(y="lat", x="lon")
    elif form == "zarr":
        open_scene(RALEIGH, chunks=128).to_zarr(tmp_path / "a.zarr", consolidated=False)
        scene = xr.open_zarr(tmp_path / "a.zarr", consolidated=False)
    assert_same(scene.rsindep.independence_test(), raleigh)


@pytest.mark.parametrize("transform", [np.log, lambda x: -(x**3)])
def test_a_monotone_transform_hardly_matters(raleigh, transform):
    scene = rioxarray.open_rasterio(RALEIGH, masked=True).astype(float)
    scene[3] = transform(scene[3])
    moved = figures(independence_test(scene)) - figures(raleigh)
    assert moved[["rho1", "mutual_information"]].abs().max(axis=None) < 0.005


def test_exact_equals_a_brute_force_sum():
    values = noise(2, 20, 30, "float64")
    result = independence_test(in_memory(*values), estimator="exact", bandwidth=0.7)
    x = values.reshape(2, -1)
    scaled = (x[:, :, None] - x[:, None]) / (0.7 * x.std(axis=1, ddof=1))[:, None, None]
    kernels = np.maximum(1 - scaled**2, 0) * (1 - np.eye(600))
    joint, product = kernels.prod(0).sum(1) / 599, (kernels.sum(2) / 599).prod(0)
    assert result.rho1.item() == pytest.approx(np.mean(joint > product), abs=1e-9)
    expected = np.log(joint[joint > 0] / product[joint > 0]).mean()
    assert result.mutual_information.item() == pytest.approx(expected, abs=1e-9)
    assert result.isolated.item() == np.sum(joint == 0)


def test_exact_says_when_it_samples_and_ignores_chunks(caplog, monkeypatch):
    options = {"estimator": "exact", "bands": "B3,B4"}
    whole = independence_test(open_scene(RALEIGH), **options)
    assert "seeded sample of 50,000 of the 183,418 pixels" in caplog.text
    monkeypatch.setattr(chunks, "CHUNK_PIXELS", 12_000)
    assert_same(independence_test(open_scene(RALEIGH, chunks=100), **options), whole)


@needs_shared_data
@pytest.mark.parametrize("bands", ["1,3", "1,4"])
def test_a_comb_of_values_is_like_the_data_behind_it(bands):
    path = SHARED / "reference/opengeo_landsat7/LE70220491999322EDC01_stack.gtif"
    scene = open_scene(path, bands=bands)
    exact = independence_test(scene, estimator="exact").mutual_information.item()
    assert dependence_map(scene).mean().compute().item() == pytest.approx(exact, rel=0.25, abs=0.01)
    plain, logged = (independence_test(x).mutual_information.item() for x in (scene, np.log(scene)))
    assert logged == pytest.approx(plain, abs=0.005)


def test_a_correction_that_varies_across_the_scene_is_no_dependence():
    numbers = np.random.default_rng(0).normal(30, 3, (2, 200, 200)).round()
    drift = np.linspace(0, 8, 200).round()
    assert independence_test(in_memory(*(22 * numbers + drift))).mutual_information < 0.005


@pytest.mark.parametrize("cloud", [0, 1])
def test_a_large_scene_is_planned_from_windows_and_again_if_they_mislead(monkeypatch, cloud):
    values = noise(2, 1100, 1000, "float32")
    values[:, :250] += 1000 * cloud  # the windows start below this
    monkeypatch.setattr("rsindep.engine.thinning._WINDOW_SHAPE", (128, 128))
    values[:, 128:256] = values[:, 400:528]
    expected = independence_test(in_memory(*values))
    monkeypatch.setattr(passes, "_WINDOWS_ABOVE_PIXELS", 0)
    recounts = []
    monkeypatch.setattr(
        passes,
        "count_batch",
        lambda *x, **y: recounts.append(1) or pair_counts.count_batch(*x, **y),
    )
    result = independence_test(in_memory(*values))
    assert (result.pixels.item(), len(recounts)) == (1_100_000, cloud)
    for name in "mutual_information", "rho1":
        assert result[name].item() == pytest.approx(expected[name].item(), 0.01)
    assert (dependence_map(in_memory(*values)) > 0).mean() == result.rho1.item()


def test_a_scene_too_large_to_keep_gives_the_same(raleigh, monkeypatch):
    expected = dependence_map(RALEIGH, "B3", "B7").values
    monkeypatch.setattr(passes, "KEEP_BYTES", 0)
    monkeypatch.setattr(pair_counts, "_TABLE_BYTES", 2**21)
    assert_same(independence_test(RALEIGH), raleigh)
    np.testing.assert_array_equal(dependence_map(RALEIGH, "B3", "B7"), expected)


def test_a_pair_does_not_depend_on_the_other_bands(raleigh):
    for pair in "B3,B4", "B7,B4":
        alone = independence_test(RALEIGH, bands=pair)
        assert_same(alone, raleigh.sel(pair=[pair]))


def test_bands_that_hardly_overlap_are_sampled_where_they_do():
    a, b, c = noise(3, 600, 600, "float32")
    a[330:], b[:300], c[:, 20:] = np.nan, np.nan, np.nan
    result = independence_test(in_memory(a, b, c).chunk(y=77, x=211))
    assert result.pixels.values.tolist() == [18_000, 6600, 6000]
    for pair, bands, window in (0, [a, b], np.s_[300:330]), (2, [b, c], np.s_[300:, :20]):
        cropped = independence_test(in_memory(*(band[window] for band in bands)))
        assert result.mutual_information[pair] == cropped.mutual_information.item()


def test_counts_do_not_overflow():
    half = pair_counts.Counts(np.full((1, 1, 1), 3 * 10**9, np.uint32), {}, 3 * 10**9)
    assert pair_counts.merged_counts(half, half).tables.item() == 6 * 10**9


def test_ratios_hold_beyond_four_billion_pixels():
    from rsindep.methods.independence.lattice import lattice_ratio

    ratio, _ = lattice_ratio(np.array([[4, 1], [1, 4]]) * 10**10)
    assert ratio.rho1 == 0.8
    assert ratio.mutual_information == pytest.approx(0.8 * np.log(1.6) + 0.2 * np.log(0.4), 0.01)


def test_a_constant_band_is_named_and_the_others_go_on(caplog):
    a, b = noise(2)
    result = independence_test(in_memory(a=a, flat=np.full_like(a, 7), b=b), joint=True)
    assert result.dependent.values.tolist() == [None, True, None]
    assert result.reason.values.tolist() == ["a band is constant", "", "a band is constant"]
    assert "flat" in caplog.text
    assert as_record(result)["joint"]["bands"] == ["a", "b"]


def test_a_negative_scale_turns_the_correlation():
    assert independence_test(in_memory(*noise(2)), scale=[1, -1]).pearson_r.item() < -0.4


@pytest.mark.parametrize("n", [1, 2, 3, 5])
@pytest.mark.parametrize("estimator", ["lattice", "exact"])
def test_a_few_pixels_are_undecided(n, estimator):
    result = independence_test(in_memory(*noise(3, 1, n)), estimator=estimator, joint=True)
    assert result.dependent.values.tolist() == [None] * 3


def test_tables_keep_their_names_and_skip_missing_rows():
    x, other, error = np.random.default_rng(1).normal(size=(3, 3000))
    frame = pd.DataFrame({"x": x, "y": np.abs(x) + error / 2, "SCL": other})
    frame.iloc[:10, 1] = np.nan
    result = independence_test(frame)
    assert result.pixels.values.tolist() == [2990, 3000, 2990]
    assert as_record(result)["bands"] == ["x", "y", "SCL"]
    assert result.dependent.values.tolist() == [True, False, False]
    with pytest.raises(InputError, match="not numbers: site"):
        independence_test(frame.assign(site=pd.Timestamp("2020-01-01")))


def test_xor_shows_only_jointly():
    rng = np.random.default_rng(3)
    a, b = rng.choice([-1, 1], (2, 64, 64))
    scene = in_memory(*(np.stack([a, b, a * b]) + rng.normal(0, 0.3, (3, 64, 64))))
    result = independence_test(scene, joint=True, alpha=0.01)
    assert not result.dependent.any()
    assert as_record(result)["joint"]["dependent"]
    assert as_record(result)["joint"]["mutual_information"] == pytest.approx(np.log(2), abs=0.15)
    assert [x["dependent"] for x in as_record(result)["unrelated_sets"]] == [True]


def test_a_mix_of_covers_is_dependent_and_neither_cover_is(tmp_path):
    values, labels = two_covers(120, 160, 2)
    scene = open_scene(write(tmp_path / "a.tif", values))
    assert independence_test(scene).dependent.item()
    result = independence_test(scene, by=write(tmp_path / "covers.tif", labels))
    assert result.dependent.values.tolist() == [[False], [False]]
    assert as_record(result)["classes"][1]["pixels"] == 9600
    for at, code in enumerate((1, 2)):
        expected = np.corrcoef(values[:, labels == code])[0, 1]
        assert result.pearson_r[at].item() == pytest.approx(expected)


def test_scattered_polygons_give_effect_sizes_without_a_verdict():
    result = independence_test(open_scene(RALEIGH), by=SAMPLE / "training.gpkg", bands="B1,B5")
    forest = result.sel({"class": "forest"})
    assert forest.mutual_information.item() > 0.3
    assert forest.dependent.item() is None
    assert "scattered" in forest.reason.item()


def test_classes_made_from_the_tested_bands_give_no_verdict(tmp_path):
    values, labels = two_covers(bands=4)
    scene = open_scene(write(tmp_path / "a.tif", values))
    model = scene.rsindep.train(write(tmp_path / "labels.tif", labels), bands="1,2")
    rsindep.classify_to_file(scene, model, tmp_path / "map.tif")
    reopened = open_scene(tmp_path / "map.tif")["class"]
    for classes in tmp_path / "map.tif", reopened, rsindep.classify(scene, model):
        reasons = independence_test(scene, by=classes, bands="2-4").reason[0].values.tolist()
        assert reasons == ["the classes were made from these bands"] * 2 + [""]


@pytest.mark.parametrize(
    "options", [{"alpha": 5}, {"bandwidth": 0}, {"estimator": "fast"}, {"seed": -1}, {"scale": 0}]
)
def test_bad_options(options):
    with pytest.raises(InputError, match=next(iter(options))):
        independence_test(in_memory(*noise()), **options)


def test_columns_of_a_table_are_chosen_by_their_own_names():
    x, y = np.random.default_rng(0).normal(size=(2, 300))
    table = pd.DataFrame({"site": "a", "x": x, "y": x + y})
    result = rsindep.independence_test(table, bands=pd.Index(["y", "x"]))
    assert as_record(result)["bands"] == ["y", "x"]
    assert result.pearson_r.item() == pytest.approx(np.corrcoef(x, x + y)[0, 1])
    assert "Dependence found in the pair" in result.sel(pair="y,x").rsindep.report().html
    table = table.rename(columns={"x": 450, "y": 650})
    result = rsindep.independence_test(table, bands=[650, "n"], index="n=450,650")
    assert as_record(result)["bands"] == ["650", "n"]
