"""Any xarray object as a scene. Its attributes are trusted only while it is as it was read."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import xarray as xr

from rsindep.errors import InputError
from rsindep.geo.chunks import Chunks, chunk_shape, regular_chunks
from rsindep.geo.grid import Grid
from rsindep.geo.resampling import Resampling
from rsindep.limits import MAX_BANDS, refuse_above
from rsindep.scene import attributes
from rsindep.scene.band import Band, Origin, PixelMask, Rescaling, is_positive
from rsindep.scene.band_names import is_positional, is_quality_name, positional_name, unique_names
from rsindep.scene.coordinates import on_y_and_x
from rsindep.scene.features import Feature
from rsindep.scene.options import OPERAND
from rsindep.scene.part import Part
from rsindep.scene.provenance import (
    OPENED,
    Opened,
    TracedLegend,
    agrees,
    files_of,
    is_joined,
    only_moved,
)
from rsindep.scene.raster_file import RasterFile, describe_file
from rsindep.scene.scene import Scene
from rsindep.scene.sources import ArraySource, Source

BAND_DIMS = ("band", "bands", "variable", "wavelength", "channel")

_ALPHA = "alpha"
_PER_BAND_ATTRS = {"scales": "scale_factor", "offsets": "add_offset", "nodatavals": "_FillValue"}
_VALUE_ATTRS = ("_FillValue", "nodata", "scale_factor", "add_offset")


def band_arrays(raster: xr.Dataset | xr.DataArray) -> list[xr.DataArray]:
    """The variables that have pixels, of an object with dimensions `y` and `x`."""
    if isinstance(raster, xr.DataArray):
        return [raster]
    arrays = [
        raster[name] for name, x in raster.data_vars.variables.items() if {"y", "x"} <= set(x.dims)
    ]
    if not arrays:
        raise InputError("the scene is empty: it has no bands")
    # `to_dataset` moves these from the bands to the Dataset.
    moved = {key: raster.attrs[key] for key in _VALUE_ATTRS if key in raster.attrs}
    if moved and not any(moved.keys() & array.attrs.keys() for array in arrays):
        return [array.assign_attrs(moved) for array in arrays]
    return arrays


def scene_from_xarray(raster: xr.Dataset | xr.DataArray, trusts_nodata: bool) -> Scene:
    """`raster` has dimensions `y`, `x` and perhaps one of bands.

    With `trusts_nodata`, a nodata attribute is taken even from an array that was computed.
    """
    arrays, grid = band_arrays(raster), Grid.of(raster)
    count = sum(array.size // grid.size for array in arrays)
    refuse_above(MAX_BANDS, count, "bands in the scene")
    chunks = _chunks(arrays, grid, count)
    records = {str(x.name): record for x in arrays if (record := _untouched(x, grid))}
    title = str(raster.attrs.get("title", "the scene"))
    scene = Scene(title, grid, chunks, {}, (), {}, files=tuple(files_of(raster)))
    is_decoded = any("files" in x.encoding for x in raster.coords.variables.values()) or any(
        attributes.missing_values(array.encoding) for array in arrays
    )
    named: list[tuple[str, Band]] = []
    sources: dict[str, Source] = {}
    for array in arrays:
        if record := records.get(str(array.name)):
            sources |= record.scene.sources
            if band := record.scene.bands.get(record.name):
                named.append((str(array.name or record.name), band))
        else:
            part = _checked(array, scene, trusts_nodata)
            if is_decoded and array.dtype.kind == "f" and not array.encoding:  # its gaps are NaN
                part = part.with_bands(lambda band: replace(band, is_examined=True), part.names)
            named += part.bands.items()
            sources |= part.sources
    names = unique_names(name for name, _ in named)
    bands = {name: band for name, (_, band) in zip(names, named, strict=True)}
    features = list(_features(records, bands))
    dates = {record.scene.date for record in records.values()} - {None}
    date = dates.pop() if len(dates) == 1 else None
    scene = replace(scene, bands=bands, sources=sources, features=tuple(features), date=date)
    scene = _with_alpha_as_mask(scene)
    return scene.select(scene.all_names)


def _chunks(arrays: list[xr.DataArray], grid: Grid, count: int) -> Chunks:
    for array in arrays:
        if array.chunks is not None:
            return array.variable.chunksizes["y"], array.variable.chunksizes["x"]
    stored = arrays[0].encoding.get("preferred_chunks", {})
    block = stored.get("y", 1), stored.get("x", grid.width)
    return regular_chunks(grid.shape, chunk_shape(grid.width, block, count))


def _untouched(array: xr.DataArray, grid: Grid) -> Opened | None:
    """What `open_scene` made this variable from, if nobody has changed or moved it since."""
    record = array.encoding.get(OPENED)
    if record is None or array.chunks is None or array.data.name != record.dask_name:
        return None
    then = record.scene.grid
    same = (then.shape, then.transform) == (grid.shape, grid.transform) and then.crs == grid.crs
    return record if same and array.dims == ("y", "x") else None


def _features(records: dict[str, Opened], bands: dict[str, Band]) -> Iterator[Feature]:
    """The untouched indices. `bands` gains those of their operands that are no longer there."""
    for name, record in records.items():
        if record.name in record.scene.bands:
            continue
        inputs, features = record.scene.needed_for([record.name])
        now_called = {id(band): known for known, band in bands.items()}
        renamed = {}
        for operand in inputs:
            band = record.scene.bands[operand]
            renamed[operand] = now_called.get(id(band)) or unique_names([operand], bands)[0]
            bands.setdefault(renamed[operand], replace(band, left_out_as=OPERAND))
        *earlier, last = (feature.reading(renamed) for feature in features)
        yield from (feature for feature in earlier if feature.outputs[0] not in records)
        yield replace(last, outputs=(name,))


def _checked(array: xr.DataArray, whole: Scene, trusts_nodata: bool) -> Scene:
    """One variable's bands. Attributes that may be stale are refused; a stale legend is dropped."""
    band_dim = next((dim for dim in BAND_DIMS if dim in array.dims), None)
    source = ArraySource(_real_values(array).transpose(..., "y", "x"), whole.grid, whole.chunks)
    file = _file_behind(array)
    described = list(_described(array, band_dim))
    bands = [_band(array, source, at, attrs) for at, (_, _, attrs) in enumerate(described, 1)]
    numbers = [number for _, number, _ in described]
    if file:
        bands = [
            _with_role(band, number, file) for band, number in zip(bands, numbers, strict=True)
        ]
    names = unique_names(name for name, _, _ in described)
    bands_by_name = dict(zip(names, bands, strict=True))
    scene = replace(whole, bands=bands_by_name, names=tuple(names), sources={source.key: source})

    legend = array.attrs.get("legend") or array.attrs.get(attributes.LEGEND_TAG)
    if isinstance(legend, TracedLegend) and array.dtype != bool:
        is_unchanged = only_moved(array.variable, legend.original.data) or any(
            agrees(scene, partial(_as_scene, part))
            for part in _slices(legend.original)
            if len(names) == 1
        )
        if not is_unchanged and array.dtype.kind == "f":  # its nodata may be stale as well
            raise InputError(
                "this is no longer a class map; use .drop_attrs(deep=False) to take it as numbers"
            )
        return scene if is_unchanged else scene.with_bands(_without_legend, names)
    interpreted = [
        name for name, band in bands_by_name.items() if _needs_attributes(band, trusts_nodata)
    ]
    if not (interpreted or legend) or _is_as_read(array, scene, file, numbers):
        return scene
    if interpreted and not legend:
        raise InputError(
            f"{interpreted[0]} was computed or joined from stored values, so its scale and nodata "
            "may no longer apply; start from rsindep.open_scene or .rsindep.decode_scene(), or use "
            ".drop_attrs(deep=False) to take the numbers as they are"
        )
    return scene.with_bands(_without_legend, names)


