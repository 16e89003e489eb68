"""From what the user names to the product that it is, or is part of."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path, PurePosixPath

from rsindep.errors import InputError
from rsindep.phrases import list_names, tidy_name
from rsindep.scene.products import hls, landsat, planet, sentinel2, storage
from rsindep.scene.products.description import Product, ProductBand
from rsindep.scene.products.stac import read_stac
from rsindep.scene.products.storage import Storage

_SUBDATASET = re.compile(r"SENTINEL2_L(?:1C|2A|1C_TILE):(.+):(\d0)m(?::EPSG_\d+)?")
_ITEM_URL = re.compile(r"https?://[^?#]*(\.(geo)?json|/items/[^/?#.]+)([?#].*)?", re.IGNORECASE)
_PARTS_OF_SAFE = ("manifest.safe", "MTD_TL.xml", "MTD_DS.xml")
# A band lies at most this far below its metadata: GRANULE/tile/IMG_DATA/R10m/band.jp2.
_SAFE_DEPTH = 5
# In a folder with more JSON files, only those named like a band file or the folder are read.
_MOST_ITEMS_TRIED = 16
# In bytes. The fullest items, those of Copernicus, take about a tenth of this.
_LARGEST_ITEM = 2**20
# The files of one product come one after another, so few products need to be remembered.
_REMEMBERED = 32

_read_sentinel2 = lru_cache(_REMEMBERED)(sentinel2.read_sentinel2)
_read_landsat = lru_cache(_REMEMBERED)(landsat.read_landsat)


def find_product(source: str | os.PathLike[str], masked: bool = True) -> Product | None:
    """The product that a folder, an archive, a metadata file or a subdataset is, if any.

    All its features' files must be there, and with `masked` its cloud mask too.
    """
    name = os.fspath(source)
    subdataset = _SUBDATASET.fullmatch(name)
    product = _described(subdataset[1] if subdataset else name)
    if product is None:
        return None
    if subdataset:
        product = _at_resolution(product, int(subdataset[2]))
    title = tidy_name(product.title)
    if product.missing_bands:
        raise InputError(
            f"{title} lacks {list_names(product.missing_bands, most=3)}; download it again, or "
            "give the band files that you have one by one"
        )
    if all(band.left_out_as for band in product.bands):
        raise InputError(f"{title} has no reflectance or data bands; give its files one by one")
    if masked and product.missing_mask:
        raise InputError(
            f"{title} lacks its cloud mask, {tidy_name(product.missing_mask)}; download it, or "
            "give none as the mask"
        )
    return product


def product_of_band_file(path: str | os.PathLike[str]) -> tuple[Product, ProductBand] | None:
    """The product that lists this file, and the file's first band. Other files may be missing."""
    name = os.fspath(path)
    if in_archive := storage.split_archive_name(name):
        archive, inner = in_archive
        if not archive.is_file() or not _is_band_file_name(PurePosixPath(inner).name):
            return None
        files = storage.open_archive(archive)
        name = files.gdal_name(inner)
        products = _products_around(files, inner)
    elif os.path.isfile(name):
        name = str(storage.absolute(name))
        products = _products_beside(Path(name))
    else:
        return None
    for product in products:
        if bands := product.bands_in(name):
            return product, bands[0]
    return None


def folder_of_product_around(source: str | os.PathLike[str]) -> Path | None:
    """The folder of the product that a local file or folder lies in, if any."""
    if not os.path.exists(source):
        return None
    path = storage.absolute(os.fspath(source))
    if safe := next((x for x in path.parents[:_SAFE_DEPTH] if x.suffix == ".SAFE"), None):
        return safe
    try:
        return path.parent if _in_folder(path.parent) else None
    except InputError:
        return None


def _described(name: str) -> Product | None:
    if _ITEM_URL.fullmatch(name):
        return read_stac(name, storage.url_title(name), storage.read_url(name))
    if in_archive := storage.split_archive_name(name):
        archive, inner = in_archive
        if not archive.is_file() or inner.lower().endswith((".tif", ".tiff", ".jp2")):
            return None
        return _only_product(storage.open_archive(archive), inner)
    if os.path.isdir(name):
        return _in_folder(storage.absolute(name))
    if not os.path.isfile(name):
        return None
    path = storage.absolute(name)
    if path.name.lower().endswith(storage.ARCHIVE_SUFFIXES):
        return _only_product(storage.open_archive(path))
    if _is_metadata_name(path.name):
        return _read(storage.open_folder(path.parent), path.name)
    if path.name in _PARTS_OF_SAFE:
        return next(_safes_above(path), None)
    return _read_item(path) if path.suffix.lower() in (".json", ".geojson") else None


def _in_folder(folder: Path) -> Product | None:
    if product := _only_product(storage.open_folder(folder)):
        return product
    # Unpacking an archive often puts the SAFE folder inside another of the same name.
    if safes := sorted(path for path in folder.glob("*.SAFE") if path.is_dir()):
        _require_one([path.name for path in safes], folder)
        return _in_folder(safes[0])
    if folder.suffix == ".SAFE":
        raise InputError(f"{tidy_name(str(folder))} lacks MTD_MSIL1C.xml or MTD_MSIL2A.xml")
    items = [path for path in _items_near(folder, "") if _is_item(path)]
    products = {path.name: product for path in items if (product := _read_item(path))}
    _require_one(list(products), folder)
    return next(iter(products.values()), None)


