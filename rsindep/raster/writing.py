"""Streaming lazy maps to GeoTIFFs. Workers only compute; the client writes."""

import operator
import os
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import xarray as xr

from rsindep.errors import InputError
from rsindep.io.chunks import Chunks
from rsindep.io.foreign import Scene, as_scene, files_of, spatial_dims
from rsindep.io.grid import Grid, Window
from rsindep.io.lazy_reads import window_of
from rsindep.io.legend import Legend
from rsindep.io.outputs import check_outputs
from rsindep.io.raster_writer import RasterSpec, RasterWriter, open_writers
from rsindep.io.validity import nodata_of
from rsindep.raster.execute import active_client, local_threads, on_threads, report
from rsindep.raster.stack import Blocks, map_objects

MADE_FROM_TAG = "RSINDEP_MADE_FROM"
"""In a class map's metadata: the JSON list of the bands that it was classified from."""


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
    if extra := set(result.dims) - {*spatial_dims(result), "band"}:
        raise InputError(f"a GeoTIFF holds one slice; pick one with .isel({extra.pop()}=0)")
    scene = as_scene(result)
    names, bands = list(map(str, scene.data_vars)), [band.data for band in scene.values()]
    # A condition keeps the attributes of the map that it was made from, but not their meaning.
    attrs = {} if is_array and result.dtype == bool else result.attrs
    decides = attrs.get("kind") == "dependence"
    if "legend" in attrs:
        legend = Legend.from_json(attrs["legend"])
        tags = {MADE_FROM_TAG: result.attrs.get(MADE_FROM_TAG, "[]")}
        spec = RasterSpec(path, legend.dtype, ["class"], legend.nodata, legend, tags)
    else:
        names += ["dependent"] * decides
        spec = RasterSpec(path, np.float32, names, np.nan, cog=not decides)
    paint = partial(
        _paint,
        spec,
        [nodata_of(band) if attrs or not is_array else None for band in scene.values()],
        decides,
        bands[0].chunks,
    )
    write_blocks(Blocks(map_objects(paint, *bands)), {"map": spec}, Grid.of(scene), "Writing")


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
            from rsindep.raster.cluster import fetch_in_turn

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
    nodata: list[float | None],
    decides: bool,
    chunks: Chunks,
    *bands: np.ndarray,
    block_id: tuple[int, ...],
) -> Painted:
    image = np.empty((len(spec.band_names), *bands[0].shape), spec.dtype)
    for layer, band, missing in zip(image, bands, nodata, strict=False):
        if spec.legend and band.dtype.kind == "f":  # as `where` leaves a class map
            band = np.nan_to_num(band, nan=spec.legend.nodata)
        if spec.legend:
            _require_codes(band, spec.legend)
        layer[:] = band
        if missing is not None and not np.isnan(missing):
            layer[band == missing] = spec.nodata
    if decides:
        np.maximum(np.sign(image[0]), 0, out=image[1])
    return Painted(window_of(chunks, block_id), {"map": image}, Counter())


def _require_codes(band: np.ndarray, legend: Legend) -> None:
    strays = (legend.indices(band) < 0) & (band != legend.nodata) & (band != legend.reject_code)
    if strays.any():
        raise InputError(
            f"this holds {band[strays][0]:g}, so it is no longer a class map; "
            "use .drop_attrs(deep=False) to write it as numbers"
        )
