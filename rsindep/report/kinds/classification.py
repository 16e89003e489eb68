"""A class map: the summary of its file, or the lazy map."""

from collections.abc import Iterator
from functools import partial

import xarray as xr

from rsindep.phrases import counted
from rsindep.report.map_tables import class_record, class_table, legend_summary, rules_tables
from rsindep.report.rows import frame_of, is_written, map_source, rows_of
from rsindep.report.summary import MAP_SIZE, Picture, Summary, heading, listed, percent
from rsindep.results import facts_of


def summarise(result: xr.Dataset, most_rows: int) -> Summary:
    if not is_written(result):
        size = " x ".join(f"{side:,}" for side in map_source(result, "classes").shape)
        return legend_summary(f"Class map: {size} pixels", result)
    about, rows = facts_of(result), rows_of(result, "class")
    largest = sorted(rows, key=lambda row: -row["share"])[:3]
    shares = [f"{row['class']} ({percent(row['share'], 0)})" for row in largest if row["share"]]
    findings = [f"Most of the map is {listed(shares)}."] if shares else []
    findings.append(
        f"{percent(about['unlike_share'])} of the pixels are unlike any class; about 1% is normal."
    )
    if about["rejected"]:
        findings.append(f"Rejected {percent(about['rejected'] / about['pixels'])} of the pixels.")
    tables = [class_table("Map", rows), *rules_tables(result)]
    return Summary(heading(about["title"], counted(about["pixels"], "pixel")), findings, tables)


def pictures(result: xr.Dataset | xr.DataArray) -> Iterator[Picture]:
    from rsindep.report import palette, plots_maps

    draw = partial(plots_maps.class_map, map_source(result, "classes"))
    yield Picture("The class map.", draw, MAP_SIZE)
    confidence = map_source(result, "confidence") if isinstance(result, xr.Dataset) else None
    if confidence is not None:
        caption = "The probability of each pixel's class. The darkest places are the least sure."
        colours = palette.TO_VERMILION.reversed()
        draw = partial(plots_maps.continuous_map, confidence, limits=(0, 1), colours=colours)
        yield Picture(caption, draw, MAP_SIZE)


record, frame = class_record, partial(frame_of, dim="class")
