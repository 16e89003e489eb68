"""What a right statement on a quantity gains, and what a wrong one costs, with few points.

Zinc in the soil of the Meuse's flood plain comes from the river. Each draw fits a few points on
three Landsat bands, which do not show the distance to it, and is scored on the other points.
"""

import logging
import tempfile
from pathlib import Path

import geopandas
import numpy as np
import xarray as xr

import rsindep
from benchmarks.labelled_sets import REFERENCE
from benchmarks.timing import heading, row

MEUSE = REFERENCE / "meuse"
DRAWS, POINTS = 20, 20


def rule(near, confidence=0.7, **interval):
    bound = {"below": 0.1} if near else {"min": 0.3}
    where = [{"raster": MEUSE / "dist.tif", **bound}]
    return {"where": where, "interval": interval, "probability": 0.9, "confidence": confidence}


CASES = {
    "none": None,
    "right: over 500 near the river": [rule(near=True, min=500)],
    "right: that, and under 300 far from it": [rule(True, min=500), rule(False, max=300)],
    "wrong: under 300 near the river": [rule(near=True, max=300)],
    "wrong, with confidence 0.3": [rule(near=True, max=300, confidence=0.3)],
}


def errors(scene, points, seed, model):
    points = points.sample(frac=1, random_state=seed)
    few, others = points[:POINTS], points[POINTS:]
    rsindep.regress(scene, few, field="zinc", save=model, overwrite=True)
    places = {axis: xr.DataArray(getattr(others.geometry, axis).values) for axis in "xy"}
    for rules in CASES.values():
        zinc = rsindep.regress(scene, model=model, rules=rules).zinc.compute()
        misses = zinc.sel(places, method="nearest").values - others.zinc.values
        yield np.sqrt(np.nanmean(misses**2))


if __name__ == "__main__":
    logging.getLogger("rsindep").setLevel(logging.ERROR)
    scene = rsindep.open_scene(*sorted(MEUSE.glob("landimg*.tif"))).load()
    points = geopandas.read_file(MEUSE / "meuse.shp").set_crs(scene.rio.crs, allow_override=True)
    with tempfile.TemporaryDirectory() as folder:
        rmse = np.array(
            [list(errors(scene, points, n, Path(folder, "zinc"))) for n in range(DRAWS)]
        )
    heading("statements", "RMSE, mg/kg", "change, with its range")
    for name, draws in zip(CASES, rmse.T, strict=True):
        gain = draws / rmse[:, 0] - 1
        change = f"{gain.mean():+.0%} ({gain.min():+.0%} to {gain.max():+.0%})"
        row(name, f"{draws.mean():.0f}", change if gain.any() else "")
