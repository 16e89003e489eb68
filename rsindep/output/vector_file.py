"""GeoPackages that appear whole or not at all, and open in QGIS with their style."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from xml.etree import ElementTree as xml

import geopandas as gpd
import pandas as pd
import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError, FeatureError

from rsindep.errors import OutputError
from rsindep.labels.colours import as_rgb
from rsindep.labels.legend import Legend
from rsindep.output.paths import atomic_path

_GEOMETRY_COLUMN = "geom"  # GDAL's default, by which QGIS finds a layer's style
_QGIS = "3.28.0"  # the version whose style files these follow
_QGIS_NULL = "{2839923C-8B7D-419E-B84B-CA2FE9B80EC7}"  # stands for no value in a list of choices
_RESERVED = ("gpkg", "sqlite_", "layer_styles")  # the starts of a GeoPackage's internal tables


def require_geopackage_name(path: str | Path) -> None:
    if Path(path).suffix.lower() != ".gpkg":
        raise OutputError(
            f"cannot write {path}: features go to a GeoPackage, so name it with .gpkg"
        )


def write_features(
    batches: Iterable[gpd.GeoDataFrame], path: str | Path, style: xml.Element, overwrite: bool
) -> None:
    """Write one layer, named as the file is, with `style` as its default in QGIS."""
    require_geopackage_name(path)
    layer = Path(path).stem
    layer = layer if layer[0].isalnum() and not layer.lower().startswith(_RESERVED) else "features"
    with atomic_path(path, overwrite) as temporary, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "'crs' was not provided")  # the map has none either
        try:
            for at, batch in enumerate(batches):
                pyogrio.write_dataframe(batch, temporary, layer, "GPKG", append=at > 0)
            pyogrio.write_dataframe(_style_table(layer, style), temporary, "layer_styles", "GPKG")
        except (DataSourceError, DataLayerError, FeatureError) as error:
            raise OutputError(f"cannot write {path}; is the disk full? ({error})") from error


def class_style(legend: Legend, field: str) -> xml.Element:
    """Polygons filled with the colour of the class whose code is in `field`."""
    root = xml.Element("qgis", version=_QGIS, styleCategories="Symbology")
    renderer = xml.SubElement(root, "renderer-v2", type="categorizedSymbol", attr=field)
    categories, symbols = (xml.SubElement(renderer, tag) for tag in ("categories", "symbols"))
    for code, name, colour in zip(legend.codes, legend.names, legend.colours, strict=True):
        key = str(code)
        xml.SubElement(categories, "category", value=key, symbol=key, label=name, render="true")
        symbol = xml.SubElement(symbols, "symbol", name=key, type="fill", alpha="1")
        fill = xml.SubElement(symbol, "layer", {"class": "SimpleFill", "enabled": "1"})
        rgba = ",".join(map(str, (*as_rgb(colour), 255)))
        _add_options(fill, {"color": rgba, "style": "solid", "outline_style": "no"})
    return root


def labelling_style(field: str, choices: Sequence[str], hidden: Sequence[str]) -> xml.Element:
    """Points whose form offers any `choices` for `field`, and hides some other fields."""
    root = xml.Element("qgis", version=_QGIS, styleCategories="Symbology|Fields|Forms")
    renderer = xml.SubElement(root, "renderer-v2", type="singleSymbol")
    symbol = xml.SubElement(xml.SubElement(renderer, "symbols"), "symbol", name="0", type="marker")
    marker = xml.SubElement(symbol, "layer", {"class": "SimpleMarker", "enabled": "1"})
    # An open ring leaves the ground visible. It turns from yellow to blue once it is labelled.
    _add_options(
        marker, {"name": "circle", "color": "0,0,0,0", "size": "4", "outline_width": "0.6"}
    )
    colour = f"""if("{field}" is null, '255,221,0', '0,114,178')"""
    rule = {"outlineColor": {"active": "true", "type": "3", "expression": colour}}
    _add_options(
        xml.SubElement(marker, "data_defined_properties"),
        {"name": "", "properties": rule, "type": "collection"},
    )
    fields = xml.SubElement(root, "fieldConfiguration")
    for name in (field, *hidden) if choices else hidden:
        kind = "ValueMap" if name == field else "Hidden"
        widget = xml.SubElement(xml.SubElement(fields, "field", name=name), "editWidget", type=kind)
        listed = {"<NULL>": _QGIS_NULL} | {choice: choice for choice in choices}
        _add_options(xml.SubElement(widget, "config"), {"map": listed} if name == field else {})
    return root


def _add_options(parent: xml.Element, options: Mapping[str, object], **name: str) -> None:
    """Nested mappings of text, as QGIS stores its settings."""
    holder = xml.SubElement(parent, "Option", {"type": "Map", **name})
    for key, value in options.items():
        if isinstance(value, Mapping):
            _add_options(holder, value, name=key)
        else:
            xml.SubElement(holder, "Option", name=key, value=str(value), type="QString")


def _style_table(layer: str, style: xml.Element) -> pd.DataFrame:
    empty = ("f_table_catalog", "f_table_schema", "styleSLD", "description", "owner", "ui")
    row = dict.fromkeys(empty, "") | {
        "f_table_name": layer,
        "f_geometry_column": _GEOMETRY_COLUMN,
        "styleName": "rsindep",
        "styleQML": xml.tostring(style, encoding="unicode"),
        "useAsDefault": True,
        "update_time": pd.Timestamp(0, tz="UTC"),
    }
    return pd.DataFrame([row])
