"""The rule for undeclared fill: what it must find, and what it must leave."""

import numpy as np
import pytest
import rasterio
from scipy import ndimage

from rsindep.methods.fill import (
    Fill,
    FillFindings,
    find_fill,
    find_fill_in_column,
    sample_windows,
    shapes,
)
from tests.shared_data import SAMPLE, SHARED, needs_shared_data

NOTHING = FillFindings()


def read(path):
    with rasterio.open(path) as file:
        return file.read()


RALEIGH = read(SAMPLE / "raleigh.tif")
VALID = (RALEIGH != 0).all(axis=0)
INNER = RALEIGH[:, 60:380, 60:420]


def field(seed, smoothing, shape=INNER.shape[1:]):
    values = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), smoothing)
    return values / values.std()


CLOUDS = field(0, 8) > 1.2


def findings(values, invalid=None):
    invalid = np.zeros(values.shape, bool) if invalid is None else invalid
    windows = [(slice(None), *x) for x in sample_windows(values.shape[1:], len(values))]
    return find_fill([values[x] for x in windows], [invalid[x] for x in windows])


def dropped(values):
    found = findings(values)
    assert not found.doubtful
    return np.any([fill.pixels(values) for fill in found.certain], axis=0)


def test_a_margin_that_is_wider_in_one_band():
    assert np.array_equal(dropped(RALEIGH), ~VALID)


def test_a_clean_or_declared_scene_has_no_fill():
    assert findings(INNER) == NOTHING
    assert findings(RALEIGH, RALEIGH == 0) == NOTHING


@pytest.mark.parametrize(
    ("value", "dtype"),
    [(0, "uint8"), (255, "uint8"), (65535, "uint16"), (-9999, "int16"), (-1, "float64"),
     (-3.4e38, "float32"), (9.96921e36, "float32")],
)  # fmt: skip
@pytest.mark.parametrize("bands", [1, 3])
def test_margins_of_any_value(value, dtype, bands):
    values = np.where(VALID, np.minimum(RALEIGH[:bands], 254).astype(dtype), value).astype(dtype)
    assert np.array_equal(dropped(values), ~VALID)


def test_a_margin_that_was_scaled_band_by_band():
    values = (RALEIGH * VALID) * np.arange(1, 7)[:, None, None] - np.arange(6)[:, None, None]
    assert np.array_equal(dropped(values), ~VALID)


def test_a_blurred_margin():
    rows, cols = np.indices(INNER.shape[1:])
    covered = np.clip((cols - 0.2 * rows - 20) / 3, 0, 1)
    assert np.array_equal(dropped((INNER * covered).astype("uint8")), covered < 0.01)


def test_burnt_clouds_are_fill_in_all_bands_and_doubtful_in_one():
    assert np.array_equal(dropped(INNER * ~CLOUDS), CLOUDS)
    values = INNER.copy()
    values[3, CLOUDS] = 0
    assert findings(values) == FillFindings(doubtful=(Fill((3,), (0,)),))


def test_thin_stripes_and_zeros_among_negative_values():
    stripes = np.indices(INNER.shape[1:])[0] % 16 == 0
    assert np.array_equal(dropped(INNER * ~stripes), stripes)
    assert np.array_equal(dropped((INNER - 40.5) * ~CLOUDS), CLOUDS)


def test_several_kinds_at_once_in_bands_of_different_types():
    first, second = INNER[0].astype("int16"), INNER[1].astype("float32")
    first[5, 5], first[9, 9], second[7, 7], second[8, 8] = -32768, -9999, -999.9, np.nan
    found = find_fill([[first, second]], [np.zeros((2, *first.shape), bool)])
    pixels = np.any([fill.pixels([first, second]) for fill in found.certain], axis=0)
    assert np.argwhere(pixels).tolist() == [[5, 5], [7, 7], [9, 9]]


def test_a_large_scene_is_decided_from_a_small_part():
    values = np.tile(INNER[:3], (1, 8, 8))
    rows, cols = np.ogrid[: values.shape[1], : values.shape[2]]
    corner = rows + cols > sum(values.shape[1:]) - 150
    assert np.array_equal(dropped(values * ~corner), corner)
    for shape, bands in [((10980, 10980), 12), ((3000, 3000), 200), ((40, 10**6), 3)]:
        windows = sample_windows(shape, bands)
        assert bands * sum((r.stop - r.start) * (c.stop - c.start) for r, c in windows) <= 2**23
        assert (windows[0][0].start, windows[-1][0].stop, windows[-1][1].stop) == (0, *shape)


