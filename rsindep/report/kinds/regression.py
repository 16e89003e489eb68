"""A regression's held-out errors, and its map."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import xarray as xr

from rsindep.phrases import counted
from rsindep.report.accuracy import held_out_ground, series_note
from rsindep.report.map_tables import rules_tables
from rsindep.report.rows import frame_of, is_written, map_source, record_of, rows_of
from rsindep.report.summary import Picture, Summary, Table, heading, number, percent
from rsindep.results import facts_of

_MOST_TARGETS = 4  # more maps would make the page slow to draw and to read


def summarise(result: xr.Dataset, most_rows: int) -> Summary:
    about = facts_of(result)
    if "target" in result.dims:
        rows = rows_of(result, "target")
    else:
        rows = [{"target": name, **x.attrs} for name, x in result.items() if "rmse" in x.attrs]
    findings = [_errors(row, about) for row in rows]
    if about["neighbourhood"]:
        findings.append("The model uses neighbourhood means and textures.")
    findings += series_note(about)
    if is_written(result):
        outside = percent(about["outside_share"])
        findings.append(f"{outside} of the pixels lie outside the training data.")
    methods = [list(pair) for pair in about["class_methods"].items()]
    tables = [Table("Classes", ["class", "method"], methods, words=(0, 1))] if methods else []
    if "scene" in result.dims:
        errors = result["scene_rmse"].to_pandas()
        cells = [[str(scene), *(f"{x:.4g}" for x in row)] for scene, row in errors.iterrows()]
        note = "Each scene's RMSE is that of a model fitted on the others."
        tables.append(Table("Scenes", ["scene", *result["target"].values], cells, note=note))
    facts = f"{counted(about['samples'], 'sample')}, {about['method']} regression"
    return Summary(heading(about["title"], facts), findings, tables + rules_tables(result))


def _errors(row: dict[str, Any], about: dict[str, Any]) -> str:
    if not about["folds"]:
        return f"{row['target']}: no error can be measured from a single polygon or block."
    forest = f" A random forest's RMSE is {row['forest_rmse']:.4g}." if "forest_rmse" in row else ""
    return (
        f"{row['target']}: RMSE {row['rmse']:.4g} and R squared {number(row['r_squared'], 2)} on "
        f"{held_out_ground(about)}.{forest}"
    )


def pictures(result: xr.Dataset) -> Iterator[Picture]:
    """A model has its held-out predictions, a lazy map has its layers, and a written map both."""
    from rsindep.report import plots_accuracy, plots_maps

    is_lazy = "target" not in result.dims
    names = result.data_vars if is_lazy else result["target"].values
    targets = [str(name) for name in names if name != "outside"]
    for band, name in enumerate(targets[:_MOST_TARGETS], 1):
        if is_lazy or is_written(result):
            draw = partial(plots_maps.continuous_map, map_source(result, name), band)
            yield Picture(f"Predicted {name}.", draw)
        if not is_lazy and facts_of(result)["folds"]:
            caption = f"Samples of {name}, each predicted by a model that did not see it."
            yield Picture(caption, partial(plots_accuracy.observed_predicted, result, name))
    if (outside := map_source(result, "outside")) is not None:
        draw = partial(plots_maps.outside_map, outside, len(targets) + 1)
        yield Picture("Outside the training data, a prediction is a guess.", draw)


def record(result: xr.Dataset) -> dict[str, Any]:
    record = record_of(result) | {"targets": rows_of(result, "target")}
    if "scene" in result.dims:
        errors = result["scene_rmse"].values
        record["scenes"] = [
            {"scene": x, "rmse": row} for x, row in zip(result["scene"].values, errors, strict=True)
        ]
    return record


frame = partial(frame_of, dim="target")
