import numpy as np
import pandas as pd
import pytest
import xarray as xr
from typer.testing import CliRunner

import rsindep
from rsindep import InputError, classify, extract_samples, train
from rsindep.cli.main import app
from rsindep.scene.dates import split_date
from tests.landscapes import as_labels, black_squares, crops, fields, on_grid, some_of
from tests.rasters import origin, write

TRUTH = fields(40, size=4)
DATES = pd.date_range("2021-03-05", "2021-10-20", freq="19D")
LABELS = as_labels(TRUTH * some_of(black_squares(TRUTH.shape, 10), 300))


@pytest.fixture(scope="module")
def cube():
    return crops(TRUTH, DATES)


@pytest.fixture(scope="module")
def model(cube):
    return train(cube, LABELS, every="month")


@pytest.fixture(scope="module")
def expected(cube, model):
    return classify(cube, model, probabilities=True).compute()


def test_every_pixel_is_mapped_though_few_are_clear_on_all_dates(cube, expected):
    assert cube.notnull().all("time").mean() < 0.1
    assert expected.classes.dims == ("y", "x")
    assert (expected.classes == TRUTH).mean() > 0.97 and (expected.classes > 0).all()


def test_samples_are_each_pixels_own_linear_interpolation(cube):
    table = extract_samples(cube, LABELS, every="30d", size=20)
    days = (DATES - DATES[0]).days.values
    for _, row in table.iterrows():
        values = cube.sel(x=row.geometry.x, y=row.geometry.y).values
        clear = np.isfinite(values)
        found = row[[f"ndvi_day_{day}" for day in range(0, 241, 30)]].astype(float)
        np.testing.assert_allclose(
            found, np.interp(range(0, 241, 30), days[clear], values[clear]), atol=1e-6
        )


def test_a_saved_model_maps_another_year_with_other_dates(model, tmp_path):
    model.save(tmp_path / "a.model")
    truth = fields(40, seed=1, size=4)
    later = crops(truth, pd.date_range("2024-02-10", "2024-11-01", freq="13D"), seed=1)
    shuffled = later.isel(time=np.random.default_rng(0).permutation(len(later)))
    assert (classify(shuffled.chunk(time=3, y=15), tmp_path / "a.model") == truth).mean() > 0.97


@pytest.mark.parametrize(
    ("first", "last", "cause"),
    [("2022-07-01", "2022-10-30", "too little"), ("2022-01-01", "2023-12-01", "several")],
)
def test_dates_that_do_not_make_one_season_are_refused(model, first, last, cause):
    with pytest.raises(InputError, match=f"covers {cause}"):
        classify(crops(TRUTH, pd.date_range(first, last, freq="30D")), model)


def test_the_two_ends_of_a_season_are_too_little_of_it(cube, model):
    with pytest.raises(InputError, match="no date for 228 days"):
        classify(cube.isel(time=[0, -1]), model)


def dated_files(cube, folder):
    return [
        write(folder / f"S2_{day:%Y%m%d}_ndvi.tif", x.values)
        for day, x in zip(DATES, cube, strict=True)
    ]


def named_files(cube, folder):
    return [
        f"{day:%F}={write(folder / f'{at}.tif', cube[at].values)}" for at, day in enumerate(DATES)
    ]


def dated_bands(cube, folder):
    return write(folder / "ndvi.tif", cube.values, [f"{day:%F}" for day in DATES])


@pytest.mark.parametrize("layout", [dated_files, named_files, dated_bands])
def test_files_give_the_map_of_the_cube(cube, model, expected, layout, tmp_path):
    found = classify(layout(cube, tmp_path), model, probabilities=True)
    np.testing.assert_array_equal(found.probabilities, expected.probabilities)


def test_a_date_that_covers_part_of_the_ground_is_a_gap_elsewhere(cube, model, tmp_path):
    files = dated_files(cube, tmp_path)
    write(files[0], cube.values[0, :, 25:], transform=origin(west=500_250))
    holed = cube.copy()
    holed[0, :, :25] = np.nan
    found, wanted = (classify(x, model, probabilities=True).probabilities for x in (files, holed))
    np.testing.assert_array_equal(found, wanted)


