import numpy as np
import pytest
from scipy.special import softmax
from sklearn.datasets import make_classification

from rsindep.errors import InputError
from rsindep.methods.classification.condense import subclass_axes
from rsindep.methods.classification.fit import KERNELS, fit_model
from rsindep.methods.classification.training import Training
from tests.shared_data import needs_shared_data


def blobs(counts, bands, gap=8.0, seed=0):
    classes = np.repeat(np.arange(len(counts)), counts)
    noise = np.random.default_rng(seed).normal(size=(len(classes), bands))
    return noise + gap * classes[:, None], classes


def accuracy(model, samples, classes):
    return (model.decide(model.posteriors(samples.T)) == classes).mean()


def test_posteriors_approach_the_true_ones():
    model = fit_model(*blobs([1000, 500], 2, gap=1.0))
    fresh = blobs([500, 500], 2, gap=1.0, seed=1)[0]
    truth = softmax([np.log(2) - (fresh**2).sum(1) / 2, -((fresh - 1) ** 2).sum(1) / 2], axis=0)
    assert np.abs(model.posteriors(fresh.T) - truth).mean() < 0.025


def test_inputs_that_matter_only_together_are_found_among_noise():
    samples, classes = make_classification(
        2500, 15, n_informative=3, n_redundant=0, n_clusters_per_class=4, random_state=0
    )
    with_noise = fit_model(samples[:1000], classes[:1000])
    assert accuracy(with_noise, samples[1000:], classes[1000:]) > 0.8


def test_subclass_axes_keep_what_class_means_cannot_show():
    # Class 1 is of two kinds, which lie on either side of class 0 in band 1.
    samples, kinds = blobs([400, 200, 200], 12, gap=0.0)
    samples[:, :2] += np.array([[0, 0], [3, -8], [8, 8]])[kinds]
    training = Training.of(samples, np.minimum(kinds, 1), np.arange(800))

    def kinds_apart(axes):
        points = training.coordinates(axes)
        gap = points[kinds == 1].mean(axis=0) - points[kinds == 2].mean(axis=0)
        return np.linalg.norm(gap) / np.sqrt(points[kinds == 0].var(axis=0).sum())

    assert kinds_apart(training.axes(0.03, discriminant=True, limit=3)) < 1
    assert kinds_apart(subclass_axes(training, 0.03, 3, seed=0)) > 2


def test_subclass_axes_of_classes_too_small_to_split_are_discriminant_axes():
    training = Training.of(*blobs([19, 19, 19], 5, gap=1.0), np.arange(57))
    expected = training.axes(0.1, discriminant=True, limit=2)
    np.testing.assert_allclose(subclass_axes(training, 0.1, 2, seed=0), expected)


