"""The `rsindep` command."""

import gc
import inspect
import io
import os
import signal
import sys
import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import wraps
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

import rsindep
from rsindep.cli import delivery, dependence, mapping, unlabelled


class StrictCommand(TyperCommand):
    """Refuses a repeated option that takes one value, where typer would drop all but the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        for given, count in Counter(self.make_parser(ctx).parse_args(list(args))[2]).items():
            if count > 1 and not given.multiple and not getattr(given, "is_flag", False):
                raise typer.BadParameter(f"{given.opts[0]} can be given only once", ctx)
        return super().parse_args(ctx, args)


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show typer the fields of each dataclass parameter, and hand the command the dataclass."""
    groups: dict[str, Any] = {}
    parameters: list[inspect.Parameter] = []
    for parameter in inspect.signature(command).parameters.values():
        if is_dataclass(parameter.annotation):
            groups[parameter.name] = parameter.annotation
            parameters += inspect.signature(groups[parameter.name]).parameters.values()
        else:
            parameters.append(parameter)

    @wraps(command)
    def call(**given: Any) -> None:
        built = {
            name: group(**{field.name: given.pop(field.name) for field in fields(group)})
            for name, group in groups.items()
        }
        command(**built, **given)

    flat = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
    call.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    call.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return call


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
