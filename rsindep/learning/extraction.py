"""Drawing samples: the scene's values at labelled pixels."""

from collections import Counter
from dataclasses import replace

import numpy as np

from rsindep.engine.block import Block
from rsindep.engine.blocks import blocks_of
from rsindep.engine.sampling import STRATA, PixelSample, sample_pixels
from rsindep.errors import InputError
from rsindep.labels.burning import DISPUTED, Shapes, report_left_out
from rsindep.labels.class_layer import class_layer
from rsindep.labels.kinds import Labels, RasterLabels, VectorLabels
from rsindep.learning.samples import Samples
from rsindep.methods.spatial.folds import distance_to_labels
from rsindep.notices import logger
from rsindep.phrases import list_names
from rsindep.scene.evaluation import Recipe, physical
from rsindep.scene.scene import Scene

_MOSTLY_ZERO = 0.8  # no quantity that is worth mapping is 0 so often, unless it says so


def collect_samples(scene: Scene, labels: Labels, budget: int, seed: int) -> Samples:
    """Draw about `budget` valid pixels, evenly over the classes. Chunks do not change the draw."""
    n_strata = len(labels.legend or [0])
    size = max(budget // n_strata, 1)
    if isinstance(labels, VectorLabels):
        shapes, blocks = Shapes.of(labels, scene.grid), blocks_of(scene)
        touched = shapes.chunks_touched(blocks.chunks)
        if not touched.any():
            raise InputError(f"the labels in {labels.name} miss {scene.title}")
        sample = sample_pixels(blocks.map(_under_shapes, shapes), size, seed, n_strata, touched)
        shapes.report_lost_features(sample.tally, labels.name)
        owners = sample.layers["owners"]
        targets, in_shapes = shapes.targets[owners], shapes.sources[owners]
    else:
        assert isinstance(labels, RasterLabels)
        sample, targets = _sample_raster(scene, labels, size, seed)
        in_shapes = np.full(len(targets), -1)
    _account_for(sample, labels, scene)

    weights = sample.counts[sample.strata] / np.bincount(sample.strata)[sample.strata]
    places = np.column_stack([sample.rows, sample.cols])
    return Samples(
        names=scene.names,
        fields=labels.fields,
        legend=labels.legend,
        values=np.ascontiguousarray(physical(sample.values, Recipe.of(scene).rescalings).T),
        targets=targets.astype(np.intp if labels.legend else np.float64),
        weights=weights,
        scenes=np.zeros(len(targets), int),
        rows=sample.rows,
        cols=sample.cols,
        places=places,
        shapes=in_shapes,
        strata=np.full(len(targets), -1),
        distance_to_labels=distance_to_labels(places, weights, scene.grid.shape),
    )


def _sample_raster(
    scene: Scene, labels: RasterLabels, size: int, seed: int
) -> tuple[PixelSample, np.ndarray]:
    if labels.legend:
        blocks = blocks_of(scene, {STRATA: class_layer(labels, scene)}).map(_with_losses)
        sample = sample_pixels(blocks, size, seed, len(labels.legend))
        return sample, sample.strata
    fields = {f"field {name}": labels.raster.select([name]) for name in labels.fields}
    sample = sample_pixels(blocks_of(scene, fields).map(_where_measured), size, seed, 1)
    stored = np.stack([sample.layers[name] for name in fields])
    zeros = (stored == 0).all(axis=0).sum()
    if not labels.declares_nodata and zeros > _MOSTLY_ZERO * stored.shape[1]:
        raise InputError(
            f"{labels.name} is nearly all 0 and declares no nodata; declare 0 if that is a "
            "background, or another value if the zeros were measured"
        )
    return sample, physical(stored, Recipe.of(labels.raster).rescalings).T


def _under_shapes(block: Block, shapes: Shapes) -> Block:
    owners = shapes.owners(block.window)
    is_class = shapes.targets.ndim == 1
    strata = shapes.kinds_of(owners) if is_class else (owners >= 0).astype(np.int16) - 1
    tally = block.tally + Counter(disputed=int(np.count_nonzero(owners == DISPUTED)))
    tally += shapes.tally_pixels(owners, block.valid)
    return _with_losses(replace(block, layers={STRATA: strata, "owners": owners}, tally=tally))


def _where_measured(block: Block) -> Block:
    measured = np.logical_and.reduce(list(block.layer_validity.values()))
    return _with_losses(
        replace(block, layers={**block.layers, STRATA: measured.astype(np.int16) - 1})
    )


def _with_losses(block: Block) -> Block:
    lost = int(np.count_nonzero((block.layers[STRATA] >= 0) & ~block.valid))
    return replace(block, tally=block.tally + Counter(lost=lost))


def _account_for(sample: PixelSample, labels: Labels, scene: Scene) -> None:
    if not sample.counts.any():
        raise InputError(
            f"no label in {labels.name} lies on a valid pixel of {scene.title}: "
            f"{sample.tally['lost']:,} labelled pixels are nodata or masked, and "
            f"{sample.tally['disputed']:,} have different labels"
        )
    report_left_out(sample.tally, scene.title)
    if labels.legend and not sample.counts.all():
        absent = [labels.legend.names[index] for index in np.flatnonzero(sample.counts == 0)]
        logger.warning("Absent, with no valid pixel: %s.", list_names(absent, len(absent)))
