"""Mapping a measured quantity from field samples, lazily or straight to a file."""

import os
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Literal, Unpack, cast

import xarray as xr

from rsindep.engine.keeping import in_memory_if_small
from rsindep.engine.maps import FilePath
from rsindep.errors import InputError
from rsindep.labels.kinds import Labels, LabelSource
from rsindep.labels.reading import read_labels
from rsindep.learning.loading import model_of_kind
from rsindep.learning.mapping import scene_to_write, scenes_to_map
from rsindep.learning.model import Model
from rsindep.learning.predictors import Estimator, refuse_to_save
from rsindep.learning.quantity_map import quantity_map
from rsindep.learning.quantity_model import QuantityModel
from rsindep.learning.quantity_training import fit_quantities
from rsindep.learning.surroundings import Spatial
from rsindep.learning.training_set import AllLabels, AllScenes, LabelledScenes
from rsindep.learning.unlike import check_now, lazy_check
from rsindep.notices import collecting_notices
from rsindep.output.paths import check_outputs
from rsindep.results import carries_notices, with_facts
from rsindep.scene.options import SceneOptions, require_known_options, scene_options_among
from rsindep.scene.parsing import Slices, extra_dims
from rsindep.scene.provenance import files_of
from rsindep.scene.scene import Scene
from rsindep.scene.series import SeriesSource
from rsindep.scene.to_xarray import on_grid_of

if TYPE_CHECKING:
    from rsindep.rules.reading import Rules, RulesSource

_FIGURES = ("rmse", "r_squared", "forest_rmse")
_OF_FITTING = ("field", "estimator", "save", "every", "compare")


class RegressionOptions(SceneOptions, total=False):
    """Keyword arguments of `regress` and `regress_to_file`, besides those of any scene.

    field: the labels' numeric field, or several.
    method: see `KernelRegressor`. estimator: any scikit-learn regressor, in place of the kernels.
    by, by_field: a class map, or polygons and their field, to fit one model for each class.
    spatial, every, compare: as for `train`. allow_unlike: as for `classify`.
    save: a path for the fitted model. model: a saved model, in place of labels.
    rules: a TOML file or mapping of expert statements that a target lies in an interval.
    overwrite: replace outputs that exist, but never an input.
    """

    field: str | list[str] | None
    labels_crs: str | int | None
    labels_encoding: str | None
    method: Literal["auto", "nadaraya-watson", "support-points", "mode", "local-linear"]
    estimator: Estimator | None
    by: "LabelSource | None"
    by_field: str | None
    spatial: Spatial
    every: str | None
    compare: bool
    allow_unlike: bool
    seed: int
    save: FilePath | None
    model: Model | FilePath | None
    rules: "RulesSource | Rules | None"
    overwrite: bool


@carries_notices
def regress(
    scene: AllScenes, labels: "AllLabels | None" = None, **options: Unpack[RegressionOptions]
) -> xr.Dataset:
    """Fit the labels' numeric field now, or take a saved model; and predict every pixel lazily.

    The result has a float32 variable for each field, whose attributes `rmse` and `r_squared` are
    spatially held out, and `outside`, which is 1 where a pixel lies outside the training data.
    Lists of scenes and labels fit one model, which maps the first. See `RegressionOptions`.
    """
    rules = _rules_of(options)
    model, slices = _model_and_scenes(scene, labels, None, options)
    of_slices = (quantity_map(model, x, _cover(x, options), rules) for x in slices.scenes)
    maps, ruled = zip(*of_slices, strict=True)
    accuracy = with_facts(model.accuracy, **ruled[0])
    if labels is None and not options.get("allow_unlike"):
        maps = tuple(x.after(lazy_check(model, x.scene, allowed=False)) for x in maps)
    if isinstance(labels, list | tuple) and isinstance(scene, list | tuple):
        scene = scene[0]
    layers = {}
    for at, name in enumerate(maps[0].outputs["map"].band_names):
        layers[name] = on_grid_of(scene, slices, [x.band("map", at) for x in maps])
        if at < len(model.targets):
            layers[name].attrs = {x: float(accuracy[x][at]) for x in _FIGURES if x in accuracy}
    return xr.Dataset(layers, attrs=accuracy.attrs)


