"""A module for each kind of result, named as the result's attribute `kind`.

It has `summarise(result, most_rows)` for the words and tables, `pictures(result)`, `record(result)`
for `--json` and `frame(result)` for `--csv`. Only `pictures` may import matplotlib, which is slow
to load. `records.summarise` names the files that were written.
"""

import pkgutil
from collections.abc import Iterator
from importlib import import_module
from typing import Any, Protocol, cast

import pandas as pd
import xarray as xr

from rsindep.errors import InputError
from rsindep.report.summary import Picture, Summary


class ResultKind(Protocol):
    def summarise(self, result: Any, most_rows: int) -> Summary: ...

    def pictures(self, result: Any) -> Iterator[Picture]: ...

    def record(self, result: Any) -> dict[str, Any]: ...

    def frame(self, result: Any) -> pd.DataFrame: ...


def kind_of(result: xr.Dataset | xr.DataArray) -> ResultKind:
    kind = getattr(result, "attrs", {}).get("kind")
    if kind not in [module.name for module in pkgutil.iter_modules(__path__)]:
        raise InputError("this is not a result of rsindep, or it has lost its attributes")
    return cast(ResultKind, import_module(f"{__name__}.{kind}"))
