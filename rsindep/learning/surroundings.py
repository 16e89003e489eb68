"""A second look at the scenes, for the neighbourhood features and the pixels around the samples."""

import operator
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from rsindep.engine.block import Block
from rsindep.engine.blocks import blocks_of
from rsindep.errors import InputError
from rsindep.learning.samples import Samples
from rsindep.methods.classification.training import fair_shares
from rsindep.methods.spatial.folds import TOUCHING
from rsindep.methods.spatial.neighbourhood import REACH
from rsindep.methods.spatial.stencil import CENTRE, OFFSETS
from rsindep.numerics.kmeans import cluster_members
from rsindep.scene.evaluation import physical
from rsindep.scene.features import Neighbourhood
from rsindep.scene.scene import Scene

Spatial = Literal["auto", "off"]

# Bounds on the pixels around samples: 100 MB of values, and a few seconds for their posteriors.
_MOST_VALUES, _MOST_SCORES = 25_000_000, 10_000_000
_CELL = 128  # pixels; features are computed cell by cell, and only where pixels are wanted


def reach_of(spatial: Spatial) -> float:
    """How far, in pixels, the ground can be that a model may look at."""
    if spatial not in ("auto", "off"):
        raise InputError(f"spatial must be 'auto' or 'off', not {spatial!r}")
    return REACH if spatial == "auto" else TOUCHING


def with_surroundings(
    samples: Samples, scenes: Sequence[Scene], neighbourhood: Neighbourhood, seed: int
) -> Samples:
    """Add the neighbourhood's columns to the samples. Those of classes also get their neighbours.

    Where the neighbours of all would be too many, only a random part of the samples gets them.
    """
    columns = len(samples.names) + len(neighbourhood.outputs)
    keys = _keys(samples, scenes, OFFSETS if samples.legend else np.zeros((1, 2), int))
    centres = keys[:, CENTRE if samples.legend else 0].copy()
    if samples.legend:
        most = min(_MOST_VALUES // columns, _MOST_SCORES // len(samples.legend))
        keys[~_affordable(samples, keys, most, seed)] = -1
    wanted = np.union1d(centres, keys[keys >= 0])
    values, size = np.empty((len(wanted), columns), np.float32), _largest(scenes)
    for number, scene in enumerate(scenes):
        part = slice(*np.searchsorted(wanted, [number * size, (number + 1) * size]))
        rows, cols = np.divmod(wanted[part] - number * size, scene.grid.width)
        values[part] = _values_at(scene, rows, cols, neighbourhood)
    features = values[np.searchsorted(wanted, centres), len(samples.names) :]
    samples = replace(samples, values=np.hstack([samples.values, features]))
    if samples.legend is None:
        return samples
    neighbours = np.searchsorted(wanted, keys)
    is_valid = (keys >= 0) & np.isfinite(values[:, -1])[neighbours]
    return replace(samples, nearby=values, neighbours=np.where(is_valid, neighbours, -1))


def _largest(scenes: Sequence[Scene]) -> int:
    return max(scene.grid.size for scene in scenes)


def _keys(samples: Samples, scenes: Sequence[Scene], offsets: np.ndarray) -> np.ndarray:
    """(n, offsets) numbers of pixels, counted through all the scenes, or -1 past an edge."""
    heights, widths = np.array([scene.grid.shape for scene in scenes])[samples.scenes].T[..., None]
    rows, cols = samples.rows[:, None] + offsets[:, 0], samples.cols[:, None] + offsets[:, 1]
    is_inside = (rows >= 0) & (rows < heights) & (cols >= 0) & (cols < widths)
    return np.where(
        is_inside, samples.scenes[:, None] * _largest(scenes) + rows * widths + cols, -1
    )


def _affordable(samples: Samples, keys: np.ndarray, most: int, seed: int) -> np.ndarray:
    """Mark samples that have at most `most` neighbours in all, evenly over the classes."""
    if keys.size <= most or len(np.unique(keys)) <= most:
        return np.ones(len(samples), bool)
    rng, members = np.random.default_rng(seed), cluster_members(samples.classes)
    shares = fair_shares(np.bincount(samples.classes), most // keys.shape[1])
    chosen = [rng.permutation(rows)[:share] for rows, share in zip(members, shares, strict=True)]
    return np.isin(np.arange(len(samples)), np.concatenate(chosen))


def _values_at(
    scene: Scene, rows: np.ndarray, cols: np.ndarray, neighbourhood: Neighbourhood
) -> np.ndarray:
    """(pixels, bands and features), with NaN at invalid pixels."""
    blocks = blocks_of(scene, halo=neighbourhood.reach)
    touched = np.zeros(blocks.array.numblocks, bool)
    edges = [np.cumsum(sizes) for sizes in blocks.chunks]
    touched[edges[0].searchsorted(rows, "right"), edges[1].searchsorted(cols, "right")] = True
    parts = blocks.map(_in_block, rows, cols, neighbourhood)
    values = np.empty((len(rows), len(scene.names) + len(neighbourhood.outputs)), np.float32)
    for at, found in parts.fold(operator.add, "Reading the surroundings", touched):
        values[at] = found
    return values


def _in_block(
    block: Block, rows: np.ndarray, cols: np.ndarray, neighbourhood: Neighbourhood
) -> list[tuple[np.ndarray, np.ndarray]]:
    """`rows` ascend. Returns which pixels lie in each cell of the block, and their values."""
    down, across = block.trimmed().window
    at = np.arange(*rows.searchsorted([down.start, down.stop]))
    at = at[(cols[at] >= across.start) & (cols[at] < across.stop)]
    y, x = rows[at] - block.window[0].start, cols[at] - block.window[1].start
    cells = np.unique(y // _CELL * block.valid.shape[1] + x // _CELL, return_inverse=True)[1]
    found, reach = [], neighbourhood.reach
    for members in cluster_members(cells) if len(at) else ():
        top, left = y[members].min() - reach, x[members].min() - reach
        area = slice(top, y[members].max() + reach + 1), slice(left, x[members].max() + reach + 1)
        stored = np.stack([band[area] for band in block.bands])
        images = physical(stored.reshape(len(stored), -1), block.rescalings).reshape(stored.shape)
        images[:, ~block.valid[area]] = np.nan
        where = y[members] - top, x[members] - left
        columns = [image[where] for image in (*images, *neighbourhood.evaluate(list(images)))]
        found.append((at[members], np.array(columns, np.float32).T))
    return found
