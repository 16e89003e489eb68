"""Opening a raster so that a fault is never silent, here or on a worker."""

import os
import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import rasterio
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader

from rsindep.errors import InputError
from rsindep.geo.http import HTTP_SETTINGS
from rsindep.phrases import without_secrets, without_secrets_of

# A scene without georeferencing is ordinary input. Reads run in threads, where
# `warnings.catch_warnings` is not safe.
warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)

_SETTINGS = {
    # GDAL's own threads lose errors and leave zeros, and dask owns the cores anyway.
    "GDAL_NUM_THREADS": "1",
    "VRT_NUM_THREADS": "1",
    "CPL_VSIL_GZIP_WRITE_PROPERTIES": "NO",  # or an index is written beside a .tar.gz
    **HTTP_SETTINGS,
}


def gdal_settings() -> dict[str, str]:
    """Our settings, under the environment's and those of a surrounding `rasterio.Env`."""
    defaults = {name: os.environ.get(name, value) for name, value in _SETTINGS.items()}
    return defaults | (rasterio.env.getenv() if rasterio.env.hasenv() else {})


@contextmanager
def reading(
    path: str, title: str, settings: Mapping[str, str] | None = None
) -> Iterator[DatasetReader]:
    """Open a raster; whatever GDAL cannot read in it becomes one line that names the file."""
    with rasterio.Env():
        # Set past the constructor, which would refuse credentials that `getenv` has given back.
        rasterio.env.setenv(**(settings or gdal_settings()))
        try:
            file = rasterio.open(path)
        except RasterioError as error:
            cause = _first_cause(error, path).removeprefix(f"{without_secrets(path)}: ")
            if "not recognized as" in cause:
                cause = "it is not a raster in a format that GDAL knows"
            raise InputError(f"cannot open {title}: {cause}") from None
        try:
            with file:
                yield file
        except RasterioError as error:
            cause = _first_cause(error, path)
            raise InputError(f"{title} is truncated or damaged: {cause}") from None


def absolute_name(name: str) -> str:
    """The name with its local file made absolute, as a worker has another working directory.

    The file may stand inside one of GDAL's forms, such as `/vsizip/a.zip/b.tif` or `NETCDF:a.nc:b`.
    """
    if os.path.exists(name):
        return str(Path(name).absolute())
    inner = r'(?:/vsi(?:zip|tar|gzip|7z|rar)/\{?|(?:zip|tar|gzip|vrt|file)://|\w\w+:"?)+'
    found = re.match(rf'({inner})([^/:"!?}}]+)', name)
    if found and Path(found[2]).exists():
        return f"{found[1]}{Path.cwd()}/{name[found.end(1) :]}"
    return name


def _first_cause(error: BaseException, path: str) -> str:
    """Without the chain of errors, in which a signed URL would stand whole."""
    while error.__cause__:
        error = error.__cause__
    return without_secrets_of(path, " ".join(str(error).split()))
