"""A class map against its reference."""

from dataclasses import replace
from functools import partial
from typing import Any

import xarray as xr

from rsindep.report.accuracy import accuracy_pictures, accuracy_record, accuracy_tables, weak_spots
from rsindep.report.map_tables import hectares
from rsindep.report.rows import frame_of, rows_of
from rsindep.report.summary import Summary, Table, number, percent
from rsindep.results import facts_of


def summarise(result: xr.Dataset, most_rows: int) -> Summary:
    about, count = facts_of(result), int(result["reference_count"].sum())
    overall = percent(result["overall_accuracy"].item())
    tables = accuracy_tables(result, "reference_count", about["unit"])
    if about["probability_sample"]:
        overall += f" ± {percent(result['overall_accuracy_margin'].item())}, weighted by area,"
        classes, *counts = tables
        shares = [_in_shares_of_area(result, table) for table in counts]
        tables = [_with_margins(result, classes), _areas(result), *shares, *counts]
    findings = [f"Overall accuracy is {overall} on {count:,} reference {about['unit']}."]
    return Summary(
        f"{about['map']} against {about['reference']}", findings + weak_spots(result), tables
    )


def _with_margins(result: xr.Dataset, classes: Table) -> Table:
    rows = []
    for cells, row in zip(classes.rows, rows_of(result, "class"), strict=True):
        *start, producers, users, f1 = cells
        margins = [percent(row[f"{side}_accuracy_margin"]) for side in ("producers", "users")]
        rows.append([*start, producers, margins[0], users, margins[1], f1])
    *start, producers, users, f1 = classes.columns
    return replace(classes, columns=[*start, producers, "±", users, "±", f1], rows=rows)


def _areas(result: xr.Dataset) -> Table:
    rows = [
        [
            row["class"],
            *(hectares(row[name]) for name in ("mapped_area", "area", "area_margin")),
            *(percent(row[name]) for name in ("area_share", "area_share_margin")),
        ]
        for row in rows_of(result, "class")
    ]
    columns = ["class", "mapped ha", "estimated ha", "±", "share", "±"]
    note = f"Each ± gives a 95% interval. The strata are the classes of {result.attrs['strata']}."
    return Table("Areas", columns, rows, note=note)


def _in_shares_of_area(result: xr.Dataset, counts: Table) -> Table:
    percents = zip(counts.rows, 100 * result["area_confusion"].values, strict=True)
    rows = [[cells[0], *(number(x, 2) for x in row)] for cells, row in percents]
    return replace(counts, title="Error matrix, in percent of the area", rows=rows)


def record(result: xr.Dataset) -> dict[str, Any]:
    shares = {"area_confusion": result["area_confusion"].values} if "area" in result else {}
    return accuracy_record(result) | shares


pictures, frame = accuracy_pictures, partial(frame_of, dim="class")
