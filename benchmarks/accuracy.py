"""The default classifier beside a random forest and a tuned SVM: python -m benchmarks.accuracy"""

import time
import warnings

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from benchmarks.labelled_sets import PINES, landsat5, main_sets, other_sets, random_share, read
from rsindep.methods.classification.estimator import KernelClassifier

SMALLEST_PROBABILITY = 1e-4  # a forest gives exact zeros
SHARE = 0.01
WATER = 3  # the last of the Landsat 5 classes in alphabetical order


def forest():
    return RandomForestClassifier(100, random_state=0)


def tuned_svm():
    return GridSearchCV(make_pipeline(StandardScaler(), SVC()), {"svc__C": [1, 10, 100]}, cv=3)


def fitted(model, data, rows):
    groups = {"groups": data.groups[rows]} if isinstance(model, KernelClassifier) else {}
    return model.fit(data.samples[rows], data.classes[rows], **groups)


def accuracy_and_log_loss(model, data):
    right, chances = [], []
    for train, test in data.splits:
        samples, truth = data.samples[test], data.classes[test]
        right.append(fitted(model, data, train).predict(samples) == truth)
        if hasattr(model, "predict_proba"):
            chances.extend(
                (model.predict_proba(samples) * (model.classes_ == truth[:, None])).sum(1)
            )
    log_loss = -np.log(np.maximum(chances, SMALLEST_PROBABILITY)).mean() if chances else np.nan
    return 100 * np.concatenate(right).mean(), log_loss


def rejected(data, train, test, **options):
    model = fitted(KernelClassifier(**options), data, train).model_
    return model.novelty(data.samples[test].T) > model.reject_threshold(SHARE)


def rejected_in_new_polygons(data, **options):
    known = [(a, b[np.isin(data.classes[b], data.classes[a])]) for a, b in data.splits]
    return np.concatenate([rejected(data, *split, **options) for split in known]).mean()


def rejected_water(**options):
    data = landsat5()
    return rejected(data, data.classes != WATER, data.classes == WATER, **options).mean()


def print_comparison(sets):
    print("| set | inputs | forest | SVM | rsindep | forest log loss | rsindep log loss |")
    print("|---" * 7 + "|")
    row = "| {} | {} | {:.1f} | {:.1f} | {:.1f} | {:.3f} | {:.3f} |".format
    table = []
    for name, data in sets.items():
        models = forest(), tuned_svm(), KernelClassifier()
        accuracies, losses = zip(*(accuracy_and_log_loss(m, data) for m in models), strict=True)
        table.append([*accuracies, losses[0], losses[2]])
        print(row(name, data.samples.shape[1], *table[-1]), flush=True)
    print(row("mean", "", *np.mean(table, axis=0)), end="\n\n")


def print_other_splits(seeds=range(1, 9)):
    """One split of a small set is noisy, so the seven sets are split again."""
    print("| seed | forest | SVM | rsindep |\n|---|---|---|---|")
    row, table = "| {} | {:.1f} | {:.1f} | {:.1f} |".format, []
    for seed in seeds:
        sets, models = main_sets(seed).values(), (forest(), tuned_svm(), KernelClassifier())
        table.append([np.mean([accuracy_and_log_loss(m, x)[0] for x in sets]) for m in models])
        print(row(seed, *table[-1]), flush=True)
    print(row("mean", *np.mean(table, axis=0)), end="\n\n")


def print_rejects(sets):
    print(f"| pixels | rejected at a share of {SHARE} |\n|---|---|")
    for name, data in sets.items():
        if "polygons" in name or "opengeo" in name:
            print(f"| {name}, new polygons | {rejected_in_new_polygons(data):.1%} |")
    print(f"| Landsat 5 water, left out of training | {rejected_water():.1%} |\n")


def cpu_seconds(function, *arguments):
    start = time.process_time()
    function(*arguments)
    return time.process_time() - start


def print_speed():
    cube, labels = (
        read(PINES / "indian_pines_200.tif")[0],
        read(PINES / "indian_pines_labels.tif")[0],
    )
    data = random_share(cube[5::20], labels[0], seed=0, share=0.488)
    pixels = np.resize(data.samples, (2**16, 10))
    ours, peer = KernelClassifier(), forest()
    fits = [cpu_seconds(fitted, model, data, data.splits[0][0]) for model in (peer, ours)]
    applied = (peer.predict_proba, pixels), (ours.model_.posteriors, pixels.T.copy())
    each = [min(cpu_seconds(*call) for _ in range(3)) / len(pixels) * 1e6 for call in applied]
    print("| one core | forest | rsindep | ratio |\n|---|---|---|---|")
    for name, (a, b) in {"fit, s": fits, "posteriors, microseconds a pixel": each}.items():
        print(f"| {name} | {a:.2f} | {b:.2f} | {b / a:.3g} |")


def main():
    warnings.filterwarnings("ignore", "The least populated class|Dataset has no geotransform")
    first, second = main_sets(), other_sets()
    with threadpool_limits(1):
        print_comparison(first)
        print_other_splits()
        print_comparison(second)
        print_rejects(first | second)
        print_speed()


if __name__ == "__main__":
    main()
