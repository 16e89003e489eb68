"""Names, counts and URLs as they stand in one-line messages."""

import re
import unicodedata
from collections.abc import Iterable

_LONGEST_NAME = 60  # leaves room on a line for the message around it
# A URL's query. It ends at a blank or a quote, without the sentence's own punctuation.
_QUERY = r"""[^\s"']*?(?=[:,;.]?(?:[\s"']|$))"""


def tidy_name(name: str) -> str:
    """A name on one line, with single spaces and no control characters."""
    visible = re.sub("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]", " ", name)
    return unicodedata.normalize("NFC", " ".join(re.sub("[\u200b\ufeff]", "", visible).split()))


def list_names(names: Iterable[object], most: int = 12) -> str:
    """
    >>> list_names("abcde", most=3)
    'a, b, c and 2 more'
    """
    shown = [tidy_name(str(name))[:_LONGEST_NAME] for name in names]
    more = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more


def counted(count: int, noun: str, plural: str = "") -> str:
    """
    >>> counted(1, "pixel"), counted(2000, "class", "classes")
    ('1 pixel', '2,000 classes')
    """
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def without_secrets(text: str) -> str:
    """Text in which no URL has its user, password or query, any of which may be a credential.

    >>> without_secrets("cannot open https://me:word@host/a.tif?sig=1: status 403")
    'cannot open https://host/a.tif: status 403'
    """
    text = re.sub(r"(?<=://)[^/\s]*@", "", text)
    return re.sub(rf"((?:://|/vsi)[^?\s]*)\?{_QUERY}", r"\1", text)


def without_secrets_of(url: str, message: str) -> str:
    """The same for a library's message, which may name only what follows the URL's last slash.

    >>> without_secrets_of("https://host/a.vrt", "b.tif?sig=1&x=2, band 1: cut")
    'b.tif, band 1: cut'
    >>> without_secrets_of("https://host/a.tif?sig=one/two", "two: cut")
    'a.tif: cut'
    """
    address, _, query = url.partition("?")
    if "/" in query and (tail := query.rpartition("/")[2]):
        name = address.rpartition("/")[2]
        message = re.sub(rf"""(?<![^\s"']){re.escape(tail)}(?!\w)""", lambda _: name, message)
    return re.sub(rf"(?<=\S)\?(?=\w){_QUERY}", "", without_secrets(message))
