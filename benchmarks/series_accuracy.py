"""Series with real clouds, and models on other years: python -m benchmarks.series_accuracy"""

import geopandas
import numpy as np
import pandas as pd
import rasterio
import rioxarray
import xarray as xr
from sklearn.ensemble import RandomForestClassifier

import rsindep
from benchmarks.labelled_sets import REFERENCE, read
from benchmarks.map_accuracy import (
    SLOVENIA,
    as_array,
    as_labels,
    by_forest,
    checkerboard,
    codes,
    quietly,
    scores,
)
from benchmarks.timing import heading, row
from rsindep.methods.series import fill_gaps

MATO_GROSSO = REFERENCE / "mato_grosso"
SEEDS = 3


def slovenia():
    ndvi = np.where(read(SLOVENIA / "cloud_mask.tif")[0], np.nan, read(SLOVENIA / "ndvi.tif")[0])
    dates = pd.to_datetime((SLOVENIA / "dates.txt").read_text().split())
    cube = as_array(ndvi.astype("float32"), ("time", "y", "x")).assign_coords(time=dates)
    days = (dates - dates[0]).days.values
    filled = fill_gaps(ndvi, days, np.arange(0, days[-1], 20))
    heading("Slovenia, trained on", "forest", "`--spatial off`", "default", "pixels mapped")
    for seed, squares in enumerate(("black squares", "white squares")):
        _, labels, test = checkerboard(filled, codes(SLOVENIA / "label.tif"), 20, 3000, seed)
        found = [by_forest(filled, labels, test > 0, seed)]
        for spatial in ("off", "auto"):
            model = rsindep.train(cube, as_labels(labels), every="20d", spatial=spatial)
            mapped = rsindep.classify(cube, model).values
            found.append(mapped[test > 0])
        cells = ("{:.1f}, {:.2f}".format(*scores(x, test[test > 0])) for x in found)
        row(squares, *cells, f"{np.mean(mapped > 0):.0%}")


def mato_grosso():
    dates = pd.to_datetime((MATO_GROSSO / "dates.txt").read_text().split())
    bands = {}
    for name in ("blue", "red", "nir", "mir", "ndvi", "evi"):
        band = rioxarray.open_rasterio(MATO_GROSSO / f"{name}.tif", masked=True).load()
        bands[name] = band.rename(band="time").assign_coords(time=dates).drop_attrs(deep=False)
    with rasterio.open(MATO_GROSSO / "red.tif") as file:
        cube = xr.Dataset(bands).rio.write_crs(file.crs)
    table = pd.read_csv(MATO_GROSSO / "samples.csv")
    places = geopandas.points_from_xy(table.longitude, table.latitude)
    points = geopandas.GeoDataFrame(table, geometry=places, crs=4326).to_crs(cube.rio.crs)
    years = {
        start[:4]: (cube.sel(time=slice(start, end)), found)
        for (start, end), found in points.groupby(["from", "to"])
    }
    heading("trained on", "scored on", "points", "forest", f"default, over {SEEDS} seeds")
    for year, (series, labels) in years.items():
        if labels.label.nunique() < 2:
            continue
        models = [
            rsindep.train(series, labels, field="label", every="16d", seed=seed)
            for seed in range(SEEDS)
        ]
        forest = RandomForestClassifier(100, random_state=0).fit(*values_at(series, labels))
        for other, (other_series, others) in years.items():
            known = others[others.label.isin(labels.label)]
            if other != year and known.label.nunique() > 1:
                ours = [accuracy_at(other_series, model, known) for model in models]
                theirs = forest.score(*values_at(other_series, known))
                row(year, other, len(known), f"{theirs:.0%}", f"{min(ours):.0%} to {max(ours):.0%}")


def values_at(series, points):
    table = rsindep.extract_samples(series, points, field="label", every="16d")
    return table.filter(regex=r"_day_(\d{1,2}|[12]\d\d|3[0-3]\d)$").to_numpy(), table.label


def accuracy_at(series, model, points):
    mapped = rsindep.classify(series, model).compute()
    return rsindep.assess(mapped, points, field="label").overall_accuracy.item()


if __name__ == "__main__":
    quietly()
    slovenia()
    mato_grosso()
