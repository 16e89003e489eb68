"""A stratified sample that waits for its labels."""

from collections.abc import Iterator
from functools import partial

import xarray as xr

from rsindep.phrases import counted
from rsindep.report.map_tables import class_record, class_table
from rsindep.report.rows import frame_of, rows_of
from rsindep.report.summary import MAP_SIZE, Picture, Summary, heading, percent
from rsindep.results import facts_of


def summarise(result: xr.Dataset, most_rows: int) -> Summary:
    about, rows = facts_of(result), rows_of(result, "class")
    findings = [
        "Fill in each point's label, and then give the file to assess as --reference.",
        f"If {percent(about['expected_accuracy'], 0)} of the map is right, its overall accuracy "
        f"will be known to ± {percent(about['expected_margin'])}.",
    ]
    table = class_table("Strata", rows, {"points": [f"{row['points']:,}" for row in rows]})
    return Summary(heading(about["map"], counted(about["size"], "point")), findings, [table])


def pictures(result: xr.Dataset) -> Iterator[Picture]:
    from rsindep.report import plots_classes

    caption = "The points, in the colours of the classes that they were drawn from."
    yield Picture(caption, partial(plots_classes.sample_points, result), MAP_SIZE)


record, frame = class_record, partial(frame_of, dim="class")
