"""Calls of GDAL on a URL, which Ctrl-C can end and whose HTTP failures are never silent.

GDAL retries by itself, but tells of a lasting failure only in a warning. A sidecar that cannot be
fetched then counts as absent, and a block as damaged.
"""

import logging
import re
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial
from typing import TypeVar

import rasterio

from rsindep.errors import InputError
from rsindep.phrases import without_secrets

Result = TypeVar("Result")

_REMOTE = re.compile(r"(https?|ftp|s3|gs|az)://|/vsi(curl|s3|gs|az|adls|oss|swift|webhdfs)")
_RETRY = re.compile(r"HTTP error code[^:]*: (\d+)")
_GIVEN_UP = re.compile(r"HTTP response code on \S+: (0|408|429|5\d\d)\b")
# GDAL starts afresh up to three times for one block. One round of its tries is enough to wait for.
_MOST_TIME_OUTS = 3
_POLL_SECONDS = 0.1  # too short to notice after Ctrl-C

_failed: set[str] = set()


class RemoteCall(threading.Thread):
    """`statuses` are those that GDAL retried on, with 0 for no answer."""

    def __init__(self, call: Callable[[], object]) -> None:
        super().__init__(name="remote read", daemon=True)  # a daemon does not hold up the exit
        self.outcome = Future[object]()
        self.statuses: list[int] = []
        self.has_given_up = False
        self._call = call

    def run(self) -> None:
        try:
            self.outcome.set_result(self._call())
        except BaseException as error:
            self.outcome.set_exception(error)


def watched(call: Callable[[], Result], path: str, title: str) -> Result:
    """Make a call that reads `path`. For a URL it runs in a thread, which may be left behind."""
    if not _REMOTE.search(path):
        return call()
    thread = RemoteCall(partial(_afresh, call) if path in _failed else call)
    thread.start()
    while not wait([thread.outcome], _POLL_SECONDS).done:
        if thread.statuses.count(0) >= _MOST_TIME_OUTS:
            _failed.add(path)
            raise InputError(f"cannot read {title}: the server does not answer")
    if thread.has_given_up or (thread.statuses and thread.outcome.exception()):
        _failed.add(path)
        status = thread.statuses[-1]
        cause = f"answers with HTTP status {status}" if status else "does not answer"
        raise InputError(f"cannot read {title}: the server {cause}")
    _failed.discard(path)
    return thread.outcome.result()  # type: ignore[return-value]


def _afresh(call: Callable[[], Result]) -> Result:
    """GDAL remembers a sidecar that it could not fetch as absent, until an uncached use of it."""
    with rasterio.Env(CPL_VSIL_CURL_NON_CACHED="/vsi"), suppress(InputError):
        call()
    return call()


def _note_status(record: logging.LogRecord) -> bool:
    if isinstance(thread := threading.current_thread(), RemoteCall):
        record.msg, record.args = without_secrets(record.getMessage()), ()
        given_up = _GIVEN_UP.search(record.msg)
        if found := given_up or _RETRY.search(record.msg):
            thread.statuses.append(int(found[1]))
            thread.has_given_up |= bool(given_up)
    return True


for _name in ("rasterio._env", "rasterio._err"):
    logging.getLogger(_name).addFilter(_note_status)
