"""Streaming lazy maps to GeoTIFFs. Workers only compute; the client writes."""

import operator
import os
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import dask.array as da
import numpy as np
import xarray as xr

from rsindep.engine.execute import active_client, local_threads, on_threads, report
from rsindep.engine.stack import Blocks, map_objects
from rsindep.errors import InputError
from rsindep.geo.chunks import Chunks
from rsindep.geo.grid import Grid, Window
from rsindep.labels.legend import Legend
from rsindep.labels.rasters import stored_legend
from rsindep.output.paths import check_outputs
from rsindep.output.raster_writer import RasterSpec, RasterWriter, open_writers
from rsindep.scene.decoding import decoded_bands
from rsindep.scene.foreign import MADE_FROM_TAG, Scene, as_scene, files_of, own_attrs, spatial_dims
from rsindep.scene.lazy_reads import window_of
from rsindep.scene.opening import scaling_of
from rsindep.scene.validity import mask_names, nodata_of


@dataclass(frozen=True)
class Painted:
    """One chunk of some outputs, each (layers, rows, cols), and counts of what is in it."""

    window: Window
    outputs: dict[str, np.ndarray]
    tally: Counter[str]

    def __getitem__(self, output: str) -> np.ndarray:
        return self.outputs[output]


def write_map(result: Scene, path: str | os.PathLike[str], overwrite: bool = False) -> None:
    """Write a result of `classify`, `dependence_map` or `regress`, chunk by chunk.

    A class map is styled for QGIS. A dependence map gets a second band with the decision. Anything
    else becomes float32 with a band for each variable or class.
    """
    path, is_array = os.fspath(path), isinstance(result, xr.DataArray)
    check_outputs([path], files_of(result), overwrite)
    if "class" in result.dims and is_array:
        result = result.rename({"class": "band"}).drop_vars(["code"], errors="ignore")
    elif not is_array and "classes" in result:
        raise InputError("write one variable a file, or all in one pass with classify_to_file")
    extra = set(result.dims) - {*spatial_dims(result), "band"}
    if many := [dim for dim in extra if result.sizes[dim] > 1]:
        raise InputError(f"a GeoTIFF holds one slice; pick one with .isel({many[0]}=0)")
    result = result.isel(dict.fromkeys(extra, 0))
    scene = as_scene(result)
    names, grid = list(map(str, scene.data_vars)), Grid.of(scene)
    if "grid_mapping" in result.attrs and result.attrs["grid_mapping"] not in scene.coords:
        raise InputError('this has lost its CRS; open its file with decode_coords="all"')
    if "spatial_ref" in scene.coords and not (grid.crs or scene["spatial_ref"].attrs):
        raise InputError("this has lost its CRS, as happens in xr.where; use .rio.write_crs()")
    legend = stored_legend(result) if isinstance(result, xr.DataArray) else None
    decides = own_attrs(result).get("kind") == "dependence"
    if (legend or decides) and len(names) > 1:
        raise InputError("a GeoTIFF holds one such map; pick one with .isel(band=0)")
    if legend:
        tags = {MADE_FROM_TAG: result.attrs.get(MADE_FROM_TAG, "[]")}
        spec = RasterSpec(path, legend.dtype, ["class"], legend.nodata, legend, tags)
    else:
        layers = names + ["dependent"] * decides
        spec = RasterSpec(path, np.float32, layers, np.nan, cog=not decides)
    bands = [_to_write(scene, name, spec) for name in names]
    # Arithmetic and casts keep an array's attributes, and drop its encoding.
    suspect = is_array and not result.encoding and nodata_of(scene[names[0]]) == 0
    paint = partial(_paint, spec, decides, suspect, bands[0].chunks)
    blocks = Blocks(map_objects(paint, *bands))
    write_blocks(blocks, {"map": spec}, grid, "Writing", _refuse_a_cast_condition)


def _refuse_a_cast_condition(tally: Counter[str]) -> None:
    if tally["ones"] and not tally["others"]:
        raise InputError(
            "this holds only 0 and 1, but has inherited a nodata value of 0; "
            "use .drop_attrs(deep=False) to write it as numbers"
        )


def _to_write(scene: xr.Dataset, name: str, spec: RasterSpec) -> da.Array:
    """A band's physical values, with NaN or the file's nodata where they are not valid."""
    band, nodata = scene[name], nodata_of(scene[name])
    scaled = scaling_of(band) != (1, 0)
    if scaled and not band.encoding:
        raise InputError(
            f"{name} was computed from stored values, and their scale and offset may no longer "
            "apply; compute it from .rsindep.decode_scene(), or use .drop_attrs(deep=False) on it "
            "to write the numbers as they are"
        )
    plain = (nodata in (None, spec.nodata) or np.isnan(nodata)) and not scaled  # type: ignore[arg-type]
    if plain and not mask_names(scene, [name]):
        return band.data
    return decoded_bands(scene[[name]], np.result_type(np.float32, band.dtype))[0]


def write_blocks(
    blocks: Blocks,
    specs: Mapping[str, RasterSpec],
    grid: Grid,
    label: str,
    accept: Callable[[Counter[str]], None] = lambda tally: None,
) -> Counter[str]:
    """Write `Painted` blocks. `accept` sees their tally, and may raise before any file appears."""
    with open_writers(list(specs.values()), grid, local_threads()) as opened:
        writers = dict(zip(specs, opened, strict=True))
        if client := active_client():
            from rsindep.engine.cluster import fetch_in_turn

            tally = Counter[str]()
            for done, painted in enumerate(fetch_in_turn(client, blocks.array), 1):
                tally += _write(painted, writers)
                report(label, done / blocks.array.npartitions)
        else:
            with on_threads():
                tally = blocks.map(_write, writers).fold(operator.add, label)
        accept(tally)
        report("Finishing the file", 0)
    return tally


def _write(painted: Painted, writers: dict[str, RasterWriter]) -> Counter[str]:
    for name, writer in writers.items():
        writer.write(painted.window, painted[name])
    return painted.tally


def _paint(
    spec: RasterSpec,
    decides: bool,
    counts_ones: bool,
    chunks: Chunks,
    *bands: np.ndarray,
    block_id: tuple[int, ...],
) -> Painted:
    image = np.empty((len(spec.band_names), *bands[0].shape), spec.dtype)
    for layer, band in zip(image, bands, strict=False):
        if spec.legend and band.dtype.kind == "f":
            band = np.nan_to_num(band, nan=spec.legend.nodata)
        if spec.legend:
            _require_codes(band, spec.legend)
        layer[:] = band
    if decides:
        np.maximum(np.sign(image[0]), 0, out=image[1])
    tally = Counter[str]()
    if counts_ones:
        tally.update(ones=np.sum(image == 1), others=np.sum((np.abs(image) > 0) & (image != 1)))
    return Painted(window_of(chunks, block_id), {"map": image}, tally)


def _require_codes(band: np.ndarray, legend: Legend) -> None:
    strays = (legend.indices(band) < 0) & (band != legend.nodata) & (band != legend.reject_code)
    if strays.any():
        raise InputError(
            f"this holds {band[strays][0]:g}, so it is no longer a class map; "
            "use .drop_attrs(deep=False) to write it as numbers"
        )
