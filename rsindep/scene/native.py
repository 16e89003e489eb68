"""The few functions of GDAL and HDF5 that rasterio loads, but does not offer."""

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Protocol

import rasterio._base


class Bytes(Protocol):
    def read(self, count: int, /) -> bytes: ...

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int: ...


@cache
def _libraries() -> ctypes.CDLL:
    """A module's handle finds the symbols of all that it links to, except on Windows."""
    return ctypes.CDLL(rasterio._base.__file__)


def silence_hdf5() -> None:
    """HDF5 prints its errors, with a URL's query, in each thread that has not told it to stop."""
    if set_printer := getattr(_libraries(), "H5Eset_auto2", None):
        set_printer(ctypes.c_int64(0), None, None)


class _VirtualFile:
    def __init__(self, handle: ctypes.c_void_p) -> None:
        self._handle = handle

    def read(self, count: int) -> bytes:
        buffer, read = ctypes.create_string_buffer(count), _libraries().VSIFReadL
        read.restype = ctypes.c_size_t
        length = read(buffer, ctypes.c_size_t(1), ctypes.c_size_t(count), self._handle)
        return buffer.raw[:length]

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        _libraries().VSIFSeekL(self._handle, ctypes.c_uint64(offset), whence)
        tell = _libraries().VSIFTellL
        tell.restype = ctypes.c_uint64
        return int(tell(self._handle))


@contextmanager
def bytes_of(name: str) -> Iterator[Bytes | None]:
    """A file by GDAL's name for it, also in an archive or at a URL. None if it is out of reach."""
    if os.path.isfile(name):
        with open(name, "rb") as file:  # noqa: PTH123
            yield file
        return
    if open_virtual := getattr(_libraries(), "VSIFOpenL", None):
        open_virtual.restype = ctypes.c_void_p
    handle = ctypes.c_void_p(open_virtual and open_virtual(os.fsencode(name), b"rb"))
    try:
        yield _VirtualFile(handle) if handle else None
    finally:
        if handle:
            _libraries().VSIFCloseL(handle)
