"""Merging a class map's small patches into their neighbours, lazily or straight to a file."""

import itertools
import operator
import os
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import xarray as xr

from rsindep.engine.block import Block
from rsindep.engine.blocks import blocks_of
from rsindep.engine.class_maps import (
    ClassMap,
    ClassMapSource,
    class_table,
    counting_classes,
    lazy_classes,
)
from rsindep.engine.maps import BlockMap, FilePath, MapBlock, Output
from rsindep.errors import OutputError
from rsindep.labels.legend import Legend
from rsindep.methods.sieve.patches import ClassPatches
from rsindep.methods.sieve.rounds import Corner, EdgePatches, Outline, outline, settle, sieved
from rsindep.output.paths import check_outputs, staged
from rsindep.results import carries_notices, with_facts
from rsindep.scene.attributes import history_tags
from rsindep.tidying.unit import MappingUnit


@dataclass(frozen=True)
class _Tidied:
    """The sieved map. `legend` and `before`, a class table, cover the classes that were met."""

    block_map: BlockMap
    unit: MappingUnit
    legend: Legend
    before: xr.Dataset
    small_patches: int


@carries_notices
def tidy(
    classes: ClassMapSource, min_area: str | float, *, nodata: float | None = None
) -> xr.DataArray:
    """The map with each patch below `min_area` merged into a neighbour, and with its legend.

    `min_area` is in hectares, or text such as "0.5ha", "5000m2" or "12px". Pixels are joined by
    their sides. The patches are found now, and the result is lazy.
    """
    return lazy_classes(classes, _tidied(ClassMap.open(classes, nodata), min_area).block_map)


@carries_notices
def tidy_to_file(
    classes: ClassMapSource,
    min_area: str | float,
    path: FilePath,
    *,
    nodata: float | None = None,
    overwrite: bool = False,
) -> xr.Dataset:
    """Write `tidy` as a raster, or as polygons if `path` ends in .gpkg.

    Returns each class's pixels and hectares, also as they were before.
    """
    path, class_map = os.fspath(path), ClassMap.open(classes, nodata)
    suffix = Path(path).suffix.lower()
    if suffix not in (".tif", ".tiff", ".gpkg"):
        raise OutputError(f"cannot write {path}: name a raster with .tif, or polygons with .gpkg")
    check_outputs([path], class_map.scene.files, overwrite)
    if suffix != ".gpkg":
        table = _written(_tidied(class_map, min_area), path, overwrite, cog=True)
        return with_facts(table, outputs={"classes": path})
    from rsindep.tidying.polygons import write_polygons

    # The map's blocks are let go before GDAL needs the memory to trace it.
    with staged(Path(path).with_suffix(".tif")) as raster:
        table = _written(_tidied(class_map, min_area), raster, overwrite, cog=False)
        count = write_polygons(raster, class_map.scene.grid, _legend_of(table), path, overwrite)
    return with_facts(table, outputs={"polygons": path}, polygons=count)


def _written(tidied: _Tidied, path: FilePath, overwrite: bool, cog: bool) -> xr.Dataset:
    block_map = counting_classes(tidied.block_map, tidied.legend)
    outputs = {"classes": replace(block_map.outputs["classes"], cog=cog)}
    tally = replace(block_map, outputs=outputs).write({"classes": path}, overwrite, "Writing")
    table = class_table(tidied.legend, tally).assign(
        pixels_before=tidied.before["pixels"], hectares_before=tidied.before["hectares"]
    )
    return with_facts(
        table,
        kind="tidying",
        title=block_map.scene.title,
        min_area=tidied.unit.description,
        pixels=tally["valid"],
        small_patches=tidied.small_patches,
    )


def _legend_of(table: xr.Dataset) -> Legend:
    return Legend(*(tuple(table[name].values.tolist()) for name in ("code", "class", "colour")))


def _tidied(class_map: ClassMap, min_area: str | float) -> _Tidied:
    class_map = class_map.without_background()
    scene = class_map.scene.in_working_chunks()
    unit = MappingUnit.of(min_area, scene)
    blocks = blocks_of(scene).kept_if_small(scene.nbytes + scene.grid.size)
    met, before = class_map.count(blocks)
    legend = _output_legend(class_map, met)

    blocks, counts = blocks.map(_as_integers, legend.dtype), []
    for done in itertools.count():
        outlines = blocks.map(_outline, unit).fold(
            operator.or_, f"Merging patches, round {done + 1}"
        )
        edges, small = settle(outlines, unit.size, join_small=done > 0)
        counts.append(small)
        if not small:
            break
        blocks = blocks.map(_sieve, edges, unit).kept_if_small(scene.nbytes + scene.grid.size)
    output = Output(["class"], legend, history_tags(scene.first_band.tags))
    block_map = BlockMap(scene, blocks.map(_map_block, output), {"classes": output})
    return _Tidied(block_map, unit, met, before, counts[0])


def _output_legend(class_map: ClassMap, met: Legend) -> Legend:
    """The stated legend, whole, unless the map holds codes that it lacks."""
    stated = class_map.stated
    if stated and set(met.codes) <= {*stated.codes, class_map.reject_code}:
        return stated
    return class_map.whole_legend(met.codes)


def _as_integers(block: Block, dtype: np.dtype) -> Block:
    with np.errstate(invalid="ignore"):  # NaN in the gaps
        return replace(block, bands=[block.bands[0].astype(dtype, copy=False)])


def _patches(block: Block, unit: MappingUnit) -> tuple[Corner, ClassPatches]:
    corner = block.window[0].start, block.window[1].start
    return corner, ClassPatches.of(block.bands[0], block.valid, corner, unit.row_sizes)


def _outline(block: Block, unit: MappingUnit) -> dict[Corner, Outline]:
    corner, patches = _patches(block, unit)
    return {corner: outline(patches, unit.size)}


def _sieve(block: Block, edges: dict[Corner, EdgePatches], unit: MappingUnit) -> Block:
    corner, patches = _patches(block, unit)
    image = block.bands[0].copy()
    patches.paint(sieved(patches, edges[corner], unit.size), image)
    return replace(block, bands=[image])


def _map_block(block: Block, output: Output) -> MapBlock:
    codes = np.where(block.valid, block.bands[0], np.array(output.nodata, output.dtype))
    return MapBlock(block.window, {"classes": codes[None]}, block.tally)
