import io
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rasterio

import rsindep
from tests.cli.running import as_json, cli
from tests.rasters import noise, two_covers, write
from tests.shared_data import SAMPLE, SHARED

RALEIGH = SAMPLE / "raleigh.tif"


@pytest.fixture
def covers(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    values, labels = two_covers()
    write("scene.tif", values, ["green", "red", "nir"])
    write("labels.tif", labels)


def test_the_table_is_sorted_fits_80_columns_and_uses_words():
    lines = cli("test", RALEIGH).stdout.splitlines()
    assert "135,092 to 183,418 pixels" in lines[0]
    assert lines[1].startswith("Dependence found in all 15 pairs")
    assert max(map(len, lines)) <= 80
    strengths = [float(x.split()[2]) for x in lines if x.rstrip().endswith("  dependent")]
    assert len(strengths) == 15
    assert strengths == sorted(strengths, reverse=True)


def test_a_scene_deep_in_folders_keeps_its_heading_on_one_line(tmp_path):
    folder = tmp_path / ("a long folder name " * 5).strip()
    folder.mkdir()
    lines = cli("test", write(folder / "a.tif", noise(2))).stdout.splitlines()
    assert lines[0] == "a.tif: 2 bands, 2,000 pixels"


def test_many_unrelated_bands_stay_short_and_are_never_called_independent(tmp_path):
    values = [noise(1, 24, 24, seed=seed)[0] for seed in range(14)]
    names = [f"a rather long name {at}" for at in range(14)]
    text = cli("test", write(tmp_path / "a.tif", values, names)).stdout
    assert "No dependence found in 87" in text and "none found" in text
    assert "independent" not in text.lower()
    assert "more pairs are in --csv and --json" in text
    assert max(map(len, text.splitlines())) <= 80


def test_json_and_csv_hold_the_accessors_figures(tmp_path):
    values = noise(3)
    values[2] = 7
    path = write(tmp_path / "a.tif", values, ["=red", "nir", "flat"])
    record, expected = (
        as_json("test", path, "--joint"),
        rsindep.independence_test(rsindep.open_scene(path)),
    )
    assert (record["pixels"], record["alpha"]) == (2000, 0.05)
    first, second, _ = record["pairs"]
    assert first["bands"] == ["=red", "nir"]
    for key in [
        "rho1",
        "rho2",
        "d",
        "ks_threshold",
        "ks_dependent",
        "mutual_information",
        "pearson_r",
        "p_value",
    ]:
        assert first[key] == expected[key][0]
        assert key in record["joint"]
    assert (second["dependent"], second["p_value"], second["rho1"]) == (None, None, None)
    assert second["reason"] == "a band is constant"
    frame = pd.read_csv(io.StringIO(cli("test", path, "--csv", "-").stdout))
    assert frame.band_a[0] == "'=red"
    assert frame.rho1[0] == first["rho1"]


def test_names_are_not_markup_or_escapes(tmp_path):
    path = write(tmp_path / "a.tif", noise(2), ["[bold]а[/x]", "b\x9b31m"])
    for command in "info", "test":
        text = cli(command, path).stdout
        assert "[bold]а[/x]" in text
        assert "\x9b" not in text


def test_select_prints_what_bands_takes(tmp_path):
    for names in ["1 nm", "2 nm", "3 nm"], ["a,b", "c,d", "-e"]:
        path = write(tmp_path / "a.tif", noise(3), names)
        option = shlex.split(
            cli("select", path, "-k", 2).stdout.split("chosen: ")[1].splitlines()[0]
        )
        assert (
            as_json("test", path, *option)["bands"] == as_json("select", path, "-k", 2)["selected"]
        )


def test_from_labels_to_an_assessed_map(covers):
    options = (
        "--priors",
        "1=0.4",
        "--loss",
        "1:2=3",
        "--colours",
        "1=#102030",
        "--index",
        "nd=nir,red",
    )
    trained = as_json("train", "scene.tif", "--labels", "labels.tif", *options, "-o", "model")
    assert trained["overall_accuracy"] > 0.99
    assert trained["bands"] == ["green", "red", "nir", "nd"]
    cli("classify", "scene.tif", "--model", "model", "-o", "a.tif", "--confidence", "c.tif")
    both = as_json("classify", "scene.tif", "--labels", "labels.tif", *options, "-o", "b.tif")
    assert both["training"]["overall_accuracy"] == trained["overall_accuracy"]
    with rasterio.open("a.tif") as a, rasterio.open("b.tif") as b:
        assert (a.read() == b.read()).all()
        assert a.colormap(1)[1] == (16, 32, 48, 255)
    assert as_json("assess", "a.tif", "--reference", "labels.tif")["overall_accuracy"] > 0.99
    within = as_json("test", "scene.tif", "--by", "labels.tif", "--csv", "by.csv")
    assert [own["pixels"] for own in within["classes"]] == [2400, 2400]
    assert pd.read_csv("by.csv")["class"].tolist() == [1, 1, 1, 2, 2, 2]


def test_map_and_regress(covers):
    summed = as_json("map", "scene.tif", "--bands", "red,nir", "--bands", "1,2", "-o", "a.tif")
    assert summed["pairs"] == [["red", "nir"], ["green", "red"]]
    mapped = as_json("regress", "scene.tif", "--labels", "labels.tif", "-o", "b.tif")
    assert mapped["targets"][0]["r_squared"] > 0.9


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("test nowhere.tif", "nowhere.tif"),
        ("test scene.tif --bands swir", "the bands are green, red, nir"),
        ("test scene.tif --alpha 5", "alpha"),
        ("test scene.tif --csv labels.tif", "--overwrite"),
        ("test scene.tif --report scene.tif --overwrite", "would replace the input"),
        ("test scene.tif --mask nowhere.tif", "nowhere.tif"),
        ("test scene.tif --aoi nowhere.gpkg", "nowhere.gpkg"),
        ("test scene.tif --index nd=red", "two bands"),
        ("map scene.tif -o a.tif", "two bands"),
        ("map scene.tif --bands 1,2 -o nowhere/a.tif", "no folder"),
        ("classify scene.tif --model scene.tif -o a.tif", "not an rsindep model"),
        ("train scene.tif --labels labels.tif -o labels.tif --overwrite", "would replace"),
    ],
)
def test_bad_input_is_one_line_and_status_1(covers, tmp_path, command, cause):
    result = cli(*command.split(), status=1)
    assert result.stdout == ""
    [line] = result.stderr.splitlines()
    assert cause in line
    assert sorted(path.name for path in tmp_path.iterdir()) == ["labels.tif", "scene.tif"]


