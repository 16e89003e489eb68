"""The `.rsindep` accessor. Each method forwards to the function of the same name."""

from importlib import import_module
from types import MethodType
from typing import Any

import xarray as xr


class _Forwarded:
    """A public function as a method, with its signature and help. It is imported on first use."""

    def __init__(self, module: str = "rsindep") -> None:
        self._module = module

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, accessor: "Accessor | None", owner: type) -> Any:
        if accessor is None:
            return self
        return MethodType(getattr(import_module(self._module), self._name), accessor.data)


@xr.register_dataset_accessor("rsindep")
@xr.register_dataarray_accessor("rsindep")
class Accessor:
    """Serves Datasets with a variable a band, `(band, y, x)` DataArrays, and results."""

    def __init__(self, data: xr.Dataset | xr.DataArray) -> None:
        self.data = data

    describe_scene = _Forwarded()
    decode_scene = _Forwarded()
    independence_test = _Forwarded()
    dependence_map = _Forwarded()
    select_bands = _Forwarded()
    train = _Forwarded()
    classify = _Forwarded()
    classify_to_file = _Forwarded()
    regress = _Forwarded()
    regress_to_file = _Forwarded()
    assess = _Forwarded()
    write_map = _Forwarded()
    report = _Forwarded("rsindep.report.page")
