"""A trained classifier with its bands, classes and held-out accuracy."""

import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import xarray as xr

from rsindep.errors import InputError
from rsindep.labels.legend import Legend
from rsindep.learning.model_inputs import ModelInputs
from rsindep.methods.classification.model import KernelModel
from rsindep.output.model_file import read_model, write_model
from rsindep.output.paths import check_outputs

Colours = Mapping[Any, Any] | str | os.PathLike[str] | None

_ENGINE = "engine."
_ABOUT = {"kernel": str, "held_out_by": str, "folds": int}


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """What `train` returns and `classify` takes.

    `legend` has every labelled class. The `engine` knows those with a `pixel_counts` above 0.
    `confusion` is held out, over the legend. `ranges` holds each input's 1st and 99th percentile.
    `relevance` is empty, or has a value for each input and one for the control.
    """

    engine: KernelModel
    legend: Legend
    inputs: ModelInputs
    pixel_counts: np.ndarray
    confusion: np.ndarray
    ranges: np.ndarray
    relevance: np.ndarray
    about: dict[str, Any]
    source_files: tuple[str, ...] = ()

    @property
    def bands(self) -> list[str]:
        return self.inputs.features

    @property
    def classes(self) -> Legend:
        """The classes that the model can decide, in the order of its posteriors."""
        trained = np.flatnonzero(self.pixel_counts)
        columns: tuple[Any, ...] = self.legend.codes, self.legend.names, self.legend.colours
        return Legend(*(tuple(column[at] for at in trained) for column in columns))

    @property
    def accuracy(self) -> xr.Dataset:
        """The confusion matrix and its figures, on polygons or blocks that were held out."""
        from rsindep.assessment.assess import accuracy_dataset

        result = accuracy_dataset(self.confusion, self.legend)
        untested = result["reference_count"] == 0
        for figure in ("users_accuracy", "f1"):
            result[figure] = result[figure].where(~untested)
        result["training_pixels"] = "class", self.pixel_counts
        if len(self.relevance):
            result = result.assign_coords(band=self.bands).assign(
                relevance=("band", self.relevance[:-1]), control_relevance=self.relevance[-1]
            )
        names = np.array(self.legend.names)
        return result.assign_attrs(
            self.about,
            kind="training",
            bands=self.bands,
            absent=names[self.pixel_counts == 0].tolist(),
            not_assessable=names[untested.values & (self.pixel_counts > 0)].tolist(),
        )

    def with_colours(self, colours: Colours) -> "Model":
        """The same model with other colours: a mapping from classes, or a file of them."""
        if colours is None:
            return self
        given = colours if isinstance(colours, Mapping) else os.fspath(colours)
        return replace(self, legend=self.legend.with_colours(given))

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        check_outputs([os.fspath(path)], self.source_files, overwrite)
        header = {"legend": self.legend.to_json(), "inputs": asdict(self.inputs), **self.about}
        arrays = {_ENGINE + name: array for name, array in self.engine.to_arrays().items()}
        own = {name: getattr(self, name) for name in _shapes(0, 0)}
        write_model(os.fspath(path), header, arrays | own)

    def __repr__(self) -> str:
        held_out = np.trace(self.confusion) / max(self.confusion.sum(), 1)
        accuracy = f"{held_out:.1%} held out" if self.confusion.any() else "not assessable"
        return f"<rsindep.Model: {len(self.classes)} classes, {len(self.bands)} bands, {accuracy}>"


def load_model(path: str | os.PathLike[str]) -> Model:
    """Read a model that `Model.save` or `rsindep train` wrote. Nothing in it is run as code."""
    header, arrays = read_model(os.fspath(path))
    try:
        engine = KernelModel.from_arrays(
            {name.removeprefix(_ENGINE): x for name, x in arrays.items() if _ENGINE in name}
        )
        legend, inputs = Legend.from_json(header.pop("legend")), ModelInputs(**header.pop("inputs"))
        inputs.check()
        about = {key: kind(header[key]) for key, kind in _ABOUT.items()}
        for name, shapes in _shapes(len(legend), engine.n_bands).items():
            if arrays[name].shape not in shapes or not np.isfinite(arrays[name]).all():
                raise ValueError(name)
        sizes = len(inputs.features), np.count_nonzero(arrays["pixel_counts"])
        if sizes != (engine.n_bands, engine.n_classes):
            raise ValueError("the header is for another model")
    except InputError as error:
        raise InputError(f"cannot use {path}: {error}") from error
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is damaged: its parts do not fit together") from error
    own: dict[str, Any] = {name: arrays[name] for name in _shapes(0, 0)}
    return Model(engine, legend, inputs, about=about, **own)


def _shapes(classes: int, bands: int) -> dict[str, list[tuple[int, ...]]]:
    """The model's own arrays, and the shapes that each may have."""
    return {
        "pixel_counts": [(classes,)],
        "confusion": [(classes, classes)],
        "ranges": [(bands, 2)],
        "relevance": [(0,), (bands + 1,)],
    }
