"""Each kind of result in plain words and tables."""

import json
import shlex
from collections.abc import Callable
from typing import Any

import xarray as xr

from rsindep.errors import InputError
from rsindep.phrases import counted
from rsindep.report.dependence_words import summarise_test
from rsindep.report.records import rows_of
from rsindep.report.summary import (
    Summary,
    Table,
    heading,
    is_missing,
    listed,
    number,
    percent,
    with_short_names,
)

_WIDEST_CONFUSION = 12


def summarise(result: Any, most_rows: int = 28) -> Summary:
    """The findings of a result of any public function. Tables of pairs keep `most_rows`."""
    kind = result.attrs.get("kind")
    if kind == "test":
        return with_short_names(summarise_test(result, most_rows), result.attrs["bands"])
    if kind not in _SUMMARIES:
        raise InputError("this is not a result of rsindep, or it has lost its attributes")
    return _SUMMARIES[kind](result)


def summarise_scene(about: dict[str, Any], most_rows: int = 40) -> Summary:
    """For what `describe_scene` returns."""
    west, south, east, north = about["bounds"]
    width, height = about["resolution"]
    findings = [
        f"{about['crs'] or 'No CRS'}, pixels of {width:.6g} x {height:.6g}.",
        f"x {west:.8g} to {east:.8g}, y {south:.8g} to {north:.8g}.",
    ]
    if points := about["ground_control_points"]:
        findings.append(f"Placed by {counted(points, 'ground control point')}.")
    if masks := sorted({mask for band in about["bands"] for mask in band["masks"]}):
        findings.append(f"Some pixels are {listed(masks)}.")
    rows = [
        [
            str(band["number"]),
            band["name"],
            band["dtype"],
            *(
                "-" if band[x] is None else f"{band[x]:.6g}"
                for x in ("nodata", "scale", "offset", "resolution")
            ),
            band["left_out_as"] or "",
        ]
        for band in about["bands"]
    ]
    if len(rows) > most_rows:
        rows = [*rows[: most_rows - 1], ["", "...", *[""] * 6], rows[-1]]
    columns = ["", "band", "type", "nodata", "scale", "offset", "pixel", "left out as"]
    size = f"{about['height']:,} x {about['width']:,} pixels"
    title = heading(about["title"], f"{counted(len(about['bands']), 'band')}, {size}")
    return Summary(title, findings, [Table("", columns, rows, words=(1, 2, 7))])


def bands_option(selection: xr.Dataset) -> str:
    """The selected bands as `--bands` takes them: by number if a name would not survive."""
    names = selection.attrs["selected"]
    awkward = any("," in name or name[0] in "-^!" or not name.isprintable() for name in names)
    return shlex.quote(",".join(map(str, selection["number"].values) if awkward else names))


def _selection(result: xr.Dataset) -> Summary:
    about, rows = result.attrs, rows_of(result, "band")
    aim = "best separate the classes" if "held_out_by" in about else "keep the most signal"
    findings = [f"The bands that {aim}, best first: --bands {bands_option(result)}"]
    columns = ["band", "number", "gain"]
    cells = [[row["band"], str(row["number"]), number(row["gain"])] for row in rows]
    note = "Gain: what the band adds to those above it, in nats."
    if "accuracy" in result:
        findings.append(
            f"They classify {percent(rows[-1]['accuracy'])} of held-out {about['held_out_by']}' "
            "pixels correctly."
        )
        columns += ["accuracy", "relevance"]
        for own, row in zip(cells, rows, strict=True):
            own += [percent(row["accuracy"]), number(row["relevance"])]
        note += f" Accuracy: held out, with this many bands. {_relevance_note(result)}"
    title = heading(about["title"], f"{len(rows)} of {counted(len(about['candidates']), 'band')}")
    return Summary(title, findings, [Table("", columns, cells, note=note)])


def _relevance_note(result: xr.Dataset) -> str:
    return (
        "Relevance: the rise in held-out Brier score with the band fixed at its mean; a band of "
        f"noise gets {number(result['control_relevance'].item())}."
    )


