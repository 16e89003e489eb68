"""Opening a scene, and applying the options that every command shares."""

import logging
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, TypedDict, Unpack

import dask.array as da
import numpy as np
import xarray as xr

from rsindep.errors import InputError
from rsindep.geo.chunks import ChunkChoice
from rsindep.phrases import list_names
from rsindep.scene.band_names import BandChoice, choose_bands, find_band, is_quality_name
from rsindep.scene.foreign import Scene, as_scene, files_of
from rsindep.scene.foreign_bands import ALPHA, BAND_ATTRS, band_attrs_text
from rsindep.scene.layer import LayerSource
from rsindep.scene.masks import Mask, with_cloud_mask, within_area
from rsindep.scene.raster_file import has_flag_attributes
from rsindep.scene.scene_files import Source, read_files, split_name
from rsindep.scene.validity import (
    Peek,
    mask_names,
    nodata_of,
    require_masks,
    valid_pixels,
    with_fill_border,
    with_mask,
    with_owners_noted,
    without_border,
)

logger = logging.getLogger("rsindep")

Indices = str | Sequence[str] | Mapping[str, Sequence[str | int]]


class SceneOptions(TypedDict, total=False):
    """Keyword arguments of `open_scene` and of every function that takes a scene.

    bands: names, 1-based numbers, ranges ("1-4") and exclusions ("^B6").
    mask: pixels to drop; a band's name, a path, a DataArray or a `Mask`.
    aoi: (west, south, east, north) in the scene's CRS, or polygons.
    nodata: replaces what the scene declares. NaN means that every finite value counts.
    scale, offset: one number or one a band; replace the scene's tags.
    index: normalised differences to add, as "ndvi=nir,red" or {"ndvi": ("nir", "red")}.
    """

    bands: BandChoice | None
    mask: Mask | LayerSource | None
    aoi: Any
    nodata: float | None
    scale: float | Sequence[float] | None
    offset: float | Sequence[float] | None
    index: Indices | None


def open_scene(
    *sources: Source | Sequence[Source] | Mapping[str, Source],
    chunks: ChunkChoice = None,
    **options: Unpack[SceneOptions],
) -> xr.Dataset:
    """Open rasters as one lazy Dataset with a variable a band, in the files' own dtypes.

    Each source is a path or URL, "NAME=PATH", a list of those, or a mapping of names to paths.
    Bands are stacked in the order given, on the finest grid and the area that all files cover.
    `chunks` is in pixels: a side, (rows, columns) or {"y": rows, "x": columns}. By default it
    follows the file's blocks. See `SceneOptions`.
    """
    named: list[tuple[str | None, Source]] = []
    for source in sources:
        if isinstance(source, Mapping):
            named += source.items()
        elif isinstance(source, str) or not isinstance(source, Sequence):
            named.append(split_name(source))
        else:
            named += map(split_name, source)
    scene, peek = read_files(named, chunks)
    scene = adjusted(scene, options, peek=peek)
    scene = scene if options.get("bands") is None else with_bands(scene, options)
    return with_owners_noted(scene).assign_attrs({BAND_ATTRS: band_attrs_text(scene)})


def prepared(source: Scene, options: SceneOptions) -> xr.Dataset:
    """The bands in use, with every option applied."""
    return with_bands(adjusted(as_scene(source), options), options)


def adjusted(
    scene: xr.Dataset, options: SceneOptions, lazy: bool = False, peek: Peek | None = None
) -> xr.Dataset:
    """Apply every option but `bands`, which must not change which pixels are fill.

    With `lazy`, nothing is computed.
    """
    if unknown := set(options) - set(SceneOptions.__annotations__):
        raise TypeError(f"unexpected keyword argument {unknown.pop()!r}")
    require_masks(scene)
    scene = scene.copy()
    if (nodata := options.get("nodata")) is not None:
        scene = _with_nodata(scene, nodata)
    if (mask := options.get("mask")) is not None:
        scene = with_cloud_mask(scene, mask)
    scene = _with_validity_settled(scene, lazy, peek)
    _set_per_band(scene, "scale_factor", options.get("scale"), "scale")
    _set_per_band(scene, "add_offset", options.get("offset"), "offset")
    if (area := options.get("aoi")) is not None:
        scene = within_area(scene, area)
    for name, operands in parse_indices(options.get("index")).items():
        scene = with_index(scene, name, operands)
    inputs = files_of(scene, mask.source if isinstance(mask, Mask) else mask, area)
    return scene.assign_attrs(files="\n".join(inputs))


def with_bands(scene: xr.Dataset, options: SceneOptions) -> xr.Dataset:
    names, default = [str(name) for name in scene.data_vars], feature_names(scene)
    if (choice := options.get("bands")) is None:
        chosen = default
        left_out: dict[str, list[str]] = {}
        for name in names:
            left_out.setdefault(why_not_a_feature(scene, name), []).append(name)
        for reason in left_out.keys() - {"", "the mask"}:
            listed = list_names(left_out[reason])
            logger.warning("Left out as %s: %s. Name a band to use it.", reason, listed)
    else:
        chosen, excluded = choose_bands(names, choice, default)
        added = parse_indices(options.get("index"))
        chosen += [name for name in added if name not in chosen and name not in excluded]
    if not chosen:
        raise InputError(f"{title_of(scene)} has only quality layers; name the bands to use")
    scene = scene[chosen].copy()
    for name in set(chosen) - set(default):
        scene.variables[name].attrs["not_a_feature"] = ""
    return scene


