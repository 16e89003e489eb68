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
from rsindep.phrases import without_secrets_of
from rsindep.scene.native import silence_hdf5

Result = TypeVar("Result")

_REMOTE = re.compile(r"(https?|ftp|s3|gs|az)://|/vsi(curl|s3|gs|az|adls|oss|swift|webhdfs)")
_RETRY = re.compile(r"HTTP error code[^:]*: (\d+)")
_GIVEN_UP = re.compile(r"HTTP response code on \S+: (0|408|429|5\d\d)\b")
_REFUSED_MASK = re.compile(r"HTTP response code on [^\s?]+\.(msk|MSK): (40[13])\b")
# 416 is the answer to a range past the end of a file that really is cut.
_REFUSED_RANGE = re.compile(r"Got response_code=(?!416)([45]\d\d)")
_LOGGERS = [logging.getLogger(name) for name in ("rasterio._env", "rasterio._err")]
# GDAL starts afresh up to three times for one block. One round of its tries is enough to wait for.
_MOST_TIME_OUTS = 3
_POLL_SECONDS = 0.1  # too short to notice after Ctrl-C

_failed: set[str] = set()
_listening = threading.Lock()
_usual_levels: dict[str, int] = {}


class RemoteCall(threading.Thread):
    """`statuses` are those of the requests that failed, with 0 for no answer.

    `refused_masks` holds the status for each spelling of a sidecar mask that was refused.
    """

    def __init__(self, call: Callable[[], object], path: str) -> None:
        super().__init__(name="remote read", daemon=True)  # a daemon does not hold up the exit
        self.outcome = Future[object]()
        self.statuses: list[int] = []
        self.refused_masks: dict[str, int] = {}
        self.has_given_up = False
        self.path = path
        self._call = call

    def run(self) -> None:
        silence_hdf5()
        try:
            self.outcome.set_result(self._call())
        except BaseException as error:
            if isinstance(error, InputError) and not self.statuses:
                _repeat_aloud(self._call)
            self.outcome.set_exception(error)


def watched(call: Callable[[], Result], path: str, title: str) -> Result:
    """Make a call that reads `path`. For a URL it runs in a thread, which may be left behind."""
    if not _REMOTE.search(path):
        return call()
    thread = RemoteCall(partial(_afresh, call) if path in _failed else call, path)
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
    # Some servers refuse every name that they lack, and then refuse both spellings.
    if len(thread.refused_masks) == 1:
        _failed.add(path)
        [(suffix, status)] = thread.refused_masks.items()
        raise InputError(
            f"cannot read the mask {title}.{suffix}: the server answers with HTTP status {status}"
        )
    _failed.discard(path)
    return thread.outcome.result()  # type: ignore[return-value]


def _repeat_aloud(call: Callable[[], object]) -> None:
    """GDAL names the status of a refused range only among its debugging messages."""
    with _listening:
        levels = [logger.level for logger in _LOGGERS]
        for logger in _LOGGERS:
            _usual_levels[logger.name] = logger.getEffectiveLevel()
            logger.setLevel(logging.DEBUG)
        try:
            with rasterio.Env(CPL_DEBUG="VSICURL"), suppress(Exception):
                call()
        finally:
            for logger, level in zip(_LOGGERS, levels, strict=True):
                logger.setLevel(level)
            _usual_levels.clear()


def _afresh(call: Callable[[], Result]) -> Result:
    """GDAL remembers a sidecar that it could not fetch as absent, until an uncached use of it."""
    with rasterio.Env(CPL_VSIL_CURL_NON_CACHED="/vsi"), suppress(InputError):
        call()
    return call()


def _note_status(record: logging.LogRecord) -> bool:
    if isinstance(thread := threading.current_thread(), RemoteCall):
        message = record.getMessage()
        record.msg, record.args = without_secrets_of(thread.path, message), ()
        given_up = _GIVEN_UP.search(message)
        if found := given_up or _RETRY.search(message) or _REFUSED_RANGE.search(message):
            thread.statuses.append(int(found[1]))
            thread.has_given_up |= bool(given_up)
        if found := _REFUSED_MASK.search(message):
            thread.refused_masks[found[1]] = int(found[2])
    return record.levelno >= _usual_levels.get(record.name, logging.NOTSET)


for _logger in _LOGGERS:
    _logger.addFilter(_note_status)
