"""Reading expert rules from TOML or from Python mappings. Nothing in them is evaluated."""

import math
import os
import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

from rsindep.errors import InputError
from rsindep.limits import MAX_CLASSES, MAX_RULES
from rsindep.phrases import tidy_name
from rsindep.rules.fields import RulesTable, shown
from rsindep.scene.masks import LayerSource

RulesSource = str | os.PathLike[str] | Mapping[str, Any] | Sequence[Mapping[str, Any]]

# The most rules that there may be take a tenth of this, with long comments.
_MOST_BYTES = 2**20
# A range for each band of a multispectral sensor, twice over.
_MOST_CONDITIONS = 32
_BOUNDS = ("min", "above", "max", "below")
# Shares that were typed to add up to 1 may miss it by float rounding, which is far below this.
ROUNDING = 1e-9
_OUTCOME = ("classes", "interval", "probability")


@dataclass(frozen=True, eq=False)
class Range:
    """Physical values of one band, of the normalised difference of two, or of another `raster`.

    `bounds` has min (>=), above (>), max (<=) or below (<). Every `place` is for messages.
    """

    place: str
    bands: tuple[str | int, ...]
    raster: LayerSource | None
    bounds: Mapping[str, float]


@dataclass(frozen=True, eq=False)
class Area:
    """The inside or the outside of the polygons in a file or a GeoDataFrame."""

    place: str
    polygons: Any
    inside: bool


@dataclass(frozen=True)
class Outcome:
    """Some `classes`, or else the ends of a quantity's `interval`, and their probability."""

    place: str
    classes: tuple[str | int, ...]
    interval: tuple[float, float] | None
    probability: float


@dataclass(frozen=True)
class Rule:
    """Where all the ranges and areas hold, each of the `sets` has its probability."""

    name: str
    ranges: tuple[Range, ...]
    areas: tuple[Area, ...]
    sets: tuple[Outcome, ...]
    confidence: float
    target: str | None


@dataclass(frozen=True, eq=False)
class Sample:
    """Labelled points that were placed at random."""

    place: str
    points: Any
    field: str | None
    crs: str | None
    encoding: str | None = None


@dataclass(frozen=True)
class Rules:
    rules: tuple[Rule, ...]
    sample: Sample | None = None
    path: str | None = None

    @property
    def files(self) -> list[str]:
        """The rules file, and every file that it names."""
        sources = [self.path, self.sample and self.sample.points]
        for rule in self.rules:
            sources += [part.raster for part in rule.ranges]
            sources += [part.polygons for part in rule.areas]
        return list(dict.fromkeys(source for source in sources if isinstance(source, str)))


def read_rules(source: RulesSource | Rules) -> Rules:
    """Read a TOML file, the same structure as a mapping, or a list of rules.

    Classes, bands and files are checked later, when the rules meet a scene and a model.

    >>> rule = {"where": [{"band": "nir", "max": 0.05}], "classes": "water", "probability": 0.9}
    >>> read_rules([rule | {"confidence": 0.8}]).rules[0].name
    'rule 1'
    """
    if isinstance(source, Rules):
        return source
    if isinstance(source, str | os.PathLike):
        path = os.fspath(source)
        rules = _rules(RulesTable(_parsed(path), path, Path(path).absolute().parent))
        return replace(rules, path=path)
    if not isinstance(source, Mapping | list | tuple):
        raise InputError(f"rules are a path, a mapping or a list of mappings, not {shown(source)}")
    entries = source if isinstance(source, Mapping) else {"rule": source}
    return _rules(RulesTable(entries, "the rules", Path.cwd()))


def _parsed(path: str) -> dict[str, Any]:
    try:
        with Path(path).open("rb") as file:
            content = file.read(_MOST_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read the rules in {path}: {error.strerror}") from error
    if len(content) > _MOST_BYTES:
        raise InputError(f"{path} is too large for a rules file; the limit is 1 MB")
    try:
        text = content.decode("utf-8-sig")
        return tomllib.loads(text)
    except UnicodeError as error:
        raise InputError(f"{path} is not UTF-8 text, as TOML must be; save it as UTF-8") from error
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}{_line_of(error, text)}: not valid TOML: {error}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} holds a number or a nesting that is too long") from error


def _line_of(error: Exception, text: str) -> str:
    """The rule and the line that a syntax error is in."""
    if not (found := re.search(r"at line (\d+), column \d+\)$", str(error))):
        return ""
    lines = text.split("\n")[: int(found[1])]
    rule = sum(bool(re.match(r"\s*\[\[\s*rule\s*]]", line)) for line in lines)
    return f"{f', rule {rule}' if rule else ''}, at {shown(lines[-1].strip())}"


def _rules(document: RulesTable) -> Rules:
    document.allow_only("rule", "sample")
    tables = document.tables("rule", "rule {}", MAX_RULES) if "rule" in document else []
    if not tables:
        raise InputError(f"there is no rule in {document.place}; each starts with [[rule]]")
    rules: dict[str, Rule] = {}
    for number, table in enumerate(tables, 1):
        name = tidy_name(table.text("name")) if "name" in table else f"rule {number}"
        if "name" in table:
            table = replace(table, place=f"{table.place} {shown(name)}")
        if name in rules:
            raise table.mistake("name", "an earlier rule has the same name")
        rules[name] = _rule(table, name)
    samples = document.tables("sample", "sample", 1) if "sample" in document else []
    return Rules(tuple(rules.values()), _sample(samples[0]) if samples else None)


