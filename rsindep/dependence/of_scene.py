"""The test of one scene's pairs, as a whole or within each class."""

import math
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import dask.array as da
import numpy as np

from rsindep.dependence.band_sets import band_sets
from rsindep.dependence.exact_ratios import exact_ratios
from rsindep.dependence.pair_counts import Job, PairTables
from rsindep.dependence.pair_tests import PairTester
from rsindep.dependence.passes import Reading, require_few_classes
from rsindep.dependence.question import Pair, Question, Settings, determined_pairs
from rsindep.dependence.records import (
    NO_RATIO,
    Record,
    Tested,
    ratio_of_table,
    ratio_record,
    verdict_record,
)
from rsindep.dependence.survey import BandSurvey, Stratum
from rsindep.engine.execute import run_tasks, step_of
from rsindep.methods.density.lattice import Categorical
from rsindep.methods.independence.exact import MAX_EXACT_PIXELS
from rsindep.methods.independence.information import ScoreMoments, score_moments
from rsindep.methods.independence.ratio import Ratio
from rsindep.methods.independence.verdict import DETERMINED
from rsindep.notices import logger
from rsindep.phrases import list_names
from rsindep.scene.evaluation import Recipe
from rsindep.scene.scene import Scene

if TYPE_CHECKING:
    from rsindep.dependence.within_classes import Classes

_JOINT_PIXELS = 8000  # the joint density costs the square of this, in every band
_TASKS_A_BATCH = 16  # keep a few threads evenly busy


@dataclass(frozen=True)
class _FromTable:
    ratio: Ratio
    pixels: int
    moments: ScoreMoments | None


_NOT_COUNTED = _FromTable(NO_RATIO, 0, None)


@dataclass(frozen=True)
class SceneTest:
    """Each stratum's results, the pass's tally, and the strata that have pixels.

    `tester(stratum)` can test its pairs again, with more shifts.
    """

    results: dict[int, Tested]
    tally: Counter[str]
    present: Collection[int] = (0,)
    tester: Callable[[int], PairTester] | None = None


def examine_scene(
    scene: Scene, question: Question, settings: Settings, classes: "Classes | None", dates: int
) -> SceneTest:
    """The scene may be one of several `dates`, which then share the memory."""
    layer = (classes.layer, len(classes.names)) if classes else None
    reading = Reading.of(scene, question, settings, layer)
    if question.given:
        survey, tables = reading.survey(), None
    else:
        survey, tables = reading.survey_and_count(question.pairs)
    withheld = classes.withheld(scene, question, survey) if classes else {0: {}}
    determined = dict.fromkeys(determined_pairs(scene, question), DETERMINED)
    from_tables = _from_tables(tables, survey, question, settings) if tables else {}
    rescalings = Recipe.of(scene).rescalings

    def tester_of(at: int) -> PairTester:
        reasons = determined | withheld[at]
        return PairTester(survey.strata[at], question, settings, rescalings, reasons)

    results = {}
    for at, stratum in survey.strata.items():
        _check_bands(stratum, question, f" in {classes.names[at]}" if classes else "")
        correlations = _correlations(tables, at, question, rescalings)
        counted = {(a, b): from_tables.get((at, a, b), _NOT_COUNTED) for a, b in question.pairs}
        results[at] = _tested(tester_of(at), counted, correlations, dates * len(survey.strata))
    if settings.exact:
        _use_exact_ratios(reading, survey, settings, results)
    for at in results if settings.joint else ():
        results[at].sets["joint"] = [_joint_record(reading, at, tester_of(at))]
    present = [at for at, stratum in survey.strata.items() if stratum.overlaps.any()]
    again = tester_of if dates == 1 else partial(_surveyed_again, scene, question, settings, layer)
    return SceneTest(results, survey.tally, present, again)


def _surveyed_again(
    scene: Scene,
    question: Question,
    settings: Settings,
    layer: tuple[da.Array, int] | None,
    at: int,
) -> PairTester:
    """More shifts are seldom needed, so a second read costs less than keeping every date."""
    stratum = Reading.of(scene, question, settings, layer).survey().strata[at]
    return PairTester(stratum, question, settings, Recipe.of(scene).rescalings)


def _tested(
    tester: PairTester, counted: dict[Pair, _FromTable], correlations: np.ndarray, parts: int
) -> Tested:
    question = tester.question
    moments = {pair: x.moments for pair, x in counted.items() if x.moments}
    pairs = tester.tested_pairs(question.pairs, moments, parts)
    all_bands = {"bands": question.names[: question.tested], "pixels": tester.stratum.complete}
    if question.given:
        return Tested(pairs, {"all_bands": [all_bands]})
    for pair, (bands, of_table) in zip(pairs, counted.items(), strict=True):
        pair.record |= ratio_record(of_table.ratio, of_table.pixels, tester.settings.alpha)
        pair.record["pearson_r"] = correlations[bands]
    return Tested(pairs, {"all_bands": [all_bands], **band_sets(tester, pairs)})


