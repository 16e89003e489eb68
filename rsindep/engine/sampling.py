"""A seeded random sample of a scene's pixels, the same for any chunking."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from rsindep.engine.block import Block
from rsindep.engine.blocks import Blocks
from rsindep.numerics.priorities import likely_sampled

STRATA = "strata"
"""The layer that gives each pixel's stratum, or -1 for none."""


@dataclass(frozen=True)
class PixelSample:
    """Up to `size` valid pixels from each stratum.

    `values` is (bands, n), as stored, and `layers` holds the sampled values of the blocks'
    layers. `counts` and `bounds` (top, left, bottom, right) describe each whole stratum.
    """

    size: int
    values: np.ndarray
    layers: dict[str, np.ndarray]
    rows: np.ndarray
    cols: np.ndarray
    strata: np.ndarray
    priorities: np.ndarray
    counts: np.ndarray
    bounds: np.ndarray
    tally: Counter[str]

    def take(self, which: np.ndarray) -> "PixelSample":
        return replace(
            self,
            values=self.values[:, which],
            layers={name: layer[which] for name, layer in self.layers.items()},
            **{name: getattr(self, name)[which] for name in _PER_PIXEL},
        )

    def reduced_to(self, size: int) -> "PixelSample":
        """The sample that a smaller `size` would have drawn, with the pixels in the same order."""
        if np.bincount(self.strata, minlength=1).max() <= size:
            return replace(self, size=size)
        order = np.lexsort((self.priorities, self.strata))
        rank = np.arange(len(order)) - np.searchsorted(self.strata[order], self.strata[order])
        return replace(self.take(np.sort(order[rank < size])), size=size)


_PER_PIXEL = ("rows", "cols", "strata", "priorities")


def sample_pixels(
    blocks: Blocks,
    size: int,
    seed: int,
    n_strata: int | None = None,
    only: np.ndarray | None = None,
) -> PixelSample:
    """Sample in one pass, and return the pixels in row-major order.

    With `n_strata`, the blocks have the layer `STRATA`.
    `only` is a boolean index of the chunks to read.
    """
    width, seed = blocks.array.shape[1], seed % 2**63
    parts = blocks.map(partial(_sample_block, width=width, n_strata=n_strata, size=size, seed=seed))
    sample = parts.fold(_merge, "Sampling pixels", only).reduced_to(size)
    return sample.take(np.lexsort((sample.cols, sample.rows)))


def _sample_block(
    block: Block, width: int, n_strata: int | None, size: int, seed: int
) -> PixelSample:
    strata = np.zeros(block.valid.shape, np.int16)
    strata[:] = block.layers[STRATA] if n_strata else 0
    strata[~block.valid] = -1
    top, left = (axis.start for axis in block.window)
    indices, priorities, counts, bounds = likely_sampled(
        strata, top, left, width, n_strata or 1, size, seed
    )
    where = np.divmod(indices, block.valid.shape[1])
    return PixelSample(
        size,
        block.pixels(where),
        {name: layer[where] for name, layer in block.layers.items()},
        where[0] + top,
        where[1] + left,
        strata[where],
        priorities,
        counts,
        bounds,
        block.tally,
    )


def _merge(a: PixelSample, b: PixelSample) -> PixelSample:
    corners = np.minimum(a.bounds, b.bounds)[:, :2], np.maximum(a.bounds, b.bounds)[:, 2:]
    return PixelSample(
        size=a.size,
        values=np.hstack([a.values, b.values]),
        layers={name: np.concatenate([a.layers[name], b.layers[name]]) for name in a.layers},
        counts=a.counts + b.counts,
        bounds=np.hstack(corners),
        tally=a.tally + b.tally,
        **{name: np.concatenate([getattr(a, name), getattr(b, name)]) for name in _PER_PIXEL},
    ).reduced_to(a.size)