def _rule(table: RulesTable, name: str) -> Rule:
    table.allow_only("name", "where", "target", *_OUTCOME, "sets", "confidence")
    if "where" not in table:
        raise table.mistake("where", "it is missing; for the whole scene write where = []")
    conditions = [_condition(t) for t in table.tables("where", "condition {}", _MOST_CONDITIONS)]
    sets = _outcomes(table)
    confidence = table.share("confidence")
    if confidence == 1:
        raise table.mistake("confidence", "it must be below 1; for near certainty write 0.99")
    ranges = tuple(part for part in conditions if isinstance(part, Range))
    areas = tuple(part for part in conditions if isinstance(part, Area))
    target = table.text("target") if "target" in table else None
    if target and sets[0].interval is None:
        raise table.mistake("target", "it goes with an interval, not with classes")
    return Rule(name, ranges, areas, sets, confidence, target)


def _outcomes(rule: RulesTable) -> tuple[Outcome, ...]:
    tables = [rule]
    if "sets" in rule:
        if any(key in rule for key in _OUTCOME):
            raise rule.mistake("sets", "give either this, or classes and probability")
        if not (tables := rule.tables("sets", "set {}", MAX_CLASSES)):
            raise rule.mistake("sets", "the list is empty")
        for table in tables:
            table.allow_only(*_OUTCOME)
    sets = tuple(map(_outcome, tables))
    if (total := sum(outcome.probability for outcome in sets)) > 1 + ROUNDING:
        raise rule.mistake("probability", f"the sets add up to {total:.10g}, which is over 1")
    intervals = sorted(outcome.interval for outcome in sets if outcome.interval)
    if 0 < len(intervals) < len(sets):
        raise rule.mistake("sets", "give classes in all of them, or an interval in all")
    if any(end > start for (_, end), (start, _) in pairwise(intervals)):
        raise rule.mistake("sets", "two of the intervals overlap")
    return sets


def _outcome(table: RulesTable) -> Outcome:
    if "interval" not in table:
        return Outcome(table.place, table.names("classes"), None, table.share("probability"))
    if "classes" in table:
        raise table.mistake("interval", "give either this or classes")
    if not isinstance(entries := table.value("interval"), Mapping):
        raise table.mistake("interval", "expected bounds, as in { min = 200, max = 500 }")
    ends = replace(table, entries=entries, place=table.at("interval"))
    ends.allow_only(*_BOUNDS)
    if not entries:
        raise table.mistake("interval", "it needs a bound: min, max, above or below")
    bounds = _bounds(ends, "interval")
    low = bounds.get("min", bounds.get("above", -math.inf))
    high = bounds.get("max", bounds.get("below", math.inf))
    if low == high:
        raise table.mistake("interval", "a single value has no probability; widen it")
    return Outcome(table.place, (), (low, high), table.share("probability"))


def _condition(table: RulesTable) -> Range | Area:
    table.allow_only("band", "index", "raster", "inside", "outside", *_BOUNDS)
    kinds = [key for key in ("inside", "outside", "raster", "index", "band") if key in table]
    if not kinds:
        raise table.mistake("band", "it is missing; give band, index, raster, inside or outside")
    kind = kinds[0]
    if kind in ("inside", "outside"):
        allowed = {kind}
    else:
        allowed = {kind, *_BOUNDS} | ({"band"} if kind == "raster" else set())
    if stray := [key for key in table.entries if key not in allowed]:
        raise table.mistake(stray[0], f"it does not go with {kind!r}; start another condition")
    if kind in ("inside", "outside"):
        return Area(table.at(kind), table.source(kind, raster=False), kind == "inside")
    bands = table.names("index" if kind == "index" else "band") if kinds != ["raster"] else ()
    if kind == "index" and len(bands) != 2:
        raise table.mistake(kind, 'expected two bands, as in ["nir", "red"]')
    if kind != "index" and len(bands) > 1:
        raise table.mistake("band", "expected one band")
    raster = table.source(kind, raster=True) if kind == "raster" else None
    if raster is not None and bands and not (isinstance(raster, str) and type(bands[0]) is int):
        raise table.mistake("band", "beside raster, it is the number of a band in that file")
    return Range(table.at(kind), bands, raster, _bounds(table, kind))


def _bounds(table: RulesTable, kind: str) -> dict[str, float]:
    bounds = {key: table.number(key) for key in _BOUNDS if key in table}
    if not bounds:
        raise table.mistake(kind, "it needs a bound: min, max, above or below")
    for closed, strict in (("min", "above"), ("max", "below")):
        if closed in bounds and strict in bounds:
            raise table.mistake(strict, f"give either this or {closed!r}")
    for key, value in bounds.items():
        if kind == "index" and abs(value) > 1:
            raise table.mistake(key, f"a normalised difference is from -1 to 1, not {value:g}")
    if len(bounds) == 2:
        (lower, low), (upper, high) = bounds.items()
        if low > high or (low == high and (lower, upper) != ("min", "max")):
            raise table.mistake(lower, f"no value has {lower} = {low:g} and {upper} = {high:g}")
    return bounds


def _sample(table: RulesTable) -> Sample:
    table.allow_only("points", "field", "crs", "encoding")
    details = (table.text(key) if key in table else None for key in ("field", "crs", "encoding"))
    return Sample(table.at("points"), table.source("points", raster=False), *details)
