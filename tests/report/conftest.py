import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import rsindep
from tests.rasters import two_covers, write


@pytest.fixture
def ax():
    return Figure().add_subplot()


@pytest.fixture(scope="session")
def hostile_names():
    return ["<script>alert(1)</script>", "$x^$ {{7*7}}", 'Лес 森林 "><img src=//a>', "long" * 60]


@pytest.fixture(scope="session")
def tested(hostile_names):
    """A dependent pair, a band of noise and a constant band."""
    x, y, z = np.random.default_rng(0).normal(size=(3, 1500))
    table = np.column_stack([x, x**2 + y / 2, z, np.ones(1500)])
    return rsindep.independence_test(pd.DataFrame(table, columns=hostile_names))


@pytest.fixture(scope="session")
def covers(tmp_path_factory, hostile_names):
    """A scene with hostile band names, and the path of its label raster."""
    folder, (values, labels) = tmp_path_factory.mktemp("covers"), two_covers()
    scene = rsindep.open_scene(write(folder / "scene.tif", values, hostile_names[:3]))
    return scene, write(folder / "labels.tif", labels)


@pytest.fixture(scope="session")
def model(covers):
    return rsindep.train(*covers)
