"""A regression's map under expert rules."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import dask.array as da

from rsindep.engine.block import Block
from rsindep.engine.blocks import Blocks, blocks_of
from rsindep.engine.maps import MapBlock
from rsindep.learning.quantity_model import QuantityModel
from rsindep.rules.intervals import IntervalPriors, interval_priors
from rsindep.rules.priors import RuleRecord
from rsindep.rules.reading import Rules
from rsindep.rules.regions import regions_of
from rsindep.scene.scene import Scene

Predict = Callable[..., MapBlock]


def ruled_blocks(
    scene: Scene,
    layers: Mapping[str, da.Array],
    model: QuantityModel,
    rules: Rules,
    predict: Predict,
    arguments: Sequence[object],
) -> tuple[Blocks, list[RuleRecord]]:
    """The blocks of `predict(block, *arguments)` as the rules move them, and their records."""
    regions, of_rules = regions_of(rules, scene)
    blocks = blocks_of(scene, {**layers, **of_rules})
    blocks = blocks.kept_if_small(scene.nbytes + sum(x.nbytes for x in of_rules.values()))
    priors, records = interval_priors(
        rules, regions, blocks, scene.grid, model.targets, model.observed, model.predicted
    )
    return blocks.map(partial(_predict_under_rules, predict), priors, *arguments), records


def _predict_under_rules(
    predict: Predict, block: Block, priors: list[IntervalPriors], *arguments: object
) -> MapBlock:
    mapped = predict(block, *arguments)
    for of_target in priors:
        of_target.apply(mapped.outputs["map"], block)
    return mapped
