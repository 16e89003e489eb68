"""Each command through the accessor, as `layouts` calls it."""

import sys
from pathlib import Path

import rsindep


def main(command, folder, points, target, tested, *files):
    folder, scene = Path(folder), rsindep.open_scene(*files).rsindep
    output = {"path": folder / "twin.tif", "overwrite": True}
    {
        "info": lambda: scene.describe_scene(),
        "test": lambda: scene.independence_test(bands=f"1-{tested}" if int(tested) else None),
        "map": lambda: scene.dependence_map(1, 2).rsindep.write_map(**output),
        "select": lambda: scene.select_bands(3),
        "train": lambda: scene.train(points, field="label"),
        "classify": lambda: scene.classify(folder / "model").rsindep.write_map(**output),
        "assess": lambda: rsindep.assess(folder / "classes.tif", points, field="label"),
        "regress": lambda: scene.regress(points, field=target).rsindep.write_map(**output),
    }[command]()


if __name__ == "__main__":
    main(*sys.argv[1:])
