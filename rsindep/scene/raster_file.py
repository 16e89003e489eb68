"""A raster file as a source: its grid, its bands as it describes them, and reads of its windows."""

import hashlib
import os
import platform
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import dask.array as da
import numpy as np
from rasterio import windows
from rasterio.crs import CRS
from rasterio.enums import ColorInterp, Interleaving, MaskFlags
from rasterio.io import DatasetReader

from rsindep.errors import InputError
from rsindep.geo.chunks import Chunks, Layout, file_chunks
from rsindep.geo.grid import Grid, Window
from rsindep.geo.resampling import Resampling
from rsindep.limits import MAX_BANDS, refuse_above
from rsindep.numerics.rescaling import Rescaling
from rsindep.phrases import without_secrets
from rsindep.scene.attributes import (
    LEGEND_TAG,
    has_flags,
    missing_values,
    valid_range,
)
from rsindep.scene.band import COVERED, QUALITY, Band, Channel, Origin, PixelMask, is_positive
from rsindep.scene.gdal import absolute_name, gdal_settings, reading
from rsindep.scene.other_resolution import picked_on_chunks
from rsindep.scene.remote import watched
from rsindep.scene.signed_sidecars import refuse_unread_metadata, signed_mask
from rsindep.scene.sources import Images, Source, gathered
from rsindep.scene.truncation import require_whole

# Reading bands apart spares those not in use, but each costs an open of the file.
_MOST_BANDS_READ_APART = 16
# Small enough to lie in one block of a file, and large enough to show a band's values.
_PROBE_SIDE = 64
# A mask with a soft edge has a few grey levels. A measurement has many.
_FEW_LEVELS = 16

Stamp = tuple[int, int]
"""A file's size and the time of its last change."""


@dataclass(frozen=True, eq=False)
class FileSource(Source):
    """`stamps` holds the local files that it is made of, as they were when it was opened.
    `mask_path` is a sidecar mask that GDAL does not find by itself.

    The file is open for one read only. Closing it empties its part of GDAL's block cache, which
    would otherwise grow to 5% of the machine's memory.
    """

    path: str
    title: str
    grid: Grid
    stamps: Mapping[str, Stamp]
    settings: Mapping[str, str]
    layout: Layout
    decodes_bands_apart: bool
    mask_path: str = ""

    def reads_for(self, numbers: Sequence[int]) -> list[list[int]]:
        apart = self.decodes_bands_apart and len(numbers) <= _MOST_BANDS_READ_APART
        return [[number] for number in numbers] if apart else [list(numbers)]

    def read(self, numbers: Sequence[int], grid: Grid, chunks: Chunks) -> da.Array:
        here = replace(self, settings={**gdal_settings(), **self.settings})
        resampling = Resampling(self.grid, grid)
        splits_blocks = max(chunks[0]) < self.layout[0][0]
        is_plain = (resampling.offset and not splits_blocks) or len(chunks[0]) * len(chunks[1]) == 1
        if is_plain or not (picked := resampling.along_axes()):
            return Source.read(here, numbers, grid, chunks)
        window, rows, cols = picked
        part = self.grid.crop(window)
        read_chunks = file_chunks(
            part.shape, (window[0].start, window[1].start), self.layout, len(numbers)
        )
        return picked_on_chunks(Source.read(here, numbers, part, read_chunks), rows, cols, chunks)

    def read_window(self, numbers: Sequence[int], grid: Grid, window: Window) -> Images:
        def read(needed: Window) -> Images:
            stored = [number for number in numbers if number != COVERED]
            return watched(partial(self._read, stored, needed), self.path, self.title)

        return gathered(numbers, Resampling(self.grid, grid), window, read)

    def _read(self, numbers: list[int], window: Window) -> Images:
        ranges, images, failure = windows.Window.from_slices(*window), {}, ""
        try:
            with reading(self.path, self.title, self.settings) as file:
                by_dtype, dtypes = defaultdict(list), file.dtypes
                for number in numbers:
                    if number < 0 and self.mask_path:
                        with reading(self.mask_path, self.title, self.settings) as mask:
                            images[number] = mask.read(-number, window=ranges)
                    elif number < 0:
                        images[number] = file.read_masks(-number, window=ranges)
                    else:
                        by_dtype[dtypes[number - 1]].append(number)
                for alike in by_dtype.values():  # rasterio reads one type at a time
                    images.update(zip(alike, file.read(alike, window=ranges), strict=True))
        except InputError as error:
            failure = str(error)  # raised anew, as GDAL's errors behind it cannot leave a worker
        self._require_unchanged()
        if failure:
            raise InputError(failure)
        return [images[number] for number in numbers]

    def _require_unchanged(self) -> None:
        for path, stamp in self.stamps.items():
            if (now := _stamp(path)) is None:
                raise InputError(
                    f"{platform.node()} cannot see {path}; it has gone, or this is a worker "
                    "that needs a shared folder or a URL"
                )
            if now != stamp:
                raise InputError(f"{path} has changed since it was opened; open it again")


