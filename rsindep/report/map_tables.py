"""The tables of a map: its classes with their pixels and hectares, and its expert rules."""

from collections.abc import Mapping, Sequence
from typing import Any

import xarray as xr

from rsindep.labels.legend import Legend
from rsindep.phrases import counted
from rsindep.report.rows import map_source, record_of, rows_of
from rsindep.report.summary import Summary, Table, is_missing, number, percent
from rsindep.results import facts_of


def hectares(value: float | None) -> str:
    """
    >>> hectares(1234.5), hectares(12.345), hectares(0.04), hectares(None)
    ('1,234', '12.3', '0.04', '-')
    """
    if value is None or is_missing(value):
        return "-"
    if value == 0 or abs(value) >= 100:
        return f"{value:,.0f}"
    return f"{value:.1f}" if abs(value) >= 1 else f"{value:.2f}"


def class_table(
    title: str, rows: Sequence[Mapping[str, Any]], more: Mapping[str, Sequence[str]] | None = None
) -> Table:
    """For the `rows_of` a result's classes. `more` holds further columns by their headings."""
    columns = {
        "class": [row["class"] for row in rows],
        "code": [str(row["code"]) for row in rows],
        "pixels": [f"{row['pixels']:,}" for row in rows],
        "hectares": [hectares(row["hectares"]) for row in rows],
        "share": [percent(row["share"]) for row in rows],
        **(more or {}),
    }
    if set(columns["hectares"]) == {"-"}:  # the map has no CRS
        del columns["hectares"]
    return Table(title, list(columns), list(zip(*columns.values(), strict=True)))


def class_record(result: xr.Dataset) -> dict[str, Any]:
    classes = rows_of(result, "class") if "class" in result.dims else []
    return record_of(result) | {"classes": classes}


def legend_summary(title: str, result: xr.Dataset | xr.DataArray) -> Summary:
    """For a lazy class map, whose pixels have not been counted."""
    legend = Legend.from_json(map_source(result, "classes").attrs["legend"])
    rows = [[name, str(code)] for name, code in zip(legend.names, legend.codes, strict=True)]
    finding = f"The legend has {counted(len(legend), 'class', 'classes')}."
    return Summary(title, [finding], [Table("Classes", ["class", "code"], rows)])


def changed_part(result: xr.Dataset) -> str:
    """How much of the ground has changed, in a sentence."""
    area = result["changed_hectares"].item()
    pixels = counted(result["changed_pixels"].item(), "pixel")
    extent = pixels if is_missing(area) else f"{hectares(area)} ha"
    return f"{percent(result['changed_share'].item())} of the pixels have changed: {extent}."


def rules_tables(result: xr.Dataset) -> list[Table]:
    """What became of the rules: one table, or none for a result without any."""
    rows = [
        [x["name"], number(x["confidence"], 2), f"{x['pixels']:,}", percent(x["weight_kept"], 0)]
        for x in facts_of(result).get("rules", ())
    ]
    note = (
        "A rule loses weight where other rules or the sample contradict it. "
        "Held-out figures do not include the rules."
    )
    columns = ["rule", "confidence", "pixels", "weight kept"]
    return [Table("Rules", columns, rows, note=note)] if rows else []
