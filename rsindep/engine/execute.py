"""Running dask work on local threads or on the active cluster, with progress."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeVar

import dask
import dask.threaded
from dask.callbacks import Callback
from dask.system import CPU_COUNT

from rsindep.numerics.blas import one_blas_thread
from rsindep.scene.sources import shared

Result = TypeVar("Result")
Listener = Callable[[str, float], None]
"""Is told what is being done, and the share of it that is done."""

KEEP_BYTES = 400 * 2**20
"""How much may stay in memory between two passes, to spare the second a read."""

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def reporting_to(listener: Listener | None) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def step_of(label: str, done: int, steps: int) -> Iterator[None]:
    """Show whatever runs inside as one of `steps` equal parts of a longer job."""
    outer = _listener.get()
    with reporting_to(outer and (lambda _, share: outer(label, (done + share) / steps))):
        report(label, 0)
        yield


def report(label: str, share: float) -> None:
    if listener := _listener.get():
        listener(label, share)


def active_client() -> Any:
    """The `distributed.Client` that dask would use now, once it is checked; or None."""
    if "distributed" not in sys.modules:
        return None
    owner = getattr(dask.base.get_scheduler(), "__self__", None)
    if not isinstance(owner, sys.modules["distributed"].Client):
        return None
    from rsindep.engine.cluster import check_installed

    check_installed(owner)
    return owner


@contextmanager
def on_threads(count: int | None = None) -> Iterator[None]:
    """Use local threads. Naming the scheduler by a string would make dask import distributed."""
    with dask.config.set(scheduler=dask.threaded.get, num_workers=count or local_threads()):
        yield


def local_threads() -> int:
    return int(dask.config.get("num_workers", None) or CPU_COUNT)


def compute(results: Sequence[Any], label: str, milestones: Sequence[Any] = ()) -> list[Any]:
    """Compute dask collections. A cluster's progress is counted in them and in `milestones`."""
    if client := active_client():
        from rsindep.engine.cluster import gather

        return gather(client, results, milestones, partial(report, label))
    return compute_locally(results, label)


def compute_locally(results: Sequence[Any], label: str) -> list[Any]:
    with _local_run(label):
        return list(
            dask.compute(*results, scheduler=dask.threaded.get if active_client() else None)
        )


def persist(collections: Sequence[Any], label: str) -> tuple[Any, ...]:
    if active_client():
        return dask.persist(*collections)
    with _local_run(label):
        return dask.persist(*collections)


@contextmanager
def _local_run(label: str) -> Iterator[None]:
    def progress(key: Any, result: Any, graph: Any, state: dict[str, Any], worker: Any) -> None:
        left = len(state["waiting"]) + len(state["ready"]) + len(state["running"])
        report(label, len(state["finished"]) / (len(state["finished"]) + left))

    with one_blas_thread(), Callback(posttask=progress):  # dask owns the cores
        yield


def run_tasks(
    function: Callable[[Any, Any], Result],
    common: Any,
    items: Sequence[Any],
    label: str = "Computing",
    local: bool = False,
) -> list[Result]:
    """`[function(common, item) for item in items]`, each item as a dask task."""
    key = shared(common)
    tasks = [dask.delayed(partial(_apply, function, item), pure=False)(key) for item in items]
    return compute_locally(tasks, label) if local else compute(tasks, label)


def call_on(common: Any, job: tuple[Any, ...]) -> Any:
    """For `run_tasks` with jobs of several kinds, each a function and its further arguments."""
    function, *arguments = job
    return function(common, *arguments)


def _apply(function: Callable[[Any, Any], Result], item: Any, common: Any) -> Result:
    return function(common, item)
