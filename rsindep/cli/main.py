"""The `rsindep` command."""

import gc
import io
import os
import signal
import sys
import threading
from collections.abc import Callable
from typing import Annotated

import typer

import rsindep
from rsindep.cli import delivery, dependence, mapping, unlabelled
from rsindep.cli.options import StrictCommand, with_option_groups

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
_COMMANDS: dict[str, Callable[..., None]] = {
    "info": dependence.info,
    "test": dependence.test,
    "map": dependence.map_dependence,
    "select": dependence.select,
    "train": mapping.train,
    "classify": mapping.classify,
    "regress": mapping.regress,
    "cluster": unlabelled.cluster,
    "change": unlabelled.change,
    "tidy": delivery.tidy,
    "sample": delivery.sample,
    "assess": delivery.assess,
}
for name, command in _COMMANDS.items():
    app.command(name, cls=StrictCommand)(with_option_groups(command))


def _print_version(asked: bool) -> None:
    if asked:
        print(f"rsindep {rsindep.__version__}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Find which bands of a scene depend on each other, and turn scenes into maps."""


def run() -> None:
    # Like Ctrl-C, a polite kill or a closed terminal unwinds, which removes temporary files.
    for stop in signal.Signals:
        # Windows has no SIGHUP, and under nohup it is to be ignored.
        if stop.name in ("SIGTERM", "SIGHUP") and signal.getsignal(stop) != signal.SIG_IGN:
            signal.signal(stop, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # The libraries' many objects live until exit; searching them for cycles takes 0.4 s a run.
    gc.set_threshold(100_000)
    try:
        app()
    except SystemExit as end:
        if end.code and any(thread.name == "remote read" for thread in threading.enumerate()):
            _exit_at_once(end)
        raise
    finally:
        gc.freeze()


def _exit_at_once(end: SystemExit) -> None:
    """Everything is cleaned up by now, and Python would wait for reads from a stalled server."""
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(end.code if isinstance(end.code, int) else 1)
