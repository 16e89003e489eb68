"""An independence test."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
import xarray as xr

from rsindep.dependence.evidence import evidence_for
from rsindep.dependence.records import SET_KINDS
from rsindep.phrases import counted
from rsindep.report import dependence_words as words
from rsindep.report.pair_rows import PairRows, Row, key_of, pair_rows, strength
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

_MOST_MATRICES = 8  # two rows of a page
_VERDICTS = {True: "dependent", False: "none found", None: "undecided"}
_LEGEND = (
    "MI: mutual information in nats, with its 95% interval. r: {correlation}. Missed: the least "
    "share of MI that a correlation would miss. rho1: the share of {unit}s where the joint density "
    "exceeds the marginals' product. KS: the published rule, which takes {unit}s as unrelated "
    "samples. The interval, p and the verdict allow for spatial autocorrelation. "
    "None found: no dependence found, which does not show that there is none."
)


def summarise(result: xr.Dataset, most_rows: int) -> Summary:
    parts, facts = pair_rows(result), facts_of(result)
    rows = [row for part in parts for row in part.rows]
    bands = list(dict.fromkeys(band for part in parts for band in part.bands))
    unit = "point" if "fields" in facts else "pixel"
    size = [counted(len(set(bands) - set(facts.get("fields", ()))), "band"), _extent(parts, unit)]
    title = heading(
        facts["title"], ", ".join(size + ["exact estimator"] * (facts["estimator"] == "exact"))
    )
    # A joined result has the attributes of its first part, which say nothing of the others.
    is_joined = len({bool(part.sets("all_bands")) for part in parts}) > 1
    findings = [] if is_joined else words.conditions(rows, facts)
    correlation = "the partial correlation" if findings else "Pearson's correlation"
    legend = _LEGEND.format(correlation=correlation, unit=unit)
    if len(parts) == 1:
        findings += words.findings(parts[0], facts)
        tables = [_pair_table("", parts[0].by_strength(), most_rows, legend)]
        tables += (
            [_scale_table(parts[0].by_strength()[:most_rows], facts["alpha"])]
            if "scales" in rows[0]
            else []
        )
    elif list(parts[0].place) == ["class"]:
        findings += [*_class_findings(parts, facts["alpha"]), *words.differences(parts)]
        most = max(2 * most_rows // len(parts), 3)
        tables = [
            _pair_table(
                f"{x.label}, {_extent([x], unit)}", x.by_strength(), most, legend * (x is parts[-1])
            )
            for x in parts
        ]
    else:
        findings += [*words.counts(rows, facts["alpha"], "test"), *words.differences(parts)]
        tables = [_series_table(parts, most_rows)]
    return with_short_names(Summary(title, findings, tables), bands)


def _extent(parts: list[PairRows], unit: str) -> str:
    if parts[1:] and list(parts[0].place) != ["class"]:
        return f"{len(parts):,} slices of {listed(list(parts[0].place))}"
    fewest, most = (sum(end(row["pixels"] for row in x.rows) for x in parts) for end in (min, max))
    return f"{fewest:,} to " * (fewest < most) + counted(most, unit)


def _class_findings(parts: list[PairRows], alpha: float) -> list[str]:
    alike: dict[str, list[str]] = {}
    for part in parts:
        sentences = [*words.counts(part.rows, alpha), *words.joint(part)]
        alike.setdefault(" ".join(sentences), []).append(part.label)
    return [f"In {listed(names, 12)}: {text}" for text, names in alike.items()]


def _pair_table(title: str, rows: list[Row], most: int, legend: str) -> Table:
    def cells(row: Row) -> list[str]:
        return [
            *row["bands"],
            number(row["mutual_information"]),
            words.interval(row, "-"),
            number(row["pearson_r"], 2),
            percent(row["beyond_correlation"], 0),
            number(row["rho1"]),
            {True: "yes", False: "no", None: "-"}[row["ks_dependent"]],
            _p_value(row["p_value"]),
            _VERDICTS[row["dependent"]],
        ]

    columns = ["band", "with", "MI", "interval", "r", "missed", "rho1", "KS", "p", "verdict"]
    if len(rows) <= most:
        return Table(title, columns, list(map(cells, rows)), (0, 1, 9), legend)
    first, last = rows[: most - most // 4], rows[len(rows) - most // 4 :]
    shown = [*map(cells, first), ["...", *[""] * 9], *map(cells, last)]
    note = f"{len(rows) - most:,} more pairs are in --csv and --json. {legend}"
    return Table(title, columns, shown, (0, 1, 9), note.strip())


def _series_table(parts: list[PairRows], most: int) -> Table:
    found = [(part.label, row) for part in parts for row in part.rows]
    cells = [
        [
            *(label, *row["bands"], number(row["mutual_information"]), words.interval(row, "-")),
            *(
                number(row["pearson_r"], 2),
                _p_value(row["p_value"]),
                _p_value(row["p_adjusted"]),
                _VERDICTS[row["dependent"]],
            ),
        ]
        for label, row in found[:most]
    ]
    note = f"{len(found) - most:,} more tests are in --csv and --json. " * (len(found) > most)
    note += "MI: mutual information in nats, with its 95% interval. Adj.: p adjusted over all."
    columns = [
        ", ".join(parts[0].place),
        "band",
        "with",
        "MI",
        "interval",
        "r",
        "p",
        "adj.",
        "verdict",
    ]
    return Table("", columns, cells, (0, 1, 2, 8), note)


def _scale_table(rows: list[Row], alpha: float) -> Table:
    def cell(octave: Row) -> str:
        return number(octave["mutual_information"], 2) + (
            "*" if octave["p_value"] <= alpha else " "
        )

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
        caption = "The strongest pairs, with 95% intervals. Those that do not overlap differ."
        yield Picture(caption, intervals, (7.6, 4.3))
        if list(parts[0].place) == ["class"]:
            largest = sorted(parts, key=lambda part: -part.pixels)[:_MOST_MATRICES]
            which = f", one of the {len(largest)} largest" * (len(largest) < len(parts))
            for part in largest:
                caption = f"Within {part.label}{which}: {_extent([part], 'pixel')}."
                yield Picture(caption, partial(matrix, within=part.label))
        return
    if "direct" in parts[0].rows[0]:
        caption = "The links that remain given the other bands. A wider line is a stronger one."
        yield Picture(caption, partial(plots_strength.dependence_graph, result))
    if parts[0].rows[1:] and not of_points:
        yield Picture("How much each two bands tell of each other. Darker is stronger.", matrix)
    if rows[1:]:
        yield Picture("The strongest pairs, with 95% intervals.", intervals)
    if "scales" in parts[0].rows[0]:
        caption = "The strongest pairs, octave by octave. A filled dot is a dependence."
        yield Picture(caption, partial(plots_strength.information_by_scale, result))
    yield from _densities(result, rows)
    yield from _nulls(result, [row for row in rows if row["dependent"] is not None])


def _densities(result: xr.Dataset, rows: list[Row]) -> Iterator[Picture]:
    from rsindep.report import plots_dependence

    missed = [x for x in rows if x["dependent"] and x["beyond_correlation"] >= words.MOSTLY_MISSED]
    shown = {"the strongest pair": rows[0]} if rows else {}
    if (
        missed
        and (most := max(missed, key=lambda x: x["beyond_correlation"] * strength(x))) != rows[0]
    ):
        shown["where a correlation misses most"] = most
    for why, row in shown.items():
        if (pair := evidence_for(result, key_of(row))) and np.ptp(pair.shown, axis=1).all():
            caption = (
                f"{listed(row['bands'])}, {why}. Without dependence, both sides would look alike."
            )
            draw = partial(plots_dependence.joint_density, result, row["bands"])
            yield Picture(caption, draw, (10.5, 4.2), panels=2)


def _nulls(result: xr.Dataset, rows: list[Row]) -> Iterator[Picture]:
    from rsindep.report import plots_dependence

    for at, end in list({0: "strongest", -1: "weakest"}.items())[: len(rows)]:
        if evidence_for(result, key_of(rows[at])):
            which = f"The {end} pair with a verdict" if rows[1:] else "The pair"
            caption = f"{which}, against its bands shifted apart, which breaks any dependence."
            draw = partial(plots_dependence.null_distribution, result, rows[at]["bands"])
            yield Picture(caption, draw, (5.2, 3.2))


def record(result: xr.Dataset) -> Row:
    parts, facts = pair_rows(result), facts_of(result)
    left = {band for part in parts for band in part.bands}
    about = {key: x for key, x in facts.items() if key not in (*SET_KINDS, "coordinates")}
    about["bands"] = [band for band in facts["bands"] if band in left]
    about["pixels"] = sum(part.pixels for part in parts)
    if not parts[0].place:
        return about | _part_record(parts[0])
    key = "classes" if list(parts[0].place) == ["class"] else "slices"
    return about | {key: [part.place | _part_record(part) for part in parts]}


def _part_record(part: PairRows) -> Row:
    sets = {kind: part.sets(kind) for kind in ("groups", "unrelated_sets")}
    joint = {"joint": test for test in part.sets("joint")}  # noqa: B035 (there is one or none)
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
