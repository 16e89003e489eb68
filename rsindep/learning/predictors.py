"""What the learning path asks of a fitted model, and how any scikit-learn estimator provides it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NoReturn, Protocol, Self

import numpy as np

from rsindep.errors import InputError
from rsindep.learning.class_settings import ClassSettings
from rsindep.learning.samples import Samples
from rsindep.methods.classification.model import KernelModel
from rsindep.phrases import list_names

if TYPE_CHECKING:
    from rsindep.methods.regression.domain import Domain

# The quickest rule. Its kernels are not used, only its priors, losses and envelope.
_ENVELOPE_KERNEL = "class"


class Estimator(Protocol):
    """A scikit-learn classifier or regressor."""

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self: ...

    def predict(self, X: np.ndarray) -> np.ndarray: ...


class Predictor(Protocol):
    """Pixels are finite floats, shaped (bands, n)."""

    def to_arrays(self) -> dict[str, np.ndarray]: ...


class Classifier(Predictor, Protocol):
    @property
    def priors(self) -> np.ndarray: ...

    def posteriors(self, pixels: np.ndarray) -> np.ndarray: ...

    def decide(self, posteriors: np.ndarray) -> np.ndarray: ...

    def novelty(self, pixels: np.ndarray) -> np.ndarray: ...

    def reject_threshold(self, share: float) -> float: ...


class Regressor(Predictor, Protocol):
    @property
    def method(self) -> str: ...

    def predict(self, pixels: np.ndarray) -> np.ndarray: ...

    def outside(self, pixels: np.ndarray) -> np.ndarray: ...


def fit_kernel_classifier(samples: Samples, settings: ClassSettings) -> KernelModel:
    from rsindep.methods.classification.fit import fit_model  # `classify --model` does without

    settings, n_bands = settings.for_classes_of(samples), len(samples.names)
    return fit_model(
        samples.values,
        samples.classes,
        groups=samples.groups,
        # Neighbourhoods are alike across the finer groups, and would leak between them.
        tuning_groups=samples.finer_groups if samples.values.shape[1] == n_bands else None,
        own_bands=n_bands,
        class_counts=np.bincount(samples.classes, samples.weights),
        kernel=settings.kernel,
        priors=settings.priors,
        loss=settings.loss,
        band_groups=settings.band_groups,
        seed=settings.seed,
    )


def forest(of_classes: bool) -> Estimator:
    """What most analysts would use instead: scikit-learn's random forest, as it comes."""
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    return (RandomForestClassifier if of_classes else RandomForestRegressor)(n_estimators=100)


def refuse_to_save() -> NoReturn:
    raise InputError(
        "a model with a scikit-learn estimator cannot be saved, since a model file never holds a "
        "pickle; keep the labels and train it again"
    )


class _Unsaved:
    def to_arrays(self) -> dict[str, np.ndarray]:
        refuse_to_save()


@dataclass(frozen=True, eq=False)
class EstimatorClassifier(_Unsaved):
    """`factors` turn the samples' shares into the priors. `gaussians` decide and tell novelty."""

    estimator: Estimator
    factors: np.ndarray
    gaussians: KernelModel

    @classmethod
    def fit(cls, samples: Samples, settings: ClassSettings, estimator: Estimator) -> Self:
        seed, quickest = settings.seed, replace(settings, kernel=_ENVELOPE_KERNEL, band_groups=())
        gaussians = fit_kernel_classifier(samples, quickest)
        factors = gaussians.priors * len(samples) / np.bincount(samples.classes)
        estimator = _weighted_by_index(estimator, samples)
        fitted = _fitted(estimator, "classifier", samples.values, samples.classes, seed)
        return cls(fitted, factors, gaussians)

    @property
    def priors(self) -> np.ndarray:
        return self.gaussians.priors

    def posteriors(self, pixels: np.ndarray) -> np.ndarray:
        """An estimator without probabilities is taken to be sure."""
        if not pixels.size or not hasattr(self.estimator, "predict_proba"):
            decided = self.estimator.predict(_rows(pixels)) if pixels.size else np.empty(0, int)
            return np.eye(len(self.factors), dtype=np.float32)[:, decided]
        weighed = self.estimator.predict_proba(_rows(pixels)) * self.factors + 1e-30 * self.priors
        return np.ascontiguousarray(weighed.T / weighed.sum(axis=1), np.float32)

    def decide(self, posteriors: np.ndarray) -> np.ndarray:
        return self.gaussians.decide(posteriors)

    def novelty(self, pixels: np.ndarray) -> np.ndarray:
        return self.gaussians.novelty(pixels)

    def reject_threshold(self, share: float) -> float:
        return self.gaussians.reject_threshold(share)


@dataclass(frozen=True, eq=False)
class EstimatorRegressor(_Unsaved):
    """An estimator for each target, since not all of them take several."""

    estimators: tuple[Estimator, ...]
    domain: "Domain"

    @classmethod
    def fit(cls, samples: Samples, seed: int, estimator: Estimator) -> Self:
        from rsindep.methods.regression.domain import Domain
        from rsindep.methods.regression.tuning import hold_out

        fitted = (
            _fitted(estimator, "regressor", samples.values, y, seed) for y in samples.targets.T
        )
        return cls(tuple(fitted), Domain.fit(samples.values, hold_out(samples.groups, seed)))

    @property
    def method(self) -> str:
        return type(self.estimators[0]).__name__

    def predict(self, pixels: np.ndarray) -> np.ndarray:
        rows = _rows(pixels)
        return np.stack([np.ravel(estimator.predict(rows)) for estimator in self.estimators])

    def outside(self, pixels: np.ndarray) -> np.ndarray:
        return self.domain.outside(pixels)


def _rows(pixels: np.ndarray) -> np.ndarray:
    """In the precision that the estimator was fitted in."""
    return pixels.T.astype(np.float64, copy=False)


def _weighted_by_index(estimator: Estimator, samples: Samples) -> Estimator:
    """Users weigh classes by name or code, and the estimator sees them numbered from 0."""
    settings: dict[str, object] = getattr(estimator, "get_params", dict)()
    weights = {
        k: x for k, x in settings.items() if k.endswith("class_weight") and isinstance(x, Mapping)
    }
    if not weights or not (legend := samples.legend):
        return estimator
    from sklearn.base import clone

    if unknown := [
        name for given in weights.values() for name in given if legend.find(name) is None
    ]:
        raise InputError(
            f"class_weight names {unknown[0]!r}, but the classes are {list_names(legend.names)}"
        )
    present = np.unique(samples.targets).tolist()
    for key, given in weights.items():
        by_index = {legend.find(name): weight for name, weight in given.items()}
        weights[key] = {at: by_index.get(index, 1) for at, index in enumerate(present)}
    return clone(estimator).set_params(**weights)


def _fitted(estimator: Estimator, kind: str, x: np.ndarray, y: np.ndarray, seed: int) -> Estimator:
    """A fitted copy, in which `seed` stands in for any random state that the user left open."""
    from sklearn import base

    if not isinstance(estimator, base.BaseEstimator) or not getattr(base, f"is_{kind}")(estimator):
        raise InputError(f"the estimator must be a scikit-learn {kind}, not {estimator!r:.60}")
    copy = base.clone(estimator)
    unseeded = [
        key for key, x in copy.get_params().items() if key.endswith("random_state") and x is None
    ]
    return copy.set_params(**dict.fromkeys(unseeded, seed % 2**32)).fit(x, y)
