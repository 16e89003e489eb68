"""Files of classes and their colours: a CSV, a GDAL colour file or a colour map from QGIS."""

import re
from collections.abc import Iterator
from pathlib import Path

from rsindep.errors import InputError
from rsindep.geo.vectors.text_table import (
    FirstRow,
    bare_name,
    find_first_row,
    read_lines,
    read_rows,
)
from rsindep.labels.colours import as_hex

# Patterns for the bare names of columns. Where several columns match, the earlier pattern wins.
_CHANNELS = ("r|red", "g|green", "b|blue")
_COLOUR = (r".*hex.*", r"(class|fill|map)?(colou?rs?|rgba?)(code|value|rgb)?", r"colou?rname")
_CLASS = r"class|label|category|(land)?cover"
_CODE = (rf"({_CLASS}|pixel|grid|map)?(code|value)|dn", rf"({_CLASS})id", _CLASS, "id")
_NAME = (rf"({_CLASS})?name", _CLASS, "description")
# Lines of GDAL and QGIS that give no class: comments, the kind of ramp, and nodata's colour.
_REMARK = re.compile(r"\s*(#(?![0-9a-f]{3}([0-9a-f]{3})?\s*[,;\t|])|interpolation:|nv\s)", re.I)
# Where spaces part the cells, each word of a name is a cell. No name has more words than this.
_SPARE_COLUMNS = 40

Entry = tuple[str, str, str]
"""A class as the file gives it, any name that it has besides, and its colour."""


def read_colours(path: str | Path) -> tuple[dict[str, str], dict[str, str]]:
    """The colours, and any names that the file has besides, both by its classes or codes."""
    lines = read_lines(path, "UTF-8", "save it as 'CSV UTF-8'")
    lines = ["" if _REMARK.match(line) else line for line in lines]
    header = find_first_row(lines, _is_header)
    first = header or find_first_row(lines, _is_plain_row)
    rows = read_rows(lines, first, path, _SPARE_COLUMNS).to_numpy().tolist() if first else []
    colours, names = {}, {}
    for key, name, colour in _by_header(header.cells, rows) if header else map(_by_place, rows):
        try:
            if colour:
                colours[key] = as_hex(colour)
        except InputError as error:
            raise InputError(f"{path}, class {key[:60]!r}: {error}") from error
        if colour and name:
            names[key] = name
    if not colours:
        raise InputError(f"{path} holds no colours; give it the columns class and colour")
    return colours, names


def _matching(patterns: tuple[str, ...], header: list[str]) -> list[int]:
    """The columns whose names match, in the order of the patterns."""
    names = list(map(bare_name, header))
    return [at for each in patterns for at, name in enumerate(names) if re.fullmatch(each, name)]


def _colour_columns(header: list[str]) -> list[int]:
    channels = _matching(_CHANNELS, header)
    return channels if len(channels) == len(_CHANNELS) else _matching(_COLOUR, header)[:1]


def _is_header(row: FirstRow) -> bool:
    columns = _colour_columns(row.cells)
    if row.delimiter == " ":  # a title such as "Class colours for 2020" is no header
        known = _matching(_CODE + _NAME + ("a|alpha",), row.cells)
        return bool(columns and known) and len({*columns, *known}) == len(row.cells)
    return bool(columns) and sum(map(bool, row.cells)) > len(columns)


def _is_plain_row(row: FirstRow) -> bool:
    """Whether the line has a class and what is meant as its colour, valid or not."""
    try:
        return bool(as_hex(_by_place(row.cells)[2]))
    except InputError:
        return row.delimiter != " " and sum(map(bool, row.cells)) > 1


def _by_header(header: list[str], rows: list[list[str]]) -> Iterator[Entry]:
    colour = _colour_columns(header)
    others = [at for at in range(len(header)) if at not in colour]
    key = [*_matching(_CODE + _NAME, header), *others][0]
    name = [at for at in (*_matching(_NAME, header), *others) if at != key][:1]
    if colour == [len(header) - 1]:  # red, green and blue may follow without quotes
        colour += range(len(header), len(rows[0]))
    for row in rows:
        if row != rows[0]:
            yield row[key], row[name[0]] if name else "", " ".join(row[at] for at in colour).strip()


def _by_place(row: list[str]) -> Entry:
    """With no header the class comes first, and the colour is three numbers or the last cell."""
    key, *rest = [cell for cell in row if cell] or [""]
    numbers = [cell for cell in rest if cell.isdecimal()]
    if len(numbers) >= len(_CHANNELS):
        return key, " ".join(cell for cell in rest if cell not in numbers), " ".join(numbers[:3])
    return key, " ".join(rest[:-1]), "".join(rest[-1:])
