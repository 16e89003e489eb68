import dask
import numpy as np
import pytest
import rasterio
from affine import Affine
from sklearn.metrics import roc_auc_score

from rsindep import InputError, dependence_map, independence_test, open_scene
from rsindep.methods.independence.windows import window_strengths
from tests.rasters import CountingScheduler, in_memory, noise, write
from tests.shared_data import SAMPLE, SHARED, needs_shared_data


def test_the_share_decided_dependent_is_rho1(tmp_path):
    scene = open_scene(SAMPLE / "raleigh.tif", chunks=150)
    result = independence_test(scene, bands="B3,B4")
    scene.rsindep.dependence_map("B3", "B4").rsindep.write_map(tmp_path / "map.tif")
    with rasterio.open(tmp_path / "map.tif") as file:
        assert file.descriptions == ("log_ratio", "dependent")
        ratio, decided = file.read().astype(float)
    assert np.count_nonzero(~np.isnan(decided)) == result.pixels
    assert np.nanmean(decided) == pytest.approx(result.rho1.item(), abs=1e-12)
    assert np.nanmean(ratio) == pytest.approx(result.mutual_information.item(), abs=0.005)


def test_the_map_is_lazy_and_pairs_add_up():
    scene = in_memory(*noise(4))
    both = dependence_map(scene, ("b1", "b2"), (3, 4))
    with dask.config.set(scheduler=(scheduler := CountingScheduler())):
        difference = both - dependence_map(scene, "b1", "b2")
        before = scheduler.computes
        difference = difference.compute()
    assert scheduler.computes == before + 1
    np.testing.assert_allclose(difference, dependence_map(scene, "b3", "b4"), atol=1e-5)


@pytest.mark.parametrize("pairs", [("b1",), ("b1", "b1"), ("b1", "b2", "b3"), (), ("b1", "flat")])
def test_a_map_needs_pairs_of_varying_bands(pairs):
    with pytest.raises(InputError):
        dependence_map(in_memory(*noise(), flat=np.ones((40, 50))), *pairs)


@needs_shared_data
def test_swapped_pixels_stand_out_between_two_dates():
    dates = sorted((SHARED / "reference/opengeo_landsat7").glob("LE7*.gtif"))
    before, after = (open_scene(path, bands="1-6").to_dataarray().values for path in dates)
    flat = after.reshape(6, -1)
    places = np.random.default_rng(0).choice(flat.shape[1], flat.shape[1] // 100, replace=False)
    flat[:, places] = flat[:, np.roll(places, 1)]
    ratio = dependence_map(in_memory(*before, *after), *((n, n + 6) for n in range(1, 7)))
    swapped = np.isin(np.arange(flat.shape[1]), places)
    auc = roc_auc_score(swapped, -ratio.values.ravel())
    print(f"AUC {auc:.3f}")
    assert auc >= 0.75


def test_a_map_of_windows_is_lazy_seamless_and_in_place(tmp_path, monkeypatch):
    monkeypatch.setattr("rsindep.geo.chunks.CHUNK_PIXELS", 2000)
    path = write(tmp_path / "a.tif", noise(2, 100, 130))
    scene = open_scene(path, chunks=(37, 29), nodata=0)
    with dask.config.set(scheduler=(scheduler := CountingScheduler())):
        strengths = scene.rsindep.dependence_map(1, 2, window=16)
    assert scheduler.computes == 0
    expected = window_strengths(*noise(2, 100, 130), np.ones((100, 130), bool), 16)
    strengths.rsindep.write_map(tmp_path / "map.tif")
    with rasterio.open(tmp_path / "map.tif") as file, rasterio.open(path) as source:
        np.testing.assert_array_equal(file.read(), expected[None])
        assert file.transform == source.transform * Affine.scale(16)


@pytest.mark.parametrize("window", [0, 5, 51, 7.5])
def test_a_window_must_fit(window):
    with pytest.raises(InputError, match="6 to 50 pixels"):
        dependence_map(in_memory(*noise(2)), window=window)
