"""The commands that look at a scene's bands."""

from pathlib import Path
from typing import Annotated, Literal

import typer

import rsindep
from rsindep.cli.options import (
    Bandwidth,
    Field,
    Labels,
    LabelsCrs,
    LabelsEncoding,
    Running,
    SceneArguments,
    Seed,
    Showing,
    option,
)
from rsindep.cli.session import deliver, opened, print_json, session
from rsindep.cli.terminal import show
from rsindep.results import plain, with_facts


def info(source: SceneArguments, showing: Showing) -> None:
    """Show a scene's grid and bands as rsindep reads them."""
    with session(showing):
        from rsindep.report.scene_summary import summarise_scene

        about = rsindep.describe_scene(source.open(), **source.choice)
        print_json(plain(about)) if showing.json else show(summarise_scene(about))


Categorical = Annotated[
    str | None, option(help="Bands, or a field, whose numbers are class codes.", metavar="LIST")
]


def test(
    source: SceneArguments,
    running: Running,
    given: Annotated[
        str | None, option(help="Test only what goes beyond these bands.", metavar="LIST")
    ] = None,
    direct: Annotated[
        bool, option("--direct", help="Find the direct links: each pair given the other bands.")
    ] = False,
    categorical: Categorical = None,
    scales: Annotated[bool, option("--scales", help="Also show each octave of scale.")] = False,
    by: Annotated[
        str | None, option(help="Test within each class of a map or polygons.", metavar="LABELS")
    ] = None,
    points: Annotated[
        str | None, option(help="Test a field of these points against each band.", metavar="FILE")
    ] = None,
    field: Annotated[
        str | None, option(help="The field of --points or --by.", metavar="NAME")
    ] = None,
    labels_crs: LabelsCrs = None,
    labels_encoding: LabelsEncoding = None,
    joint: Annotated[bool, option("--joint", help="Also test all the bands at once.")] = False,
    estimator: Annotated[
        Literal["lattice", "exact"],
        option(
            help="lattice uses every pixel; exact is the paper's sum over pairs.", metavar="NAME"
        ),
    ] = "lattice",
    bandwidth: Bandwidth = None,
    alpha: Annotated[float, option(help="The rate of false alarms (0.05).", metavar="RATE")] = 0.05,
    seed: Seed = 0,
) -> None:
    """Test which bands depend on each other, and how strongly."""
    with opened(source, running, by, points) as scene:
        result = rsindep.independence_test(
            scene,
            given=given,
            direct=direct,
            categorical=categorical,
            scales=scales,
            by=by,
            points=points,
            field=field,
            labels_crs=labels_crs,
            labels_encoding=labels_encoding,
            joint=joint,
            estimator=estimator,
            bandwidth=bandwidth,
            alpha=alpha,
            seed=seed,
            **source.choice,
        )
        deliver(running, result)


def map_dependence(
    source: SceneArguments,
    running: Running,
    output: Annotated[Path, option("--output", "-o", help="The GeoTIFF to write.", metavar="FILE")],
    window: Annotated[
        int | None, option(help="Map the strength within squares of this side.", metavar="PIXELS")
    ] = None,
    categorical: Categorical = None,
    bandwidth: Bandwidth = None,
    seed: Seed = 0,
) -> None:
    """Map where two bands depend on each other. Repeat --bands A,B to sum several pairs."""
    if running.csv:
        raise typer.BadParameter("a map has no table for --csv")
    with opened(source, running, maps=[output]) as scene:
        from rsindep.scene.parsing import parse_scene

        pairs = [
            parse_scene(scene, {"bands": x, "index": source.index}).names
            for x in source.bands or ()
        ]
        ratio = rsindep.dependence_map(
            scene,
            *pairs,
            window=window,
            categorical=categorical,
            bandwidth=bandwidth,
            seed=seed,
            index=source.index,
        )
        rsindep.write_map(ratio, output, running.overwrite)
        deliver(running, with_facts(ratio, outputs={"map": str(output)}))


def select(
    source: SceneArguments,
    running: Running,
    k: Annotated[int, option("-k", help="How many bands to choose.", metavar="N", min=1)],
    labels: Labels = None,
    field: Field = None,
    labels_crs: LabelsCrs = None,
    labels_encoding: LabelsEncoding = None,
    seed: Seed = 0,
) -> None:
    """Choose the bands that keep the most signal or, with --labels, that classify best."""
    with opened(source, running, labels) as scene:
        result = rsindep.select_bands(
            scene,
            k,
            labels,
            field=field,
            labels_crs=labels_crs,
            labels_encoding=labels_encoding,
            seed=seed,
            **source.choice,
        )
        deliver(running, result)
