"""Work on a dask cluster: connecting, checking the workers, and fetching results as they come."""

import concurrent.futures
import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import Any
from weakref import WeakSet

import dask
import dask.array as da
import distributed
from dask.core import flatten
from dask.optimization import cull
from distributed import Client, Future, KilledWorker
from distributed.comm import CommClosedError

from rsindep.engine.execute import SHARED_PREFIX
from rsindep.errors import ClusterError

_CONNECT_SECONDS = 5
_SECONDS_WITHOUT_WORKERS = 20
_BLOCKS_IN_FLIGHT_PER_THREAD = 4

_checked: WeakSet[Client] = WeakSet()


@contextmanager
def connected(address: str) -> Iterator[Client]:
    """A client that is dask's default while the block runs."""
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        client = Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError, TypeError) as error:
        raise ClusterError(f"cannot reach a dask scheduler at {address}") from error
    with client, dask.config.set(scheduler=client):
        yield client


def check_installed(client: Client) -> None:
    """Refuse, once for each client, a cluster that lacks this version of rsindep somewhere."""
    if client in _checked:
        return

    def installed() -> str | None:
        # Local, so that it travels as code and runs where rsindep is missing.
        import importlib

        try:
            return str(importlib.import_module("rsindep").__version__)
        except (ImportError, AttributeError):
            return None

    with _cluster_faults():
        _await_workers(client)
        workers = client.run(installed, on_error="ignore")
        versions = {f"the worker at {address}": version for address, version in workers.items()}
        versions["the scheduler"] = client.run_on_scheduler(installed)
    for where, version in versions.items():
        if version != installed():
            has = f"has rsindep {version}" if version else "does not have rsindep"
            raise ClusterError(f"{where} {has}; install rsindep {installed()} on the whole cluster")
    _checked.add(client)


def gather(
    client: Client,
    results: Sequence[Any],
    milestones: Sequence[Any],
    progress: Callable[[float], None],
) -> list[Any]:
    with _cluster_faults():
        # Tables and samples go out once, on purpose, and are bounded in size.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1GB"}):
            futures = client.compute([*results, *milestones])
        wanted, pending, total = futures[: len(results)], set(futures), len(futures)
        del futures  # a milestone's data stays on its worker for as long as its future lives
        while pending:
            wait = partial(distributed.wait, pending, return_when="FIRST_COMPLETED")
            done, pending = _while_workers_remain(client, wait)
            if failed := [future for future in done if future.status != "finished"]:
                _while_workers_remain(client, failed[0].result)
            progress(1 - len(pending) / total)
        return _while_workers_remain(client, partial(client.gather, wanted))


def fetch_in_turn(client: Client, array: da.Array) -> Iterator[Any]:
    """Each block of an array. Few are in flight, so a slow consumer holds the workers back."""
    [array] = dask.optimize(array)
    graph, keys = dict(array.__dask_graph__()), flatten(array.__dask_keys__())

    def submit(wanted: list[Any]) -> list[Future]:
        return list(client.get(cull(graph, wanted)[0], wanted, sync=False)) if wanted else []

    queue = deque[Future]()
    with _cluster_faults():
        common = [key for key in graph if str(key).startswith(SHARED_PREFIX)]
        graph |= zip(common, submit(common), strict=True)
        half = _BLOCKS_IN_FLIGHT_PER_THREAD * max(sum(client.nthreads().values()), 1) // 2
        while True:
            while len(queue) <= half and (batch := list(islice(keys, half))):
                queue.extend(submit(batch))
            if not queue:
                return
            yield _while_workers_remain(client, queue.popleft().result)


def _while_workers_remain(client: Client, call: Callable[[], Any]) -> Any:
    """Make a blocking call. Dask alone would wait for ever once the last worker is gone."""
    outcome = concurrent.futures.Future[Any]()

    def work() -> None:
        try:
            outcome.set_result(call())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=work, daemon=True).start()  # an executor's thread would block exit
    while not concurrent.futures.wait([outcome], timeout=1).done:
        _await_workers(client)
    return outcome.result()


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
