"""Which pixels count. Every command and the accessor decide it here.

A band's own value can be nodata, NaN or infinite. Anything else that hides pixels (a GDAL mask,
alpha, a cloud mask, an area of interest, a fill border) is a boolean coordinate that is true where
the pixel is valid, and each band's `valid_where` attribute lists those that apply to it.
Coordinates follow a Dataset through slicing and band selection.
"""

import json
import uuid
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np
import xarray as xr

from rsindep.errors import InputError
from rsindep.geo.grid import Window
from rsindep.scene.raster_file import spread_windows

# Programs write "the lowest float32" in several roundings, and do not always declare it.
_LARGEST_VALUE = 3e38
_FEW_VALUES = 16
_SMALL_SCENE_VALUES = 2**23
_BEFORE_JOINING = "call .rsindep.decode_scene() on each scene before joining them"
BORDER = "a fill border (0 in every band)"

Peek = Callable[[list[str], Window], list[np.ndarray]]
"""Reads a window of the named bands."""


def valid_pixels(
    bands: Sequence[np.ndarray], nodata: Sequence[float | None], masks: Sequence[np.ndarray]
) -> np.ndarray:
    """True where every band holds a value and no mask hides the pixel."""
    valid = np.ones(bands[0].shape, bool)
    for mask in masks:
        valid &= mask if mask.dtype == bool else mask == 1  # averaged by coarsening
    for band, missing in zip(bands, nodata, strict=True):
        if band.dtype.kind == "f":
            valid &= np.abs(band) < np.float32(_LARGEST_VALUE)
        if missing is not None and abs(missing) < _LARGEST_VALUE:
            valid &= band != (int(missing) if float(missing).is_integer() else float(missing))
    return valid


def lazily_valid(
    bands: Sequence[da.Array], nodata: Sequence[float | None], masks: Sequence[da.Array]
) -> da.Array:
    """`valid_pixels` of chunked arrays."""
    return da.map_blocks(partial(_valid_block, nodata), *bands, *masks, dtype=bool)


def _valid_block(nodata: Sequence[float | None], *arrays: np.ndarray) -> np.ndarray:
    return valid_pixels(arrays[: len(nodata)], nodata, arrays[len(nodata) :])


def nodata_of(band: xr.DataArray | xr.Variable) -> float | None:
    for key in ("_FillValue", "nodata", "missing_value"):
        if band.attrs.get(key) is not None:
            return float(np.ravel(band.attrs[key])[0])
    return None


def mask_names(scene: xr.Dataset, bands: Sequence[Any]) -> list[str]:
    """The mask coordinates that apply to any of the bands; all, if a band has lost its list."""
    present = [str(name) for name, mask in scene.coords.items() if "hides" in mask.attrs]
    lists = [scene.variables[band].attrs.get("valid_where") for band in bands]
    return [name for name in present if any(x is None or name in x.split() for x in lists)]


def new_mask_name() -> str:
    """Unique, so that bands from several scenes keep their own masks when they are put together."""
    return f"valid_{uuid.uuid4().hex[:8]}"


def with_owners_noted(scene: xr.Dataset) -> xr.Dataset:
    """Let each mask name its bands, by which `require_masks` tells that scenes were joined."""
    scene, owners = scene.copy(), defaultdict(list)
    for band in scene.data_vars:
        for name in mask_names(scene, [band]):
            owners[name].append(band)
    for name, bands in owners.items():
        scene.variables[name].attrs["made_for"] = json.dumps(bands)
    return scene


def require_masks(scene: xr.Dataset) -> None:
    """Refuse a scene whose bands have parted from their masks."""
    for band in scene.data_vars:
        listed = scene.variables[band].attrs.get("valid_where", "").split()
        if any(name not in scene.coords for name in listed):
            raise InputError(
                f"{band} has lost the coordinate that masks it, as happens in reprojection; "
                "turn hidden pixels into NaN beforehand, with scene.rsindep.decode_scene()"
            )
    # Concatenation keeps every scene's masks, but only the first scene's lists of them.
    in_use = mask_names(scene, list(scene.data_vars))
    for name, mask in scene.coords.items():
        owners = json.loads(mask.attrs.get("made_for", "[]"))
        if name in in_use and owners and mask.size > scene.sizes["y"] * scene.sizes["x"]:
            raise InputError(f"the mask of one scene lies on several slices; {_BEFORE_JOINING}")
        if name not in in_use and set(owners) & set(scene):
            raise InputError(
                f"the coordinate {name} masks bands of these names from another scene; drop it if "
                f"none of them is left, or {_BEFORE_JOINING}"
            )


