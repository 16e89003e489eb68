"""Results as plain xarray objects, whose attributes any of NetCDF and Zarr can hold."""

import json
import math
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import numpy as np
import xarray as xr

from rsindep.notices import collecting_notices

Result = TypeVar("Result", xr.Dataset, xr.DataArray)
Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")

_JSON_ATTRIBUTES = "json_attributes"


def with_facts(result: Result, **facts: object) -> Result:
    """Add attributes. Any that is no plain text or number is kept as JSON, and listed as such."""
    nested: list[str] = [
        key for key, fact in facts.items() if type(plain(fact)) not in (str, int, float)
    ]
    attrs = {key: plain(fact) for key, fact in facts.items()}
    attrs |= {key: json.dumps(attrs[key]) for key in nested}
    listed = dict.fromkeys([*result.attrs.get(_JSON_ATTRIBUTES, "").split(), *nested])
    return result.assign_attrs(attrs | ({_JSON_ATTRIBUTES: " ".join(listed)} if listed else {}))


def facts_of(result: xr.Dataset | xr.DataArray) -> dict[str, Any]:
    """The attributes as they were given to `with_facts`."""
    facts = {str(key): plain(value) for key, value in result.attrs.items()}
    nested = facts.pop(_JSON_ATTRIBUTES, "").split()
    return facts | {key: json.loads(facts[key]) for key in nested if key in facts}


def carries_notices(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """Give a public function's xarray result the notices of its making, as the fact `notices`."""

    @wraps(function)
    def call(*arguments: Arguments.args, **options: Arguments.kwargs) -> Returned:
        with collecting_notices() as notices:
            result: Any = function(*arguments, **options)
        return with_facts(result, notices=notices)

    return call


def plain(value: Any) -> Any:
    """Python's own types, with None for what JSON cannot hold."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
