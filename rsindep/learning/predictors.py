"""What the learning path asks of a fitted model, and how any scikit-learn estimator provides it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, NoReturn, Protocol, Self

import numpy as np

from rsindep.errors import InputError
from rsindep.learning.samples import Samples
from rsindep.methods.classification.fit import fit_model
from rsindep.methods.classification.model import KernelModel

if TYPE_CHECKING:
    from rsindep.methods.regression.domain import Domain

# The quickest rule. Its kernels are not used, only its priors, losses and envelope.
_ENVELOPE_KERNEL = "class"


class Estimator(Protocol):
    """A scikit-learn classifier or regressor."""

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self: ...

    def predict(self, X: np.ndarray) -> np.ndarray: ...


class Predictor(Protocol):
    """Pixels are finite, and shaped (bands, n)."""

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


def fit_kernel_classifier(
    samples: Samples, seed: int, settings: Mapping[str, object]
) -> KernelModel:
    """`settings` go to `fit_model`."""
    counts = np.bincount(samples.classes, samples.weights)
    arguments = {"groups": samples.groups, "class_counts": counts, "seed": seed, **settings}
    return fit_model(samples.values, samples.classes, **arguments)  # type: ignore[arg-type]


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
    def fit(
        cls, samples: Samples, seed: int, settings: Mapping[str, object], estimator: Estimator
    ) -> Self:
        gaussians = fit_kernel_classifier(samples, seed, {**settings, "kernel": _ENVELOPE_KERNEL})
        factors = gaussians.priors * len(samples) / np.bincount(samples.classes)
        fitted = _fitted(estimator, "classifier", samples.values, samples.classes, seed)
        return cls(fitted, factors, gaussians)

    @property
    def priors(self) -> np.ndarray:
        return self.gaussians.priors

    def posteriors(self, pixels: np.ndarray) -> np.ndarray:
        """An estimator without probabilities is taken to be sure."""
        if not pixels.size or not hasattr(self.estimator, "predict_proba"):
            decided = self.estimator.predict(pixels.T) if pixels.size else np.empty(0, int)
            return np.eye(len(self.factors), dtype=np.float32)[:, decided]
        weighed = self.estimator.predict_proba(pixels.T) * self.factors + 1e-30 * self.priors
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
        return np.stack([np.ravel(estimator.predict(pixels.T)) for estimator in self.estimators])

    def outside(self, pixels: np.ndarray) -> np.ndarray:
        return self.domain.outside(pixels)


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
