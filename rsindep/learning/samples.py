"""Training samples: the scene's values at labelled pixels, in groups that folds keep whole."""

import logging
from collections import Counter
from dataclasses import dataclass, replace
from functools import partial

import dask.array as da
import numpy as np

from rsindep.engine.execute import shared
from rsindep.engine.fill import notice_likely_fill
from rsindep.engine.sampling import PixelSample, sample_pixels
from rsindep.engine.stack import Block, Stack, physical
from rsindep.errors import InputError
from rsindep.geo.chunks import Chunks
from rsindep.geo.grid import Grid
from rsindep.labels.burning import DISPUTED, Shapes
from rsindep.labels.groups import held_out_groups, raster_patches
from rsindep.labels.kinds import Labels, RasterLabels, VectorLabels
from rsindep.labels.legend import Legend
from rsindep.phrases import counted, list_names
from rsindep.scene.lazy_reads import window_of

log = logging.getLogger("rsindep")


@dataclass(frozen=True)
class Samples:
    """Labelled pixels in row-major order.

    `values` is (n, bands) in physical units. `targets` holds indices into the legend, or (n, t)
    numbers. `counts` holds each class's valid pixels before sampling; numbers are one class.
    `grouped_by` is "polygons" or "spatial blocks".
    """

    values: np.ndarray
    targets: np.ndarray
    rows: np.ndarray
    cols: np.ndarray
    groups: np.ndarray
    grouped_by: str
    counts: np.ndarray


def collect_samples(stack: Stack, labels: Labels, *, per_class: int, seed: int) -> Samples:
    """Draw up to `per_class` valid pixels of each class. Chunking does not change the draw."""
    draw = partial(sample_pixels, size=per_class, seed=seed, n_strata=len(labels.legend or [0]))
    if isinstance(labels, VectorLabels):
        shapes = Shapes.of(labels, stack.grid)
        touched = shapes.chunks_touched(stack.chunks)
        if not touched.any():
            raise InputError(f"the labels in {labels.name} miss {stack.title}")
        sample = draw(stack.blocks().map(_with_shapes, shapes), only=touched)
        owners = sample.extras[0]
        targets = shapes.targets[owners]
        patches = np.where(shapes.is_point, -1, shapes.patches())[owners]
    else:
        assert isinstance(labels, RasterLabels)
        sample, targets = _sample_raster(stack, labels, draw)
        patches = np.full(len(targets), -1)
    _account_for(sample, labels, stack)
    notice_likely_fill(stack, sample.values, " with labels")

    weights = sample.counts[sample.strata] / np.bincount(sample.strata)[sample.strata]
    if labels.legend and isinstance(labels, RasterLabels):
        patches = raster_patches(sample.rows, sample.cols, targets, weights)
    groups, grouped_by = held_out_groups(sample.rows, sample.cols, patches, weights)
    return Samples(
        values=np.ascontiguousarray(physical(sample.values, stack.scaling).T),
        targets=targets.astype(np.intp if labels.legend else np.float64),
        rows=sample.rows,
        cols=sample.cols,
        groups=groups,
        grouped_by=grouped_by,
        counts=sample.counts,
    )


def _sample_raster(
    stack: Stack, labels: RasterLabels, draw: partial[PixelSample]
) -> tuple[PixelSample, np.ndarray]:
    if labels.legend:
        classes = class_layer(labels, stack.grid, stack.chunks)
        sample = draw(stack.blocks(classes).map(_with_losses))
        return sample, sample.strata
    layers = labels.layers(stack.grid, stack.chunks)
    labelled = da.stack([layer.valid for layer in layers]).all(axis=0).astype(np.int16) - 1
    sample = draw(stack.blocks(labelled, *(layer.values for layer in layers)).map(_with_losses))
    stored = np.stack(sample.extras)
    if not labels.declares_nodata and (stored == 0).all(axis=0).sum() > 0.8 * stored.shape[1]:
        raise InputError(
            f"{labels.name} is nearly all 0 and declares no nodata; declare 0 if that is a "
            "background, or another value if the zeros were measured"
        )
    scaling = np.array([(layer.scale, layer.offset) for layer in layers])
    return sample, physical(stored, scaling).T


def _with_shapes(block: Block, shapes: Shapes) -> Block:
    owners = shapes.owners(block.window)
    is_class = shapes.targets.ndim == 1
    strata = shapes.kinds_of(owners) if is_class else (owners >= 0).astype(np.int16) - 1
    tally = Counter(disputed=int(np.count_nonzero(owners == DISPUTED)))
    return _with_losses(replace(block, extras=[strata, owners], tally=block.tally + tally))


def _with_losses(block: Block) -> Block:
    lost = int(np.count_nonzero((block.extras[0] >= 0) & ~block.valid))
    return replace(block, tally=block.tally + Counter(lost=lost))


def report_left_out(tally: Counter[str], title: str, unit: str = "labelled pixel") -> None:
    if tally["disputed"]:
        log.warning(
            "Left out %s where different labels overlap.", counted(tally["disputed"], "pixel")
        )
    if tally["lost"]:
        log.warning(
            "Left out %s where %s is nodata or masked.", counted(tally["lost"], unit), title
        )


def _account_for(sample: PixelSample, labels: Labels, stack: Stack) -> None:
    if not sample.counts.any():
        raise InputError(
            f"no label in {labels.name} lies on a valid pixel of {stack.title}: "
            f"{sample.tally['lost']:,} labelled pixels are nodata or masked, and "
            f"{sample.tally['disputed']:,} have different labels"
        )
    report_left_out(sample.tally, stack.title)
    if labels.legend and not sample.counts.all():
        absent = [labels.legend.names[index] for index in np.flatnonzero(sample.counts == 0)]
        log.warning("Absent, with no valid pixel: %s.", list_names(absent, len(absent)))


def class_layer(labels: Labels, grid: Grid, chunks: Chunks) -> da.Array:
    """Each pixel's index in the legend, lazily. It is -1 with no label, or with different ones."""
    if labels.legend is None:
        raise InputError(f"{labels.name} was read as numbers, where classes are needed")
    meta = np.empty((0, 0), np.int16)
    if isinstance(labels, RasterLabels):
        (layer,) = labels.layers(grid, chunks)
        return da.map_blocks(partial(_decode, labels.legend), layer.values, layer.valid, meta=meta)
    assert isinstance(labels, VectorLabels)
    shapes = shared(Shapes.of(labels, grid))
    return da.map_blocks(partial(_burn, chunks), shapes, chunks=chunks, meta=meta)


def _decode(legend: Legend, values: np.ndarray, valid: np.ndarray) -> np.ndarray:
    return np.where(valid, legend.indices(values), np.int16(-1))


def _burn(chunks: Chunks, shapes: Shapes, block_id: tuple[int, ...]) -> np.ndarray:
    return shapes.kinds_of(shapes.owners(window_of(chunks, block_id)))
