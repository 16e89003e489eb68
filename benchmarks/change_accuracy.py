"""`change` against IR-MAD: on labelled pairs, on pairs with made changes, and where none is."""

import logging

import numpy as np
import xarray as xr
from scipy import ndimage
from sklearn.metrics import cohen_kappa_score, roc_auc_score

import rsindep
from benchmarks import irmad
from benchmarks.labelled_sets import DATA, PINES, RALEIGH, REFERENCE, read
from benchmarks.timing import heading, row

SLOVENIA, OPENGEO = DATA / "redistributable" / "slovenia", REFERENCE / "opengeo_landsat7"
RADAR = ("bern", "yellow_river_a")  # IR-MAD gets their logarithms, which suit it better


def detect(before, after):
    """The score and the decision, for paths or arrays."""
    dates = (
        xr.DataArray(x, dims=("band", "y", "x")) if isinstance(x, np.ndarray) else x
        for x in (before, after)
    )
    return rsindep.detect_change(*dates).to_dataarray().values


def labelled_pairs():
    for folder in sorted((REFERENCE / "change").iterdir()):
        paths = folder / "t1.tif", folder / "t2.tif"
        dates = [read(path)[0] for path in paths]
        dates = [np.log1p(date) for date in dates] if folder.name in RADAR else dates
        labels = read(folder / "label.tif")[0][0]
        yield folder.name, detect(*paths), dates, np.where(labels > 0, labels == 2, np.nan)


def raleigh():
    return read(RALEIGH / "nc_stack_uint8.tif")[0][:, 60:380, 70:420]


def pairs_with_made_changes():
    """Real pairs, in whose later date some patches show ground from elsewhere in the scene."""
    pines = read(PINES / "indian_pines_200.tif")[0]
    pairs = {
        "Landsat, autumn to a cloudy spring": [
            read(path, bands=range(1, 7))[0] for path in sorted(OPENGEO.glob("*_stack.gtif"))
        ],
        "Sentinel-2, July to September": [
            read(SLOVENIA / f"2015-{day}.tif")[0] for day in ("07-11", "09-09")
        ],
        "Raleigh, visible to infrared": np.split(raleigh(), 2),
        "Indian Pines, 100 bands to 100": np.split(pines, 2),
    }
    rng = np.random.default_rng(0)
    for name, (before, after) in pairs.items():
        for share in 0.02, 0.15:
            field = ndimage.gaussian_filter(rng.normal(size=before.shape[1:]), 5)
            elsewhere = np.roll(after, [size // 2 for size in field.shape], (1, 2))
            # Ground that looks the same as what it replaces is no change.
            gap = np.linalg.norm((elsewhere - after) / after.std((1, 2), keepdims=True), axis=0)
            field[ndimage.gaussian_filter(gap, 2) < np.median(gap)] = -np.inf
            truth = field > np.quantile(field, 1 - share)
            dates = before, np.where(truth, elsewhere, after)
            yield f"{name}, {share:.0%}", detect(*dates), dates, truth.astype(float)


def compare(title, pairs):
    heading(title, "AUC", "IR-MAD's", "kappa", "IR-MAD's")
    figures = []
    for name, (score, changed), dates, truth in pairs:
        peer = irmad.score(*dates)
        used = np.isfinite(truth) & np.isfinite(score)
        aucs = [roc_auc_score(truth[used], x[used]) for x in (score, peer)]
        decisions = changed == 1, peer > irmad.otsu(peer)
        figures.append(aucs + [cohen_kappa_score(truth[used] == 1, x[used]) for x in decisions])
        row(name, *(f"{x:.4f}" for x in aucs), *(f"{x:.3f}" for x in figures[-1][2:]))
    row("mean", *(f"{x:.3f}" for x in np.mean(figures, axis=0)))


def pairs_without_change():
    rng, scene = np.random.default_rng(0), raleigh()
    days = "08-30", "09-09"
    yield "Slovenia, ten days apart", [SLOVENIA / f"2015-{day}.tif" for day in days]
    subsets = {"ten land bands": [*range(2, 10), 12, 13], "blue, green and red": [2, 3, 4]}
    for name, bands in subsets.items():
        yield f"the same, {name}", [read(SLOVENIA / f"2015-{x}.tif", bands=bands)[0] for x in days]
    for noise in 1, 5, 25:
        copy = 1.4 * rng.normal(scene, noise) + 30
        yield f"Raleigh, rescaled, with noise of {noise} DN", (scene, copy)
    yield "Raleigh, one pixel out of register", (scene[:, 1:], rng.normal(scene[:, :-1], 1))
    speckled = scene[3:4] * rng.gamma(4, 1 / 4, (2, 1, *scene.shape[1:]))
    yield "one band, twice with the speckle of four looks", speckled


if __name__ == "__main__":
    logging.getLogger("rsindep").setLevel(logging.ERROR)
    compare("pair", labelled_pairs())
    compare("pair, and the share changed", pairs_with_made_changes())
    heading("pair without change", "flagged")
    for name, dates in pairs_without_change():
        row(name, f"{np.nanmean(detect(*dates)[1]):.1%}")
