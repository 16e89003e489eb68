"""The classes of a map: their codes, names and colours."""

import json
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from rsindep.errors import InputError
from rsindep.labels.colour_table import read_colours
from rsindep.labels.colours import as_hex, default_colours
from rsindep.limits import MAX_CLASSES, refuse_above
from rsindep.notices import logger
from rsindep.phrases import list_names, tidy_name

REJECT_NAME = "unlike any class"
# A map's widest type is int32, whose highest value is kept for nodata.
_CODE_LIMIT = 2**31 - 1


@dataclass(frozen=True)
class Legend:
    """Classes in a fixed order. Everywhere else a class is its index in this order.

    >>> legend = Legend.from_names(["water", "forest"])
    >>> legend.codes, legend.names, legend.nodata, legend.reject_code, legend.dtype.name
    ((1, 2), ('forest', 'water'), 0, 3, 'uint8')
    """

    codes: tuple[int, ...]
    names: tuple[str, ...]
    colours: tuple[str, ...]

    def __post_init__(self) -> None:
        _refuse_too_many(self.names)
        if not 0 < len(self.codes) == len(self.names) == len(self.colours):
            raise InputError("a legend needs one code, name and colour for each class")
        for code, name, colour in zip(self.codes, self.names, self.colours, strict=True):
            if type(code) is not int or abs(code) >= _CODE_LIMIT:
                raise InputError(f"the class code {code!r} is not a whole number of 32 bits")
            if not isinstance(name, str) or not name or name != tidy_name(name):
                raise InputError(f"{name!r} cannot be the name of a class")
            if not isinstance(colour, str) or not re.fullmatch(r"#[0-9a-f]{6}", colour):
                raise InputError(f"the colour {colour!r} is not of the form #rrggbb")
        if len(set(self.codes)) < len(self) or len(self._index_of_name) < len(self):
            raise InputError("two classes of a legend have the same code or name")

    @classmethod
    def from_names(cls, names: Iterable[str]) -> "Legend":
        """Text classes, numbered from 1 in alphabetical order."""
        ordered = tuple(sorted(names, key=name_key))
        _refuse_too_many(ordered)
        return cls(tuple(range(1, len(ordered) + 1)), ordered, default_colours(ordered))

    @classmethod
    def from_codes(cls, codes: Iterable[int], known: "Legend | None" = None) -> "Legend":
        """Integer classes, which keep their codes, and any name and colour that `known` has."""
        ordered = tuple(sorted({int(code) for code in codes}))
        name_of = dict(zip(known.codes, known.names, strict=True)) if known else {}
        colour_of = dict(zip(known.codes, known.colours, strict=True)) if known else {}
        names = tuple(name_of.get(code, str(code)) for code in ordered)
        _refuse_too_many(names)
        return cls(ordered, names, tuple(map(colour_of.get, ordered, default_colours(names))))

    @classmethod
    def from_json(cls, text: str) -> "Legend":
        try:
            record = json.loads(text)
            columns = [record[key] for key in ("codes", "names", "colours")]
        except (ValueError, TypeError, KeyError, RecursionError) as error:
            raise InputError("the legend is not JSON with codes, names and colours") from error
        if not all(isinstance(column, list) for column in columns):
            raise InputError("the legend's codes, names and colours must be lists")
        return cls(*map(tuple, columns))

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def has_names(self) -> bool:
        """Whether any class is called something other than its code."""
        pairs = zip(self.codes, self.names, strict=True)
        return any(name not in (str(code), REJECT_NAME) for code, name in pairs)

    @cached_property
    def dtype(self) -> np.dtype:
        """The smallest type that holds the classes, nodata and the reject code."""
        for dtype in (np.uint8, np.uint16):
            top = np.iinfo(dtype).max
            if min(self.codes) >= 0 and max(self.codes) <= top and len(self) < top:
                return np.dtype(dtype)
        return np.dtype(np.int32)

    @cached_property
    def nodata(self) -> int:
        """0 unless that is a class, and then the highest free value."""
        top = np.iinfo(self.dtype).max
        return 0 if 0 not in self.codes else next(self._free(range(top, 0, -1)))

    @cached_property
    def reject_code(self) -> int:
        """The code of pixels unlike any class: the next one after the classes, if it is free."""
        after, top = max(self.codes) + 1, np.iinfo(self.dtype).max
        candidates = (*range(after, min(after + 2, top + 1)), *range(len(self) + 2))
        return next(code for code in self._free(candidates) if code != self.nodata)

    def _free(self, candidates: Iterable[int]) -> Iterator[int]:
        return (code for code in candidates if code not in self.codes)

    @cached_property
    def _index_of_name(self) -> dict[str, int]:
        return {name_key(name): index for index, name in enumerate(self.names)}

    def find(self, name_or_code: str | int) -> int | None:
        """The index of a class, given by its name in any case or by its code."""
        key = name_key(str(name_or_code))
        if isinstance(name_or_code, str) and key in self._index_of_name:
            return self._index_of_name[key]
        if re.fullmatch(r"-?[0-9]{1,10}(\.0*)?", key) and int(float(key)) in self.codes:
            return self.codes.index(int(float(key)))
        return None

    def indices(self, values: np.ndarray) -> np.ndarray:
        """The index of each code in `values`, as int16, and -1 for any other value."""
        if values.dtype.kind == "u" and values.dtype.itemsize <= 2:
            return self._small_code_table[values]
        order = np.argsort(self.codes).astype(np.int16)
        codes = np.array(self.codes)[order]
        place = np.searchsorted(codes, values).clip(max=len(self) - 1)
        return np.where(codes[place] == values, order[place], np.int16(-1))

    @cached_property
    def _small_code_table(self) -> np.ndarray:
        return self.indices(np.arange(2**16))

    def with_colours(self, colours: Mapping[Any, Any] | str | Path) -> "Legend":
        """Recolour classes, from a mapping of names or codes to colours, or a file of them."""
        given, named = (colours, {}) if isinstance(colours, Mapping) else read_colours(colours)
        known = [key for key, name in named.items() if name_key(name) in self._index_of_name]
        if any(self.find(key) != self.find(named[key]) for key in known):
            # The file numbers the classes in its own way.
            given = {name: given[key] for key, name in named.items()}
        chosen, unknown = list(self.colours), []
        for key, colour in given.items():
            if (index := self.find(key)) is None:
                unknown.append(str(key))
            else:
                chosen[index] = as_hex(colour)
        if unknown and len(unknown) == len(given):
            raise InputError(
                f"the colours are for {list_names(unknown)}, but the classes are "
                f"{list_names(self.names)}"
            )
        if unknown:
            logger.warning(
                "The colours for %s are not used, as there is no such class.", list_names(unknown)
            )
        return replace(self, colours=tuple(chosen))


def _refuse_too_many(names: tuple[str, ...]) -> None:
    refuse_above(MAX_CLASSES, len(names) - names.count(REJECT_NAME), "classes")


def name_key(name: str) -> str:
    """What is left of a name when case, spaces and a final full stop do not count."""
    key = unicodedata.normalize("NFKC", tidy_name(name)).casefold().replace(" ", "")
    return key.rstrip(".") or key
