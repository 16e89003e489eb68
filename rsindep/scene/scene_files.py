"""One or more raster files as a lazy Dataset on their finest grid and common area."""

import math
import os
import re
from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import xarray as xr

from rsindep.errors import InputError
from rsindep.geo.chunks import ChunkChoice, chosen_chunks, file_chunks
from rsindep.geo.grid import Grid, Window
from rsindep.geo.resampling import Resampling
from rsindep.limits import MAX_BANDS, refuse_above
from rsindep.phrases import counted
from rsindep.scene.band_names import is_positional, positional_name, unique_names
from rsindep.scene.foreign import files_of
from rsindep.scene.lazy_reads import WindowReader, read_lazily
from rsindep.scene.raster_file import FileBand, RasterFile, describe_file
from rsindep.scene.validity import Peek, new_mask_name

Source = str | os.PathLike[str]


def read_files(
    sources: Sequence[tuple[str | None, Source]], chunks: ChunkChoice
) -> tuple[xr.Dataset, Peek]:
    """Stack (name or None, path) pairs in the order given. Also returns a way to peek at them."""
    if not sources:
        raise InputError("no raster was given")
    refuse_above(MAX_BANDS, len(sources), "files")
    files = [describe_file(path) for _, path in sources]
    count = sum(len(file.bands) for file in files)
    refuse_above(MAX_BANDS, count, "bands in these files")
    resolutions = [Resampling(file.grid, files[0].grid).source_resolution() for file in files]
    finest = files[int(np.argmin(np.round(np.divide(resolutions, min(resolutions)), 1)))]
    grid = _common_grid(finest, files)
    origin = Resampling(finest.grid, grid).offset() or (0, 0)
    sizes = chosen_chunks(chunks, file_chunks(grid.shape, origin, finest.layout, count))

    names = iter(_band_names([name for name, _ in sources], files))
    bands: dict[str, Any] = {}
    masks: dict[str, Any] = {}
    origins: dict[str, tuple[int, FileBand]] = {}
    for number, file in enumerate(files, 1):
        lazy = read_lazily(file, grid, sizes)
        own = {key: new_mask_name() for key in lazy.masks}
        masks |= {own[key]: (("y", "x"), mask, {"hides": ""}) for key, mask in lazy.masks.items()}
        resolution = Resampling(file.grid, grid).source_resolution()
        for band, values in zip(file.bands, lazy.bands, strict=True):
            name, from_file_name = next(names)
            attrs = _band_attrs(band) | {
                "place_in_file": f"{Path(file.title).name}:{band.index}",
                "native_resolution": resolution,
                "coarseness": resolution / math.sqrt(abs(grid.transform.determinant)),
                "named_after_file": int(from_file_name),
                "has_own_mask": int(bool(file.alpha or band.mask_index)),
                "valid_where": " ".join(own[key] for key in (0, band.mask_index) if key in own),
            }
            attrs |= {key: tag for key, tag in file.tags.items() if key.startswith("RSINDEP_")}
            bands[name] = ("y", "x"), values, attrs, {"source": file.path.partition("?")[0]}
            origins[name] = number, band
    attrs = {
        "title": files[0].title
        + (f" and {counted(len(files) - 1, 'more file')}" if files[1:] else ""),
        "files": "\n".join(files_of(*(x for file in files for x in file.parts or [file.path]))),
    }

    def peek(names: list[str], window: Window) -> list[np.ndarray]:
        values = []
        for (number, _), own in groupby(
            map(origins.__getitem__, names), lambda x: (x[0], x[1].dtype)
        ):
            file, indexes = files[number - 1], tuple(band.index for _, band in own)
            reader = WindowReader(file.path, file.title, indexes, (), Resampling(file.grid, grid))
            values += reader(window)[:-1]
        return values

    scene = xr.Dataset(bands, grid.coords(), attrs)
    return scene.assign_coords(masks), peek


def split_name(source: Source) -> tuple[str | None, Source]:
    """Read `NAME=PATH`. A path or URL may itself hold an equals sign."""
    name, equals, path = str(source).partition("=")
    if isinstance(source, str) and equals and name and not set(name) & set("/\\:<"):
        return (None, source) if Path(source).exists() else (name, path)
    return None, source


def _common_grid(finest: RasterFile, files: list[RasterFile]) -> Grid:
    grid = finest.grid
    for file in files:
        placed = [not f.grid.transform.is_identity for f in (file, finest)]
        if not all(placed) and (any(placed) or file.grid.shape != finest.grid.shape):
            bare, other = (finest, file) if placed[0] else (file, finest)
            raise InputError(
                f"{bare.title} has no georeferencing, so it cannot be aligned with {other.title}"
            )
        window = Resampling(file.grid, grid).overlap()
        if window is None:
            raise InputError(
                f"the files have no area in common: {file.title} covers {file.grid.describe()}, "
                f"and {finest.title if grid is finest.grid else 'the others'} {grid.describe()}"
            )
        if (window[0].stop - window[0].start, window[1].stop - window[1].start) != grid.shape:
            grid = grid.crop(window)
    return grid


def _band_names(given: list[str | None], files: list[RasterFile]) -> list[tuple[str, bool]]:
    """Each band's name, and whether it came from a file name, which tends to carry a date."""
    users = Counter(name for file in files for name in {band.description for band in file.bands})
    names = []
    for name, file in zip(given, files, strict=True):
        stem = name or PurePosixPath(re.split(r"[\\:]", file.title)[-1]).stem
        for band in file.bands:
            described = band.description
            if len(files) > 1 and is_positional(described):
                described = ""
            if len(file.bands) == 1 and (name or not described or users[described] > 1):
                names.append((stem, not name))
            elif name or (len(files) > 1 and (not described or users[described] > 1)):
                names.append((f"{stem}_{described or band.index}", not name))
            else:
                names.append((described or positional_name(band.index), False))
    unique = unique_names(name for name, _ in names)
    return [(name, from_file) for name, (_, from_file) in zip(unique, names, strict=True)]


def _band_attrs(band: FileBand) -> dict[str, Any]:
    attrs: dict[str, Any] = {}
    dtype = np.dtype(band.dtype)
    if band.nodata is not None:
        with np.errstate(all="ignore"):
            stored = np.float64(band.nodata).astype(dtype)
        if dtype.kind == "f" or stored == band.nodata:
            attrs["_FillValue"] = stored
    if (band.scale, band.offset) != (1, 0):
        attrs |= {"scale_factor": band.scale, "add_offset": band.offset}
    if band.not_a_feature:
        attrs["not_a_feature"] = band.not_a_feature
    return attrs
