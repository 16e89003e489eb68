"""Tables in text files, as people and spreadsheets write them."""

import csv
import io
import itertools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from rsindep.errors import InputError
from rsindep.phrases import tidy_name

# The space comes last, since cells parted by any of the others may hold spaces.
_DELIMITERS = ",;\t| "
# Exports put a title and a few notes above a table, and never pages of them.
_MOST_TITLE_LINES = 50


@dataclass(frozen=True)
class FirstRow:
    """Where a table starts: the line, counted from 0, and the cells that `delimiter` parts."""

    line: int
    delimiter: str
    cells: list[str]


def read_lines(path: str | Path, encoding: str, advice: str) -> list[str]:
    """The file's lines. `advice` says what to do if it has another encoding."""
    try:
        return Path(path).read_text(encoding).removeprefix("\ufeff").split("\n")
    except UnicodeError as error:
        raise InputError(f"{path} is not {encoding} text; {advice}") from error
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error


def find_first_row(lines: Sequence[str], fits: Callable[[FirstRow], object]) -> FirstRow | None:
    """The first line that `fits` with some delimiter. What stands above it is a title."""
    for (number, line), delimiter in itertools.product(
        enumerate(lines[:_MOST_TITLE_LINES]), _DELIMITERS
    ):
        start = line[: csv.field_size_limit()].strip(" ")
        cells = next(csv.reader([start], delimiter=delimiter, skipinitialspace=True), [])
        if cells and fits(row := FirstRow(number, delimiter, list(map(tidy_name, cells)))):
            return row
    return None


def read_rows(
    lines: Sequence[str], first: FirstRow, path: str | Path, spare_columns: int = 0
) -> pd.DataFrame:
    """The cells from the first row on, as text, indexed by their row in a spreadsheet.

    Empty rows are left out. A row may be longer than the first by `spare_columns`.
    """
    trimmed = (line.lstrip(" ").rstrip(" " + first.delimiter) for line in lines[first.line :])
    columns = range(len(first.cells) + spare_columns)
    # pandas takes the table's width from its first line, so that line is a full, empty one.
    empty_row = first.delimiter.join(['""'] * len(columns))
    try:
        table = pd.read_csv(
            io.StringIO("\n".join([empty_row, *trimmed])),
            sep=first.delimiter,
            header=None,
            dtype=object,
            na_filter=False,
            skipinitialspace=True,
            skip_blank_lines=False,
            low_memory=False,
        )
    except pd.errors.ParserError as error:
        if long_line := re.search(r"fields in line (\d+)", str(error)):
            raise InputError(
                f"line {first.line + int(long_line[1]) - 1} of {path} has more cells than the "
                f"header; put quotes around any value that holds {first.delimiter!r}"
            ) from error
        raise InputError(f"{path} is not a well-formed CSV file: a quote is left open") from error
    table = table.map(str.strip).set_axis(table.index + first.line)
    return table[(table != "").any(axis=1)]


def bare_name(name: str) -> str:
    """A column's name without its case, punctuation and units.

    >>> bare_name("Point_X (m)")
    'pointx'
    """
    return re.sub(r"\(.*\)|\[.*\]|[\W_]", "", name.casefold())
