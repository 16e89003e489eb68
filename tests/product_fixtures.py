"""Small products in the layouts of their makers, from given reflectances, at any size."""

import json
import math
from pathlib import Path

import numpy as np
import rasterio
import rasterio.shutil
from affine import Affine

CRS, WEST, NORTH = "EPSG:32633", 499980, 5200020
DATE = "2023-08-13"
SENTINEL2_METRES = {
    "B01": 60, "B02": 10, "B03": 10, "B04": 10, "B05": 20, "B06": 20, "B07": 20,
    "B08": 10, "B8A": 20, "B09": 60, "B10": 60, "B11": 20, "B12": 20,
}  # fmt: skip
CLEAR_SCL, CLOUD_SCL = 4, 9
CLEAR_QA_PIXEL, CLOUD_QA_PIXEL = 21824, 22280
SUN_ELEVATION = 30.0


def reflectances(codes, shape=(36, 48), seed=0):
    """Noise in steps of 0.0001, which Sentinel-2 stores exactly."""
    rng = np.random.default_rng(seed)
    return {code: rng.integers(200, 6000, shape) / 10000 for code in codes}


def write_raster(path, values, metres, nodata=None):
    """A GeoTIFF, or a lossless JP2 in ESA's tiles of 1,024 pixels."""
    values = values[None] if values.ndim == 2 else values
    count, height, width = values.shape
    path.parent.mkdir(parents=True, exist_ok=True)
    grid = Affine(metres, 0, WEST, 0, -metres, NORTH)
    is_jp2 = path.suffix == ".jp2"
    name, driver = ("", "MEM") if is_jp2 else (path, "GTiff")
    with rasterio.open(
        name, "w", driver, width, height, count, CRS, grid, values.dtype, nodata
    ) as file:
        file.write(values)
        if is_jp2:
            rasterio.shutil.copy(file, path, driver="JP2OpenJPEG", reversible="YES", quality=100)
    return path


def stored(reflectance, scale, offset):
    """NaN becomes 0, which is nodata."""
    numbers = np.clip(np.rint((reflectance - offset) / scale), 1, 65535)
    return np.nan_to_num(numbers).astype("uint16")


def _tag(name, content="", attributes=""):
    return f"<{name}{' ' if attributes else ''}{attributes}>{content}</{name}>\n"


