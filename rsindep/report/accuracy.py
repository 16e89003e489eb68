"""What the reports on a model's accuracy and on an assessment share."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import xarray as xr

from rsindep.report.rows import record_of, rows_of
from rsindep.report.summary import Picture, Table, number, percent
from rsindep.results import facts_of

_WIDEST_CONFUSION = 12  # more columns would not fit a terminal


def relevance_note(result: xr.Dataset) -> str:
    return (
        "relevance: how much the held-out error (Brier score) rises with the band fixed at its "
        f"mean. A band of noise gets {number(result['control_relevance'].item())}."
    )


def held_out_ground(about: dict[str, Any]) -> str:
    """Such as "held-out polygons (5 folds, with a buffer of 10 pixels)"."""
    # A buffer of up to 2 pixels only drops those that touch, and is not worth a mention.
    buffer = f", with a buffer of {about['buffer']:.0f} pixels" if about["buffer"] > 2 else ""
    return f"held-out {about['held_out_by']} ({about['folds']} folds{buffer})"


def series_note(about: dict[str, Any]) -> list[str]:
    if "every" not in about:
        return []
    steps = f"{about['steps']} steps of {about['every']}"
    return [f"It takes {steps} from {about['season_start']}, or from that day of another year."]


def weak_spots(result: xr.Dataset) -> list[str]:
    confusion = result.get("area_confusion", result["confusion"])
    errors = confusion.where(result["mapped"] != result["reference"], 0)
    if not errors.any():
        return []
    worst = errors.isel(errors.argmax(...))  # type: ignore[arg-type]
    return [
        f"The commonest error is {worst['reference'].item()} mapped as {worst['mapped'].item()} "
        f"({percent(worst.item() / errors.sum().item(), 0)} of the errors)."
    ]


def accuracy_tables(result: xr.Dataset, count: str, unit: str) -> list[Table]:
    rows = rows_of(result, "class")
    cells = [
        [
            row["class"],
            str(row["code"]),
            f"{row[count]:,}",
            percent(row["producers_accuracy"]),
            percent(row["users_accuracy"]),
            number(row["f1"], 2),
        ]
        for row in rows
    ]
    note = "producer's: how much of a class is found.\nuser's: how much of a mapped class is right."
    tables = [
        Table("Classes", ["class", "code", unit, "producer's", "user's", "F1"], cells, note=note)
    ]
    if len(rows) <= _WIDEST_CONFUSION:
        codes = [str(row["code"]) for row in rows]
        cells = [
            [code if row["class"] == code else f"{code} {row['class']}", *map(str, counts)]
            for row, code, counts in zip(rows, codes, result["confusion"].values, strict=True)
        ]
        note = "Columns: the true class, by code."
        tables.append(Table("Confusion", ["mapped as", *codes], cells, note=note))
    return tables


def relevance_pictures(result: xr.Dataset) -> Iterator[Picture]:
    from rsindep.report import plots_accuracy

    if "relevance" in result:
        caption = "How much the model relies on each band. The line marks a band of noise."
        yield Picture(caption, partial(plots_accuracy.relevance, result))


def accuracy_pictures(result: xr.Dataset) -> Iterator[Picture]:
    from rsindep.report import plots_accuracy

    if result["confusion"].any():
        counted = facts_of(result).get("unit", "held-out pixels")
        caption = f"Counts of {counted}. Blue ones are right, and orange ones are errors."
        size = (5.2, 4.3) if result.sizes["class"] <= 10 else (6.9, 6.2)
        yield Picture(caption, partial(plots_accuracy.confusion_matrix, result), size)
    if "area_share" in result:
        caption = "Areas corrected for the map's errors, with 95% intervals."
        yield Picture(caption, partial(plots_accuracy.class_areas, result))
    yield from relevance_pictures(result)


def accuracy_record(result: xr.Dataset) -> dict[str, Any]:
    record = record_of(result) | {
        "classes": rows_of(result, "class"),
        "confusion": result["confusion"].values,
    }
    if "scene" in result.dims:
        record["scenes"] = rows_of(result, "scene")
    if "relevance" in result:
        record["relevance"] = dict(
            zip(result["band"].values, result["relevance"].values, strict=True)
        )
    return record
