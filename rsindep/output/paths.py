"""Writing files so that no input is lost and no partial file is left."""

import os
import re
import tempfile
import warnings
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

import pandas as pd
import rasterio
from rasterio.drivers import raster_driver_extensions
from rasterio.errors import RasterioIOError

from rsindep.errors import OutputError, RsindepError

SIDECARS = (".aux.xml", ".ovr", ".ovr.aux.xml", ".msk", ".msk.ovr", ".vat.dbf")
"""Files that GDAL and QGIS take to describe the raster whose name they extend."""

_SHAPEFILE_PARTS = (".shx", ".dbf", ".prj", ".cpg")


def check_outputs(
    paths: Iterable[str | Path | None], inputs: Iterable[Any], overwrite: bool
) -> None:
    """Refuse outputs that cannot or must not be written, before any work is done.

    Outputs that are None and inputs that are not paths are passed over.
    """
    outputs = [Path(path) for path in paths if path is not None]
    claimed: set[str] = set()
    replaced: dict[tuple[int, int], Path] = {}
    for path in outputs:
        with writing(path):
            if not path.parent.is_dir():
                raise OutputError(f"cannot write {path}: there is no folder {path.parent}")
            if path.exists() and not path.is_file():
                raise OutputError(f"cannot write {path}: it is a folder or a device")
            with _scratch_beside(path):
                pass
            family = [Path(f"{path}{suffix}") for suffix in ("", *SIDECARS)]
            names = {os.path.realpath(file) for file in family}
            if names & claimed:
                raise OutputError(f"two outputs would both be written to {path}")
            claimed |= names
            replaced |= {_identity(file): path for file in family if file.exists()}
    if replaced:
        for file in _files_behind(inputs):
            if path_hit := replaced.get(_identity(file)):
                raise OutputError(f"writing {path_hit} would replace the input {file}")
    for path in outputs:
        if os.path.lexists(path) and not overwrite:
            raise _exists(path)


def _exists(path: str | Path) -> OutputError:
    return OutputError(f"{path} exists; use --overwrite to replace it")


def require_tiff_names(paths: Iterable[str | Path | None]) -> None:
    """Refuse a name that promises another format than the GeoTIFF that would be written."""
    for path in map(Path, filter(None, paths)):
        suffix = path.suffix.lower().lstrip(".")
        if "tif" not in suffix and suffix in raster_driver_extensions():
            raise OutputError(f"cannot write {path}: maps are GeoTIFFs, so name it with .tif")


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def _files_behind(inputs: Iterable[Any]) -> set[Path]:
    """Every local file that is read for the inputs: sidecars, a VRT's sources, archives."""
    pending = [os.fspath(item) for item in inputs if isinstance(item, str | os.PathLike)]
    found: set[Path] = set()
    while pending:
        file = _local_file(pending.pop())
        if file is None or file.resolve() in found:
            continue
        found.add(file.resolve())
        if file.suffix.lower() == ".shp":
            pending += [str(file.with_suffix(part)) for part in _SHAPEFILE_PARTS]
        with (
            warnings.catch_warnings(action="ignore"),
            suppress(RasterioIOError),
            rasterio.open(file) as raster,
        ):
            pending += raster.files
    return found


def _local_file(name: str) -> Path | None:
    """The file in a name such as `/vsizip/a.zip/b.tif`, `NETCDF:"a.nc":b` or `a.gpkg:layer`."""
    for part in (name, *re.split(r'/vsi\w+/|://|[:"|!{}]', name)):
        for path in (Path(part), *Path(part).parents):
            if os.path.isfile(path):
                return path
    return None


@contextmanager
def writing(path: str | Path) -> Iterator[None]:
    """Report a failure of the file system as a failure to write `path`."""
    try:
        yield
    except OSError as error:
        if isinstance(error, RsindepError):
            raise
        raise OutputError(f"cannot write {path}: {error.strerror or error}") from error


def _scratch_beside(path: Path) -> "tempfile.TemporaryDirectory[str]":
    return tempfile.TemporaryDirectory(prefix=".rsindep-", suffix=".partial", dir=path.parent)


@contextmanager
def staged(path: str | Path) -> Iterator[Path]:
    """A temporary name for `path`, in a hidden folder beside it that is removed afterwards."""
    with writing(path):
        scratch = _scratch_beside(Path(path))
    with scratch as folder:
        yield Path(folder) / Path(path).name


@contextmanager
def reserved(paths: Iterable[str | Path], overwrite: bool) -> Iterator[None]:
    """Take the names for finished files, all or none. Another run may have been quicker."""
    with ExitStack() as undo:
        for path in () if overwrite else map(Path, paths):
            with writing(path):
                try:
                    path.touch(exist_ok=False)
                except FileExistsError:
                    raise _exists(path) from None
            undo.callback(path.unlink)
        yield
        undo.pop_all()


@contextmanager
def atomic_path(path: str | Path, overwrite: bool = False) -> Iterator[Path]:
    """A temporary name to write to, which becomes `path` if the block succeeds."""
    with staged(path) as temporary, writing(path):
        yield temporary
        with reserved([path], overwrite):
            temporary.replace(path)


def write_csv(frame: pd.DataFrame, target: str | Path | TextIO, overwrite: bool = False) -> None:
    """Write the columns as UTF-8. Text that a spreadsheet would run gets a leading apostrophe."""
    safe = frame.astype(object).map(_as_text).rename(columns=_as_text)
    if isinstance(target, str | os.PathLike):
        with atomic_path(target, overwrite) as temporary:
            safe.to_csv(temporary, index=False, lineterminator="\n", compression=None)
    else:
        safe.to_csv(target, index=False, lineterminator="\n")


def _as_text(cell: Any) -> Any:
    is_formula = isinstance(cell, str) and re.match(r"\s*[=+\-@]|[\t\r]", cell)
    return f"'{cell}" if is_formula else cell
