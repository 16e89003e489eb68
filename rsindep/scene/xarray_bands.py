"""The bands of one xarray variable, as its attributes and its history describe them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import xarray as xr

from rsindep.errors import InputError
from rsindep.geo.chunks import Chunks
from rsindep.geo.grid import Grid
from rsindep.numerics.rescaling import Rescaling
from rsindep.scene import attributes
from rsindep.scene.band import QUALITY, Band, Origin
from rsindep.scene.band_names import is_positional, is_quality_name, positional_name, unique_names
from rsindep.scene.provenance import OPENED, Lineage, Opened, history_of, only_moved
from rsindep.scene.raster_file import RasterFile, describe_file
from rsindep.scene.scene import Scene
from rsindep.scene.sources import ArraySource

BAND_DIMS = ("band", "bands", "variable", "wavelength", "channel")
ALPHA = "alpha"

_PER_BAND_ATTRS = {"scales": "scale_factor", "offsets": "add_offset", "nodatavals": "_FillValue"}


@dataclass(frozen=True)
class VariableBands:
    """`numbers` are those of the bands in the `file` that rioxarray read, or 0 where unknown."""

    array: xr.DataArray
    scene: Scene
    file: RasterFile | None
    numbers: list[int]

    @classmethod
    def of(cls, array: xr.DataArray, grid: Grid, chunks: Chunks) -> "VariableBands":
        band_dim = next((dim for dim in BAND_DIMS if dim in array.dims), None)
        source = ArraySource(_real_values(array).transpose(..., "y", "x"), grid, chunks)
        file, described = _file_behind(array), list(_described(array, band_dim))
        names, bands = unique_names(name for name, _, _ in described), {}
        for at, (name, (_, number, attrs)) in enumerate(zip(names, described, strict=True), 1):
            band = _band(array, source, at, attrs)
            bands[name] = (
                _with_role(band, number, file) if file else _with_history(band, name, array)
            )
        scene = Scene("the array", grid, chunks, bands, tuple(names), {source.key: source})
        return cls(array, scene, file, [number for _, number, _ in described])


def _real_values(array: xr.DataArray) -> xr.Variable:
    if array.dtype.kind not in "biuf":
        kind = "complex" if array.dtype.kind == "c" else array.dtype
        raise InputError(f"{array.name or 'the scene'} holds {kind} values; bands must be real")
    if array.dtype.kind == "b" or array.dtype == np.float16 or not array.dtype.isnative:
        native = array.dtype.str[1:]
        return array.variable.astype({"b1": "u1", "f2": "f4"}.get(native, native))
    return array.variable


def _file_behind(array: xr.DataArray) -> RasterFile | None:
    """The file that rioxarray read, if it is still there."""
    if "rasterio_dtype" not in array.encoding or "source" not in array.encoding:
        return None
    try:
        return describe_file(array.encoding["source"])
    except InputError:
        return None


def _described(
    array: xr.DataArray, dim: str | None
) -> Iterator[tuple[str, int, dict[str, object]]]:
    """Each band's name, its number in its file (0 if unknown), and its attributes."""
    # A condition keeps the attributes of the values that it tests, but not their meaning.
    is_condition = array.dtype == bool
    shared = {
        k: x for k, x in array.attrs.items() if not is_condition or k == attributes.MADE_FROM_TAG
    }
    columns = {key: shared.pop(plural, ()) for plural, key in _PER_BAND_ATTRS.items()}
    descriptions = shared.get("long_name", ())
    descriptions = [descriptions] if isinstance(descriptions, str) else list(descriptions)
    if dim is None:
        labels = array["band"].values.ravel() if "band" in array.coords else np.array([0])
        if is_positional(str(array.name)):  # as rioxarray names the variables of a file
            labels = np.array([int(re.sub(r"\D", "", str(array.name)))])
    else:
        labels = array[dim].values if dim in array.coords else np.arange(1, array.sizes[dim] + 1)
    # rioxarray keeps the whole file's tuples after a selection, so look them up by band number.
    numbered = labels.dtype.kind in "iu"
    numbers = labels.tolist() if numbered else list(range(1, len(labels) + 1))
    of_one_file = len(set(numbers)) == len(numbers) and min(numbers) >= 1
    for at, (label, number) in enumerate(zip(labels, numbers, strict=True), 1):
        name = positional_name(number if of_one_file else at) if numbered else str(label)
        if len(labels) == 1 and array.name not in (None, "band_data") and (numbered or not dim):
            name = str(array.name)
        elif len(labels) == 1 and len(descriptions) == 1:
            name = descriptions[0] or name
        elif numbered and of_one_file and max(numbers) <= len(descriptions):
            name = descriptions[number - 1] or name
        per_band = {key: x[number - 1] for key, x in columns.items() if 0 < number <= len(x)}
        yield name, number, shared | per_band


