"""Looking at a few windows of a scene for fill that nobody declared, and for empty bands."""

import uuid
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce

import dask
import numpy as np

from rsindep.errors import InputError
from rsindep.geo.chunks import window_of
from rsindep.geo.grid import Window, from_middle
from rsindep.methods.fill import Fill, FillFindings, find_fill, sample_windows
from rsindep.notices import logger
from rsindep.phrases import list_names
from rsindep.scene.band import Band, PixelMask
from rsindep.scene.evaluation import Channels, Recipe, look_at, valid_pixels, windows_lazily
from rsindep.scene.scene import Scene
from rsindep.scene.sources import SHARED_PREFIX, PendingSource

FILL = "undeclared fill"
EMPTY = "nodata everywhere"

_ADVICE = "give --nodata {0:g} if they are fill, or --nodata none if they were measured"

# Lies in one block of a file, and shows whether its bands have values.
_PROBE_SIDE = 32


def with_fill_hidden(
    scene: Scene, lazy: bool = False, advice: str = _ADVICE, announces: bool = False
) -> Scene:
    """Mask the fill of the bands that declare no nodata. With `lazy`, no dask graph is computed."""
    names = [name for name, band in scene.bands.items() if _may_hide_fill(band)]
    if not names:
        return scene
    unmasked = _unmasked(scene, names)
    recipe, windows = Recipe.of(unmasked), sample_windows(scene.grid.shape, len(names))
    channels = [scene.bands[name].channel for name in names]
    decide = partial(_findings, recipe, scene.title, advice, windows == [scene.grid.whole])
    if lazy and unmasked.is_lazy:
        key = f"{SHARED_PREFIX}{uuid.uuid4().hex}"
        looks = windows_lazily(unmasked, recipe.channels, windows)
        pending = PendingSource(dask.delayed(decide, name="fill")(*looks, dask_key_name=key))
        mask = PixelMask((pending.channel(1), *channels), _outside_pending_fill, FILL)
        return scene.with_mask(mask, {pending.key: pending})
    found = decide(*look_at(unmasked, recipe.channels, windows))
    if announces and found.certain:
        logger.warning("Left out the undeclared fill in %s.", scene.title)
    masks: dict[str, tuple[PixelMask, ...]] = defaultdict(tuple)
    for fill in found.certain + found.presumed:
        alone = replace(fill, bands=tuple(range(len(fill.bands))))
        mask = PixelMask(tuple(channels[at] for at in fill.bands), partial(_outside, [alone]), FILL)
        is_everywhere = len(fill.bands) > 1 and len(fill.group) in (0, len(names))
        hidden = scene.bands if is_everywhere else [names[at] for at in fill.group or fill.bands]
        for name in hidden:
            masks[name] += (mask,)
    masked = {name: scene.bands[name].with_masks(*added) for name, added in masks.items()}
    return replace(scene, bands={**scene.bands, **masked})


def without_empty_bands(scene: Scene) -> Scene:
    """Leave out the bands that are nodata everywhere, beside others that are not."""
    names = [x for x, band in scene.bands.items() if not (band.is_examined or band.left_out_as)]
    if len(names) < 2:
        return scene
    empty = [name for name in names if _may_be_empty(scene.bands[name])]
    empty = _empty_in(scene, empty, [from_middle(scene.grid.whole, _PROBE_SIDE)])
    empty = _empty_in(scene, empty, sample_windows(scene.grid.shape, len(empty)))
    if len(empty) == len(names):
        return scene
    for at in np.ndindex(*map(len, scene.chunks)):  # only a whole read proves it
        empty = _empty_in(scene, empty, [window_of(scene.chunks, at)])
    return scene.with_bands(lambda band: replace(band, left_out_as=EMPTY), empty)


def _may_be_empty(band: Band) -> bool:
    return bool(band.nodata or band.valid_range or band.coverage or band.dtype.kind == "f")


def _may_hide_fill(band: Band) -> bool:
    return not (band.declares_nodata or band.is_examined or band.left_out_as or band.holds_codes)


def _unmasked(scene: Scene, names: Sequence[str]) -> Scene:
    """What is fill must not depend on a cloud mask or on the area of interest."""
    masked = [name for name in names if scene.bands[name].masks]
    return scene.with_bands(lambda band: replace(band, masks=band.coverage), masked).select(names)


def _validity(recipe: Recipe, look: Channels) -> list[np.ndarray]:
    """Of each band, whose only mask is its coverage."""
    return [
        valid_pixels([x], look, [look[m.channels[0]] for m in x.masks])
        for x in recipe.bands.values()
    ]


def _empty_in(scene: Scene, names: list[str], windows: Sequence[Window]) -> list[str]:
    if not names:
        return []
    recipe = Recipe.of(_unmasked(scene, names))
    looks = look_at(scene, recipe.channels, windows)
    filled = np.any([[valid.any() for valid in _validity(recipe, look)] for look in looks], axis=0)
    return [name for name, has_values in zip(names, filled, strict=True) if not has_values]


def _groups(recipe: Recipe) -> list[list[int]]:
    """The bands of each source that has several, and all the single ones together."""
    sources = [band.channel.source for band in recipe.bands.values()]
    sizes, groups = Counter(sources), defaultdict(list)
    for at, source in enumerate(sources):
        groups[source if sizes[source] > 1 else ""].append(at)
    return list(groups.values())


def _findings(
    recipe: Recipe, title: str, advice: str, is_whole: bool, *looks: Channels
) -> FillFindings:
    stored = [[look[band.channel] for band in recipe.bands.values()] for look in looks]
    invalid = [[~valid for valid in _validity(recipe, look)] for look in looks]
    found = find_fill(stored, invalid, _groups(recipe), is_whole)
    if found.doubtful:
        value = found.doubtful[0].values[0]
        names = [recipe.names[x.bands[0]] for x in found.doubtful if x.values[0] == value]
        raise InputError(
            f"{title} declares no nodata, and has sharp patches of {value:g} in "
            f"{list_names(names)}; {advice.format(value)}"
        )
    return found


def _outside(fills: Sequence[Fill], *bands: np.ndarray) -> np.ndarray:
    """Most blocks have no fill, and get a mask without dimensions, which costs nothing more."""
    present = (fill.pixels(bands) for fill in fills if fill.may_lie_in(bands))
    return np.asarray(~reduce(np.logical_or, present, np.asarray(False)))


def _outside_pending_fill(pending: np.ndarray, *bands: np.ndarray) -> np.ndarray:
    found: FillFindings = pending.item()
    return _outside(found.certain + found.presumed, *bands)
