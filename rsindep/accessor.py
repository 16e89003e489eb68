"""The `.rsindep` accessor. Each method forwards to a public function."""

from collections.abc import Callable
from types import MethodType
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

import xarray as xr

import rsindep

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")


class _Forwarded(Generic[Arguments, Returned]):
    """A function as a method, with its types, signature and help. It is imported on first use."""

    def __init__(self, find: Callable[[], Callable[Concatenate[Any, Arguments], Returned]]) -> None:
        self._find = find

    def __get__(self, accessor: "Accessor | None", owner: type) -> Callable[Arguments, Returned]:
        return self._find() if accessor is None else MethodType(self._find(), accessor.data)  # type: ignore[return-value]


@xr.register_dataset_accessor("rsindep")
@xr.register_dataarray_accessor("rsindep")
class Accessor:
    """Serves Datasets with a variable a band, `(band, y, x)` DataArrays, and results."""

    def __init__(self, data: xr.Dataset | xr.DataArray) -> None:
        self.data = data

    describe_scene = _Forwarded(lambda: rsindep.describe_scene)
    decode_scene = _Forwarded(lambda: rsindep.decode_scene)
    independence_test = _Forwarded(lambda: rsindep.independence_test)
    dependence_map = _Forwarded(lambda: rsindep.dependence_map)
    select_bands = _Forwarded(lambda: rsindep.select_bands)
    extract_samples = _Forwarded(lambda: rsindep.extract_samples)
    train = _Forwarded(lambda: rsindep.train)
    classify = _Forwarded(lambda: rsindep.classify)
    classify_to_file = _Forwarded(lambda: rsindep.classify_to_file)
    regress = _Forwarded(lambda: rsindep.regress)
    regress_to_file = _Forwarded(lambda: rsindep.regress_to_file)
    tidy = _Forwarded(lambda: rsindep.tidy)
    tidy_to_file = _Forwarded(lambda: rsindep.tidy_to_file)
    cluster = _Forwarded(lambda: rsindep.cluster)
    cluster_to_file = _Forwarded(lambda: rsindep.cluster_to_file)
    detect_change = _Forwarded(lambda: rsindep.detect_change)
    detect_change_to_file = _Forwarded(lambda: rsindep.detect_change_to_file)
    draw_sample = _Forwarded(lambda: rsindep.draw_sample)
    draw_sample_to_file = _Forwarded(lambda: rsindep.draw_sample_to_file)
    assess = _Forwarded(lambda: rsindep.assess)
    write_map = _Forwarded(lambda: rsindep.write_map)
    as_record = _Forwarded(lambda: rsindep.as_record)
    report = _Forwarded(lambda: rsindep.make_report)
