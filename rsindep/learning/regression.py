"""Mapping a measured quantity from field samples, lazily or straight to a file."""

import json
import logging
import os
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
import xarray as xr

from rsindep.engine.execute import call_on, compute, run_tasks
from rsindep.engine.stack import Block, Blocks, Stack, spread
from rsindep.engine.writing import Painted, write_blocks
from rsindep.errors import InputError
from rsindep.labels.reading import read_labels
from rsindep.learning.samples import class_layer, collect_samples
from rsindep.learning.training import without_constant_bands
from rsindep.methods.regression.by_class import FEWEST_A_CLASS, ModelsByClass, Survey
from rsindep.numerics.folds import group_folds
from rsindep.output.paths import check_outputs
from rsindep.output.raster_writer import RasterSpec
from rsindep.phrases import list_names
from rsindep.scene.band_names import unique_names
from rsindep.scene.foreign import Scene, files_of
from rsindep.scene.layers import on_grid_of
from rsindep.scene.opening import SceneOptions, prepared

logger = logging.getLogger("rsindep")

_FOLDS = 5
_SAMPLES = 20_000
_FEWEST_SAMPLES = 5


@dataclass(frozen=True)
class _Fitted:
    stack: Stack
    layers: list[str]
    blocks: Blocks
    accuracy: xr.Dataset


def regress(
    scene: Scene,
    labels: Any,
    *,
    field: str | list[str] | None = None,
    method: str = "auto",
    by: Any = None,
    by_field: str | None = None,
    labels_crs: Any = None,
    seed: int = 0,
    **options: Unpack[SceneOptions],
) -> xr.Dataset:
    """Fit the labels' numeric `field`, or several, now; and predict every pixel lazily.

    The result has a float32 variable for each field, whose attributes `rmse` and `r_squared` are
    spatially held out, and `outside`, which is 1 where a pixel lies outside the training data.
    `by` is a class map, or polygons with the class in `by_field`, to fit one model for each class.
    For `method`, see `KernelRegressor`.
    """
    chosen = prepared(scene, options)
    fitted = _fit(chosen, labels, field, method, (by, by_field), labels_crs, seed)
    layers = {}
    for at, name in enumerate(fitted.layers):
        values = fitted.blocks.layer(np.float32, "map", at)
        layers[name] = on_grid_of(scene, chosen, fitted.stack.grid, values, inputs=[labels, by])
        layers[name].attrs["_FillValue"] = np.float32("nan")
    for at, name in enumerate(fitted.layers[:-1]):
        layers[name].attrs |= {x: float(fitted.accuracy[x][at]) for x in ("rmse", "r_squared")}
    return xr.Dataset(layers, attrs=fitted.accuracy.attrs)


def regress_to_file(
    scene: Scene,
    labels: Any,
    path: str | os.PathLike[str],
    *,
    field: str | list[str] | None = None,
    method: str = "auto",
    by: Any = None,
    by_field: str | None = None,
    labels_crs: Any = None,
    seed: int = 0,
    overwrite: bool = False,
    **options: Unpack[SceneOptions],
) -> xr.Dataset:
    """Write `regress` as a float COG, and return its held-out predictions and errors."""
    path, chosen = os.fspath(path), prepared(scene, options)
    check_outputs([path], files_of(chosen, labels, by), overwrite)
    fitted = _fit(chosen, labels, field, method, (by, by_field), labels_crs, seed)
    spec, stack = RasterSpec(path, np.float32, fitted.layers, np.nan), fitted.stack
    tally = write_blocks(fitted.blocks, {"map": spec}, stack.grid, "Mapping", stack.account_for)
    return fitted.accuracy.assign_attrs(
        outputs={"map": path},
        pixels=tally["valid"],
        outside_share=tally["outside"] / tally["valid"],
    )


def _fit(
    scene: xr.Dataset,
    labels: Any,
    field: str | list[str] | None,
    method: str,
    by: tuple[Any, str | None],
    crs: Any,
    seed: int,
) -> _Fitted:
    stack = Stack.of_prepared(scene)
    read = read_labels(labels, stack.grid, field=field, crs=crs, continuous=True)
    samples = collect_samples(stack, read, per_class=_SAMPLES, seed=seed)
    if (n := len(samples.values)) < _FEWEST_SAMPLES:
        raise InputError(
            f"{read.name} has {n} samples on valid pixels; {_FEWEST_SAMPLES} are needed"
        )
    names, samples = without_constant_bands(stack, samples)
    stack = Stack.of_prepared(scene[names]).in_bounded_chunks()

    extras, classes, class_names = [], np.full(n, -1), np.array([], str)
    if by[0] is not None:
        cover = read_labels(by[0], stack.grid, field=by[1])
        assert cover.legend is not None
        extras, class_names = (
            [class_layer(cover, stack.grid, stack.chunks)],
            np.array(cover.legend.names),
        )
        [classes] = compute([extras[0].vindex[samples.rows, samples.cols]], "Reading the classes")
    folds = group_folds(classes, samples.groups, _FOLDS, seed)
    survey = Survey(samples.values, samples.targets, classes, samples.groups, folds, method, seed)
    tested = [x for x in np.unique(folds).tolist() if np.count_nonzero(folds != x) >= 2]
    jobs = [(Survey.fit, None), *((Survey.predict_fold, fold) for fold in tested)]
    models, *parts = run_tasks(call_on, survey, jobs, "Fitting")
    if shared := [name for at, name in enumerate(class_names.tolist()) if at not in models.own]:
        logger.warning(
            "With under %d samples, these classes use the model of all samples: %s.",
            *(FEWEST_A_CLASS, list_names(shared)),
        )

    predicted = np.full(samples.targets.shape, np.nan)
    for fold, part in zip(tested, parts, strict=True):
        predicted[folds == fold] = part
    layers = unique_names([*read.fields, "outside"], taken=scene.coords)
    accuracy = _held_out_errors(samples.targets, predicted, layers[:-1]).assign_attrs(
        kind="regression",
        title=stack.title,
        bands=names,
        samples=n,
        held_out_by=samples.grouped_by,
        folds=len(tested),
        method=models.overall.method,
        class_methods=json.dumps({class_names[at]: x.method for at, x in models.own.items()}),
    )
    return _Fitted(stack, layers, stack.blocks(*extras).map(_predict, models), accuracy)


def _held_out_errors(observed: np.ndarray, predicted: np.ndarray, names: list[str]) -> xr.Dataset:
    dims = "sample", "target"
    result = xr.Dataset(
        {"observed": (dims, observed), "predicted": (dims, predicted)}, {"target": names}
    )
    error = ((result["predicted"] - result["observed"]) ** 2).mean("sample")
    variance = result["observed"].var("sample")
    return result.assign(rmse=error**0.5, r_squared=1 - error / variance.where(variance > 0))


def _predict(block: Block, models: ModelsByClass) -> Painted:
    values = np.empty((models.targets + 1, block.tally["valid"]), np.float32)
    classes = block.extras[0][block.valid] if block.extras else None
    for part, pixels in block.physical_slabs():
        values[:, part] = models.apply(pixels, None if classes is None else classes[part])
    tally = block.tally.copy()
    tally["outside"] = int(np.count_nonzero(values[-1]))
    return Painted(block.window, {"map": spread(values, block.valid, np.nan)}, tally)
