"""Clusters that grow, differ from the client or vanish, on tasks that need no compiling."""

import time

import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster, get_task_stream

from rsindep.engine import cluster
from rsindep.engine.execute import compute
from rsindep.errors import ClusterError
from tests.local_cluster import local_cluster


@pytest.fixture
def empty():
    options = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=0, threads_per_worker=1, processes=False, **options) as manager:
        yield manager


def total():
    return compute([da.ones(8, chunks=2).sum()], "Adding")


def test_an_adaptive_cluster_at_zero_workers_is_waited_for(empty, monkeypatch, caplog):
    monkeypatch.setattr(cluster, "_SECONDS_WITHOUT_WORKERS", 0)
    monkeypatch.setattr(cluster, "_POLL_SECONDS", 0.05)
    with cluster.connected(empty.scheduler_address):
        empty.adapt(minimum=0, maximum=1, interval="1s")
        assert total() == [8]
    assert "Waiting for the cluster" in caplog.text


def slowly(block):
    time.sleep(0.02)
    return block


def test_workers_that_come_late_get_blocks(empty):
    array = da.arange(120, chunks=1).map_blocks(slowly, dtype=int)
    empty.scale(1)
    with Client(empty) as client, get_task_stream() as stream:
        blocks = cluster.fetch_in_turn(client, array)
        fetched = [next(blocks)]
        empty.scale(6)
        client.wait_for_workers(6)
        fetched += blocks
    assert np.concatenate(fetched).tolist() == list(range(120))
    assert len({task["worker"] for task in stream.data}) == 6


@pytest.mark.parametrize("late", [False, True])
def test_another_python_is_refused_before_any_code_is_sent(empty, monkeypatch, late):
    def refuse(*_, **__):
        raise AssertionError("code was sent")

    with cluster.connected(empty.scheduler_address) as client:
        if late:
            cluster.check_installed(client)
        empty.scale(1)
        client.wait_for_workers(1)
        monkeypatch.setattr("distributed.versions.get_system_info", lambda: {"python": "3.9.1"})
        monkeypatch.setattr(Client, "run", refuse)
        monkeypatch.setattr(Client, "run_on_scheduler", refuse)
        with pytest.raises(ClusterError, match=r"has Python 3\.9; install Python 3\.1"):
            total()


def test_a_scheduler_that_is_lost_between_two_steps(monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 1)
    with (
        local_cluster(0) as doomed,
        pytest.raises(ClusterError, match="was lost"),
        cluster.connected(doomed.address) as client,
    ):
        cluster.check_installed(client)
        doomed.processes[0].kill()
        while client.status != "closed":
            time.sleep(0.05)
        with pytest.raises(ClusterError, match="was lost"):
            total()
        da.ones(8).persist()
    assert total() == [8]
