"""The commands that finish a class map: tidy it, draw a sample on it, and assess it."""

from dataclasses import asdict, dataclass
from typing import Annotated

import typer

import rsindep
from rsindep.cli.options import Field, LabelReading, Output, Running, Seed, option
from rsindep.cli.session import check_paths, deliver, session

MapArgument = Annotated[str, typer.Argument(help="Any class map.", metavar="MAP")]
Nodata = Annotated[float | None, option(help="Replaces the map's nodata.", metavar="VALUE")]


def tidy(
    class_map: MapArgument,
    min_area: Annotated[
        str, option(help="The smallest patch to keep: 0.5ha, 5000m2 or 12px.", metavar="AREA")
    ],
    output: Output,
    running: Running,
    nodata: Nodata = None,
) -> None:
    """Merge a class map's small patches, as a raster (.tif) or as polygons (.gpkg)."""
    with session(running):
        check_paths(running, [class_map], others=[output])
        result = rsindep.tidy_to_file(
            class_map, min_area, output, nodata=nodata, overwrite=running.overwrite
        )
        deliver(running, result)


@dataclass
class PointOptions:
    size: Annotated[int | None, option(help="The number of points.", metavar="N")] = None
    margin: Annotated[
        float | None,
        option(help="Or the wanted margin of the overall accuracy (0.05).", metavar="SHARE"),
    ] = None
    expected_accuracy: Annotated[
        float | None, option(help="A guess at the map's accuracy (0.7).", metavar="SHARE")
    ] = None
    min_per_class: Annotated[
        int | None, option(help="The fewest points for a class (50).", metavar="N")
    ] = None
    nodata: Nodata = None
    seed: Seed = 0


def sample(class_map: MapArgument, output: Output, running: Running, options: PointOptions) -> None:
    """Draw a stratified random sample of a class map, to label in QGIS and then assess."""
    with session(running):
        check_paths(running, [class_map], others=[output])
        result = rsindep.draw_sample_to_file(
            class_map, output, overwrite=running.overwrite, **asdict(options)
        )
        deliver(running, result)


@dataclass
class ReferenceOptions(LabelReading):
    field: Field = None
    probability_sample: Annotated[
        bool,
        option("--probability-sample", help="The points are a random sample: also estimate areas."),
    ] = False
    strata: Annotated[
        str | None, option(help="The class map that the points were drawn on.", metavar="MAP")
    ] = None
    nodata: Nodata = None


def assess(
    class_map: MapArgument,
    reference: Annotated[str, option(help="Points, polygons or a raster.", metavar="FILE")],
    running: Running,
    options: ReferenceOptions,
) -> None:
    """Compare a class map with reference data. A sample also gives areas with intervals."""
    with session(running):
        check_paths(running, [class_map, reference, options.strata])
        result = rsindep.assess(class_map, reference, **asdict(options))
        deliver(running, result)
