"""What every trained model has: its inputs, a predictor, its held-out accuracy, and a file."""

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import xarray as xr

from rsindep.learning.model_inputs import ModelInputs
from rsindep.output.model_file import write_model
from rsindep.output.paths import check_outputs

Arrays = Mapping[str, np.ndarray]


@dataclass(frozen=True, eq=False, repr=False)
class Model(ABC):
    """What `train` returns and `regress` saves. `about` holds plain facts of its training."""

    inputs: ModelInputs
    about: Mapping[str, Any]
    source_files: tuple[str, ...]

    kind: ClassVar[str]

    @property
    def bands(self) -> list[str]:
        return list(self.inputs.names)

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

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        header, arrays = self.stored()
        check_outputs([os.fspath(path)], self.source_files, overwrite)
        header |= {"kind": self.kind, "inputs": self.inputs.to_record(), "about": dict(self.about)}
        write_model(os.fspath(path), header, arrays, overwrite)


def prefixed(prefix: str, arrays: Arrays) -> dict[str, np.ndarray]:
    return {prefix + name: array for name, array in arrays.items()}


def under(prefix: str, arrays: Arrays) -> dict[str, np.ndarray]:
    return {name.removeprefix(prefix): x for name, x in arrays.items() if name.startswith(prefix)}
