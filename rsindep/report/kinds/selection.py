"""The bands that `select` chose."""

import shlex
from collections.abc import Iterator
from functools import partial
from typing import Any

import xarray as xr

from rsindep.phrases import counted
from rsindep.report.accuracy import relevance_note, relevance_pictures
from rsindep.report.rows import frame_of, record_of, rows_of
from rsindep.report.summary import Picture, Summary, Table, heading, number, percent
from rsindep.results import facts_of


def bands_option(selection: xr.Dataset) -> str:
    """The selected bands as `--bands` takes them: by number if a name would not survive."""
    names = selection["band"].values.tolist()
    awkward = any("," in name or name[0] in "-^!" or not name.isprintable() for name in names)
    return shlex.quote(",".join(map(str, selection["number"].values) if awkward else names))


def summarise(result: xr.Dataset, most_rows: int) -> Summary:
    about, rows = facts_of(result), rows_of(result, "band")
    aim = "best separate the classes" if "held_out_by" in about else "keep the most signal"
    findings = [f"The bands that {aim}, in the order chosen: --bands {bands_option(result)}"]
    columns = ["band", "number", "gain"]
    cells = [[row["band"], str(row["number"]), number(row["gain"])] for row in rows]
    note = "gain: what the band adds to those above it, in nats."
    if "accuracy" in result:
        accuracy = percent(rows[-1]["accuracy"])
        findings.append(f"Their accuracy is {accuracy} on held-out {about['held_out_by']}.")
        columns += ["accuracy", "relevance"]
        for line, row in zip(cells, rows, strict=True):
            line += [percent(row["accuracy"]), number(row["relevance"])]
        note += f"\naccuracy: held out, with the bands down to this one.\n{relevance_note(result)}"
    title = heading(about["title"], f"{len(rows)} of {counted(len(about['candidates']), 'band')}")
    return Summary(title, findings, [Table("", columns, cells, note=note)])


def pictures(result: xr.Dataset) -> Iterator[Picture]:
    from rsindep.report import plots_accuracy

    caption = "What the first k bands achieve. Where the curve levels off, more bands add little."
    yield Picture(caption, partial(plots_accuracy.selection_curve, result))
    yield from relevance_pictures(result)


def record(result: xr.Dataset) -> dict[str, Any]:
    return record_of(result) | {"selected": result["band"].values, "steps": rows_of(result, "band")}


frame = partial(frame_of, dim="band")