@carries_notices
def regress_to_file(
    scene: AllScenes,
    labels: "AllLabels | None",
    path: FilePath,
    **options: Unpack[RegressionOptions],
) -> xr.Dataset:
    """Write `regress` as a float COG, and return its held-out predictions and errors."""
    rules = _rules_of(options, path)
    model, slices = _model_and_scenes(scene, labels, os.fspath(path), options)
    [parsed] = slices.scenes
    if labels is None and not options.get("allow_unlike"):
        check_now(model, parsed)
    block_map, ruled = quantity_map(model, parsed, _cover(parsed, options), rules)
    tally = block_map.write({"map": path}, options.get("overwrite", False), "Mapping")
    outputs = {"map": path, "model": options.get("save")}
    return with_facts(
        model.accuracy,
        title=parsed.title,
        outputs={name: os.fspath(x) for name, x in outputs.items() if x},
        pixels=tally["valid"],
        outside_share=tally["outside"] / tally["valid"],
        **ruled,
    )


def _rules_of(options: RegressionOptions, path: FilePath | None = None) -> "Rules | None":
    """Read before any fitting, so that a mistake shows at once."""
    if (source := options.get("rules")) is None:
        return None
    from rsindep.rules.reading import read_rules

    rules = read_rules(source)
    outputs = [os.fspath(x) for x in (path, options.get("save")) if x]
    check_outputs(outputs, rules.files, options.get("overwrite", False))
    return rules


def _model_and_scenes(
    source: AllScenes, labels: "AllLabels | None", path: str | None, options: RegressionOptions
) -> tuple[QuantityModel, Slices]:
    """`path` is the file that will be written, or None for a lazy map."""
    require_known_options(options, RegressionOptions)
    given = options.get("model")
    if labels is not None and given is None:
        return _fitted(source, labels, path, options)
    if labels is not None or given is None:
        raise InputError("a regression needs either labels or a saved model")
    if used := [key for key in _OF_FITTING if options.get(key) not in (None, False)]:
        raise InputError(f"{used[0]} goes with labels, not with a saved model")
    model, one = model_of_kind(given, QuantityModel), cast(SeriesSource, source)
    model = replace(model, source_files=tuple(files_of(*model.source_files, options.get("by"))))
    if path is None:
        return model, scenes_to_map(model, one, scene_options_among(options), lazy=True)
    scene = scene_to_write(
        model, one, scene_options_among(options), [path], options.get("overwrite", False)
    )
    has_two_passes = options.get("rules") is not None
    return model, Slices({}, [in_memory_if_small(scene) if has_two_passes else scene])


def _fitted(
    source: AllScenes, labels: "AllLabels", path: str | None, options: RegressionOptions
) -> tuple[QuantityModel, Slices]:
    save, overwrite = options.get("save"), options.get("overwrite", False)
    if save and options.get("estimator") is not None:
        refuse_to_save()
    read = partial(
        read_labels,
        field=options.get("field"),
        crs=options.get("labels_crs"),
        encoding=options.get("labels_encoding"),
        continuous=True,
    )
    with collecting_notices() as notices:
        data = LabelledScenes.of(
            source, labels, read, options.get("every"), scene_options_among(options)
        )
        data = replace(data, files=tuple(files_of(*data.files, options.get("by"))))
        check_outputs([path, os.fspath(save) if save else None], data.files, overwrite)
        if options.get("by") is not None and len(data.scenes) > 1:
            raise InputError("--by takes the class map of one scene, so it cannot go with several")
        if path:  # fitting reads much of the scene that is mapped next
            data = replace(data, scenes=[in_memory_if_small(data.scenes[0]), *data.scenes[1:]])
        model, data = fit_quantities(
            data,
            _cover(data.scenes[0], options),
            method=options.get("method", "auto"),
            estimator=options.get("estimator"),
            spatial=options.get("spatial", "auto"),
            compare=options.get("compare", False),
            seed=options.get("seed", 0),
            notices=notices,
        )
    if save:
        model.save(save, overwrite)
    sizes = {} if model.inputs.season else dict.fromkeys(extra_dims(source), 1)
    return model, Slices(sizes, [replace(data.scenes[0], files=data.files)])


def _cover(scene: Scene, options: RegressionOptions) -> Labels | None:
    if (by := options.get("by")) is None:
        return None
    field, encoding = options.get("by_field"), options.get("labels_encoding")
    return read_labels(by, scene.grid, field=field, encoding=encoding)
