"""A result as sentences and tables, which the terminal and the page both show."""

import math
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import Any

VERDICTS = {True: "dependent", False: "no dependence found", None: "undecided"}
MAP_SIZE = (7.6, 5.4)  # in inches: a map with its key, at the page's width

_LINE = 80  # a terminal's usual width
_LONG_START = 10  # longer than "band_" or a year, which help to read a name
_LONG_NAME = 24  # two such names and the figures still fit a line


@dataclass(frozen=True)
class Table:
    """All cells are plain text. The columns whose positions are in `words` align left.

    The rows whose positions are in `faint` hold no finding, and are shown in grey.
    """

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    words: Sequence[int] = (0,)
    note: str = ""
    faint: Sequence[int] = ()


@dataclass(frozen=True)
class Summary:
    title: str
    findings: list[str]
    tables: list[Table] = field(default_factory=list)


@dataclass(frozen=True)
class Picture:
    """`draw` takes `ax`, which is a sequence if there are several `panels`. `size` is in inches."""

    caption: str
    draw: Callable[..., object]
    size: tuple[float, float] = (5.2, 4.3)
    panels: int = 1


def heading(source: str, facts: str, later: str | None = None) -> str:
    """A title for the results on a file, or on two dates. Folders are dropped to fit a line.

    >>> heading("data/a.tif", "4 bands"), heading("/data" * 20 + "/a.tif", "4 bands", "b.tif")
    ('data/a.tif: 4 bands', 'a.tif to b.tif: 4 bands')
    """
    paths = [source, later] if later else [source]
    whole = f"{' to '.join(paths)}: {facts}"
    short = f"{' to '.join(PurePath(path).name for path in paths)}: {facts}"
    return whole if len(whole) <= _LINE else short


def shared_start(names: Sequence[str]) -> str:
    """The long start that a product's file names share, which crowds out what tells them apart.

    >>> shared_start(["T33UUS_2023_B02", "T33UUS_2023_B03"]), shared_start(["band_1", "band_2"])
    ('T33UUS_2023_', '')
    >>> shared_start(["T33UUS_2023_", "T33UUS_2023_B03"])  # nothing would be left of the first
    ''
    """
    start = re.sub(r"[^_]*$", "", os.path.commonprefix(list(names)))  # noqa: RUF071 (no paths)
    return start if len(start) >= _LONG_START and len(names) > 1 and start not in names else ""


def with_short_names(summary: Summary, bands: Sequence[str]) -> Summary:
    """Drop a shared start from the bands' names, and number those still too long for a table."""
    findings, start = summary.findings, shared_start(bands)
    if start:
        findings = [text.replace(start, "") for text in findings]
        findings.append(f"Every band's name starts with {start}")
    short = {name: name.removeprefix(start) for name in bands}
    shown = {cell for table in summary.tables for row in table.rows for cell in row}
    key = []
    for place, name in enumerate(bands, 1):
        if len(short[name]) > _LONG_NAME and name in shown:
            key.append([f"#{place}", short[name]])
            short[name] = f"#{place}"
    tables = [
        replace(table, rows=[[short.get(cell, cell) for cell in row] for row in table.rows])
        for table in summary.tables
    ]
    keys = [Table("", ["band", "name"], key, words=(0, 1))] if key else []
    return Summary(summary.title, findings, keys + tables)


def number(value: Any, digits: int = 3) -> str:
    """
    >>> number(0.12345), number(-0.0001), number(float("nan"))
    ('0.123', '0.000', '-')
    """
    return "-" if is_missing(value) else f"{float(value):z.{digits}f}"


def percent(value: Any, digits: int = 1) -> str:
    return "-" if is_missing(value) else f"{float(value):z.{digits}%}"


def is_missing(value: Any) -> bool:
    return value is None or math.isnan(value)


def listed(names: Sequence[str], most: int = 6) -> str:
    """
    >>> listed("abc"), listed("abcdef", most=3)
    ('a, b and c', 'a, b, c and 3 more')
    """
    names = [*names[:most], f"{len(names) - most} more"] if len(names) > most + 1 else [*names]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
