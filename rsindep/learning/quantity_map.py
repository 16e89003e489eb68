"""A regression's map of one scene, by class if it was fitted so, and under any rules."""

from typing import TYPE_CHECKING

import dask.array as da
import numpy as np

from rsindep.engine.block import Block
from rsindep.engine.blocks import blocks_of
from rsindep.engine.maps import BlockMap, MapBlock, Output
from rsindep.errors import InputError
from rsindep.labels.class_layer import class_layer
from rsindep.labels.kinds import Labels
from rsindep.learning.quantity_model import QuantityModel, Regressors
from rsindep.phrases import list_names
from rsindep.scene.scene import Scene

if TYPE_CHECKING:
    from rsindep.rules.intervals import IntervalPriors
    from rsindep.rules.reading import Rules


def quantity_map(
    model: QuantityModel, scene: Scene, cover: Labels | None, rules: "Rules | None"
) -> tuple[BlockMap, dict[str, object]]:
    """The map, and the facts of any rules. `cover` is the class map of `by`."""
    layers = dict[str, da.Array | Scene]()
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
    priors, facts = list["IntervalPriors"](), dict[str, object]()
    if rules is not None:
        from rsindep.rules.intervals import interval_priors
        from rsindep.rules.regions import regions_of

        regions, of_rules = regions_of(rules, scene)
        held_out = model.targets, model.observed, model.predicted
        priors, facts["rules"] = interval_priors(
            rules, regions, blocks_of(scene, of_rules), scene.grid, *held_out
        )
        layers |= of_rules
    output = Output([*model.targets, "outside"])
    blocks = blocks_of(model.inputs.with_neighbourhood(scene), layers)
    blocks = blocks.map(_predict, model.predictors, stratum_of, priors, len(output.band_names))
    return BlockMap(scene, blocks, {"map": output}), facts


def _predict(
    block: Block,
    regressors: Regressors,
    stratum_of: np.ndarray,
    priors: list["IntervalPriors"],
    outputs: int,
) -> MapBlock:
    """`stratum_of` takes a class of the cover to the model's, or to -1."""
    images = np.full((outputs, *block.valid.shape), np.nan, np.float32)
    strata = stratum_of[block.layers["cover"][block.valid]] if "cover" in block.layers else None
    for strip, pixels in block.physical_strips():
        strip.put(regressors.apply(pixels, None if strata is None else strata[strip.part]), images)
    for of_target in priors:
        of_target.apply(images, block)
    tally = block.tally.copy()
    tally["outside"] = int(np.count_nonzero(images[-1] == 1))
    return MapBlock(block.window, {"map": images}, tally)
