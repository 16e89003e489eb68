"""Typed values from the tables of a rules file, with errors that say where a mistake is."""

import math
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import xarray as xr

from rsindep.errors import InputError
from rsindep.phrases import tidy_name

# No class or band has so long a name, and comparing longer ones with all others would be slow.
_LONGEST_NAME = 500


def shown(value: Any) -> str:
    """A user's value, short and on one line."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        return repr(value if len(value) <= 60 else value[:57] + "...")
    if isinstance(value, Real):
        return "a huge number" if _is_huge(value) else str(value)
    return "a table" if isinstance(value, Mapping) else f"a {type(value).__name__}"


def _is_huge(value: Any) -> bool:
    """Python's integers can be too long to print or to turn into a float."""
    return isinstance(value, int) and value.bit_length() > 64


@contextmanager
def blaming(place: str) -> Iterator[None]:
    """Put the rule and the key in front of an error from the code that opens what they name."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from error


@dataclass(frozen=True)
class RulesTable:
    """A mapping, the `place` that errors name, and the `folder` that paths start from."""

    entries: Mapping[str, Any]
    place: str
    folder: Path

    def __contains__(self, key: str) -> bool:
        return key in self.entries

    def at(self, key: str) -> str:
        return f"{self.place}, key {shown(key)}"

    def mistake(self, key: str, problem: str) -> InputError:
        return InputError(f"{self.at(key)}: {problem}")

    def allow_only(self, *keys: str) -> None:
        for key in self.entries:
            if key not in keys:
                close = get_close_matches(str(key)[:60].lower(), keys, n=1)
                hint = f"did you mean {close[0]!r}?" if close else f"use {', '.join(keys)}"
                raise self.mistake(key, f"there is no such key here; {hint}")

    def value(self, key: str) -> Any:
        if key not in self.entries:
            raise self.mistake(key, "it is missing")
        return self.entries[key]

    def several(self, key: str) -> Sequence[Any]:
        """A list, where a single value stands for a list of one."""
        value = self.value(key)
        return value if isinstance(value, list | tuple) else [value]

    def tables(self, key: str, called: str, most: int) -> list["RulesTable"]:
        items = self.several(key)
        if len(items) > most:
            raise self.mistake(key, f"there are {len(items):,}; the limit is {most:,}")
        for item in items:
            if not isinstance(item, Mapping):
                raise self.mistake(key, f"expected a table of keys and values, not {shown(item)}")
        places = (f"{self.place}, {called.format(at + 1)}" for at in range(len(items)))
        return [
            RulesTable(item, place, self.folder) for item, place in zip(items, places, strict=True)
        ]

    def text(self, key: str) -> str:
        value = self.value(key)
        if not isinstance(value, str) or not tidy_name(value):
            raise self.mistake(key, f"expected text in quotes, not {shown(value)}")
        return value

    def names(self, key: str) -> tuple[str | int, ...]:
        """Classes or bands, each by name or by number."""
        names = self.several(key)
        for name in names:
            if isinstance(name, bool) or not isinstance(name, str | Integral):
                raise self.mistake(key, f"expected a name or a whole number, not {shown(name)}")
            if _is_huge(name) or len(str(name)) > _LONGEST_NAME:
                raise self.mistake(key, f"{shown(name)} is too long for a name")
        if not names:
            raise self.mistake(key, "the list is empty")
        return tuple(name if isinstance(name, str) else int(name) for name in names)

    def number(self, key: str) -> float:
        value: Any = self.value(key)
        is_number = isinstance(value, Real) and not isinstance(value, bool)
        if not is_number or _is_huge(value) or not math.isfinite(value):
            quotes = " without quotes" if isinstance(value, str) else ""
            raise self.mistake(key, f"expected a finite number{quotes}, not {shown(value)}")
        return float(value)

    def share(self, key: str) -> float:
        value = self.number(key)
        if not 0 <= value <= 1:
            hint = f"; for {value:g}% write {value / 100:g}" if 1 < value <= 100 else ""
            raise self.mistake(key, f"expected a share from 0 to 1, not {value:g}{hint}")
        return value

    def source(self, key: str, raster: bool) -> Any:
        """A path from the rules' folder, a URL, or the DataArray or GeoDataFrame given for one."""
        value = self.value(key)
        if isinstance(value, xr.DataArray) if raster else hasattr(value, "active_geometry_name"):
            return value
        path = os.fspath(value) if isinstance(value, os.PathLike) else value
        if not isinstance(path, str) or not path.strip():
            raise self.mistake(key, f"expected the path of a file, not {shown(value)}")
        if re.search(r"[\x00-\x1f\x7f-\x9f]", path):
            raise self.mistake(key, f"{shown(path)} is no path; write / in place of a backslash")
        return path if re.match(r"/|\w+://", path) else str(self.folder / path)
