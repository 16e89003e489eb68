"""A test's result is a plain Dataset, and its report follows whatever is done to it."""

import numpy as np
import pytest
import xarray as xr

from rsindep import InputError, as_record, independence_test, plots
from rsindep.report.records import as_frame, summarise
from tests.rasters import in_memory, noise


def scene_of(seed):
    a, other = noise(2, seed=seed).astype(float)
    return in_memory(a=a, b=a + other / 9, c=noise(1, seed=seed + 1)[0], flat=np.ones_like(a))


@pytest.fixture(scope="module")
def result():
    return independence_test(scene_of(0), joint=True)


@pytest.fixture(scope="module")
def by_class():
    classes = xr.DataArray(np.repeat([[1], [2]], 20, 0).repeat(50, 1), dims=("y", "x"))
    return independence_test(scene_of(0), by=classes)


@pytest.mark.parametrize("kind", ["netcdf", "zarr"])
def test_a_saved_result_gives_the_same_record_and_a_page(result, by_class, tmp_path, kind):
    with_scales = independence_test(scene_of(0), scales=True, bands="a,flat")
    for at, saved in enumerate([result, by_class, with_scales]):
        if kind == "zarr":
            saved.to_zarr(path := tmp_path / f"{at}.zarr", consolidated=False)
            opened = xr.load_dataset(path, engine="zarr", consolidated=False)
        else:
            saved.to_netcdf(path := tmp_path / f"{at}.nc", engine="scipy")
            opened = xr.load_dataset(path)
        assert as_record(opened) == as_record(saved)
        assert summarise(opened) == summarise(saved)
    assert "constant" in opened.rsindep.report().html


def test_a_plain_boolean_stands_beside_the_verdict(result):
    assert result.dependent.values.tolist() == [True, False, None, False, None, None]
    assert result.pair[~result.dependence_found].size == 5
    assert len(result.to_dataframe()) == len(as_frame(result)) == 6


def test_a_pair_is_found_in_either_order(result):
    xr.testing.assert_identical(result.sel(pair="b,a"), result.sel(pair="a,b"))
    assert result.sortby("rho1").sel(pair=["c,a", "b,c"]).pair.values.tolist() == ["a,c", "b,c"]
    with pytest.raises(KeyError):
        result.sel(pair="a,z")


def test_a_slice_reports_only_what_it_holds(result, by_class):
    whole, part = as_record(result), as_record(result.sel(pair=["a,c", "b,c"]))
    assert [group["bands"] for group in whole["groups"]] == [["a", "b"]] and "joint" in whole
    assert (part["groups"], "joint" in part, part["bands"]) == ([], False, ["a", "b", "c"])
    assert "Dependence found in the pair" in result.sel(pair="a,b").rsindep.report().html
    assert len(as_record(result.where(result.dependence_found))["pairs"]) == 1
    assert as_record(by_class)["pixels"] == 2000
    assert as_record(by_class.sel({"class": "2"}))["pixels"] == 1000


def test_a_joined_result_borrows_nothing_from_its_first_part(result):
    joined = xr.concat([result, independence_test(scene_of(5))], xr.Variable("site", ["x", "y"]))
    first, second = as_record(joined)["slices"]
    assert ("joint" in first, "joint" in second, second["site"]) == (True, False, "y")
    assert "of 12 tests" in joined.rsindep.report().html
    with pytest.raises(InputError, match="sample of pixels"):
        plots.null_distribution(joined, within="y")
