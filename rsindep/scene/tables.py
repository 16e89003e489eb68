"""A plain table of samples as a `Stack`, so that it takes the same path as a scene."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from rsindep.errors import InputError
from rsindep.limits import MAX_BANDS, refuse_above
from rsindep.phrases import list_names
from rsindep.scene.band_names import choose_bands, positional_name, unique_names
from rsindep.scene.opening import SceneOptions, parse_indices, prepared


def prepared_table(table: Any, options: SceneOptions) -> xr.Dataset:
    """An (n, k) array or DataFrame as a scene one pixel wide, in which only NaN is missing."""
    frame = table if isinstance(table, pd.DataFrame) else _as_frame(table)
    unnamed = isinstance(frame.columns, pd.RangeIndex)
    shown = [positional_name(at) if unnamed else str(x) for at, x in enumerate(frame.columns, 1)]
    is_number = [pd.api.types.is_numeric_dtype(dtype) for dtype in frame.dtypes]
    used, names = list(range(len(shown))), unique_names(shown)
    if (choice := options.get("bands")) is not None:
        if np.iterable(choice) and not isinstance(choice, str):  # labels may be wavelengths
            choice = [str(item) if str(item) in shown else item for item in choice]  # type: ignore[union-attr]
        offered = [*shown, *parse_indices(options.get("index"))]
        chosen, excluded = choose_bands(offered, choice, offered)
        used = [shown.index(name) for name in chosen if name in shown]
        renamed = [names[shown.index(name)] if name in shown else name for name in chosen]
        options = options | {"bands": renamed + [f"^{x}" for x in excluded - set(shown)]}
    if text := [shown[at] for at in used if not is_number[at]]:
        raise InputError(f"these columns are not numbers: {list_names(text)}")
    attrs = {"nodata": np.nan, "not_a_feature": ""}
    columns = {
        names[at]: (
            ("y", "x"),
            frame.iloc[:, [at]].to_numpy(np.float64, na_value=np.nan),
            attrs | {"shown_as": shown[at]},
        )
        for at in np.flatnonzero(is_number)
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
