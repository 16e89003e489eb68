import json
import re
import socket
import time
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import pytest
import rasterio
import rasterio.shutil
import xarray as xr
from distributed import Client, get_task_stream

import rsindep
from rsindep.cli.main import app
from rsindep.engine import cluster as cluster_module
from rsindep.engine.execute import reporting_to
from tests.cli.running import cli
from tests.landscapes import crops, fields, noisy_bands
from tests.local_cluster import local_cluster
from tests.rasters import UTM, noise, origin, write
from tests.shared_data import SAMPLE

RALEIGH = SAMPLE / "raleigh.tif"
TILES = {"tiled": True, "blockxsize": 32, "blockysize": 32}
RULES = """
[[rule]]
where = [{{ raster = "height.tif", above = 250 }}]
{}
probability = 0.9
confidence = 0.7
"""
COMMANDS = [
    "test scene.tif height.tif --joint",
    "test west.tif east.tif --estimator exact --bands 1,2",
    "test scene.tif --by plots.gpkg --field name --bands 1,2",
    "test scene.tif --direct",
    "test scene.tif truth.tif --given 1 --categorical truth",
    "test scene.tif --scales --bands 1,3",
    "test scene.tif --points points.gpkg --field name --bands 1,2",
    "map scene.tif --bands 1,2 -o out.tif",
    "map scene.tif --window 24 --bands 1,2 -o out.tif",
    "select scene.tif height.tif -k 3",
    "select scene.tif -k 2 --labels points.gpkg --field name",
    "classify scene.tif --labels plots.gpkg --field code --names name --context"
    " --rules classes.toml --review out.gpkg -o out.tif",
    "classify scene.tif --model classes.model --reject 0.05 --probabilities out2.tif"
    " --confidence out3.tif -o out.tif",
    "classify dates/*.tif --every month --labels truth.tif --spatial off -o out.tif",
    "train scene.tif --scene later.tif --labels plots.gpkg --field name --spatial off"
    " --compare --overwrite -o out.model",
    "regress scene.tif --labels points.gpkg --field height -o out.tif",
    "regress scene.tif --model heights.model --rules heights.toml -o out.tif",
    "cluster scene.tif -k 3 -o out.tif",
    "change scene.tif later.tif --after-bands 1,2 -o out.tif",
    "change scene.tif later.tif --model classes.model -o out.tif",
    "change truth.tif map.tif -o out.tif",
    "tidy map.tif --min-area 0.2ha -o out.tif",
    "tidy map.tif --min-area 0.2ha -o out.gpkg",
    "sample map.tif --size 100 -o out.gpkg",
    "assess map.tif --reference truth.tif",
    "assess map.tif --reference points.gpkg --field code --strata truth.tif",
]


@pytest.fixture(scope="module")
def cluster():
    with local_cluster(2) as running:
        yield running


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """Small files for every command. What goes wrong on a cluster does so at any size."""
    folder, rng = tmp_path_factory.mktemp("inputs"), np.random.default_rng(0)
    codes = fields(96).astype("uint8")
    later = np.where(np.arange(96) < 24, 1, codes).astype("uint8")
    height = 100 * codes + rng.normal(0, 20, codes.shape)
    for name, values in {
        "scene": noisy_bands(codes, 40),
        "later": noisy_bands(later, 40, seed=1),
        "height": height.astype("float32"),
        "truth": codes,
        "map": np.where(rng.random(codes.shape) < 0.2, 2, later).astype("uint8"),
    }.items():
        write(folder / f"{name}.tif", values, nodata=0, **TILES)
    for name, left in ("west", 0), ("east", 48):
        place = origin(west=500_000 + 10 * left)
        tile = noisy_bands(codes, 40)[..., left : left + 48]
        write(folder / f"{name}.tif", tile, nodata=0, transform=place, **TILES)
    (folder / "dates").mkdir()
    # More files than are read in one task.
    for date in crops(codes[:32, :64], pd.date_range("2023-03-01", periods=66, freq="3D")):
        write(folder / f"dates/{date.time.dt.date.item()}.tif", date.values, **TILES)

    rows, cols = np.divmod(rng.permutation(codes.size)[:240], 96)
    columns = {"code": codes[rows, cols].astype(int), "height": height[rows, cols]}
    columns["name"] = np.array(["", "maize", "rye", "wood"])[columns["code"]]
    places = geopandas.points_from_xy(*origin() * (cols + 0.5, rows + 0.5))
    points = geopandas.GeoDataFrame(columns, geometry=places, crs=UTM)
    points.to_file(folder / "points.gpkg")
    points[:60].assign(geometry=points.buffer(15)).to_file(folder / "plots.gpkg")
    (folder / "classes.toml").write_text(RULES.format('classes = "wood"'))
    (folder / "heights.toml").write_text(RULES.format("interval = { min = 280 }"))
    scene, quick = folder / "scene.tif", {"spatial": "off"}
    rsindep.train(scene, points, field="name", **quick).save(folder / "classes.model")
    rsindep.regress(scene, points, field="height", save=folder / "heights.model", **quick)
    return folder


