"""A plain table of samples as a `Stack`, so that it takes the same path as a scene."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from rsindep.errors import InputError
from rsindep.io.band_names import positional_name, unique_names
from rsindep.limits import MAX_BANDS, refuse_above
from rsindep.phrases import list_names


def table_as_scene(table: Any) -> xr.Dataset:
    """An (n, k) array or DataFrame as a scene one pixel wide, in which only NaN is missing."""
    if isinstance(table, pd.DataFrame):
        if text := [str(n) for n, x in table.items() if not pd.api.types.is_numeric_dtype(x)]:
            raise InputError(f"these columns are not numbers: {list_names(text)}")
        names = [str(name) for name in table.columns]
        values = table.to_numpy(np.float64, na_value=np.nan)
    else:
        values = np.asanyarray(table)
        if values.ndim != 2 or values.dtype.kind not in "biuf":
            raise InputError(
                "give a scene from rsindep.open_scene, an (n, k) array of numbers or a DataFrame"
            )
        refuse_above(MAX_BANDS, values.shape[1], "columns (samples go in rows)")
        names = [positional_name(at + 1) for at in range(values.shape[1])]
        values = np.ma.filled(values.astype(float), np.nan) if np.ma.is_masked(values) else values
    attrs = {"nodata": np.nan, "not_a_feature": ""}
    columns = {
        name: (("y", "x"), np.asarray(values)[:, at, None], attrs | {"shown_as": shown})
        for at, (name, shown) in enumerate(zip(unique_names(names), names, strict=True))
    }
    return xr.Dataset(columns, attrs={"title": "the table"})
