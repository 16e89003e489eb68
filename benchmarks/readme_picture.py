"""Draw the README's picture from the sample scene: python -m benchmarks.readme_picture"""

import io
from pathlib import Path

from matplotlib.figure import Figure
from PIL import Image

import rsindep
from rsindep import plots

ROOT = Path(__file__).resolve().parents[1]


def main():
    scene = rsindep.open_scene(ROOT / "sample_data" / "raleigh.tif")
    model = rsindep.train(scene, ROOT / "sample_data" / "training.gpkg", field="label")
    inner = scene.isel(y=slice(55, 385), x=slice(75, 405))  # valid in every band

    figure = Figure((13, 3.7), layout="compressed")
    matrix, ratio, classes = figure.subplots(1, 3)
    plots.dependence_matrix(rsindep.independence_test(scene), ax=matrix)
    plots.dependence_map(rsindep.dependence_map(inner, "B3", "B4"), ax=ratio)
    plots.class_map(rsindep.classify(inner, model), ax=classes)
    matrix.set_title("test: which bands depend on each other")
    ratio.set_title("map: where red and near infrared do")
    classes.set_title("classify: land cover from polygons")
    for ax in (ratio, classes):
        ax.set_axis_off()
    figure.get_layout_engine().set(wspace=0.06)

    drawn = io.BytesIO()
    figure.savefig(drawn, dpi=115, bbox_inches="tight")
    small = Image.open(drawn).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE)
    small.save(ROOT / "docs" / "images" / "overview.png", optimize=True)


if __name__ == "__main__":
    main()