@pytest.fixture(scope="module")
def model():
    return rsindep.train(RALEIGH, SAMPLE / "training.gpkg", spatial="off")


@pytest.fixture(autouse=True)
def several_chunks(monkeypatch, request):
    pixels = 2**11 if "inputs" in request.fixturenames else 2**14
    monkeypatch.setattr("rsindep.geo.chunks.CHUNK_PIXELS", pixels)


def results_of(command, *where):
    """What a command prints, and the files that it writes."""
    words = [x for word in command.split() for x in sorted(map(str, Path().glob(word))) or [word]]
    printed = cli(*words, "--json", *where).stdout
    rasters, tables = {}, {}
    for path in list(Path().glob("out*.tif")):
        with rasterio.open(path) as file:
            rasters[path.name] = file.read()
        path.unlink()
    for path in list(Path().glob("out*.gpkg")):
        tables[path.name] = geopandas.read_file(path, layer=0).to_wkt()
        path.unlink()
    return json.loads(printed, parse_float=lambda digits: round(float(digits), 8)), rasters, tables


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[:50])
def test_a_cluster_gives_the_local_result(cluster, inputs, monkeypatch, command):
    monkeypatch.chdir(inputs)
    printed, rasters, tables = results_of(command)
    with Client(cluster.address, set_as_default=False) as client, get_task_stream(client) as stream:
        remote = results_of(command, "--scheduler", cluster.address)
    assert stream.data
    assert remote[0] == printed
    assert len(rasters) + len(tables) == len(re.findall(r"out\d?\.(tif|gpkg)", command))
    for name, values in rasters.items():
        np.testing.assert_allclose(remote[1][name], values, rtol=1e-6)
    for name, table in tables.items():
        pd.testing.assert_frame_equal(remote[2][name], table)
    assert not list(cluster.folder.rglob("*.tif"))


def test_every_command_is_tried_on_a_cluster():
    commands = {command.name for command in app.registered_commands}
    assert {line.split()[0] for line in COMMANDS} == commands - {"info"}


def test_a_cluster_gives_the_lazy_results_of_the_accessor(cluster, inputs):
    scene, points = rsindep.open_scene(inputs / "scene.tif"), inputs / "points.gpkg"
    classes = scene.rsindep.classify(inputs / "classes.model").compute()

    def run():
        tidied = classes.chunk(40).rsindep.tidy("1ha")
        steps = classes.rsindep.detect_change(tidied)
        samples = scene.rsindep.extract_samples(points, field="name")
        return steps.values, steps.rsindep.draw_sample(size=100), samples

    local = run()
    with Client(cluster.address):
        remote = run()
    np.testing.assert_array_equal(remote[0], local[0])
    assert remote[1].equals(local[1]) and remote[2].equals(local[2])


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
def test_killing_a_worker_changes_nothing(cluster, model, tmp_path, stage):
    scene = rsindep.open_scene(RALEIGH, chunks=96)

    def work():
        if stage == "Counting pixels":
            return rsindep.independence_test(scene, bands="3,4").drop_attrs()
        rsindep.classify_to_file(scene, model, tmp_path / "map.tif", overwrite=True)
        return rsindep.open_scene(tmp_path / "map.tif")["class"].compute(scheduler="sync")

    def kill(label, share):
        if (label.startswith(stage) and share > 0.2) and victim.poll() is None:
            victim.kill()

    expected, [victim] = work(), cluster.add_workers(1)
    with Client(cluster.address), reporting_to(kill):
        result = work()
    assert victim.wait(5) == -9
    xr.testing.assert_allclose(result, expected)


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
