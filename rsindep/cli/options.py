"""Options that several commands share. A dataclass is a group of them: see `main.py`."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer


def option(
    *names: str, help: str, metavar: str = " ", panel: str | None = None, **more: Any
) -> Any:
    """The help states any default in words. A blank `metavar` hides typer's name of the type."""
    return typer.Option(
        *names, help=help, metavar=metavar, rich_help_panel=panel, show_default=False, **more
    )


Output = Annotated[Path, option("--output", "-o", help="The file to write.", metavar="FILE")]
Seed = Annotated[int, option(help="Seed of every random choice (0).", metavar="N", min=0)]
AllowUnlike = Annotated[
    bool, option("--allow-unlike", help="Go on even if the scene is unlike the training scene.")
]

_labels = partial(option, panel="Labels")
_output = partial(option, panel="Output")
_computing = partial(option, panel="Computing")

Field = Annotated[str | None, _labels(help="The labels' field with the class.", metavar="NAME")]


@dataclass
class LabelReading:
    """The fields, also those of a subclass, are a function's arguments of the same names."""

    labels_crs: Annotated[str | None, _labels(help="Replaces their own CRS.", metavar="CRS")] = None
    labels_encoding: Annotated[
        str | None, _labels(help="Their text encoding (UTF-8).", metavar="NAME")
    ] = None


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
        _computing(help="Local threads (one a core).", metavar="N", min=1),
    ] = None
    scheduler: Annotated[
        str | None, _computing(help="Run on this dask cluster.", metavar="ADDRESS")
    ] = None

    @property
    def prints_csv(self) -> bool:
        return str(self.csv) == "-"


def parse_number(text: str, flag: str, kind: type = float) -> Any:
    try:
        return kind(text)
    except ValueError:
        raise typer.BadParameter(f"{flag} takes numbers, not {text!r}") from None
