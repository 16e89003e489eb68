"""Any class map as a scene with a legend, and the pixels and hectares of a map's classes."""

import operator
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal, Self, TypeAlias

import numpy as np
import pandas as pd
import xarray as xr

from rsindep.engine.block import Block
from rsindep.engine.blocks import Blocks, account_for, blocks_of
from rsindep.engine.maps import BlockMap, MapBlock
from rsindep.geo.cell_areas import CellAreas
from rsindep.geo.grid import Window
from rsindep.labels.colours import REJECT_COLOUR, as_hex
from rsindep.labels.confusion import class_coords
from rsindep.labels.legend import REJECT_NAME, Legend
from rsindep.labels.rasters import distinct_codes, legend_of, without_background
from rsindep.numerics.jit import compiled
from rsindep.scene.coordinates import on_y_and_x
from rsindep.scene.gdal import reading
from rsindep.scene.masks import LayerSource
from rsindep.scene.options import with_nodata
from rsindep.scene.parsing import Slices, extra_dims, only_band, parse_layer
from rsindep.scene.provenance import files_of
from rsindep.scene.scene import Scene
from rsindep.scene.to_xarray import on_grid_of, with_legend

ClassMapSource: TypeAlias = LayerSource | xr.Dataset
"""A file, an array of codes, or a result with the variable `classes`."""

CHANGE_BANDS = ("score", "changed")
"""What `change` makes of two images. As a class map, that is its decision."""
_DECISIONS = Legend((0, 1), ("unchanged", "changed"), ("#b8bec6", "#d55e00"))  # as in the report
_PIXELS, _HECTARES = "pixels of class", "hectares of class"  # with a code, the keys of a tally


@dataclass(frozen=True)
class ClassMap:
    """A scene of one band, with the legend that it states. Only our maps have a `reject_code`."""

    scene: Scene
    stated: Legend | None
    reject_code: int | None

    @classmethod
    def open(cls, source: ClassMapSource, nodata: float | Literal["none"] | None = None) -> Self:
        """`nodata` replaces what the map declares."""
        if isinstance(source, xr.Dataset) and "classes" in source:
            source = on_y_and_x(source)["classes"]  # with the CRS, which may be a variable
        scene = with_nodata(parse_layer(source), nodata)
        scene = replace(scene, files=tuple(files_of(scene, source)))
        if scene.names == CHANGE_BANDS:
            return cls(scene.select(CHANGE_BANDS[1:]), _DECISIONS, None)
        scene = only_band(scene)
        band = scene.bands[scene.names[0]]
        stated = legend_of(band)
        if not (stated and band.legend):
            return cls(scene, stated, None)
        gaps = (*band.nodata, stated.nodata)
        scene = scene.with_bands(lambda band: replace(band, nodata=gaps), scene.names)
        return cls(scene, stated, stated.reject_code if stated.find(REJECT_NAME) is None else None)

    def without_background(self, classes: Iterable[int] = ()) -> Self:
        """With any undeclared background as nodata. Named codes and `classes` cannot be that."""
        named = self.stated.codes if self.stated else ()
        return replace(self, scene=without_background(self.scene, [*named, *classes]))

    @property
    def known(self) -> Legend | None:
        """The stated legend, with the reject class."""
        if self.stated is None or self.reject_code is None:
            return self.stated
        return Legend(
            (*self.stated.codes, self.reject_code),
            (*self.stated.names, REJECT_NAME),
            (*self.stated.colours, REJECT_COLOUR),
        )

    def legend_for(self, codes: Iterable[int]) -> Legend:
        """A legend of these codes, with the map's names and colours, or else its palette's."""
        legend = Legend.from_codes(codes, self.known)
        band = self.scene.bands[self.scene.names[0]]
        if self.stated or not (band.file and band.holds_codes):
            return legend
        with reading(band.file, self.scene.title) as file:
            palette = file.colormap(1) if file.colorinterp[0].name == "palette" else {}
        colours = zip(legend.codes, legend.colours, strict=True)
        return replace(legend, colours=tuple(as_hex(palette.get(*pair)) for pair in colours))

    def whole_legend(self, met: Iterable[int]) -> Legend:
        """Of the stated classes, and any other codes that were met."""
        return self.legend_for({*met, *(self.stated.codes if self.stated else ())})

    def count(self, blocks: Blocks) -> tuple[Legend, xr.Dataset]:
        """The legend and the `class_table` of the classes that the map's blocks hold."""
        parts = blocks.map(_count_codes, CellAreas.of(self.scene.grid), self.scene.title)
        tally = parts.fold(operator.add, "Counting the classes")
        account_for(self.scene, tally)
        legend = self.legend_for(int(key.split()[-1]) for key in tally if key.startswith(_PIXELS))
        return legend, class_table(legend, tally)


