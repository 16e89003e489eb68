"""What band selection gains on Indian Pines, with pixels or whole areas held out."""

import numpy as np

import rsindep
from benchmarks.labelled_sets import PINES, REFERENCE, read
from benchmarks.map_accuracy import as_array, as_labels, codes, quietly, some
from benchmarks.timing import heading, row

K = 10


def splits(seed):
    labels, masks = codes(PINES / "indian_pines_labels.tif"), REFERENCE / "indian_pines_splits"
    fifth = np.random.default_rng(seed).random(labels.shape) < 0.2
    disjoint = [codes(masks / f"disjoint_{part}.tif") for part in ("train", "test")]
    return {
        "a random fifth": (labels * fifth, labels * ~fifth),
        "disjoint masks": (some(disjoint[0], 3000, seed), disjoint[1]),
        "the same, exchanged": (some(disjoint[1], 3000, seed), disjoint[0]),
    }


def band_selection(seeds=2):
    cube = read(PINES / "indian_pines_200.tif")[0].astype("float32")
    scene = as_array(cube)
    choices = {
        "evenly spaced, from first to last": np.linspace(0, 199, K).round().astype(int),
        "evenly spaced, at the middles of tenths": np.arange(10, 200, 20),
        "chosen without labels": rsindep.select_bands(scene, K).number.values - 1,
    }
    accuracies = []
    for seed in range(seeds):
        for training, test in splits(seed).values():
            chosen = rsindep.select_bands(scene, K, as_labels(training)).number.values - 1
            choices["chosen with the training labels"] = chosen
            for bands in choices.values():
                x = np.moveaxis(cube[bands], 0, -1)
                model = rsindep.KernelClassifier().fit(x[training > 0], training[training > 0])
                accuracies.append(model.score(x[test > 0], test[test > 0]))
    means = np.reshape(accuracies, (seeds, -1, len(choices))).mean(axis=0)
    heading("ten bands", *splits(0))
    for name, column in zip(choices, means.T, strict=True):
        row(name, *(f"{accuracy:.1%}" for accuracy in column))


if __name__ == "__main__":
    quietly()
    band_selection()
