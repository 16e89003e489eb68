"""The options of the commands that learn from labels."""

import glob
import re
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from rsindep.cli.options import Field, LabelReading, Seed, option, parse_number
from rsindep.cli.scene_options import SceneArguments

if TYPE_CHECKING:
    from rsindep.scene.scene import Scene
    from rsindep.scene.series import Series


def _training(help: str, metavar: str = " ", *names: str) -> Any:
    return option(*names, panel="Training", help=help, metavar=metavar)


@dataclass
class LearningOptions:
    """What `train`, `classify` and `regress` share."""

    labels: Annotated[
        list[str] | None,
        option(
            panel="Labels",
            help="Polygons, points or a raster; once for each scene.",
            metavar="FILE",
        ),
    ] = None
    more_scenes: Annotated[
        list[str] | None,
        _training("A further scene; a quoted pattern gives several files.", "MORE", "--scene"),
    ] = None
    spatial: Annotated[
        Literal["auto", "off"],
        _training("auto chooses how neighbours count; off takes each pixel alone.", "auto|off"),
    ] = "auto"
    every: Annotated[
        str | None, _training("The scene is dates, to be taken at such steps: 16d, month.", "STEP")
    ] = None
    compare: Annotated[
        bool, _training("Score a random forest on the same folds.", " ", "--compare")
    ] = False

    def open_scenes(self, source: SceneArguments) -> "list[Scene | Series]":
        more = [replace(source, scene=_matching(pattern)) for pattern in self.more_scenes or ()]
        if len(self.labels or ()) not in (1, 1 + len(more)):
            raise typer.BadParameter("--labels can be given only once, or once for each scene")
        return [x.open_for_model(self.every is not None) for x in (source, *more)]

    def arguments(self, scenes: "list[Scene | Series]") -> dict[str, Any]:
        """With the scene and its labels, or a list of each, as the functions take them."""
        arguments = {"spatial": self.spatial, "every": self.every, "compare": self.compare}
        labels = self.labels or []
        if len(scenes) == 1:
            return arguments | {"scene": scenes[0], "labels": labels[0] if labels else None}
        labels = labels if labels[1:] else labels * len(scenes)
        return arguments | {"scene": scenes, "labels": labels}


@dataclass
class TrainingOptions(LabelReading):
    """Those of a classifier."""

    field: Field = None
    names: Annotated[
        str | None,
        option(panel="Labels", help="A field that names the codes in --field.", metavar="NAME"),
    ] = None
    kernel: Annotated[
        Literal["auto", "local", "class", "identity"],
        _training("auto tunes itself; local, class and identity are the published rules.", "NAME"),
    ] = "auto"
    priors: Annotated[str | None, _training("equal, or shares: forest=0.5,water=0.1.", "LIST")] = (
        None
    )
    loss: Annotated[
        list[str] | None, _training("The cost of one error; others cost 1.", "TRUE:MAPPED=COST")
    ] = None
    band_groups: Annotated[
        list[str] | None,
        _training("Bands whose density is a factor of its own.", "LIST", "--group"),
    ] = None
    colours: Annotated[
        str | None, _training("A colour file, or forest=#1b7837,water=blue.", "SOURCE")
    ] = None
    relevance: Annotated[
        bool, _training("Measure how much the model relies on each band.", " ", "--relevance")
    ] = False
    review: Annotated[
        Path | None, _training("Write the labels to a .gpkg, the least believable first.", "FILE")
    ] = None
    seed: Seed = 0

    def arguments(self) -> dict[str, Any]:
        """For `rsindep.train`."""
        arguments = asdict(self)
        if self.priors and self.priors != "equal":
            shares = _assignments(self.priors, "--priors")
            arguments["priors"] = {name: parse_number(x, "--priors") for name, x in shares}
        if self.loss:
            arguments["loss"] = _losses(",".join(self.loss))
        if self.colours and "=" in self.colours and not Path(self.colours).exists():
            arguments["colours"] = dict(_assignments(self.colours, "--colours"))
        return arguments


def _losses(text: str) -> dict[tuple[str, ...], float]:
    losses = {}
    for error, cost in _assignments(text, "--loss"):
        if error.count(":") != 1:
            raise typer.BadParameter(f"--loss takes TRUE:MAPPED=COST, not {error}={cost}")
        losses[tuple(error.split(":"))] = parse_number(cost, "--loss")
    return losses


def _matching(pattern: str) -> list[str]:
    """One option can name a scene of several files by a pattern, which the shell has left alone."""
    return [pattern] if Path(pattern).exists() else sorted(glob.glob(pattern)) or [pattern]  # noqa: PTH207


def _assignments(text: str, flag: str) -> list[tuple[str, str]]:
    """Split `a=1,b=2`. A class's name may hold commas."""
    value = r"\d+, *\d+, *\d+|[^,=]+?"  # red, green and blue are one value
    found = re.findall(rf"\s*([^=]+?)\s*=\s*({value})\s*(?:,|$)", text)
    if len(found) != text.count("=") or (text and not re.search(rf"=\s*({value}),?\s*$", text)):
        raise typer.BadParameter(f"{flag} takes NAME=VALUE, separated by commas, not {text!r}")
    return found