def with_mask(scene: xr.Dataset, valid: xr.Variable, hides: str) -> xr.Dataset:
    """Add a mask for all bands. `hides` says in a notice what it hid; empty for no notice."""
    name = new_mask_name()
    scene = scene.copy().assign_coords({name: (valid.dims, valid.data, {"hides": hides})})
    for band in scene.data_vars:
        attrs = scene.variables[band].attrs
        if "valid_where" in attrs:
            attrs["valid_where"] = f"{attrs['valid_where']} {name}".strip()
    return scene


def without_border(scene: xr.Dataset) -> xr.Dataset:
    borders = [name for name, mask in scene.coords.items() if mask.attrs.get("hides") == BORDER]
    scene = scene.drop_vars(borders).copy()
    for band in scene.data_vars:
        attrs = scene.variables[band].attrs
        if "valid_where" in attrs:
            attrs["valid_where"] = " ".join(
                x for x in attrs["valid_where"].split() if x in scene.coords
            )
    return scene


def with_fill_border(
    scene: xr.Dataset, names: list[str], lazy: bool, peek: Peek | None = None
) -> xr.Dataset:
    """Hide pixels that are 0 in all named bands without nodata or a mask, if they reach the edge.

    Small windows around the edge decide it. `peek` reads them without decoding whole chunks. With
    `lazy` they are read only when the mask is computed.
    """
    names = [name for name in names if not _declares_fill(scene.variables[name])]
    if len(names) < 2:
        return scene
    arrays = [scene.variables[name].data for name in names]
    shape = scene.sizes["y"], scene.sizes["x"]
    small = arrays[0].size * len(arrays) <= _SMALL_SCENE_VALUES
    windows = [(slice(0, shape[0]), slice(0, shape[1]))] if small else _around_the_edge(shape)
    if peek:
        applies: Any = _is_fill([_probe(peek(names, window), window, shape) for window in windows])
    else:
        probes = [
            dask.delayed(_probe)([array[(..., *window)] for array in arrays], window, shape)
            for window in windows
        ]
        task = dask.delayed(_is_fill)(probes)
        applies = da.from_delayed(task, (), bool) if lazy else task.compute()
    if applies is np.False_:
        return scene
    valid = da.map_blocks(_outside_fill, applies, *arrays, dtype=bool)
    return with_mask(scene, xr.Variable(scene.variables[names[0]].dims, valid), BORDER)


def _around_the_edge(shape: tuple[int, int]) -> list[Window]:
    """And one in the middle, where there are values if there is a border."""
    windows = spread_windows(shape, 5)
    return [windows[len(windows) // 2]] + [
        window
        for window in windows
        if any(s.start == 0 or s.stop == size for s, size in zip(window, shape, strict=True))
    ]


def _declares_fill(band: xr.Variable) -> bool:
    decoded = band.encoding.get("_FillValue") is not None  # xarray made it NaN
    return nodata_of(band) is not None or decoded or bool(band.attrs.get("has_own_mask"))


def _outside_fill(applies: np.ndarray, *bands: np.ndarray) -> np.ndarray:
    valid = np.full(bands[0].shape, not applies)
    for band in bands:
        valid |= band != 0
    return valid


def _probe(
    bands: list[np.ndarray], window: Window, shape: tuple[int, int]
) -> tuple[bool, list[np.ndarray]]:
    """Whether zeros reach the scene's edge in this window, and some values of each band."""
    zero = ~_outside_fill(np.asarray(True), *bands)
    rows, cols = np.ogrid[window]
    edge = (rows == 0) | (cols == 0) | (rows == shape[0] - 1) | (cols == shape[1] - 1)
    # A border is an area. A lone black pixel is a shadow.
    at_edge = np.count_nonzero(zero & edge) >= min(4, *shape)
    values = [band[~zero] for band in bands]
    return bool(at_edge), [np.unique(x[:: x.size // 4096 + 1]) for x in values]


def _is_fill(probes: list[tuple[bool, list[np.ndarray]]]) -> np.bool_:
    at_edge, values = zip(*probes, strict=True)
    distinct = max(np.unique(np.concatenate(parts)).size for parts in zip(*values, strict=True))
    # In class maps and flags, 0 is a value like any other.
    return np.bool_(any(at_edge) and not 0 < distinct <= _FEW_VALUES)
