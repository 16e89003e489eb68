"""What surrounds every command: the scheduler, notices, one-line errors, and the outputs."""

import json
import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

import typer
import xarray as xr

import rsindep
from rsindep.cli.options import Running, Showing
from rsindep.cli.scene_options import SceneArguments
from rsindep.cli.terminal import Messages, harmless, show
from rsindep.errors import RsindepError
from rsindep.notices import collecting_notices
from rsindep.results import with_facts

if TYPE_CHECKING:
    from rsindep.scene.scene import Scene

Paths = Sequence[str | Path | None]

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
    source: SceneArguments, options: Running, *inputs: str | None, maps: Paths = ()
) -> Iterator["Scene"]:
    """A session on a scene. `inputs` are also read, and `maps` will be written."""
    with session(options):
        scene = source.open()
        check_paths(options, [*source.scene, *scene.files, *inputs], maps)
        yield scene


def check_paths(options: Running, inputs: Paths, maps: Paths = (), others: Paths = ()) -> None:
    """Refuse a bad output before any work."""
    if options.json and options.prints_csv:
        raise typer.BadParameter("--json and --csv - would both print to stdout")
    if any(paths := [*maps, *others, options.report, None if options.prints_csv else options.csv]):
        from rsindep.output.paths import check_outputs, require_tiff_names

        require_tiff_names(maps)
        check_outputs(paths, inputs, options.overwrite)


def deliver(
    options: Running, result: xr.Dataset | xr.DataArray, training: xr.Dataset | None = None
) -> None:
    """Write a result's CSV and report, and print it. `training` is the accuracy that led to it."""
    from rsindep.engine.execute import report as report_progress
    from rsindep.report.records import as_record, summarise

    report_progress("", 1)
    result = with_facts(result, notices=_notices.get())  # type: ignore[type-var]
    earlier = [] if training is None else [training]
    # Files come first, since a reader such as `head` may close stdout and end the run.
    try:
        if options.csv and not options.prints_csv:
            _write_table(result, options.csv, options.overwrite)
        if options.report:
            rsindep.make_report(result, *earlier).save(options.report, options.overwrite)
    finally:
        if options.prints_csv:
            _write_table(result, sys.stdout)
        elif options.json:
            of_training = {} if training is None else {"training": as_record(training)}
            print_json(as_record(result) | of_training)
        else:
            if training is not None:
                show(summarise(training))
                print()
            show(summarise(result))


def _write_table(
    result: xr.Dataset | xr.DataArray, target: Path | TextIO, overwrite: bool = False
) -> None:
    from rsindep.output.paths import write_csv
    from rsindep.report.records import as_frame

    write_csv(as_frame(result), target, overwrite)


def print_json(record: dict[str, object]) -> None:
    print(json.dumps(record, allow_nan=False))