def _only_product(files: Storage, within: str = "") -> Product | None:
    """The one product in a folder or archive, or in the part of it called `within`."""
    readers: dict[str, Callable[[], Product]] = {}
    # Of a Landsat product's MTL files the text is read, as it is for a single band file.
    for name in sorted(files.names, key=lambda x: (x.endswith(".txt"), x), reverse=True):
        file = PurePosixPath(name)
        if not file.is_relative_to(within):
            continue
        if _is_metadata_name(file.name):
            readers.setdefault(str(file.with_suffix("")), partial(_read, files, name))
        elif name != within and (found := hls.BAND_FILE_NAME.fullmatch(file.name)):
            prefix = str(file.with_name(found[1]))
            readers[prefix] = partial(hls.read_hls, files, prefix)
        elif name != within and planet.BAND_FILE_NAME.fullmatch(file.name):
            readers[name] = partial(planet.read_planet, files, name)
    _require_one(sorted(readers), files.location)
    return next((read() for read in readers.values()), None)


def _require_one(names: list[str], place: Path) -> None:
    if len(names) > 1:
        raise InputError(
            f"{tidy_name(str(place))} holds {len(names)} products ({list_names(names, most=3)}); "
            "give the metadata file or the band files of one"
        )


def _is_metadata_name(name: str) -> bool:
    return any(kind.METADATA_NAME.fullmatch(name) for kind in (sentinel2, landsat))


def _is_band_file_name(name: str) -> bool:
    return any(kind.BAND_FILE_NAME.fullmatch(name) for kind in (sentinel2, landsat, hls, planet))


def _read(files: Storage, name: str) -> Product:
    is_sentinel2 = sentinel2.METADATA_NAME.fullmatch(PurePosixPath(name).name)
    return (_read_sentinel2 if is_sentinel2 else _read_landsat)(files, name, files.read(name))


def _read_item(path: Path) -> Product | None:
    return read_stac(path, tidy_name(str(path)), storage.read_file(path))


def _at_resolution(product: Product, metres: int) -> Product:
    """The bands that GDAL's subdataset has, in its order, and the layers that are no features."""
    codes = [code for code, (native, _) in sentinel2.SPECTRAL_BANDS.items() if native == metres]
    codes = ["B04", "B03", "B02", "B08"] if metres == 10 else codes
    bands = [band for code in codes for band in product.bands if band.name == code]
    bands += [band for band in product.bands if band.left_out_as]
    missing = [x for x in product.missing_bands if any(f"_{code}" in x for code in codes)]
    return replace(product, bands=tuple(bands), missing_bands=tuple(missing))


def _products_beside(path: Path) -> Iterator[Product]:
    """The products that a local file could belong to, those with their maker's metadata first."""
    if sentinel2.BAND_FILE_NAME.fullmatch(path.name):
        yield from _safes_above(path)
    elif _is_band_file_name(path.name):
        yield from _products_around(storage.open_folder(path.parent), path.name)
    for item in _items_near(path.parent, path.name):
        if _is_item(item, naming=path.name) and (product := _read_item(item)):
            yield _without_remote_mask(product)


def _without_remote_mask(product: Product) -> Product:
    """Opening a local file should not reach out to the network."""
    for name in product.mask.bands if product.mask else ():
        if Path(product.band(name).path) not in product.files:
            return replace(product, mask=None, missing_mask=f"the {name} band")
    return product


def _products_around(files: Storage, name: str) -> Iterator[Product]:
    file = PurePosixPath(name)
    if found := landsat.BAND_FILE_NAME.fullmatch(file.name):
        forms = [str(file.with_name(f"{found[1]}_MTL.{x}")) for x in ("txt", "xml", "json")]
        yield from (_read(files, form) for form in forms if form in files.names)
    elif found := hls.BAND_FILE_NAME.fullmatch(file.name):
        yield hls.read_hls(files, str(file.with_name(found[1])))
    elif planet.BAND_FILE_NAME.fullmatch(file.name):
        yield planet.read_planet(files, name)
    else:
        for other in map(PurePosixPath, sorted(files.names)):
            if sentinel2.METADATA_NAME.fullmatch(other.name) and other.parent in file.parents:
                yield _read(files, str(other))


def _safes_above(path: Path) -> Iterator[Product]:
    for folder in path.parents[:_SAFE_DEPTH]:
        if folder == path.parent or (folder / "GRANULE").is_dir():
            for name in filter(sentinel2.METADATA_NAME.fullmatch, _metadata_names(folder)):
                yield _read(storage.open_folder(folder), name)


def _items_near(folder: Path, band_file: str) -> list[Path]:
    names = [name for name in _metadata_names(folder) if name.endswith(".json")]
    if len(names) > _MOST_ITEMS_TRIED:
        names = [x for x in names if x == f"{folder.name}.json" or band_file.startswith(x[:-5])]
    return [folder / name for name in names]


def _is_item(path: Path, naming: str = "") -> bool:
    """Without parsing, so that other JSON files, even broken ones, keep no raster from opening."""
    try:
        with path.open("rb") as file:
            content = file.read(_LARGEST_ITEM)
    except OSError:
        return False
    return b'"stac_version"' in content and os.fsencode(naming) in content


def _metadata_names(folder: Path) -> tuple[str, ...]:
    try:
        return _listed_metadata(folder, storage.version_of(folder))
    except PermissionError:  # a folder may let its files be read, but not be listed
        return ()


@lru_cache(_REMEMBERED)
def _listed_metadata(folder: Path, version: tuple[int, int]) -> tuple[str, ...]:
    entries = (x for x in os.scandir(folder) if x.name.endswith((".json", ".xml")))
    return tuple(sorted(x.name for x in entries if x.is_file()))
