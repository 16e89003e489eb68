"""Which field of a table holds the labels, and what its values mean."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd

from rsindep.errors import InputError
from rsindep.geo.vectors.spelled_numbers import is_missing, is_number, parse_numbers
from rsindep.labels.colours import default_colours
from rsindep.labels.kinds import FOR_MISSING
from rsindep.labels.legend import Legend, name_key
from rsindep.limits import MAX_CLASSES, refuse_above
from rsindep.methods.fill import find_fill_in_column
from rsindep.notices import logger
from rsindep.phrases import list_names, tidy_name

_CLASS_WORD = "label|class|landcover|landuse|lulc|cover|category|klasse|classe|clase|класс"
_CLASS_FIELDS = (rf"({_CLASS_WORD})(s|name|class|type)?", rf"({_CLASS_WORD})(id|code|value)|code")
_BOOKKEEPING = r"(f|o|g|object|ogcf)?id|(system)?index|shape(area|leng|length)"
# Codes such as 1.1 and 2.1 repeat, or are few. More than this, mostly unrepeated, are measurements.
_FEW_CODES = 20


def find_field(wanted: str, columns: Sequence[str]) -> str | None:
    """The column of this name; case and spaces count only to tell two columns apart."""
    if wanted in columns:
        return wanted
    alike = [column for column in columns if name_key(column) == name_key(wanted)]
    return alike[0] if len(alike) == 1 else None


def field_names(field: str | Sequence[str], columns: Sequence[str]) -> list[str]:
    """One name, several, or several joined by commas, as a list."""
    given = [field] if isinstance(field, str) else field
    return [x for text in given for x in ([text] if find_field(text, columns) else text.split(","))]


def choose_fields(
    table: pd.DataFrame, field: str | Sequence[str] | None, continuous: bool, source: str
) -> tuple[str, ...]:
    """The fields asked for, or else the obvious one."""
    columns = list(table.columns)
    offer = f"its fields are {list_names(columns, 40)}" if columns else "it has no fields"
    if not field:
        obvious = _obvious_fields(table, continuous)
        if len(obvious) != 1:
            raise InputError(f"say with --field which field of {source} holds the labels; {offer}")
        return (obvious[0],)
    chosen = []
    for name in field_names(field, columns):
        if (found := find_field(name, columns)) is None:
            raise InputError(f"{source} has no field {name!r}; {offer}")
        chosen.append(found)
    if len(chosen) > 1 and not continuous:
        raise InputError(f"classes come from one field, not from {list_names(chosen)}")
    return tuple(dict.fromkeys(chosen))


def _obvious_fields(table: pd.DataFrame, continuous: bool) -> list[str]:
    word = {name: re.sub(r"[\W_]", "", name.casefold()) for name in table}
    for pattern in () if continuous else _CLASS_FIELDS:
        if named := [name for name in word if re.fullmatch(pattern, word[name])]:
            return named
    values = {name: set(_texts(table[name])) - {""} for name in table}
    filled = [name for name in table if values[name]]
    telling = [name for name in filled if not re.fullmatch(_BOOKKEEPING, word[name])]
    if continuous:
        return [name for name in telling if any(map(is_number, values[name]))]
    # People often type class numbers into the `id` field that QGIS gives a new layer.
    repeated = [name for name in filled if len(values[name]) < len(table)]
    if telling and set(repeated) - set(telling):
        return []
    return telling or repeated


def _texts(column: pd.Series) -> list[str]:
    """The values as tidy text, and "" where there is none."""
    texts = column.astype(object).where(column.notna(), "").map(str).tolist()
    tidy = {text: "" if is_missing(text) else tidy_name(text) for text in set(texts)}
    return [tidy[text] for text in texts]


def holds_numbers(column: pd.Series) -> bool:
    """Whether most of what is not empty is a number, or spells one. Reading refuses the rest."""
    texts = list(filter(None, _texts(column)))
    return 2 * sum(map(is_number, texts)) > len(texts)


def read_classes(column: pd.Series, marks: str, where: str) -> tuple[Legend, np.ndarray]:
    """The legend of a column, and each row's index in it, or -1 for an empty label."""
    texts = _texts(column)
    uses = Counter(filter(None, texts))
    if not uses:
        raise InputError(f"{where} is empty")
    if all(map(is_number, uses)):
        values = read_numbers(column, marks, where)
        distinct = np.unique(values[~np.isnan(values)])
        texts = ["" if np.isnan(value) else text for text, value in zip(texts, values, strict=True)]
        uses = Counter(filter(None, texts))
        if pd.api.types.is_numeric_dtype(column) or not _are_text_codes(uses, distinct):
            legend = Legend.from_codes(whole_codes(distinct, where))
            return legend, legend.indices(values)
    spellings = defaultdict(list)
    for text in sorted(uses, key=lambda text: (uses[text], text), reverse=True):
        spellings[name_key(text)].append(text)
    refuse_above(MAX_CLASSES, len(spellings), f"classes in {where}")
    # Of the spellings of one class, the most used one names it.
    legend = Legend.from_names(first for first, *_ in spellings.values())
    merged = [" = ".join(map(repr, alike)) for alike in spellings.values() if len(alike) > 1]
    if merged:
        logger.warning(
            "Took these spellings in %s as one class each: %s.", where, "; ".join(merged)
        )
    index = {text: legend.find(text) for text in uses}
    return legend, np.array([index.get(text, -1) for text in texts], np.int16)


