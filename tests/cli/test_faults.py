"""Whatever stops a run, the old output stays whole and no partial one takes its name."""

import resource
import signal
import subprocess
import sys
import time
from glob import glob

import pytest
import rasterio.shutil

import rsindep
from tests.rasters import two_covers, write

OLD = b"an older map"


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    values, labels = two_covers()
    scene = rsindep.open_scene(write(folder / "small.tif", values))
    scene.rsindep.train(write(folder / "labels.tif", labels)).save(folder / "model")
    large = write(folder / "large.tif", two_covers(2000, 3000)[0])
    rasterio.shutil.copy(
        large, folder / "scene.tif", driver="COG", overviews="none", compress="none"
    )
    return folder


def start(inputs, folder, scene="scene.tif", **options):
    (folder / "map.tif").write_bytes(OLD)
    command = ["classify", inputs / scene, "--model", inputs / "model", "--overwrite", "-q"]
    command += ["-o", "map.tif", "--probabilities", "p.tif", "--context"]
    arguments = [sys.executable, "-m", "rsindep", *command]
    return subprocess.Popen(arguments, cwd=folder, stderr=subprocess.PIPE, text=True, **options)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_an_interrupted_run(inputs, tmp_path, stop):
    def as_in_a_terminal():
        for inherited in signal.SIGINT, signal.SIGHUP:
            signal.signal(inherited, signal.SIG_DFL)

    process = start(inputs, tmp_path, preexec_fn=as_in_a_terminal)
    # Unlike Path.glob, this bears a folder that vanishes while it looks.
    while process.poll() is None and not glob(".rsindep-*/p.tif*", root_dir=tmp_path):  # noqa: PTH207
        time.sleep(0.005)
    time.sleep(0.1)
    process.send_signal(stop)
    assert "Traceback" not in process.communicate()[1]
    assert process.returncode
    assert (tmp_path / "map.tif").read_bytes() == OLD
    left = [path.name for path in tmp_path.iterdir()]
    assert [name for name in left if stop != signal.SIGKILL or name[0] != "."] == ["map.tif"]


def assert_failed_cleanly(process, folder, cause):
    [line] = process.communicate()[1].splitlines()
    assert (process.returncode, cause in line) == (1, True), line
    assert [(path.name, path.read_bytes()) for path in folder.iterdir()] == [("map.tif", OLD)]


def test_a_full_disk(inputs, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10**7, 10**7))

    assert_failed_cleanly(start(inputs, tmp_path, preexec_fn=limit), tmp_path, "cannot write p.tif")


def test_a_file_truncated_halfway(inputs, tmp_path):
    whole = (inputs / "scene.tif").read_bytes()
    (inputs / "half.tif").write_bytes(whole[: len(whole) // 2])
    assert_failed_cleanly(start(inputs, tmp_path, "half.tif"), tmp_path, "half.tif is truncated")
