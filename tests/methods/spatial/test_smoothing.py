import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from scipy.special import softmax

from rsindep.errors import InputError
from rsindep.methods.spatial.choice import HeldOutPosteriors, choose_smoothing
from rsindep.methods.spatial.smoothing import REACHES, Smoothing
from rsindep.methods.spatial.stencil import OFFSETS, stencil_means

PRIORS = np.array([0.5, 0.4, 0.1])


def noisy_posteriors(classes, strength):
    noise = np.random.default_rng(0).normal(size=(3, *classes.shape))
    evidence = strength * (classes == np.arange(3)[:, None, None]) + noise
    return softmax(strength * evidence, axis=0).astype(np.float32)


def held_out(posteriors, classes):
    """Every pixel that has a whole stencil."""
    places = np.argwhere(np.ones(np.subtract(classes.shape, 18))) + 9
    neighbours = np.ravel_multi_index((places[:, None] + OFFSETS).transpose(2, 0, 1), classes.shape)
    means = stencil_means(posteriors.reshape(3, -1), neighbours)
    weights = np.full(len(places), 1 / len(places))
    return HeldOutPosteriors(means, classes[9:-9, 9:-9].ravel(), weights, 50)


def halves():
    return np.tile(np.arange(80) // 40, (80, 1))


def test_smoothing_follows_its_formula_over_the_valid_pixels():
    posteriors, valid = noisy_posteriors(halves(), 1), np.ones((80, 80), bool)
    valid[30:33, 20:60] = False
    smoothing = Smoothing(np.array([4, 1, 0]), np.array([0.3, 1.1, 0.4]), PRIORS)
    expected = []
    for image, sigma, prior in zip(posteriors, smoothing.sigmas, PRIORS, strict=True):
        sums = [gaussian_filter(x * valid, sigma, radius=REACHES[sigma]) for x in (image, 1.0)]
        mean = sums[0] / np.maximum(sums[1], 1e-30)
        expected.append((image + prior / 100) ** 0.3 * (mean + prior / 100) ** 1.1 / prior**0.4)
    expected = (expected / np.sum(expected, axis=0))[:, 9:-9, 9:-9]
    found, kept = smoothing.of_images(posteriors, valid), valid[9:-9, 9:-9]
    np.testing.assert_allclose(found[:, kept], expected[:, kept], atol=1e-5)


def test_a_class_with_no_prior_stays_impossible():
    smoothing = Smoothing.plain(np.array([0.5, 0.5, 0]), discount=1)
    assert not smoothing.of_images(noisy_posteriors(halves(), 1), np.ones((80, 80), bool))[2].any()


@pytest.mark.parametrize("sigma", [1, 2, 4])
def test_the_stencil_gives_the_accuracy_of_the_whole_gaussian(sigma):
    classes = gaussian_filter(np.random.default_rng(1).normal(size=(3, 80, 80)), (0, 6, 6)).argmax(
        0
    )
    posteriors = noisy_posteriors(classes, 1.5)
    smoothing = Smoothing(np.full(3, sigma), np.array([0.3, 0.9, 0]), PRIORS)
    margin = 9 - smoothing.reach
    area = np.s_[margin : 80 - margin, margin : 80 - margin]
    mapped = smoothing.of_images(posteriors[:, *area], np.ones((80, 80), bool)[area]).argmax(axis=0)
    error = (mapped != classes[9:-9, 9:-9]).mean()
    assert held_out(posteriors, classes).error(smoothing) == pytest.approx(error, abs=0.012)


@pytest.mark.parametrize("labels_show_edges", [True, False])
def test_fields_are_smoothed_and_a_road_between_them_is_spared(labels_show_edges):
    classes = halves()
    classes[20:22] = classes[50:52] = 2
    posteriors = noisy_posteriors(classes, 2)
    found = held_out(posteriors, classes)
    smoothing = choose_smoothing(found, np.array([0.47, 0.47, 0.06]), labels_show_edges)
    assert found.error(smoothing) < found.error(None) / 2
    assert found.recalls(smoothing)[2] > 0.75
    assert found.recalls(Smoothing.plain(PRIORS))[2] < 0.2


@pytest.mark.parametrize("labels_show_edges", [True, False])
def test_classes_that_change_at_every_pixel_are_not_smoothed(labels_show_edges):
    classes = np.random.default_rng(2).integers(0, 3, (80, 80))
    found = held_out(noisy_posteriors(classes, 2), classes)
    assert choose_smoothing(found, np.full(3, 1 / 3), labels_show_edges) is None


@pytest.mark.parametrize(
    "damage", [{"smoothing_sigmas": np.array([2, 2, 10**6])}, {"smoothing_powers": np.zeros(2)}]
)
def test_damaged_arrays_are_refused(damage):
    with pytest.raises(InputError, match="damaged"):
        Smoothing.from_arrays(Smoothing.plain(PRIORS).to_arrays() | damage)
