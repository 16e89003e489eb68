"""A model's held-out accuracy."""

from functools import partial

import xarray as xr

from rsindep.phrases import counted
from rsindep.report.accuracy import (
    accuracy_pictures,
    accuracy_record,
    accuracy_tables,
    relevance_note,
    weak_spots,
)
from rsindep.report.rows import frame_of, rows_of
from rsindep.report.summary import Summary, Table, is_missing, listed, number, percent
from rsindep.results import facts_of


def summarise(result: xr.Dataset, most_rows: int) -> Summary:
    about, overall = facts_of(result), result["overall_accuracy"].item()
    findings = [
        "No accuracy can be measured: each class has a single polygon or block."
        if is_missing(overall)
        else f"Overall accuracy is {percent(overall)} on held-out {about['held_out_by']} "
        f"({about['folds']} folds)."
    ]
    findings += weak_spots(result)
    if about["absent"]:
        findings.append(f"Absent, with no valid pixel: {listed(about['absent'], 20)}.")
    if about["not_assessable"]:
        findings.append(f"Trained but not assessable: {listed(about['not_assessable'], 20)}.")
    tables = accuracy_tables(result, "training_pixels", "pixels")
    if "relevance" in result:
        rows = sorted(rows_of(result, "band"), key=lambda row: -row["relevance"])
        cells = [[row["band"], number(row["relevance"])] for row in rows]
        tables.append(Table("Bands", ["band", "relevance"], cells, note=relevance_note(result)))
    classes = counted(result.sizes["class"] - len(about["absent"]), "class", "classes")
    return Summary(f"Model: {classes}, {counted(len(about['bands']), 'band')}", findings, tables)


pictures, record, frame = accuracy_pictures, accuracy_record, partial(frame_of, dim="class")
