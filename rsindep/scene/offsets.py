"""Refusing an offset that the values no longer hold, as after a tool has subtracted it."""

import math
from collections import defaultdict

import numpy as np

from rsindep.errors import InputError
from rsindep.methods.fill import sample_windows
from rsindep.phrases import list_names
from rsindep.scene.band import Band
from rsindep.scene.evaluation import Recipe, look_at
from rsindep.scene.masks import CLOUDS
from rsindep.scene.mosaic import MosaicSource
from rsindep.scene.scene import Scene

# Sentinel-2 adds 1,000 so that noise about a reflectance of 0 stays positive. Correction leaves
# dark water a little below 0, but not below -0.03, where red land lies if the 1,000 is gone.
_SENTINEL2_OFFSET, _FAR_BELOW_ZERO = -0.1, -0.03
# Deep shadow can be overcorrected that far, but not a fifth of a band.
_MOST_BELOW = 0.2
_FEWEST_PIXELS = 100  # a share of fewer tells little


def require_offsets_to_fit(scene: Scene) -> None:
    names, of_mosaics = [], defaultdict(list)
    for name, band in scene.bands.items():
        if not _has_untried_offset(band):
            continue
        if isinstance(source := scene.sources[band.channel.source], MosaicSource):
            of_mosaics[source].append(str(band.channel.number))
        else:
            names.append(name)
    for mosaic, numbers in of_mosaics.items():
        for tile in mosaic.tiles:  # each may have been through other tools
            _require_fit(tile, [x for x in numbers if _has_untried_offset(tile.bands[x])])
    _require_fit(scene, names)


def _require_fit(scene: Scene, names: list[str]) -> None:
    if not names:
        return
    # The coarsest bands cost least to read, and all bands share their fate.
    side = max(map(scene.pixel_side, names))
    names = [name for name in names if scene.pixel_side(name) == side]
    recipe = Recipe.of(scene.without_masks(lambda x: x.hides == CLOUDS).select(names))
    windows = sample_windows(scene.grid.shape, len(names))
    valid, below = 0, np.zeros(len(names), int)
    # One window clears a scene. Only all of them condemn it, as one may lie in a deep shadow.
    for window in sorted(windows, key=lambda x: abs(windows.index(x) - len(windows) // 2)):
        [look] = look_at(scene, recipe.channels, [window])
        bands = recipe.decode(look)
        valid += int(np.isfinite(bands[0]).sum())
        below += [np.count_nonzero(band < _FAR_BELOW_ZERO) for band in bands]
        if valid >= _FEWEST_PIXELS and below.max() <= _MOST_BELOW * valid:
            return
    if valid >= _FEWEST_PIXELS:
        negative = [x for x, n in zip(names, below, strict=True) if n > _MOST_BELOW * valid]
        raise InputError(
            f"with its offset of {_SENTINEL2_OFFSET}, {below.max() / valid:.0%} of the pixels in "
            f"{list_names(negative, 3)} of {scene.title} are far below 0; give --offset 0 "
            f"if it has been subtracted already, or --offset {_SENTINEL2_OFFSET} to go on"
        )


def _has_untried_offset(band: Band) -> bool:
    is_new = band.is_from_file or not band.is_examined
    is_usual = math.isclose(band.rescaling.offset, _SENTINEL2_OFFSET, rel_tol=1e-5)  # as a float32
    return is_new and is_usual and "offset" not in band.given and not band.left_out_as
