"""The commands that make maps without labels."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import typer

import rsindep
from rsindep.cli.options import AllowUnlike, Output, Running, Seed, option
from rsindep.cli.scene_options import SceneArguments
from rsindep.cli.session import check_paths, deliver, opened, session


@dataclass
class Dates(SceneArguments):
    scene: Annotated[
        list[str],
        typer.Argument(
            help="Two products, rasters or class maps. Join a date's band files with commas.",
            metavar="BEFORE AFTER",
        ),
    ]


def change(
    dates: Dates,
    output: Output,
    running: Running,
    model: Annotated[
        Path | None, option(help="Classify both dates, for a from-to map.", metavar="FILE")
    ] = None,
    after_bands: Annotated[
        str | None, option(help="The later date's bands, in place of --bands.", metavar="LIST")
    ] = None,
    after_mask: Annotated[
        str | None, option(help="The later date's mask, in place of --mask.", metavar="SOURCE")
    ] = None,
    classes: Annotated[
        bool | None, option("--classes/--no-classes", help="Whether the dates are class maps.")
    ] = None,
    allow_unlike: AllowUnlike = False,
    seed: Seed = 0,
) -> None:
    """Map what has changed between two dates, even of two sensors or two class maps."""
    if len(dates.scene) != 2:
        raise typer.BadParameter("give two dates; join the band files of one date with commas")
    before, after = map(_files_of_date, dates.scene)
    later = replace(dates, mask=after_mask or dates.mask)
    later.bands = [after_bands] if after_bands else dates.bands
    with session(running):
        inputs = [*before, *after, dates.mask, after_mask, dates.aoi, model]
        check_paths(running, inputs, [output])
        result = rsindep.detect_change_to_file(
            before,
            after,
            output,
            after_options=later.options() | {"bands": later.choice["bands"]},
            model=model,
            classes=classes,
            allow_unlike=allow_unlike,
            seed=seed,
            overwrite=running.overwrite,
            **dates.options(),
            **dates.choice,
        )
        deliver(running, result)


def _files_of_date(text: str) -> list[str]:
    return [text] if os.path.exists(text) or "://" in text else text.split(",")


def cluster(
    source: SceneArguments,
    k: Annotated[int, option("-k", help="The number of clusters.", metavar="N")],
    output: Output,
    running: Running,
    no_context: Annotated[
        bool, option("--no-context", help="Decide each pixel without its neighbours.")
    ] = False,
    seed: Seed = 0,
) -> None:
    """Write a map of clusters, without labels."""
    with opened(source, running, maps=[output]) as scene:
        result = rsindep.cluster_to_file(
            scene,
            k,
            output,
            context=not no_context,
            seed=seed,
            overwrite=running.overwrite,
            **source.choice,
        )
        deliver(running, result)
