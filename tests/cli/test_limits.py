"""Input far past a limit is refused before it can use the memory that it asks for."""

import resource
import subprocess
import sys

import numpy as np
import pytest

from tests.rasters import noise, write

MEMORY_CAP = 2**30


def too_many_bands(folder):
    bands = "".join(f'<VRTRasterBand dataType="Float64" band="{n}"/>' for n in range(1, 5001))
    size = 'rasterXSize="100000" rasterYSize="100000"'
    (folder / "a.vrt").write_text(f"<VRTDataset {size}>{bands}</VRTDataset>")
    return "test a.vrt", "5,000 bands"


def too_many_classes(folder):
    write(folder / "labels.tif", np.arange(1, 250_001, dtype="int32").reshape(500, 500))
    return "train scene.tif --labels labels.tif -o out", "500 classes"


def too_many_rules(folder):
    rule = '[[rule]]\nwhere = []\nclasses = "a"\nprobability = 0.5\nconfidence = 0.5\n'
    (folder / "rules.toml").write_text(rule * 5000)
    return "classify scene.tif --model m --rules rules.toml -o out", "256"


def too_large_a_model(folder):
    with (folder / "m").open("wb") as file:
        file.truncate(2**32)
    return "classify scene.tif --model m -o out", "536,870,912"


@pytest.mark.parametrize(
    "case", [too_many_bands, too_many_classes, too_many_rules, too_large_a_model]
)
def test_refused_under_a_memory_cap(case, tmp_path):
    write(tmp_path / "scene.tif", noise(2, 500, 500))
    command, cause = case(tmp_path)
    done = subprocess.run(
        [sys.executable, "-m", "rsindep", *command.split(), "--workers", "2", "-q"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP)),
    )
    [line] = done.stderr.splitlines()
    assert done.returncode == 1
    assert cause in line
