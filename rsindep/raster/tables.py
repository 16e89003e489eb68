"""A plain table of samples as a `Stack`, so that it takes the same path as a scene."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from rsindep.errors import InputError
from rsindep.io.band_names import choose_bands, positional_name, unique_names
from rsindep.io.scene import SceneOptions, prepared
from rsindep.limits import MAX_BANDS, refuse_above
from rsindep.phrases import list_names


def prepared_table(table: Any, options: SceneOptions) -> xr.Dataset:
    """An (n, k) array or DataFrame as a scene one pixel wide, in which only NaN is missing."""
    frame = table if isinstance(table, pd.DataFrame) else _as_frame(table)
    unnamed = isinstance(frame.columns, pd.RangeIndex)
    shown = [positional_name(at) if unnamed else str(x) for at, x in enumerate(frame.columns, 1)]
    used = list(range(len(shown)))
    if (choice := options.get("bands")) is not None and not options.get("index"):
        used = list(map(shown.index, choose_bands(shown, choice, shown)[0]))
        options = options | {"bands": None}
    if text := [shown[at] for at in used if not pd.api.types.is_numeric_dtype(frame.iloc[:, at])]:
        raise InputError(f"these columns are not numbers: {list_names(text)}")
    attrs, names = {"nodata": np.nan, "not_a_feature": ""}, unique_names(shown)
    columns = {
        names[at]: (
            ("y", "x"),
            frame.iloc[:, [at]].to_numpy(np.float64, na_value=np.nan),
            attrs | {"shown_as": shown[at]},
        )
        for at in used
    }
    return prepared(xr.Dataset(columns, attrs={"title": "the table"}), options)


def _as_frame(table: Any) -> pd.DataFrame:
    values = np.asanyarray(table)
    if values.ndim != 2 or values.dtype.kind not in "biuf":
        raise InputError(
            "give a scene from rsindep.open_scene, an (n, k) array of numbers or a DataFrame"
        )
    refuse_above(MAX_BANDS, values.shape[1], "columns (samples go in rows)")
    return pd.DataFrame(np.ma.filled(values.astype(float), np.nan))
