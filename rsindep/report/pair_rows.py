"""A test's result as rows, for each of its dates and classes.

Everything is taken from the variables as they are now, so a result that was sliced, joined or read
from a file is reported as what it holds.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import xarray as xr

from rsindep.dependence.evidence import pair_key
from rsindep.errors import InputError
from rsindep.phrases import list_names
from rsindep.report.summary import is_missing
from rsindep.results import facts_of

Row = dict[str, Any]

NO_INFORMATION = 0.005  # nats: an interval that starts below this is printed as starting at 0.00

_PLACING = "pair", "band_a", "band_b", "scale"  # they say which row it is, and are no figures
_NEEDED = (
    "pixels",
    "reason",
    "p_value",
    "rho1",
    "band_a",
)  # a choice of variables loses one of these


@dataclass(frozen=True)
class PairRows:
    """The pairs at one `place`: a label for each further dimension, such as `class` or `time`."""

    place: dict[str, Any]
    rows: list[Row]
    facts: Row

    @property
    def label(self) -> str:
        return ", ".join(map(str, self.place.values()))

    @property
    def bands(self) -> list[str]:
        return list(dict.fromkeys(band for row in self.rows for band in row["bands"]))

    @property
    def pixels(self) -> int:
        """Those valid in all the bands; or, if some pairs were dropped, the fewest of any pair."""
        whole = self.sets("all_bands")
        return whole[0]["pixels"] if whole else min(row["pixels"] for row in self.rows)

    def by_strength(self) -> list[Row]:
        return sorted(self.rows, key=strength, reverse=True)

    def sets(self, kind: str) -> list[Row]:
        """The sets of bands that were found among these very pairs."""
        found = {}
        for known in self.facts.get(kind, ()):
            first = self._by_bands.get(tuple(known["bands"][:2]))
            is_here = first is not None and key_of(first) == known["key"]
            if is_here and all(pair in self._by_bands for pair in combinations(known["bands"], 2)):
                found[known["key"]] = {x: known[x] for x in known if x != "key"}
        return list(found.values())

    @cached_property
    def _by_bands(self) -> dict[tuple[str, ...], Row]:
        return {tuple(row["bands"]): row for row in self.rows}


def pair_rows(result: xr.Dataset) -> list[PairRows]:
    if getattr(result, "attrs", {}).get("kind") != "test":
        raise InputError("this needs the result of independence_test")
    if lost := [name for name in _NEEDED if name not in result.variables]:
        raise InputError(f"this test has lost its variable {lost[0]!r}, which a report needs")
    if not result["pixels"].size:
        raise InputError("this test has no pair left")
    counted = result["pixels"].expand_dims("pair") if not result["pair"].ndim else result["pixels"]
    dims = [dim for dim in counted.dims if dim != "pair"]
    layout = counted.transpose(*dims, "pair")
    columns = dict(_columns(result, layout))
    labels = {str(dim): _labels(result[dim]) for dim in dims}
    scales = np.atleast_1d(result["scale"]).tolist() if "scale" in result.coords else []
    facts, parts = facts_of(result), []
    for at in np.ndindex(layout.shape[:-1]):
        of_part = {name: column[at].tolist() for name, column in columns.items()}
        rows = [
            dict(zip(of_part, cells, strict=True)) for cells in zip(*of_part.values(), strict=True)
        ]
        place = {dim: labels[dim][index] for dim, index in zip(labels, at, strict=True)}
        # A pair that `where` has blanked is as good as dropped.
        if kept := [_tidied(row, scales) for row in rows if not is_missing(row["pixels"])]:
            parts.append(PairRows(place, kept, facts))
    return parts


def one_part(result: xr.Dataset, within: str | None) -> PairRows:
    """The only part of a result, or the class or date that `within` names."""
    parts = {part.label: part for part in pair_rows(result)}
    if within is None and len(parts) == 1:
        return next(iter(parts.values()))
    if str(within) in parts:
        return parts[str(within)]
    if "" in parts:
        raise InputError("`within` needs a test with `by`, or of a cube")
    kind = "classes" if "class" in result.dims else "slices"
    raise InputError(f"`within` must name one of the {kind}: {list_names(parts)}")


def is_finding(row: Row) -> bool:
    """Whether a pair is dependent, or has no verdict but an interval that stays clear of 0."""
    if row["dependent"] is not None:
        return bool(row["dependent"])
    return strength(row) >= 0 and not row["mutual_information_low"] < NO_INFORMATION


def strength(row: Row) -> float:
    """The mutual information, for sorting: -1 where there is none."""
    return -1 if is_missing(row["mutual_information"]) else row["mutual_information"]


def key_of(row: Row) -> int:
    return pair_key(row["bands"], row)


def _columns(result: xr.Dataset, layout: xr.DataArray) -> Iterator[tuple[str, np.ndarray]]:
    for name in ("band_a", "band_b", *result.data_vars):
        variable = result.variables[name]
        sizes = {**layout.sizes, **variable.sizes}
        yield str(name), variable.set_dims(sizes).transpose(*sizes).values


def _labels(coordinate: xr.DataArray) -> list[Any]:
    if coordinate.dtype.kind == "M":
        days = np.datetime_as_string(coordinate.values, "D").tolist()
        moments = np.datetime_as_string(coordinate.values, "auto").tolist()
        return days if len(set(days)) == len(set(moments)) else moments
    return [x if isinstance(x, int | float) else str(x) for x in coordinate.values.tolist()]


def _tidied(row: Row, scales: list[int]) -> Row:
    """Files keep a truth value that may be missing as 1, 0 or NaN."""
    tidy: Row = {"bands": [row["band_a"], row["band_b"]]}
    tidy |= {x: row[x] for x in row if x not in _PLACING and not x.startswith("scale_")}
    for name in ("dependent", "ks_dependent", "dependence_found", "direct"):
        if name in row:
            tidy[name] = None if is_missing(row[name]) else bool(row[name])
    tidy |= {"reason": row["reason"] or None, "pixels": int(row["pixels"])}
    if figures := {
        x.removeprefix("scale_"): np.ravel(row[x]) for x in row if x.startswith("scale_")
    }:
        tidy["scales"] = [
            {"scale": scale} | {name: float(values[at]) for name, values in figures.items()}
            for at, scale in enumerate(scales)
        ]
    return tidy
