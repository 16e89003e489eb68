"""Showing results on stdout, and progress and notices on stderr. Users' text is never markup."""

import logging
import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from rsindep.report.summary import Summary, Table

if TYPE_CHECKING:
    from rich.progress import Progress

_QUIET_SECONDS = 1.0  # a bar on a quicker job would only flicker
_SECONDS_BETWEEN_LINES = 5.0  # shows that a job is alive, without flooding a log


def harmless(text: str) -> str:
    """Text without the control characters that a terminal would obey."""
    return re.sub("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]", " ", text)


def show(summary: Summary) -> None:
    console = Console(highlight=False)
    console.print(Text(harmless(summary.title), style="bold"))
    for finding in summary.findings:
        # A line to copy must not be broken.
        console.print(Text(harmless(finding)), soft_wrap="--bands" in finding)
    for table in summary.tables:
        console.print()
        if table.title:
            console.print(Text(harmless(table.title), style="bold"))
        console.print(_rich_table(table))
        if table.note:
            console.print(Text(table.note, style="dim"))


def _rich_table(table: Table) -> RichTable:
    shown = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for at, heading in enumerate(table.columns):
        is_name = at in table.words and heading != "verdict"  # only names may be folded
        shown.add_column(
            Text(harmless(heading)),
            justify="left" if at in table.words else "right",
            overflow="fold",
            no_wrap=not is_name,
        )
    for at, row in enumerate(table.rows):
        style = "dim" if at in table.faint else None
        shown.add_row(*(Text(harmless(cell)) for cell in row), style=style)
    return shown


class Messages(logging.Handler):
    """Notices, each once, and progress: a bar in a terminal, and a line now and then elsewhere."""

    def __init__(self, verbose: bool) -> None:
        super().__init__()
        self._console = Console(stderr=True, highlight=False)
        self._verbose, self._said, self._label = verbose, set[str](), ""
        self._start = self._last_line = time.monotonic()
        self._bar: Progress | None = None

    def emit(self, record: logging.LogRecord) -> None:
        if (message := harmless(record.getMessage())) not in self._said:
            self._said.add(message)
            self._console.print(Text(message, style="italic"), soft_wrap=True)

    def progress(self, label: str, share: float) -> None:
        """An empty label ends the work, and clears the bar."""
        now = time.monotonic()
        if self._verbose and label != self._label:
            self._console.print(Text(f"{now - self._start:6.2f} s  {label or 'Done'}", style="dim"))
        self._label = label
        if not label:
            self._clear()
        elif not self._console.is_terminal:
            if now - self._last_line > _SECONDS_BETWEEN_LINES:
                self._last_line = now
                print(f"{label}: {share:.0%}", file=sys.stderr)
        elif now - self._start > _QUIET_SECONDS:
            self._bar = self._bar or self._start_bar()
            self._bar.update(self._bar.task_ids[0], description=label, completed=share)

    def _start_bar(self) -> "Progress":
        from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

        columns = "{task.description}", BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
        bar = Progress(*columns, console=self._console, transient=True, redirect_stdout=False)
        bar.add_task("", total=1.0001)  # a full bar would stop the clock between steps
        bar.start()
        return bar

    @contextmanager
    def shown(self) -> Iterator[None]:
        from rsindep.engine.execute import reporting_to

        logger = logging.getLogger("rsindep")
        logger.addHandler(self)
        try:
            with reporting_to(self.progress):
                yield
        finally:
            logger.removeHandler(self)
            self._clear()

    def _clear(self) -> None:
        if self._bar:
            self._bar.stop()
