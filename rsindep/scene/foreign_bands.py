"""The names and attributes of the bands in an array with a band dimension."""

import json
from typing import Any

import numpy as np
import xarray as xr

from rsindep.errors import InputError
from rsindep.scene.band_names import is_quality_name, positional_name
from rsindep.scene.raster_file import describe_file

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
    names, bands = [], []
    for at, (label, number) in enumerate(zip(labels, numbers, strict=True)):
        name = positional_name(number if of_one_file else at + 1) if numbered else str(label)
        if numbered and count == 1 and array.name not in (None, "band_data"):
            name = str(array.name)
        elif numbered and descriptions:
            name = descriptions[number - 1] or name
        attrs = shared | {key: x[number - 1] for key, x in columns.items() if 0 < number <= len(x)}
        if number in roles:
            attrs["not_a_feature"] = roles[number]
        names.append(name)
        bands.append(attrs)
    own = _kept_attrs(kept, names, labels)
    return [(name, attrs | more) for name, attrs, more in zip(names, bands, own, strict=True)]


def _kept_attrs(kept: dict[str, Any], names: list[str], labels: np.ndarray) -> list[dict[str, Any]]:
    """What `open_scene` knew of each band, which may since have been renamed or stacked."""
    parts = [x if isinstance(x, tuple) else [name] for x, name in zip(labels, names, strict=True)]
    origins = [next((x for x in own if x in kept), None) for own in parts]
    gone = [
        attrs
        for name, attrs in kept.items()
        if name not in origins and not (is_quality_name(name) or attrs.get("not_a_feature"))
    ]
    agreed = {}
    if gone and None in origins:
        agreed = {key: x for key, x in gone[0].items() if all(own.get(key) == x for own in gone)}
        if len({str(own.get("_FillValue")) for own in gone}) > 1:
            raise InputError(
                f"the nodata value of {names[origins.index(None)]} was lost in to_dataarray; "
                "keep the Dataset, or call .rsindep.decode_scene() on it first"
            )
    found = [dict(kept.get(origin, agreed)) for origin in origins]  # type: ignore[arg-type]
    for attrs, origin in zip(found, origins, strict=True):
        if origin and origins.count(origin) > 1:  # from several scenes, so all their masks apply
            attrs.pop("valid_where", None)
    return found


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
