"""Rasters and products as one scene: tiles side by side, and the rest stacked on a common grid."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import TypeVar

import numpy as np

from rsindep.errors import InputError
from rsindep.geo.chunks import file_chunks
from rsindep.geo.grid import Grid
from rsindep.geo.resampling import Resampling
from rsindep.limits import MAX_BANDS, refuse_above
from rsindep.notices import logger
from rsindep.phrases import counted, without_secrets
from rsindep.scene.band import Band
from rsindep.scene.band_names import is_positional, positional_name, with_unique_names
from rsindep.scene.from_products import (
    file_part,
    pointing_to_product,
    product_parts,
    with_previews_left_out,
)
from rsindep.scene.mosaic import tiles_joined
from rsindep.scene.options import SceneOptions, wants_product_mask
from rsindep.scene.part import Part
from rsindep.scene.products import find_product
from rsindep.scene.raster_file import describe_files
from rsindep.scene.scene import Scene

FileName = str | os.PathLike[str]
Files = FileName | Sequence[FileName] | Mapping[str, FileName]
Placed = TypeVar("Placed", Part, Scene)

_NEARLY_ALL = 0.9  # dates of one place differ at their edges by less


def scene_from_files(sources: Sequence[Files], options: SceneOptions) -> Scene:
    """Each source is a path or URL, "NAME=PATH", a list of those, or a mapping to paths."""
    named = named_files(sources)
    refuse_above(MAX_BANDS, len(named), "files")
    masked = wants_product_mask(options)
    parts = [part for name, path in named for part in _parts(name, path, masked)]
    title = without_secrets(os.fspath(named[0][1]))
    more = f" and {counted(len(named) - 1, 'more file')}" if named[1:] else ""
    return stacked(tiles_joined(with_previews_left_out(parts), options), title + more)


def named_files(sources: Sequence[Files]) -> list[tuple[str | None, FileName]]:
    named: list[tuple[str | None, FileName]] = []
    for source in sources:
        if isinstance(source, Mapping):
            named += source.items()
        else:
            is_list = isinstance(source, Iterable) and not isinstance(source, str | np.ndarray)
            named += map(_split_name, source if is_list else [source])  # type: ignore[arg-type, list-item]
    if not named:
        raise InputError("no raster was given")
    return named


def stacked(parts: Sequence[Part], title: str) -> Scene:
    """The parts' bands in order, on the finest grid and the area that all of them cover."""
    count = sum(len(part.bands) for part in parts)
    refuse_above(MAX_BANDS, count, "bands in these files")
    finest = finest_of(parts)
    grid = common_grid(finest, parts)
    origin = Resampling(finest.grid, grid).offset or (0, 0)
    bands = with_unique_names(_named_bands(parts, grid))
    dates = {part.date for part in parts} - {None}
    return Scene(
        title=title,
        grid=grid,
        chunks=file_chunks(grid.shape, origin, finest.layout, count),
        bands=bands,
        names=tuple(bands),
        sources={key: source for part in parts for key, source in part.sources.items()},
        files=tuple(dict.fromkeys(file for part in parts for file in part.files)),
        file_block=finest.layout[0],
        date=dates.pop() if len(dates) == 1 else None,
    )


def _split_name(source: FileName) -> tuple[str | None, FileName]:
    """Read `NAME=PATH`. A path or URL may itself hold an equals sign."""
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"a scene is files or an xarray object, not {type(source).__name__}")
    name, equals, path = str(source).partition("=")
    if isinstance(source, str) and equals and name and not set(name) & set("/\\:<"):
        return (None, source) if Path(source).exists() else (name, path)
    return None, source


def _parts(name: str | None, path: FileName, masked: bool) -> list[Part]:
    if product := find_product(path, masked):
        parts = product_parts(product, masked)
    else:
        with pointing_to_product(path):
            files = describe_files(path)
        if len(files) == 1:
            parts = [file_part(files[0], masked)]
        else:
            parts = [_variable_part(Part.of_file(file)) for file in files]
    return [replace(part, given_name=name, is_whole_source=len(parts) == 1) for part in parts]


def _variable_part(part: Part) -> Part:
    """A variable of a NetCDF or HDF file is known by its own name."""
    name = re.split(r"[:/]", part.title)[-1].strip('"')
    numbered = tuple(f"{name}_{at}" for at in range(1, len(part.bands) + 1))
    return replace(part, descriptions=numbered if len(numbered) > 1 else (name,))


def finest_of(parts: Sequence[Placed]) -> Placed:
    smallest = min(parts, key=lambda part: part.grid.ground_area())
    rivals = [part for part in parts if not part.grid.is_backdrop_to(smallest.grid)]
    sides = np.nan_to_num(
        [Resampling(x.grid, smallest.grid).source_pixel_side() for x in rivals], nan=np.inf
    )
    return rivals[int(np.argmin(np.round(sides / sides.min(), 1)))]


def common_grid(finest: Placed, parts: Sequence[Placed]) -> Grid:
    """The part of the finest grid that all of them cover."""
    grid = finest.grid
    for part in parts:
        placed = [not x.grid.transform.is_identity for x in (part, finest)]
        if not all(placed) and (any(placed) or part.grid.shape != finest.grid.shape):
            bare, other = (finest, part) if placed[0] else (part, finest)
            raise InputError(
                f"{bare.title} has no georeferencing, so it cannot be aligned with {other.title}"
            )
        window = Resampling(part.grid, grid).overlap()
        if window is None:
            raise InputError(
                f"the files have no area in common: {part.title} covers {part.grid.describe()}, "
                f"and {finest.title if grid is finest.grid else 'the others'} {grid.describe()}"
            )
        if window != grid.whole:
            grid = grid.crop(window)
    smallest = min(part.grid.ground_area() for part in parts if part.grid.crs == grid.crs)
    if (share := grid.ground_area() / smallest) < _NEARLY_ALL:
        logger.warning(
            "The files are stacked on the ground that they share, %.0f%% of the smallest.",
            100 * share,
        )
    return grid


def _named_bands(parts: Sequence[Part], grid: Grid) -> list[tuple[str, Band]]:
    users = Counter(description for part in parts for description in set(part.descriptions))
    named = []
    for part in parts:
        is_resampled = Resampling(part.grid, grid).offset is None
        for band, description in zip(part.bands, part.descriptions, strict=True):
            if len(parts) > 1 and is_positional(description):
                description = ""
            is_distinct = bool(description) and users[description] == 1
            name, is_named = _band_name(part, band, description, is_distinct, len(parts) == 1)
            origin = replace(band.origin, is_named=is_named and not is_positional(name))
            placed = band.within_coverage() if is_resampled else band
            named.append((name, replace(placed, origin=origin)))
    return named


def _band_name(
    part: Part, band: Band, description: str, is_distinct: bool, is_only_part: bool
) -> tuple[str, bool]:
    """The name, and whether it is free of a file's name, which tends to carry a date."""
    given = part.given_name
    stem = given or PurePosixPath(re.split(r"[\\:]", part.title)[-1]).stem
    if len(part.bands) == 1 and part.is_whole_source and (given or not is_distinct):
        return stem, bool(given)
    if given or not (is_distinct or is_only_part):
        return f"{stem}_{description or band.channel.number}", bool(given)
    return description or positional_name(band.channel.number), True
