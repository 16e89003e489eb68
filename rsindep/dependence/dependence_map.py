"""Where in a scene two bands depend on each other: pixel by pixel, or window by window."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Unpack

import dask.array as da
import numpy as np
import xarray as xr
from affine import Affine

from rsindep.dependence.pair_counts import CodedBlock
from rsindep.dependence.pair_tests import PairTester
from rsindep.dependence.passes import Reading
from rsindep.dependence.question import Pair, Question, Settings
from rsindep.dependence.records import Record
from rsindep.engine.block import Block, as_image
from rsindep.engine.blocks import account_for, blocks_of
from rsindep.errors import InputError
from rsindep.geo.chunks import map_chunks
from rsindep.methods.density.lattice import Categorical
from rsindep.methods.density.levels import add_cell_values
from rsindep.methods.independence.information import score_moments
from rsindep.methods.independence.lattice import lattice_ratio
from rsindep.methods.independence.windows import MAX_WINDOW, MIN_WINDOW, window_strengths
from rsindep.results import carries_notices, with_facts
from rsindep.scene.band_names import BandChoice, find_band
from rsindep.scene.evaluation import Recipe
from rsindep.scene.options import SceneOptions, with_chosen_bands
from rsindep.scene.parsing import SceneSource, Slices, parse_all_bands
from rsindep.scene.scene import Scene
from rsindep.scene.sources import shared
from rsindep.scene.to_xarray import on_grid_of

BandName = str | int


@carries_notices
def dependence_map(
    scene: SceneSource,
    *pairs: BandName | Sequence[BandName],
    window: int | None = None,
    categorical: BandChoice | None = None,
    bandwidth: float | None = None,
    seed: int = 0,
    **options: Unpack[SceneOptions],
) -> xr.DataArray:
    """The log of the joint density over the marginals' product, at each pixel.

    Give two bands, `dependence_map(scene, "red", "nir")`, or several pairs to sum their maps:
    `dependence_map(scene, ("red_a", "red_b"), ("nir_a", "nir_b"))`. Above 0, the pixel is decided
    "dependent"; for one pair, their share is the test's `rho1`. Low values mark unusual
    combinations. The densities are estimated now, and the map is lazy.

    With `window`, the map has one cell for each square of that many pixels on a side, and holds
    the mutual information within it, less its chance level. It is wholly lazy.
    """
    settings = Settings(bandwidth=bandwidth, seed=seed)
    whole = parse_all_bands(scene, options, lazy=window is not None)
    if pairs and options.get("bands") is not None:
        raise InputError("give the bands of a dependence map either as pairs or with `bands`")
    named = _named_pairs(whole.all_names, pairs or with_chosen_bands(whole, options).names)
    used = whole.select(dict.fromkeys(name for pair in named for name in pair))
    question = Question.of(used, categorical=categorical)
    numbered = [(used.names.index(a), used.names.index(b)) for a, b in named]
    coarsest = used.at_coarsest_resolution().in_working_chunks()
    if window is None:
        values, facts = _log_ratios(coarsest, question, numbered, settings)
    elif bandwidth is not None:
        raise InputError("a map of windows has no bandwidth")
    else:
        values, coarsest = _window_strengths(coarsest, question, numbered, window)
        facts = {"kind": "windows", "window": int(window)}
    array = on_grid_of(scene, Slices({}, [coarsest]), [values])
    name = "log_ratio" if window is None else "mutual_information"
    return with_facts(array.rename(name), **facts, pairs=named)


def _named_pairs(names: list[str], pairs: Sequence[Any]) -> list[tuple[str, str]]:
    if all(np.isscalar(band) for band in pairs):
        pairs = [pairs]
    elif len(pairs) == 1 and not any(np.isscalar(pair) for pair in pairs[0]):
        pairs = pairs[0]
    named = []
    for pair in pairs:
        if np.isscalar(pair) or len(pair) != 2:
            raise InputError("a dependence map needs two bands, or several pairs of bands")
        a, b = (find_band(names, band) for band in pair)
        if a == b:
            raise InputError(f"a dependence map needs two different bands, not {a} twice")
        named.append((a, b))
    return named


def _log_ratios(
    scene: Scene, question: Question, pairs: list[Pair], settings: Settings
) -> tuple[da.Array, Record]:
    # The place within a cluster of a comb of values is no dependence, but does tell anomalies.
    survey, counted = Reading.of(scene, question, settings).survey_and_count(
        pairs, keep_codes=True, merge_combs=len(pairs) == 1
    )
    account_for(scene, survey.tally)
    assert counted is not None
    tables = [np.ascontiguousarray(table) for _, batch in counted.batches() for table in batch]
    cells = np.full((len(pairs), len(tables[0]) + 1, len(tables[0]) + 1), np.nan, np.float32)
    for at, (pair, table) in enumerate(zip(pairs, tables, strict=True)):
        a, b = (question.names[band] for band in pair)
        if not table.any():
            raise InputError(f"{a} and {b} have no valid pixel in common")
        for name, axis in (a, 1), (b, 0):
            if np.count_nonzero(table.any(axis)) == 1:
                raise InputError(f"{name} is constant, so it has no dependence to map")
        ratio, cells[at, :-1, :-1] = lattice_ratio(table, settings.bandwidth, question.kinds(pair))
    facts: Record = {"kind": "dependence", "pixels": survey.strata[0].complete}
    if len(pairs) == 1:
        tester = PairTester(survey.strata[0], question, settings, Recipe.of(scene).rescalings)
        record = tester.tested_pair(pairs[0], score_moments(tables[0])).record
        facts |= {"rho1": ratio.rho1} | {x: record[x] for x in record if x.startswith("mutual")}
    return map_chunks(
        _look_up, counted.coded.array, shared((pairs, cells)), dtype=np.float32
    ), facts


def _look_up(block: CodedBlock, lookup: tuple[list[Pair], np.ndarray]) -> np.ndarray:
    if not block.strata:
        return np.full(block.shape, np.nan, np.float32)
    codes = block.strata[0].codes
    total = np.zeros(codes.shape[1], np.float32)
    for (a, b), cells in zip(*lookup, strict=True):
        add_cell_values(codes[a], codes[b], cells, total)
    inside = np.unpackbits(block.strata[0].inside_bits, count=math.prod(block.shape))
    return as_image(total[None], inside.view(bool).reshape(block.shape), np.nan)[0]


def _window_strengths(
    scene: Scene, question: Question, pairs: list[Pair], side: int
) -> tuple[da.Array, Scene]:
    """The lazy map, and the scene on its coarser grid."""
    largest = min(MAX_WINDOW, max(scene.grid.shape))
    if not (isinstance(side, int | np.integer) and MIN_WINDOW <= side <= largest):
        raise InputError(
            f"the window must be {MIN_WINDOW} to {largest} pixels on a side, not {side}"
        )
    blocks = blocks_of(scene, aligned=side)
    rows, columns = (tuple(-(-size // side) for size in sizes) for sizes in blocks.chunks)
    kinds = [(pair, question.kinds(pair)) for pair in pairs]
    values = map_chunks(
        _in_windows,
        blocks.array,
        shared(kinds),
        int(side),
        dtype=np.float32,
        chunks=(rows, columns),
    )
    grid = scene.grid.resampled(Affine.scale(side), *values.shape)
    return values, replace(scene, grid=grid, chunks=(rows, columns))


def _in_windows(block: Block, pairs: list[tuple[Pair, Categorical]], side: int) -> np.ndarray:
    strengths = [
        window_strengths(block.bands[a], block.bands[b], block.valid, side, kinds)
        for (a, b), kinds in pairs
    ]
    return np.sum(strengths, axis=0)
