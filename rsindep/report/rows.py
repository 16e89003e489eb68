"""A result's variables as the rows of a table."""

from typing import Any

import pandas as pd
import xarray as xr

from rsindep.results import facts_of


def record_of(result: xr.Dataset | xr.DataArray) -> dict[str, Any]:
    """The facts and the single figures."""
    facts = {
        key: x for key, x in facts_of(result).items() if key not in ("_FillValue", "coordinates")
    }
    variables = result.items() if isinstance(result, xr.Dataset) else ()
    return facts | {str(name): x.item() for name, x in variables if not x.ndim}


def frame_of(result: xr.Dataset, dim: str) -> pd.DataFrame:
    return pd.DataFrame(_columns(result, dim))


def rows_of(result: xr.Dataset, dim: str) -> list[dict[str, Any]]:
    columns = _columns(result, dim)
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _columns(result: xr.Dataset, dim: str) -> dict[str, list[Any]]:
    variables = {**result.coords, **result.data_vars}
    return {str(name): x.values.tolist() for name, x in variables.items() if x.dims == (dim,)}