def title_of(scene: xr.Dataset) -> str:
    return str(scene.attrs.get("title", "the scene"))


def feature_names(scene: xr.Dataset) -> list[str]:
    """The bands that are used unless the user chooses."""
    return [str(name) for name in scene.data_vars if not why_not_a_feature(scene, str(name))]


def why_not_a_feature(scene: xr.Dataset, name: str) -> str:
    attrs = scene.variables[name].attrs
    is_quality = is_quality_name(name) or has_flag_attributes(attrs)
    return str(attrs.get("not_a_feature", "a quality layer" if is_quality else ""))


def scaling_of(band: xr.DataArray | xr.Variable) -> tuple[float, float]:
    """The scale and offset that turn stored values into physical ones."""
    return float(band.attrs.get("scale_factor", 1)), float(band.attrs.get("add_offset", 0))


def parse_indices(indices: Indices | None) -> dict[str, Sequence[str | int]]:
    if indices is None or isinstance(indices, Mapping):
        parsed = dict(indices or {})
    else:
        parts = [
            text.partition("=") for text in ([indices] if isinstance(indices, str) else indices)
        ]
        parsed = {name.strip(): operands.split(",") for name, _, operands in parts}
    for name, operands in parsed.items():
        if not name or isinstance(operands, str) or len(operands) != 2:
            raise InputError(f"the index {name!r} needs a name and two bands, as in ndvi=nir,red")
    return parsed


def with_index(scene: xr.Dataset, name: str, operands: Sequence[str | int]) -> xr.Dataset:
    """Add (a - b) / (a + b) of the physical values, as float32 with NaN for nodata."""
    if name in scene.variables and "index_of" not in scene.variables[name].attrs:
        raise InputError(f"the index cannot be called {name!r}: the scene already has that name")
    names = [find_band([str(band) for band in scene.data_vars], item) for item in operands]
    bands = [scene[band] for band in names]
    difference = partial(
        _normalised_difference, [nodata_of(b) for b in bands], [scaling_of(b) for b in bands]
    )
    values = da.map_blocks(difference, *(band.data for band in bands), dtype=np.float32)
    attrs = {
        "index_of": names,
        "place_in_file": "\n".join(x.attrs.get("place_in_file", "") for x in bands),
        "valid_where": " ".join(mask_names(scene, names)),
        "border_sought": 1,
    } | {
        key: max(x.attrs.get(key, 0.0) for x in bands)
        for key in ("native_resolution", "coarseness")
    }
    return scene.assign({name: (bands[0].dims, values, attrs)})


def _normalised_difference(
    nodata: list[float | None], scaling: list[tuple[float, float]], *bands: np.ndarray
) -> np.ndarray:
    with np.errstate(all="ignore"):
        a, b = (
            band.astype(np.float64) * scale + offset
            for band, (scale, offset) in zip(bands, scaling, strict=True)
        )
        ratio = np.where(a == b, 0, (a - b) / (a + b)).astype(np.float32)
    return np.where(valid_pixels(bands, nodata, []), ratio, np.float32("nan"))


def _with_nodata(scene: xr.Dataset, nodata: float) -> xr.Dataset:
    scene = without_border(scene)
    for name in scene.data_vars:
        attrs = scene.variables[name].attrs
        for key in ("_FillValue", "missing_value"):
            attrs.pop(key, None)
        attrs["nodata"] = nodata
    return scene


def _with_validity_settled(scene: xr.Dataset, lazy: bool, peek: Peek | None) -> xr.Dataset:
    """Turn alpha into a mask, look for a fill border once, and give each band its list of masks."""
    for name in [name for name in scene.data_vars if why_not_a_feature(scene, str(name)) == ALPHA]:
        scene = with_mask(scene.drop_vars([name]), scene.variables[name] > 0, "")
        for band in scene.data_vars:
            scene.variables[band].attrs["has_own_mask"] = 1
    if not any("border_sought" in scene.variables[name].attrs for name in scene.data_vars):
        scene = with_fill_border(scene, feature_names(scene), lazy, peek)
    for name in scene.data_vars:
        masks = " ".join(mask_names(scene, [name]))
        scene.variables[name].attrs |= {"valid_where": masks, "border_sought": 1}
    return scene


def _set_per_band(
    scene: xr.Dataset, key: str, values: float | Sequence[float] | None, option: str
) -> None:
    if values is None:
        return
    names = [name for name in feature_names(scene) if "index_of" not in scene[name].attrs]
    given = np.atleast_1d(np.asarray(values, float))
    if given.size not in (1, len(names)):
        raise InputError(f"give one {option}, or one for each of the {len(names)} bands")
    if not np.isfinite(given).all() or (option == "scale" and not given.all()):
        raise InputError(f"{values} cannot be a {option}")
    for name, value in zip(names, np.broadcast_to(given, len(names)), strict=True):
        scene.variables[name].attrs |= {key: float(value), f"{key}_given": 1}