@pytest.mark.parametrize(
    "command",
    [
        "test",
        "test scene.tif --estimator quick",
        "test scene.tif --mask-bits 1",
        "test scene.tif --scale big",
        "classify scene.tif -o a.tif",
        "classify scene.tif --labels labels.tif -o a.tif --reject 5",
        "classify scene.tif -o a.tif --model m --priors equal",
        "train scene.tif --labels labels.tif -o m --loss forest",
    ],
)
def test_bad_usage_is_status_2(covers, command):
    assert "Usage" in cli(*command.split(), status=2).stderr


def test_notices_go_to_stderr_unless_quiet(tmp_path):
    path = write(tmp_path / "a.tif", noise(3), ["red", "nir", "SCL"])
    assert "quality layer" in cli("test", path).stderr
    assert cli("test", path, "-q").stderr == ""


@pytest.mark.parametrize("path", sorted(SHARED.glob("awkward/*/*")), ids=lambda path: path.name)
def test_an_awkward_file_counts_the_pixels_that_gdal_calls_valid(path):
    causes = {"cint16.tif": "complex values", "all-nodata.tif": "no valid pixel"}
    with rasterio.open(path) as file:
        bands = [n for n in file.indexes if file.colorinterp[n - 1].name != "alpha"]
        valid = np.ones(1) if path.name in causes else file.read_masks(bands).all(axis=0)
    if path.name != "cint16.tif":
        assert len(as_json("info", path)["bands"]) in (len(bands), file.count)
    if len(bands) == 1 or path.name in causes:
        [line] = cli("test", path, "-q", status=1).stderr.splitlines()
        assert path.name in line and causes.get(path.name, "one band in use") in line
    else:
        record = as_json("test", path, "--nodata", "none") if valid.all() else as_json("test", path)
        assert record["pixels"] == valid.sum()


