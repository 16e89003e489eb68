"""Values out of metadata files. Each is there, once and of its kind, or is an `InputError`."""

import datetime
import json
import math
from collections.abc import Iterable
from xml.etree import ElementTree

from rsindep.errors import InputError
from rsindep.phrases import list_names


class Fields:
    """Named values of the file called `title`."""

    def __init__(self, title: str, pairs: Iterable[tuple[str, object]]) -> None:
        self.title = title
        self._values: dict[str, list[str]] = {}
        for name, value in pairs:
            if value is not None and str(value).strip():
                self._values.setdefault(name, []).append(str(value).strip())

    def __contains__(self, name: str) -> bool:
        return name in self._values

    def names(self) -> list[str]:
        return list(self._values)

    def text(self, name: str) -> str:
        if name not in self._values:
            raise InputError(f"{self.title} lacks {name}")
        values = list(dict.fromkeys(self._values[name]))
        if len(values) > 1:
            raise InputError(f"{self.title} contradicts itself: {name} is {list_names(values)}")
        return values[0]

    def number(self, name: str) -> float:
        text = self.text(name)
        try:
            number = float(text)
        except ValueError:
            number = math.nan
        if not math.isfinite(number):
            raise self.unusable(name, "a number")
        return number

    def positive(self, name: str) -> float:
        if self.number(name) <= 0:
            raise self.unusable(name, "above 0")
        return self.number(name)

    def date(self, name: str) -> datetime.date:
        text = self.text(name)
        try:
            moment = datetime.datetime.fromisoformat(text.upper())
            return (moment.astimezone(datetime.UTC) if moment.tzinfo else moment).date()
        except (ValueError, OverflowError):
            raise self.unusable(name, "a date") from None

    def unusable(self, name: str, wanted: str) -> InputError:
        shown = list_names([self.text(name)])
        return InputError(f"{self.title} gives {name} as {shown}, which is not {wanted}")


def parse_xml(content: bytes, title: str) -> ElementTree.Element:
    """The root element, with the namespaces taken off all tags."""
    try:
        root = ElementTree.fromstring(content)
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(f"{title} is cut short or is not XML: {error}") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    return root


def parse_json(content: bytes, title: str) -> object:
    try:
        return json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{title} is cut short or is not JSON: {error}") from None


def members(value: object) -> dict[str, object]:
    """The members of a JSON object. Anything else has none."""
    return value if isinstance(value, dict) else {}
