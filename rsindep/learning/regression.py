"""Mapping a measured quantity from field samples, lazily or straight to a file."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Literal, Unpack

import dask.array as da
import numpy as np
import xarray as xr

from rsindep.engine.block import Block, as_image
from rsindep.engine.blocks import blocks_of
from rsindep.engine.execute import compute
from rsindep.engine.maps import BlockMap, FilePath, MapBlock, Output
from rsindep.errors import InputError
from rsindep.labels.class_layer import class_layer
from rsindep.labels.kinds import Labels, LabelSource
from rsindep.labels.reading import read_labels
from rsindep.learning.extraction import FOLDS, SAMPLES, parse_training_scene, training_samples
from rsindep.learning.loading import model_of_kind
from rsindep.learning.mapping import scene_to_write, scenes_to_map
from rsindep.learning.model import Model
from rsindep.learning.model_inputs import ModelInputs
from rsindep.learning.predictors import Estimator, EstimatorRegressor, Regressor, refuse_to_save
from rsindep.learning.quantity_model import FEWEST_A_CLASS, QuantityModel, Regressors
from rsindep.learning.samples import Samples
from rsindep.learning.validation import CrossValidation
from rsindep.methods.regression.fit import fit_regression
from rsindep.notices import collecting_notices, logger
from rsindep.output.paths import check_outputs
from rsindep.phrases import list_names
from rsindep.results import carries_notices, with_facts
from rsindep.scene.band_names import unique_names
from rsindep.scene.options import SceneOptions
from rsindep.scene.parsing import SceneSource, Slices, extra_dims
from rsindep.scene.provenance import files_of
from rsindep.scene.scene import Scene
from rsindep.scene.to_xarray import on_grid_of

_FEWEST_SAMPLES = 5  # one for each fold


class RegressionOptions(SceneOptions, total=False):
    """Keyword arguments of `regress` and `regress_to_file`, besides those of any scene.

    field: the labels' numeric field, or several.
    method: see `KernelRegressor`. estimator: any scikit-learn regressor, in place of the kernels.
    by, by_field: a class map, or polygons and their field, to fit one model for each class.
    save: a path for the fitted model. model: a saved model, in place of labels.
    overwrite: replace outputs that exist, but never an input.
    """

    field: str | list[str] | None
    labels_crs: str | int | None
    labels_encoding: str | None
    method: Literal["auto", "nadaraya-watson", "support-points", "mode", "local-linear"]
    estimator: Estimator | None
    by: "LabelSource | None"
    by_field: str | None
    seed: int
    save: FilePath | None
    model: Model | FilePath | None
    overwrite: bool


@carries_notices
def regress(
    scene: SceneSource, labels: "LabelSource | None" = None, **options: Unpack[RegressionOptions]
) -> xr.Dataset:
    """Fit the labels' numeric field now, or take a saved model; and predict every pixel lazily.

    The result has a float32 variable for each field, whose attributes `rmse` and `r_squared` are
    spatially held out, and `outside`, which is 1 where a pixel lies outside the training data.
    See `RegressionOptions`.
    """
    model, slices = _model_and_scenes(scene, labels, None, options)
    maps, accuracy = [_map_of(model, part, options) for part in slices.scenes], model.accuracy
    layers = {}
    for at, name in enumerate(maps[0].outputs["map"].band_names):
        layers[name] = on_grid_of(scene, slices, [x.band("map", at) for x in maps])
        if at < len(model.targets):
            layers[name].attrs = {x: float(accuracy[x][at]) for x in ("rmse", "r_squared")}
    return xr.Dataset(layers, attrs=accuracy.attrs)


@carries_notices
def regress_to_file(
    scene: SceneSource,
    labels: "LabelSource | None",
    path: FilePath,
    **options: Unpack[RegressionOptions],
) -> xr.Dataset:
    """Write `regress` as a float COG, and return its held-out predictions and errors."""
    model, slices = _model_and_scenes(scene, labels, os.fspath(path), options)
    block_map = _map_of(model, slices.scenes[0], options)
    tally = block_map.write({"map": path}, options.get("overwrite", False), "Mapping")
    return with_facts(
        model.accuracy,
        title=slices.scenes[0].title,
        outputs={
            name: os.fspath(x) for name, x in (("map", path), ("model", options.get("save"))) if x
        },
        pixels=tally["valid"],
        outside_share=tally["outside"] / tally["valid"],
    )


def _model_and_scenes(
    source: SceneSource, labels: "LabelSource | None", path: str | None, options: RegressionOptions
) -> tuple[QuantityModel, Slices]:
    if unknown := set(options) - set(RegressionOptions.__annotations__):
        raise TypeError(f"unexpected keyword argument {unknown.pop()!r}")
    of_scene: SceneOptions = {k: x for k, x in options.items() if k in SceneOptions.__annotations__}  # type: ignore[assignment]
    given, save, overwrite = (
        options.get("model"),
        options.get("save"),
        options.get("overwrite", False),
    )
    if (given is None) == (labels is None):
        raise InputError("a regression needs either labels or a saved model")
    if given is not None:
        if any(options.get(key) is not None for key in ("field", "estimator", "save")):
            raise InputError("field, estimator and save go with labels, not with a saved model")
        model = model_of_kind(given, QuantityModel)
        model = replace(model, source_files=tuple(files_of(*model.source_files, options.get("by"))))
        if path:
            return model, Slices({}, [scene_to_write(model, source, of_scene, [path], overwrite)])
        return model, scenes_to_map(model, source, of_scene, lazy=True)
    if save and options.get("estimator") is not None:
        refuse_to_save()
    with collecting_notices() as notices:
        scene = parse_training_scene(source, of_scene)
        scene = replace(scene, files=tuple(files_of(scene, labels, options.get("by"))))
        check_outputs([path, os.fspath(save) if save else None], scene.files, overwrite)
        model = _fit(scene, labels, options, notices)
    if save:
        model.save(save, overwrite)
    sizes = dict.fromkeys(extra_dims(source), 1)
    return model, Slices(sizes, [scene.select(model.bands)])


def _fit(
    scene: Scene, labels: LabelSource, options: RegressionOptions, notices: list[str]
) -> QuantityModel:
    field, crs, seed = options.get("field"), options.get("labels_crs"), options.get("seed", 0)
    read = read_labels(
        labels,
        scene.grid,
        field=field,
        crs=crs,
        continuous=True,
        encoding=options.get("labels_encoding"),
    )
    samples = training_samples(scene, read, SAMPLES, seed)
    if len(samples) < _FEWEST_SAMPLES:
        raise InputError(
            f"{read.name} has {len(samples)} samples on valid pixels; {_FEWEST_SAMPLES} are needed"
        )
    strata: tuple[str, ...] = ()
    if (cover := _cover(scene, options)) and cover.legend:
        at_samples = class_layer(cover, scene).vindex[samples.rows, samples.cols]
        samples = replace(samples, strata=compute([at_samples], "Reading the classes")[0])
        strata = cover.legend.names
    samples = samples.in_folds(FOLDS, seed)
    fit_one: Callable[[Samples], Regressor]
    fit_one = partial(_fit_kernels, seed=seed, method=options.get("method", "auto"))
    if (estimator := options.get("estimator")) is not None:
        fit_one = partial(EstimatorRegressor.fit, seed=seed, estimator=estimator)
    validation = CrossValidation(
        samples, partial(Regressors.fit, fit=fit_one), Regressors.at_samples
    )
    regressors, predicted = validation.run("Fitting")
    if small := [name for at, name in enumerate(strata) if at not in regressors.of_class]:
        logger.warning(
            "With under %d samples, these classes use the model of all samples: %s.",
            *(FEWEST_A_CLASS, list_names(small)),
        )
    about = {
        "title": scene.title,
        "held_out_by": samples.grouped_by,
        "folds": len(samples.fold_numbers),
    }
    return QuantityModel(
        inputs=ModelInputs.of(scene.select(samples.names)),
        about=about | {"notices": notices},
        source_files=scene.files,
        predictors=regressors,
        targets=unique_names(read.fields, ["outside"]),
        strata=strata,
        observed=samples.targets,
        predicted=predicted,
    )


def _fit_kernels(samples: Samples, seed: int, method: str) -> Regressor:
    return fit_regression(
        samples.values, samples.targets, method=method, groups=samples.groups, seed=seed
    )


def _cover(scene: Scene, options: RegressionOptions) -> Labels | None:
    by = options.get("by")
    return (
        None
        if by is None
        else read_labels(
            by, scene.grid, field=options.get("by_field"), encoding=options.get("labels_encoding")
        )
    )


def _map_of(model: QuantityModel, scene: Scene, options: RegressionOptions) -> BlockMap:
    cover, layers = _cover(scene, options), dict[str, da.Array]()
    if bool(cover) != bool(model.strata):
        raise InputError(
            f"apply the model {'with' if model.strata else 'without'} --by, as it was fitted"
        )
    stratum_of = np.full(1, -1)
    if cover and cover.legend:
        found = [model.strata.index(x) if x in model.strata else -1 for x in cover.legend.names]
        if max(found) < 0:
            raise InputError(
                f"{cover.name} has none of the model's classes, {list_names(model.strata)}"
            )
        layers, stratum_of = {"cover": class_layer(cover, scene)}, np.array([*found, -1])
    output = Output([*model.targets, "outside"])
    blocks = blocks_of(scene, layers).map(
        _predict, model.predictors, stratum_of, len(output.band_names)
    )
    return BlockMap(scene, blocks, {"map": output})


def _predict(
    block: Block, regressors: Regressors, stratum_of: np.ndarray, outputs: int
) -> MapBlock:
    values = np.empty((outputs, block.tally["valid"]), np.float32)
    strata = stratum_of[block.layers["cover"][block.valid]] if block.layers else None
    for part, pixels in block.physical_slabs():
        values[:, part] = regressors.apply(pixels, None if strata is None else strata[part])
    tally = block.tally.copy()
    tally["outside"] = int(np.count_nonzero(values[-1]))
    return MapBlock(block.window, {"map": as_image(values, block.valid, np.nan)}, tally)
