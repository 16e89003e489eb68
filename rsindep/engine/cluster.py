"""Work on a dask cluster: connecting, checking the workers, and fetching results as they come."""

import concurrent.futures
import logging
import sys
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import dask
import dask.array as da
import distributed
from dask.core import flatten
from dask.optimization import cull
from dask.utils import key_split
from distributed import Client, Future, KilledWorker
from distributed.comm import CommClosedError
from distributed.versions import VersionMismatchWarning

from rsindep.errors import ClusterError, RsindepError
from rsindep.notices import logger
from rsindep.phrases import without_secrets
from rsindep.scene.sources import SHARED_PREFIX

Result = TypeVar("Result")

# A scheduler that is there answers at once. Dask's 30 s make a mistyped address look like a hang.
_CONNECT_SECONDS = 5
# Time for a nanny to start a dead worker again, or for a worker that was just started to join.
_SECONDS_WITHOUT_WORKERS = 20
# How often a wait looks up to see who has joined or left. Each look is a call to the scheduler.
_POLL_SECONDS = 1.0
# Enough that no thread waits for the client, and few enough to bound the workers' memory.
_BLOCKS_IN_FLIGHT_PER_THREAD = 4

_checked_workers: WeakKeyDictionary[Client, set[str]] = WeakKeyDictionary()


@contextmanager
def connected(address: str) -> Iterator[Client]:
    """A client that is dask's default while the block runs."""
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    # A client that loses its scheduler undoes its own setting out of turn, so we restore ours.
    with (
        dask.config.set(scheduler=dask.config.get("scheduler", None)),
        _connect(address) as client,
        dask.config.set(scheduler=client),
        _cluster_faults(client),
    ):
        yield client


def _connect(address: str) -> Client:
    try:
        # The differences that matter are refused in one line, by `check_installed`.
        with warnings.catch_warnings(action="ignore", category=VersionMismatchWarning):
            return Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError, TypeError):
        raise ClusterError(f"cannot reach a dask scheduler at {without_secrets(address)}") from None


def check_installed(client: Client) -> None:
    """Refuse a cluster with another Python or rsindep. Later workers are checked as they come."""
    if client not in _checked_workers:
        with _cluster_faults(client):
            _check_cluster(client)


def _check_cluster(client: Client) -> None:
    def installed() -> str | None:
        # Local, so that it travels as code and runs where rsindep is missing.
        import importlib

        try:
            return str(importlib.import_module("rsindep").__version__)
        except (ImportError, AttributeError):
            return None

    # Python comes first, as bytecode for another version crashes the process that runs it.
    systems: Any = client.get_versions()
    workers = list(systems["workers"])
    pythons = {
        where: ".".join(system["host"]["python"].split(".")[:2])
        for where, system in _by_place(systems["scheduler"], systems["workers"]).items()
    }
    _require_everywhere("Python", "{}.{}".format(*sys.version_info), pythons)
    on_workers = client.run(installed, workers=workers, on_error="ignore") if workers else {}
    versions = _by_place(client.run_on_scheduler(installed), on_workers)
    _require_everywhere("rsindep", installed(), versions)
    _checked_workers[client] = set(workers)


def _by_place(scheduler: Result, workers: dict[str, Result]) -> dict[str, Result]:
    return {"the scheduler": scheduler} | {f"the worker at {at}": x for at, x in workers.items()}


def _require_everywhere(name: str, wanted: str | None, versions: Mapping[str, str | None]) -> None:
    for where, version in versions.items():
        if version != wanted:
            has = f"has {name} {version}" if version else f"does not have {name}"
            raise ClusterError(f"{where} {has}; install {name} {wanted} on the whole cluster")


def _count_threads(client: Client) -> int:
    """The workers' threads now. Workers that have joined since the last count are checked."""
    threads = client.nthreads()
    if not set(threads) <= _checked_workers.get(client, set()):
        _check_cluster(client)
    return sum(threads.values())


def gather(
    client: Client,
    results: Sequence[Any],
    milestones: Sequence[Any],
    progress: Callable[[float], None],
) -> list[Any]:
    with _cluster_faults(client):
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
        _count_threads(client)  # no result counts before its worker is checked
        return _while_workers_remain(client, partial(client.gather, wanted))


def fetch_in_turn(client: Client, array: da.Array) -> Iterator[Any]:
    """Each block of an array. Few are in flight, so a slow consumer holds the workers back."""
    [array] = dask.optimize(array)
    graph, keys = dict(array.__dask_graph__()), flatten(array.__dask_keys__())

    def submit(wanted: list[Any]) -> list[Future]:
        return list(client.get(cull(graph, wanted)[0], wanted, sync=False)) if wanted else []

    queue = deque[Future]()
    with _cluster_faults(client):
        common = [key for key in graph if key_split(key).startswith(SHARED_PREFIX.rstrip("-"))]
        graph |= zip(common, submit(common), strict=True)
        half = 0  # of the blocks that may be in flight
        while True:
            if len(queue) <= half:
                half = _BLOCKS_IN_FLIGHT_PER_THREAD * max(_count_threads(client), 1) // 2
                queue.extend(submit(list(islice(keys, 2 * half - min(len(queue), 2 * half)))))
            if not queue:
                return
            yield _while_workers_remain(client, queue.popleft().result)


def _while_workers_remain(client: Client, call: Callable[[], Result]) -> Result:
    """Make a blocking call. Dask alone would wait for ever once the last worker is gone."""
    outcome = concurrent.futures.Future[Result]()

    def work() -> None:
        try:
            outcome.set_result(call())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=work, daemon=True).start()  # an executor's thread would block exit
    last_seen, told = time.monotonic(), False
    while not concurrent.futures.wait([outcome], timeout=_POLL_SECONDS).done:
        if _count_threads(client):
            last_seen = time.monotonic()
        elif time.monotonic() - last_seen > _SECONDS_WITHOUT_WORKERS and not told:
            if not _is_managed(client):
                raise ClusterError(
                    f"the cluster has had no worker for {_SECONDS_WITHOUT_WORKERS} s"
                )
            logger.warning("Waiting for the cluster to start a worker.")
            told = True
    if outcome.exception() and client.status == "running":
        _count_threads(client)  # a late worker without rsindep explains the failure better
    return outcome.result()


def _is_managed(client: Client) -> bool:
    """Whether something starts workers as they are needed, which may take long in a queue."""
    # Dask's cluster managers leave this record with their scheduler.
    return client.cluster is not None or bool(client.get_metadata(["cluster-manager-info"], {}))


@contextmanager
def _cluster_faults(client: Client) -> Iterator[None]:
    try:
        yield
    except RsindepError:
        raise
    except KilledWorker as error:
        raise ClusterError("workers keep dying on one task; they may need more memory") from error
    except Exception as error:
        # A call that the loss cuts off may fail in any way, so the client's state tells.
        cut_off = isinstance(error, CommClosedError | distributed.CancelledError)
        if cut_off or client.status != "running":
            raise ClusterError("the connection to the dask scheduler was lost") from error
        raise
