"""A model's held-out accuracy."""

from functools import partial
from typing import Any

import xarray as xr

from rsindep.phrases import counted
from rsindep.report.accuracy import (
    accuracy_pictures,
    accuracy_record,
    accuracy_tables,
    held_out_ground,
    relevance_note,
    series_note,
    weak_spots,
)
from rsindep.report.rows import frame_of, record_of, rows_of
from rsindep.report.summary import Summary, Table, is_missing, listed, number, percent
from rsindep.results import facts_of

_MOST_NAMED = 20  # classes in a sentence; the table has them all


def summarise(result: xr.Dataset, most_rows: int) -> Summary:
    about = facts_of(result)
    findings = [*_accuracy_findings(result), *_spatial_findings(about), *series_note(about)]
    findings += weak_spots(result)
    if about["absent"]:
        findings.append(f"Absent, with no valid pixel: {listed(about['absent'], _MOST_NAMED)}.")
    if about["not_assessable"]:
        names = listed(about["not_assessable"], _MOST_NAMED)
        findings.append(f"Trained, but labelled in one place only, so not assessable: {names}.")
    tables = accuracy_tables(result, "training_pixels", "pixels")
    if "scene" in result.dims:
        cells = [[row["scene"], percent(row["scene_accuracy"])] for row in rows_of(result, "scene")]
        note = "Each scene's accuracy is that of a model trained on the others."
        tables.append(Table("Scenes", ["scene", "accuracy"], cells, note=note))
    if "relevance" in result:
        rows = sorted(rows_of(result, "band"), key=lambda row: -row["relevance"])
        cells = [[row["band"], number(row["relevance"])] for row in rows]
        tables.append(Table("Bands", ["band", "relevance"], cells, note=relevance_note(result)))
    classes = counted(result.sizes["class"] - len(about["absent"]), "class", "classes")
    return Summary(f"Model: {classes}, {counted(len(about['bands']), 'band')}", findings, tables)


def _accuracy_findings(result: xr.Dataset) -> list[str]:
    figures = record_of(result)
    if is_missing(figures["overall_accuracy"]):
        return ["No accuracy can be measured: each class has a single polygon or block."]
    findings = [
        f"Overall accuracy is {percent(figures['overall_accuracy'])} on {held_out_ground(figures)}."
    ]
    if not is_missing(low := figures["overall_accuracy_low"]):
        findings.append(
            f"On new ground that is labelled alike, expect {percent(low, 0)} to "
            f"{percent(figures['overall_accuracy_high'], 0)} (a 95% interval)."
        )
    if "forest_accuracy" in figures:
        ours, theirs = (number(result[name].mean().item(), 2) for name in ("f1", "forest_f1"))
        findings.append(
            f"A random forest of the bands scores {percent(figures['forest_accuracy'])} on the "
            f"same folds. Its mean F1 is {theirs}, against this model's {ours}."
        )
    return findings


def _spatial_findings(about: dict[str, Any]) -> list[str]:
    if about["spatial"] == "off" or not about["folds"]:
        return []
    uses = ["neighbourhood means and textures"] if about["neighbourhood"] else []
    widest = max(about["smoothing"].values(), default=0)
    if widest:
        thin = [name for name, sigma in about["smoothing"].items() if sigma < widest]
        less = f" (less for {listed(thin)})" if thin else ""
        uses.append(f"smoothing over {counted(widest, 'pixel')}{less}")
    return [f"The model uses {', and '.join(uses)}." if uses else "Neighbours did not help."]


pictures, record, frame = accuracy_pictures, accuracy_record, partial(frame_of, dim="class")
