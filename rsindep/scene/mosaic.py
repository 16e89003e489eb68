"""Tiles given together, as one part. Where they overlap, the first with a valid pixel counts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath

import numpy as np
from affine import Affine

from rsindep.errors import InputError
from rsindep.geo.grid import Grid, Window, from_middle
from rsindep.geo.resampling import Resampling
from rsindep.notices import logger
from rsindep.phrases import list_names
from rsindep.scene.band import COVERED, Band
from rsindep.scene.evaluation import Recipe, read_window
from rsindep.scene.fill import FILL, with_fill_hidden
from rsindep.scene.options import SceneOptions, with_nodata
from rsindep.scene.part import Part
from rsindep.scene.scene import Scene
from rsindep.scene.sources import Images, Source
from rsindep.scene.tiles import band_keys, boxes_on, layers_of

# A diagonal row of 16 tiles still fills this share of its bounding box. Less is a mistake.
_LEAST_FILLED = 1 / 16
_PROBE_SIDE = 128  # enough pixels of an overlap to show the range of their values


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
    """Each layer of tiles as one part. Bands that only some of the tiles have are left out."""
    layers = [x for layer in layers_of(parts) for x in _if_near(layer)]
    mosaics = [layer for layer in layers if len(layer) > 1]
    if not mosaics:
        return list(parts)
    titles = dict.fromkeys(PurePath(tile.title).stem for tile in mosaics[0])
    logger.warning("Joined as tiles of one scene: %s.", list_names(titles, 4))
    joined = []
    for layer in layers:
        beside = [x for x in mosaics if any(tile.grid == layer[0].grid for tile in x)]
        fullest = max([layer, *beside], key=len)
        part = _joined(layer, [tile.grid for tile in fullest], options) if beside else layer[0]
        if len(layer) < len(fullest):
            bands = (
                replace(x, left_out_as=x.left_out_as or "in only some tiles") for x in part.bands
            )
            part = replace(part, bands=tuple(bands))
        joined.append(part)
    return joined


def _if_near(tiles: list[Part]) -> list[list[Part]]:
    if len(tiles) > 1 and tiles[0].grid.is_affine:
        boxes = boxes_on(tiles[0].grid, [tile.grid for tile in tiles])
        extent = boxes[:, 2:].max(axis=0) - boxes[:, :2].min(axis=0)
        if (boxes[:, 2:] - boxes[:, :2]).prod(axis=1).sum() >= _LEAST_FILLED * extent.prod():
            return [tiles]
    return [[tile] for tile in tiles]


def _joined(tiles: list[Part], grids: list[Grid], options: SceneOptions) -> Part:
    """The tiles on the first one's pixels, over all of the `grids`."""
    first = tiles[0]
    boxes = boxes_on(first.grid, grids).round().astype(int)
    left, top = boxes[:, :2].min(axis=0).tolist()
    right, bottom = boxes[:, 2:].max(axis=0).tolist()
    scenes = _with_shared_fill([_tile_scene(tile, first, options) for tile in tiles])
    are_named = all(key for tile in tiles for key in band_keys(tile))
    if len(tiles) > 1 and (not are_named or len({x.bands[0].dtype for x in tiles}) > 1):
        _require_like_values(scenes[0].select(["1"]), scenes[1].select(["1"]))
    source = MosaicSource(tuple(scenes))
    bands = [
        _mosaic_band(source, number, [scene.bands[str(number)] for scene in scenes])
        for number in range(1, len(first.bands) + 1)
    ]
    return replace(
        first,
        grid=first.grid.resampled(Affine.translation(left, top), bottom - top, right - left),
        # Each tile's blocks start anew.
        layout=(first.layout[0], (boxes[:, 1] - top).tolist(), (boxes[:, 0] - left).tolist()),
        bands=tuple(bands),
        sources={source.key: source},
        files=tuple(file for tile in tiles for file in tile.files),
    )


def _tile_scene(tile: Part, first: Part, options: SceneOptions) -> Scene:
    """With its bands in the order of the first tile's."""
    keys, wanted = band_keys(tile), band_keys(first)
    if keys != wanted and all(keys) and all(wanted):
        tile = replace(tile, bands=tuple(tile.bands[keys.index(key)] for key in wanted))
    scene = with_fill_hidden(with_nodata(tile.as_scene(), options.get("nodata")))
    return scene.with_bands(Band.within_coverage, scene.bands)


def _with_shared_fill(tiles: list[Scene]) -> list[Scene]:
    """A tile that is all fill cannot show it, so it takes what another has in all its bands."""
    found = [[x for x in tile.bands["1"].masks if x.hides == FILL] for tile in tiles]
    shared = next(
        (x for masks in found for x in masks if len(x.channels) == len(tiles[0].bands)), None
    )
    for at, tile in enumerate(tiles):
        if shared and not found[at] and not tile.bands["1"].declares_nodata:
            channels = tuple(band.channel for band in tile.bands.values())
            tiles[at] = tile.with_mask(replace(shared, channels=channels), {})
    return tiles


def _require_like_values(first: Scene, second: Scene) -> None:
    """Where no names vouch for two tiles, their overlap must show that they hold one quantity."""
    if (overlap := Resampling(second.grid, first.grid).overlap()) is None:
        return
    probe, values = from_middle(overlap, _PROBE_SIDE), []
    for tile in first, replace(second, grid=first.grid):
        recipe = Recipe.of(tile)
        values += recipe.decode(read_window(tile, recipe.channels, probe))
    ours, theirs = (x[np.isfinite(values).all(axis=0)] for x in values)
    if len(ours) >= _PROBE_SIDE and (ours.min() > theirs.max() or theirs.min() > ours.max()):
        raise InputError(
            f"{first.title} and {second.title} lie like tiles, but hold unlike values where they "
            "overlap; to stack them, name them, as in a=FILE b=FILE"
        )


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
