"""Comparing an array's values with those that it came from, where nothing else tells."""

from dataclasses import dataclass, replace

import dask
import numpy as np

from rsindep.errors import InputError
from rsindep.geo.chunks import window_of
from rsindep.geo.resampling import Resampling
from rsindep.scene.band import Band
from rsindep.scene.evaluation import Recipe, look_at
from rsindep.scene.scene import Scene

# Nearest neighbours on another grid agree with ours but for a few percent, at the pixels' borders.
_AGREEMENT_OFF_GRID = 0.9


@dataclass(frozen=True)
class Comparison:
    """Whether the array's valid values are the original's, and whether its nodata lies as there."""

    same_values: bool = False
    same_gaps: bool = False
    only_ones: bool = False


def compare(array: Scene, original: Scene) -> Comparison:
    """Of the bands in use, in up to five chunks: the corners and the middle."""
    rows, cols = (len(sizes) - 1 for sizes in array.chunks)
    places = {(0, 0), (0, cols), (rows // 2, cols // 2), (rows, 0), (rows, cols)}
    windows = [window_of(array.chunks, place) for place in places]
    ours = Recipe.of(array)
    theirs = Recipe.of(original.with_bands(Band.within_coverage, original.names))
    both = replace(array, sources={**array.sources, **original.sources})
    try:
        with dask.config.set(scheduler=dask.get):
            looks = look_at(both, ours.channels + theirs.channels, windows)
    except InputError:  # the original is gone or has changed
        return Comparison()
    counts = np.zeros(4, int)
    for look in looks:
        for name, known in zip(array.names, original.names, strict=True):
            found, channel = ours.only(name).evaluate(look), original.bands[known].channel
            values, valid, then = found.values[0], found.valid, look[channel]
            covered = look[channel.coverage]
            was_valid = covered & ~np.isin(then, array.bands[name].nodata)
            marks = (
                valid,
                valid & ((values != then) | ~covered),
                valid != was_valid,
                valid & (values != 1),
            )
            counts += list(map(np.count_nonzero, marks))
    total, changed, moved_gaps, not_one = counts.tolist()
    tolerated = 0 if _is_on_lattice(array, original) else (1 - _AGREEMENT_OFF_GRID) * total
    if not total:  # all that was valid may have been computed into the nodata value
        return Comparison(same_values=not moved_gaps, same_gaps=not moved_gaps)
    return Comparison(changed <= tolerated, moved_gaps <= tolerated, only_ones=not not_one)


def _is_on_lattice(array: Scene, original: Scene) -> bool:
    to_original = Resampling(original.grid, array.grid).affine
    return to_original is not None and all(abs(x - round(x)) < 1e-3 for x in to_original[:6])
