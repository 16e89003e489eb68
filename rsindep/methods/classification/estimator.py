"""The classifier as a scikit-learn estimator."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from rsindep.errors import InputError
from rsindep.methods.classification.fit import fit_model
from rsindep.methods.density.estimator import seed_of
from rsindep.phrases import list_names


class KernelClassifier(ClassifierMixin, BaseEstimator):
    """Bayes classification with Gaussian kernels.

    Parameters
    ----------
    kernel
        "auto" tunes itself on held-out samples. "identity", "class" and "local" are rules A1, A2
        and A3 of Malugin and Vasilkov (2011), with a kernel at every sample.
    priors
        "equal", or a weight for each class in the order of `classes_`. The default is the
        classes' shares of the samples.
    loss
        `loss[true, decided]` is the cost of a decision. `predict` minimises the expected cost.
    band_groups
        Lists of column numbers or names whose densities are multiplied. The columns in no list
        form one more group.
    bandwidth
        h of A1 and A2. The default is n^-0.3 for a class of n samples.
    neighbours
        The fewest and most neighbours that shape a kernel of A3. The default is 2(p + 1) and four
        times that, for p columns.
    standardise
        Whether A1 and A3 measure distances in standard deviations, or in the columns' own units.
    random_state
        Seeds the folds and the clustering.

    Attributes
    ----------
    classes_
        The sorted labels.
    model_
        The trained `KernelModel`, which also measures novelty.

    Examples
    --------
    >>> X = [[0, 1], [1, 0], [1, 1], [8, 9], [9, 8], [9, 9]]
    >>> KernelClassifier().fit(X, ["water"] * 3 + ["sand"] * 3).predict([[7, 8]]).tolist()
    ['sand']
    """

    def __init__(
        self,
        kernel: str = "auto",
        *,
        priors: ArrayLike | Mapping[Any, float] | str | None = None,
        loss: ArrayLike | None = None,
        band_groups: Sequence[Sequence[int | str]] | None = None,
        bandwidth: float | None = None,
        neighbours: tuple[int | None, int | None] = (None, None),
        standardise: bool = True,
        random_state: Any = 0,
    ) -> None:
        self.kernel = kernel
        self.priors = priors
        self.loss = loss
        self.band_groups = band_groups
        self.bandwidth = bandwidth
        self.neighbours = neighbours
        self.standardise = standardise
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Train. Samples that share a value of `groups`, such as a polygon, are held out whole."""
        samples, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        self.classes_, classes = np.unique(labels, return_inverse=True)
        self.model_ = fit_model(
            samples,
            classes,
            groups=None if groups is None else np.asarray(groups),
            kernel=self.kernel,
            priors=self._ordered_priors(),
            loss=self.loss,
            band_groups=self._numbered_groups(),
            seed=seed_of(self.random_state),
            bandwidth=self.bandwidth,
            neighbours=self.neighbours,
            standardise=self.standardise,
        )
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Return the posterior of each of `classes_`, one row a sample."""
        posteriors = self._posteriors(X).T.astype(np.float64)
        return posteriors / posteriors.sum(axis=1, keepdims=True)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the label of least expected loss."""
        posteriors = self._posteriors(X)
        return self.classes_[self.model_.decide(posteriors)]

    def _posteriors(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return self.model_.posteriors(validate_data(self, X, dtype=np.float64, reset=False).T)

    def _ordered_priors(self) -> Any:
        if not hasattr(self.priors, "keys"):
            return self.priors
        by_label = dict(self.priors)  # type: ignore[arg-type]
        if missing := [label for label in self.classes_ if label not in by_label]:
            raise InputError(f"the priors lack the classes {list_names(missing)}")
        return [by_label[label] for label in self.classes_]

    def _numbered_groups(self) -> list[list[int]]:
        names = list(getattr(self, "feature_names_in_", []))

        def number(band: int | str) -> int:
            if isinstance(band, str) and band not in names:
                raise InputError(f"band_groups names the column {band!r}, which X does not have")
            return names.index(band) if isinstance(band, str) else band

        groups = [] if self.band_groups is None else self.band_groups
        if any(np.ndim(group) != 1 for group in groups):
            raise InputError("band_groups must be a list of lists of columns")
        return [[number(band) for band in group] for group in groups]
