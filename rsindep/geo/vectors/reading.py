"""Reading vector files and tables of points."""

import codecs
import json
import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath

import geopandas as gpd
import pandas as pd
import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError
from pyogrio.util import vsi_path
from rasterio.crs import CRS

from rsindep.errors import InputError
from rsindep.geo.http import HTTP_SETTINGS
from rsindep.geo.vectors.point_table import ENCODING_ADVICE, read_point_table
from rsindep.phrases import list_names, without_secrets

ANY_BYTES = "latin-1"
"""An encoding that never fails, for files of which only the shapes are used."""

# What GDAL opens as one dataset inside an archive.
_DATASET_SUFFIXES = (".shp", ".gpkg", ".gdb", ".geojson", ".fgb", ".kml", ".gml", ".tab")


def read_frame(
    source: object, crs: CRS | None = None, encoding: str | None = None
) -> tuple[gpd.GeoDataFrame, str]:
    """The features, and the source's name for messages.

    The index is what the user knows a feature by: a file's "fid", or a table's "row". `crs` is
    the one that the caller will assume, which tells what columns of a table to take.
    """
    if isinstance(source, gpd.GeoDataFrame) and source.active_geometry_name in source:
        frame, name = source, "the GeoDataFrame"
    elif not isinstance(source, str):
        raise InputError(
            "labels must be a path, a GeoDataFrame with geometries or a DataArray, "
            f"not this {type(source).__name__}"
        )
    else:
        name, encoding = without_secrets(source), encoding and _standard_name(encoding)
        if Path(name).suffix.lower() not in (".csv", ".tsv", ".txt"):
            frame = _read_layers(source, encoding)
        elif _is_remote(source):
            raise InputError(f"a table of points must be a plain local file, and {name} is not")
        else:
            frame = read_point_table(source, not crs or crs.is_geographic, encoding or "UTF-8")
    if not len(frame):
        raise InputError(f"{name} has no features")
    return frame, name


def _standard_name(encoding: str) -> str:
    """The name that both Python and GDAL know an encoding by."""
    try:
        "".encode(encoding)
    except (LookupError, ValueError):
        raise InputError(f"{encoding!r} is not an encoding; give one such as cp1252") from None
    return codecs.lookup(encoding).name.replace("_", "-").removesuffix("-sig").upper()


def _is_remote(source: str) -> bool:
    return "://" in source or source.startswith("/vsi")


def _read_layers(source: str, encoding: str | None) -> gpd.GeoDataFrame:
    path, named = _split_layers(source)
    shown = without_secrets(path)
    try:
        # GDAL warns of each odd feature. They are counted later, once.
        with warnings.catch_warnings(action="ignore"), _patient_with_servers():
            layers = _layers_in(path)
            chosen = _choose_layers(list(layers), named, path)
            frames = {name: _read_layer(*layers[name], encoding) for name in chosen}
    except UnicodeError:
        raise InputError(f"{shown} is not {encoding or 'UTF-8'} text; {ENCODING_ADVICE}") from None
    except (DataSourceError, DataLayerError) as error:
        cause = " ".join(without_secrets(str(error)).split(";")[0].split())
        # Not chained, since GDAL's message may hold a credential.
        raise InputError(f"cannot read {shown}: {cause}") from None
    first = frames[chosen[0]]
    if (listed := _features_listed(path)) > len(first):
        raise InputError(f'{shown} lists {listed:,} features, but not all have the type "Feature"')
    if len(frames) == 1:
        return first
    for name, frame in frames.items():
        frame = frame.to_crs(first.crs) if first.crs and frame.crs else frame
        frames[name] = frame.set_crs(first.crs, allow_override=True)
        frames[name].index = pd.Index([f"{fid} of {name}" for fid in frame.index], name="fid")
    return pd.concat(frames.values())


@contextmanager
def _patient_with_servers() -> Iterator[None]:
    """Retry and time out as for rasters, but for the settings that the user has made."""
    unset = [name for name in HTTP_SETTINGS if pyogrio.get_gdal_config_option(name) is None]
    pyogrio.set_gdal_config_options({name: HTTP_SETTINGS[name] for name in unset})
    try:
        yield
    finally:
        pyogrio.set_gdal_config_options(dict.fromkeys(unset))