def _slices(codes: xr.DataArray) -> Iterator[xr.DataArray]:
    codes = on_y_and_x(codes)
    return (codes[place] for place in np.ndindex(codes.shape[:-2]))


def _as_scene(codes: xr.DataArray) -> Scene:
    return scene_from_xarray(codes, trusts_nodata=True)


def _needs_attributes(band: Band, trusts_nodata: bool) -> bool:
    has_nodata = bool(np.isfinite(band.nodata).any() or band.valid_range)
    return band.to_physical != Rescaling() or (has_nodata and not trusts_nodata)


def _without_legend(band: Band) -> Band:
    return replace(band, legend=None, file=None)


def _is_as_read(
    array: xr.DataArray, scene: Scene, file: RasterFile | None, numbers: list[int]
) -> bool:
    """Arithmetic drops the encoding. Joining keeps the first part's, so values are compared."""
    variable = array.variable
    if only_moved(variable) or (variable.chunks is None and not variable._in_memory):
        return True
    if file:
        return _agrees_with_file(scene, file, numbers)
    if is_joined(variable):
        return False
    if "scale_factor" in array.attrs or "add_offset" in array.attrs:
        return bool(array.encoding.keys() - {"grid_mapping"})  # which `write_crs` gives any array
    return bool(array.encoding) or _is_plain(variable)


