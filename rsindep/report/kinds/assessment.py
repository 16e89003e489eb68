"""A class map against its reference."""

from functools import partial

import xarray as xr

from rsindep.report.accuracy import accuracy_pictures, accuracy_record, accuracy_tables, weak_spots
from rsindep.report.rows import frame_of, rows_of
from rsindep.report.summary import Summary, Table, is_missing, percent
from rsindep.results import facts_of


def summarise(result: xr.Dataset, most_rows: int) -> Summary:
    about, count = facts_of(result), int(result["reference_count"].sum())
    overall = percent(result["overall_accuracy"].item())
    tables = accuracy_tables(result, "reference_count", about["unit"])
    if about["probability_sample"]:
        overall += f" +- {percent(result['overall_accuracy_margin'].item())}, weighted by area,"
        cells = [
            [
                row["class"],
                *(
                    "-" if is_missing(row[x]) else f"{row[x]:,.0f}"
                    for x in ("mapped_area", "area", "area_margin")
                ),
                percent(row["area_share"]),
                percent(row["area_share_margin"]),
            ]
            for row in rows_of(result, "class")
        ]
        columns = ["class", "mapped ha", "estimated ha", "+-", "share", "+-"]
        note = "Estimates and 95% intervals after Olofsson et al. (2014)."
        tables.insert(1, Table("Areas", columns, cells, note=note))
    findings = [f"Overall accuracy is {overall} on {count:,} reference {about['unit']}."]
    return Summary(
        f"{about['map']} against {about['reference']}", findings + weak_spots(result), tables
    )


pictures, record, frame = accuracy_pictures, accuracy_record, partial(frame_of, dim="class")
