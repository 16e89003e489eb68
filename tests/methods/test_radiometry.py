import numpy as np
import pytest

from rsindep.errors import InputError
from rsindep.methods.radiometry import Radiometry

WATER, FOREST, SAND = [500, 400, 300, 100], [450, 600, 400, 3000], [1600, 1900, 2300, 2900]


def pixels(*covers, seed=0):
    rng = np.random.default_rng(seed)
    means = np.repeat(covers, 1000, axis=0)
    return (means * rng.normal(1, 0.05, (len(means), 1)) + rng.normal(0, 20, means.shape)).T


@pytest.fixture(scope="module")
def radiometry():
    return Radiometry.fit(pixels(WATER, FOREST, SAND))


@pytest.mark.parametrize(("scale", "offset"), [(1, 1000), (1, -1000), (1e-4, 0), (1e4, 1e7)])
def test_an_offset_or_a_scale_is_found(radiometry, scale, offset):
    other = pixels(WATER, FOREST, SAND, seed=1) * scale + offset
    assert radiometry.rescaling(other) == pytest.approx((scale, offset), rel=0.1)
    assert not radiometry.is_familiar(other)


@pytest.mark.parametrize("cover", [WATER, FOREST, SAND])
def test_one_cover_alone_or_a_little_haze_is_no_rescaling(radiometry, cover):
    assert radiometry.is_familiar(pixels(cover, seed=1))
    assert radiometry.rescaling(pixels(cover, seed=1)) is None
    assert radiometry.rescaling(pixels(WATER, FOREST, SAND, seed=1) + 100) is None


def test_damaged_arrays_are_refused(radiometry):
    arrays = radiometry.to_arrays()
    assert Radiometry.from_arrays(arrays, 4).usual_distance == radiometry.usual_distance
    with pytest.raises(InputError, match="damaged"):
        Radiometry.from_arrays(arrays, 3)
    with pytest.raises(InputError, match="damaged"):
        Radiometry.from_arrays(arrays | {"radiometry_anchors": np.zeros((5, 3))}, 4)
