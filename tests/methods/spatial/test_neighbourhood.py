import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from rsindep.methods.spatial.neighbourhood import (
    REACH,
    SIGMAS,
    neighbourhood_images,
    principal_axes,
)


def slow_mean(image, sigma):
    valid = np.isfinite(image)
    options = {"sigma": sigma, "mode": "constant", "radius": round(2 * sigma)}
    return gaussian_filter(np.nan_to_num(image), **options) / gaussian_filter(
        1.0 * valid, **options
    )


def scene(bands):
    rng = np.random.default_rng(0)
    images = 1000 + 100 * rng.normal(size=(bands, 50, 60)).cumsum(axis=0)
    return images, *principal_axes(images.reshape(bands, -1).T)


@pytest.mark.parametrize("bands", [1, 3, 14])
def test_means_and_spreads_are_those_of_scipy_over_the_valid_pixels(bands):
    images, origin, axes = scene(bands)
    images[0, 20:23, 25:40] = np.nan
    images[:, np.isnan(images[0])] = np.nan
    components = np.tensordot(axes, images - origin[:, None, None], 1)
    expected = []
    for sigma in SIGMAS:
        expected += [slow_mean(image, sigma) for image in (components if bands > 10 else images)]
        for image in components[:2]:
            variance = slow_mean(image**2, sigma) - slow_mean(image, sigma) ** 2
            expected.append(np.log(variance + 1e-4) / 2)
    expected = np.where(np.isnan(images[0]), np.nan, expected)
    inner = np.s_[:, REACH:-REACH, REACH:-REACH]
    found = neighbourhood_images(images, origin, axes)
    np.testing.assert_allclose(found[inner], expected[inner], rtol=1e-4, atol=1e-4)


def test_a_pixel_gets_the_same_bits_in_any_block():
    images, origin, axes = scene(4)
    whole = neighbourhood_images(images, origin, axes)
    part = neighbourhood_images(images[:, 7:40, 3:38], origin, axes)
    np.testing.assert_array_equal(part[:, REACH:-REACH, REACH:-REACH], whole[:, 17:30, 13:28])
