"""Refusing an offset that the values no longer hold, as after a tool has subtracted it."""

from dataclasses import replace

import numpy as np

from rsindep.errors import InputError
from rsindep.methods.fill import sample_windows
from rsindep.phrases import list_names
from rsindep.scene.band import Band
from rsindep.scene.evaluation import Recipe, look_at
from rsindep.scene.masks import CLOUDS
from rsindep.scene.scene import Scene

# Sentinel-2 adds 1,000 so that noise about a reflectance of 0 stays positive. Correction leaves
# dark water a little below 0, but not below -0.03, where red land lies if the 1,000 is gone.
_SENTINEL2_OFFSET, _FAR_BELOW_ZERO = -0.1, -0.03
# Deep shadow can be overcorrected that far, but not a fifth of a band.
_MOST_BELOW = 0.2
_FEWEST_PIXELS = 100  # a share of fewer tells little


def require_offsets_to_fit(scene: Scene) -> None:
    names = [name for name, band in scene.bands.items() if _has_stated_offset(band)]
    if not names:
        return
    # The coarsest bands cost least to read, and all bands share their fate.
    side = max(map(scene.pixel_side, names))
    names = [name for name in names if scene.pixel_side(name) == side]
    recipe = Recipe.of(scene.with_bands(_unmasked, names).select(names))
    windows = sample_windows(scene.grid.shape, len(names))
    for window in sorted(windows, key=lambda x: abs(windows.index(x) - len(windows) // 2)):
        [look] = look_at(scene, recipe.channels, [window])
        bands = [band[np.isfinite(band)] for band in recipe.decode(look)]
        if len(bands[0]) >= _FEWEST_PIXELS:
            shares = [np.mean(band < _FAR_BELOW_ZERO) for band in bands]
            if negative := [
                x for x, share in zip(names, shares, strict=True) if share > _MOST_BELOW
            ]:
                raise InputError(
                    f"with its offset of {_SENTINEL2_OFFSET}, {max(shares):.0%} of the pixels in "
                    f"{list_names(negative, 3)} of {scene.title} are far below 0; give --offset 0 "
                    f"if it has been subtracted already, or --offset {_SENTINEL2_OFFSET} to go on"
                )
            return


def _has_stated_offset(band: Band) -> bool:
    is_usual = np.isclose(band.rescaling.offset, _SENTINEL2_OFFSET)
    return (
        bool(is_usual)
        and "offset" not in band.given
        and not band.is_examined
        and not band.left_out_as
    )


def _unmasked(band: Band) -> Band:
    return replace(band, masks=tuple(mask for mask in band.masks if mask.hides != CLOUDS))
