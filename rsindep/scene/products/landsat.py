"""Landsat Collection 2, levels 1 and 2, from the MTL file in any of its three forms.

Reflectance is stored * REFLECTANCE_MULT + REFLECTANCE_ADD. At level 1 that is then divided by the
sine of the sun's elevation. A level 2 file repeats the names and factors of its level 1 source,
so every value is looked up within its group.
"""

import math
import re
from collections import defaultdict
from pathlib import PurePosixPath

from rsindep.errors import InputError
from rsindep.phrases import list_names
from rsindep.scene.band import QUALITY
from rsindep.scene.products.description import CloudMask, Product, ProductBand
from rsindep.scene.products.metadata import Fields, members, parse_json, parse_xml
from rsindep.scene.products.storage import Storage

METADATA_NAME = re.compile(r"(?!\._)(.+)_MTL\.(txt|xml|json)")
# Sensor, satellite, level, path and row, two dates, collection and tier; then the layer's code.
BAND_FILE_NAME = re.compile(r"(L[COTEM]\d\d_L[12]\w\w_\d{6}_\d{8}_\d{8}_02_\w\w)_(\w+)\.(?i:tif)")

_TM = {1: "blue", 2: "green", 3: "red", 4: "nir", 5: "swir16", 7: "swir22"}
_OLI = {1: "coastal", 2: "blue", 3: "green", 4: "red", 5: "nir", 6: "swir16", 7: "swir22"}
# The reflective bands of each sensor.
REFLECTIVE_BANDS = {
    "MSS": {1: "green", 2: "red", 3: "rededge", 4: "nir"},
    "TM": _TM,
    "ETM": _TM | {8: "pan"},
    "OLI": _OLI | {8: "pan", 9: "cirrus"},
    "OLI_TIRS": _OLI | {8: "pan", 9: "cirrus"},
    "TIRS": {},
}
_LAST_LEVEL_2_BAND = 7  # the panchromatic and cirrus bands get no surface reflectance
# The MTL file does not state it; the product guides do, for every band of both levels.
NODATA = 0.0
_ROOT = "LANDSAT_METADATA_FILE"
_Groups = dict[str, list[tuple[str, object]]]


def reason_to_leave_out(code: str) -> str:
    """For a layer that is not a reflective band.

    >>> [reason_to_leave_out(code) for code in ("ST_QA", "ST_B10", "B6_VCID_1", "SZA")]
    ['a quality layer', 'thermal', 'thermal', 'angle']
    """
    reasons = {
        "QA": QUALITY,
        "CDIST": "cloud distance",
        "OPACITY": "aerosol",
        "^[SV][AZ]A$": "angle",
        r"^ST_|^B\d": "thermal",
    }
    return next((why for x, why in reasons.items() if re.search(x, code)), "auxiliary layer")


