"""A from-to map: the summary of its file, or the lazy map."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import xarray as xr

from rsindep.report.map_tables import (
    changed_part,
    class_record,
    class_table,
    hectares,
    legend_summary,
)
from rsindep.report.rows import frame_of, is_written, map_source, rows_of
from rsindep.report.summary import MAP_SIZE, Picture, Summary, Table, heading
from rsindep.results import facts_of


def summarise(result: xr.Dataset, most_rows: int) -> Summary:
    about = facts_of(result)
    title = heading(about["before"], "from-to map", about["after"])
    if not is_written(result):
        return legend_summary(title, result)
    rows = [row for row in rows_of(result, "class") if row["before"] != row["after"]]
    rows.sort(key=lambda row: -row["pixels"])
    findings = [
        changed_part(result),
        "An error in either map counts as change. For areas with intervals, use sample and assess.",
    ]
    tables = [_balance(result)]
    if rows:
        shown = rows[: most_rows // 2]  # the balance takes the other half
        note = f"The largest {len(shown)} of {len(rows)}; --csv has all." if shown != rows else ""
        tables.insert(0, replace(class_table("Changes", shown), note=note))
    return Summary(title, findings, tables)


def _balance(result: xr.Dataset) -> Table:
    """Each class's area on both dates, and what it lost and gained."""
    frame = frame_of(result, "class")
    unit = "pixels" if frame["hectares"].isna().any() else "hectares"
    text = hectares if unit == "hectares" else "{:,}".format
    moved = frame[unit].where(frame["before"] != frame["after"], 0)
    rows = []
    for name in dict.fromkeys([*frame["before"], *frame["after"]]):
        was, is_now = frame["before"] == name, frame["after"] == name
        parts = frame[unit][was], moved[was], moved[is_now], frame[unit][is_now]
        rows.append([name, *(text(part.sum()) for part in parts)])
    return Table(f"Classes, in {unit}", ["class", "before", "lost", "gained", "after"], rows)


def pictures(result: xr.Dataset) -> Iterator[Picture]:
    from rsindep.report import plots_maps

    source = map_source(result, "classes")
    caption = "Unchanged ground is pale. A change has about the colour of its new class."
    yield Picture(caption, partial(plots_maps.class_map, source), MAP_SIZE)


record, frame = class_record, partial(frame_of, dim="class")