def with_names(codes: Legend, targets: np.ndarray, column: pd.Series, where: str) -> Legend:
    """The legend of the rows' `targets`, with the name that `column` gives each code."""
    if codes.has_names:
        raise InputError(
            f"with --names the labels must be whole numbers, unlike the first of {where}"
        )
    spellings: list[dict[str, str]] = [{} for _ in codes.codes]
    for index, text in zip(targets.tolist(), _texts(column), strict=True):
        if index >= 0 and text:
            spellings[index].setdefault(name_key(text), text)
    names = []
    for code, found in zip(codes.codes, spellings, strict=True):
        if len(found) > 1:
            raise InputError(f"{where} give the code {code} the names {list_names(found.values())}")
        names.append(next(iter(found.values()), str(code)))
    [(commonest, uses)] = Counter(map(name_key, names)).most_common(1)
    if uses > 1:
        raise InputError(f"{where} give several codes the name {commonest!r}")
    return Legend(codes.codes, tuple(names), default_colours(names))


def _are_text_codes(uses: Counter[str], numbers: np.ndarray) -> bool:
    """Whether texts that spell `numbers` say more than whole numbers do: 011 and 11, or 2.1."""
    if (numbers != np.round(numbers)).any():
        return len(uses) <= max(_FEW_CODES, uses.total() / 2)
    # A spreadsheet may have written 3 as 3.0 in some rows.
    return len({re.sub(r"[.,]0{0,2}$", "", text) for text in uses}) > len(numbers)


def whole_codes(distinct: np.ndarray, where: str) -> np.ndarray:
    """Check that distinct values can be class codes."""
    if len(broken := distinct[distinct != np.round(distinct)]):
        raise InputError(
            f"{where} holds {broken[0]:g}, which is no class code; for a quantity, use regress"
        )
    if len(distinct) > MAX_CLASSES:
        raise InputError(
            f"{where} has more distinct values than the limit of {MAX_CLASSES} classes"
        )
    return distinct


def read_numbers(column: pd.Series, marks: str, where: str) -> np.ndarray:
    """A column as floats, with NaN for an empty or infinite value, or the likes of -9999."""
    if pd.api.types.is_numeric_dtype(column):
        values = column.to_numpy(float, na_value=np.nan)
    else:
        values = parse_numbers(_texts(column), marks, where)
    return np.where(np.isfinite(values) & ~np.isin(values, FOR_MISSING), values, np.nan)


def read_measurements(column: pd.Series, marks: str, where: str) -> np.ndarray:
    """As `read_numbers`, with NaN also for codes such as -999 that lie far from the rest."""
    values = read_numbers(column, marks, where)
    fill, doubtful = find_fill_in_column(values)
    if doubtful:
        raise InputError(
            f"{doubtful[0]:g} is repeated in {where}, apart from its other values; empty those "
            "cells if it means that there is none, or change it slightly if it was measured"
        )
    if fill:
        logger.warning("Took %s in %s as no value.", list_names(f"{x:g}" for x in fill), where)
    return np.where(np.isin(values, fill), np.nan, values)