def distinct_values(scene: Scene, most: int) -> set[float]:
    """The stored values of a scene's one band, or enough to show that there are over `most`."""
    return blocks_of(scene).map(_some_values, most).fold(set.union, "Looking for classes")


def class_table(legend: Legend, tally: Counter[str]) -> xr.Dataset:
    """Each class's `pixels`, their `share` of the valid ones, and `hectares`, NaN with no CRS."""
    pixels = np.array([tally[f"{_PIXELS} {code}"] for code in legend.codes])
    hectares = np.array([tally[f"{_HECTARES} {code}"] for code in legend.codes], float)
    if not any(key.startswith(_HECTARES) for key in tally):
        hectares[:] = np.nan
    figures = {"pixels": pixels, "share": pixels / tally["valid"], "hectares": hectares}
    return xr.Dataset({name: ("class", x) for name, x in figures.items()}, class_coords(legend))


def counting_classes(block_map: BlockMap, legend: Legend) -> BlockMap:
    """The same map, whose tally of the output `classes` makes a `class_table`."""
    cells = CellAreas.of(block_map.scene.grid)
    return replace(block_map, blocks=block_map.blocks.map(_with_class_counts, legend, cells))


def lazy_classes(source: object, block_map: BlockMap) -> xr.DataArray:
    """The output `classes` with its legend, and the coordinates of the `source` of the map."""
    output = block_map.outputs["classes"]
    assert output.legend is not None
    like = source if isinstance(source, xr.DataArray | xr.Dataset) else block_map.scene
    slices = Slices(dict.fromkeys(extra_dims(like), 1), [block_map.scene])
    codes = on_grid_of(like, slices, [block_map.band("classes")]).rename("classes")
    codes = with_legend(codes, output.legend.to_json(), output.nodata)
    codes.attrs.update(output.tags)
    return codes


def _some_values(block: Block, most: int) -> set[float]:
    return set(pd.unique(block.pixels()[0])[: most + 1].tolist())


def _count_codes(block: Block, cells: CellAreas | None, title: str) -> Counter[str]:
    codes, places = distinct_codes(block.pixels()[0], title)
    pixels = np.bincount(places)
    hectares = cells.total(block.window, block.valid, places) if cells else None
    return block.tally + _as_tally(codes, pixels, hectares)


def _with_class_counts(block: MapBlock, legend: Legend, cells: CellAreas | None) -> MapBlock:
    places = legend.indices(block.outputs["classes"][0])
    pixels = _count_places(places.ravel(), len(legend))
    hectares = _hectares(cells, block.window, places, pixels) if cells else None
    return replace(block, tally=block.tally + _as_tally(legend.codes, pixels, hectares))


def _hectares(
    cells: CellAreas, window: Window, places: np.ndarray, pixels: np.ndarray
) -> np.ndarray:
    if cells.are_equal:
        return pixels * cells.hectares.item()
    return cells.total(window, places >= 0, places[places >= 0])


def _as_tally(
    codes: Iterable[int], pixels: np.ndarray, hectares: np.ndarray | None
) -> Counter[str]:
    tally = Counter[str]()
    for name, values in (_PIXELS, pixels), (_HECTARES, hectares):
        if values is not None:
            keys = (f"{name} {code}" for code in codes)
            tally.update(dict(zip(keys, values.tolist(), strict=False)))
    return tally


@compiled
def _count_places(places: np.ndarray, count: int) -> np.ndarray:
    """`np.bincount` that passes over -1, and makes no wide copy."""
    counts = np.zeros(count + 1, np.int64)
    for place in places:
        counts[np.uint16(place + 1)] += 1
    return counts[1:]
