"""Options that several commands share, defined once as groups."""

import glob
import inspect
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, is_dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer.core import TyperCommand

if TYPE_CHECKING:
    from rsindep.scene.options import SceneOptions
    from rsindep.scene.scene import Scene
    from rsindep.scene.series import Series


def _option(
    *names: str, panel: str | None, help: str, metavar: str | None = None, **more: Any
) -> Any:
    return typer.Option(
        *names, help=help, metavar=metavar or " ", rich_help_panel=panel, show_default=False, **more
    )


def option(*names: str, help: str, metavar: str | None = None, **more: Any) -> Any:
    return _option(*names, panel=None, help=help, metavar=metavar, **more)


def _scene(help: str, metavar: str) -> Any:
    return _option(panel="Scene", help=help, metavar=metavar)


def _model(help: str, metavar: str | None = None) -> Any:
    return _option(panel="Training", help=help, metavar=metavar)


def _output(*names: str, help: str, metavar: str | None = None) -> Any:
    return _option(*names, panel="Output", help=help, metavar=metavar)


Seed = Annotated[int, option(help="Seed of every random choice (0).", metavar="N", min=0)]
Labels = Annotated[str | None, option(help="Polygons, points or a label raster.", metavar="FILE")]
Field = Annotated[str | None, option(help="The labels' field with the class.", metavar="NAME")]
LabelsCrs = Annotated[str | None, option(help="Replaces the labels' own CRS.", metavar="CRS")]
LabelsEncoding = Annotated[
    str | None, option(help="The labels' text encoding (UTF-8).", metavar="NAME")
]
Bandwidth = Annotated[
    float | None,
    option(help="The kernel's half-width in standard deviations (cross-validated).", metavar="C"),
]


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
    nodata: Annotated[str | None, _scene("Replaces the files' nodata; none for none.", "VALUE")] = (
        None
    )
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

    def open_for_model(self, is_series: bool, more: Sequence[str] = ()) -> "list[Scene | Series]":
        """The same for a model that may take a series, and then each of `more` such scenes."""
        from rsindep.scene.parsing import parse_all_bands
        from rsindep.scene.series import parse_series

        parse = parse_series if is_series else parse_all_bands
        return [parse(files, self.options()) for files in (self.scene, *map(_matching, more))]

    def options(self) -> "SceneOptions":
        from rsindep.scene.masks import Mask

        details = (
            _numbers(self.mask_values, "--mask-values"),
            _numbers(self.mask_bits, "--mask-bits", int),
        )
        if self.mask is None and (any(details) or self.mask_preset):
            raise typer.BadParameter("--mask-values, --mask-bits and --mask-preset need --mask")
        return {
            "mask": None if self.mask is None else Mask(self.mask, *details, self.mask_preset),
            "aoi": self.aoi,
            "nodata": None
            if self.nodata is None
            else _number(self.nodata.replace("none", "nan"), "--nodata"),
            "scale": _numbers(self.scale, "--scale") or None,
            "offset": _numbers(self.offset, "--offset") or None,
        }

    @property
    def choice(self) -> dict[str, Any]:
        return {"bands": ",".join(self.bands) if self.bands else None, "index": self.index}


@dataclass
class LearningOptions:
    """What `train`, `classify` and `regress` share."""

    labels: Annotated[
        list[str] | None, _model("Polygons, points or a raster; once for each scene.", "FILE")
    ] = None
    more_scenes: Annotated[
        list[str] | None,
        _option(
            "--scene",
            panel="Training",
            help="A further scene to learn from; a quoted pattern gives several files.",
            metavar="MORE",
        ),
    ] = None
    spatial: Annotated[
        Literal["auto", "off"],
        _model("auto chooses how neighbours count; off takes each pixel alone.", "auto|off"),
    ] = "auto"
    every: Annotated[
        str | None, _model("The scene is dates, to be taken at such steps: 16d, month.", "STEP")
    ] = None
    compare: Annotated[
        bool,
        _option("--compare", panel="Training", help="Score a random forest on the same folds."),
    ] = False

    def data(self, source: SceneArguments) -> tuple[list[Any], Any, Any]:
        """The opened scenes, and then the scene and the labels as the functions take them."""
        labels, more = self.labels or [], self.more_scenes or []
        if len(labels) not in (1, 1 + len(more)):
            raise typer.BadParameter("--labels can be given only once, or once for each scene")
        scenes = source.open_for_model(self.every is not None, more)
        if not more:
            return scenes, scenes[0], labels[0]
        return scenes, scenes, labels if labels[1:] else labels * len(scenes)

    def arguments(self) -> dict[str, Any]:
        return {"spatial": self.spatial, "every": self.every, "compare": self.compare}


