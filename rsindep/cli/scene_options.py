"""The arguments and options that name a scene, and choose its bands and pixels."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rsindep.cli.options import option, parse_number

if TYPE_CHECKING:
    from rsindep.scene.options import SceneOptions
    from rsindep.scene.scene import Scene
    from rsindep.scene.series import Series


def _scene(help: str, metavar: str) -> Any:
    return option(panel="Scene", help=help, metavar=metavar)


@dataclass
class SceneArguments:
    scene: Annotated[
        list[str],
        typer.Argument(
            help="A product or rasters: tiles to join, bands to stack. NAME=PATH names a band.",
            metavar="SCENE",
        ),
    ]
    bands: Annotated[
        list[str] | None, _scene("Names, numbers, ranges, exclusions: 1-6,^B5.", "LIST")
    ] = None
    mask: Annotated[
        str | None,
        _scene(
            "A band or raster of pixels to drop (where not 0); none keeps a product's clouds.",
            "SOURCE",
        ),
    ] = None
    mask_values: Annotated[str | None, _scene("The mask's values to drop: 3,8,9.", "LIST")] = None
    mask_bits: Annotated[str | None, _scene("The mask's bits to drop: 1,3,4.", "LIST")] = None
    mask_preset: Annotated[
        str | None, _scene("scl, qa_pixel, fmask or udm2 (from the mask's name).", "NAME")
    ] = None
    aoi: Annotated[
        str | None, _scene("Polygons, or WEST,SOUTH,EAST,NORTH in the scene's CRS.", "AREA")
    ] = None
    nodata: Annotated[
        str | None, _scene("Replaces the files' nodata; none keeps every value.", "VALUE")
    ] = None
    scale: Annotated[str | None, _scene("Replaces the scale tags; one, or one a band.", "LIST")] = (
        None
    )
    offset: Annotated[
        str | None, _scene("Replaces the offset tags; one, or one a band.", "LIST")
    ] = None
    index: Annotated[
        list[str] | None, _scene("Add a normalised difference: ndvi=nir,red.", "NAME=A,B")
    ] = None

    def open(self) -> "Scene":
        """All the bands, with every option but the choice among them."""
        from rsindep.scene.parsing import parse_all_bands

        return parse_all_bands(self.scene, self.options())

    def open_for_model(self, is_series: bool) -> "Scene | Series":
        from rsindep.scene.series import parse_series

        return parse_series(self.scene, self.options()) if is_series else self.open()

    def options(self) -> "SceneOptions":
        from rsindep.scene.masks import Mask

        values = _numbers(self.mask_values, "--mask-values")
        bits = _numbers(self.mask_bits, "--mask-bits", int)
        if self.mask is None and (values or bits or self.mask_preset):
            raise typer.BadParameter("--mask-values, --mask-bits and --mask-preset need --mask")
        nodata = "nan" if self.nodata == "none" else self.nodata
        return {
            "mask": None if self.mask is None else Mask(self.mask, values, bits, self.mask_preset),
            "aoi": self.aoi,
            "nodata": None if nodata is None else parse_number(nodata, "--nodata"),
            "scale": _numbers(self.scale, "--scale") or None,
            "offset": _numbers(self.offset, "--offset") or None,
        }

    @property
    def choice(self) -> dict[str, Any]:
        return {"bands": ",".join(self.bands) if self.bands else None, "index": self.index}


def _numbers(text: str | None, flag: str, kind: type = float) -> list[Any]:
    return [parse_number(part, flag, kind) for part in text.split(",")] if text else []
