import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from rsindep.errors import InputError
from rsindep.methods.classification.estimator import KernelClassifier
from rsindep.methods.classification.fit import KERNELS


@parametrize_with_checks([KernelClassifier(kernel) for kernel in KERNELS])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_the_default_needs_no_scaling_or_options():
    assert cross_val_score(KernelClassifier(), *load_wine(return_X_y=True), cv=3).mean() > 0.95


def test_band_groups_take_column_names():
    table, labels = load_wine(return_X_y=True, as_frame=True)
    named = KernelClassifier("class", band_groups=[["alcohol", "ash"]]).fit(table, labels)
    numbered = KernelClassifier("class", band_groups=[[0, 2]]).fit(table, labels)
    np.testing.assert_array_equal(named.predict_proba(table), numbered.predict_proba(table))
    for wrong in ([["nir"]], ["alcohol", "ash"]):
        with pytest.raises(InputError, match="band_groups"):
            KernelClassifier(band_groups=wrong).fit(table, labels)


def test_a_costly_miss_moves_the_decision():
    samples = np.random.default_rng(0).normal(size=(200, 1)) + np.arange(200)[:, None] % 2
    labels, polygons = np.array(["dry", "flood"] * 100), [f"p{i % 20}" for i in range(200)]
    wary = KernelClassifier(loss=[[0, 1], [4, 0]]).fit(samples, labels, groups=polygons)
    flooded = wary.predict(samples) == "flood"
    np.testing.assert_array_equal(flooded, wary.predict_proba(samples)[:, 1] > 0.2)


def test_priors_by_label():
    samples, labels = np.arange(12.0)[:, None], ["water"] * 6 + ["forest"] * 6
    for priors in {"water": 9, "forest": 1}, pd.Series({"water": 0.9, "forest": 0.1}):
        fitted = KernelClassifier(priors=priors).fit(samples, labels)
        assert fitted.model_.priors.tolist() == pytest.approx([0.1, 0.9])