@dataclass(frozen=True)
class RasterFile:
    """`bands` and their `descriptions` are keyed by number, and leave out the `alpha` bands."""

    source: FileSource
    bands: dict[int, Band]
    descriptions: dict[int, str]
    alpha: tuple[int, ...]
    parts: tuple[str, ...]


def describe_files(name: str | os.PathLike[str]) -> list[RasterFile]:
    """A raster, or each variable of a NetCDF or HDF file, if they all lie on one grid."""
    path, title = absolute_name(os.fspath(name)), without_secrets(os.fspath(name))
    settings = gdal_settings()  # an Env holds for this thread only

    def describe() -> RasterFile | list[str]:
        with reading(path, title, settings) as file:
            if file.count:
                return _described(file, path, title, settings)
            return [x for key, x in file.tags(ns="SUBDATASETS").items() if key.endswith("NAME")]

    if isinstance(subdatasets := watched(describe, path, title), RasterFile):
        return [subdatasets]
    refuse_above(MAX_BANDS, len(subdatasets), f"variables in {title}")
    # Tables of the bounds of an axis are two columns wide.
    found = [x for x in map(describe_file, subdatasets) if min(x.source.grid.shape) > 2]
    if len({x.source.grid.shape for x in found}) != 1:
        examples = without_secrets(", ".join(subdatasets[:3]))
        raise InputError(f"{title} has no bands on one grid; name its subdatasets: {examples}")
    return found


def describe_file(name: str | os.PathLike[str]) -> RasterFile:
    file, *others = describe_files(name)
    if others:
        raise InputError(
            f"{without_secrets(os.fspath(name))} has several variables; name one, as in "
            f"{file.source.title}"
        )
    return file


def _described(
    file: DatasetReader, path: str, title: str, settings: Mapping[str, str]
) -> RasterFile:
    refuse_above(MAX_BANDS, file.count, f"bands in {title}")
    if any(dtype.startswith("complex") for dtype in file.dtypes):
        raise InputError(f"{title} holds complex values; convert them to amplitude or phase first")
    parts = tuple(file.files)
    # QGIS rewrites statistics and overviews while a run goes on, which changes no pixel.
    with_pixels = (part for part in parts if not part.endswith((".aux.xml", ".ovr")))
    stamps = {part: stamp for part in with_pixels if (stamp := _stamp(part))}
    require_whole(file, title)
    refuse_unread_metadata(file, title)
    mask_path, mask_bands = signed_mask(file)
    source = FileSource(
        path=path,
        title=title,
        grid=_grid(file),
        stamps=stamps,
        settings=settings,
        layout=_layout(file),
        decodes_bands_apart=file.interleaving == Interleaving.band,
        mask_path=mask_path,
        key=hashlib.sha256(repr((path, stamps)).encode()).hexdigest(),  # one file is read once
    )
    alpha = tuple(
        number
        for number, meaning in zip(file.indexes, file.colorinterp, strict=True)
        if meaning == ColorInterp.alpha and file.count > 1 and _is_transparency(file, number)
    )
    bands = {band.channel.number: band for band in _bands(file, source, alpha, mask_bands)}
    descriptions = dict(zip(file.indexes, file.descriptions, strict=True))
    described = {number: (descriptions[number] or "").strip() for number in bands}
    return RasterFile(source, bands, described, alpha, parts)


def _stamp(path: str) -> Stamp | None:
    try:
        status = Path(path).stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


