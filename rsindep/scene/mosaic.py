"""Tiles given together, as one part. Where they overlap, the first with a valid pixel counts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from pathlib import PurePath

import numpy as np
from affine import Affine

from rsindep.geo.grid import Grid, Window
from rsindep.geo.resampling import Resampling, outline
from rsindep.scene.band import COVERED, Band
from rsindep.scene.band_names import band_code
from rsindep.scene.evaluation import Recipe, read_window
from rsindep.scene.fill import with_fill_hidden
from rsindep.scene.options import SceneOptions, with_nodata
from rsindep.scene.part import Part
from rsindep.scene.scene import Scene
from rsindep.scene.sources import Images, Source

# Dates of one place share nearly all their ground. Neighbouring Landsat paths share a third at 45
# degrees of latitude, and Sentinel-2 tiles a tenth.
_MOST_SHARED = 0.5
# A diagonal row of 16 tiles still fills this share of its bounding box. Less is a mistake.
_LEAST_FILLED = 1 / 16


@dataclass(frozen=True, eq=False)
class MosaicSource(Source):
    """Physical values with NaN, since each tile has its own scaling, nodata and masks."""

    tiles: tuple[Scene, ...]

    def reads_for(self, numbers: Sequence[int]) -> list[list[int]]:
        first = self.tiles[0]
        return first.sources[first.bands["1"].channel.source].reads_for(numbers)

    def read_window(self, numbers: Sequence[int], grid: Grid, window: Window) -> Images:
        shape, names = grid.crop(window).shape, [str(x) for x in numbers if x != COVERED]
        images = {x: np.full(shape, np.nan, self.tiles[0].bands[x].physical_dtype) for x in names}
        for tile in self.tiles if names else ():
            if (part := Resampling(tile.grid, grid.crop(window)).overlap()) is None:
                continue
            rows, cols = (
                slice(outer.start + inner.start, outer.start + inner.stop)
                for outer, inner in zip(window, part, strict=True)
            )
            placed = replace(tile, grid=grid)
            channels = read_window(placed, Recipe.of(tile.select(names)).channels, (rows, cols))
            for name, image in images.items():
                [values] = Recipe.of(tile.select([name])).decode(channels)
                np.copyto(image[part], values, where=np.isnan(image[part]))
        return [np.asarray(True) if x == COVERED else images[str(x)] for x in numbers]


def tiles_joined(parts: Sequence[Part], options: SceneOptions) -> list[Part]:
    """Parts with like bands that share under half their ground become one."""
    footprints: dict[tuple[object, ...], Grid] = {}
    places = [footprints.setdefault((x.grid.shape, x.grid.transform), x.grid) for x in parts]
    apart = {
        (id(a), id(b)): _shared(a, b) < _MOST_SHARED
        for a in footprints.values()
        for b in footprints.values()
    }
    if not any(apart.values()):
        return list(parts)
    layers: list[list[int]] = []
    for at, part in enumerate(parts):
        open_to_it = [
            layer
            for layer in layers
            if _kind(parts[layer[0]]) == _kind(part)
            and all(apart[id(places[at]), id(places[other])] for other in layer)
        ]
        if open_to_it:  # of several dates or unnamed bands, the one that is named most alike
            max(open_to_it, key=lambda layer: _likeness(parts[layer[0]], part)).append(at)
        else:
            layers.append([at])
    return [part for layer in layers for part in _joined([parts[at] for at in layer], options)]


def _kind(part: Part) -> tuple[object, ...]:
    code = None if any(part.descriptions) else band_code(PurePath(part.title).stem)
    return part.given_name, part.descriptions, code, [band.dtype for band in part.bands]


def _likeness(a: Part, b: Part) -> float:
    return SequenceMatcher(None, a.title, b.title).ratio()


def _shared(a: Grid, b: Grid) -> float:
    """The share of the smaller one's ground that both cover."""
    if a is b or a.transform.is_identity or b.transform.is_identity:
        return 1
    overlaps = [(Resampling(x, y).overlap(), y) for x, y in ((a, b), (b, a))]
    return max(grid.crop(window).size / grid.size if window else 0 for window, grid in overlaps)


def _joined(tiles: list[Part], options: SceneOptions) -> list[Part]:
    first, *others = tiles
    places = np.hstack([Resampling(first.grid, x.grid).to_source(*outline(x.grid)) for x in tiles])
    (left, top), (right, bottom) = places.min(axis=1).round(), places.max(axis=1).round()
    filled = len(tiles) * first.grid.size / ((right - left) * (bottom - top))
    if not others or not first.grid.is_affine or not filled >= _LEAST_FILLED:
        return tiles
    grid = first.grid.resampled(Affine.translation(left, top), int(bottom - top), int(right - left))
    source = MosaicSource(tuple(_tile_scene(tile, options) for tile in tiles))
    bands = [
        _mosaic_band(source, number, [tile.bands[str(number)] for tile in source.tiles])
        for number in range(1, len(first.bands) + 1)
    ]
    block, rows, cols = first.layout
    corners = np.array([Resampling(grid, x.grid).to_source(*np.zeros((2, 1))) for x in tiles])
    cols, rows = corners[..., 0].round().astype(int).T.tolist()  # each tile's blocks start anew
    return [
        replace(
            first,
            grid=grid,
            layout=(block, rows, cols),
            bands=tuple(bands),
            sources={source.key: source},
            files=tuple(file for tile in tiles for file in tile.files),
        )
    ]


def _tile_scene(tile: Part, options: SceneOptions) -> Scene:
    scene = with_fill_hidden(with_nodata(tile.as_scene(), options.get("nodata")))
    return scene.with_bands(Band.within_coverage, scene.bands)


def _mosaic_band(source: MosaicSource, number: int, tiles: list[Band]) -> Band:
    first = tiles[0]
    places = frozenset().union(*(band.origin.places for band in tiles))
    return replace(
        first,
        channel=source.channel(number),
        dtype=first.physical_dtype,
        origin=replace(first.origin, places=places),
        nodata=(),
        valid_range=None,
        masks=(),
        declares_nodata=True,
        is_examined=True,
        applied=first.rescaling,
        legend=first.legend if len({band.legend for band in tiles}) == 1 else None,
        file=None,
    )
