"""Work on a dask cluster: connecting, checking the workers, and fetching results as they come."""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any

import distributed
from dask.delayed import Delayed
from distributed import Client, Future, KilledWorker
from distributed.comm import CommClosedError

from rsindep.errors import ClusterError

_CONNECT_SECONDS = 5
_SECONDS_WITHOUT_WORKERS = 20
_BLOCKS_IN_FLIGHT_PER_THREAD = 4


@contextmanager
def connected(address: str) -> Iterator[Client]:
    """A client that is dask's default while the block runs."""
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        client = Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError, TypeError) as error:
        raise ClusterError(f"cannot reach a dask scheduler at {address}") from error
    with client:
        yield client


def check_workers(client: Client, files: Sequence[str]) -> None:
    """Refuse a cluster whose workers lack this version of rsindep, or cannot read the files."""
    from rsindep import __version__

    def trouble(version: str, files: Sequence[str]) -> str:
        # Local, so that it travels as code and runs where rsindep is missing.
        import importlib
        import pathlib

        try:
            theirs = importlib.import_module("rsindep").__version__
        except ImportError:
            return "does not have rsindep; install it on every worker"
        if theirs != version:
            return f"has rsindep {theirs}, and this is {version}; install the same everywhere"
        unseen = [file for file in files if not pathlib.Path(file).exists()]
        return f"cannot see {unseen[0]}; use a shared folder or a URL" if unseen else ""

    with _cluster_faults():
        _await_workers(client)
        answers = client.run(trouble, __version__, files, on_error="ignore")
    for worker, answer in answers.items():
        if answer:
            raise ClusterError(f"the worker at {worker} {answer}")


def gather(
    client: Client,
    results: Sequence[Any],
    milestones: Sequence[Any],
    progress: Callable[[float], None],
) -> list[Any]:
    with _cluster_faults():
        futures = client.compute([*results, *milestones])
        wanted, pending, total = futures[: len(results)], set(futures), len(futures)
        del futures  # a milestone's data stays on its worker for as long as its future lives
        while pending:
            pending = _wait_for_any(client, pending)
            progress(1 - len(pending) / total)
        return client.gather(wanted)


def fetch_in_turn(client: Client, tasks: Iterable[Delayed]) -> Iterator[Any]:
    """Each task's result, in order. Few are in flight, so a slow consumer holds the workers back."""
    tasks, queue = iter(tasks), deque[Future]()
    with _cluster_faults():
        half = _BLOCKS_IN_FLIGHT_PER_THREAD * max(sum(client.nthreads().values()), 1) // 2
        while True:
            while len(queue) <= half and (batch := list(islice(tasks, half))):
                queue.extend(client.compute(batch, optimize_graph=True))
            if not queue:
                return
            future = queue.popleft()
            _wait_for_any(client, {future})
            yield future.result()


def _wait_for_any(client: Client, futures: set[Future]) -> set[Future]:
    """The futures still pending once one is done. Dask alone would wait for workers for ever."""
    while True:
        with suppress(TimeoutError):
            done, pending = distributed.wait(futures, timeout=2, return_when="FIRST_COMPLETED")
            for future in done:
                if future.status != "finished":
                    future.result()
            return pending
        _await_workers(client)


def _await_workers(client: Client) -> None:
    managed = client.cluster is not None  # its manager may take long to start workers
    deadline = time.monotonic() + _SECONDS_WITHOUT_WORKERS
    while not managed and not client.nthreads():
        if time.monotonic() > deadline:
            raise ClusterError(f"the cluster has had no worker for {_SECONDS_WITHOUT_WORKERS} s")
        time.sleep(0.2)


@contextmanager
def _cluster_faults() -> Iterator[None]:
    try:
        yield
    except KilledWorker as error:
        raise ClusterError("workers keep dying on one task; they may need more memory") from error
    except (CommClosedError, distributed.CancelledError, distributed.client.ClosedClientError) as e:
        raise ClusterError("the connection to the dask scheduler was lost") from e
