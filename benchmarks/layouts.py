"""Every command and its accessor twin on scenes stored in many ways: `layouts [SCENE...]`."""

import sys

from benchmarks.scenes import ROOT, SCRATCH, Scene
from benchmarks.timing import OUTPUT, heading, peer, row, rsindep, run

SCENES = {
    "sample": None,
    "usual": Scene(),
    "uint8": Scene(dtype="uint8"),
    "float32": Scene(dtype="float32"),
    "striped": Scene(tiled=False),
    "file-a-band": Scene(file_a_band=True),
    "4-bands": Scene(bands=4),
    "90%-nodata": Scene(nodata_share=0.9),
    "200-bands": Scene(size=1024, bands=200, tiled=False),
}


def commands(files, points, target, tested=0):
    model, classes, replace = SCRATCH / "model", SCRATCH / "classes.tif", "--overwrite"
    return {
        "info": files,
        "test": [*files, "--bands", f"1-{tested}"] if tested else files,
        "map": [*files, "--bands", "1,2", "-o", OUTPUT, replace],
        "select": [*files, "-k", 3],
        "train": [*files, "--labels", points, "--field", "label", "-o", model, replace],
        "classify": [*files, "--model", model, "-o", classes, replace],
        "assess": [classes, "--reference", points, "--field", "label"],
        "regress": [*files, "--labels", points, "--field", target, "-o", OUTPUT, replace],
    }


def measure(name, scene):
    if scene:
        files, points, target = scene.files(), scene.points(), "value"
    else:
        files = [ROOT / "sample_data/raleigh.tif"]
        points, target = ROOT / "sample_data/reference.gpkg", "code"
    tested = 50 if scene and scene.bands > 50 else 0  # all 19,900 pairs are in against_peers
    read, cells, peaks = peer("read", *files, repeats=2), [], {}
    for command, arguments in commands(files, points, target, tested).items():
        cli = rsindep(command, *arguments)
        twin = "-m", "benchmarks.accessor_twins", command, SCRATCH, points, target, tested
        accessor = run(sys.executable, *twin, *files)
        cells.append(f"{cli.seconds:.1f} / {accessor.seconds:.1f}")
        peaks[command] = max(cli.megabytes, accessor.megabytes)
    largest = max(peaks, key=peaks.get)
    row(name, f"{read.seconds:.1f}", *cells, f"{peaks[largest]:,.0f} ({largest})")


if __name__ == "__main__":
    print("Seconds, as command / accessor.")
    heading("scene", "plain read", *commands([], "", ""), "most MB")
    for name in sys.argv[1:] or SCENES:
        measure(name, SCENES[name])
