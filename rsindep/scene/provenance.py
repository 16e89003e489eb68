"""Whether an xarray variable is still as it was read, since xarray keeps stale attributes."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import dask
import numpy as np
import xarray as xr
from dask.utils import key_split

from rsindep.errors import InputError
from rsindep.geo.chunks import window_of
from rsindep.geo.resampling import Resampling
from rsindep.phrases import without_secrets
from rsindep.scene.band import COVERED, Band
from rsindep.scene.evaluation import Recipe, look_at
from rsindep.scene.scene import Scene

OPENED = "rsindep"
"""The key of `Opened` in a variable's encoding, which xarray drops in any arithmetic."""

# The dask layers that read or move values, and change none.
_MOVES = ("open", "original", "getitem", "rechunk", "transpose", "broadcast", "copy")
# Nearest neighbours on another grid agree with ours but for a few percent, at the pixels' borders.
_AGREEMENT_OFF_GRID = 0.9


@dataclass(frozen=True, repr=False)
class Opened:
    """The band `name` of `scene`, which a variable holds for as long as it has this `dask_name`."""

    scene: Scene
    name: str
    dask_name: str

    def __repr__(self) -> str:
        return f"<{self.name} as stored>"

    def __deepcopy__(self, memo: object) -> Self:
        return self  # xarray copies the encoding at every step


class TracedLegend(str):
    """A legend's JSON that remembers the map it was made for. A file gets the plain text."""

    original: xr.DataArray

    @classmethod
    def of(cls, text: str, original: xr.DataArray) -> Self:
        legend = cls(text)
        legend.original = original
        return legend

    def __deepcopy__(self, memo: object) -> Self:
        return self


def only_moved(variable: xr.Variable, start: object = None) -> bool:
    """Whether a dask variable was only sliced since it was read, or since the array `start`."""
    if variable.chunks is None:
        return False
    before = start.dask.layers if dask.is_dask_collection(start) else {}  # type: ignore[attr-defined]
    layers = [name for name in variable.data.dask.layers if name not in before]
    return all(key_split(name).startswith(_MOVES) for name in layers)


def is_joined(variable: xr.Variable) -> bool:
    layers = () if variable.chunks is None else variable.data.dask.layers
    return any(key_split(name).startswith(("concatenate", "stack")) for name in layers)


def agrees(array: Scene, original: Callable[[], Scene], off_grid: bool | None = None) -> bool:
    """Whether the valid values of the bands in use are the original's, in up to five chunks.

    `off_grid` is the answer for an array that has been put on another grid. By default most of its
    values must agree.
    """
    rows, cols = (len(sizes) - 1 for sizes in array.chunks)
    places = {(0, 0), (0, cols), (rows // 2, cols // 2), (rows, 0), (rows, cols)}
    windows = [window_of(array.chunks, place) for place in places]
    try:
        reference = original()
        to_original = Resampling(reference.grid, array.grid).affine
        shift = None if to_original is None else np.array(to_original[:6]) - (1, 0, 0, 0, 1, 0)
        aligned = shift is not None and np.allclose(shift, shift.round(), 0, 1e-3)
        if not aligned and off_grid is not None:
            return off_grid
        first = reference.bands[reference.names[0]].channel
        reference = reference.with_bands(Band.within_coverage, reference.names)
        both = [
            replace(scene, grid=array.grid, chunks=array.chunks) for scene in (array, reference)
        ]
        recipes = [Recipe.of(scene) for scene in both]
        merged = replace(both[0], sources={**array.sources, **reference.sources})
        with dask.config.set(scheduler=dask.get):
            looks = look_at(merged, recipes[0].channels + recipes[1].channels, windows)
    except InputError:  # the original is gone, so nothing shows that this is as it was
        return False
    equal = total = 0
    for look in looks:
        for name, known in zip(array.names, reference.names, strict=True):
            ours, theirs = (
                recipes[0].only(name).evaluate(look),
                recipes[1].only(known).evaluate(look),
            )
            same = (ours.values[0] == theirs.values[0]) & look[first._replace(number=COVERED)]
            equal += int(np.count_nonzero(same & ours.valid))
            total += int(np.count_nonzero(ours.valid))
    return equal >= total * (1 if aligned else _AGREEMENT_OFF_GRID)


def files_of(*sources: object) -> list[str]:
    """The paths among `sources`, and the files that scenes and xarray objects come from.

    Those of an xarray object are noted on its coordinates, which outlast arithmetic.
    """
    known: list[str] = []
    for source in sources:
        if isinstance(source, str | os.PathLike):
            known.append(os.fspath(source))
        elif isinstance(source, Scene):
            known += source.files
        elif isinstance(source, xr.Dataset | xr.DataArray):
            bands = source.data_vars.variables.values() if isinstance(source, xr.Dataset) else ()
            for part in (source, *bands, *source.coords.variables.values()):
                known += [*part.encoding.get("files", ()), str(part.encoding.get("source") or "")]
    return [without_secrets(path) for path in dict.fromkeys(known) if path]
