"""What surrounds every command: the scheduler, notices, one-line errors, and the outputs."""

import json
import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any

import typer

from rsindep.cli.options import Running, SceneArguments, Showing
from rsindep.cli.terminal import Messages, harmless, show
from rsindep.errors import RsindepError
from rsindep.notices import collecting_notices
from rsindep.results import with_facts

_notices: ContextVar[list[str]] = ContextVar("notices of the command")


@contextmanager
def session(options: Showing) -> Iterator[None]:
    try:
        with ExitStack() as context:
            if options.quiet:
                logger, silence = logging.getLogger("rsindep"), logging.NullHandler()
                logger.addHandler(silence)
                context.callback(logger.removeHandler, silence)
            else:
                context.enter_context(Messages(options.verbose).shown())
            _notices.set(context.enter_context(collecting_notices()))
            if isinstance(options, Running):
                _choose_scheduler(options, context)
            yield
    except (RsindepError, MemoryError) as error:
        if options.verbose:
            raise
        cause = "out of memory; try fewer --workers" if isinstance(error, MemoryError) else error
        print(f"error: {harmless(str(cause))}", file=sys.stderr)
        raise typer.Exit(1) from None


def _choose_scheduler(options: Running, context: ExitStack) -> None:
    from rsindep.engine.execute import on_threads

    context.enter_context(on_threads(options.workers))
    if options.scheduler:
        from rsindep.engine.cluster import connected

        context.enter_context(connected(options.scheduler))


@contextmanager
def opened(
    source: SceneArguments,
    options: Running,
    *inputs: Any,
    maps: Sequence[Any] = (),
) -> Iterator[Any]:
    """A session on a scene. `inputs` are also read, and `maps` will be written."""
    with session(options):
        scene = source.open()
        check_paths(options, [*source.scene, *scene.files, *inputs], maps)
        yield scene


def check_paths(
    options: Running, inputs: list[Any], maps: Sequence[Any] = (), others: Sequence[Any] = ()
) -> None:
    """Refuse a bad output before any work."""
    to_file = None if str(options.csv) == "-" else options.csv
    if options.json and options.csv and not to_file:
        raise typer.BadParameter("--json and --csv - would both print to stdout")
    if any(paths := [*maps, *others, options.report, to_file]):
        from rsindep.output.paths import check_outputs, require_tiff_names

        require_tiff_names(maps)
        check_outputs(paths, inputs, options.overwrite)


def deliver(options: Running, result: Any, training: Any = None) -> None:
    """Write a result's CSV and report, and print it. `training` is the accuracy that led to it."""
    from rsindep.engine.execute import report as report_progress

    report_progress("", 1)
    result = with_facts(result, notices=_notices.get())
    # Files come first, since a reader such as `head` may close stdout and end the run.
    try:
        _write_files(options, result, training)
    finally:
        _print_result(options, result, training)


def _write_files(options: Running, result: Any, training: Any) -> None:
    if options.csv and str(options.csv) != "-":
        _write_table(result, options.csv, options.overwrite)
    if options.report:
        from rsindep.report.page import make_report

        page = make_report(result) if training is None else make_report(result, training)
        page.save(options.report, overwrite=options.overwrite)


def _print_result(options: Running, result: Any, training: Any) -> None:
    from rsindep.report.records import as_record, summarise

    if str(options.csv) == "-":
        _write_table(result, sys.stdout)
    elif options.json:
        print_json(
            as_record(result) | ({} if training is None else {"training": as_record(training)})
        )
    else:
        if training is not None:
            show(summarise(training))
            print()
        show(summarise(result))


def _write_table(result: Any, target: Any, overwrite: bool = False) -> None:
    from rsindep.output.paths import write_csv
    from rsindep.report.records import as_frame

    write_csv(as_frame(result), target, overwrite)


def print_json(record: dict[str, Any]) -> None:
    print(json.dumps(record, allow_nan=False))
