"""`test` and `classify` on a tile, beside another checkout, whose folder is the argument.

The model is trained by the other checkout, so both sides do the same arithmetic.
"""

import sys

from benchmarks.scenes import ROOT, SCRATCH, Scene
from benchmarks.timing import OUTPUT, heading, row, run

_COMMAND = "from rsindep.cli.main import run; run()"
_ACCESSOR = "import rsindep; scene = rsindep.open_scene({!r}); scene.rsindep."


def python(checkout, code, *arguments):
    return run(
        sys.executable,
        "-c",
        f"import sys; sys.path.insert(0, {str(checkout)!r}); {code}",
        *arguments,
    )


def main(other):
    tile, model = Scene(), str(SCRATCH / "other.rsindep")
    (path,) = tile.files()
    python(
        other,
        _COMMAND,
        "train",
        path,
        "--labels",
        tile.points(),
        "--field",
        "label",
        "-o",
        model,
        "--overwrite",
    )
    opened = _ACCESSOR.format(path)
    jobs = {
        "`test`": (_COMMAND, "test", path),
        "`test`, accessor": (f"{opened}independence_test()",),
        "`classify`": (_COMMAND, "classify", path, "--model", model, "-o", OUTPUT, "--overwrite"),
        "`classify`, accessor": (
            f"{opened}classify({model!r}).rsindep.write_map({str(OUTPUT)!r}, True)",
        ),
    }
    heading("job", "here", "there", "time", "memory")
    for name, job in jobs.items():
        rounds = [[python(checkout, *job) for checkout in (ROOT, other)] for _ in range(2)]
        here, there = (min(runs) for runs in zip(*rounds, strict=True))
        row(
            name,
            here,
            there,
            f"{here.seconds / there.seconds:.2f}",
            f"{here.megabytes / there.megabytes:.2f}",
        )


if __name__ == "__main__":
    main(sys.argv[1])
