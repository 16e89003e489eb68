"""A regression's held-out errors, and its map."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import xarray as xr

from rsindep.phrases import counted
from rsindep.report.accuracy import held_out_ground, series_note
from rsindep.report.rows import frame_of, record_of, rows_of
from rsindep.report.rules_table import rules_tables
from rsindep.report.summary import Picture, Summary, Table, heading, listed, number, percent
from rsindep.results import facts_of

_MOST_TARGETS = 4  # more maps would make the page slow to draw and to read


def summarise(result: xr.Dataset, most_rows: int) -> Summary:
    about = facts_of(result)
    if "target" in result.dims:
        rows = rows_of(result, "target")
    else:
        rows = [{"target": name, **x.attrs} for name, x in result.items() if "rmse" in x.attrs]
    findings = [
        f"{row['target']}: RMSE {row['rmse']:.4g} and R squared {number(row['r_squared'], 2)} on "
        f"{held_out_ground(about)}."
        + (f" A random forest's RMSE is {row['forest_rmse']:.4g}." if "forest_rmse" in row else "")
        if about["folds"]
        else f"{row['target']}: no error can be measured from a single polygon or block."
        for row in rows
    ]
    findings += ["The model uses neighbourhood means and textures."] * about["neighbourhood"]
    findings += series_note(about)
    if "outputs" in about:
        findings += [
            f"{percent(about['outside_share'])} of the pixels lie outside the training data.",
            f"Wrote {listed(list(about['outputs'].values()))}.",
        ]
    methods = [list(pair) for pair in about["class_methods"].items()]
    tables = [Table("Classes", ["class", "method"], methods, words=(0, 1))] if methods else []
    if "scene" in result.dims:
        errors = result["scene_rmse"].to_pandas()
        cells = [[str(scene), *(f"{x:.4g}" for x in row)] for scene, row in errors.iterrows()]
        note = "Each scene's RMSE is that of a model fitted on the others."
        tables.append(Table("Scenes", ["scene", *result["target"].values], cells, note=note))
    facts = f"{counted(about['samples'], 'sample')}, {about['method']} regression"
    return Summary(heading(about["title"], facts), findings, tables + rules_tables(result))


def pictures(result: xr.Dataset) -> Iterator[Picture]:
    from rsindep.report import plots_maps

    about = facts_of(result)
    if "target" in result.dims and "outputs" not in about:  # a model, with no map
        for name in result["target"].values[:_MOST_TARGETS] if about["folds"] else ():
            yield _held_out(result, name)
        return
    if "outputs" in about:
        names = [*result["target"].values.tolist(), "outside"]
        layers = [(about["outputs"]["map"], at + 1) for at in range(len(names))]
    else:
        names, layers = list(result.data_vars), [(layer, 1) for layer in result.values()]
    for name, layer in zip(names[:-1], layers[:_MOST_TARGETS], strict=False):
        yield Picture(f"Predicted {name}.", partial(plots_maps.continuous_map, *layer))
        if "outputs" in about and about["folds"]:
            yield _held_out(result, name)
    caption = "Outside the training data, a prediction is a guess."
    yield Picture(caption, partial(plots_maps.outside_map, *layers[-1]))


def _held_out(result: xr.Dataset, name: str) -> Picture:
    from rsindep.report import plots_accuracy

    caption = f"Samples of {name}, each predicted by a model that did not see it."
    return Picture(caption, partial(plots_accuracy.observed_predicted, result, name))


def record(result: xr.Dataset) -> dict[str, Any]:
    record = record_of(result) | {"targets": rows_of(result, "target")}
    if "scene" in result.dims:
        errors = result["scene_rmse"].values
        record["scenes"] = [
            {"scene": x, "rmse": row} for x, row in zip(result["scene"].values, errors, strict=True)
        ]
    return record


frame = partial(frame_of, dim="target")
