"""The names and attributes of the bands in an array with a band dimension."""

import json
from typing import Any

import numpy as np
import xarray as xr

from rsindep.errors import InputError
from rsindep.io.band_names import positional_name
from rsindep.io.raster_file import describe_file

BAND_ATTRS = "band_attrs"
"""A scene's attribute with each band's own, as JSON, since `to_dataarray` drops those."""
ALPHA = "alpha"

_PER_BAND_ATTRS = {"scales": "scale_factor", "offsets": "add_offset", "nodatavals": "_FillValue"}


def band_attrs_text(scene: xr.Dataset) -> str:
    attrs = {name: scene.variables[name].attrs for name in scene.data_vars}
    return json.dumps(attrs, default=lambda number: number.item())


def described_bands(array: xr.DataArray, dim: str) -> list[tuple[str, dict[str, Any]]]:
    """The name and attributes of each band along `dim`."""
    count = array.sizes[dim]
    labels = array[dim].values if dim in array.coords else np.arange(1, count + 1)
    shared = dict(array.attrs)
    kept = json.loads(shared.pop(BAND_ATTRS, "{}"))
    columns = {key: shared.pop(plural, ()) for plural, key in _PER_BAND_ATTRS.items()}
    descriptions = shared.pop("long_name", ())
    descriptions = [descriptions] if isinstance(descriptions, str) else list(descriptions)

    # rioxarray keeps the whole file's tuples after a selection, so look them up by band number.
    numbered = labels.dtype.kind in "iu"
    numbers = labels.tolist() if numbered else list(range(1, count + 1))
    of_one_file = len(set(numbers)) == count and min(numbers) >= 1
    if not of_one_file or max(numbers) > len(descriptions):
        descriptions = []
    roles = roles_in_file(array) if numbered and of_one_file else {}
    bands = []
    for at, (label, number) in enumerate(zip(labels, numbers, strict=True)):
        name = positional_name(number if of_one_file else at + 1) if numbered else str(label)
        if numbered and count == 1 and array.name not in (None, "band_data"):
            name = str(array.name)
        elif numbered and descriptions:
            name = descriptions[number - 1] or name
        attrs = shared | {key: x[number - 1] for key, x in columns.items() if 0 < number <= len(x)}
        if number in roles:
            attrs["not_a_feature"] = roles[number]
        bands.append((name, attrs | kept.get(name, {})))
    return bands


def roles_in_file(array: xr.DataArray) -> dict[int, str]:
    """For an array that rioxarray read: the numbers of its file's alpha and bad bands, and why."""
    if "rasterio_dtype" not in array.encoding or "source" not in array.encoding:
        return {}
    try:
        file = describe_file(array.encoding["source"])
    except InputError:  # the values may have been loaded from a file that is gone
        return {}
    roles = {band.index: band.not_a_feature for band in file.bands if band.not_a_feature}
    return roles | dict.fromkeys(file.alpha, ALPHA)