def _band(array: xr.DataArray, source: ArraySource, at: int, attrs: dict[str, object]) -> Band:
    encoding, dtype = array.encoding, source.variable.dtype
    decoded_by, stated = attributes.rescaling(encoding), attributes.rescaling(attrs)
    if "scales" in encoding or "offsets" in encoding:  # the encoding holds the first band's only
        decoded_by = Rescaling()
    nodata, bounds = attributes.missing_values(attrs), attributes.valid_range(attrs)
    if bounds and decoded_by != Rescaling():  # half a step wider, as decoding has rounded
        edges = (np.add(bounds, (-0.5, 0.5)) * decoded_by.scale + decoded_by.offset).tolist()
        bounds = min(edges), max(edges)
    legend = attributes.legend_text(attrs)
    is_quality = attributes.has_flags(attrs) or (
        array.ndim == 2 and is_quality_name(str(attrs.get("long_name")))
    )
    rescaling = decoded_by if stated == Rescaling() else stated
    return Band(
        channel=source.channel(at),
        dtype=dtype,
        origin=Origin(str(encoding.get("rasterio_dtype", encoding.get("dtype", dtype)))),
        nodata=nodata,
        valid_range=bounds,
        declares_nodata=bool(nodata or attributes.missing_values(encoding)),
        rescaling=rescaling,
        applied=decoded_by if stated == Rescaling() else Rescaling(),
        tagged=rescaling,
        left_out_as=QUALITY if is_quality else "",
        holds_codes=bool(legend) or array.dtype == bool,
        legend=legend,
        tags=attributes.history_tags(attrs),
    )


def _with_history(band: Band, name: str, array: xr.DataArray) -> Band:
    """What still holds of a band that came from `open_scene`, and has been through xarray since."""
    record: Opened | None = array.encoding.get(OPENED)
    lineage: Lineage | None = array["x"].encoding.get(OPENED) if "x" in array.coords else None
    if record:
        then = history_of(record.scene, record.name)
        is_sliced = only_moved(array.variable, record.dask_name.__eq__)
        origin = replace(then.origin, steps="none" if is_sliced else "joined")
    elif lineage and "source" not in array.encoding and (then := lineage.bands.get(name)):  # type: ignore[assignment]
        is_joined = only_moved(
            array.variable, lambda layer: layer.startswith("decoded"), joins=True
        )
        origin = replace(then.origin, steps="joined" if is_joined else "computed")
    elif lineage and not array.encoding and band.dtype.kind == "f":  # its gaps are NaN
        return replace(band, origin=replace(band.origin, steps="derived"), is_examined=True)
    else:
        return band
    return replace(
        band,
        origin=origin,
        rescaling=then.rescaling,
        applied=then.rescaling,
        tagged=then.tagged,
        given=then.given,
        left_out_as=then.left_out_as,
        is_chosen=then.is_chosen,
        is_examined=True,
        holds_codes=band.holds_codes or (then.holds_codes and origin.steps != "computed"),
        file=then.file if origin.steps != "computed" else None,
    )


def _with_role(band: Band, number: int, file: RasterFile) -> Band:
    """rioxarray reads alpha, bad bands and a palette's indices like any other band."""
    if number not in file.bands:
        return replace(band, left_out_as=ALPHA) if number in file.alpha else band
    known = file.bands[number]
    return replace(
        band,
        origin=replace(known.origin, grid=None),
        left_out_as=known.left_out_as or band.left_out_as,
        holds_codes=known.holds_codes,
    )
