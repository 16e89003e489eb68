"""The description that every kind of product is read into."""

import datetime
from dataclasses import dataclass
from pathlib import Path

Ring = tuple[tuple[float, float], ...]


@dataclass(frozen=True)
class ProductBand:
    """One band, whose physical value is `stored * scale + offset`.

    Where the metadata is silent, `scale`, `offset` and `nodata` are None and the file's own hold.
    """

    name: str
    path: str
    """An absolute name that GDAL opens."""
    index: int | None = 1
    """The band's number in the file. None is all of them, for a STAC asset that lists no bands."""
    scale: float | None = None
    offset: float | None = None
    nodata: float | None = None
    left_out_as: str = ""
    """Why the band is no feature by default. Empty for a feature."""
    common_name: str = ""
    """As STAC has it, such as "red". Band 4 is red on Landsat 8, but near infrared on Landsat 7."""


@dataclass(frozen=True)
class CloudMask:
    """A pixel is hidden if any of the named `bands` flags it, or one of `polygons` covers it."""

    bands: tuple[str, ...] = ()
    preset: str | None = None
    """One of scl, qa_pixel, fmask and udm2. Without one, any value but 0 is a flag."""
    polygons: tuple[tuple[Ring, ...], ...] = ()
    """Each polygon's outline and then its holes, in the bands' CRS."""


@dataclass(frozen=True)
class Product:
    title: str
    date: datetime.date
    """Of the acquisition, in UTC."""
    bands: tuple[ProductBand, ...]
    mask: CloudMask | None
    files: tuple[Path, ...]
    """The local files that hold the metadata and the bands."""
    resampled: tuple[ProductBand, ...] = ()
    """Copies of bands at other resolutions than their own."""
    missing_bands: tuple[str, ...] = ()
    """The files of features that belong to the product and are not there."""
    missing_mask: str = ""
    """The cloud mask's file, if it belongs to the product and is not there."""

    def band(self, name: str) -> ProductBand:
        return {band.name: band for band in self.bands}[name]

    def bands_in(self, path: str) -> tuple[ProductBand, ...]:
        return tuple(band for band in self.bands + self.resampled if band.path == path)