def _grid(file: DatasetReader) -> Grid:
    """CF files often state no CRS beside their axes in degrees."""
    grid = Grid.of_file(file)
    in_degrees = any(k.endswith("#units") and v == "degrees_east" for k, v in file.tags().items())
    if in_degrees and not grid.crs and not grid.transform.is_identity:
        return replace(grid, crs=CRS.from_epsg(4326))
    return grid


def _bands(
    file: DatasetReader, source: FileSource, alpha: tuple[int, ...], mask_bands: Mapping[int, int]
) -> Iterator[Band]:
    envi_flags = file.tags(ns="ENVI").get("bbl", "").strip("{} ").split(",")
    bad = {at for at, flag in enumerate(envi_flags, 1) if flag.strip() and not float(flag)}
    tags = {key: text for key, text in file.tags().items() if key.startswith("RSINDEP_")}
    legend = tags.pop(LEGEND_TAG, None)
    shown: dict[int, PixelMask] = {}
    # Each of these properties builds its whole tuple at every access.
    columns = file.dtypes, file.nodatavals, file.scales, file.offsets, file.colorinterp
    for number, flags, *row in zip(file.indexes, file.mask_flag_enums, *columns, strict=True):
        if number in alpha:
            continue
        dtype, nodata, scale, offset, meaning = row
        masks = list(alpha)
        if number in mask_bands:
            masks.append(-mask_bands[number])
        elif MaskFlags.per_dataset in flags and MaskFlags.alpha not in flags:
            masks.append(-1)
        elif not flags:
            masks.append(-number)
        for mask in masks:
            shown.setdefault(mask, PixelMask((Channel(source.key, mask),), is_positive))
        attributes, rescaling = file.tags(number), Rescaling(scale, offset)
        missing = missing_values({**attributes, "_FillValue": nodata})
        left_out_as = QUALITY if has_flags(attributes) else ""
        yield Band(
            channel=source.channel(number),
            dtype=np.dtype(dtype),
            origin=Origin(dtype, frozenset([f"{Path(source.title).name}:{number}"]), source.grid),
            nodata=missing,
            valid_range=valid_range(attributes),
            masks=tuple(shown[mask] for mask in masks),
            declares_nodata=bool(missing or masks),
            is_from_file=True,
            rescaling=rescaling,
            tagged=rescaling,
            left_out_as="bad by the ENVI header" if number in bad else left_out_as,
            holds_codes=bool(legend) or meaning == ColorInterp.palette,
            legend=legend,
            file=source.path,
            tags=tags,
        )


def _layout(file: DatasetReader) -> Layout:
    """A VRT reports blocks of its own, but the work is in decoding those of its sources."""
    block = file.block_shapes[0]
    rows, cols = [], []
    on_disk = file.name.lower().endswith(".vrt")  # GDAL aborts on listing a vrt:// name's sources
    for text in file.tags(1, ns="vrt_sources").values() if on_disk else ():
        source = ElementTree.fromstring(text)
        place, properties = source.find("DstRect"), source.find("SourceProperties")
        if place is not None:
            rows.append(round(float(place.get("yOff", 0))))
            cols.append(round(float(place.get("xOff", 0))))
        if properties is not None and "BlockYSize" in properties.attrib:
            block = int(properties.attrib["BlockYSize"]), int(properties.attrib["BlockXSize"])
    return block, rows, cols


def _is_transparency(file: DatasetReader, number: int) -> bool:
    """Whether a band tagged as alpha is one: near infrared often carries that tag."""
    for per_side in (3, 9):
        rows, cols = (
            np.linspace(0, max(n - _PROBE_SIDE, 0), per_side, dtype=int) for n in file.shape
        )
        corners = {(col, row) for row in rows for col in cols}
        probes = [windows.Window(*corner, _PROBE_SIDE, _PROBE_SIDE) for corner in corners]
        values = np.concatenate([file.read(number, window=probe).ravel() for probe in probes])
        if opaque := values.max():
            grey = values[(values > 0) & (values < opaque)]
            # Many levels of grey can only be the soft edge of a larger, clear area.
            is_edge = len(np.unique(grey)) <= _FEW_LEVELS or len(grey) < np.sum(values == 0)
            return (
                opaque in (1, 255, 32767, 65535)
                and len(grey) < np.sum(values == opaque)
                and is_edge
            )
    return True
