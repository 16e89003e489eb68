"""An independence test."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import xarray as xr

from rsindep.dependence.evidence import evidence_for
from rsindep.dependence.records import SET_KINDS
from rsindep.phrases import counted
from rsindep.report import dependence_words as words
from rsindep.report.pair_rows import PairRows, Row, is_finding, key_of, pair_rows, strength
from rsindep.report.summary import (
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
from rsindep.results import facts_of

_MOST_MATRICES = 8  # more would push the tables far down the page
_FEW_BANDS = 4  # their matrices can be read at a third of the page's width
_VERDICTS = {True: "dependent", False: "none found", None: "undecided"}
_FEWEST_OF_A_CLASS = 3  # rows of its table: all the pairs of three bands
_LEGEND = """\
MI: mutual information in nats, with its 95% interval. r: {correlation}.
missed: the least share of MI that a correlation would miss.
rho1: the share of {unit}s whose values go together more often than by chance.
KS: the published rule, which takes {unit}s as unrelated samples.
The interval, p and the verdict allow for spatial autocorrelation."""
_NONE_FOUND = "\nnone found: there may still be a dependence too weak to show."


def summarise(result: xr.Dataset, most_rows: int) -> Summary:
    parts, facts = pair_rows(result), facts_of(result)
    rows = [row for part in parts for row in part.rows]
    bands = list(dict.fromkeys(band for part in parts for band in part.bands))
    unit = "point" if "fields" in facts else "pixel"
    size = [counted(len(set(bands) - set(facts.get("fields", ()))), "band"), _extent(parts, unit)]
    if facts["estimator"] == "exact":
        size.append("exact estimator")
    # A joined result has the attributes of its first part, which say nothing of the others.
    is_joined = len({bool(part.sets("all_bands")) for part in parts}) > 1
    findings = [] if is_joined else words.conditions(rows, facts)
    correlation = "partial correlation" if findings else "Pearson's correlation"
    legend = _LEGEND.format(correlation=correlation, unit=unit)
    if any(row["dependent"] is False for row in rows):
        legend += _NONE_FOUND
    if len(parts) == 1:
        findings += words.findings(parts[0], facts)
        tables = [_noted(_pair_table("", parts[0].by_strength(), most_rows), legend)]
        if "scales" in rows[0]:
            tables.append(_scale_table(parts[0].by_strength()[:most_rows], facts["alpha"]))
    elif _is_by_class(parts):
        findings += [*_class_findings(parts, facts["alpha"]), *words.differences(parts)]
        most = max(2 * most_rows // len(parts), _FEWEST_OF_A_CLASS)
        tables = [
            _pair_table(f"{part.label}, {_extent([part], unit)}", part.by_strength(), most)
            for part in parts
        ]
        tables[-1] = _noted(tables[-1], legend)
    else:
        findings += [*words.counts(rows, facts["alpha"], "test"), *words.differences(parts)]
        tables = [_series_table(parts, most_rows)]
    title = heading(facts["title"], ", ".join(size))
    return with_short_names(Summary(title, findings, tables), bands)


def _is_by_class(parts: list[PairRows]) -> bool:
    return list(parts[0].place) == ["class"]


def _noted(table: Table, note: str) -> Table:
    return replace(table, note=f"{table.note}\n{note}".strip())


def _extent(parts: list[PairRows], unit: str) -> str:
    if parts[1:] and not _is_by_class(parts):
        return f"{len(parts):,} slices of {listed(list(parts[0].place))}"
    fewest, most = (sum(end(row["pixels"] for row in x.rows) for x in parts) for end in (min, max))
    return f"{fewest:,} to {counted(most, unit)}" if fewest < most else counted(most, unit)


def _class_findings(parts: list[PairRows], alpha: float) -> list[str]:
    alike: dict[str, list[str]] = {}
    for part in parts:
        sentences = [*words.counts(part.rows, alpha), *words.joint(part)]
        alike.setdefault(" ".join(sentences), []).append(part.label)
    return [f"In {listed(names, 12)}: {text}" for text, names in alike.items()]


def _cells(row: Row) -> dict[str, str]:
    """A pair's figures as text, by the heading of their column."""
    return {
        "band": row["bands"][0],
        "with": row["bands"][1],
        "MI": number(row["mutual_information"]),
        "interval": words.interval(row, "-"),
        "r": number(row["pearson_r"], 2),
        "missed": percent(row["beyond_correlation"], 0),
        "rho1": number(row["rho1"]),
        "KS": {True: "yes", False: "no", None: "-"}[row["ks_dependent"]],
        "p": _p_value(row["p_value"]),
        "adj.": _p_value(row["p_adjusted"]),
        "verdict": _VERDICTS[row["dependent"]],
    }


