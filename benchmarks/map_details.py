"""Thin features and the review of labels: python -m benchmarks.map_details"""

import geopandas
import matplotlib.pyplot as plt
import numpy as np
from matplotlib.colors import ListedColormap

import rsindep
from benchmarks.map_accuracy import quietly
from benchmarks.scenes import ROOT, SCRATCH
from benchmarks.timing import heading, row
from tests import landscapes

COLOURS = ListedColormap(["#d9c77a", "#7fb069", "#3d7a45", "#333333", "#2a7fd4"])


def thin_lines():
    truth = landscapes.with_lines(landscapes.fields(140, seed=3))
    black = landscapes.black_squares(truth.shape)
    scene = landscapes.on_grid(landscapes.noisy_bands(truth, seed=3))
    labels = landscapes.as_labels(truth * landscapes.some_of(black, 2500))
    alone = rsindep.train(scene, labels, spatial="off")
    maps = {
        "truth": truth,
        "--spatial off": rsindep.classify(scene, alone).values,
        "off, with --context": rsindep.classify(scene, alone, context=True).values,
        "default": rsindep.classify(scene, rsindep.train(scene, labels)).values,
    }
    heading("map", "accuracy", "roads found", "streams found")
    figure, axes = plt.subplots(1, 4, figsize=(9.6, 2.7), layout="constrained")
    for ax, (name, mapped) in zip(axes, maps.items(), strict=True):
        ax.imshow(mapped, COLOURS, vmin=1, vmax=5, interpolation="nearest")
        ax.set(title=name, xticks=[], yticks=[])
        parts = True, truth == landscapes.ROAD, truth == landscapes.STREAM
        row(name, *(f"{(mapped == truth)[~black & part].mean():.0%}" for part in parts))
    figure.savefig(ROOT / "docs/images/thin_lines.png", dpi=100)


def planted_mistakes(trials=12):
    """Two of the sample's polygons get another class at random."""
    scene, path = rsindep.open_scene(ROOT / "sample_data/raleigh.tif"), SCRATCH / "review.gpkg"
    polygons = geopandas.read_file(ROOT / "sample_data/training.gpkg")[["label", "geometry"]]
    polygons["number"] = range(len(polygons))
    rsindep.train(scene, polygons, field="label", review=path, overwrite=True)
    scored = geopandas.read_file(path).dropna(subset="agreement")
    found = []
    for seed in range(trials):
        rng, planted = np.random.default_rng(seed), polygons.copy()
        chosen = rng.choice(scored.number, 2, replace=False)
        for at in chosen:
            planted.loc[at, "label"] = rng.choice(sorted(set(scored.label) - {planted.label[at]}))
        rsindep.train(scene, planted, field="label", review=path, overwrite=True)
        found.append(np.isin(chosen, geopandas.read_file(path).number[:4]).sum())
    heading("trials", "both in the first four", "one", "neither")
    row(trials, *np.bincount(found, minlength=3)[::-1])


if __name__ == "__main__":
    quietly()
    SCRATCH.mkdir(parents=True, exist_ok=True)
    thin_lines()
    planted_mistakes()