def test_the_main_jobs_load_no_heavy_library_and_a_report_no_backend(covers):
    cli("train", "scene.tif", "--labels", "labels.tif", "-o", "model")
    script = """
import sys
from rsindep.cli.main import app
for command in "test scene.tif", "classify scene.tif --model model -o a.tif":
    app(command.split(), standalone_mode=False)
loaded = sorted({"sklearn", "distributed", "geopandas", "matplotlib"} & set(sys.modules))
app("test scene.tif --bands 1,2 --report a.html".split(), standalone_mode=False)
print(loaded, "matplotlib.pyplot" in sys.modules)
"""
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert done.stdout.splitlines()[-1] == "[] False"


@pytest.mark.parametrize("option", ["--mask", "--labels", "--priors", "--mask-values"])
def test_a_repeated_option_is_never_dropped(covers, option):
    result = cli("classify", "scene.tif", "-o", "a.tif", option, "1", option, "2", status=2)
    assert f"{option} can be given only once" in result.stderr


def test_a_products_files_are_known_by_their_codes(tmp_path):
    start, flags = "T17SQV_20230601T155829_", np.where(noise(1, seed=1)[0] > 150, 9, 4)
    layers = dict(zip(["B04", "B08", "B8A", "SCL"], [*noise(), flags.astype("uint8")], strict=True))
    files = [write(tmp_path / f"{start}{code}_10m.tif", own) for code, own in layers.items()]
    arguments = "test", *files, "--bands", "b08,B04", "--mask", "SCL"
    record = as_json(*arguments)
    assert record["bands"] == [f"{start}B08_10m", f"{start}B04_10m"]
    assert record["pixels"] == np.count_nonzero(flags == 4)
    assert re.search(r"^B08_10m +B04_10m ", cli(*arguments).stdout, re.MULTILINE)


@pytest.mark.parametrize(("ground", "dtype"), [(255, "uint8"), (-9999, "int16"), (-1, "int16")])
def test_an_undeclared_background_is_no_class(covers, ground, dtype):
    labels = two_covers()[1].astype(dtype)
    labels[20:] = ground
    record = as_json("train", "scene.tif", "--labels", write("few.tif", labels), "-o", "model")
    assert [row["code"] for row in record["classes"]] == [1, 2]


def test_an_undeclared_background_is_no_measurement(covers):
    heights = np.zeros((60, 80), "float32")
    heights[::4, ::4] = two_covers()[0][0, ::4, ::4] / 100
    arguments = "regress", "scene.tif", "-o", "height.tif", "--labels"
    assert (
        "declare 0 as its nodata" in cli(*arguments, write("zeros.tif", heights), status=1).stderr
    )
    marked = write("marked.tif", np.stack([np.where(heights, heights, -9999)] * 2), ["a", "b"])
    record = as_json(*arguments, marked, "--field", "a,b")
    assert (record["samples"], len(record["targets"])) == (300, 2)


def test_a_map_is_not_written_under_another_formats_name(covers):
    arguments = "classify", "scene.tif", "--labels", "labels.tif", "--colours", "1=0,0,255,2=red"
    assert "maps are GeoTIFFs" in cli(*arguments, "-o", "map.png", status=1).stderr
    record = as_json(*arguments, "-o", "map.tiff")
    assert [row["colour"] for row in record["classes"]] == ["#0000ff", "#ff0000"]


def test_the_report_is_written_even_if_the_reader_stops_early(covers):
    command = [sys.executable, "-m", "rsindep", "test", "scene.tif", "--report", "page.html"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert b"Traceback" not in process.stderr.read()
    assert "Dependence found" in Path("page.html").read_text(encoding="utf-8")


def test_an_undeclared_background_is_not_assessed_as_a_class(covers):
    mapped = two_covers()[1].copy()
    mapped[:10] = 0
    arguments = "--reference", "labels.tif"
    assert (
        "declares no nodata" in cli("assess", write("a.tif", mapped), *arguments, status=1).stderr
    )
    assert as_json("assess", write("b.tif", mapped, nodata=0), *arguments)["overall_accuracy"] == 1


def test_names_too_long_for_the_table_are_numbered(tmp_path):
    names = [f"{year} surface reflectance in the red" for year in (1999, 2002)]
    text = cli("test", write(tmp_path / "a.tif", noise(2), names)).stdout
    assert re.search(rf"^#2 +{names[1]}", text, re.MULTILINE)
    assert re.search(r"^#1 +#2 .* dependent", text, re.MULTILINE)
