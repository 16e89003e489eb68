"""A STAC item as a product.

Bands of Sentinel-2, Landsat and HLS get the codes that they have in the original products, so one
model serves both. Other items' bands get the names that the item gives them.
"""

import re
from dataclasses import replace
from pathlib import Path

from rsindep.errors import InputError
from rsindep.phrases import list_names
from rsindep.scene.band import QUALITY
from rsindep.scene.masks import PRESETS
from rsindep.scene.products import hls, landsat, sentinel2
from rsindep.scene.products.description import CloudMask, Product, ProductBand
from rsindep.scene.products.metadata import Fields, members, parse_json
from rsindep.scene.products.stac_assets import Asset, raster_assets

_PICTURE_ROLES = {"thumbnail", "overview", "visual"}
_QUALITY_ROLES = {"metadata", "cloud", "cloud-shadow", "snow-ice", "saturation", "data-mask", "qa"}
_ANGLE_ROLES = {"azimuth", "incidence-angle", "local-incidence-angle", "sun-azimuth"}
# Scale and offset that the missions fix, for catalogues that do not repeat them.
_SENTINEL2_SCALING = 1e-4, -0.1
_LANDSAT_LEVEL_2_SCALING = 2.75e-5, -0.2
_SENTINEL2_CODE = re.compile(r"(?<![A-Z\d])(B\d\d|B8A|SCL|AOT|WVP)(?![A-Z\d])")


def read_stac(location: Path | str, title: str, content: bytes) -> Product | None:
    """The item in `content`, which was read from `location`. None for JSON of another kind."""
    item = members(parse_json(content, title))
    if item.get("type", "Feature") != "Feature" or not {"assets", "stac_version"} & set(item):
        return None
    properties = Fields(title, members(item.get("properties")).items())
    assets = raster_assets(item, location, title)
    bands = _mission_bands(assets, properties) or _other_bands(assets)
    _require_like_scaling(bands, title)

    local = {asset.path: asset for asset in assets if asset.is_local}
    absent = {path: asset.file_name for path, asset in local.items() if not Path(path).exists()}
    masks = [band for band in bands if _mask_preset(band.name)]
    has_mask = bool(masks) and masks[0].path not in absent
    present = tuple(band for band in bands if band.path not in absent)
    files = [location] if isinstance(location, Path) else []
    files += [Path(band.path) for band in present if band.path in local]
    missing = [absent[x.path] for x in bands if x.path in absent and not x.left_out_as]
    has_period = "datetime" not in properties and "start_datetime" in properties
    return Product(
        title=list_names([item.get("id") or title]),
        date=properties.date("start_datetime" if has_period else "datetime"),
        bands=present,
        mask=CloudMask((masks[0].name,), _mask_preset(masks[0].name)) if has_mask else None,
        files=tuple(dict.fromkeys(files)),
        missing_bands=tuple(dict.fromkeys(missing)),
        missing_mask=absent.get(masks[0].path, "") if masks else "",
    )


def _mask_preset(name: str) -> str | None:
    name = name.lower().removeprefix("ortho_")  # Planet's name for its asset
    return name if name in PRESETS else None


def _declared(asset: Asset, fields: Fields, name: str, index: int | None = 1) -> ProductBand:
    scale = fields.positive("scale") if "scale" in fields else None
    offset = fields.number("offset") if "offset" in fields else None
    # "nan" and "inf" are allowed here, and never count as values anyway.
    has_nodata = "nodata" in fields and fields.text("nodata").lstrip("-") not in ("nan", "inf")
    nodata = fields.number("nodata") if has_nodata else None
    common_name = list_names([fields.text("common_name")]) if "common_name" in fields else ""
    return ProductBand(name, asset.path, index, scale, offset, nodata, "", common_name)


def _mission_bands(assets: list[Asset], properties: Fields) -> list[ProductBand]:
    """Empty unless the item holds the reflectance bands of a known mission."""
    assets = [asset for asset in assets if len(asset.bands) == 1]
    mission = " ".join(properties.text(x) for x in ("platform", "constellation") if x in properties)
    is_sentinel2 = "sentinel-2" in mission.lower() or "s2:processing_baseline" in properties
    bands = []
    for asset in assets:
        if found := hls.BAND_FILE_NAME.fullmatch(asset.file_name):
            bands.append(hls.hls_band(found[1], found[2], asset.path))
        elif found := landsat.BAND_FILE_NAME.fullmatch(asset.file_name):
            bands.append(_landsat_band(asset, found[1], found[2]))
    bands.sort(key=lambda band: (bool(band.left_out_as), band.name.replace("B8A", "B08A")))
    if not bands and is_sentinel2:
        bands = _sentinel2_bands(assets, properties)
    return bands if any(not band.left_out_as for band in bands) else []


