"""Numbers that arrive as text, with a decimal point or a decimal comma.

pandas needs to be told the marks, and then drops a thousands mark wherever it stands: 1,5 is 15.
"""

import re
import unicodedata
from collections.abc import Iterable

import numpy as np

from rsindep.errors import InputError

_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "<null>", "\\n", "-", "\u2013", "\u2014", "?"}
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
"""1,234 or 1.234: the mark may part decimals or thousands."""
_FORM = r"[+-]?(?=[.,]?\d)(\d*|[1-9]\d{{0,2}}([{0} ']\d{{3}})+)([{1}]\d*)?([eE][+-]?\d+)?"
_WITH_MARK = {".": re.compile(_FORM.format(",", ".")), ",": re.compile(_FORM.format(".", ","))}


def is_missing(text: str) -> bool:
    return text.strip().casefold() in _MISSING


def decimal_marks(texts: Iterable[str]) -> str:
    """The marks that the texts use beyond doubt for decimals."""
    sure = [text for text in map(_plain, texts) if not _EITHER.fullmatch(text)]
    return "".join(
        mark
        for mark, form in _WITH_MARK.items()
        if any(mark in text and form.fullmatch(text) for text in sure)
    )


def is_number(text: str) -> bool:
    return any(form.fullmatch(_plain(text)) for form in _WITH_MARK.values())


def parse_numbers(texts: Iterable[str], usual_marks: str, where: str) -> np.ndarray:
    """A column as floats, with NaN for what is missing.

    The rest of the column settles what 1,234 means. Failing that, its mark must be one of the
    `usual_marks` for decimals.

    >>> parse_numbers(["1,234", "0,5", ""], ".", "zinc").tolist()
    [1.234, 0.5, nan]
    """
    cells = [_plain(text) for text in texts]
    marks = decimal_marks(cells)
    return np.array([_parse(text, marks, usual_marks, where) for text in cells], float)


def _parse(text: str, column_marks: str, usual_marks: str, where: str) -> float:
    if is_missing(text):
        return np.nan
    marks = ".,"
    if either := _EITHER.fullmatch(text):
        if len(column_marks) != 1 and either[1] not in (column_marks or usual_marks):
            raise InputError(
                f"{text!r} in {where} may have decimals or thousands; write the numbers with a "
                "decimal point and no other separator"
            )
        marks = column_marks if len(column_marks) == 1 else either[1]
    for mark in marks:
        if _WITH_MARK[mark].fullmatch(text):
            return float(re.sub(rf"[^\deE+\-{mark}]", "", text).replace(",", "."))
    raise InputError(f"{text[:40]!r} in {where} is not a number")


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).split()).replace("\u2212", "-")