def _pair_table(title: str, rows: list[Row], most: int) -> Table:
    """Of too many rows, the strongest and a quarter as many of the weakest."""
    columns = ["band", "with", "MI", "interval", "r", "missed", "rho1", "KS", "p", "verdict"]
    left_out, cut = max(len(rows) - most, 0), most - most // 4
    shown = rows[:cut] + rows[cut + left_out :]
    cells = [list(map(_cells(row).__getitem__, columns)) for row in shown]
    found, note = list(map(is_finding, shown)), ""
    if left_out:
        cells.insert(cut, ["...", *("" for _ in columns[1:])])
        found.insert(cut, False)
        note = f"{left_out:,} more pairs are in --csv and --json."
    faint = [at for at, is_found in enumerate(found) if not is_found]
    return Table(title, columns, cells, (0, 1, len(columns) - 1), note, faint)


def _series_table(parts: list[PairRows], most: int) -> Table:
    columns = ["band", "with", "MI", "interval", "r", "p", "adj.", "verdict"]
    tests = [(part.label, row) for part in parts for row in part.rows]
    cells = [[label, *map(_cells(row).__getitem__, columns)] for label, row in tests[:most]]
    note = "MI: mutual information in nats, with its 95% interval. adj.: p adjusted over all."
    if len(tests) > most:
        note = f"{len(tests) - most:,} more tests are in --csv and --json.\n{note}"
    faint = [at for at, (_, row) in enumerate(tests[:most]) if not is_finding(row)]
    place = ", ".join(parts[0].place)
    return Table("", [place, *columns], cells, (0, 1, 2, len(columns)), note, faint)


def _scale_table(rows: list[Row], alpha: float) -> Table:
    def cell(octave: Row) -> str:
        star = "*" if octave["p_value"] <= alpha else " "
        return number(octave["mutual_information"], 2) + star

    columns = ["band", "with", *(f"{octave['scale']} " for octave in rows[0]["scales"])]
    cells = [[*row["bands"], *map(cell, row["scales"])] for row in rows]
    return Table("MI by scale, in pixels", columns, cells, (0, 1), "*: dependent at that scale.")


def _p_value(p_value: float) -> str:
    return "-" if is_missing(p_value) else f"{p_value:.3f}".replace("0.000", "<.001")


