"""PlanetScope scenes with their usable data mask (UDM2), known by their files' names."""

import re
from pathlib import PurePosixPath

from rsindep.scene.band import QUALITY
from rsindep.scene.products.description import CloudMask, Product, ProductBand
from rsindep.scene.products.metadata import Fields
from rsindep.scene.products.storage import Storage

# The last words name the ordering tools that were applied. These leave the bands as they are.
BAND_FILE_NAME = re.compile(
    r"(?P<scene>(?P<date>\d{8})_\w+_3B)_AnalyticMS(?P<surface>_SR)?(?P<eight>_8b)?(_harmonized)?"
    r"(?P<tools>(_clip|_reproject|_file_format)*)\.tif"
)
_FOUR_BANDS = ("blue", "green", "red", "nir")
_EIGHT_BANDS = ("coastal_blue", "blue", "green_i", "green", "yellow", "red", "rededge", "nir")
# Planet stores surface reflectance times 10,000. Radiance is left as it is stored.
_SCALE, _NODATA = 1e-4, 0.0


def read_planet(storage: Storage, name: str) -> Product:
    """The scene in the file `name`, which matches `BAND_FILE_NAME`."""
    file = PurePosixPath(name)
    parts = next(BAND_FILE_NAME.finditer(file.name))
    scale, offset = (_SCALE, 0.0) if parts["surface"] else (None, None)
    bands = [
        ProductBand(band, storage.gdal_name(name), index, scale, offset, _NODATA, "", band)
        for index, band in enumerate(_EIGHT_BANDS if parts["eight"] else _FOUR_BANDS, 1)
    ]
    udm2 = file.with_name(f"{parts['scene']}_udm2{parts['tools']}.tif")
    has_mask = str(udm2) in storage.names
    if has_mask:
        # Its first band is 1 where the pixel is clear.
        bands.append(ProductBand("udm2", storage.gdal_name(str(udm2)), 1, left_out_as=QUALITY))
    return Product(
        title=file.stem,
        date=Fields(file.name, [("the date", parts["date"])]).date("the date"),
        bands=tuple(bands),
        mask=CloudMask(("udm2",), "udm2") if has_mask else None,
        files=storage.local_files([name, str(udm2)] if has_mask else [name]),
        missing_mask="" if has_mask else udm2.name,
    )
