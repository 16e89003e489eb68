"""Dates in the names of files and bands."""

import re
from datetime import datetime, timedelta

_YEAR = r"(?P<year>19[7-9]\d|20\d\d)"
_TIME = r"(?:T(?P<hour>\d\d)[-:]?(?P<minute>\d\d)[-:]?(?P<second>\d\d)Z?)?"
_SPELLINGS = (
    rf"(?<!\d){_YEAR}(?P<mark>[-_.]?)(?P<month>\d\d)(?P=mark)(?P<day>\d\d){_TIME}(?!\d)",
    rf"(?<!\d){_YEAR}(?P<day_of_year>\d{{3}}){_TIME}(?!\d)",  # MODIS and HLS
    rf"(?<=L[CEOT]\d{{7}}){_YEAR}(?P<day_of_year>\d{{3}})",  # Landsat, after its path and row
    rf"(?<!\d){_YEAR}[-_](?P<month>\d\d)(?![-_.]?\d)",  # a monthly composite
)
_MID_MONTH = 15  # the day that stands for a monthly composite


def split_date(text: str) -> tuple[datetime | None, str]:
    """The first date in a text, and the text without any date.

    >>> split_date("T33UUS_20230601T100031_B04")
    (datetime.datetime(2023, 6, 1, 10, 0, 31), 'T33UUS_B04')
    >>> split_date("MOD13Q1.A2019033.ndvi")[0].month, split_date("band_20231399")
    (2, (None, 'band_20231399'))
    """
    for spelling in _SPELLINGS:
        for match in re.finditer(spelling, text):
            if date := _date_of(match):
                before, after = text[: match.start()], split_date(text[match.end() :])[1]
                return date, "_".join(filter(None, (x.strip("-_. ") for x in (before, after))))
    return None, text


def _date_of(match: re.Match[str]) -> datetime | None:
    parts = {key: int(x) for key, x in match.groupdict().items() if x and key != "mark"}
    day_of_year = parts.pop("day_of_year", None)
    usual = {"day": _MID_MONTH} if day_of_year is None else {"month": 1, "day": 1}
    try:
        date = datetime(**(usual | parts))  # type: ignore[arg-type]
    except ValueError:
        return None
    date += timedelta(0 if day_of_year is None else day_of_year - 1)
    return date if date.year == parts["year"] else None
