import json
import socket
import time

import numpy as np
import pytest
import rasterio
import rasterio.shutil
import xarray as xr
from distributed import Client, get_task_stream

import rsindep
from rsindep.engine import cluster as cluster_module
from rsindep.engine.execute import reporting_to
from tests.cli.test_commands import cli
from tests.local_cluster import local_cluster
from tests.rasters import noise, write
from tests.shared_data import SAMPLE

RALEIGH = SAMPLE / "raleigh.tif"
POLYGONS, POINTS = SAMPLE / "training.gpkg", SAMPLE / "reference.gpkg"


@pytest.fixture(scope="module")
def cluster():
    with local_cluster(2) as running:
        yield running


@pytest.fixture(scope="module")
def model():
    return rsindep.open_scene(RALEIGH).rsindep.train(POLYGONS)


@pytest.fixture(autouse=True)
def several_chunks(monkeypatch):
    monkeypatch.setattr("rsindep.geo.chunks.CHUNK_PIXELS", 2**16)


def rounded(text):
    return json.loads(text, parse_float=lambda digits: round(float(digits), 8))


@pytest.mark.parametrize(
    "command",
    [
        ["test", "--joint", "--bands", "1-4"],
        ["test", "--estimator", "exact", "--bands", "3,4"],
        ["test", "--by", POLYGONS, "--bands", "3,4"],
        ["test", "--direct", "--bands", "3-5"],
        ["test", "--scales", "--bands", "4,6"],
        ["test", "--points", POINTS, "--field", "label", "--bands", "3,4"],
        ["map", "--window", 24, "--bands", "3,4", "-o", "out.tif"],
        ["select", "-k", 3],
        ["map", "--bands", "3,4", "-o", "out.tif"],
        [
            "classify",
            "--labels",
            POLYGONS,
            "--context",
            "--rules",
            SAMPLE / "rules.toml",
            "-o",
            "out.tif",
        ],
        ["regress", "--labels", POINTS, "--field", "code", "-o", "out.tif"],
        ["cluster", "-k", 4, "-o", "out.tif"],
        ["change", RALEIGH, "--bands", "1-3", "--after-bands", "4-6", "-o", "out.tif"],
    ],
    ids=lambda command: " ".join(map(str, command[:2])),
)
def test_a_cluster_gives_the_local_result(cluster, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    results, maps = [], []
    for where in [], ["--scheduler", cluster.address]:
        results.append(rounded(cli(*command, RALEIGH, "--json", "--overwrite", *where).stdout))
        if "-o" in command:
            with rasterio.open("out.tif") as file:
                maps.append(file.read())
    assert results[0] == results[1]
    if maps:
        np.testing.assert_allclose(*maps, rtol=1e-6)
    assert not list(cluster.folder.rglob("*.tif"))


def test_a_cluster_tidies_compares_and_samples_class_maps(cluster, model):
    classes = rsindep.open_scene(RALEIGH).rsindep.classify(model).compute()

    def run():
        tidied = classes.chunk(150).rsindep.tidy("1ha")
        steps = classes.rsindep.detect_change(tidied)
        return steps.values, steps.rsindep.draw_sample(size=100)

    local = run()
    with Client(cluster.address):
        remote = run()
    np.testing.assert_array_equal(remote[0], local[0])
    assert remote[1].equals(local[1])


def test_the_accessor_uses_the_active_client_and_sends_a_model_once(cluster, model, tmp_path):
    scene = rsindep.open_scene(RALEIGH, chunks=100)
    expected = scene.rsindep.classify(model).compute()
    with Client(cluster.address), get_task_stream() as stream:
        scene.rsindep.classify_to_file(model, tmp_path / "map.tif")
    keys = [str(task["key"]) for task in stream.data]
    assert len({task["worker"] for task in stream.data}) == 2
    assert len([key for key in keys if "with_class_counts" in key]) == 25
    # The model, its legend and the cells' areas. The rims of blocks are shared as well.
    assert len([key for key in keys if key.startswith("shared-") and "piece" not in key]) <= 3
    assert (rsindep.open_scene(tmp_path / "map.tif")["class"] == expected).all()
    with Client(cluster.address):
        xr.testing.assert_equal(scene.rsindep.classify(model).compute(), expected)


@pytest.mark.parametrize("stage", ["Counting pixels", "Classifying"])
def test_killing_a_worker_changes_nothing(cluster, model, tmp_path, monkeypatch, stage):
    monkeypatch.setattr("rsindep.geo.chunks.CHUNK_PIXELS", 2**12)
    scene = rsindep.open_scene(RALEIGH, chunks=64)

    def work():
        rsindep.classify_to_file(scene, model, tmp_path / "map.tif", overwrite=True)
        classes = rsindep.open_scene(tmp_path / "map.tif")["class"].compute(scheduler="sync")
        return classes, rsindep.independence_test(scene, bands="3,4").drop_attrs()

    def kill(label, share):
        if (label.startswith(stage) and share > 0.2) and victim.poll() is None:
            victim.kill()

    expected, [victim] = work(), cluster.add_workers(1)
    with Client(cluster.address), reporting_to(kill):
        result = work()
    assert victim.wait(5) == -9
    xr.testing.assert_equal(result[0], expected[0])
    xr.testing.assert_allclose(result[1], expected[1])


def test_a_worker_that_cannot_see_the_file(cluster, tmp_path):
    scene = rsindep.open_scene(write(tmp_path / "a.tif", noise(dtype="float32"), nodata=0))
    (tmp_path / "a.tif").unlink()
    with Client(cluster.address), pytest.raises(rsindep.InputError, match=r"cannot see .*a\.tif"):
        scene.rsindep.independence_test()


def test_a_read_error_on_a_worker_is_one_line(cluster, tmp_path):
    rasterio.shutil.copy(RALEIGH, path := tmp_path / "cut.tif", driver="COG", blocksize=128)
    path.write_bytes(path.read_bytes()[:-20_000])
    [line] = cli("test", path, "--scheduler", cluster.address, status=1).stderr.splitlines()
    assert "cut.tif is truncated" in line


def test_a_worker_without_rsindep_and_then_no_worker(tmp_path, monkeypatch):
    (tmp_path / "rsindep.py").write_text("raise ImportError")
    monkeypatch.setattr(cluster_module, "_SECONDS_WITHOUT_WORKERS", 0.5)
    with local_cluster(0) as bare:
        [worker] = bare.add_workers(1, PYTHONPATH=str(tmp_path))
        [line] = cli("test", RALEIGH, "--scheduler", bare.address, status=1).stderr.splitlines()
        assert "does not have rsindep" in line
        worker.kill()
        time.sleep(0.5)
        assert "no worker" in cli("test", RALEIGH, "--scheduler", bare.address, status=1).stderr


@pytest.mark.parametrize("lost", ["workers", "scheduler"])
def test_losing_the_cluster_leaves_the_old_map(model, tmp_path, monkeypatch, lost):
    monkeypatch.setattr(cluster_module, "_SECONDS_WITHOUT_WORKERS", 0.5)
    (tmp_path / "map.tif").write_text("old")
    scene = rsindep.open_scene(RALEIGH, chunks=64)
    with (
        local_cluster(1) as doomed,
        pytest.raises(rsindep.ClusterError),
        cluster_module.connected(doomed.address),
        reporting_to(lambda *_: doomed.processes[lost == "workers"].kill()),
    ):
        rsindep.classify_to_file(scene, model, tmp_path / "map.tif", overwrite=True)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("map.tif", "old")]


def test_an_unreachable_scheduler(monkeypatch):
    monkeypatch.setattr(cluster_module, "_CONNECT_SECONDS", 0.5)
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{not_listening.getsockname()[1]}"
        [line] = cli("test", RALEIGH, "--scheduler", address, status=1).stderr.splitlines()
    assert address in line
