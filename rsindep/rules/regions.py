"""The layers that the rules look at, each opened once, and the ranges to check in them."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr

from rsindep.engine.stack import Stack
from rsindep.errors import InputError
from rsindep.limits import MAX_RULES, refuse_above
from rsindep.rules.fields import blaming
from rsindep.rules.ranges import Ranges, Regions, stored_range
from rsindep.rules.reading import Area, Range, Rules
from rsindep.scene.band_names import find_band
from rsindep.scene.layer import open_layer
from rsindep.scene.validity import valid_pixels

_MOST_RASTERS = 32


@dataclass(frozen=True)
class _Quantity:
    """Stored values. `valid` is None where the model's own valid pixels imply it."""

    values: da.Array
    valid: da.Array | None
    scaling: tuple[float, float]


def regions_of(
    rules: Rules, scene: xr.Dataset, stack: Stack
) -> tuple[Regions, tuple[da.Array, ...]]:
    """The rules' regions, and the layers that they expect as the extras of a block."""
    builder = _Builder(scene, stack)
    for number, rule in enumerate(rules.rules):
        for condition in rule.ranges:
            with blaming(condition.place):
                builder.add_range(number, condition)
        for area in rule.areas:
            with blaming(area.place):
                builder.add_area(number, area)
    return Regions(len(rules.rules), builder.ranges()), tuple(builder.layers.values())


class _Builder:
    def __init__(self, scene: xr.Dataset, stack: Stack) -> None:
        self.scene, self.stack = scene, stack
        self.layers: dict[str, da.Array] = {}
        self._bands: dict[str, _Quantity] = {}
        self._rasters: dict[Any, _Quantity] = {}
        self._polygons: dict[Any, da.Array] = {}
        self._needs: dict[Any, set[tuple[int, Any, Any]]] = defaultdict(set)

    def add_range(self, rule: int, condition: Range) -> None:
        if condition.raster is None:
            parts = [self._band(band) for band in condition.bands]
        else:
            parts = [self._raster(condition.raster, *condition.bands)]
        if len(parts) == 1:
            self._need(rule, parts[0].values, condition.bounds, parts[0].scaling)
        elif parts[0] is parts[1]:
            raise InputError("a normalised difference needs two different bands")
        else:
            dtype, scaling = np.dtype(np.float32), tuple(part.scaling for part in parts)
            layers = tuple(self._place(part.values) for part in parts)
            self._needs[layers, scaling, dtype].add((rule, *stored_range(condition.bounds, dtype)))
        for part in parts:
            if part.valid is not None:
                self._need(rule, part.valid, {"min": 1})

    def add_area(self, rule: int, area: Area) -> None:
        # geopandas is slow to import, and only this needs it.
        from rsindep.rules.polygons import polygon_layer

        if (key := _identity(area.polygons)) not in self._polygons:
            refuse_above(MAX_RULES, len(self._polygons) + 1, "sets of polygons in the rules")
            self._polygons[key] = polygon_layer(area.polygons, self.stack.grid, self.stack.chunks)
        self._need(rule, self._polygons[key], {"min": 1} if area.inside else {"max": 0})

    def ranges(self) -> list[Ranges]:
        ranges = []
        for (layers, scaling, dtype), needs in self._needs.items():
            rules, lows, highs = zip(*sorted(needs), strict=True)
            bounds = np.array(lows, dtype), np.array(highs, dtype)
            ranges.append(Ranges(layers, np.array(scaling, float), np.array(rules), *bounds))
        return ranges

    def _need(
        self,
        rule: int,
        layer: da.Array,
        bounds: Mapping[str, float],
        scaling: tuple[float, float] = (1, 0),
    ) -> None:
        dtype = np.dtype(np.uint8) if layer.dtype == bool else layer.dtype
        needs = self._needs[(self._place(layer),), (), dtype]
        needs.add((rule, *stored_range(bounds, dtype, *scaling)))

    def _place(self, layer: da.Array) -> int:
        self.layers.setdefault(layer.name, layer)
        return list(self.layers).index(layer.name)

    def _band(self, band: str | int) -> _Quantity:
        name = find_band([str(name) for name in self.scene.data_vars], band)
        if name not in self._bands:
            own = Stack.of_prepared(self.scene[[name]])
            (values,), valid = own.bands, None
            if values.name not in (used.name for used in self.stack.bands):
                valid = da.map_blocks(partial(_valid, own.nodata), values, *own.masks, dtype=bool)
            self._bands[name] = _Quantity(values, valid, tuple(own.scaling[0]))
        return self._bands[name]

    def _raster(self, source: Any, band: Any = None) -> _Quantity:
        if (key := (_identity(source), band)) not in self._rasters:
            refuse_above(_MOST_RASTERS, len(self._rasters) + 1, "rasters in the rules")
            layer = open_layer(source, self.stack.grid, self.stack.chunks, band)
            self._rasters[key] = _Quantity(layer.values, layer.valid, (layer.scale, layer.offset))
        return self._rasters[key]


def _identity(source: Any) -> str | int:
    return source if isinstance(source, str) else id(source)


def _valid(nodata: tuple[float | None, ...], values: np.ndarray, *masks: np.ndarray) -> np.ndarray:
    return valid_pixels([values], nodata, masks)
