"""Whole-process times beside the peers: `python -m benchmarks.against_peers [CASE...]`."""

import shutil
import sys
import time

import rasterio
from rasterio.windows import Window

from benchmarks import peers
from benchmarks.scenes import PINES, ROOT, SCRATCH, Scene
from benchmarks.timing import OUTPUT, Run, heading, peer, row, rsindep, run

SAMPLE = ROOT / "sample_data/raleigh.tif"
MEDIUM, TILE = Scene(4096), Scene()
TO_FILE = "-o", OUTPUT, "--overwrite"


def compare(job, ours, name, theirs):
    ratio = ours.seconds / theirs.seconds
    said = f"{1 / ratio:.1f} times faster" if ratio < 1 else f"{ratio:.2f} times as long"
    row(job, ours, name, f"{theirs.seconds:.3g} s", said)


def start_up():
    xarray = run(sys.executable, "-c", "import xarray", repeats=7)
    compare("`--help`", rsindep("--help", repeats=7), "importing xarray", xarray)
    compare("`test`, sample scene", rsindep("test", SAMPLE, repeats=7), "importing xarray", xarray)


def test():
    (medium,), (tile,) = MEDIUM.files(), TILE.files()
    ours = rsindep("test", medium, repeats=2)
    compare("`test`, 4096", ours, "KDEpy's FFTKDE on each pair", peer("kdepy", medium))
    ours = rsindep("test", tile, repeats=2)
    compare("`test`, tile", ours, "plain read", peer("read", tile, repeats=2))


def exact():
    path = SCRATCH / "paper.tif"
    with rasterio.open(SAMPLE) as source:
        profile = source.profile | {"count": 4, "height": 162, "width": 192}
        with rasterio.open(path, "w", **profile, photometric="minisblack") as crop:
            crop.write(source.read([1, 2, 3, 4], window=Window(120, 120, 192, 162)))
    ours = rsindep("test", path, "--estimator", "exact", repeats=2)
    theirs = peer("statsmodels", path)
    compare("`exact`, 31,104 pixels, 6 pairs", ours, "statsmodels, 1 pair, fixed bandwidth", theirs)


def hyperspectral():
    path, labels = PINES / "indian_pines_200.tif", PINES / "indian_pines_labels.tif"
    few, many = (peer("mutual_information", path, count).seconds for count in (10, 210))
    theirs, ours = Run((many - few) / 200 * 19_900, 0), rsindep("test", path)
    compare("`test`, Indian Pines", ours, "`mutual_info_regression`, from 200 pairs", theirs)
    compare("`select -k 10`, Indian Pines", rsindep("select", path, "-k", 10), "`test`", ours)
    with_labels = rsindep("select", path, "-k", 10, "--labels", labels)
    compare("`select -k 10 --labels`, Indian Pines", with_labels, "`test`", ours)


def dependence_map():
    for name, scene in ("one file", TILE), ("a file a band", Scene(file_a_band=True)):
        files = scene.files()
        ours = rsindep("map", *files, "--bands", "1,2", *TO_FILE, repeats=2)
        theirs = peer("copy_two_bands", OUTPUT, *files[:2], repeats=2)
        compare(f"`map`, tile, {name}", ours, "plain read and write", theirs)


def _model():
    model = SCRATCH / "model.rsindep"
    labels = "--labels", MEDIUM.points(), "--field", "label"
    rsindep("train", *MEDIUM.files(), *labels, "-o", model, "--overwrite")
    return model


def classify():
    (path,), forest, model = MEDIUM.files(), SCRATCH / "forest.pickle", _model()
    peer("train_forest", path, MEDIUM.points(), forest)
    ours = rsindep("classify", path, "--model", model, *TO_FILE, repeats=2)
    theirs = peer("apply_forest", path, forest, OUTPUT)
    compare("`classify --model`, 4096", ours, "100-tree forest", theirs)
    read = peer("read", *TILE.files())
    for more in [], ["--reject", "0.01"]:
        ours = rsindep("classify", *TILE.files(), "--model", model, *more, *TO_FILE)
        compare(f"`{' '.join(['classify --model', *more])}`, tile", ours, "plain read", read)


def orfeo():
    if not shutil.which("otbcli_ImageClassifier"):
        return print("Skipped: Orfeo ToolBox (Debian's otb-bin) is not installed.")
    (path,), trained = MEDIUM.files(), SCRATCH / "otb.model"
    ours = rsindep("classify", path, "--model", _model(), *TO_FILE, repeats=2)
    data = "-io.il", path, "-io.vd", MEDIUM.points(), "-sample.vfn", "label", "-sample.vtr", 0
    unbounded = "-sample.bm", 0, "-sample.mt", -1, "-sample.mv", -1, "-io.out", trained
    for name, kind in ("forest", ["rf", "-classifier.rf.max", 25]), ("Bayes", ["bayes"]):
        run("otbcli_TrainImagesClassifier", *data, *unbounded, "-classifier", *kind)
        theirs = run("otbcli_ImageClassifier", "-in", path, "-model", trained, "-out", OUTPUT)
        compare("`classify --model`, 4096", ours, f"Orfeo ToolBox, {name}", theirs)


def fit():
    from sklearn.ensemble import RandomForestClassifier

    from rsindep import KernelClassifier

    data = peers.samples(*MEDIUM.files(), MEDIUM.points(), "label")
    times = []
    for estimator in [KernelClassifier(), RandomForestClassifier(100)] * 2:
        start = time.perf_counter()
        estimator.fit(*data)
        times.append(time.perf_counter() - start)
    ours, theirs = times[2:]
    row("`KernelClassifier.fit`", f"{ours:.2f} s", "the forest's fit", f"{theirs:.2f} s",
        f"{ours / theirs:.1f} times as long")  # fmt: skip


def regress():
    (path,) = MEDIUM.files()
    for count in 200, 5000:
        labels = "--labels", MEDIUM.points(count), "--field", "value"
        ours = rsindep("regress", path, *labels, *TO_FILE, repeats=2)
        theirs = peer("regress_forest", path, MEDIUM.points(count), OUTPUT)
        compare(f"`regress`, 4096, {count:,} points", ours, "100-tree forest", theirs)


CASES = [start_up, test, exact, hyperspectral, dependence_map, classify, orfeo, fit, regress]

if __name__ == "__main__":
    heading("job", "rsindep", "peer", "its time", "rsindep is, or takes")
    for case in CASES:
        if case.__name__ in sys.argv[1:] or not sys.argv[1:]:
            case()
