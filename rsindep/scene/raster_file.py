"""What a raster file says about itself: its grid, bands, masks and blocks."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio import windows
from rasterio.enums import ColorInterp, Interleaving, MaskFlags
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader

from rsindep.errors import InputError
from rsindep.geo.chunks import block_layout
from rsindep.geo.grid import Grid, Window
from rsindep.limits import MAX_BANDS, refuse_above

# A scene without georeferencing is ordinary input. Reads run in threads, where
# `warnings.catch_warnings` is not safe.
warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)

_PROBE_SIDE = 64
_CF_FLAGS = {"flag_values", "flag_masks", "flag_meanings"}


@dataclass(frozen=True)
class FileBand:
    """`mask_index` is the band whose GDAL mask applies, where that adds to nodata and alpha."""

    index: int
    dtype: str
    description: str
    nodata: float | None
    scale: float
    offset: float
    mask_index: int | None
    not_a_feature: str


@dataclass(frozen=True)
class RasterFile:
    path: str
    title: str
    grid: Grid
    bands: tuple[FileBand, ...]
    alpha: tuple[int, ...]
    decodes_bands_apart: bool
    layout: tuple[tuple[int, int], list[int], list[int]]
    tags: dict[str, str]
    parts: tuple[str, ...]


@contextmanager
def reading(path: str, title: str) -> Iterator[DatasetReader]:
    """Open a raster; whatever GDAL cannot read in it becomes one line that names the file."""
    try:
        with rasterio.open(path) as file:
            try:
                yield file
            except RasterioError as error:
                cause = _first_cause(error)
                raise InputError(f"{title} is truncated or damaged: {cause}") from error
    except RasterioError as error:
        cause = _first_cause(error)
        if "not recognized as" in cause:
            cause = "it is not a raster in a format that GDAL knows"
        raise InputError(f"cannot open {title}: {cause.removeprefix(f'{path}: ')}") from error


def describe_file(source: str | os.PathLike[str]) -> RasterFile:
    title = os.fspath(source)
    # Workers may have another working directory.
    path = str(Path(title).absolute()) if Path(title).exists() else title
    title = title.partition("?")[0] if "://" in title else title  # signed URLs hold secrets
    with reading(path, title) as file:
        _check_usable(file, title)
        alpha = tuple(
            index
            for index, meaning in zip(file.indexes, file.colorinterp, strict=True)
            if meaning == ColorInterp.alpha and file.count > 1 and _is_transparency(file, index)
        )
        return RasterFile(
            path=path,
            title=title,
            grid=Grid.of_file(file),
            bands=tuple(band for band in _bands(file) if band.index not in alpha),
            alpha=alpha,
            decodes_bands_apart=file.interleaving == Interleaving.band,
            layout=block_layout(file),
            tags=file.tags(),
            parts=tuple(file.files),
        )


def has_flag_attributes(attrs: dict[Any, Any]) -> bool:
    """Whether CF attributes mark a variable as a quality layer."""
    return not _CF_FLAGS.isdisjoint(attrs)


def spread_windows(shape: tuple[int, int], per_side: int) -> list[Window]:
    """Small windows spread evenly over a raster, from corner to corner."""
    rows, cols = (
        [
            slice(start, min(start + _PROBE_SIDE, size))
            for start in np.unique(np.linspace(0, max(size - _PROBE_SIDE, 0), per_side, dtype=int))
        ]
        for size in shape
    )
    return [(row, col) for row in rows for col in cols]


def _first_cause(error: BaseException) -> str:
    while error.__cause__:
        error = error.__cause__
    return " ".join(str(error).split())


def _check_usable(file: DatasetReader, title: str) -> None:
    if not file.count:
        examples = ", ".join(file.subdatasets[:3])
        raise InputError(f"{title} has no bands of its own; name its subdatasets: {examples}")
    refuse_above(MAX_BANDS, file.count, f"bands in {title}")
    if any(dtype.startswith("complex") for dtype in file.dtypes):
        raise InputError(f"{title} holds complex values; convert them to amplitude or phase first")


def _bands(file: DatasetReader) -> Iterator[FileBand]:
    envi_flags = file.tags(ns="ENVI").get("bbl", "").strip("{} ").split(",")
    bad = {at for at, flag in enumerate(envi_flags, 1) if flag.strip() and not float(flag)}
    # Each of these properties builds its whole tuple at every access.
    columns = file.dtypes, file.descriptions, file.nodatavals, file.scales, file.offsets
    rows = zip(file.indexes, file.mask_flag_enums, *columns, strict=True)
    for index, flags, dtype, description, nodata, scale, offset in rows:
        mask_index = None
        if MaskFlags.per_dataset in flags and MaskFlags.alpha not in flags:
            mask_index = 1
        elif not flags:
            mask_index = index
        reason = "a quality layer" if has_flag_attributes(file.tags(index)) else ""
        reason = "bad by the ENVI header" if index in bad else reason
        name = (description or "").strip()
        yield FileBand(index, dtype, name, nodata, scale, offset, mask_index, reason)


def _is_transparency(file: DatasetReader, index: int) -> bool:
    """Whether a band tagged as alpha is one: near infrared often carries that tag."""
    for per_side in (3, 9):
        probes = [windows.Window.from_slices(*w) for w in spread_windows(file.shape, per_side)]
        values = np.concatenate([file.read(index, window=probe).ravel() for probe in probes])
        visible = values[values > 0]
        if visible.size:
            opaque = visible.max()
            return opaque in (1, 255, 32767, 65535) and np.mean(visible == opaque) > 0.5
    return True
