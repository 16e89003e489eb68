"""The test of one scene's pairs, as a whole or within each class."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from rsindep.dependence.band_sets import band_sets
from rsindep.dependence.pair_counts import Job, PairTables
from rsindep.dependence.pair_tests import PairTester
from rsindep.dependence.passes import Reading, require_few_classes
from rsindep.dependence.question import Question, Settings
from rsindep.dependence.records import (
    NO_RATIO,
    Record,
    Tested,
    ratio_of_table,
    ratio_record,
    verdict_record,
)
from rsindep.dependence.survey import Stratum, Survey
from rsindep.engine.execute import run_tasks, step_of
from rsindep.methods.independence.information import ScoreMoments, score_moments
from rsindep.methods.independence.ratio import Ratio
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


@dataclass(frozen=True)
class SceneTest:
    """Each stratum's results, the means to test its pairs again, and the pass's tally."""

    results: dict[int, Tested]
    testers: dict[int, PairTester]
    tally: Counter[str]

    def has_pixels(self, stratum: int) -> bool:
        return bool(self.testers[stratum].stratum.overlaps.any())


def examine_scene(
    scene: Scene, question: Question, settings: Settings, classes: "Classes | None", share: float
) -> SceneTest:
    """`share` is this scene's part of the room for pictures, among the dates of a cube."""
    layer = (classes.layer, len(classes.names)) if classes else None
    reading = Reading.of(scene, question, settings, layer)
    if question.given:
        survey, tables = reading.survey(), None
    else:
        survey, tables = reading.survey_and_count(question.pairs)
    nothing = Stratum.empty(len(question.names))
    strata = {
        at: survey.strata.get(at, nothing) for at in range(len(classes.names) if classes else 1)
    }
    survey = Survey(strata, survey.tally)
    withheld = classes.withheld(scene, question, survey) if classes else {0: {}}
    from_tables = _from_tables(tables, survey, question, settings) if tables else {}
    rescalings = Recipe.of(scene).rescalings
    results, testers = {}, {}
    for at, stratum in strata.items():
        _check_bands(stratum, question, f" in {classes.names[at]}" if classes else "")
        tester = PairTester(stratum, question, settings, rescalings, withheld[at])
        counted = {(a, b): from_tables.get((at, a, b)) for a, b in question.pairs}
        moments = {pair: x.moments for pair, x in counted.items() if x and x.moments}
        tested = tester.tested_pairs(question.pairs, moments, share / len(strata))
        all_bands = {"bands": question.names[: question.tested], "pixels": stratum.complete}
        results[at] = Tested(tested, {"all_bands": [all_bands]})
        if not question.given:
            correlations = _correlations(tables, at, question, rescalings)
            for pair, (bands, x) in zip(tested, counted.items(), strict=True):
                ratio, pixels = (x.ratio, x.pixels) if x else (NO_RATIO, 0)
                pair.record |= ratio_record(ratio, pixels, settings.alpha)
                pair.record["pearson_r"] = correlations[bands]
            results[at].sets |= band_sets(tester, tested)
        testers[at] = tester.without_samples()
    if settings.exact:
        _use_exact_ratios(reading, survey, settings, results)
    if settings.joint:
        _add_joint_tests(reading, survey, testers, results)
    return SceneTest(results, testers, survey.tally)


def _check_bands(stratum: Stratum, question: Question, where: str) -> None:
    for band in question.categorical:
        require_few_classes(question.names[band], stratum.values(band)[0])
    if constant := [question.names[band] for band in _constant_bands(stratum, question)]:
        logger.warning("Constant%s, so without a verdict: %s.", where, list_names(constant))


def _constant_bands(stratum: Stratum, question: Question) -> list[int]:
    samples = (stratum.values(band)[0] for band in range(question.tested))
    return [band for band, values in enumerate(samples) if len(values) and not np.ptp(values)]


def _from_tables(
    tables: PairTables, survey: Survey, question: Question, settings: Settings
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
    settings: Settings, work: list[tuple[np.ndarray, tuple[bool, bool], bool]]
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
    reading: Reading, survey: Survey, settings: Settings, results: dict[int, Tested]
) -> None:
    from rsindep.dependence.exact_ratios import exact_ratios
    from rsindep.methods.independence.exact import MAX_EXACT_PIXELS

    found = exact_ratios(reading, survey, reading.question.pairs, settings, MAX_EXACT_PIXELS)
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


def _add_joint_tests(
    reading: Reading, survey: Survey, testers: dict[int, PairTester], results: dict[int, Tested]
) -> None:
    from rsindep.dependence.exact_ratios import exact_ratios

    question, every = reading.question, tuple(range(reading.question.tested))
    for at, tester in testers.items():
        constant = _constant_bands(tester.stratum, question)
        bands = tuple(band for band in every if band not in constant)
        bands = bands if len(bands) > 1 else every
        ratio, used = NO_RATIO, 0
        if question.categorical.isdisjoint(bands):
            alone = Survey({at: tester.stratum}, survey.tally)
            [(ratio, used)] = exact_ratios(reading, alone, [bands], tester.settings, _JOINT_PIXELS)[
                at
            ]
        joint = {"bands": [question.names[band] for band in bands], "pixels_used": used}
        joint |= _exact_record(ratio, used, tester.settings.alpha)
        joint["pearson_r"] = None
        joint |= verdict_record(tester.without_samples().verdicts([bands])[0])
        results[at].sets["joint"] = [joint]


def _exact_record(ratio: Ratio, pixels: int, alpha: float) -> Record:
    """The paper leaves out one pixel at a time, so its mean log ratio has no honest interval."""
    return ratio_record(ratio, pixels, alpha) | {
        "mutual_information": ratio.mutual_information,
        "mutual_information_low": math.nan,
        "mutual_information_high": math.nan,
    }
