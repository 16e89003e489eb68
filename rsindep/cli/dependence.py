"""The commands that look at a scene's bands."""

from dataclasses import asdict, dataclass
from typing import Annotated, Literal

import typer

import rsindep
from rsindep.cli.options import Field, LabelReading, Output, Running, Seed, Showing, option
from rsindep.cli.scene_options import SceneArguments
from rsindep.cli.session import deliver, opened, print_json, session
from rsindep.cli.terminal import show
from rsindep.results import plain, with_facts

Categorical = Annotated[
    str | None, option(help="Bands, or a field, whose numbers are class codes.", metavar="LIST")
]
Bandwidth = Annotated[
    float | None,
    option(help="The kernel's half-width in standard deviations (cross-validated).", metavar="C"),
]


def info(source: SceneArguments, showing: Showing) -> None:
    """Show a scene's grid and bands as rsindep reads them."""
    with session(showing):
        from rsindep.report.scene_summary import summarise_scene

        about = rsindep.describe_scene(source.open(), **source.choice)
        if showing.json:
            print_json(plain(about))
        else:
            show(summarise_scene(about))


@dataclass
class DependenceOptions(LabelReading):
    given: Annotated[
        str | None, option(help="Test only what goes beyond these bands.", metavar="LIST")
    ] = None
    direct: Annotated[
        bool, option("--direct", help="Find the direct links: each pair given the other bands.")
    ] = False
    categorical: Categorical = None
    scales: Annotated[bool, option("--scales", help="Also test at each scale.")] = False
    by: Annotated[
        str | None, option(help="Test within each class of a map or polygons.", metavar="LABELS")
    ] = None
    points: Annotated[
        str | None, option(help="Test a field of these points against each band.", metavar="FILE")
    ] = None
    field: Annotated[
        str | None, option(panel="Labels", help="The field of --points or --by.", metavar="NAME")
    ] = None
    joint: Annotated[bool, option("--joint", help="Also test all the bands at once.")] = False
    estimator: Annotated[
        Literal["lattice", "exact"],
        option(help="lattice uses every pixel; exact is the paper's sums.", metavar="NAME"),
    ] = "lattice"
    bandwidth: Bandwidth = None
    alpha: Annotated[float, option(help="The rate of false alarms (0.05).", metavar="RATE")] = 0.05
    seed: Seed = 0


def test(source: SceneArguments, running: Running, options: DependenceOptions) -> None:
    """Test which bands depend on each other, and how strongly."""
    with opened(source, running, options.by, options.points) as scene:
        result = rsindep.independence_test(scene, **asdict(options), **source.choice)
        deliver(running, result)


def map_dependence(
    source: SceneArguments,
    running: Running,
    output: Output,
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


@dataclass
class SelectionOptions(LabelReading):
    labels: Annotated[
        str | None, option(panel="Labels", help="Polygons, points or a raster.", metavar="FILE")
    ] = None
    field: Field = None
    seed: Seed = 0


def select(
    source: SceneArguments,
    running: Running,
    k: Annotated[int, option("-k", help="How many bands to choose.", metavar="N", min=1)],
    options: SelectionOptions,
) -> None:
    """Choose the bands that keep the most signal or, with --labels, that classify best."""
    with opened(source, running, options.labels) as scene:
        result = rsindep.select_bands(scene, k, **asdict(options), **source.choice)
        deliver(running, result)
