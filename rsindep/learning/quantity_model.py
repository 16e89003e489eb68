"""A fitted regression: a predictor for all pixels, and perhaps one for each class."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypedDict

import msgspec
import numpy as np
import xarray as xr

from rsindep.learning.model import Arrays, Model, TrainingFacts, prefixed, stored_radiometry, under
from rsindep.learning.model_inputs import ModelInputs
from rsindep.learning.predictors import Regressor
from rsindep.learning.samples import Samples
from rsindep.results import with_facts
from rsindep.scene.band_names import distinct_names

FEWEST_A_CLASS = 10  # with fewer, a class's own model errs more than the one of all samples


class _RegressionFacts(TrainingFacts):
    title: str


class _FurtherQuantityScores(TypedDict, total=False):
    forest_rmse: list[float]
    scenes: list[str]
    scene_rmse: list[list[float | None]]


@dataclass(frozen=True)
class Regressors:
    """`overall` serves pixels without a class, and classes with too few samples of their own."""

    overall: Regressor
    of_class: Mapping[int, Regressor]

    @classmethod
    def fit(cls, samples: Samples, fit: Callable[[Samples], Regressor]) -> Self:
        classes, counts = np.unique(samples.strata[samples.strata >= 0], return_counts=True)
        large = classes[counts >= FEWEST_A_CLASS].tolist()
        return cls(fit(samples), {at: fit(samples.take(samples.strata == at)) for at in large})

    def apply(self, pixels: np.ndarray, strata: np.ndarray | None) -> np.ndarray:
        """For (bands, n) pixels, a row for each target, then one that is 1 outside the samples."""
        if strata is None or not self.of_class:
            return _with_outside(self.overall, pixels)
        served_by = np.where(np.isin(strata, list(self.of_class)), strata, -1)
        order = np.argsort(served_by, kind="stable")
        classes, starts = np.unique(served_by[order], return_index=True)
        parts = [
            _with_outside(self.of_class.get(at, self.overall), pixels.take(where, 1))
            for at, where in zip(classes.tolist(), np.split(order, starts[1:]), strict=True)
        ]
        return np.hstack(parts).take(np.argsort(order), 1)

    def at_samples(self, samples: Samples) -> np.ndarray:
        return self.apply(samples.pixels, samples.strata)[:-1]


def _with_outside(regressor: Regressor, pixels: np.ndarray) -> np.ndarray:
    return np.vstack([regressor.predict(pixels), regressor.outside(pixels)])


@dataclass(frozen=True, eq=False, repr=False)
class QuantityModel(Model):
    """`observed` and `predicted` are (samples, targets), the latter held out.

    `strata` names the classes that `predictors.of_class` is keyed by; it is empty without `by`.
    """

    predictors: Regressors
    targets: Sequence[str]
    strata: Sequence[str]
    observed: np.ndarray
    predicted: np.ndarray

    kind = "regress"

    @property
    def accuracy(self) -> xr.Dataset:
        """Each sample's held-out prediction, and each target's RMSE and R squared."""
        dims = "sample", "target"
        pairs = {"observed": (dims, self.observed), "predicted": (dims, self.predicted)}
        result = xr.Dataset(pairs, {"target": list(self.targets)})
        error = ((result["predicted"] - result["observed"]) ** 2).mean("sample")
        variance = result["observed"].var("sample")
        if "forest_rmse" in self.scores:
            result["forest_rmse"] = "target", self.scores["forest_rmse"]
        if "scenes" in self.scores:
            result = result.assign_coords(scene=distinct_names(self.scores["scenes"]))
            result["scene_rmse"] = ("scene", "target"), np.array(self.scores["scene_rmse"], float)
        return with_facts(
            result.assign(rmse=error**0.5, r_squared=1 - error / variance.where(variance > 0)),
            **self.about,
            kind="regression",
            **self.input_facts,
            samples=len(self.observed),
            method=self.predictors.overall.method,
            class_methods={self.strata[at]: x.method for at, x in self.predictors.of_class.items()},
        )

    def stored(self) -> tuple[dict[str, Any], Arrays]:
        arrays = prefixed("overall.", self.predictors.overall.to_arrays())
        for at, regressor in self.predictors.of_class.items():
            arrays |= prefixed(f"class{at}.", regressor.to_arrays())
        header = {"targets": list(self.targets), "strata": list(self.strata)}
        return header, arrays | {"observed": self.observed, "predicted": self.predicted}

    @classmethod
    def restored(cls, inputs: ModelInputs, header: dict[str, Any], arrays: Arrays) -> Self:
        from rsindep.methods.regression.model import RegressionModel  # `classify` does without

        targets, strata = (msgspec.convert(header[key], list[str]) for key in ("targets", "strata"))
        stored = {at: part for at in range(len(strata)) if (part := under(f"class{at}.", arrays))}
        of_class = {at: RegressionModel.from_arrays(part) for at, part in stored.items()}
        overall = RegressionModel.from_arrays(under("overall.", arrays))
        observed, predicted = (arrays[name].astype(float) for name in ("observed", "predicted"))
        sizes = {(len(x.domain.low), len(x.mean)) for x in (overall, *of_class.values())}
        shapes = {observed.shape, predicted.shape, (len(observed), len(targets))}
        if sizes != {(inputs.n_values, len(targets))} or len(shapes) > 1:
            raise ValueError("the header is for another model")
        model = cls(
            inputs=inputs,
            radiometry=stored_radiometry(inputs, arrays),
            about=msgspec.convert(header["about"], _RegressionFacts),
            scores=msgspec.convert(header["scores"], _FurtherQuantityScores),
            source_files=(),
            predictors=Regressors(overall, of_class),
            targets=targets,
            strata=strata,
            observed=observed,
            predicted=predicted,
        )
        return model.checked()

    def __repr__(self) -> str:
        return f"<rsindep.Model: {', '.join(self.targets)} from {len(self.bands)} bands>"