def write_safe(folder, reflectance, baseline="05.09", level="2A", cloud=None, copies=False):
    """A SAFE folder in `folder`.

    `reflectance` maps codes to arrays at 10 m whose sides are multiples of 6, or is a function from
    code to array, so that a full tile needs one band in memory. Coarser bands take every second or
    sixth pixel, and bands not given repeat the first. `cloud` is true at cloudy 10 m pixels. With
    `copies`, an L2A also has its bands at the coarser resolutions, as ESA's has.
    """
    values_of = reflectance
    if not callable(reflectance):
        first = next(iter(reflectance.values()))
        values_of = lambda code: reflectance.get(code, first)  # noqa: E731
    name = f"S2B_MSIL{level}_20230813T095559_N{baseline.replace('.', '')}_R122_T33TWM_20230813T1305"
    safe = Path(folder) / f"{name}36.SAFE"
    granule = f"GRANULE/L{level}_T33TWM_A033610_20230813T100712"
    has_offset = float(baseline) >= 4
    shape = values_of("B02").shape
    cloud = np.zeros(shape, bool) if cloud is None else cloud
    images = []

    def add(code, values, metres):
        stem = f"T33TWM_20230813T095559_{code}"
        image = f"{granule}/IMG_DATA/" + (f"R{metres}m/{stem}_{metres}m" if level == "2A" else stem)
        write_raster(safe / f"{image}.jp2", values[:: metres // 10, :: metres // 10], metres)
        images.append(image)

    for code, native in SENTINEL2_METRES.items():
        if level == "2A" and code == "B10":
            continue
        values = stored(values_of(code), 1e-4, -0.1 if has_offset else 0)
        coarser = [x for x in (20, 60) if x > native and copies and level == "2A" and code != "B08"]
        for metres in [native, *coarser]:
            add(code, values, metres)
    if level == "2A":
        add("SCL", np.where(cloud, np.uint8(CLOUD_SCL), np.uint8(CLEAR_SCL)), 20)
        add("AOT", np.full(shape, 120, "uint16"), 20)
        add("WVP", np.full(shape, 1800, "uint16"), 20)
    elif has_offset:
        classes = np.zeros((3, shape[0] // 6, shape[1] // 6), "uint8")
        classes[0] = cloud[::6, ::6]
        write_raster(safe / granule / "QI_DATA/MSK_CLASSI_B00.jp2", classes, 60)
    else:
        (safe / granule / "QI_DATA").mkdir()
        (safe / granule / "QI_DATA/MSK_CLOUDS_B00.gml").write_text(_cloud_gml(cloud[::6, ::6]))
    (safe / f"MTD_MSIL{level}.xml").write_text(_safe_metadata(level, baseline, images))
    return safe


def _safe_metadata(level, baseline, images):
    files = "".join(_tag("IMAGE_FILE", image) for image in images)
    info = (
        _tag("PRODUCT_START_TIME", f"{DATE}T09:55:59.024Z")
        + _tag("PRODUCT_TYPE", f"S2MSI{level}")
        + _tag("PROCESSING_BASELINE", baseline)
        + _tag("Product_Organisation", _tag("Granule_List", _tag("Granule", f"\n{files}")))
    )
    image = "".join(
        _tag("Special_Values", _tag("SPECIAL_VALUE_TEXT", x) + _tag("SPECIAL_VALUE_INDEX", value))
        for x, value in (("NODATA", 0), ("SATURATED", 65535))
    )
    divisors = {"BOA_": 10000, "AOT_": 1000.0, "WVP_": 1000.0} if level == "2A" else {"": 10000}
    image += "".join(_tag(f"{x}QUANTIFICATION_VALUE", value) for x, value in divisors.items())
    if float(baseline) >= 4:
        tag = "BOA_ADD_OFFSET" if level == "2A" else "RADIO_ADD_OFFSET"
        image += "".join(_tag(tag, -1000, f'band_id="{number}"') for number in range(13))
    general = _tag("Product_Info", f"\n{info}") + _tag("Product_Image_Characteristics", image)
    root = f"n1:Level-{level}_User_Product"
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + _tag(
        root, _tag("n1:General_Info", general), 'xmlns:n1="urn:example:user-product"'
    )


def _cloud_gml(cloud):
    """A square for each cloudy pixel of 60 m."""
    features = ""
    for row, col in np.argwhere(cloud):
        corners = [(col, row), (col + 1, row), (col + 1, row + 1), (col, row + 1), (col, row)]
        positions = " ".join(f"{WEST + 60 * x} {NORTH - 60 * y}" for x, y in corners)
        ring = _tag("gml:LinearRing", _tag("gml:posList", positions, 'srsDimension="2"'))
        features += _tag("eop:MaskFeature", _tag("gml:Polygon", _tag("gml:exterior", ring)))
    spaces = 'xmlns:eop="http://www.opengis.net/eop/2.0" xmlns:gml="http://www.opengis.net/gml/3.2"'
    return _tag("eop:Mask", _tag("eop:maskMembers", features), spaces)


def write_landsat(folder, reflectance, satellite=8, level=2, cloud=None, forms=("txt",)):
    """A Collection 2 folder in `folder`. `reflectance` maps band numbers to arrays at 30 m."""
    letter, sensor = {4: ("T", "TM"), 5: ("T", "TM"), 7: ("E", "ETM")}.get(
        satellite, ("C", "OLI_TIRS")
    )
    processing = "L2SP" if level == 2 else "L1TP"
    name = f"L{letter}0{satellite}_{processing}_190027_20230813_20230819_02_T1"
    folder = Path(folder) / name
    first = next(iter(reflectance.values()))
    numbers = [1, 2, 3, 4, 5, 7] if satellite < 8 else [1, 2, 3, 4, 5, 6, 7]
    if level == 1:
        numbers += {7: [8], 8: [8, 9], 9: [8, 9]}.get(satellite, [])
    thermal = "10" if satellite >= 8 else "6_VCID_1" if (satellite, level) == (7, 1) else "6"
    contents = {"LANDSAT_PRODUCT_ID": name, "PROCESSING_LEVEL": processing}

    def add(key, code, values, nodata=None):
        contents[f"FILE_NAME_{key}"] = f"{name}_{code}.TIF"
        write_raster(folder / f"{name}_{code}.TIF", values, 30, nodata)

    def factors(quantity, bands, scale, offset):
        pairs = (("MULT", scale), ("ADD", offset))
        return {f"{quantity}_{x}_BAND_{band}": value for x, value in pairs for band in bands}

    sun = math.sin(math.radians(SUN_ELEVATION))
    scaling = (2.75e-5, -0.2) if level == 2 else (2e-5 / sun, -0.1 / sun)
    for number in numbers:
        values = stored(reflectance.get(number, first), *scaling)
        add(f"BAND_{number}", f"{'SR_' if level == 2 else ''}B{number}", values, 0)
    heat = np.full(first.shape, 44000, "uint16")
    if level == 2:
        add(f"BAND_ST_B{thermal}", f"ST_B{thermal}", heat, 0)
        add("CLOUD_DISTANCE", "ST_CDIST", np.full(first.shape, 300, "int16"), -9999)
    else:
        add(f"BAND_{thermal}", f"B{thermal}", heat, 0)
        add("ANGLE_SOLAR_ZENITH_BAND_4", "SZA", np.full(first.shape, 6000, "int16"))
    cloud = np.zeros(first.shape, bool) if cloud is None else cloud
    quality = np.where(cloud, CLOUD_QA_PIXEL, CLEAR_QA_PIXEL).astype("uint16")
    add("QUALITY_L1_PIXEL", "QA_PIXEL", quality)

    image = {"SENSOR_ID": sensor, "DATE_ACQUIRED": DATE, "SUN_ELEVATION": SUN_ELEVATION}
    groups = {"PRODUCT_CONTENTS": contents, "IMAGE_ATTRIBUTES": image}
    if level == 2:
        groups["LEVEL2_SURFACE_REFLECTANCE_PARAMETERS"] = factors("REFLECTANCE", numbers, *scaling)
        groups["LEVEL2_SURFACE_TEMPERATURE_PARAMETERS"] = factors(
            "TEMPERATURE", [f"ST_B{thermal}"], 0.00341802, 149.0
        )
    # A level 2 product has these too, under the same names as its own.
    groups["LEVEL1_RADIOMETRIC_RESCALING"] = factors("REFLECTANCE", numbers, 2e-5, -0.1) | factors(
        "RADIANCE", [*numbers, thermal], 3.342e-4, 0.1
    )
    for form in forms:
        (folder / f"{name}_MTL.{form}").write_text(_mtl(groups, form))
    return folder


def _mtl(groups, form):
    root = "LANDSAT_METADATA_FILE"
    if form == "json":
        texts = {name: {k: str(v) for k, v in group.items()} for name, group in groups.items()}
        return json.dumps({root: texts}, indent=1)
    if form == "xml":
        inner = {name: "".join(_tag(*x) for x in group.items()) for name, group in groups.items()}
        return _tag(root, "".join(_tag(name, f"\n{text}") for name, text in inner.items()))
    lines = [f"GROUP = {root}"]
    for name, group in groups.items():
        values = [f"    {key} = {json.dumps(value)}" for key, value in group.items()]
        lines += [f"  GROUP = {name}", *values, f"  END_GROUP = {name}"]
    return "\n".join([*lines, f"END_GROUP = {root}", "END", ""])


def write_stac_item(folder, reflectance, version="1.0.0", offset_applied=False, cloud=None):
    """A Sentinel-2 L2A item in Earth Search's manner, with its files. Returns the JSON's path."""
    folder = Path(folder) / "S2B_33TWM_20230813_0_L2A"
    keys = {"B02": "blue", "B03": "green", "B04": "red", "B08": "nir", "B11": "swir16"}
    assets = {}
    for code, values in reflectance.items():
        step = SENTINEL2_METRES[code] // 10
        numbers = stored(values[::step, ::step], 1e-4, 0 if offset_applied else -0.1)
        write_raster(folder / f"{code}.tif", numbers, 10 * step, 0)
        if version == "1.0.0":
            bands = {"raster:bands": [{"nodata": 0, "scale": 0.0001, "offset": -0.1}]}
        else:
            bands = {"bands": [{"name": code}], "raster:scale": 0.0001, "raster:offset": -0.1}
        assets[keys.get(code, code)] = {"href": f"./{code}.tif", "roles": ["data"], **bands}
    cloud = np.zeros(values.shape, bool) if cloud is None else cloud
    classes = np.where(cloud[::2, ::2], CLOUD_SCL, CLEAR_SCL).astype("uint8")
    write_raster(folder / "SCL.tif", classes, 20, 0)
    assets["scl"] = {"href": "./SCL.tif", "roles": ["data"]}
    assets["thumbnail"] = {"href": "./preview.jpg", "roles": ["thumbnail"]}
    properties = {
        "datetime": f"{DATE}T10:07:53Z",
        "platform": "sentinel-2b",
        "s2:processing_baseline": "05.09",
        "earthsearch:boa_offset_applied": offset_applied,
    }
    item = {"type": "Feature", "stac_version": version, "id": folder.name}
    path = folder / f"{folder.name}.json"
    path.write_text(json.dumps(item | {"properties": properties, "assets": assets}, indent=1))
    return path
