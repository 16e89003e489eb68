"""The sidecars of a URL with a query, which GDAL does not seek."""

import re

import rasterio
from rasterio.enums import MaskFlags
from rasterio.io import DatasetReader

from rsindep.errors import InputError
from rsindep.scene.native import bytes_of

_CHANGES_VALUES = re.compile(rb"<(NoDataValue|Scale|Offset)\b")
# In bytes. Histograms of a thousand bands take less.
_LARGEST_AUXILIARY = 2**22


def signed_mask(file: DatasetReader) -> tuple[str, dict[int, int]]:
    """GDAL's name of the file's `.msk`, if any, and for each band the band that masks it there."""
    name = _sidecar_name(file, ".msk")
    if not name or MaskFlags.per_dataset in file.mask_flag_enums[0]:
        return "", {}
    with bytes_of(name) as content:
        if content is None:
            return "", {}
    with rasterio.open(name) as mask:
        tags = mask.tags()
    flags = {x: tags.get(f"INTERNAL_MASK_FLAGS_{x}") for x in file.indexes}
    bands = {x: 1 if int(flag) & MaskFlags.per_dataset else x for x, flag in flags.items() if flag}
    return (name if bands else ""), bands


def refuse_unread_metadata(file: DatasetReader, title: str) -> None:
    if not (name := _sidecar_name(file, ".aux.xml")):
        return
    with bytes_of(name) as content:
        if content is not None and _CHANGES_VALUES.search(content.read(_LARGEST_AUXILIARY)):
            raise InputError(
                f"{title} has its nodata or scaling in a .aux.xml file, which GDAL does not read "
                "from a URL with a query; download both files"
            )


def _sidecar_name(file: DatasetReader, suffix: str) -> str:
    """With the same query, which is good for both if it signs their folder."""
    address, _, query = [*file.files, ""][0].partition("?")
    return f"{address}{suffix}?{query}" if query and address.startswith("/vsicurl/") else ""
