import numpy as np
import pytest
from scipy.special import softmax

from benchmarks.published_rules import PAPER, errors
from rsindep.methods.classification.fit import fit_model
from rsindep.methods.density.adaptive import adaptive_covariances
from rsindep.methods.density.mixture import log_mixture

# Mean test errors of A1, A2 and A3 from a separate implementation with the same reading.
SEPARATE = {
    ("paraboloid", 200): (0.245, 0.282, 0.075),
    ("paraboloid", 400): (0.160, 0.201, 0.038),
    ("paraboloid", 600): (0.108, 0.166, 0.025),
    ("sine", 400): (0.235, 0.197, 0.089),
    ("sine", 600): (0.223, 0.171, 0.052),
    ("sine", 800): (0.213, 0.145, 0.040),
}


@pytest.mark.parametrize("case", PAPER)
def test_the_papers_tables(case):
    found = errors(*case)
    np.testing.assert_allclose(found, PAPER[case], atol=0.06)
    np.testing.assert_allclose(found, SEPARATE[case], atol=0.03)
    if case in (("paraboloid", 600), ("sine", 800)):
        assert found[2] < found[:2].min() / 2


@pytest.mark.parametrize(
    ("kernel", "covariances"),
    [
        ("identity", lambda own: np.eye(3) * len(own) ** -0.6),
        ("class", lambda own: np.cov(own.T) * len(own) ** -0.6),
        ("local", adaptive_covariances),
    ],
)
def test_each_rule_is_bayes_rule_over_its_kernels(kernel, covariances):
    rng = np.random.default_rng(0)
    samples, queries = rng.normal(size=(2, 90, 3)) * [1, 2, 3]
    classes = (np.arange(90) % 3 == 0).astype(int)
    members = [samples[classes == c] for c in (0, 1)]
    scores = [np.log(len(own)) + log_mixture(queries, own, covariances(own)) for own in members]
    model = fit_model(samples, classes, kernel=kernel, standardise=False)
    np.testing.assert_allclose(model.posteriors(queries.T), softmax(scores, axis=0), atol=1e-4)


@pytest.mark.parametrize("seed", range(12))
def test_local_kernels_with_a_repeated_band_and_one_constant_within_a_class(seed):
    rng, classes = np.random.default_rng(seed), np.repeat([0, 1, 2], 30)
    samples = rng.normal(100 + 40 * classes[:, None], 10, (90, 3)).round(seed % 2 * 9)
    samples[classes == 0, 1] = 255
    samples = samples[:, [0, 1, 2, seed % 3]]
    model = fit_model(samples, classes, kernel="local")
    assert (model.posteriors(samples.T).argmax(axis=0) == classes).all()