def pictures(result: xr.Dataset) -> Iterator[Picture]:
    from rsindep.report import plots_dependence, plots_strength

    parts, of_points = pair_rows(result), "fields" in result.attrs
    matrix = partial(plots_dependence.dependence_matrix, result)
    intervals = partial(plots_strength.information_intervals, result)
    rows = [row for row in parts[0].by_strength() if strength(row) >= 0]
    if parts[1:]:
        caption = "The strongest pairs, with 95% intervals. A hollow dot may be chance."
        yield Picture(caption, intervals, (7.6, 4.3))
        if _is_by_class(parts):
            largest = sorted(parts, key=lambda part: -part.pixels)[:_MOST_MATRICES]
            which = f", one of the {len(largest)} largest" if len(largest) < len(parts) else ""
            size = (3.5, 3.0) if len(parts[0].bands) <= _FEW_BANDS else (5.2, 4.3)
            for part in largest:
                caption = f"Within {part.label}{which}: {_extent([part], 'pixel')}."
                yield Picture(caption, partial(matrix, within=part.label), size)
        return
    if "direct" in parts[0].rows[0]:
        caption = "The links that remain given the other bands. A wider line is a stronger one."
        yield Picture(caption, partial(plots_strength.dependence_graph, result))
    if parts[0].rows[1:] and not of_points:
        yield Picture("How much each band tells of each other. Darker blue is stronger.", matrix)
    if rows[1:]:
        yield Picture("The strongest pairs, with 95% intervals.", intervals)
    if "scales" in parts[0].rows[0]:
        caption = "The strongest pairs, from fine to coarse. A filled dot is a dependence found."
        yield Picture(caption, partial(plots_strength.information_by_scale, result))
    yield from _densities(result, rows)
    yield from _nulls(result, [row for row in rows if row["dependent"] is not None])


def _densities(result: xr.Dataset, rows: list[Row]) -> Iterator[Picture]:
    from rsindep.report import plots_dependence

    shown = {"the strongest pair": rows[0]} if rows else {}
    if (missed := words.mostly_missed(rows)) and missed[0] is not rows[0]:
        shown["where a correlation misses most"] = missed[0]
    for why, row in shown.items():
        if (pair := evidence_for(result, key_of(row))) and np.ptp(pair.shown, axis=1).all():
            caption = (
                f"{listed(row['bands'])}, {why}. Without dependence, both sides would look alike."
            )
            draw = partial(plots_dependence.joint_density, result, row["bands"])
            yield Picture(caption, draw, (10.5, 4.2), panels=2)


def _nulls(result: xr.Dataset, rows: list[Row]) -> Iterator[Picture]:
    from rsindep.report import plots_dependence

    if len(rows) > 1:
        shown = {"The strongest decided pair": rows[0], "The weakest decided pair": rows[-1]}
    else:
        shown = {"The pair": rows[0]} if rows else {}
    for which, row in shown.items():
        if evidence_for(result, key_of(row)):
            caption = f"{which}. Shifting one band against the other shows what chance gives."
            draw = partial(plots_dependence.null_distribution, result, row["bands"])
            yield Picture(caption, draw, (5.2, 3.2))


def record(result: xr.Dataset) -> Row:
    parts, facts = pair_rows(result), facts_of(result)
    left = {band for part in parts for band in part.bands}
    about = {key: x for key, x in facts.items() if key not in (*SET_KINDS, "coordinates")}
    about["bands"] = [band for band in facts["bands"] if band in left]
    about["pixels"] = sum(part.pixels for part in parts)
    if not parts[0].place:
        return about | _part_record(parts[0])
    key = "classes" if _is_by_class(parts) else "slices"
    return about | {key: [part.place | _part_record(part) for part in parts]}


def _part_record(part: PairRows) -> Row:
    sets = {kind: part.sets(kind) for kind in ("groups", "unrelated_sets")}
    joint = {"joint": tests[0]} if (tests := part.sets("joint")) else {}
    return {"pixels": part.pixels, **sets, **joint, "pairs": part.rows}


def frame(result: xr.Dataset) -> pd.DataFrame:
    """A row for each pair, and with scales one for each pair and scale."""
    lines = []
    for part in pair_rows(result):
        for row in part.rows:
            line = part.place | {"band_a": row["bands"][0], "band_b": row["bands"][1]}
            line |= {name: cell for name, cell in row.items() if name not in ("bands", "scales")}
            for octave in row.get("scales", [{}]):
                lines.append(
                    line | {x if x == "scale" else f"scale_{x}": octave[x] for x in octave}
                )
    return pd.DataFrame(lines)
