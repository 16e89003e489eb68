import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import adjusted_rand_score

from rsindep.errors import InputError
from rsindep.methods.classification.model import sum_terms
from rsindep.methods.clustering import fit_clusters, noise_fraction_axes
from rsindep.numerics.tiles import from_tiles, to_tiles


def log_densities(clusters, pixels):
    scores = sum_terms(clusters.model.terms, clusters.model.offsets, to_tiles(pixels))
    return from_tiles(scores, pixels.shape[1])


@pytest.fixture(scope="module")
def covers():
    """Three long, thin clusters side by side, which k-means would cut across, and a loud band."""
    rng = np.random.default_rng(0)
    classes = np.repeat(range(3), [1500, 1000, 500])
    along, across = 10 * rng.normal(size=3000), classes + 0.1 * rng.normal(size=3000)
    pixels = np.array([along + across, along - across, 1000 * rng.normal(size=3000)])
    return pixels, classes, fit_clusters(pixels, np.diff(pixels), 3)


def test_clusters_are_found_and_ordered_by_size(covers):
    pixels, classes, clusters = covers
    assert adjusted_rand_score(classes, log_densities(clusters, pixels).argmax(axis=0)) > 0.99
    np.testing.assert_allclose(clusters.model.priors, [1 / 2, 1 / 3, 1 / 6], atol=0.01)


def test_the_kernels_are_students_t(covers):
    pixels, _, clusters = covers
    [kernels] = clusters.model.terms
    points = (pixels.T - kernels.origin) @ kernels.axes.T
    expected = [
        stats.multivariate_t(centre, np.linalg.inv(w.T @ w) * 8 / 5, df=5).logpdf(points)
        for centre, w in zip(kernels.centres, kernels.whiteners, strict=True)
    ]
    assert np.ptp(log_densities(clusters, pixels) - expected) < 1e-3


def test_the_first_axis_has_the_least_noise(covers):
    pixels = covers[0]
    axis = noise_fraction_axes(pixels, np.diff(pixels))[0]
    np.testing.assert_allclose(axis / axis[0], [1, -1, 0], atol=0.01)


def test_too_few_distinct_pixels_give_fewer_clusters():
    pixels = np.array([[1.0, 5.0] * 200, [7.0] * 400])
    assert len(fit_clusters(pixels, np.diff(pixels), 4).spectra) == 2
    with pytest.raises(InputError, match="nothing to cluster"):
        fit_clusters(pixels[1:], np.diff(pixels[1:]), 2)