def _training(result: xr.Dataset) -> Summary:
    about, overall = result.attrs, result["overall_accuracy"].item()
    findings = [
        "No accuracy can be measured: each class has a single polygon or block."
        if is_missing(overall)
        else f"Overall accuracy is {percent(overall)} on held-out {about['held_out_by']} "
        f"({about['folds']} folds)."
    ]
    findings += _weak_spots(result)
    if about["absent"]:
        findings.append(f"Absent, with no valid pixel: {listed(about['absent'], 20)}.")
    if about["not_assessable"]:
        findings.append(f"Trained but not assessable: {listed(about['not_assessable'], 20)}.")
    tables = _accuracy_tables(result, "training_pixels", "pixels")
    if "relevance" in result:
        rows = sorted(rows_of(result, "band"), key=lambda row: -row["relevance"])
        cells = [[row["band"], number(row["relevance"])] for row in rows]
        tables.append(Table("Bands", ["band", "relevance"], cells, note=_relevance_note(result)))
    classes = counted(result.sizes["class"] - len(about["absent"]), "class", "classes")
    return Summary(f"Model: {classes}, {counted(len(about['bands']), 'band')}", findings, tables)


def _assessment(result: xr.Dataset) -> Summary:
    about, count = result.attrs, int(result["reference_count"].sum())
    overall = percent(result["overall_accuracy"].item())
    tables = _accuracy_tables(result, "reference_count", about["unit"])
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
        f"{about['map']} against {about['reference']}", findings + _weak_spots(result), tables
    )


def _weak_spots(result: xr.Dataset) -> list[str]:
    errors = result["confusion"].where(result["mapped"] != result["reference"], 0)
    if not errors.any():
        return []
    worst = errors.isel(errors.argmax(...))  # type: ignore[arg-type]
    return [
        f"The commonest error is {worst['reference'].item()} mapped as {worst['mapped'].item()} "
        f"({percent(worst.item() / errors.sum().item(), 0)} of the errors)."
    ]


def _accuracy_tables(result: xr.Dataset, count: str, unit: str) -> list[Table]:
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
    note = "Producer's: how much of a class is found. User's: how much of a mapped class is right."
    tables = [
        Table("Classes", ["class", "code", unit, "producer's", "user's", "F1"], cells, note=note)
    ]
    if len(rows) <= _WIDEST_CONFUSION:
        counts = result["confusion"].values
        cells = [[row["class"], *map(str, own)] for row, own in zip(rows, counts, strict=True)]
        columns = ["mapped as", *(str(row["code"]) for row in rows)]
        tables.append(Table("Confusion", columns, cells, note="Columns: the true class, by code."))
    return tables


def _classification(result: xr.Dataset) -> Summary:
    about, rows = result.attrs, rows_of(result, "class")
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


def _regression(result: xr.Dataset) -> Summary:
    about = result.attrs
    if "target" in result.dims:
        rows = rows_of(result, "target")
    else:
        rows = [{"target": name, **x.attrs} for name, x in result.items() if "rmse" in x.attrs]
    findings = [
        f"{row['target']}: RMSE {row['rmse']:.4g} and R squared {number(row['r_squared'], 2)} on "
        f"held-out {about['held_out_by']} ({about['folds']} folds)."
        if about["folds"]
        else f"{row['target']}: no error can be measured from a single polygon or block."
        for row in rows
    ]
    if "outputs" in about:
        findings += [
            f"{percent(about['outside_share'])} of the pixels lie outside the training data.",
            f"Wrote {about['outputs']['map']}.",
        ]
    methods = [list(pair) for pair in json.loads(about["class_methods"]).items()]
    tables = [Table("Classes", ["class", "method"], methods, words=(0, 1))] if methods else []
    facts = f"{counted(about['samples'], 'sample')}, {about['method']} regression"
    return Summary(heading(about["title"], facts), findings, tables)


def _dependence(result: xr.DataArray) -> Summary:
    about = result.attrs
    pairs = [listed(pair) for pair in json.loads(about["pairs"])]
    if "rho1" in about:
        findings = [
            f"{pairs[0]}: {percent(about['rho1'])} of the pixels are decided dependent; "
            f"MI {number(about['mutual_information'], 2)} nats.",
            "The map holds the log ratio. Low values mark unusual combinations.",
        ]
    else:
        findings = [
            f"The map sums the log ratios of {'; '.join(pairs)}.",
            "Low values mark unusual combinations.",
        ]
    if "outputs" in about:
        findings.append(f"Wrote {about['outputs']['map']}.")
    return Summary(f"Dependence map: {counted(about['pixels'], 'pixel')}", findings)


_SUMMARIES: dict[str, Callable[[Any], Summary]] = {
    "selection": _selection,
    "training": _training,
    "assessment": _assessment,
    "classification": _classification,
    "regression": _regression,
    "dependence": _dependence,
}
