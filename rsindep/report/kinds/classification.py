"""A class map: the summary of its file, or the lazy map."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import xarray as xr

from rsindep.labels.legend import Legend
from rsindep.phrases import counted
from rsindep.report.rows import frame_of, record_of, rows_of
from rsindep.report.summary import (
    MAP_SIZE,
    Picture,
    Summary,
    Table,
    heading,
    listed,
    number,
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
    cells = [[x["class"], str(x["code"]), f"{x['pixels']:,}", percent(x["share"])] for x in rows]
    tables = [Table("Map", ["class", "code", "pixels", "share"], cells)]
    if about["rules"]:
        cells = [
            [
                x["name"],
                number(x["confidence"], 2),
                f"{x['pixels']:,}",
                percent(x["weight_kept"], 0),
            ]
            for x in about["rules"]
        ]
        note = "A rule loses weight where other rules or the sample contradict it."
        tables.append(
            Table("Rules", ["rule", "confidence", "pixels", "weight kept"], cells, note=note)
        )
    return Summary(heading(about["title"], counted(about["pixels"], "pixel")), findings, tables)


def _of_lazy_map(classes: xr.DataArray) -> Summary:
    legend = Legend.from_json(classes.attrs["legend"])
    rows = [[name, str(code)] for name, code in zip(legend.names, legend.codes, strict=True)]
    return Summary(
        f"Class map: {' x '.join(f'{size:,}' for size in classes.shape)} pixels",
        [f"The legend has {counted(len(legend), 'class', 'classes')}: {listed(legend.names)}."],
        [Table("Classes", ["class", "code"], rows)],
    )


def pictures(result: xr.Dataset) -> Iterator[Picture]:
    from rsindep.report import plots_maps

    layers = facts_of(result).get("outputs", result)
    yield Picture("The class map.", partial(plots_maps.class_map, layers["classes"]), MAP_SIZE)
    if "confidence" in layers:
        caption = "The posterior of the decided class. Dark places are the least sure."
        draw = partial(plots_maps.continuous_map, layers["confidence"], limits=(0, 1))
        yield Picture(caption, draw, MAP_SIZE)


def record(result: xr.Dataset) -> dict[str, Any]:
    return record_of(result) | {"classes": rows_of(result, "class")}


frame = partial(frame_of, dim="class")
