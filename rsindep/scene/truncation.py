"""Refusing a cut file of a format whose reader would pad it with zeros, and report nothing."""

import math
import os
import struct
from collections.abc import Callable
from pathlib import PurePosixPath
from xml.etree import ElementTree

import numpy as np
import rasterio
from rasterio.errors import RasterioError
from rasterio.io import DatasetReader

from rsindep.errors import InputError
from rsindep.phrases import without_secrets
from rsindep.scene.native import Bytes, bytes_of
from rsindep.scene.pcidsk import pcidsk_size

# These formats report a cut themselves, which spares opening each of a large VRT's tiles.
_SELF_CHECKING = (".tif", ".tiff", ".jp2", ".png", ".jpg", ".ovr", ".msk", ".xml")
# The bytes of a value, by the number of its type in NetCDF's classic formats.
_NETCDF_SIZES = dict(enumerate([1, 1, 2, 4, 4, 8, 1, 2, 4, 8, 8], 1))


def require_whole(file: DatasetReader, title: str, seen: frozenset[str] = frozenset()) -> None:
    """`seen` holds the VRTs that led to this file."""
    if file.driver == "VRT":
        _require_whole_sources(file, title, seen | set(file.files))
    elif file.driver == "ENVI" and not int(file.tags(ns="ENVI").get("file_compression", 0)):
        values = file.count * file.height * file.width * np.dtype(file.dtypes[0]).itemsize
        needed = values + int(file.tags(ns="ENVI").get("header_offset", 0))
        _require_size(file.files[0], title, needed)
    elif file.driver == "netCDF" and file.files:
        _require_size(file.files[0], title, _netcdf_size)
    elif file.driver == "PCIDSK":
        _require_size(file.files[0], title, pcidsk_size)
        for name in file.files[1:]:  # a band may have a file of its own, with its number as suffix
            if (number := name.rpartition(".")[2]).isdecimal() and int(number) in file.indexes:
                size = file.height * file.width * np.dtype(file.dtypes[int(number) - 1]).itemsize
                _require_size(name, f"band {int(number)} of {title}", size)


def _require_size(name: str, title: str, stated: int | Callable[[Bytes], int]) -> None:
    with bytes_of(name) as content:
        if content is None:
            return
        try:
            needed = stated if isinstance(stated, int) else stated(content)
        except (EOFError, LookupError, ValueError, ZeroDivisionError, struct.error):
            raise InputError(f"{title} is truncated or damaged within its header") from None
        if (size := content.seek(0, os.SEEK_END)) < needed:
            raise InputError(f"{title} is truncated: it has {size:,} of {needed:,} bytes")


def _require_whole_sources(vrt: DatasetReader, title: str, seen: frozenset[str]) -> None:
    for name in vrt.files:
        shown = without_secrets(name)
        if name == vrt.name or shown.lower().endswith(_SELF_CHECKING):
            continue
        try:
            source = rasterio.open(name)
        except RasterioError:  # bare values, or a missing tile, which its read reports
            _require_size(name, f"{shown}, a source of {title},", _raw_size(vrt, name))
            continue
        with source:
            if source.driver != "VRT" or not seen.issuperset(source.files):
                require_whole(source, f"{shown}, a source of {title},", seen)


def _raw_size(vrt: DatasetReader, name: str) -> int:
    """Where the last value ends, of the bands that a VRT takes from a file of bare values."""
    bands = ElementTree.fromstring(vrt.tags(ns="xml:VRT")["xml:VRT"]).findall("VRTRasterBand")
    ends = [0]
    for band, dtype in zip(bands, vrt.dtypes, strict=True):
        if PurePosixPath(band.findtext("SourceFilename", "")).name == PurePosixPath(name).name:
            start, across, down = (
                max(int(band.findtext(f"{x}Offset", 0)), 0) for x in ("Image", "Pixel", "Line")
            )
            last = start + across * (vrt.width - 1) + down * (vrt.height - 1)
            ends.append(last + np.dtype(dtype).itemsize)
    return max(ends)


def _netcdf_size(content: Bytes) -> int:
    """Where the last variable of a classic file ends. NetCDF-4 is HDF5, which checks its size."""
    magic = content.read(4)
    if magic not in (b"CDF\1", b"CDF\2", b"CDF\5"):
        return 0
    count_bytes, offset_bytes = {1: (4, 4), 2: (4, 8), 5: (8, 8)}[magic[3]]

    def number(width: int = count_bytes) -> int:
        if len(digits := content.read(width)) < width:
            raise EOFError
        return int.from_bytes(digits, signed=True)

    def skip_values(itemsize: int = 1) -> None:
        content.seek(_padded(number() * itemsize), os.SEEK_CUR)

    def entries() -> range:
        number(4)  # the kind of list
        return range(number())

    def skip_attributes() -> None:
        for _ in entries():
            skip_values()
            skip_values(_NETCDF_SIZES[number(4)])

    records, lengths = number(), []
    for _ in entries():
        skip_values()
        lengths.append(number())
    skip_attributes()
    ends, in_records = [0], []
    for _ in entries():
        skip_values()
        shape = [lengths[number()] for _ in range(number())]
        skip_attributes()
        size = _NETCDF_SIZES[number(4)] * math.prod(filter(None, shape))
        number()  # its padded size, which overflows for a large variable
        start = number(offset_bytes)
        if 0 in shape:  # the length of the unlimited dimension
            in_records.append((start, size))
        else:
            ends.append(start + size)
    # The records of a single variable are not padded.
    stride = sum(_padded(size) if in_records[1:] else size for _, size in in_records)
    if records > 0:
        ends += [start + (records - 1) * stride + size for start, size in in_records]
    return max(ends)


def _padded(size: int) -> int:
    return size + -size % 4
