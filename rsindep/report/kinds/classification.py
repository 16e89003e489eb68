"""A class map: the summary of its file, or the lazy map."""

from collections.abc import Iterator
from functools import partial

import xarray as xr

from rsindep.labels.legend import Legend
from rsindep.phrases import counted
from rsindep.report.class_tables import class_record, class_table, legend_table
from rsindep.report.rows import frame_of, rows_of
from rsindep.report.rules_table import rules_tables
from rsindep.report.summary import (
    MAP_SIZE,
    Picture,
    Summary,
    heading,
    listed,
    percent,
)
from rsindep.results import facts_of


def summarise(result: xr.Dataset, most_rows: int) -> Summary:
    if "classes" in result:
        return _of_lazy_map(result["classes"])
    about, rows = facts_of(result), rows_of(result, "class")
    largest = sorted(rows, key=lambda row: -row["share"])[:3]
    shares = [f"{row['class']} ({percent(row['share'], 0)})" for row in largest if row["share"]]
    findings = [
        f"Wrote {listed(list(about['outputs'].values()))}.",
        *([f"Most of the map is {listed(shares)}."] if shares else []),
        f"{percent(about['unlike_share'])} of the pixels are unlike any class, where about 1% is "
        "usual for known classes.",
    ]
    if about["rejected"]:
        findings.append(f"Rejected {percent(about['rejected'] / about['pixels'])} of the pixels.")
    tables = [class_table("Map", rows), *rules_tables(result)]
    return Summary(heading(about["title"], counted(about["pixels"], "pixel")), findings, tables)


def _of_lazy_map(classes: xr.DataArray) -> Summary:
    legend = Legend.from_json(classes.attrs["legend"])
    return Summary(
        f"Class map: {' x '.join(f'{size:,}' for size in classes.shape)} pixels",
        [f"The legend has {counted(len(legend), 'class', 'classes')}: {listed(legend.names)}."],
        [legend_table(legend)],
    )


def pictures(result: xr.Dataset) -> Iterator[Picture]:
    from rsindep.report import plots_maps

    layers = facts_of(result).get("outputs", result)
    yield Picture("The class map.", partial(plots_maps.class_map, layers["classes"]), MAP_SIZE)
    if "confidence" in layers:
        caption = "The posterior of the decided class. Dark places are the least sure."
        draw = partial(plots_maps.continuous_map, layers["confidence"], limits=(0, 1))
        yield Picture(caption, draw, MAP_SIZE)


record, frame = class_record, partial(frame_of, dim="class")