@pytest.mark.parametrize("dry", [0.2, 0.5, 0.7, 0.9])
@pytest.mark.parametrize("smoothing", [0, 2, 6, 15])
def test_dry_weather_is_never_fill(dry, smoothing):
    for seed in range(100, 108):
        rng = np.random.default_rng(seed)
        fields = field(seed, (0, smoothing, smoothing), (2, 96, 96))
        excess = np.maximum(fields - np.quantile(fields, dry, axis=(1, 2), keepdims=True), 0)
        showers = (excess > 0) * rng.gamma(0.8, 4, excess.shape)
        thresholded = (excess > 0) * np.exp(excess)
        for rain in (excess, np.expm1(excess), np.ceil(30 * excess**2), showers, thresholded):
            assert findings(rain) == NOTHING
            assert findings(rain[:1]) == NOTHING


def test_dry_weather_does_not_go_with_a_margin_of_zeros():
    rain = np.maximum(field(1, 5) + 0.8, 0)[None]
    rain[..., :40] = 0
    assert not findings(rain).certain


def test_saturation_and_clipped_water_are_real():
    glint = INNER // 3
    glint[:, 50:52, 50:52] = 255
    assert findings(glint) == NOTHING
    assert findings(np.minimum(INNER.astype(int) * 3, 255)) == NOTHING
    assert findings(np.maximum(INNER[3:].astype(int) - 35, 0)) == NOTHING


@pytest.mark.parametrize("seed", range(5))
def test_the_sea_is_real_with_slope_and_aspect_too(seed):
    height = np.maximum(300 * field(seed, 25) + 20 * field(seed + 9, 2), 0)
    south, east = np.gradient(height)
    terrain = np.array([height, np.hypot(south, east), np.arctan2(south, east) % (2 * np.pi)])
    assert findings(terrain[:1]) == NOTHING
    assert findings(terrain) == NOTHING


@pytest.mark.parametrize("classes", [2, 7, 60])
def test_classes_and_flags_are_real_but_a_negative_code_is_not(classes):
    parcels = np.random.default_rng(0).integers(classes, size=(2, 30, 30))
    codes = parcels.repeat(6, axis=1).repeat(6, axis=2)
    for margin in (0, 255):
        codes[..., :20] = margin
        assert findings(codes) == NOTHING
    codes[..., :20] = -9999
    assert np.array_equal(dropped(codes), codes[0] == -9999)


@pytest.mark.parametrize("shape", [(1, 1, 1), (2, 1, 50), (2, 50, 1), (3, 40, 40)])
@pytest.mark.parametrize("value", [0, np.nan, 255, True])
def test_constant_and_tiny_scenes(shape, value):
    assert findings(np.full(shape, value)) == NOTHING


def test_shapes_agree_with_scipy():
    patches = field(0, (0, 1.5, 1.5), (3, 40, 50)) > 0
    square = np.ones((1, 3, 3), bool)
    opened = ndimage.binary_dilation(
        ndimage.binary_erosion(patches, square, border_value=1), square
    )
    assert np.array_equal(shapes.solid(patches), opened)
    steps = ndimage.distance_transform_cdt(~patches[0], "chessboard")
    assert np.array_equal(shapes.rim(patches, 2)[0], steps == 2)


@pytest.mark.parametrize("code", [-99, -999, -9999.9, 9999, -32768, -3.4e38, 1e20])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_codes_among_targets(code, dtype):
    targets = np.append(np.random.default_rng(0).gamma(2, 200, 150), [code, 0, np.nan]).astype(
        dtype
    )
    assert find_fill_in_column(targets) == ((targets[150].item(),), ())


def test_real_targets_that_look_like_codes():
    rng = np.random.default_rng(0)
    for targets in (
        rng.integers(0, 1000, 5000),
        rng.integers(-999, 0, 5000),
        [0, 0, 0, 50, 255],
        [],
    ):
        assert find_fill_in_column(np.array(targets)) == ((), ())
    assert find_fill_in_column(np.append(rng.uniform(0, 8000, 99), [9999] * 5)) == ((), (9999,))


@needs_shared_data
def test_real_rain_and_real_land_in_sea_temperatures():
    climate = SHARED / "reference" / "climate"
    rain = read(
        f"netcdf:{climate}/stage_iv_rain.nc:Total_precipitation_surface_1_Hour_Accumulation"
    )
    for hour in range(len(rain) - 1):
        assert findings(rain[hour : hour + 2]) == NOTHING
    for variable in ("sst", "anom", "ice"):
        values = read(f"netcdf:{climate}/oisst.nc:{variable}")
        assert findings(values) == FillFindings((Fill((0,), (-999,)),))