def test_each_date_has_its_own_mask_and_index_and_a_static_band_counts_once(cube):
    clouds, height = cube.isnull(), on_grid(np.indices(TRUTH.shape)[0] * 1.0)
    bands = {"red": (1 - cube / 2).fillna(9), "nir": (1 + cube / 2).fillna(9), "height": height}
    options = {"mask": clouds, "index": "ndvi=nir,red", "bands": "height", "every": "60d"}
    table = extract_samples(xr.Dataset(bands), LABELS, **options)
    plain = extract_samples(cube, LABELS, every="60d")
    assert list(table.columns[5:-1]) == ["height", *plain.columns[5:-1]]
    np.testing.assert_allclose(2 * table["ndvi_day_120"], plain["ndvi_day_120"], atol=1e-5)
    np.testing.assert_array_equal(table.height, (3_999_995 - table.geometry.y) / 10)


def test_the_command_line_maps_classes_and_quantities_from_masked_dates(cube, tmp_path):
    names = [f"{day:%F}" for day in DATES]
    scene = write(tmp_path / "ndvi.tif", cube.fillna(5).values, names, nodata=-9)
    mask = write(tmp_path / "clouds.tif", cube.isnull().values.astype("uint8"), names)
    peaks = np.where(LABELS > 0, 60.0 * TRUTH, np.nan)
    for command, labels, wanted in (
        ("classify", LABELS.values, TRUTH),
        ("regress", peaks, 60 * TRUTH),
    ):
        path = write(tmp_path / "labels.tif", labels, nodata=labels.min())
        arguments = [scene, "--mask", mask, "--every", "30d", "--labels", path, "--spatial", "off"]
        result = CliRunner().invoke(app, [command, *arguments, "-o", f"{tmp_path}/{command}.tif"])
        assert result.exit_code == 0, result.output
        assert "9 steps of 30d from 2021-03-05" in result.stdout
        mapped = rsindep.open_scene(tmp_path / f"{command}.tif").to_dataarray()[0]
        assert np.isclose(mapped, wanted, rtol=0.15).mean() > 0.9


def test_what_is_no_series_is_refused(cube, model, tmp_path):
    with pytest.raises(InputError, match="two dates or more"):
        classify(cube.isel(time=0), model)
    with pytest.raises(InputError, match=r"dem\.tif has no date"):
        classify([*dated_files(cube, tmp_path), write(tmp_path / "dem.tif", TRUTH * 1.0)], model)
    with pytest.raises(InputError, match="must hold dates"):
        classify(cube.assign_coords(time=np.arange(len(DATES))), model)
    for every, cause in (("fortnightly", "like 16d"), ("0d", "like 16d"), ("600d", "too few")):
        with pytest.raises(InputError, match=cause):
            train(cube, LABELS, every=every)


@pytest.mark.parametrize(
    "name",
    [
        "S2B_MSIL2A_20230601T100029_N0509_R122_T33UUS_20230603T145301.SAFE",
        "LC09_L2SP_192023_20230601_20230603_02_T1_SR_B4.TIF",
        "HLS.S30.T33UUS.2023152T100029.v2.0.B04.tif",
        "MOD13Q1.A2023152.h18v03.061.2023170012345.hdf",
        "LE70220492023152EDC01_stack.gtif",
        "ndvi_2023_06_01.tif",
    ],
)
def test_dates_in_the_names_of_real_files(name):
    assert f"{split_date(name)[0]:%F}" == "2023-06-01"


def test_tiles_of_one_pass_are_one_date(cube, model, expected, tmp_path):
    for date, image in zip(DATES, cube, strict=True):
        for tile, seconds, columns in ("T33TVL", 8, slice(25)), ("T33TWL", 22, slice(20, None)):
            name = f"{tile}_{date:%Y%m%d}T1000{seconds:02}_ndvi.tif"
            rsindep.write_map(image.isel(x=columns).rename("ndvi"), tmp_path / name)
    assert np.array_equal(classify(sorted(tmp_path.glob("*.tif")), model), expected.classes)