def read_landsat(storage: Storage, name: str, content: bytes) -> Product:
    """The product whose MTL file, `name`, holds `content`."""
    groups, title = _groups(content, name, storage.title(name)), storage.title(name)
    contents = Fields(title, groups["PRODUCT_CONTENTS"])
    image = Fields(title, groups["IMAGE_ATTRIBUTES"])
    identifier, level = contents.text("LANDSAT_PRODUCT_ID"), contents.text("PROCESSING_LEVEL")
    if f"_{level}_" not in identifier or not level.startswith(("L1", "L2")):
        raise contents.unusable("PROCESSING_LEVEL", f"the level of {list_names([identifier])}")
    is_level_2 = level.startswith("L2")
    if image.text("SENSOR_ID") not in REFLECTIVE_BANDS or re.match("LM0[123]", identifier):
        raise image.unusable("SENSOR_ID", "a sensor of Landsat 4 to 9")
    reflective = {
        f"FILE_NAME_BAND_{number}": common_name
        for number, common_name in REFLECTIVE_BANDS[image.text("SENSOR_ID")].items()
        if not is_level_2 or number <= _LAST_LEVEL_2_BAND
    }
    if is_level_2:
        factors = groups["LEVEL2_SURFACE_REFLECTANCE_PARAMETERS"]
        factors = factors + groups["LEVEL2_SURFACE_TEMPERATURE_PARAMETERS"]
    else:
        factors = groups["LEVEL1_RADIOMETRIC_RESCALING"]
    scaling = Fields(title, factors)
    sun = 1.0 if is_level_2 else _sine_of_sun(image)

    folder = name.removesuffix(PurePosixPath(name).name)
    # Some tools write .tif for the USGS's .TIF.
    present = {x.lower(): x for x in storage.names}
    bands, missing, used = [], [], [name]
    listed = [key for key in contents.names() if key.startswith("FILE_NAME_")]
    for key in dict.fromkeys([*reflective, *listed]):
        listed_file = contents.text(key)
        code = listed_file.upper().removeprefix(f"{identifier}_").removesuffix(".TIF")
        if key in reflective and code.removeprefix("SR_") != f"B{key.rpartition('_')[2]}":
            raise contents.unusable(key, "that band's file")
        file = present.get(f"{folder}{listed_file}".lower())
        if file and file.upper().endswith(".TIF"):
            path = storage.gdal_name(file)
            bands.append(_band(scaling, key, code, path, reflective.get(key, ""), sun))
            used.append(file)
        elif reflective.get(key, "pan") != "pan":
            missing.append(listed_file)

    has_mask = any(band.name == "QA_PIXEL" for band in bands)
    return Product(
        title=list_names([identifier]),
        date=image.date("DATE_ACQUIRED"),
        bands=tuple(bands),
        mask=CloudMask(("QA_PIXEL",), "qa_pixel") if has_mask else None,
        files=storage.local_files(used),
        missing_bands=tuple(missing),
        missing_mask="" if has_mask else f"{list_names([identifier])}_QA_PIXEL.TIF",
    )


def _sine_of_sun(image: Fields) -> float:
    if abs(image.number("SUN_ELEVATION")) > 90:
        raise image.unusable("SUN_ELEVATION", "an elevation in degrees")
    return math.sin(math.radians(image.number("SUN_ELEVATION")))


def _band(
    scaling: Fields, key: str, code: str, path: str, common_name: str, sun: float
) -> ProductBand:
    band = key.removeprefix("FILE_NAME_")
    if not band.startswith("BAND_"):
        return ProductBand(code, path, left_out_as=reason_to_leave_out(code))
    if common_name and sun > 0:
        quantity, divisor = "REFLECTANCE", sun
        # The panchromatic band repeats the visible ones, on a grid of four times the pixels.
        reason = "panchromatic" if common_name == "pan" else ""
    else:
        quantity, divisor = "TEMPERATURE" if code.startswith("ST_") else "RADIANCE", 1.0
        reason = "taken at night" if common_name else "thermal"
    # A thermal band that failed has a factor of 0, which must not cost the user the other bands.
    read_factor = scaling.number if reason else scaling.positive
    scale = read_factor(f"{quantity}_MULT_{band}") / divisor
    offset = scaling.number(f"{quantity}_ADD_{band}") / divisor
    return ProductBand(code, path, 1, scale, offset, NODATA, reason, common_name)


def _groups(content: bytes, name: str, title: str) -> _Groups:
    if name.endswith(".txt"):
        return _text_groups(content.decode("latin-1"), title)
    groups: _Groups = defaultdict(list)
    if name.endswith(".xml"):
        for group in parse_xml(content, title):
            groups[group.tag] += [(element.tag, element.text) for element in group]
    else:
        for tag, values in members(members(parse_json(content, title)).get(_ROOT)).items():
            groups[tag] += members(values).items()
    return groups


def _text_groups(text: str, title: str) -> _Groups:
    groups: _Groups = defaultdict(list)
    group = ""
    for line in text.splitlines():
        key, _, value = (part.strip().strip('"') for part in line.partition("="))
        if key == "GROUP":
            group = value
        elif (key, value) == ("END_GROUP", _ROOT):
            return groups
        else:
            groups[group].append((key, value))
    if "L1_METADATA_FILE" in text:
        raise InputError(f"{title} is older than Landsat Collection 2; give the band files instead")
    raise InputError(f"{title} is cut short or is not a Landsat MTL file")
