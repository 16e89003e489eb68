"""A product's metadata applied to its files: names, scaling, nodata, date and cloud mask."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

from rsindep.errors import InputError
from rsindep.notices import logger
from rsindep.numerics.rescaling import Rescaling
from rsindep.phrases import tidy_name
from rsindep.scene.areas import PolygonSource
from rsindep.scene.band import Band, PixelMask
from rsindep.scene.masks import CLOUDS, Mask, flag_mask
from rsindep.scene.part import Part
from rsindep.scene.products import (
    Product,
    ProductBand,
    folder_of_product_around,
    product_of_band_file,
)
from rsindep.scene.raster_file import RasterFile, describe_file
from rsindep.scene.sources import Source

Clouds = tuple[tuple[PixelMask, ...], Mapping[str, Source]]
"""The masks, and the sources of their channels."""

_PREVIEW = re.compile(r"_(TCI|PVI)(_\d0m)?\.(jp2|tif)$|(^|[/\\])(TCI|L2A_PVI)\.tif$")
_RASTER_SUFFIXES = (".tif", ".tiff", ".jp2")


def product_parts(product: Product, masked: bool) -> list[Part]:
    """A part for each of the product's files."""
    paths = dict.fromkeys(band.path for band in product.bands)
    files = {path: describe_file(path) for path in paths}
    clouds = _clouds(product, files) if masked else ((), {})
    return [
        _part(product, file, [band for band in product.bands if band.path == path], clouds)
        for path, file in files.items()
    ]


def file_part(file: RasterFile, masked: bool) -> Part:
    """A raster by itself, or as the metadata beside it describes it."""
    found = product_of_band_file(file.source.path)
    if found is None:
        return Part.of_file(file)
    product, first = found
    if masked and product.missing_mask:
        logger.warning("No clouds are masked, as %s is missing.", product.missing_mask)
    masked = masked and not product.missing_mask
    clouds = _clouds(product, {first.path: file}) if masked else ((), {})
    return replace(
        _part(product, file, product.bands_in(first.path), clouds), title=file.source.title
    )


def with_previews_left_out(parts: Sequence[Part]) -> list[Part]:
    """Sentinel-2's true-colour picture only repeats bands. Without them it is a scene."""

    def is_preview(part: Part) -> bool:
        return not part.given_name and bool(_PREVIEW.search(part.title))

    def left_out(part: Part) -> Part:
        return replace(part, bands=tuple(replace(x, left_out_as="a preview") for x in part.bands))

    has_bands = any(part.date and not is_preview(part) for part in parts)
    return [left_out(x) if has_bands and is_preview(x) else x for x in parts]


@contextmanager
def pointing_to_product(path: str | os.PathLike[str]) -> Iterator[None]:
    """A pattern such as `PRODUCT/*` also names files that are no rasters."""
    try:
        yield
    except InputError as error:
        is_other = not os.fspath(path).lower().endswith(_RASTER_SUFFIXES)
        if is_other and (folder := folder_of_product_around(path)):
            raise InputError(
                f"{error}; for the whole product, give its folder, {tidy_name(str(folder))}"
            ) from None
        raise


def _part(
    product: Product, file: RasterFile, listed: Sequence[ProductBand], clouds: Clouds
) -> Part:
    masks, mask_sources = clouds
    bands, names = [], []
    for entry in listed:
        if entry.index is not None and entry.index not in file.bands:
            raise InputError(
                f"{file.source.title} has no band {entry.index}, as {product.title} says"
            )
        numbers = list(file.bands) if entry.index is None else [entry.index]
        bands += [_band(file.bands[number], entry, masks) for number in numbers]
        names += [f"{entry.name}_{number}" if numbers[1:] else entry.name for number in numbers]
    plain = Part.of_file(file)
    return replace(
        plain,
        title=f"{product.title}.product",  # a stem that keeps the title's own full stops
        bands=tuple(bands),
        descriptions=tuple(names),
        sources={**plain.sources, **mask_sources},
        files=(*plain.files, *map(str, product.files)),
        date=product.date,
    )


def _band(band: Band, entry: ProductBand, clouds: tuple[PixelMask, ...]) -> Band:
    rescaling = Rescaling(
        band.tagged.scale if entry.scale is None else entry.scale,
        band.tagged.offset if entry.offset is None else entry.offset,
    )
    nodata = band.nodata if entry.nodata is None else tuple({entry.nodata, *band.nodata})
    return replace(
        band,
        origin=replace(band.origin, common_name=entry.common_name),
        rescaling=rescaling,
        nodata=nodata,
        masks=band.masks + clouds,
        declares_nodata=bool(nodata) or band.declares_nodata,
        is_examined=bool(nodata or entry.left_out_as),
        left_out_as=entry.left_out_as,
    )


def _clouds(product: Product, opened: Mapping[str, RasterFile]) -> Clouds:
    if product.mask is None:
        return (), {}
    masks, sources = [], dict[str, Source]()
    for entry in map(product.band, product.mask.bands):
        file = opened.get(entry.path) or describe_file(entry.path)
        flags = Mask(entry.name, preset=product.mask.preset)
        masks.append(flag_mask(flags, entry.name, file.bands[entry.index or 1], CLOUDS))
        sources[file.source.key] = file.source
    if product.mask.polygons:
        grid = next(iter(opened.values())).source.grid
        source = PolygonSource.of_ground(product.mask.polygons, grid)
        masks.append(source.mask(keeps_inside=False, hides=CLOUDS))
        sources[source.key] = source
    return tuple(masks), sources
