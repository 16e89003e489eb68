"""A trained classifier with its classes and held-out accuracy."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypedDict

import msgspec
import numpy as np
import xarray as xr

from rsindep.labels.confusion import accuracy_dataset
from rsindep.labels.legend import Legend
from rsindep.learning.model import Arrays, Model, TrainingFacts, prefixed, stored_radiometry, under
from rsindep.learning.model_inputs import ModelInputs
from rsindep.learning.predictors import Classifier
from rsindep.methods.classification.model import KernelModel
from rsindep.methods.spatial.smoothing import Smoothing
from rsindep.results import with_facts
from rsindep.scene.band_names import distinct_names

Colours = Mapping[Any, str | Sequence[int]] | str | os.PathLike[str] | None

_PREDICTOR = "engine."


class _ClassifierFacts(TrainingFacts):
    kernel: str


class _FurtherClassScores(TypedDict, total=False):
    interval: tuple[float, float]
    forest_accuracy: float
    forest_f1: list[float | None]
    scenes: list[str]
    scene_accuracy: list[float | None]


@dataclass(frozen=True, eq=False, repr=False)
class ClassModel(Model):
    """`legend` has every labelled class. The `predictor` knows those with `pixel_counts` above 0.

    `confusion` is held out, over the legend. `ranges` holds each input's 1st and 99th percentile.
    `relevance` is empty, or has a value for each input and one for the control. `trained_on` is
    the fingerprint of the labels.
    """

    predictor: Classifier
    smoothing: Smoothing | None
    legend: Legend
    trained_on: Sequence[str]
    pixel_counts: np.ndarray
    confusion: np.ndarray
    ranges: np.ndarray
    relevance: np.ndarray

    kind = "classify"

    @property
    def classes(self) -> Legend:
        """The classes that the model can decide, in the order of its posteriors."""
        trained = np.flatnonzero(self.pixel_counts)
        columns: tuple[Any, ...] = self.legend.codes, self.legend.names, self.legend.colours
        return Legend(*(tuple(column[at] for at in trained) for column in columns))

    @property
    def accuracy(self) -> xr.Dataset:
        """The confusion matrix and its figures, on polygons or blocks that were held out."""
        result = accuracy_dataset(self.confusion, self.legend)
        for figure in ("users_accuracy", "f1"):
            result[figure] = result[figure].where(result["reference_count"] > 0)
        result["training_pixels"] = "class", self.pixel_counts
        low, high = self.scores.get("interval", (np.nan, np.nan))
        result = result.assign(overall_accuracy_low=low, overall_accuracy_high=high)
        if "forest_accuracy" in self.scores:
            result["forest_accuracy"] = self.scores["forest_accuracy"]
            result["forest_f1"] = "class", np.array(self.scores["forest_f1"], float)
            result["forest_f1"] = result["forest_f1"].where(result["reference_count"] > 0)
        if "scenes" in self.scores:
            result = result.assign_coords(scene=distinct_names(self.scores["scenes"]))
            result["scene_accuracy"] = "scene", np.array(self.scores["scene_accuracy"], float)
        if len(self.relevance):
            result = result.assign_coords(band=self.bands).assign(
                relevance=("band", self.relevance[:-1]), control_relevance=self.relevance[-1]
            )
        names, trained = np.array(self.legend.names), self.pixel_counts > 0
        absent, untested = names[~trained], names[trained & ~self.confusion.any(axis=0)]
        facts = {
            "kind": "training",
            **self.input_facts,
            "smoothing": self._sigmas(),
            "absent": absent,
            "not_assessable": untested,
        }
        return with_facts(result, **self.about, **facts)

    def with_colours(self, colours: Colours) -> Self:
        """The same model with other colours: a mapping from classes, or a file of them."""
        if colours is None:
            return self
        given = colours if isinstance(colours, Mapping) else os.fspath(colours)
        return replace(self, legend=self.legend.with_colours(given))

    def _sigmas(self) -> dict[str, int]:
        """The sigma that each class's posteriors are averaged over, in pixels."""
        if self.smoothing is None:
            return {}
        return dict(zip(self.classes.names, self.smoothing.sigmas.tolist(), strict=True))

    def stored(self) -> tuple[dict[str, Any], Arrays]:
        arrays = prefixed(_PREDICTOR, self.predictor.to_arrays())
        arrays |= {name: getattr(self, name) for name in _shapes(0, 0)}
        arrays |= self.smoothing.to_arrays() if self.smoothing else {}
        return {"legend": self.legend.to_json(), "trained_on": list(self.trained_on)}, arrays

    @classmethod
    def restored(cls, inputs: ModelInputs, header: dict[str, Any], arrays: Arrays) -> Self:
        predictor = KernelModel.from_arrays(under(_PREDICTOR, arrays))
        smoothing = Smoothing.from_arrays(arrays) if under("smoothing_", arrays) else None
        legend = Legend.from_json(header["legend"])
        for name, shapes in _shapes(len(legend), len(inputs.columns)).items():
            if arrays[name].shape not in shapes or not np.isfinite(arrays[name]).all():
                raise ValueError(name)
        sizes = inputs.n_values, np.count_nonzero(arrays["pixel_counts"])
        if sizes != (predictor.n_bands, predictor.n_classes):
            raise ValueError("the header is for another model")
        if smoothing and len(smoothing.priors) != predictor.n_classes:
            raise ValueError("the smoothing is for other classes")
        model = cls(
            inputs=inputs,
            radiometry=stored_radiometry(inputs, arrays),
            about=msgspec.convert(header["about"], _ClassifierFacts),
            scores=msgspec.convert(header["scores"], _FurtherClassScores),
            source_files=(),
            predictor=predictor,
            smoothing=smoothing,
            legend=legend,
            trained_on=msgspec.convert(header["trained_on"], list[str]),
            **{name: arrays[name] for name in _shapes(0, 0)},
        )
        return model.checked()

    def __repr__(self) -> str:
        held_out = np.trace(self.confusion) / max(self.confusion.sum(), 1)
        accuracy = f"{held_out:.1%} held out" if self.confusion.any() else "not assessable"
        return f"<rsindep.Model: {len(self.classes)} classes, {len(self.bands)} bands, {accuracy}>"


def _shapes(classes: int, bands: int) -> dict[str, list[tuple[int, ...]]]:
    """The model's own arrays, and the shapes that each may have."""
    return {
        "pixel_counts": [(classes,)],
        "confusion": [(classes, classes)],
        "ranges": [(bands, 2)],
        "relevance": [(0,), (bands + 1,)],
    }
