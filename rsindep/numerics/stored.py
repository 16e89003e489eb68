"""Reading a model's arrays back. The compiled loops check nothing, so every shape is checked."""

from collections.abc import Mapping
from dataclasses import fields
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from rsindep.errors import InputError

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Record = TypeVar("Record", bound="DataclassInstance")

LARGEST = 1e60  # a product of five such numbers still fits a float64


def require(name: str, array: np.ndarray, *shape: int | None, largest: float = LARGEST) -> None:
    """Raise unless `array` is finite and has this shape, in which None is any length above 0."""
    fits = array.ndim == len(shape) and all(
        length == wanted or (wanted is None and length > 0)
        for length, wanted in zip(array.shape, shape, strict=True)
    )
    if not fits:
        raise InputError(f"the model is damaged: its {name} array has the shape {array.shape}")
    if not (np.abs(array) <= largest).all():
        raise InputError(f"the model is damaged: its {name} array holds an impossible number")


def read_array(arrays: Mapping[str, np.ndarray], name: str, whole: bool = False) -> np.ndarray:
    """A contiguous copy of the named array, as int64 if `whole` and otherwise as float64."""
    if name not in arrays:
        raise InputError(f"the model is damaged: it has no {name} array")
    array = np.asarray(arrays[name])
    if array.dtype.kind not in ("iu" if whole else "iuf"):
        raise InputError(f"the model is damaged: its {name} array has the wrong type")
    return np.array(array, np.int64 if whole else np.float64, order="C")


def read_count(arrays: Mapping[str, np.ndarray], name: str) -> int:
    count = read_array(arrays, name, whole=True)
    if count.ndim or count < 0:
        raise InputError(f"the model is damaged: its {name} is not a count")
    return int(count)


def record_arrays(record: "DataclassInstance", prefix: str) -> dict[str, np.ndarray]:
    """The fields of a dataclass of arrays and numbers, named `prefix_field`."""
    return {f"{prefix}_{f.name}": np.asarray(getattr(record, f.name)) for f in fields(record)}


def read_record(
    kind: type[Record], arrays: Mapping[str, np.ndarray], prefix: str, **given: object
) -> Record:
    """Undo `record_arrays`, but for the `given` fields. `kind.INDICES` names whole numbers."""
    values = dict(given)
    for field in fields(kind):
        if field.name not in given:
            name = f"{prefix}_{field.name}"
            array = read_array(arrays, name, field.name in getattr(kind, "INDICES", ()))
            if field.type is float:
                require(name, array, largest=np.finfo(float).max)
            values[field.name] = float(array) if field.type is float else array
    return kind(**values)
