"""What every trained model has: its inputs, a predictor, its held-out accuracy, and a file."""

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self, TypedDict

import numpy as np
import xarray as xr

from rsindep.learning.model_inputs import ModelInputs
from rsindep.methods.radiometry import Radiometry
from rsindep.output.model_file import write_model
from rsindep.output.paths import check_outputs

Arrays = Mapping[str, np.ndarray]


class TrainingFacts(TypedDict):
    """What the `about` of every model holds."""

    held_out_by: str
    folds: int
    buffer: float
    spatial: str
    notices: list[str]


@dataclass(frozen=True, eq=False, repr=False)
class Model(ABC):
    """What `train` returns and `regress` saves.

    `about` holds the facts of its training, and `scores` any further held-out figures, as JSON.
    `radiometry` tells what its scenes' values were like; format 1 has none.
    """

    inputs: ModelInputs
    radiometry: Radiometry | None
    about: Mapping[str, Any]
    scores: Mapping[str, Any]
    source_files: tuple[str, ...]

    kind: ClassVar[str]

    @property
    def bands(self) -> list[str]:
        return self.inputs.columns

    @property
    def input_facts(self) -> dict[str, object]:
        """For `accuracy`: the bands, and what the model takes besides."""
        facts: dict[str, object] = {
            "bands": self.bands,
            "neighbourhood": bool(self.inputs.neighbourhood),
        }
        if season := self.inputs.season:
            facts |= {"every": season.every, "season_start": season.start, "steps": season.steps}
        return facts

    @property
    @abstractmethod
    def accuracy(self) -> xr.Dataset:
        """The model's figures on polygons or blocks that were held out."""

    @abstractmethod
    def stored(self) -> tuple[dict[str, Any], Arrays]:
        """What the file holds besides the inputs and `about`."""

    @classmethod
    @abstractmethod
    def restored(cls, inputs: ModelInputs, header: dict[str, Any], arrays: Arrays) -> Self:
        """Raises ValueError, KeyError or TypeError if the parts do not fit together."""

    def checked(self) -> Self:
        """Raises ValueError or KeyError if the `scores` from a file do not fit the rest."""
        if self.scores.keys() - {"interval"}:
            _ = self.accuracy
        return self

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        header, arrays = self.stored()
        check_outputs([os.fspath(path)], self.source_files, overwrite)
        header |= {"kind": self.kind, "inputs": self.inputs.to_record(), "about": dict(self.about)}
        header["scores"] = dict(self.scores)
        arrays = {**arrays, **(self.radiometry.to_arrays() if self.radiometry else {})}
        write_model(os.fspath(path), header, arrays, overwrite)


def stored_radiometry(inputs: ModelInputs, arrays: Arrays) -> Radiometry | None:
    if not any(name.startswith("radiometry_") for name in arrays):
        return None
    return Radiometry.from_arrays(arrays, len(inputs.columns))


def prefixed(prefix: str, arrays: Arrays) -> dict[str, np.ndarray]:
    return {prefix + name: array for name, array in arrays.items()}


def under(prefix: str, arrays: Arrays) -> dict[str, np.ndarray]:
    return {name.removeprefix(prefix): x for name, x in arrays.items() if name.startswith(prefix)}