def _split_layers(source: str) -> tuple[str, str | None]:
    """The file and the layers of `labels.gpkg:a,b`, or of QGIS's `labels.gpkg|layername=a`."""
    path, mark, layers = source.partition("|layername=")
    if mark:
        return path, layers
    if _is_remote(source):
        # Other colons belong to a port, a password or a signature.
        named = re.fullmatch(r"([^?]*[^/?]/[^/?]+\.\w+):([^?@]+)", source)
        return (named[1], named[2]) if named else (source, None)
    for colon in reversed(list(re.finditer(":|$", source))):
        if os.path.exists(path := source[: colon.start()]):
            return path, source[colon.end() :] or None
    return source, None


def _layers_in(path: str) -> dict[str, tuple[str, str]]:
    """Each layer with shapes, by its name: the dataset that has it, and its name there."""
    layers = [
        (dataset, str(name))
        for dataset in _zipped_datasets(path) or [path]
        for name, shape in pyogrio.list_layers(dataset)
        if shape is not None
    ]
    if len({name for _, name in layers}) == len(layers):
        return {name: (dataset, name) for dataset, name in layers}
    root = vsi_path(path) + "/"
    return {f"{dataset.removeprefix(root)}/{name}": (dataset, name) for dataset, name in layers}


def _zipped_datasets(path: str) -> list[str]:
    """The datasets in any folder of a ZIP archive. GDAL alone looks only at its top."""
    if not path.lower().endswith(".zip"):
        return []
    members = []
    with suppress(OSError):  # opening it will say why
        members = sorted(map(str, pyogrio.vsi_listtree(vsi_path(path))))
    return [
        member.rstrip("/")
        for member in members
        if PurePosixPath(member).suffix.lower() in _DATASET_SUFFIXES and "/._" not in member
    ]  # macOS adds a ._ file for each member


def _choose_layers(layers: list[str], named: str | None, path: str) -> list[str]:
    """Layers are never joined unasked, since one of them may be meant for validation."""
    shown = without_secrets(path)
    if not layers:
        raise InputError(f"{shown} has no points or polygons; save a table of points as CSV")
    if named is None and len(layers) == 1:
        return layers
    wanted = [named] if named in layers else [name.strip() for name in (named or "").split(",")]
    if set(wanted) <= set(layers):
        return wanted
    mark = "|layername=" if _is_remote(path) and "?" in path else ":"
    raise InputError(
        f"{shown} has the layers {list_names(layers)}; name one or more of them, as in "
        f"{shown}{mark}{layers[0]}"
    )


def _read_layer(dataset: str, layer: str, encoding: str | None) -> gpd.GeoDataFrame:
    # Where a shapefile declares no encoding, pyogrio would take Latin-1, which garbles silently.
    if encoding is None and pyogrio.read_info(dataset, layer=layer)["encoding"] != "UTF-8":
        encoding = "UTF-8"
    return pyogrio.read_dataframe(
        dataset, layer=layer, encoding=encoding, fid_as_index=True, on_invalid="ignore"
    )


def _features_listed(path: str) -> int:
    """How many features a GeoJSON file lists. GDAL drops malformed ones without a word."""
    if path.lower().endswith("json"):
        with suppress(OSError, ValueError, KeyError, TypeError), Path(path).open("rb") as file:
            return len(json.load(file, object_hook=lambda o: o.get("features")))
    return 0


def read_dbase(path: str, encoding: str | None) -> pd.DataFrame:
    """A .dbf table on its own, whose text is read as a shapefile's is."""
    try:
        return _read_layer(path, Path(path).stem, encoding and _standard_name(encoding))
    except UnicodeError:
        raise InputError(
            f"{path} is not {encoding or 'UTF-8'} text; write its encoding, such as CP1252, "
            f"in the file {Path(path).with_suffix('.cpg')}"
        ) from None
    except (DataSourceError, DataLayerError) as error:
        raise InputError(f"cannot read the table {path}") from error
