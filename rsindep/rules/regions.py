"""The layers that the rules look at, each opened once, and the ranges to check in them."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import replace

import numpy as np

from rsindep.errors import InputError
from rsindep.limits import MAX_RULES, refuse_above
from rsindep.rules.fields import blaming
from rsindep.rules.ranges import Ranges, Regions, stored_range
from rsindep.rules.reading import Area, Range, Rules
from rsindep.scene.areas import PolygonSource
from rsindep.scene.band import Band, Origin
from rsindep.scene.band_names import distinct_names, find_band
from rsindep.scene.features import NormalisedDifference
from rsindep.scene.parsing import only_band, parse_layer
from rsindep.scene.scene import Scene

_MOST_RASTERS = 32  # each is read with every chunk, so this bounds a chunk's memory
# An index of bands that were rounded to float32 errs by this, and must still lie on its bound.
_INDEX_ROUNDING = 2e-7
_OUTWARD = {"min": -1, "below": -1, "max": 1, "above": 1}


def regions_of(rules: Rules, scene: Scene) -> tuple[Regions, dict[str, Scene]]:
    """The rules' regions, and the layers that they expect in a block."""
    builder = _RegionBuilder(scene)
    for number, rule in enumerate(rules.rules):
        for condition in rule.ranges:
            with blaming(condition.place):
                builder.add_range(number, condition)
        for area in rule.areas:
            with blaming(area.place):
                builder.add_area(number, area)
    return Regions(len(rules.rules), builder.ranges()), builder.layers


class _RegionBuilder:
    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self.layers: dict[str, Scene] = {}
        self._names: dict[str, dict[Hashable, str]] = defaultdict(dict)
        self._needs: dict[str, set[tuple[int, float, float]]] = defaultdict(set)

    def add_range(self, rule: int, condition: Range) -> None:
        if condition.raster is None:
            bands = tuple(find_band(self.scene.all_names, band) for band in condition.bands)
            name = self._name("bands", bands)
            if name not in self.layers:
                self.layers[name] = self._band_or_index(bands)
        else:
            name = self._name("raster", (_identity(condition.raster), condition.bands))
            if name not in self.layers:
                refuse_above(_MOST_RASTERS, len(self._names["raster"]), "rasters in the rules")
                raster = parse_layer(condition.raster, self.scene.grid)
                self.layers[name] = only_band(raster, *map(int, condition.bands))
        self._need(rule, name, condition.bounds)

    def add_area(self, rule: int, area: Area) -> None:
        if (name := self._name("polygons", _identity(area.polygons))) not in self.layers:
            refuse_above(MAX_RULES, len(self._names["polygons"]), "sets of polygons in the rules")
            source = PolygonSource.of(area.polygons, self.scene.grid, "the GeoDataFrame")
            inside = {name: Band(source.channel(1), np.dtype(np.uint8), Origin("uint8"))}
            self.layers[name] = replace(
                self.scene, bands=inside, names=(name,), features=(), sources={source.key: source}
            )
        self._need(rule, name, {"min": 1} if area.inside else {"max": 0})

    def ranges(self) -> list[Ranges]:
        ranges = []
        for name, needs in self._needs.items():
            rules, lows, highs = zip(*sorted(needs), strict=True)
            dtype = self._stored_as(name)[0]
            ranges.append(
                Ranges(name, np.array(rules), np.array(lows, dtype), np.array(highs, dtype))
            )
        return ranges

    def _name(self, kind: str, key: Hashable) -> str:
        return self._names[kind].setdefault(key, f"{kind} {len(self._names[kind])}")

    def _need(self, rule: int, name: str, bounds: Mapping[str, float]) -> None:
        if self.layers[name].names[0] not in self.layers[name].bands:
            bounds = {key: x + _INDEX_ROUNDING * _OUTWARD[key] for key, x in bounds.items()}
        self._needs[name].add((rule, *stored_range(bounds, *self._stored_as(name))))

    def _stored_as(self, name: str) -> tuple[np.dtype, float, float]:
        layer = self.layers[name]
        band = layer.bands.get(layer.names[0])
        return (band.dtype, *band.to_physical) if band else (np.dtype(np.float32), 1, 0)

    def _band_or_index(self, bands: tuple[str, ...]) -> Scene:
        if len(bands) == 1:
            return self.scene.select(bands)
        if bands[0] == bands[1]:
            raise InputError("a normalised difference needs two different bands")
        [name] = distinct_names(["index"], self.scene.all_names)
        index = NormalisedDifference((bands[0], bands[1]), (name,))
        return self.scene.with_features([index]).select([name])


def _identity(source: object) -> str | int:
    return source if isinstance(source, str) else id(source)
