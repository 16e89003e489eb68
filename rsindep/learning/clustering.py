"""A class map without labels, lazily or straight to a file."""

import os
from dataclasses import replace
from numbers import Integral
from typing import Unpack

import numpy as np
import xarray as xr

from rsindep.engine.block import Block
from rsindep.engine.blocks import account_for, blocks_of
from rsindep.engine.class_maps import class_table, counting_classes, lazy_classes
from rsindep.engine.execute import report
from rsindep.engine.maps import BlockMap, FilePath, Output
from rsindep.engine.sampling import sample_pixels
from rsindep.errors import InputError
from rsindep.labels.colours import default_colours
from rsindep.labels.legend import Legend
from rsindep.learning.class_mapper import ClassMapper, classify_block
from rsindep.learning.mapping import made_from_tag
from rsindep.methods.clustering import fit_clusters
from rsindep.methods.spatial.smoothing import Smoothing
from rsindep.notices import logger
from rsindep.output.paths import check_outputs
from rsindep.results import carries_notices, with_facts
from rsindep.scene.evaluation import Recipe, physical
from rsindep.scene.options import SceneOptions
from rsindep.scene.parsing import SceneSource, parse_scene
from rsindep.scene.scene import Scene

MAX_CLUSTERS = 100  # nobody names more, and the fit's time grows with their square
_FEWEST_PIXELS = 8000  # more give clusters that follow land cover no better
_PIXELS_A_CLUSTER = 300  # several for each of the 44 numbers of a kernel
_NEIGHBOURS = "has neighbours"


@carries_notices
def cluster(
    scene: SceneSource,
    k: int,
    *,
    context: bool = True,
    seed: int = 0,
    **options: Unpack[SceneOptions],
) -> xr.DataArray:
    """Fit `k` clusters to a sample of the pixels now, and map them lazily, the largest first.

    `context` averages the memberships over neighbours. The attribute `spectra` holds each
    cluster's mean in each band, as JSON.
    """
    block_map, facts = _cluster_map(parse_scene(scene, options), k, context, seed)
    return with_facts(lazy_classes(scene, block_map), **facts)


@carries_notices
def cluster_to_file(
    scene: SceneSource,
    k: int,
    path: FilePath,
    *,
    context: bool = True,
    seed: int = 0,
    overwrite: bool = False,
    **options: Unpack[SceneOptions],
) -> xr.Dataset:
    """Write `cluster` as a styled map. Returns each cluster's pixels, hectares and `spectrum`."""
    parsed = parse_scene(scene, options)
    check_outputs([os.fspath(path)], parsed.files, overwrite)
    block_map, facts = _cluster_map(parsed, k, context, seed)
    legend = block_map.outputs["classes"].legend
    assert legend is not None
    tally = counting_classes(block_map, legend).write({"classes": path}, overwrite, "Clustering")
    table = class_table(legend, tally).assign_coords(band=list(parsed.names))
    table["spectrum"] = ("class", "band"), facts.pop("spectra")
    return with_facts(table, **facts, pixels=tally["valid"], outputs={"classes": os.fspath(path)})


def _cluster_map(
    scene: Scene, k: int, context: bool, seed: int
) -> tuple[BlockMap, dict[str, object]]:
    if not isinstance(k, Integral) or not 2 <= k <= MAX_CLUSTERS:
        raise InputError(f"the number of clusters must be from 2 to {MAX_CLUSTERS}, not {k!r}")
    halo = Smoothing.plain(np.ones(k)).reach
    blocks = blocks_of(scene, halo=halo, results=k * context).kept_if_small(scene.nbytes)
    size = max(_FEWEST_PIXELS, _PIXELS_A_CLUSTER * k)
    sample = sample_pixels(blocks.map(_with_neighbours), size, seed)
    account_for(scene, sample.tally)
    rescalings = Recipe.of(scene).rescalings
    pixels, *neighbours = (physical(values, rescalings) for values in np.split(sample.values, 3))
    paired = sample.layers[_NEIGHBOURS]
    differences = np.hstack([pixels[:, paired] - values[:, paired] for values in neighbours])

    report("Fitting the clusters", 0)
    clusters = fit_clusters(pixels, differences, k, seed)
    if (found := len(clusters.spectra)) < k:
        logger.warning("The pixels have too few different values for more than %d clusters.", found)
    names = tuple(f"cluster {number}" for number in range(1, found + 1))
    legend = Legend(tuple(range(1, found + 1)), names, default_colours(names))
    codes = np.array(legend.codes, legend.dtype)
    smoothing = Smoothing.plain(clusters.model.priors) if context else None
    mapper = ClassMapper(clusters.model, legend, codes, False, False, smoothing, None)
    outputs = {"classes": Output(["class"], legend, made_from_tag(scene))}
    blocks = blocks if context else blocks.map(Block.trimmed)
    facts = {"kind": "clustering", "title": scene.title, "bands": scene.names, "seed": seed}
    facts |= {"context": context, "spectra": clusters.spectra}
    return BlockMap(scene, blocks.map(classify_block, mapper), outputs), facts


def _with_neighbours(block: Block) -> Block:
    """The block without its halo, whose bands are followed by those to the right and below."""
    wider = block.trimmed(1)
    right, below = np.s_[1:-1, 2:], np.s_[2:, 1:-1]
    inner = block.trimmed()
    shifted = [band[side] for side in (right, below) for band in wider.bands]
    layers = {_NEIGHBOURS: wider.valid[right] & wider.valid[below]}
    return replace(inner, bands=[*inner.bands, *shifted], layers=layers)
