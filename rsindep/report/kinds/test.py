"""What an independence test found, in words and tables."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from rsindep.phrases import counted
from rsindep.report.rows import frame_of, record_of, rows_of, within_class
from rsindep.report.summary import (
    VERDICTS,
    Picture,
    Summary,
    Table,
    heading,
    is_missing,
    listed,
    number,
    percent,
    with_short_names,
)

Row = dict[str, Any]

_SETS_NAMED = 4
_MOST_CLASSES = 8
_LEGEND = (
    "MI: mutual information in nats. r: Pearson's correlation. Missed: the share of MI that a "
    "correlation would miss. rho1: the share of pixels where the joint density exceeds the "
    "marginals' product{margin}. KS: the published rule{threshold}, which takes pixels as "
    "unrelated samples. p and the verdict allow for spatial autocorrelation."
)


def summarise(result: xr.Dataset, most_rows: int) -> Summary:
    return with_short_names(_summary(result, most_rows), result.attrs["bands"])


def _summary(result: xr.Dataset, most_rows: int) -> Summary:
    about = result.attrs
    size = f"{counted(len(about['bands']), 'band')}, {counted(about['pixels'], 'pixel')}"
    title = heading(about["title"], f"{size}, {about['estimator']} estimator")
    if "classes" not in about:
        rows = by_strength(result)
        return Summary(title, _findings(rows, about), [_pair_table("", rows, most_rows, True)])
    alike: dict[str, list[str]] = {}
    tables = []
    for at, name in enumerate(about["classes"], 1):
        part = within_class(result, name)
        rows = by_strength(part)
        sentences = [*_counts(rows, about["alpha"]), *_joint(part.attrs)]
        alike.setdefault(" ".join(sentences), []).append(name)
        caption = f"{name}, {counted(part.attrs['pixels'], 'pixel')}"
        most = max(2 * most_rows // len(about["classes"]), 3)
        tables.append(_pair_table(caption, rows, most, False, at == len(about["classes"])))
    findings = [f"In {listed(names, 12)}: {words}" for words, names in alike.items()]
    return Summary(title, findings, tables)


def by_strength(result: xr.Dataset) -> list[Row]:
    def strength(row: Row) -> float:
        return -1 if is_missing(row["mutual_information"]) else row["mutual_information"]

    return sorted(pair_rows(result), key=strength, reverse=True)


def _findings(rows: list[Row], about: dict[Any, Any]) -> list[str]:
    findings = _counts(rows, about["alpha"])
    measured = [row for row in rows if not is_missing(row["mutual_information"])]
    if len(measured) > 1 and any(row["dependent"] for row in measured):
        first, last = map(_pair_and_strength, (measured[0], measured[-1]))
        findings.append(f"Strongest: {first}. Weakest: {last}.")
    missed = [row for row in measured if row["dependent"] and row["beyond_correlation"] >= 0.5]
    if missed:
        most = max(missed, key=lambda row: row["beyond_correlation"] * row["mutual_information"])
        share = percent(most["beyond_correlation"], 0)
        findings.append(
            f"A correlation would miss most of the dependence in {counted(len(missed), 'pair')}, "
            f"such as {listed(most['bands'])} ({share})."
        )
    findings += _sets("Strongly dependent, so largely redundant", about["groups"], True)
    apart = [own for own in about["unrelated_sets"] if not own["dependent"]]
    findings += _sets("No dependence found, in pairs or jointly", apart, False)
    hidden = [own for own in about["unrelated_sets"] if own["dependent"]]
    findings += _sets("Dependent jointly, though in no pair", hidden, True)
    if isolated := max(row["isolated"] for row in rows) * (about["estimator"] == "exact"):
        findings.append(f"Up to {counted(isolated, 'pixel')} a pair had no neighbour in range.")
    return findings + _joint(about)


def _counts(rows: list[Row], alpha: float) -> list[str]:
    tally = Counter(row["dependent"] for row in rows)
    total, sentences = len(rows), []

    def some(count: int) -> str:
        if count == total:
            return "the pair" if total == 1 else f"all {total:,} pairs"
        return f"{count:,} of {total:,} pairs"

    if tally[True]:
        sentences.append(f"Dependence found in {some(tally[True])} (alpha {alpha:g}).")
        kept = sum(row["p_adjusted"] <= alpha for row in rows)
        if kept < tally[True]:
            sentences.append(f"After adjusting for false discoveries, it holds in {kept:,}.")
    if tally[False]:
        sentences.append(f"No dependence found in {some(tally[False])}.")
    reasons = Counter(row["reason"] for row in rows if row["dependent"] is None)
    return sentences + [f"No verdict on {some(n)}: {reason}." for reason, n in reasons.items()]


def _pair_and_strength(row: Row) -> str:
    return f"{listed(row['bands'])} ({number(row['mutual_information'], 2)} nats)"


def _sets(lead: str, sets: list[Row], expected: bool) -> list[str]:
    named = [
        listed(own["bands"], 4)
        + ("" if own["dependent"] is expected else " (not confirmed jointly)")
        for own in sorted(sets, key=lambda own: -len(own["bands"]))[:_SETS_NAMED]
    ]
    if len(sets) > _SETS_NAMED:
        named.append(counted(len(sets) - _SETS_NAMED, "more set"))
    return [f"{lead}: {'; '.join(named)}."] if named else []


def _joint(about: dict[Any, Any]) -> list[str]:
    if not (joint := about.get("joint")):
        return []
    why = joint["reason"] or f"p = {joint['p_value']:.2g}"
    return [
        f"All {len(joint['bands'])} bands jointly: {VERDICTS[joint['dependent']]} ({why}); "
        f"rho1 {number(joint['rho1'])}, MI {number(joint['mutual_information'], 2)} nats."
    ]


def _pair_table(title: str, rows: list[Row], most: int, whole: bool, legend: bool = True) -> Table:
    cells = [
        [
            *row["bands"],
            number(row["mutual_information"]),
            number(row["pearson_r"], 2),
            percent(row["beyond_correlation"], 0),
            number(row["rho1"]),
            {True: "yes", False: "no", None: "-"}[row["ks_dependent"]],
            "-"
            if is_missing(row["p_value"])
            else f"{row['p_value']:.3f}".replace("0.000", "<.001"),
            VERDICTS[row["dependent"]],
        ]
        for row in (
            rows if len(rows) <= most else rows[: most - most // 4] + rows[len(rows) - most // 4 :]
        )
    ]
    note = ""
    if len(rows) > most:
        cells.insert(most - most // 4, ["...", *[""] * 8])
        note = f"{len(rows) - most:,} more pairs are in --csv and --json. "
    if legend:
        margins = [r["rho1_high"] - r["rho1_low"] for r in rows if not is_missing(r["rho1"])]
        note += _LEGEND.format(
            margin=f" (+-{max(margins) / 2:.3f})" if whole and margins else "",
            threshold=f", 2 rho1 - 1 > {rows[0]['ks_threshold']:.2g}" if whole else "",
        )
    columns = ["band", "with", "MI", "r", "missed", "rho1", "KS", "p", "verdict"]
    return Table(title, columns, cells, words=(0, 1, 8), note=note.strip())


def pictures(result: xr.Dataset) -> Iterator[Picture]:
    from rsindep.report import plots_dependence

    matrix = partial(plots_dependence.dependence_matrix, result)
    if classes := result.attrs.get("classes"):
        largest = sorted(classes, key=lambda name: -classes[name]["pixels"])[:_MOST_CLASSES]
        which = f", one of the {len(largest)} largest" * (len(largest) < len(classes))
        for name in largest:
            caption = f"Within {name}{which}: {counted(classes[name]['pixels'], 'pixel')}."
            yield Picture(caption, partial(matrix, within=name))
        return
    if result.sizes["pair"] > 1:
        yield Picture("How much each two bands tell of each other. Darker is stronger.", matrix)
        if result["beyond_correlation"].notnull().any():
            caption = "Dark pairs are related in a way that a correlation does not describe."
            yield Picture(caption, partial(matrix, "beyond_correlation"))
    measured = result.isel(pair=result["mutual_information"].notnull().values)
    if measured.sizes["pair"]:
        measured = measured.sortby("mutual_information", ascending=False)
        yield from _densities(measured)
        yield from _nulls(measured.isel(pair=measured["p_value"].notnull().values))


def _densities(by_strength: xr.Dataset) -> Iterator[Picture]:
    from rsindep.report import plots_dependence

    share = by_strength["beyond_correlation"]
    missed = (share * by_strength["mutual_information"]).where(
        (share >= 0.5) & by_strength["dependent"].astype(bool), 0
    )
    shown = {0: "the strongest pair"}
    shown.setdefault(int(missed.values.argmax()), "where a correlation misses most")
    sample, names = by_strength.attrs["evidence"].sample, by_strength.attrs["bands"]
    for at, why in shown.items():
        pair = _pair(by_strength, at)
        if all(np.ptp(sample[names.index(name)]) for name in pair):
            caption = f"{listed(pair)}, {why}. Without dependence, both sides would look alike."
            draw = partial(plots_dependence.joint_density, by_strength, pair)
            yield Picture(caption, draw, (10.5, 4.2), panels=2)


def _nulls(decided: xr.Dataset) -> Iterator[Picture]:
    from rsindep.report import plots_dependence

    ends = {0: "strongest", -1: "weakest"}
    for at, end in list(ends.items())[: decided.sizes["pair"]]:
        which = f"The {end} pair with a verdict" if decided.sizes["pair"] > 1 else "The pair"
        caption = f"{which}, against its bands shifted apart, which breaks any dependence."
        draw = partial(plots_dependence.null_distribution, decided, _pair(decided, at))
        yield Picture(caption, draw, (5.2, 3.2))


def _pair(test: xr.Dataset, at: int) -> list[str]:
    return [str(test[side].values[at]) for side in ("band_a", "band_b")]


def record(result: xr.Dataset) -> dict[str, Any]:
    facts = {key: x for key, x in record_of(result).items() if key not in ("evidence", "files")}
    if "classes" in facts:
        return facts | {
            "classes": [{"class": x} | record(within_class(result, x)) for x in facts["classes"]]
        }
    return facts | {"pairs": pair_rows(result)}


def frame(result: xr.Dataset) -> pd.DataFrame:
    if "classes" in result.attrs:
        parts = {name: frame(within_class(result, name)) for name in result.attrs["classes"]}
        return pd.concat(parts, names=["class"]).reset_index(0)
    return frame_of(result, "pair").drop(columns="pair")


def pair_rows(result: xr.Dataset) -> list[Row]:
    rows = rows_of(result, "pair")
    for at, row in enumerate(rows):
        del row["pair"]
        bands = [row.pop("band_a"), row.pop("band_b")]
        rows[at] = {"bands": bands, **row, "reason": row["reason"] or None}
    return rows
