"""Writing any xarray map as a GeoTIFF."""

import os
from dataclasses import replace

import numpy as np
import xarray as xr

from rsindep.engine.block import Block
from rsindep.engine.blocks import blocks_of
from rsindep.engine.class_maps import distinct_values
from rsindep.engine.maps import BlockMap, FilePath, MapBlock, Output
from rsindep.errors import InputError
from rsindep.labels.legend import Legend
from rsindep.labels.rasters import legend_of
from rsindep.numerics.rescaling import Rescaling
from rsindep.output.paths import check_outputs
from rsindep.scene.attributes import history_tags
from rsindep.scene.coordinates import require_crs_kept
from rsindep.scene.evaluation import Recipe, physical
from rsindep.scene.parsing import parse_layer
from rsindep.scene.provenance import files_of
from rsindep.scene.scene import Scene

# The most detailed legends have about 130 classes. Integers with more values are measurements.
_MOST_CODES = 150


def write_map(result: xr.Dataset | xr.DataArray, path: FilePath, overwrite: bool = False) -> None:
    """Write a result of rsindep, or any other raster, chunk by chunk.

    A class map, or any integer codes, is styled for QGIS. A dependence map gets a second band with
    the decision. Anything else becomes float32 with a band for each variable or class.
    """
    check_outputs([os.fspath(path)], files_of(result), overwrite)
    if isinstance(result, xr.DataArray) and "class" in result.dims:
        result = result.rename({"class": "band"})
    elif isinstance(result, xr.Dataset) and "classes" in result and len(result) > 1:
        raise InputError("write one variable a file, or all in one pass with classify_to_file")
    require_crs_kept(result)
    scene = parse_layer(result, trusts_nodata=False)
    decides = result.attrs.get("kind") == "dependence" and all(
        band.dtype.kind == "f" for band in scene.bands.values()
    )
    if len(scene.names) > 1 and (decides or "legend" in result.attrs):
        raise InputError("a GeoTIFF holds one such map; pick one with .isel(band=0)")
    scene, legend = _as_class_map(scene)
    if legend:
        output = Output(["class"], legend, history_tags(scene.first_band.tags))
    else:
        output = Output([*scene.names, *["dependent"] * decides], cog=not decides)
    # Each band is a layer, as one's gaps are not the others'.
    layers = {name: scene.select([name]) for name in scene.names[1:]}
    rescalings = {name: Recipe.of(layer).rescalings for name, layer in layers.items()}
    blocks = blocks_of(scene.select(scene.names[:1]), layers).map(_map_block, output, rescalings)
    # A lazy map may hide a halo, which needs little memory only if its blocks come in order.
    blocks = replace(blocks, in_order=scene.is_lazy)
    BlockMap(scene, blocks, {"map": output}).write({"map": path}, overwrite, "Writing")


def _as_class_map(scene: Scene) -> tuple[Scene, Legend | None]:
    band = scene.bands.get(scene.names[0])
    if len(scene.names) > 1 or band is None or band.to_physical != Rescaling():
        return scene, None
    if band.legend:
        return scene, legend_of(band)
    if band.dtype.kind == "f":
        return scene, None
    codes: set[int] = set(map(int, distinct_values(scene, _MOST_CODES)))
    fits = 0 < len(codes) <= _MOST_CODES and max(map(abs, codes)) < 2**31 - 1
    return scene, Legend.from_codes(codes, legend_of(band)) if fits else None


def _map_block(block: Block, output: Output, rescalings: dict[str, np.ndarray]) -> MapBlock:
    bands = [(block.bands[0], block.valid, block.rescalings)]
    bands += [(block.layers[x], block.layer_validity[x], rescalings[x]) for x in rescalings]
    image = np.full((len(output.band_names), *block.valid.shape), output.nodata, output.dtype)
    for layer, (values, valid, rescaling) in zip(image, bands, strict=False):
        if output.legend:
            _require_codes(values[valid], output.legend)
        elif (rescaling[:, :2] != (1, 0)).any():
            values = physical(values.reshape(1, -1), rescaling).reshape(values.shape)
        np.copyto(layer, values, "unsafe", valid)
    if len(image) > len(bands):  # a dependence map's decision
        np.maximum(np.sign(image[0]), 0, out=image[1])
    tally = block.tally.copy()
    tally["valid"] = max(int(np.count_nonzero(valid)) for _, valid, _ in bands)
    return MapBlock(block.window, {"map": image}, tally)


def _require_codes(codes: np.ndarray, legend: Legend) -> None:
    strays = codes[
        (legend.indices(codes) < 0) & (codes != legend.nodata) & (codes != legend.reject_code)
    ]
    if len(strays):
        raise InputError(
            f"this holds {strays[0]:g}, so it is no longer a class map; "
            "use .drop_attrs(deep=False) to write it as numbers"
        )