def _agrees_with_file(scene: Scene, file: RasterFile, numbers: list[int]) -> bool:
    original = Part.of_file(file).as_scene()
    in_file = {band.channel.number: name for name, band in original.bands.items()}
    choices = [[number] for number in in_file] if numbers == [0] else [numbers]
    # Reprojection keeps to nodata, whichever way it interpolates.
    is_reprojected = Resampling(file.source.grid, scene.grid).overlap() is not None
    for choice in choices:
        pairs = {x: in_file[n] for x, n in zip(scene.names, choice, strict=True) if n in in_file}
        known = partial(original.select, pairs.values())
        if pairs and agrees(scene.select(pairs), known, off_grid=is_reprojected):
            return len(set(choice)) == len(choice)
    return False


def _is_plain(variable: xr.Variable) -> bool:
    """Integers that show no sign of having been computed."""
    steps = () if variable.chunks is None else variable.data.dask.layers
    return variable.dtype.kind in "iu" and len(steps) <= 1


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
    legend = attrs.get("legend") or attrs.get(attributes.LEGEND_TAG)
    is_quality = attributes.has_flags(attrs) or (
        array.ndim == 2 and is_quality_name(str(attrs.get("long_name")))
    )
    rescaling = decoded_by if stated == Rescaling() else stated
    band = Band(
        channel=source.channel(at),
        dtype=dtype,
        origin=Origin(str(encoding.get("rasterio_dtype", encoding.get("dtype", dtype)))),
        nodata=nodata,
        valid_range=bounds,
        declares_nodata=bool(nodata or attributes.missing_values(encoding)),
        rescaling=rescaling,
        applied=decoded_by if stated == Rescaling() else Rescaling(),
        tagged=rescaling,
        left_out_as=attributes.QUALITY * is_quality,
        holds_codes=bool(legend) or array.dtype == bool,
        legend=str(legend) if legend else None,
        tags={key: x for key, x in attrs.items() if key in attributes.HISTORY_TAGS},  # type: ignore[misc]
    )
    return _with_history(band, encoding[OPENED]) if OPENED in encoding else band


def _with_history(band: Band, record: Opened) -> Band:
    """What still holds of a variable from `open_scene` that was sliced, joined or loaded."""
    scene = record.scene
    inputs, features = scene.needed_for([record.name])
    then = scene.bands[max(inputs, key=scene.pixel_side) if features else record.name]
    if features:
        places = frozenset().union(*(scene.bands[name].origin.places for name in inputs))
        origin = Origin("float32", places, then.origin.grid, index_of=features[-1].inputs)
        return replace(band, origin=origin, is_examined=True)
    kept = (
        "origin",
        "rescaling",
        "tagged",
        "given",
        "left_out_as",
        "is_chosen",
        "holds_codes",
        "file",
    )
    return replace(
        band, **{x: getattr(then, x) for x in kept}, applied=then.rescaling, is_examined=True
    )


def _with_role(band: Band, number: int, file: RasterFile) -> Band:
    """rioxarray reads alpha, bad bands and a palette's indices like any other band."""
    if number not in file.bands:
        return replace(band, left_out_as=_ALPHA) if number in file.alpha else band
    known = file.bands[number]
    return replace(
        band,
        origin=replace(known.origin, grid=None),
        left_out_as=known.left_out_as or band.left_out_as,
        holds_codes=known.holds_codes,
    )


def _with_alpha_as_mask(scene: Scene) -> Scene:
    for name, band in scene.bands.items():
        if band.left_out_as == _ALPHA:
            others = {
                x: replace(b, declares_nodata=True) for x, b in scene.bands.items() if x != name
            }
            scene = replace(scene, bands=others).with_mask(
                PixelMask((band.channel,), is_positive), {}
            )
    return scene