def _landsat_band(asset: Asset, identifier: str, code: str) -> ProductBand:
    band = _declared(asset, asset.bands[0], code)
    sensor = {"C": "OLI", "O": "OLI", "E": "ETM", "T": "TM", "M": "MSS"}[identifier[1]]
    number = re.fullmatch(r"(?:SR_)?B(\d)", code)
    common_name = landsat.REFLECTIVE_BANDS[sensor].get(int(number[1])) if number else None
    if not common_name:
        return replace(band, left_out_as=landsat.reason_to_leave_out(code))
    if not code.startswith("SR_"):
        # Catalogues give level 1 either no factors or those of radiance.
        raise InputError(
            f"{asset.bands[0].title} is Landsat level 1, whose reflectance only the MTL file "
            "gives; download the product and open that"
        )
    scale, offset = _LANDSAT_LEVEL_2_SCALING
    return replace(
        band,
        scale=band.scale or scale,
        offset=offset if band.offset is None else band.offset,
        nodata=landsat.NODATA if band.nodata is None else band.nodata,
        common_name=common_name,
    )


def _sentinel2_bands(assets: list[Asset], properties: Fields) -> list[ProductBand]:
    by_common_name = {name: code for code, (_, name) in sentinel2.SPECTRAL_BANDS.items()}
    copies: dict[str, list[Asset]] = {}
    for asset in assets:
        codes = _SENTINEL2_CODE.findall(f"{asset.file_name} {asset.key}".upper())
        is_mask = "MSK_" in asset.file_name  # masks of single bands carry those bands' codes
        code = by_common_name.get(asset.key) or (codes[-1] if codes else "")
        copies.setdefault("" if is_mask else code, []).append(asset)
    bands = []
    for code in sentinel2.SPECTRAL_BANDS | sentinel2.OTHER_LAYERS:
        if code not in copies:
            continue
        # Earth Search lists ESA's JP2 files, which the reader pays for, beside its own.
        native = f"{sentinel2.native_resolution(code)}m"
        asset = min(copies[code], key=lambda x: (x.key.endswith("jp2"), native not in x.file_name))
        band = _declared(asset, asset.bands[0], code)
        if code in sentinel2.OTHER_LAYERS:
            bands.append(replace(band, left_out_as=sentinel2.OTHER_LAYERS[code]))
        else:
            bands.append(
                replace(
                    band,
                    scale=band.scale or _SENTINEL2_SCALING[0],
                    offset=_sentinel2_offset(band, asset, properties),
                    nodata=band.nodata or 0.0,
                    common_name=sentinel2.SPECTRAL_BANDS[code][1],
                )
            )
    return bands


def _sentinel2_offset(band: ProductBand, asset: Asset, properties: Fields) -> float:
    # Earth Search subtracts the offset when it converts the files, yet still declares it.
    for flag in ("earthsearch:boa_offset_applied", "sentinel:boa_offset_applied"):
        if flag in properties:
            if properties.text(flag).lower() not in ("true", "false"):
                raise properties.unusable(flag, "true or false")
            if properties.text(flag).lower() == "true" and not asset.key.endswith("jp2"):
                return 0.0
    if band.offset is not None:
        return band.offset
    keys = ("s2:processing_baseline", "sentinel:processing_baseline", "processing:version")
    baseline = properties.number(next((key for key in keys if key in properties), keys[0]))
    if baseline < sentinel2.FIRST_BASELINE_WITH_OFFSET:
        return 0.0
    if band.scale is not None:
        raise InputError(
            f"{asset.bands[0].title} gives a scale but no offset, though baseline "
            f"{baseline:05.2f} has one; add the offset, -0.1 or 0, to the item"
        )
    return _SENTINEL2_SCALING[1]


def _other_bands(assets: list[Asset]) -> list[ProductBand]:
    # A picture made for display is the data only where there is nothing else.
    data = [x for x in assets if "data" in x.roles or not x.roles & _PICTURE_ROLES]
    bands: dict[str, ProductBand] = {}
    for asset in data or [x for x in assets if "visual" in x.roles]:
        is_mask = bool(_mask_preset(asset.key))
        for index, fields in enumerate(asset.bands[:1] if is_mask else asset.bands, 1):
            name = asset.key
            if len(asset.bands) > 1 and not is_mask:
                stated = next((fields.text(x) for x in ("name", "common_name") if x in fields), "")
                name = list_names([stated]) if stated else f"{asset.key}_{index}"
            name = f"{asset.key}_{name}_{index}" if name in bands else name
            band = _declared(asset, fields, name, index if asset.lists_bands or is_mask else None)
            bands[name] = replace(band, left_out_as=_reason_to_leave_out(asset, fields))
    return list(bands.values())


def _reason_to_leave_out(asset: Asset, fields: Fields) -> str:
    has_flags = "classification:bitfields" in fields
    if _mask_preset(asset.key) or has_flags or asset.roles & _QUALITY_ROLES:
        return QUALITY
    return "angle" if asset.roles & _ANGLE_ROLES else ""


def _require_like_scaling(bands: list[ProductBand], title: str) -> None:
    spectral = [band for band in bands if band.common_name and not band.left_out_as]
    unscaled = [band.name for band in spectral if band.scale is None]
    if unscaled and len(unscaled) < len(spectral):
        raise InputError(f"{title} gives a scale for some bands, but not {list_names(unscaled)}")
