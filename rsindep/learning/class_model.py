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
from rsindep.learning.model import Arrays, Model, prefixed, under
from rsindep.learning.model_inputs import ModelInputs
from rsindep.learning.predictors import Classifier
from rsindep.methods.classification.model import KernelModel
from rsindep.results import with_facts

Colours = Mapping[Any, str | Sequence[int]] | str | os.PathLike[str] | None

_PREDICTOR = "engine."


class _ClassifierFacts(TypedDict):
    kernel: str
    held_out_by: str
    folds: int
    notices: list[str]


@dataclass(frozen=True, eq=False, repr=False)
class ClassModel(Model):
    """`legend` has every labelled class. The `predictor` knows those with `pixel_counts` above 0.

    `confusion` is held out, over the legend. `ranges` holds each input's 1st and 99th percentile.
    `relevance` is empty, or has a value for each input and one for the control.
    """

    predictor: Classifier
    legend: Legend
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
        if len(self.relevance):
            result = result.assign_coords(band=self.bands).assign(
                relevance=("band", self.relevance[:-1]), control_relevance=self.relevance[-1]
            )
        names, trained = np.array(self.legend.names), self.pixel_counts > 0
        absent, untested = names[~trained], names[trained & ~self.confusion.any(axis=0)]
        facts = {
            "kind": "training",
            "bands": self.bands,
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

    def stored(self) -> tuple[dict[str, Any], Arrays]:
        figures = {name: getattr(self, name) for name in _shapes(0, 0)}
        return {"legend": self.legend.to_json()}, prefixed(
            _PREDICTOR, self.predictor.to_arrays()
        ) | figures

    @classmethod
    def restored(cls, inputs: ModelInputs, header: dict[str, Any], arrays: Arrays) -> Self:
        predictor = KernelModel.from_arrays(under(_PREDICTOR, arrays))
        legend, about = (
            Legend.from_json(header["legend"]),
            msgspec.convert(header["about"], _ClassifierFacts),
        )
        for name, shapes in _shapes(len(legend), predictor.n_bands).items():
            if arrays[name].shape not in shapes or not np.isfinite(arrays[name]).all():
                raise ValueError(name)
        sizes = len(inputs.names), np.count_nonzero(arrays["pixel_counts"])
        if sizes != (predictor.n_bands, predictor.n_classes):
            raise ValueError("the header is for another model")
        return cls(inputs, about, (), predictor, legend, *(arrays[name] for name in _shapes(0, 0)))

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
