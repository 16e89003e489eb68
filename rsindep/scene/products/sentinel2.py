"""Sentinel-2 L1C and L2A in the SAFE format.

Reflectance is (stored + offset) / quantification value. Baselines before 04.00 have no offset.
"""

import re
from collections import defaultdict
from pathlib import PurePosixPath
from xml.etree.ElementTree import Element

from rsindep.errors import InputError
from rsindep.phrases import list_names
from rsindep.scene.band import QUALITY
from rsindep.scene.products.description import CloudMask, Product, ProductBand, Ring
from rsindep.scene.products.metadata import Fields, parse_xml
from rsindep.scene.products.storage import Storage

# The long form is that of products made before December 2016.
METADATA_NAME = re.compile(r"MTD_MSIL(1C|2A)\.xml|S2._\w{4}_MTD_SAFL(1C|2A)_\w+\.xml")
BAND_FILE_NAME = re.compile(r".*_(B\d\d|B8A|SCL|AOT|WVP)(_\d0m)?\.(jp2|tif)|S2._USER_SCL_.*\.jp2")

# In the order of the metadata's band_id, with each band's resolution in metres and common name.
SPECTRAL_BANDS = {
    "B01": (60, "coastal"),
    "B02": (10, "blue"),
    "B03": (10, "green"),
    "B04": (10, "red"),
    "B05": (20, "rededge1"),
    "B06": (20, "rededge2"),
    "B07": (20, "rededge3"),
    "B08": (10, "nir"),
    "B8A": (20, "nir08"),
    "B09": (60, "nir09"),
    "B10": (60, "cirrus"),
    "B11": (20, "swir16"),
    "B12": (20, "swir22"),
}
OTHER_LAYERS = {"SCL": QUALITY, "AOT": "aerosol", "WVP": "water vapour"}
_OTHER_RESOLUTION = 20  # metres, at which Sen2Cor works out all three
FIRST_BASELINE_WITH_OFFSET = 4.0  # of January 2022
# Sen2Cor writes this when users run it themselves, on a product of any baseline.
_UNOFFICIAL_BASELINE = 99.99
_CODE = re.compile(rf"_({'|'.join(SPECTRAL_BANDS | OTHER_LAYERS)})(?:_|$)")
_IMAGE_TAGS = ("IMAGE_FILE", "IMAGE_FILE_2A", "IMAGE_ID", "IMAGE_ID_2A")
# The third band of that file is snow, which is ground.
_CLOUD_CLASSES = ("MSK_CLASSI_OPAQUE", "MSK_CLASSI_CIRRUS")


def native_resolution(code: str) -> int:
    return SPECTRAL_BANDS[code][0] if code in SPECTRAL_BANDS else _OTHER_RESOLUTION


def read_sentinel2(storage: Storage, name: str, content: bytes) -> Product:
    """The product whose metadata file, `name`, holds `content`."""
    root = parse_xml(content, storage.title(name))
    fields = _fields(root, storage.title(name))
    is_l2a = "L2A" in PurePosixPath(name).name
    if root.tag != f"Level-{'2A' if is_l2a else '1C'}_User_Product":
        raise InputError(f"{fields.title} is not the metadata that its name says")
    folder = name.removesuffix(PurePosixPath(name).name)
    files = {PurePosixPath(x).name: x for x in sorted(storage.names) if x.startswith(folder)}

    bands: list[ProductBand] = []
    resampled: list[ProductBand] = []
    missing, used = [], [name]
    for code, stems in _listed_images(root, fields, is_l2a).items():
        for stem in stems:
            file = files.get(f"{stem}.jp2") or files.get(f"{stem}.tif")
            if file is None:
                if stem == stems[0] and code in SPECTRAL_BANDS:
                    missing.append(f"{stem}.jp2")
                continue
            band = _band(fields, code, storage.gdal_name(file), is_l2a)
            (bands if stem == stems[0] else resampled).append(band)
            used.append(file)

    mask, mask_name = None, "the SCL band" if is_l2a else "MSK_CLASSI_B00.jp2 or MSK_CLOUDS_B00.gml"
    outlines = [file for x, file in files.items() if re.search(r"MSK_CLOUDS_.*\.gml$", x)]
    if is_l2a:
        mask = CloudMask(("SCL",), "scl") if any(band.name == "SCL" for band in bands) else None
    elif file := files.get("MSK_CLASSI_B00.jp2"):
        mask = CloudMask(_CLOUD_CLASSES)
        bands += [
            ProductBand(layer, storage.gdal_name(file), index, left_out_as=QUALITY)
            for index, layer in enumerate(_CLOUD_CLASSES, 1)
        ]
        used.append(file)
    elif outlines:
        mask = _cloud_outlines(storage.read(outlines[0]), storage.title(outlines[0]))
        used.append(outlines[0])

    return Product(
        title=(storage.location / folder).name.removesuffix(".SAFE").removesuffix(".zip"),
        date=fields.date("PRODUCT_START_TIME"),
        bands=tuple(bands),
        mask=mask,
        files=storage.local_files(used),
        resampled=tuple(resampled),
        missing_bands=tuple(missing),
        missing_mask="" if mask else mask_name,
    )


