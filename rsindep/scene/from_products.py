"""A product's metadata applied to its files: names, scaling, nodata, date and cloud mask."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from rsindep.errors import InputError
from rsindep.geo.grid import Grid
from rsindep.notices import logger
from rsindep.numerics.rescaling import Rescaling
from rsindep.scene.areas import PolygonSource
from rsindep.scene.band import Band, PixelMask
from rsindep.scene.masks import CLOUDS, Mask, flag_mask
from rsindep.scene.part import Part
from rsindep.scene.products import Product, ProductBand, product_of_band_file
from rsindep.scene.raster_file import RasterFile, describe_file
from rsindep.scene.sources import Source

Clouds = tuple[tuple[PixelMask, ...], Mapping[str, Source]]
"""The masks, and the sources of their channels."""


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


def _part(
    product: Product, file: RasterFile, listed: Sequence[ProductBand], clouds: Clouds
) -> Part:
    bands, names = [], []
    for entry in listed:
        if entry.index is not None and entry.index not in file.bands:
            raise InputError(
                f"{file.source.title} has no band {entry.index}, as {product.title} says"
            )
        numbers = list(file.bands) if entry.index is None else [entry.index]
        bands += [_band(file.bands[number], entry, clouds[0]) for number in numbers]
        names += [f"{entry.name}_{number}" if numbers[1:] else entry.name for number in numbers]
    plain = Part.of_file(file)
    return replace(
        plain,
        title=f"{product.title}.product",  # a stem that keeps the title's own full stops
        bands=tuple(bands),
        descriptions=tuple(names),
        sources={**plain.sources, **clouds[1]},
        files=(*plain.files, *map(str, product.files)),
        date=product.date,
    )


def _band(band: Band, entry: ProductBand, clouds: tuple[PixelMask, ...]) -> Band:
    stated = entry.scale, entry.offset
    rescaling = Rescaling(
        *(own if x is None else x for x, own in zip(stated, band.tagged, strict=True))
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
        grid: Grid = next(iter(opened.values())).source.grid
        outlines = [{"type": "Polygon", "coordinates": rings} for rings in product.mask.polygons]
        source = PolygonSource.of_ground(outlines, grid)
        masks.append(source.mask(keeps_inside=False, hides=CLOUDS))
        sources[source.key] = source
    return tuple(masks), sources
