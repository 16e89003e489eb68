"""The paper's estimator, on a seeded random sample of the pixels valid in some bands."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from rsindep.dependence.ground import Ground
from rsindep.dependence.passes import Reading
from rsindep.dependence.question import Settings
from rsindep.dependence.records import NO_RATIO
from rsindep.dependence.survey import Stratum
from rsindep.engine.block import Block
from rsindep.engine.execute import run_tasks, step_of
from rsindep.engine.sampling import sample_pixels
from rsindep.methods.independence.exact import exact_ratio
from rsindep.methods.independence.ratio import Ratio

_SAMPLE_PIXELS = 2**16  # of each stratum; above the estimator's own limit
_SAMPLE_OF_ALL_CLASSES = 2**20  # bounds the memory with many classes
_LEAST_A_CLASS = 4096  # gives rho1 to about a percent


def exact_ratios(
    reading: Reading,
    strata: Mapping[int, Stratum],
    sets: Sequence[Sequence[int]],
    settings: Settings,
    most: int,
) -> dict[int, list[tuple[Ratio, int]]]:
    """For each stratum and set of bands: the ratio, and how many pixels it is of, up to `most`."""
    every = tuple(range(len(reading.question.names)))
    samples: dict[tuple[int, ...], dict[int, np.ndarray]] = {}
    found: dict[int, list[tuple[Ratio, int]]] = {at: [] for at in strata}
    for done, bands in enumerate(sets):
        # Where the other bands hide none of a pair's pixels, one sample serves all such pairs.
        shared = all(x.overlaps[np.ix_(bands, bands)].min() == x.complete for x in strata.values())
        drawn = every if shared else tuple(bands)
        if drawn not in samples:
            samples = {key: x for key, x in samples.items() if key == every}
            samples[drawn] = _shuffled_sample(reading, drawn, settings.seed)
        for at, ratios in found.items():
            sample = samples[drawn].get(at, np.empty((len(drawn), 0)))
            values = sample[[drawn.index(band) for band in bands], :most].T.astype(np.float64)
            with step_of("Summing over pixel pairs", done, len(sets)):
                varies = len(values) and np.ptp(values, axis=0).all()
                ratio = exact_ratio(values, settings.bandwidth, run_tasks) if varies else NO_RATIO
            ratios.append((ratio, len(values)))
    return found


def _shuffled_sample(reading: Reading, bands: tuple[int, ...], seed: int) -> dict[int, np.ndarray]:
    ground = reading.plan.ground
    size = min(_SAMPLE_PIXELS, max(_SAMPLE_OF_ALL_CLASSES // (ground.classes or 1), _LEAST_A_CLASS))
    blocks = reading.blocks.map(_with_only, bands, ground)
    sample = sample_pixels(blocks, size, seed, ground.classes or None)
    shuffled = {}
    for at in np.flatnonzero(sample.counts).tolist():
        values = sample.values[:, sample.strata == at]
        shuffled[at] = values[:, np.random.default_rng(seed).permutation(values.shape[1])]
    return shuffled


def _with_only(block: Block, bands: tuple[int, ...], ground: Ground) -> Block:
    valid = reduce(np.logical_and, [block.band_validity[band] for band in bands])
    valid = valid & (ground.rows_of(block) >= 0)[:, None]
    return replace(block, bands=[block.bands[band] for band in bands], valid=valid)
