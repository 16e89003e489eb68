import io
import zipfile

import numpy as np
import pandas as pd
import pytest
import rasterio.shutil

from rsindep.errors import OutputError
from rsindep.output.paths import atomic_path, check_outputs, write_csv
from tests.shared_data import SAMPLE


@pytest.fixture
def scene(tmp_path):
    path = tmp_path / "scene.tif"
    path.write_bytes((SAMPLE / "raleigh.tif").read_bytes())
    return path


def test_an_existing_file_needs_overwrite(scene, tmp_path):
    with pytest.raises(OutputError, match="--overwrite"):
        check_outputs([scene], [], overwrite=False)
    check_outputs([scene, None, tmp_path / "new.tif"], [SAMPLE / "raleigh.tif", None], True)
    assert list(tmp_path.iterdir()) == [scene]


def test_an_input_is_never_overwritten(scene, tmp_path):
    (tmp_path / "soft.tif").symlink_to(scene)
    (tmp_path / "hard.tif").hardlink_to(scene)
    rasterio.shutil.copy(scene, tmp_path / "scene.vrt", driver="VRT")
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        archive.write(scene, "scene.tif")
    for name in ("a.shp", "a.dbf", "a.gpkg", "out.tif.msk"):
        (tmp_path / name).write_text("x")
    for output, source in [
        ("scene.tif", scene),
        ("soft.tif", scene),
        ("hard.tif", scene),
        ("scene.tif", tmp_path / "soft.tif"),
        ("scene.tif", tmp_path / "scene.vrt"),
        ("all.zip", f"/vsizip/{tmp_path}/all.zip/scene.tif"),
        ("a.dbf", tmp_path / "a.shp"),
        ("a.gpkg", f"{tmp_path}/a.gpkg:layer"),
        ("out.tif", tmp_path / "out.tif.msk"),
    ]:
        with pytest.raises(OutputError, match="would replace the input"):
            check_outputs([tmp_path / output], [source], overwrite=True)


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["a.tif", "./a.tif"], "two outputs"),
        (["a.tif", "a.tif.aux.xml"], "two outputs"),
        (["absent/a.tif"], "no folder"),
        (["."], "is a folder"),
        (["a" * 300], "too long"),
    ],
)
def test_a_bad_path_fails_before_the_work(tmp_path, names, cause):
    with pytest.raises(OutputError, match=cause):
        check_outputs([tmp_path / name for name in names], [], overwrite=True)


@pytest.mark.parametrize(
    ("fault", "raised"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(28, "No space left"), OutputError)],
)
def test_a_failed_write_leaves_the_old_file(tmp_path, fault, raised):
    path = tmp_path / "out.txt"
    path.write_text("old")
    with pytest.raises(raised), atomic_path(path) as temporary:
        temporary.write_text("half")
        raise fault
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_csv_keeps_text_as_text_and_numbers_as_numbers(tmp_path):
    frame = pd.DataFrame(
        {"=name": ["=1+1", "@a", "-b", "+c", "лес, луг"], "r": [-0.5, 1, np.nan, 2, 3], "n": -1}
    )
    expected = "'=name,r,n\n'=1+1,-0.5,-1\n'@a,1.0,-1\n'-b,,-1\n'+c,2.0,-1\n\"лес, луг\",3.0,-1\n"
    write_csv(frame, stream := io.StringIO())
    write_csv(frame, tmp_path / "out.csv")
    assert stream.getvalue() == (tmp_path / "out.csv").read_text(encoding="utf-8") == expected


def test_a_file_that_appears_meanwhile_is_kept(tmp_path):
    path = tmp_path / "out.txt"
    with pytest.raises(OutputError, match="--overwrite"), atomic_path(path, False) as temporary:
        temporary.write_text("second")
        path.write_text("first")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["first"]
