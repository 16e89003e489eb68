"""What band selection gains, on real labels."""

import numpy as np

import rsindep
from benchmarks.scenes import PINES
from benchmarks.timing import heading, row


def band_selection(k=10, seeds=3):
    scene = rsindep.open_scene(PINES / "indian_pines_200.tif").load()
    labels = rsindep.open_scene(PINES / "indian_pines_labels.tif").load()["indian_pines_labels"]
    without_labels = scene.rsindep.select_bands(k).selected
    accuracies = []
    for seed in range(seeds):
        to_train = np.random.default_rng(seed).random(labels.shape) < 0.2
        training, test = to_train & (labels > 0).values, ~to_train & (labels > 0).values
        choices = {
            "evenly spaced, from first to last": np.linspace(0, 199, k).round().astype(int),
            "evenly spaced, at the middles of tenths": np.arange(10, 200, 20),
            "without labels": without_labels,
            "with the training labels": scene.rsindep.select_bands(
                k, labels.where(training, 0)
            ).selected,
        }
        cube = scene.to_dataarray("band")
        for bands in choices.values():
            values = (cube.sel(band=bands) if isinstance(bands, list) else cube[bands]).values
            model = rsindep.KernelClassifier().fit(values[:, training].T, labels.values[training])
            accuracies.append(model.score(values[:, test].T, labels.values[test]))
    heading("ten bands", "accuracy")
    for name, accuracy in zip(choices, np.reshape(accuracies, (seeds, -1)).mean(0), strict=True):
        row(name, f"{accuracy:.1%}")


if __name__ == "__main__":
    band_selection()
