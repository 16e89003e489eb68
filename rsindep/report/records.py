"""Results as the plain data of `--json`, and as the table of `--csv`."""

import json
import math
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

_ROWS = {
    "test": ("pair", "pairs"),
    "selection": ("band", "steps"),
    "training": ("class", "classes"),
    "assessment": ("class", "classes"),
    "classification": ("class", "classes"),
    "regression": ("target", "targets"),
}
_JSON_TEXTS = "pairs", "class_methods"  # a file of the map cannot hold nested attributes


def as_record(result: xr.Dataset | xr.DataArray) -> dict[str, Any]:
    """Attributes, single figures and rows. What is not known is None."""
    attrs = {
        key: x for key, x in result.attrs.items() if key not in ("evidence", "files", "_FillValue")
    }
    attrs |= {key: json.loads(attrs[key]) for key in _JSON_TEXTS if key in attrs}
    if isinstance(result, xr.DataArray):
        return plain(attrs)
    if "classes" in attrs:
        attrs["classes"] = [
            {"class": name} | as_record(within_class(result, name)) for name in attrs["classes"]
        ]
        return plain(attrs)
    dim, key = _ROWS[attrs["kind"]]
    record = attrs | {str(name): x.item() for name, x in result.items() if not x.ndim}
    record[key] = rows_of(result, dim)
    if "confusion" in result:
        record["confusion"] = result["confusion"].values
    if "relevance" in result and dim != "band":
        record["relevance"] = dict(
            zip(result["band"].values, result["relevance"].values, strict=True)
        )
    return plain(record)


def as_frame(result: xr.Dataset) -> pd.DataFrame:
    """The result's main table."""
    if "classes" in result.attrs:
        parts = {name: as_frame(within_class(result, name)) for name in result.attrs["classes"]}
        return pd.concat(parts, names=["class"]).reset_index(0)
    dim = _ROWS[result.attrs["kind"]][0]
    frame = pd.DataFrame(_columns(result, dim))
    return frame.drop(columns="pair") if dim == "pair" else frame


def within_class(result: xr.Dataset, name: str) -> xr.Dataset:
    """One class of a test with `by`, in the form of a test without."""
    attrs = {key: value for key, value in result.attrs.items() if key != "classes"}
    part = result.sel({"class": name}, drop=True)
    part.attrs = attrs | result.attrs["classes"][name]
    return part


def rows_of(result: xr.Dataset, dim: str) -> list[dict[str, Any]]:
    columns = _columns(result, dim)
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    if dim == "pair":
        for at, row in enumerate(rows):
            del row["pair"]
            bands = [row.pop("band_a"), row.pop("band_b")]
            rows[at] = {"bands": bands, **row, "reason": row["reason"] or None}
    return rows


def plain(value: Any) -> Any:
    """Python's own types, with None for what JSON cannot hold."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _columns(result: xr.Dataset, dim: str) -> dict[str, list[Any]]:
    variables = {**result.coords, **result.data_vars}
    return {str(name): x.values.tolist() for name, x in variables.items() if x.dims == (dim,)}
