"""The raster assets of a STAC item: where each lies, and what it declares of its bands."""

import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urljoin

from rsindep.errors import InputError
from rsindep.phrases import list_names, tidy_name
from rsindep.scene.products.metadata import Fields, members
from rsindep.scene.products.storage import absolute

_RASTER_SUFFIXES = (".tif", ".tiff", ".jp2", ".vrt")
_RASTER_TYPE = re.compile("tiff|jp2")
_URL = re.compile(r"(?!file:)[a-z][a-z\d]+://", re.IGNORECASE)


@dataclass(frozen=True)
class Asset:
    key: str
    path: str
    file_name: str
    is_local: bool
    roles: frozenset[str]
    bands: tuple[Fields, ...]
    """At least one. Fields have no extension's prefix, so STAC 1.0 and 1.1 read alike."""
    lists_bands: bool


def raster_assets(item: dict[str, object], location: Path | str, title: str) -> list[Asset]:
    """`location` is the item's own file or URL."""
    assets = []
    for key, value in members(item.get("assets")).items():
        asset, where = members(value), f"the asset {list_names([key])} of {title}"
        href = asset.get("href")
        if not isinstance(href, str) or not href.strip() or not href.isprintable():
            raise InputError(f"{where} has no href")
        file_name = unquote(href.partition("?")[0].rpartition("/")[2])
        is_raster = file_name.lower().endswith(_RASTER_SUFFIXES)
        if not is_raster and not _RASTER_TYPE.search(str(asset.get("type"))):
            continue
        path = _resolved(href, file_name, location, str(item.get("id")), where)
        bands = _bands(asset, members(item.get("properties")), where)
        assets.append(
            Asset(
                key=tidy_name(key),
                path=str(path),
                file_name=file_name,
                is_local=isinstance(path, Path),
                roles=frozenset(map(str, _elements(asset.get("roles")))),
                bands=bands or (Fields(where, _unprefixed(asset).items()),),
                lists_bands=bool(bands),
            )
        )
    return assets


def _resolved(href: str, file_name: str, location: Path | str, item: str, where: str) -> Path | str:
    if isinstance(location, str):
        try:
            url = urljoin(location, href)
        except ValueError:
            url = ""
        if not _URL.match(url):
            raise InputError(f"{where} has an href that is no remote file")
        return url
    if href.startswith("/vsi"):
        return href
    if _URL.match(href):
        # A download keeps the item's remote hrefs. A name such as B04.tif could be any scene's.
        is_this_scene = re.sub("_S[RT]$", "", item) in file_name or item == location.parent.name
        copy = location.parent / file_name
        return copy if is_this_scene and copy.is_file() else href
    path = absolute(location.parent / href.removeprefix("file://"))
    return path if path.exists() else absolute(unquote(str(path)))


def _bands(
    asset: dict[str, object], properties: dict[str, object], where: str
) -> tuple[Fields, ...]:
    lists = [_elements(asset.get(key)) for key in ("eo:bands", "raster:bands", "bands")]
    lists = [bands for bands in lists if bands]
    if len({len(bands) for bands in lists}) > 1:
        raise InputError(f"{where} contradicts itself: its lists of bands differ in length")
    # In STAC 1.1, what all bands share may be stated once, for the asset or the whole item.
    shared = {key: properties.get(key) for key in ("raster:scale", "raster:offset", "nodata")}
    inherited = _unprefixed(shared) | _unprefixed(asset)
    bands = []
    for descriptions in zip(*lists, strict=True):
        stated = inherited.copy()
        for description in descriptions:
            stated |= _unprefixed(members(description))
        bands.append(Fields(where, stated.items()))
    return tuple(bands)


def _unprefixed(values: dict[str, object]) -> dict[str, object]:
    return {re.sub("^(eo|raster):", "", key): value for key, value in values.items()}


def _elements(value: object) -> list[object]:
    return value if isinstance(value, list) else []
