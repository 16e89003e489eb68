"""Notices: what a user should know about a result. They are logged, and kept with the result."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

logger = logging.getLogger("rsindep")

_collections: ContextVar[tuple[list[str], ...]] = ContextVar("notices", default=())


@contextmanager
def collecting_notices() -> Iterator[list[str]]:
    """A list that gains each warning of the `rsindep` logger in this thread, once."""
    notices: list[str] = []
    token = _collections.set((*_collections.get(), notices))
    try:
        yield notices
    finally:
        _collections.reset(token)


def _collect(record: logging.LogRecord) -> bool:
    for notices in _collections.get():
        if record.getMessage() not in notices:
            notices.append(record.getMessage())
    return True


logger.addFilter(_collect)
