"""How often the 95% intervals of `sample` and `assess` hold the true areas: `[ROUNDS]`.

The truth is the Raleigh land-cover map. Two maps with other errors are classified from it.
"""

import logging
import sys
import tempfile
from pathlib import Path

import numpy as np
import xarray as xr

import rsindep
from benchmarks.labelled_sets import RALEIGH
from benchmarks.timing import heading, row


def classified(scene, truth, bands, path):
    model = rsindep.train(scene, truth, bands=bands, spatial="off")
    rsindep.classify_to_file(scene, model, path)
    return path


def main(folder, rounds=200):
    scene = rsindep.open_scene(RALEIGH / "nc_stack_uint8.tif").load()
    [truth] = rsindep.open_scene(RALEIGH / "strata.tif").load().values()
    first, second = (classified(scene, truth, x, folder / f"{x}.tif") for x in ("1-6", "1,4"))
    is_mapped = scene.to_dataarray().notnull().all("variable").values
    codes, counts = np.unique(truth.values[is_mapped], return_counts=True)
    true_shares = xr.DataArray(counts / counts.sum(), {"class": codes.astype(int).astype(str)})
    covered = {"the map that was sampled": [], "another map": []}
    for seed in range(int(rounds)):
        points = rsindep.draw_sample(first, seed=seed)
        places = {axis: xr.DataArray(getattr(points.geometry, axis)) for axis in "xy"}
        points["label"] = truth.sel(places, method="nearest").values
        results = rsindep.assess(first, points), rsindep.assess(second, points, strata=first)
        for found, result in zip(covered.values(), results, strict=True):
            hit = abs(result.area_share - true_shares) <= result.area_share_margin
            found.append(hit.reindex_like(true_shares, fill_value=False))
    print(f"{len(points)} points in each of {rounds} rounds.")
    heading("class's true share", *covered)
    for at in np.argsort(-counts):
        rates = (f"{np.mean(found, axis=0)[at]:.1%}" for found in covered.values())
        row(f"{true_shares.values[at]:.1%}", *rates)


if __name__ == "__main__":
    logging.getLogger("rsindep").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder), *sys.argv[1:])
