"""Each command through the accessor, as `layouts` calls it."""

import sys
from pathlib import Path

import rsindep


def main(command, folder, points, target, later, tested, *files):
    folder, scene = Path(folder), rsindep.open_scene(*files).rsindep
    output = {"path": folder / "twin.tif", "overwrite": True}

    def classes():
        return rsindep.open_scene(folder / "classes.tif").rsindep

    {
        "info": lambda: scene.describe_scene(),
        "test": lambda: scene.independence_test(bands=f"1-{tested}" if int(tested) else None),
        "map": lambda: scene.dependence_map(1, 2).rsindep.write_map(**output),
        "select": lambda: scene.select_bands(3),
        "train": lambda: scene.train(points, field="label"),
        "classify": lambda: scene.classify(folder / "model").rsindep.write_map(**output),
        "assess": lambda: classes().assess(points, field="label"),
        "regress": lambda: scene.regress(points, field=target).rsindep.write_map(**output),
        "cluster": lambda: scene.cluster(8).rsindep.write_map(**output),
        "change": lambda: scene.detect_change(later).rsindep.write_map(**output),
        "tidy": lambda: classes().tidy(0.5).rsindep.write_map(**output),
        "sample": lambda: classes().draw_sample(),
    }[command]()


if __name__ == "__main__":
    main(*sys.argv[1:])
