"""What rsindep notes on the xarray objects that it makes, to know them when they come back.

A variable's encoding lasts through slicing and joining. A coordinate's lasts through arithmetic
too. Neither is written to a file.
"""

import os
import uuid
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import ClassVar, Self
from weakref import WeakValueDictionary

import dask.array as da
import numpy as np
import xarray as xr
from dask.utils import key_split

from rsindep.geo.chunks import chunk_windows, map_chunks, window_of
from rsindep.geo.grid import Window
from rsindep.phrases import without_secrets
from rsindep.scene.band import Band, Origin
from rsindep.scene.scene import Scene

OPENED = "rsindep"
"""The key of `Opened` in a variable's encoding, and of `Lineage` in a coordinate's."""

# The dask layers that change no value: those that read or move one array's, and those that join.
_MOVES = ("open", "getitem", "rechunk", "transpose", "broadcast", "copy", "reshape")
_JOINS = ("concatenate", "stack")


class _Shared:
    def __deepcopy__(self, memo: object) -> Self:
        return self  # xarray copies encodings and attributes at every step


@dataclass(frozen=True, repr=False)
class Opened(_Shared):
    """The band `name` of `scene`, which a variable holds for as long as it has this `dask_name`."""

    scene: Scene
    name: str
    dask_name: str

    def __repr__(self) -> str:
        return f"<{self.name} as stored>"


@dataclass(frozen=True, repr=False)
class Lineage(_Shared):
    """How each band of a Dataset had been stored and scaled, by its name at that time."""

    bands: Mapping[str, Band]

    @classmethod
    def of(cls, scene: Scene) -> Self:
        return cls({name: history_of(scene, name) for name in scene.names})

    def __repr__(self) -> str:
        return f"<{len(self.bands)} bands as stored>"


class TracedLegend(_Shared, str):
    """A legend's JSON that remembers the map it was made for. A file gets the plain text.

    `checksums` are those of the map's chunks that this process has computed, by their corners.
    """

    original: xr.DataArray
    checksums: dict[tuple[int, int], int]
    _alive: ClassVar[WeakValueDictionary[str, "TracedLegend"]] = WeakValueDictionary()
    _hash_by_dask_name: ClassVar[dict[str, int]] = {}

    @classmethod
    def of(cls, text: str, codes: xr.DataArray) -> Self:
        legend, key, data = cls(text), uuid.uuid4().hex, codes.data
        if data.ndim == 2:
            data = map_chunks(_noted, data, chunk_windows(data.chunks), key, dtype=data.dtype)
        legend.original, legend.checksums = xr.DataArray(data, codes.coords, codes.dims), {}
        cls._alive[key], cls._hash_by_dask_name[data.name] = legend, hash(text)
        return legend

    def lazy_codes(self) -> da.Array:
        """To hand out with the legend. A copy, since assignment changes a dask array in place."""
        return self.original.data.copy()

    def was_computed_as(self, values: np.ndarray) -> bool:
        """Whether these are the whole map, which is then known without computing it again."""
        data = self.original.data
        if values.ndim != 2 or (values.shape, values.dtype) != (data.shape, data.dtype):
            return False
        windows = (window_of(data.chunks, at) for at in np.ndindex(data.numblocks))
        return all(self.checksums.get(_corner(x)) == _checksum(values[x]) for x in windows)

    def is_of(self, dask_name: str) -> bool:
        """Whether a dask array is a map with this legend, as the other dates of one model are."""
        has_this_legend = self._hash_by_dask_name.get(dask_name) == hash(self)
        return has_this_legend or dask_name == self.original.data.name

    def maps(self) -> list[xr.DataArray]:
        """The maps with this legend that are still in use, its own first."""
        others = [x for x in self._alive.values() if x == self and x is not self]
        return [legend.original for legend in (self, *others)]


def _noted(codes: np.ndarray, window: Window, key: str) -> np.ndarray:
    if legend := TracedLegend._alive.get(key):
        legend.checksums[_corner(window)] = _checksum(codes)
    return codes


def _corner(window: Window) -> tuple[int, int]:
    return window[0].start, window[1].start


def _checksum(codes: np.ndarray) -> int:
    return zlib.crc32(np.ascontiguousarray(codes).data)


def history_of(scene: Scene, name: str) -> Band:
    """A band without its masks. An index stands as a plain band that knows its operands."""
    if name in scene.bands:
        return replace(scene.bands[name], masks=())
    inputs, features = scene.needed_for([name])
    coarsest = scene.bands[max(inputs, key=scene.pixel_side)]
    places = frozenset().union(*(scene.bands[band].origin.places for band in inputs))
    origin = Origin("float32", places, coarsest.origin.grid, index_of=features[-1].inputs)
    return Band(coarsest.channel, coarsest.dtype, origin)


def only_moved(variable: xr.Variable, is_start: Callable[[str], bool], joins: bool = False) -> bool:
    """Whether dask only slices a variable's values, or also `joins` them, after some layers."""
    if variable.chunks is None:
        return False
    dependencies, allowed = variable.data.dask.dependencies, _MOVES + _JOINS if joins else _MOVES
    pending, seen = [variable.data.name], set()
    while pending:
        if (layer := pending.pop()) not in seen and not is_start(layer):
            if not (key_split(layer).startswith(allowed) and dependencies.get(layer)):
                return False
            seen.add(layer)
            pending += dependencies[layer]
    return True


def files_of(*sources: object) -> list[str]:
    """The paths among `sources`, and the files that scenes and xarray objects come from."""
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
