"""The model file: a ZIP archive of `header.json` and one `.npy` file an array."""

import io
import json
import math
import tokenize
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from rsindep.errors import InputError, OutputError
from rsindep.limits import MAX_MODEL_BYTES, refuse_above
from rsindep.output.paths import atomic_path

FORMAT = "rsindep model"
FORMAT_VERSION = 2

_HEADER = "header.json"
# The names of 1,000 bands and 500 classes take under a hundredth of this.
_MAX_HEADER_BYTES = 16 * 2**20
# Booleans, numbers and text: the kinds of array that load without pickle.
_ARRAY_KINDS = "biufU"
# What zipfile, json and numpy raise on damaged bytes.
_DAMAGED_ARCHIVE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError)
_DAMAGED_TEXT = (ValueError, KeyError, TypeError, OverflowError, SyntaxError, tokenize.TokenError)


def write_model(
    path: str | Path, header: Mapping[str, Any], arrays: Mapping[str, Any], overwrite: bool = False
) -> None:
    """Write a model. The same model always gives the same bytes."""
    record = {"format": FORMAT, "version": FORMAT_VERSION, "model": header}
    with atomic_path(path, overwrite) as temporary:
        with zipfile.ZipFile(temporary, "w") as archive:
            archive.writestr(zipfile.ZipInfo(_HEADER), json.dumps(record))
            for name, array in arrays.items():
                with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w") as member:
                    np.lib.format.write_array(member, np.asarray(array), (1, 0), allow_pickle=False)
        if temporary.stat().st_size > MAX_MODEL_BYTES:
            raise OutputError(f"cannot write {path}: a model may have {MAX_MODEL_BYTES:,} bytes")


def read_model(path: str | Path) -> tuple[int, dict[str, Any], dict[str, np.ndarray]]:
    """The version, header and arrays. Nothing is unpickled, and no declared size is trusted."""
    try:
        file = Path(path).open("rb")  # noqa: SIM115
    except OSError as error:
        raise InputError(f"cannot read the model {path}: {error.strerror}") from error
    try:
        with file:
            refuse_above(MAX_MODEL_BYTES, file.seek(0, io.SEEK_END), f"bytes in the model {path}")
            return _read_archive(zipfile.ZipFile(file), path)
    except InputError:
        raise
    except _DAMAGED_ARCHIVE + _DAMAGED_TEXT as error:
        raise InputError(f"{path} is damaged, or is not an rsindep model") from error


def _read_archive(
    archive: zipfile.ZipFile, path: str | Path
) -> tuple[int, dict[str, Any], dict[str, np.ndarray]]:
    members = archive.infolist()
    refuse_above(MAX_MODEL_BYTES, sum(m.file_size for m in members), f"bytes in the model {path}")
    if any(m.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for m in members):
        raise ValueError("zipfile unpacks other methods without a bound")
    with archive.open(_HEADER) as member:
        record = json.loads(
            member.read(_MAX_HEADER_BYTES),
            parse_float=_finite,
            parse_constant=_finite,
            parse_int=_whole,
        )
    if record["format"] == FORMAT and record["version"] > FORMAT_VERSION:
        raise InputError(
            f"{path} has model format {record['version']}, and this rsindep reads format "
            f"{FORMAT_VERSION}; upgrade rsindep"
        )
    is_known = record["format"] == FORMAT and record["version"] in range(1, FORMAT_VERSION + 1)
    if not is_known or type(record["model"]) is not dict:
        raise ValueError("not a model's header")
    arrays = {
        member.filename.removesuffix(".npy"): _read_array(archive, member)
        for member in members
        if member.filename != _HEADER
    }
    return record["version"], record["model"], arrays


def _finite(text: str) -> float:
    """Python's JSON reader would also take Infinity, NaN and 1e999."""
    if not math.isfinite(number := float(text)):
        raise ValueError(f"the header holds {text}")
    return number


def _whole(text: str) -> int:
    _finite(text)
    return int(text)


def _read_array(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> np.ndarray:
    with archive.open(entry) as member:
        if np.lib.format.read_magic(member) != (1, 0):
            raise ValueError("not version 1 of the array format")
        shape, _, dtype = np.lib.format.read_array_header_1_0(member)
        declared = member.tell() + math.prod(shape) * dtype.itemsize
        if dtype.kind not in _ARRAY_KINDS or not dtype.itemsize or declared != entry.file_size:
            raise ValueError("the array's header disagrees with its size")
        member.seek(0)
        return np.lib.format.read_array(member, allow_pickle=False)