def _check_bands(stratum: Stratum, question: Question, where: str) -> None:
    for band in question.categorical:
        require_few_classes(question.names[band], stratum.values(band)[0])
    if constant := [question.names[band] for band in _constant_bands(stratum, question)]:
        logger.warning("Constant%s, so without a verdict: %s.", where, list_names(constant))


def _constant_bands(stratum: Stratum, question: Question) -> list[int]:
    samples = (stratum.values(band)[0] for band in range(question.tested))
    return [band for band, values in enumerate(samples) if len(values) and not np.ptp(values)]


def _from_tables(
    tables: PairTables, survey: BandSurvey, question: Question, settings: Settings
) -> dict[Job, _FromTable]:
    found: dict[Job, _FromTable] = {}
    batches, count = tables.batches(), len(tables.plan.batches)
    thinned = {at for at, stratum in survey.strata.items() if stratum.is_thinned}
    for done in range(count):
        with step_of("Estimating densities", done, count):
            jobs, counts = next(batches)
            work = [
                (table, question.kinds(job[1:]), job[0] in thinned)
                for job, table in zip(jobs, counts, strict=True)
            ]
            size = math.ceil(len(work) / _TASKS_A_BATCH)
            parts = [work[at : at + size] for at in range(0, len(work), size)]
            # Many batches of tables would take longer to send to a cluster than to finish here.
            finished = run_tasks(_finish_tables, settings, parts, local=count > 1)
        found |= dict(zip(jobs, (x for part in finished for x in part), strict=True))
    return found


def _finish_tables(
    settings: Settings, work: list[tuple[np.ndarray, Categorical, bool]]
) -> list[_FromTable]:
    finished = []
    for table, kinds, is_thinned in work:
        table = np.ascontiguousarray(table)
        ratio = NO_RATIO if settings.exact else ratio_of_table(table, settings.bandwidth, kinds)
        moments = score_moments(table) if is_thinned else None
        finished.append(_FromTable(ratio, int(table.sum(dtype=np.int64)), moments))
    return finished


def _correlations(
    tables: PairTables | None, stratum: int, question: Question, rescalings: np.ndarray
) -> np.ndarray:
    """Pearson's r of the physical values. Class codes have none."""
    signs = np.sign(rescalings[:, 0])
    signs[list(question.categorical)] = np.nan
    moments = tables.first.moments.get(stratum) if tables else None
    return np.outer(signs, signs) * (moments.correlation() if moments else np.nan)


def _use_exact_ratios(
    reading: Reading, survey: BandSurvey, settings: Settings, results: dict[int, Tested]
) -> None:
    found = exact_ratios(reading, survey.strata, reading.question.pairs, settings, MAX_EXACT_PIXELS)
    sampled = []
    for at, ratios in found.items():
        for pair, (ratio, used) in zip(results[at].pairs, ratios, strict=True):
            pair.record |= _exact_record(ratio, used, settings.alpha)
            sampled += [(pair.record["pixels"], used)] * (used < pair.record["pixels"])
    if sampled:
        of_all, in_sample = (f"{count:,}" for count in max(sampled))
        logger.warning(
            "The exact estimator uses a seeded sample of %s of the %s pixels.", in_sample, of_all
        )


def _joint_record(reading: Reading, at: int, tester: PairTester) -> Record:
    question, settings = tester.question, tester.settings
    every, constant = range(question.tested), _constant_bands(tester.stratum, question)
    varying = [band for band in every if band not in constant]
    bands = tuple(varying if len(varying) > 1 else every)
    ratio, used = NO_RATIO, 0
    if question.categorical.isdisjoint(bands) and tester.stratum.overlaps.any():
        strata = {at: tester.stratum}
        [(ratio, used)] = exact_ratios(reading, strata, [bands], settings, _JOINT_PIXELS)[at]
    record = {"bands": [question.names[band] for band in bands], "pixels_used": used}
    record |= _exact_record(ratio, used, settings.alpha)
    return record | {"pearson_r": None} | verdict_record(tester.verdicts([bands])[0])


def _exact_record(ratio: Ratio, pixels: int, alpha: float) -> Record:
    """The paper leaves out one pixel at a time, so its mean log ratio has no honest interval."""
    return ratio_record(ratio, pixels, alpha) | {
        "mutual_information": ratio.mutual_information,
        "mutual_information_low": math.nan,
        "mutual_information_high": math.nan,
    }
