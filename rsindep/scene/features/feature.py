"""A feature is data: its inputs, its reach in pixels, and a function of their images."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, ClassVar, Self

import msgspec
import numpy as np


@dataclass(frozen=True)
class Feature(ABC):
    """Makes the bands `outputs` from the bands or earlier features `inputs`.

    A subclass is a frozen dataclass of plain values, so that a model file can hold it as JSON. The
    file knows it by its class's name.
    """

    inputs: tuple[str, ...]
    outputs: tuple[str, ...]

    _kinds: ClassVar[dict[str, type["Feature"]]] = {}

    def __init_subclass__(cls) -> None:
        Feature._kinds[cls.__name__] = cls

    @property
    def reach(self) -> int:
        """How many pixels away an input still matters."""
        return 0

    @abstractmethod
    def evaluate(self, images: Sequence[np.ndarray]) -> Sequence[np.ndarray]:
        """A float32 image of the same shape for each output, with NaN where it has no value.

        The images hold physical values, and NaN at invalid pixels and past the scene's edge.
        Results within `reach` of their border are not used.
        """

    def reading(self, names: Mapping[str, str]) -> Self:
        """The same feature on a scene where its inputs have other names."""
        return replace(self, inputs=tuple(names.get(name, name) for name in self.inputs))

    def to_record(self) -> dict[str, Any]:
        return {"kind": type(self).__name__, **asdict(self)}

    @staticmethod
    def from_record(record: Mapping[str, Any]) -> "Feature":
        """Raises KeyError or ValueError unless the record is whole."""
        return msgspec.convert(record, Feature._kinds[record["kind"]])
