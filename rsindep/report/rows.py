"""What reports read from any result: its figures, its rows and its maps."""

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


def map_source(result: xr.Dataset | xr.DataArray, layer: str) -> Any:
    """The file that holds a layer, which spares computing it again; else the lazy layer, or None.

    The output `map` holds all of a result's layers, as its bands.
    """
    if files := facts_of(result).get("outputs"):
        return files.get("map", files.get(layer))
    return result if isinstance(result, xr.DataArray) else result.get(layer)


def is_written(result: xr.Dataset | xr.DataArray) -> bool:
    """Whether a map is in a file, and so has been counted. A lazy one has not."""
    return "outputs" in result.attrs


def frame_of(result: xr.Dataset, dim: str) -> pd.DataFrame:
    return pd.DataFrame(_columns(result, dim))


def rows_of(result: xr.Dataset, dim: str) -> list[dict[str, Any]]:
    columns = _columns(result, dim)
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _columns(result: xr.Dataset, dim: str) -> dict[str, list[Any]]:
    variables = {**result.coords, **result.data_vars}
    return {str(name): x.values.tolist() for name, x in variables.items() if x.dims == (dim,)}
