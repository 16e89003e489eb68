"""Harmonized Landsat and Sentinel-2 (HLS) version 2, whose files' names say all that is needed."""

import datetime
import re
from pathlib import PurePosixPath

from rsindep.errors import InputError
from rsindep.scene.band import QUALITY
from rsindep.scene.products import landsat, sentinel2
from rsindep.scene.products.description import CloudMask, Product, ProductBand
from rsindep.scene.products.storage import Storage

BAND_FILE_NAME = re.compile(
    r"(HLS\.[LS]30\.T\w{5}\.\d{7}T\d{6}\.v2\.\d)\.(B\d\d|B8A|Fmask|[SV][AZ]A)\.tif"
)
# From the HLS user guide: reflectance, and temperature in degrees Celsius.
_REFLECTANCE_SCALE, _THERMAL_SCALE, _NODATA = 1e-4, 0.01, -9999.0
_COMMON_NAMES = {
    "S30": {code: name for code, (_, name) in sentinel2.SPECTRAL_BANDS.items()},
    "L30": {f"B{n:02}": name for n, name in landsat.REFLECTIVE_BANDS["OLI"].items() if n != 8},
}
_OTHER_CODES = ("B10", "B11", "Fmask", "SZA", "SAA", "VZA", "VAA")


def hls_band(granule: str, code: str, path: str) -> ProductBand:
    if common_name := _COMMON_NAMES[granule.split(".")[1]].get(code):
        return ProductBand(code, path, 1, _REFLECTANCE_SCALE, 0.0, _NODATA, "", common_name)
    if code.startswith("B"):
        return ProductBand(code, path, 1, _THERMAL_SCALE, 0.0, _NODATA, "thermal")
    return ProductBand(code, path, left_out_as=QUALITY if code == "Fmask" else "angle")


def read_hls(storage: Storage, prefix: str) -> Product:
    """The granule whose files' names start with `prefix`.

    HLS is downloaded band by band, and nothing lists the bands, so none counts as missing.
    """
    granule = PurePosixPath(prefix).name
    _, sensor, _, moment, *_ = granule.split(".")
    try:
        date = datetime.datetime.strptime(moment[:7], "%Y%j").date()
    except ValueError:
        raise InputError(f"{granule} has no year and day of the year in its name") from None
    files = {code: f"{prefix}.{code}.tif" for code in [*_COMMON_NAMES[sensor], *_OTHER_CODES]}
    files = {code: file for code, file in files.items() if file in storage.names}
    return Product(
        title=granule,
        date=date,
        bands=tuple(hls_band(granule, code, storage.gdal_name(x)) for code, x in files.items()),
        mask=CloudMask(("Fmask",), "fmask") if "Fmask" in files else None,
        files=storage.local_files(files.values()),
        missing_mask="" if "Fmask" in files else f"{granule}.Fmask.tif",
    )
