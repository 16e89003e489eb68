"""Every command and its accessor twin on scenes stored in many ways: `layouts [SCENE...]`."""

import sys

from benchmarks.finishing_speed import later_date
from benchmarks.scenes import ROOT, SCRATCH, Scene
from benchmarks.timing import OUTPUT, heading, peer, row, rsindep, run

SIDE = 4096
SCENES = {
    "sample": None,
    "medium": Scene(SIDE),
    "uint8": Scene(SIDE, dtype="uint8"),
    "float32": Scene(SIDE, dtype="float32"),
    "striped": Scene(SIDE, tiled=False),
    "file-a-band": Scene(SIDE, file_a_band=True),
    "90%-nodata": Scene(SIDE, nodata_share=0.9),
    "200-bands": Scene(size=1024, bands=200, tiled=False),
}


def commands(files, points, target, later, tested):
    model, classes, replace = SCRATCH / "model", SCRATCH / "classes.tif", "--overwrite"
    return {
        "info": files,
        "test": [*files, "--bands", f"1-{tested}"] if tested else files,
        "map": [*files, "--bands", "1,2", "-o", OUTPUT, replace],
        "select": [*files, "-k", 3],
        "train": [*files, "--labels", points, "--field", "label", "-o", model, replace],
        "classify": [*files, "--model", model, "-o", classes, replace],
        "regress": [*files, "--labels", points, "--field", target, "-o", OUTPUT, replace],
        "cluster": [*files, "-k", 8, "-o", OUTPUT, replace],
        "change": [",".join(map(str, files)), later, "-o", OUTPUT, replace],
        "tidy": [classes, "--min-area", "0.5ha", "-o", OUTPUT, replace],
        "sample": [classes, "-o", SCRATCH / "sample.gpkg", replace],
        "assess": [classes, "--reference", points, "--field", "label"],
    }


def measure(scene):
    """A column of the table."""
    if scene:
        files, points, target = scene.files(), scene.points(), "value"
        later = later_date(SCENES["medium"])
    else:
        files = [ROOT / "sample_data/raleigh.tif"]
        points, target = ROOT / "sample_data/reference.gpkg", "code"
        later = f"vrt://{files[0]}?bands=4,5,6"
    tested = 50 if scene and scene.bands > 50 else 0  # all 19,900 pairs are in against_peers
    cells, peaks = {"plain read": f"{peer('read', *files, repeats=2).seconds:.1f}"}, {}
    for command, arguments in commands(files, points, target, later, tested).items():
        cli = rsindep(command, *arguments)
        twin = "-m", "benchmarks.accessor_twins", command, SCRATCH, points, target, later, tested
        accessor = run(sys.executable, *twin, *files)
        cells[f"`{command}`"] = f"{cli.seconds:.1f} / {accessor.seconds:.1f}"
        peaks[command] = max(cli.megabytes, accessor.megabytes)
    largest = max(peaks, key=peaks.get)
    return cells | {"most MB": f"{peaks[largest]:,.0f} (`{largest}`)"}


if __name__ == "__main__":
    columns = {name: measure(SCENES[name]) for name in sys.argv[1:] or SCENES}
    heading("seconds, as command / accessor", *columns)
    for job in next(iter(columns.values())):
        row(job, *(column[job] for column in columns.values()))
