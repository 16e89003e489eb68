"""What an independence test found, in words and tables."""

from collections import Counter
from typing import Any

import xarray as xr

from rsindep.phrases import counted
from rsindep.report.records import rows_of, within_class
from rsindep.report.summary import Summary, Table, heading, is_missing, listed, number, percent

Row = dict[str, Any]

VERDICTS = {True: "dependent", False: "no dependence found", None: "undecided"}
_SETS_NAMED = 4
_LEGEND = (
    "MI: mutual information in nats. r: Pearson's correlation. Missed: the share of MI that a "
    "correlation would miss. rho1: the share of pixels where the joint density exceeds the "
    "marginals' product{margin}. KS: the published rule{threshold}, which takes pixels as "
    "unrelated samples. p and the verdict allow for spatial autocorrelation."
)


def summarise_test(result: xr.Dataset, most_rows: int) -> Summary:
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

    return sorted(rows_of(result, "pair"), key=strength, reverse=True)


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
