import numpy as np
import pytest
import rasterio
import xarray as xr
from scipy import ndimage
from sklearn.metrics import cohen_kappa_score

import rsindep
from rsindep.errors import InputError, OutputError
from tests.rasters import in_memory, origin, write
from tests.shared_data import SAMPLE, SHARED, needs_shared_data

CLEARING = np.s_[60:90, 40:90]


@pytest.fixture(scope="module")
def dates():
    """A part of the sample scene; a noisy copy with a clearing and another gain; the truth."""
    with rasterio.open(SAMPLE / "raleigh.tif") as file:
        before = file.read()[:, 150:300, 150:320].astype(np.float32)
    truth = np.zeros(before.shape[1:], bool)
    truth[CLEARING] = True
    after = np.where(truth, np.array([120, 110, 130, 60, 170, 130])[:, None, None], before)
    after = 30 * after + 500 + np.random.default_rng(0).normal(0, 60, before.shape)
    return before, after.astype(np.float32), truth


def kappa(truth, changed):
    return cohen_kappa_score(truth.ravel(), np.ravel(changed) == 1)


def test_a_clearing_is_found_whatever_the_chunks(dates):
    before, after = in_memory(*dates[0]), in_memory(*dates[1])
    whole = before.rsindep.detect_change(after).compute()
    assert kappa(dates[2], whole.changed) > 0.9
    assert whole.score.median() == pytest.approx(1, abs=0.02)
    xr.testing.assert_equal(whole.changed, (whole.score > whole.threshold).astype("float32"))
    xr.testing.assert_identical(rsindep.detect_change(before.chunk(37), after.chunk(50)), whole)


def test_the_dates_need_no_band_in_common(dates):
    rng = np.random.default_rng(0)
    radar_power = (dates[1][4] / 1000) ** 4 * rng.gamma(8, 1 / 8, dates[2].shape)
    result = rsindep.detect_change(in_memory(*dates[0]), in_memory(radar_power))
    assert kappa(dates[2], result.changed) > 0.8


def test_change_on_a_third_of_the_ground_is_not_taken_for_the_rule(dates):
    field = ndimage.gaussian_filter(np.random.default_rng(1).normal(size=dates[2].shape), 10)
    truth = field > np.quantile(field, 2 / 3)
    after = dates[0] + truth * np.array([30, 30, 60, -30, 70, 60])[:, None, None]
    after += np.random.default_rng(0).normal(0, 2, after.shape)
    result = rsindep.detect_change(in_memory(*dates[0]), in_memory(*after))
    assert kappa(truth, result.changed) > 0.8


@pytest.mark.parametrize("noise", [0, 0.5, 5, 40])
def test_a_rescaled_noisy_copy_has_not_changed(dates, noise):
    copy = 2.5 * (dates[0] + np.random.default_rng(0).normal(0, noise, dates[0].shape)) - 100
    assert rsindep.detect_change(in_memory(*dates[0]), in_memory(*copy)).changed.mean() <= 0.02


def test_the_file_equals_the_lazy_map_and_counts_hectares(dates, tmp_path, monkeypatch):
    stored = dates[1].astype("uint16")
    stored[:, :20] = 0
    before = write(tmp_path / "before.tif", dates[0].astype("uint8"))
    after = write(tmp_path / "after.tif", stored, nodata=0, settings={"scales": [1e-4] * 6})
    lazy = rsindep.open_scene(before).rsindep.detect_change(rsindep.open_scene(after).load())
    monkeypatch.setattr("rsindep.engine.blocks.KEEP_BYTES", 0)
    result = rsindep.detect_change_to_file(before, after, tmp_path / "change.tif")
    with rasterio.open(tmp_path / "change.tif") as file:
        assert file.descriptions == ("score", "changed")
        score, changed = file.read()
    np.testing.assert_array_equal([score, changed], lazy.to_dataarray())
    assert np.isnan(changed[:20]).all() and np.isfinite(score[20:]).all()
    assert result.changed_hectares == pytest.approx(np.nansum(changed) / 100)
    assert result.changed_share == pytest.approx(np.nanmean(changed))
    for source in tmp_path / "change.tif", lazy:
        points = rsindep.draw_sample(source, size=400)
        areas = rsindep.assess(source, points.assign(label=points.mapped_as)).area
        assert areas.sel({"class": "changed"}) == pytest.approx(result.changed_hectares)
    assert "have changed" in result.rsindep.report().html
    assert "above" in lazy.rsindep.report().html
    with pytest.raises(OutputError, match="would replace the input"):
        lazy.rsindep.write_map(after, overwrite=True)


def test_a_coarser_date_on_part_of_the_ground(dates, tmp_path):
    coarse = dates[1][:, 30:, :].reshape(6, 60, 2, 85, 2).mean(axis=(2, 4))
    before = write(tmp_path / "before.tif", dates[0])
    after = write(tmp_path / "after.tif", coarse, transform=origin(20, north=4_000_000 - 300))
    result = rsindep.detect_change(before, after, after_options={"bands": "3-5"})
    assert result.rio.transform() == origin(10, north=4_000_000 - 300)
    assert kappa(dates[2][30:], result.changed) > 0.85


def test_a_small_valid_part_of_a_large_grid_is_sampled_again(dates, monkeypatch):
    monkeypatch.setattr("rsindep.change.windows._MOST_WINDOWS", 60)
    gaps = (0, 0), (0, 900), (0, 900)
    before, after = (in_memory(*np.pad(x[3:], gaps, constant_values=np.nan)) for x in dates[:2])
    assert kappa(dates[2], rsindep.detect_change(before, after).changed[:150, :170]) > 0.85


def test_dates_that_cannot_be_compared(dates, tmp_path):
    scene = in_memory(*dates[0])
    with pytest.raises(InputError, match="at least 400"):
        rsindep.detect_change(*[scene.isel(x=slice(15), y=slice(15))] * 2)
    with pytest.raises(InputError, match="same values everywhere"):
        rsindep.detect_change(scene, scene * 0 + 7)
    far = write(tmp_path / "far.tif", dates[0], transform=origin(west=600_000))
    with pytest.raises(InputError, match="no area in common"):
        rsindep.detect_change(write(tmp_path / "near.tif", dates[0]), far)


@needs_shared_data
@pytest.mark.parametrize(("pair", "least"), [("taizhou", 0.94), ("shuguang", 0.70)])
def test_labelled_pairs(pair, least):
    folder = SHARED / "reference" / "change" / pair
    changed = rsindep.detect_change(folder / "t1.tif", folder / "t2.tif").changed.values
    with rasterio.open(folder / "label.tif") as file:
        labels = file.read(1)
    used = (labels > 0) & np.isfinite(changed)
    assert kappa(labels[used] == 2, changed[used]) >= least


@needs_shared_data
def test_dates_ten_days_apart_have_hardly_changed():
    dates = (SHARED / f"redistributable/slovenia/2015-{day}.tif" for day in ("08-30", "09-09"))
    assert rsindep.detect_change(*dates).changed.mean() <= 0.02
