"""Draw the README's picture: python -m benchmarks.readme_picture"""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import rsindep
from rsindep import plots

ROOT = Path(__file__).resolve().parents[1]
SAMPLE = ROOT / "sample_data"


def main():
    figure = Figure((14, 3.5), layout="compressed")
    hump, chance, image, classes = figure.subplots(1, 4)
    result = rsindep.independence_test(SAMPLE / "mongon.tif")
    plots.joint_density(result, ("dem", "ndvi"), ax=(hump, chance))
    hump.set(title="test: dependent, though r = 0.02", xlabel="elevation (m)", ylabel="NDVI")
    chance.set(title="if they were independent", xlabel="elevation (m)")

    scene = rsindep.open_scene(SAMPLE / "raleigh.tif")
    model = rsindep.train(scene, SAMPLE / "training.gpkg")
    scene = scene.isel(y=slice(55, 385), x=slice(75, 405))  # valid in every band
    colours = scene[["B5", "B4", "B3"]].to_dataarray().transpose(..., "variable").values
    darkest, brightest = np.percentile(colours, [0.5, 99], axis=(0, 1))
    image.imshow(np.clip((colours - darkest) / (brightest - darkest), 0, 1))
    image.set_title("a Landsat 7 image")
    plots.class_map(rsindep.classify(scene, model), ax=classes)
    classes.set_title("classify: its land cover")
    for ax in (image, classes):
        ax.set_axis_off()
    figure.get_layout_engine().set(wspace=0.06)

    figure.savefig(ROOT / "docs" / "images" / "overview.png", dpi=110, bbox_inches="tight")


if __name__ == "__main__":
    main()
