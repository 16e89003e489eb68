"""Classifying a scene with a trained model, lazily or straight to files."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Unpack

import dask.array as da
import numpy as np
import xarray as xr

from rsindep.engine.blocks import blocks_of
from rsindep.engine.class_maps import ClassMap, class_table, counting_classes, lazy_classes
from rsindep.engine.keeping import in_memory_if_small
from rsindep.engine.maps import BlockMap, FilePath, Output
from rsindep.errors import InputError
from rsindep.learning.class_mapper import ClassMapper, classify_block
from rsindep.learning.class_model import ClassModel
from rsindep.learning.loading import model_of_kind
from rsindep.learning.mapping import made_from_tag, pixels_all_over, scene_to_write, scenes_to_map
from rsindep.learning.model import Model
from rsindep.learning.unlike import check_and_tell, check_now, check_tally, lazy_check
from rsindep.methods.spatial.smoothing import Smoothing
from rsindep.results import carries_notices, with_facts
from rsindep.scene.attributes import TRAINED_ON_TAG
from rsindep.scene.options import SceneOptions
from rsindep.scene.scene import Scene
from rsindep.scene.series import SeriesSource
from rsindep.scene.to_xarray import on_grid_of, with_legend

if TYPE_CHECKING:
    from rsindep.rules.reading import Rules, RulesSource

# Neighbours add evidence, so priors should count for less than at one pixel. The shares of drawn
# polygons are no class frequencies, and discounting those does harm.
_PRIOR_DISCOUNT = 1 / 3
# The share of unlike pixels is known well enough from a few of them.
_CHECK_EVERY, _CHECK_EVERY_IF_LARGE, _LARGE_PIXELS = 16, 128, 2**23


@dataclass(frozen=True)
class _Classification:
    """What is asked for, whether the map is lazy or a file."""

    model: ClassModel
    mapper: ClassMapper
    rules: "Rules | None"

    @classmethod
    def of(
        cls,
        given: Model | FilePath,
        probabilities: bool,
        confidence: bool,
        reject: float | None,
        context: bool,
        rules: "RulesSource | Rules | None",
    ) -> "_Classification":
        model, read = model_of_kind(given, ClassModel), None
        if rules is not None:
            from rsindep.rules.reading import read_rules

            read = read_rules(rules)
            model = replace(model, source_files=(*model.source_files, *read.files))
        classifier, codes = model.predictor, np.array(model.classes.codes, model.legend.dtype)
        threshold = None if reject is None else classifier.reject_threshold(reject)
        smoothing = model.smoothing
        if context and smoothing is None:
            are_frequencies = model.about["held_out_by"] != "polygons"
            smoothing = Smoothing.plain(classifier.priors, _PRIOR_DISCOUNT * are_frequencies)
        mapper = ClassMapper(
            classifier, model.legend, codes, probabilities, confidence, smoothing, threshold
        )
        return cls(model, mapper, read)

    def map_of(self, scene: Scene) -> tuple[BlockMap, list[dict[str, Any]]]:
        """The map of a two-dimensional scene, and a record for each rule."""
        mapper, model, statements = self.mapper, self.model, list[dict[str, Any]]()
        layers: Mapping[str, da.Array | Scene] = {}
        if self.rules is not None:
            from rsindep.rules.priors import expert_priors
            from rsindep.rules.regions import regions_of

            regions, layers = regions_of(self.rules, scene)
            priors, statements = expert_priors(
                self.rules,
                regions,
                blocks_of(scene, layers),
                scene.grid,
                model.classes,
                model.predictor.priors,
            )
            mapper = replace(mapper, cell_priors=priors, spread=model.smoothing is None)
        is_large = scene.grid.size > _LARGE_PIXELS
        mapper = replace(mapper, check_every=_CHECK_EVERY_IF_LARGE if is_large else _CHECK_EVERY)
        halo = mapper.smoothing.reach if mapper.smoothing else 0
        results = (bool(mapper.smoothing) + mapper.probabilities) * len(mapper.codes)
        blocks = blocks_of(model.inputs.with_neighbourhood(scene), layers, halo, results)
        tags = made_from_tag(scene) | {TRAINED_ON_TAG: " ".join(model.trained_on)}
        outputs = {
            "classes": Output(["class"], model.legend, tags),
            "probabilities": Output(model.classes.names),
            "confidence": Output(["confidence"]),
        }
        return BlockMap(scene, blocks.map(classify_block, mapper), outputs), statements


@carries_notices
def classify(
    scene: SeriesSource,
    model: Model | FilePath,
    *,
    probabilities: bool = False,
    confidence: bool = False,
    reject: float | None = None,
    context: bool = False,
    rules: "RulesSource | Rules | None" = None,
    allow_unlike: bool = False,
    **options: Unpack[SceneOptions],
) -> xr.DataArray | xr.Dataset:
    """The lazy map of class codes, as a DataArray. A `time` or other dimension is kept.

    With `probabilities` or `confidence` (the decided class's posterior) it is a Dataset of those
    and `classes`. `reject` is the share of known classes' pixels that may be given the reject code
    for being unlike any class. `context` averages posteriors over neighbours, if the model does
    not already. `rules` is a TOML file or mapping of expert statements, which are weighed now.
    Computing the map fails if the scene has another offset or scale than in training, or if most
    pixels are unlike any class, unless `allow_unlike`. A model of a series takes a series.
    """
    if any(isinstance(asked, str | os.PathLike) for asked in (probabilities, confidence)):
        raise InputError("classify takes True for each output; classify_to_file takes a path")
    job = _Classification.of(model, probabilities, confidence, reject, context, rules)
    slices = scenes_to_map(job.model, scene, options, lazy=True)
    maps, statements = zip(*map(job.map_of, slices.scenes), strict=True)
    maps = tuple(x.after(lazy_check(job.model, x.scene, allow_unlike)) for x in maps)

    legend, classes = job.model.legend, job.model.classes
    codes = on_grid_of(scene, slices, [x.band("classes") for x in maps]).rename("classes")
    codes = with_legend(codes, legend.to_json(), legend.nodata)
    codes.attrs |= maps[0].outputs["classes"].tags
    layers = {"classes": codes if rules is None else with_facts(codes, rules=statements[0])}
    if confidence:
        layers["confidence"] = on_grid_of(scene, slices, [x.band("confidence") for x in maps])
    if probabilities:
        posteriors = on_grid_of(scene, slices, [x.bands("probabilities") for x in maps], "class")
        coords = {"class": list(classes.names), "code": ("class", list(classes.codes))}
        layers["probabilities"] = posteriors.assign_coords(coords)
    return xr.Dataset(layers) if len(layers) > 1 else layers["classes"]


def class_map_of(
    scene: SeriesSource, model: Model | FilePath, allow_unlike: bool, options: SceneOptions
) -> ClassMap:
    """A lazy map for a further step. The scene is checked now, as a worker's notices are lost."""
    job = _Classification.of(model, False, False, None, False, None)
    parsed = scene_to_write(job.model, scene, options, [], overwrite=False)
    check_and_tell(job.model, parsed.title, pixels_all_over(parsed), allow_unlike)
    classes = ClassMap.open(lazy_classes(parsed, job.map_of(parsed)[0]))
    return replace(classes, scene=replace(classes.scene, title=parsed.title))


@carries_notices
def classify_to_file(
    scene: SeriesSource,
    model: Model | FilePath,
    path: FilePath,
    *,
    probabilities: FilePath | None = None,
    confidence: FilePath | None = None,
    reject: float | None = None,
    context: bool = False,
    rules: "RulesSource | Rules | None" = None,
    allow_unlike: bool = False,
    overwrite: bool = False,
    **options: Unpack[SceneOptions],
) -> xr.Dataset:
    """Write the styled map, and any other outputs, in one pass. Returns each class's area."""
    asked = {"classes": path, "probabilities": probabilities, "confidence": confidence}
    if any(isinstance(x, bool) for x in asked.values()):
        raise InputError("classify_to_file takes a path for each output; classify takes True")
    paths = {name: os.fspath(x) for name, x in asked.items() if x is not None}
    job = _Classification.of(
        model, "probabilities" in paths, "confidence" in paths, reject, context, rules
    )
    parsed = scene_to_write(job.model, scene, options, paths.values(), overwrite)
    if rules is not None:  # they are weighed in a pass of their own
        parsed = in_memory_if_small(parsed)
    if not allow_unlike:
        check_now(job.model, parsed)
    block_map, statements = job.map_of(parsed)
    tally = counting_classes(block_map, job.model.legend).write(
        paths, overwrite, "Classifying", partial(check_tally, job.model, parsed, allow_unlike)
    )
    table = class_table(job.model.legend, tally)
    return with_facts(
        table,
        kind="classification",
        title=parsed.title,
        outputs=paths,
        pixels=tally["valid"],
        rejected=tally["valid"] - table["pixels"].sum().item(),
        unlike_share=tally["unlike"] / max(tally["checked"], 1),
        rules=statements,
        context=context,
        **({} if reject is None else {"reject": reject}),
    )
