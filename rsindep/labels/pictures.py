"""A picture in which each class has its colour, as benchmarks and drawing programs give labels."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import xarray as xr

from rsindep.errors import InputError
from rsindep.geo.chunks import compute_chunks, map_chunks
from rsindep.labels.background import find_background
from rsindep.labels.legend import Legend
from rsindep.limits import MAX_CLASSES
from rsindep.scene.evaluation import Channels, Recipe, read_channels
from rsindep.scene.parsing import parse_layer
from rsindep.scene.scene import Scene

_BLACK, _WHITE, _NO_COLOUR = 0, 0xFFFFFF, -1  # as 0xRRGGBB
# Bands of class codes, such as one a year, would make a nearly black picture. Nobody draws those.
_DIMMEST = 100


def classes_of_picture(raster: Scene) -> tuple[Scene, Legend] | None:
    """One band of codes, numbered in the order of their colours; None if this is no picture."""
    bands = [raster.bands[name] for name in raster.names]
    named = any(band.origin.is_named for band in bands)
    is_rgb = [name.casefold() for name in raster.names] == ["red", "green", "blue"]
    if len(bands) != 3 or any(band.dtype != np.uint8 for band in bands) or (named and not is_rgb):
        return None
    recipe = Recipe.of(raster)
    channels = read_channels(raster, recipe.channels)
    packed = map_chunks(partial(_packed, recipe), channels, dtype=np.int32)
    found = compute_chunks(_few_colours, packed)
    colours = sorted(set(np.concatenate(found).tolist()) - {_NO_COLOUR})
    if len(colours) > MAX_CLASSES:
        raise InputError(
            f"{raster.title} has over {MAX_CLASSES} colours; a picture of classes needs one colour "
            "for each, with no JPEG compression or smoothing"
        )
    if all(max(colour.to_bytes(3)) < _DIMMEST for colour in colours):
        return None
    if not bands[0].nodata:
        valid, suspects = packed != _NO_COLOUR, {_BLACK: "black", _WHITE: "white"}
        ground = find_background(packed, valid, colours, suspects, raster.title)
        colours = [colour for colour in colours if colour != ground]
    names = tuple(f"#{colour:06x}" for colour in colours)
    legend = Legend(tuple(range(1, len(names) + 1)), names, names)
    by_colour = Legend.from_codes(colours)
    codes = map_chunks(by_colour.indices, packed, dtype=np.int16) + np.int16(1)
    layer = parse_layer(xr.DataArray(codes, raster.grid.coords(), ("y", "x"), "colour"))
    return replace(layer, title=raster.title, grid=raster.grid), legend


def _packed(recipe: Recipe, channels: Channels) -> np.ndarray:
    """Colours as 0xRRGGBB. Pure blue has no red, so nodata must be in all three bands to count."""
    red, green, blue = (recipe.only(name).evaluate(channels) for name in recipe.names)
    colours = red.values[0].astype(np.int32) << 16 | green.values[0].astype(np.int32) << 8
    return np.where(red.valid | green.valid | blue.valid, colours | blue.values[0], _NO_COLOUR)


def _few_colours(packed: np.ndarray) -> np.ndarray:
    """The distinct colours, or enough of them to show that there are too many."""
    return pd.unique(packed.ravel())[: MAX_CLASSES + 2]