AWKWARD = {
    "one and two pixels": lambda: blobs([1, 2, 30], 3),
    "one pixel each": lambda: blobs([1, 1, 1], 2),
    "fewer pixels than bands": lambda: blobs([4, 5], 60),
    "one band": lambda: blobs([20, 20], 1, gap=20),
    "one class": lambda: blobs([10], 2),
    "one pixel": lambda: blobs([1], 2),
    "no spread": lambda: (np.repeat(np.eye(3), 10, axis=0), np.repeat(np.arange(3), 10)),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_samples_train(case, kernel):
    samples, classes = AWKWARD[case]()
    copies = np.column_stack([samples, samples[:, 0], samples.sum(1), np.full(len(samples), 0.1)])
    for table, groups in ((samples, None), (copies, classes)):
        model = fit_model(table, classes, groups=groups, kernel=kernel, priors="equal")
        assert accuracy(model, table, classes) == 1
        assert np.isfinite(model.reject_threshold(0.01))


@pytest.mark.parametrize("kernel", KERNELS)
def test_identical_samples_give_the_priors(kernel):
    model = fit_model(np.ones((20, 2)), np.arange(20) % 2, kernel=kernel, priors=[1, 3])
    np.testing.assert_allclose(model.posteriors(np.ones((2, 1)))[:, 0], [0.25, 0.75], atol=0.02)


@pytest.mark.parametrize("kernel", KERNELS)
def test_units_and_constant_bands_do_not_matter(kernel):
    samples, classes = blobs([40, 40], 3, gap=1.0)
    rescaled = np.column_stack([samples * [1e-4, 1, 1e4], np.full(80, 7.0)])
    model = fit_model(rescaled, classes, kernel=kernel)
    rescaled[:, 3] = -500
    expected = fit_model(samples, classes, kernel=kernel).posteriors(samples.T)
    np.testing.assert_allclose(model.posteriors(rescaled.T), expected, atol=0.03)


@pytest.mark.parametrize("kernel", KERNELS)
def test_priors_reweigh_the_posteriors(kernel):
    samples, classes = blobs([30, 30, 30], 2, gap=1.0)

    def posteriors(**options):
        return fit_model(samples, classes, kernel=kernel, **options).posteriors(samples.T)

    weighted = posteriors(priors="equal") * np.array([[1], [9], [0]])
    for options in ({"priors": [1, 9, 0]}, {"class_counts": [100, 900, 0]}):
        np.testing.assert_allclose(posteriors(**options), weighted / weighted.sum(0), atol=1e-5)


@pytest.mark.parametrize("kernel", KERNELS)
def test_band_groups_multiply_their_densities(kernel):
    samples, classes = blobs([40, 60], 4, gap=0.7)

    def posteriors(bands, **options):
        model = fit_model(samples[:, bands], classes, kernel=kernel, priors="equal", **options)
        return model.posteriors(samples[:, bands].T)

    product = posteriors([3, 0]) * posteriors([1, 2])
    grouped = posteriors([0, 1, 2, 3], band_groups=[[3, 0]])
    np.testing.assert_allclose(grouped, product / product.sum(axis=0), atol=1e-4)


def test_the_seed_fixes_the_model():
    first, second = (fit_model(*blobs([50, 50], 3, gap=1.0), seed=5).to_arrays() for _ in range(2))
    np.testing.assert_equal(first, second)


def test_folds_hold_out_whole_groups_and_keep_every_class():
    samples, classes = blobs([60, 60, 10], 2)
    training = Training.of(samples, classes, np.arange(130) // 10)
    folds = training.folds(3, seed=0)
    assert sum(len(held) for _, held in folds) == 120
    for kept, held in folds:
        assert set(kept.classes) == {0, 1, 2}
        assert not set(kept.groups) & set(held.groups)


def test_the_reject_threshold_allows_for_differences_between_polygons():
    rng = np.random.default_rng(0)

    def polygons(count):
        groups = np.repeat(np.arange(count), 30)
        samples = rng.normal(size=(count, 6))[groups] + rng.normal(0, 0.2, (len(groups), 6))
        return samples + 6 * (groups[:, None] % 2), groups % 2, groups

    def rejected(model, samples):
        return (model.novelty(samples.T) > model.reject_threshold(0.05)).mean()

    # The 5% tail of 30 polygons is one or two of them, so a single draw says little.
    fresh, rates = polygons(400)[0], []
    for samples, classes, groups in map(polygons, [30] * 20):
        models = [fit_model(samples, classes, groups=g, kernel="class") for g in (groups, None)]
        rates.append([rejected(model, fresh) for model in models])
        assert rejected(models[0], fresh + np.array([20, -20, 0, 0, 0, 0])) == 1
    by_polygon, by_pixel = np.mean(rates, axis=0)
    assert 0.02 < by_polygon < 0.08
    assert by_pixel > 0.2


@needs_shared_data
def test_reject_on_landsat5():
    from benchmarks.accuracy import rejected_in_new_polygons, rejected_water
    from benchmarks.labelled_sets import landsat5

    assert rejected_in_new_polygons(landsat5(), kernel="class") <= 0.03
    assert rejected_water(kernel="class") >= 0.95


@pytest.mark.parametrize(
    "options",
    [
        {"kernel": "rbf"},
        {"priors": "flat"},
        {"priors": [1, 2, 3]},
        {"priors": [-1, 2]},
        {"priors": [0, 0]},
        {"loss": [[0, 1]]},
        {"loss": [[0, np.nan], [1, 0]]},
        {"loss": [[0, 1], [1]]},
        {"band_groups": [[0], [0, 1]]},
        {"band_groups": [[2]]},
        {"band_groups": [[0.5]]},
        {"bandwidth": 0},
        {"groups": [1, 2]},
        {"classes": np.arange(20) % 2 * 2},
        {"samples": np.full((20, 2), np.inf)},
        {"samples": np.zeros((20, 1001))},
        {"samples": np.zeros((501, 1)), "classes": np.arange(501)},
    ],
)
def test_bad_input_is_refused(options):
    samples, classes = blobs([10, 10], 2)
    with pytest.raises(InputError):
        fit_model(**{"samples": samples, "classes": classes} | options)


def test_of_many_bands_in_few_fields_those_that_part_the_classes_best_decide():
    """Four bands tell the crop. The other 60 only tell the field, and the next year has others."""
    rng = np.random.default_rng(0)

    def year(fields):
        groups = np.repeat(np.arange(fields), 20)
        samples = rng.normal(size=(fields, 64))[groups] + rng.normal(0, 0.3, (len(groups), 64))
        samples[:, :4] = rng.normal(groups[:, None] % 2, 0.15, (len(groups), 4))
        return samples, groups % 2, groups

    samples, classes, groups = year(6)
    assert accuracy(fit_model(samples, classes, groups=groups), *year(100)[:2]) > 0.97