@dataclass
class TrainingOptions:
    field: Annotated[str | None, _model("The labels' field with the class.", "NAME")] = None
    names: Annotated[str | None, _model("A field that names the codes in --field.", "NAME")] = None
    labels_crs: Annotated[str | None, _model("Replaces the labels' own CRS.", "CRS")] = None
    labels_encoding: Annotated[str | None, _model("The labels' text encoding (UTF-8).", "NAME")] = (
        None
    )
    kernel: Annotated[
        Literal["auto", "local", "class", "identity"],
        _model("auto tunes itself; local, class and identity are the published rules.", "NAME"),
    ] = "auto"
    priors: Annotated[str | None, _model("equal, or shares: forest=0.5,water=0.1.", "LIST")] = None
    loss: Annotated[
        list[str] | None, _model("The cost of one error; others cost 1.", "TRUE:MAPPED=COST")
    ] = None
    group: Annotated[
        list[str] | None, _model("Bands whose density is a factor of its own.", "LIST")
    ] = None
    colours: Annotated[
        str | None, _model("A colour file, or forest=#1b7837,water=blue.", "SOURCE")
    ] = None
    relevance: Annotated[
        bool,
        _option(
            "--relevance", panel="Training", help="Measure how much the model relies on each band."
        ),
    ] = False
    review: Annotated[
        Path | None, _model("Write the labels to a .gpkg, the least believable first.", "FILE")
    ] = None
    seed: Annotated[
        int, _option(panel="Training", help="Seed of every random choice (0).", metavar="N", min=0)
    ] = 0

    def arguments(self) -> dict[str, Any]:
        """For `rsindep.train`."""
        priors: Any = self.priors
        if priors and priors != "equal":
            priors = {name: _number(x, "--priors") for name, x in _assignments(priors, "--priors")}
        loss = {}
        for error, cost in _assignments(",".join(self.loss or ()), "--loss"):
            if error.count(":") != 1:
                raise typer.BadParameter(f"--loss takes TRUE:MAPPED=COST, not {error}={cost}")
            loss[tuple(error.split(":"))] = _number(cost, "--loss")
        colours: Any = self.colours
        if colours and "=" in colours and not Path(colours).exists():
            colours = dict(_assignments(colours, "--colours"))
        same = {
            name: getattr(self, name)
            for name in (
                "field",
                "labels_crs",
                "labels_encoding",
                "names",
                "review",
                "kernel",
                "relevance",
                "seed",
            )
        }
        return same | {
            "priors": priors,
            "loss": loss or None,
            "band_groups": self.group,
            "colours": colours,
        }


@dataclass
class Showing:
    json: Annotated[bool, _output("--json", help="Print JSON.")] = False
    quiet: Annotated[bool, _output("--quiet", "-q", help="No progress or notices.")] = False
    verbose: Annotated[
        bool, _output("--verbose", "-v", help="Show each step's time, and tracebacks.")
    ] = False


@dataclass
class Running(Showing):
    overwrite: Annotated[bool, _output("--overwrite", help="Replace outputs that exist.")] = False
    report: Annotated[
        Path | None, _output(help="Write a self-contained HTML page.", metavar="FILE")
    ] = None
    csv: Annotated[
        Path | None, _output(help="Write the main table; - for stdout.", metavar="FILE")
    ] = None
    workers: Annotated[
        int | None,
        _option(panel="Computing", help="Local threads (one a core).", metavar="N", min=1),
    ] = None
    scheduler: Annotated[
        str | None, _option(panel="Computing", help="Run on this dask cluster.", metavar="ADDRESS")
    ] = None


class StrictCommand(TyperCommand):
    """Refuses a repeated option that takes one value, where typer would drop all but the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        for given, count in Counter(self.make_parser(ctx).parse_args(list(args))[2]).items():
            if count > 1 and not given.multiple and not getattr(given, "is_flag", False):
                raise typer.BadParameter(f"{given.opts[0]} can be given only once", ctx)
        return super().parse_args(ctx, args)


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show typer the fields of each dataclass parameter, and hand the command the dataclass."""
    groups: dict[str, Any] = {}
    parameters: list[inspect.Parameter] = []
    for parameter in inspect.signature(command).parameters.values():
        if is_dataclass(parameter.annotation):
            groups[parameter.name] = parameter.annotation
            parameters += inspect.signature(groups[parameter.name]).parameters.values()
        else:
            parameters.append(parameter)

    @wraps(command)
    def call(**given: Any) -> None:
        built = {
            name: group(**{field.name: given.pop(field.name) for field in fields(group)})
            for name, group in groups.items()
        }
        command(**built, **given)

    flat = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
    call.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    call.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return call


def _matching(pattern: str) -> list[str]:
    """One option can name a scene of several files by a pattern, which the shell has left alone."""
    return [pattern] if Path(pattern).exists() else sorted(glob.glob(pattern)) or [pattern]  # noqa: PTH207


def _numbers(text: str | None, name: str, kind: type = float) -> list[Any]:
    return [_number(part, name, kind) for part in text.split(",")] if text else []


def _number(text: str, name: str, kind: type = float) -> Any:
    try:
        return kind(text)
    except ValueError:
        raise typer.BadParameter(f"{name} takes numbers, not {text!r}") from None


def _assignments(text: str, name: str) -> list[tuple[str, str]]:
    """Split `a=1,b=2`. A class's name may hold commas."""
    value = r"\d+, *\d+, *\d+|[^,=]+?"  # red, green and blue are one value
    found = re.findall(rf"\s*([^=]+?)\s*=\s*({value})\s*(?:,|$)", text)
    if len(found) != text.count("=") or (text and not re.search(rf"=\s*({value}),?\s*$", text)):
        raise typer.BadParameter(f"{name} takes NAME=VALUE, separated by commas, not {text!r}")
    return found