def _fields(root: Element, title: str) -> Fields:
    pairs = []
    for element in root.iter():
        tag = element.tag.removeprefix("L2A_")  # as the first L2A products have it
        if tag == "Special_Values":
            kind = element.findtext("SPECIAL_VALUE_TEXT", "").strip()
            pairs.append((f"the {kind} value", element.findtext("SPECIAL_VALUE_INDEX")))
        elif "band_id" in element.attrib:
            pairs.append((f"{tag} for band_id {element.get('band_id')}", element.text))
        else:
            pairs.append((tag, element.text))
    return Fields(title, pairs)


def _listed_images(root: Element, fields: Fields, is_l2a: bool) -> dict[str, list[str]]:
    """For each code, its files' names without a suffix. The one nearest to native comes first."""
    listed: dict[str, dict[int, str]] = defaultdict(dict)
    for element in root.iter():
        stem = (
            PurePosixPath((element.text or "").strip()).name if element.tag in _IMAGE_TAGS else ""
        )
        stem = stem.removesuffix(".jp2")
        if code := _CODE.search(stem):
            stated = re.search(r"_(\d0)m$", stem)
            resolution = int(stated[1]) if stated else native_resolution(code[1])
            if listed[code[1]].setdefault(resolution, stem) != stem:
                raise InputError(
                    f"{fields.title} lists several tiles, as products did until 2016; download "
                    "the single tiles, or move a tile's band files out of the product"
                )
    # Users can run Sen2Cor at some of the resolutions only. Each of those is then complete.
    resolutions = {resolution for stems in listed.values() for resolution in stems}
    unlisted = [
        code
        for code, (resolution, _) in SPECTRAL_BANDS.items()
        if resolution not in listed.get(code, {})
        and not (is_l2a and (code == "B10" or (resolutions and resolution not in resolutions)))
    ]
    if unlisted:
        raise InputError(f"{fields.title} lists no file for {list_names(unlisted)}")
    ordered = {}
    for name in SPECTRAL_BANDS | OTHER_LAYERS:
        distances = {stem: abs(x - native_resolution(name)) for x, stem in listed[name].items()}
        ordered[name] = sorted(distances, key=distances.__getitem__)
    return ordered


def _band(fields: Fields, code: str, path: str, is_l2a: bool) -> ProductBand:
    if code == "SCL":
        return ProductBand(code, path, left_out_as=QUALITY)
    nodata = fields.number("the NODATA value")
    if code in OTHER_LAYERS:
        scale = 1 / fields.positive(f"{code}_QUANTIFICATION_VALUE")
        return ProductBand(code, path, 1, scale, 0.0, nodata, OTHER_LAYERS[code])
    divisor = fields.positive("BOA_QUANTIFICATION_VALUE" if is_l2a else "QUANTIFICATION_VALUE")
    offset = _offset(fields, "BOA_ADD_OFFSET" if is_l2a else "RADIO_ADD_OFFSET", code)
    common_name = SPECTRAL_BANDS[code][1]
    return ProductBand(code, path, 1, 1 / divisor, offset / divisor, nodata, "", common_name)


def _offset(fields: Fields, tag: str, code: str) -> float:
    baseline = fields.number("PROCESSING_BASELINE")
    is_due = FIRST_BASELINE_WITH_OFFSET <= baseline < _UNOFFICIAL_BASELINE
    if not is_due and not any(name.startswith(f"{tag} for") for name in fields.names()):
        return 0.0
    offset = fields.number(f"{tag} for band_id {list(SPECTRAL_BANDS).index(code)}")
    if offset and baseline < FIRST_BASELINE_WITH_OFFSET:
        raise InputError(
            f"{fields.title} contradicts itself: it gives {tag} as {offset:g}, but baseline "
            f"{baseline:05.2f} has no offset"
        )
    return offset


def _cloud_outlines(content: bytes, title: str) -> CloudMask:
    """Opaque clouds and cirrus. A clear tile's file has no polygon."""
    polygons = [
        tuple(_ring(positions, title) for positions in polygon.iter("posList"))
        for polygon in parse_xml(content, title).iter("Polygon")
    ]
    if not all(polygons):
        raise InputError(f"{title} has a cloud without an outline")
    return CloudMask(polygons=tuple(polygons))


def _ring(positions: Element, title: str) -> Ring:
    try:
        numbers = [float(word) for word in (positions.text or "").split()]
        step = int(positions.get("srsDimension", 2))
        ring = tuple(zip(numbers[::step], numbers[1::step], strict=True))
    except ValueError:
        ring = ()
    if len(ring) < 4:  # a closed triangle
        raise InputError(f"{title} has a cloud whose outline is not a ring of coordinates")
    return ring
