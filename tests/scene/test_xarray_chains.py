"""Random chains of ordinary xarray steps give what they give on plain floats."""

import numpy as np
import pytest
import rioxarray
import xarray as xr
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from rsindep import InputError, decode_scene, open_scene
from tests.rasters import noise, write

NAMES = ["red", "nir"]
SHAPE = 12, 14
STORAGE = [
    # nodata, scale, offset, with a mask
    (0, 1e-4, 0.0, False),
    (65535, 1e-4, -0.005, True),
    (9999, 0.5, 10.0, False),
    (None, 2.0, 0.0, True),
]

STEPS = {
    "times": lambda a, b: a * 2,
    "plus": lambda a, b: a + b,
    "ratio": lambda a, b: a / (abs(b) + 1),
    "where": lambda a, b: a.where(a.x > a.x[1]),
    "where_other": lambda a, b: a.where(a.y < a.y[2], b),
    "isel": lambda a, b: a.isel(x=slice(1, None)),
    "mean": lambda a, b: xr.concat([a, b], "time").mean("time"),
    "median": lambda a, b: xr.concat([a, b, a], "time").median("time"),
    "max": lambda a, b: xr.concat([a, b], "time").max("time"),
    "second_date": lambda a, b: xr.concat([a, b], "time").isel(time=1),
    "side_by_side": lambda a, b: xr.concat([a.isel(x=slice(4)), b.isel(x=slice(4, None))], "x"),
    "assign": lambda a, b: a.assign(nir=b["nir"] - a["red"]),
    "borrow": lambda a, b: a.assign(red=b["red"]),
    "rechunk": lambda a, b: a.chunk(x=5, y=7),
    "load": lambda a, b: a.compute(),
}
chains = st.lists(
    st.tuples(st.sampled_from(list(STEPS)), st.integers(0, 3)), min_size=1, max_size=4
)


@pytest.fixture(scope="module")
def dates(tmp_path_factory):
    """For each kind of storage: its file, and its physical values by hand."""
    folder, found = tmp_path_factory.mktemp("dates"), []
    for seed, (nodata, scale, offset, masked) in enumerate(STORAGE):
        gaps, hidden = np.random.default_rng(seed).random((2, 2, *SHAPE)) < 0.15
        values = noise(2, *SHAPE, seed=seed)
        physical = (values * scale + offset).astype("float32")
        if nodata is not None:
            values[gaps], physical[gaps] = nodata, np.nan
        tags = {"scales": [scale] * 2, "offsets": [offset] * 2}
        mask = ~hidden[0] if masked else None
        path = write(folder / f"{seed}.tif", values, NAMES, mask, tags, nodata=nodata)
        found.append((path, physical, np.where(hidden[0] & masked, np.nan, physical)))
    return found


@pytest.fixture(scope="module")
def opened(dates):
    """No step changes a scene in place, so all the chains can start from the same ones."""
    return [open_scene(path) for path, *_ in dates]


def run(chain, scenes, start):
    scene = scenes[start]
    for step, other in chain:
        scene = STEPS[step](scene, scenes[other].sel(x=scene.x))
    return scene


def plain(values, like):
    coords = {dim: like[dim].values for dim in "yx"}
    return xr.Dataset(
        {x: (("y", "x"), band) for x, band in zip(NAMES, values, strict=True)}, coords
    )


def assert_same(scene, expected):
    found, wanted = (x.to_dataarray().values for x in (decode_scene(scene), expected))
    np.testing.assert_allclose(
        found, np.where(np.isnan(wanted).any(axis=0), np.nan, wanted), 1e-5, 1e-7
    )


@settings(max_examples=60)
@given(chains, st.integers(0, 3))
def test_steps_on_open_scenes_equal_those_on_plain_floats(dates, opened, chain, start):
    floats = [plain(values, opened[0]) for *_, values in dates]
    assert_same(run(chain, opened, start), run(chain, floats, start))


@settings(max_examples=80)
@given(chains, st.integers(0, 3), st.booleans())
def test_steps_on_rioxarrays_arrays_equal_them_or_are_refused(dates, chain, start, chunked):
    """rioxarray does not read a file's mask, so neither do the plain floats.

    xarray drops the attributes on which two operands differ. With none left, the numbers stand.
    """
    options = {"band_as_variable": True, "chunks": {} if chunked else None}
    scenes = [rioxarray.open_rasterio(path, **options) for path, *_ in dates]
    result = run(chain, [scene.rename(band_1="red", band_2="nir") for scene in scenes], start)
    assume(all({"scale_factor", "add_offset"} & set(band.attrs) for band in result.values()))
    floats = [plain(values, scenes[0]) for _, values, _ in dates]
    try:
        assert_same(result, run(chain, floats, start))
    except InputError as error:
        assert "open_scene" in str(error)
        assert {step for step, _ in chain} - {"isel", "rechunk", "load", "borrow"}
