"""What right rules gain, and what a wrong one costs, on the sample scene with few labels.

Each draw trains on two polygons a class. 100 of the reference points are the random sample that
some rows use, and every row is scored on the others.
"""

import json
import logging
import tomllib
from pathlib import Path

import geopandas as gpd
import numpy as np
import xarray as xr

import rsindep

SAMPLE = Path(__file__).resolve().parents[1] / "sample_data"
DRAWS = 10
SAMPLE_POINTS = 100
GREEN_LAND = [{"index": ["B4", "B3"], "min": -0.05}, {"band": "B5", "min": 35}]


def wrong(confidence):
    claim = {"classes": ["shrubland"], "probability": 0.8, "confidence": confidence}
    return {"name": "wrong", "where": GREEN_LAND, **claim}


def cases(points):
    right = tomllib.loads((SAMPLE / "rules.toml").read_text())["rule"]
    sample = {"sample": {"points": points, "field": "label"}}
    return {
        "no rules": None,
        "the four rules": right,
        "the four rules and the sample": {"rule": right} | sample,
        "the wrong rule alone": [wrong(0.8)],
        "the wrong rule alone, confidence 0.3": [wrong(0.3)],
        "the wrong rule and the sample": {"rule": [wrong(0.8)]} | sample,
        "the wrong rule and the four": [*right, wrong(0.8)],
        "the wrong rule, the four and the sample": {"rule": [*right, wrong(0.8)]} | sample,
    }


def score(scene, model, rules, reference):
    """Overall accuracy, the mean of the classes' producer's accuracies, and the weight kept."""
    classes = rsindep.classify(scene, model, rules=rules)
    result = rsindep.assess(classes, reference, field="label")
    kept = {own["name"]: own["weight_kept"] for own in json.loads(classes.attrs.get("rules", "[]"))}
    figures = result["overall_accuracy"], result["producers_accuracy"].mean()
    return *map(float, figures), kept.get("wrong", np.nan)


def one_draw(scene, polygons, points, seed):
    few = polygons.sample(frac=1, random_state=seed).groupby("label").head(2)
    points = points.sample(frac=1, random_state=seed)
    sample, reference = points[:SAMPLE_POINTS], points[SAMPLE_POINTS:]
    model = rsindep.train(scene, few, field="label")
    scores = {name: score(scene, model, rules, reference) for name, rules in cases(sample).items()}
    shares = points["label"].value_counts(normalize=True)[list(model.classes.names)]
    informed = rsindep.train(scene, few, field="label", priors=(shares / shares.sum()).to_dict())
    scores["no rules, true class shares as `priors`"] = score(scene, informed, None, reference)
    return scores


def on_valid_pixels(polygons, scene):
    inner = polygons.to_crs(scene.rio.crs).representative_point()
    x, y = xr.DataArray(inner.x.to_numpy()), xr.DataArray(inner.y.to_numpy())
    return polygons[scene["B7"].sel(x=x, y=y, method="nearest").values > 0]


def main():
    logging.getLogger("rsindep").setLevel(logging.ERROR)
    scene = rsindep.open_scene(SAMPLE / "raleigh.tif").persist()
    polygons, points = (gpd.read_file(SAMPLE / f"{x}.gpkg") for x in ("training", "reference"))
    polygons = on_valid_pixels(polygons, scene)
    draws = [one_draw(scene, polygons, points, seed) for seed in range(DRAWS)]
    plain = 100 * np.array([draw["no rules"][0] for draw in draws])
    print(
        "| rules | overall accuracy, % | change, with its range | mean of classes, % "
        "| weight that the wrong rule kept |\n|---|---|---|---|---|"
    )
    for name in draws[0]:
        overall, by_class, kept = 100 * np.array([draw[name] for draw in draws]).T
        gain = overall - plain
        change = f"{gain.mean():+.1f} ({gain.min():+.1f} to {gain.max():+.1f})" * gain.any().item()
        weight = "" if np.isnan(kept).all() else f"{kept.mean():.0f}%"
        print(f"| {name} | {overall.mean():.1f} | {change} | {by_class.mean():.1f} | {weight} |")


if __name__ == "__main__":
    main()
