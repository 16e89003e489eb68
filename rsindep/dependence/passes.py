"""The passes over a scene, in order: the survey, and the count of each pair's table.

On a large scene, levels from nine windows let one pass do both. The count is made again if the
survey then shows that the windows misled.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import dask.array as da
import numpy as np

from rsindep.dependence.ground import Ground, equal_area_row_numbers
from rsindep.dependence.pair_counts import (
    CodedBlock,
    Coding,
    CountPlan,
    Counts,
    PairTables,
    code_block,
    count_batch,
    count_block,
    merged_counts,
)
from rsindep.dependence.question import Pair, Question, Settings
from rsindep.dependence.survey import (
    BandSurvey,
    Stratum,
    SurveyPlan,
    merged_surveys,
    refined,
    survey_block,
)
from rsindep.engine.block import Block
from rsindep.engine.blocks import Blocks, blocks_of
from rsindep.engine.execute import KEEP_BYTES, compute, run_tasks
from rsindep.engine.sampling import STRATA
from rsindep.engine.thinning import Thinning, blocks_in_windows
from rsindep.errors import InputError
from rsindep.methods.density.levels import MAX_LEVELS, ClassLevels, Levels, level_count
from rsindep.scene.scene import Scene

_WINDOWS_ABOVE_PIXELS = 2**23  # below, ten float32 bands fit in memory for a second pass
_LEAST_IN_WINDOWS = 2**13  # values of a band: thirty for each level
_LEVELS_IN_A_CLASS = 128  # makes the tables of many classes a quarter as large


@dataclass(frozen=True)
class Reading:
    """A scene's `blocks`, with the bands of a `question` in use, ready for a test's passes."""

    scene: Scene
    question: Question
    plan: SurveyPlan
    blocks: Blocks

    @classmethod
    def of(
        cls,
        scene: Scene,
        question: Question,
        settings: Settings,
        classes: tuple[da.Array, int] | None = None,
    ) -> "Reading":
        """`classes` is each pixel's class, and their number. A small scene is read now."""
        if settings.spatial:
            rows = equal_area_row_numbers(scene.grid)
        else:  # so that thinning a long table draws its rows at random
            rows = np.random.default_rng(settings.seed).permutation(scene.grid.height)
        ground = Ground(rows, classes[1] if classes else 0, question.given)
        plan = SurveyPlan.of(ground, scene.grid.shape, settings.spatial)
        layers = {STRATA: classes[0]} if classes else {}
        blocks = blocks_of(scene, layers, by_band=True, aligned=2 if plan.corners else 1)
        if not _uses_windows(scene, ground):
            blocks = blocks.kept_if_small(scene.nbytes)
        return cls(scene, question, plan, blocks)

    def survey(self) -> BandSurvey:
        merge = partial(merged_surveys, self.plan.most)
        return self._refined(
            self.blocks.map(survey_block, self.plan).fold(merge, "Sampling pixels")
        )

    def survey_and_count(
        self, pairs: Sequence[Pair], keep_codes: bool = False, merge_combs: bool = True
    ) -> tuple[BandSurvey, PairTables | None]:
        """There are no tables if no pixel is valid. `keep_codes` spares a later read if it can."""
        guessed = self._codings_from_windows(merge_combs)
        if len(guessed) == len(self.question.names):
            plan = CountPlan(self.plan.ground, {0: list(guessed.values())}, pairs)
            survey, tables = self._both_at_once(plan, keep_codes)
        else:
            survey, tables = self.survey(), None
        codings = {
            at: self._codings(stratum, guessed, merge_combs)
            for at, stratum in survey.strata.items()
            if stratum.overlaps.any()
        }
        if not codings:
            return survey, None
        if tables and all(coding is guessed[band] for band, coding in enumerate(codings[0])):
            return survey, tables
        plan = CountPlan(self.plan.ground, codings, pairs)
        coded = self.blocks.map(code_block, plan)
        if self._keeps(plan, keep_codes):
            coded = coded.persist()
        first = count_batch(coded, plan.batches[0], plan.missing + 1, with_moments=True)
        return survey, PairTables(plan, coded, first)

    def _both_at_once(self, plan: CountPlan, keep_codes: bool) -> tuple[BandSurvey, PairTables]:
        both = self.blocks.map(_survey_and_code, self.plan, plan)
        coded = self.blocks.map(code_block, plan)
        if self._keeps(plan, keep_codes):
            both = both.persist()
            coded = both.map(_codes)
        counted = both.map(_count_beside, np.array(plan.batches[0]), plan.missing + 1)
        survey, first = counted.fold(partial(_merged_both, self.plan.most), "Counting pixels")
        return self._refined(survey), PairTables(plan, coded, first)

    def _keeps(self, plan: CountPlan, asked: bool) -> bool:
        fits = self.scene.grid.size * len(self.question.names) <= KEEP_BYTES
        return fits and (asked or len(plan.batches) > 1)

    def _refined(self, survey: BandSurvey) -> BandSurvey:
        """With a stratum for every class, also one without pixels."""
        survey = refined(survey, self.blocks, self.plan, self.question.tested)
        nothing = Stratum.empty(len(self.question.names))
        strata = range(self.plan.ground.classes or 1)
        return BandSurvey({at: survey.strata.get(at, nothing) for at in strata}, survey.tally)

    def _codings_from_windows(self, merge_combs: bool) -> dict[int, Coding]:
        if not _uses_windows(self.scene, self.plan.ground):
            return {}
        pieces = [
            piece
            for blocks, window in blocks_in_windows(self.scene, by_band=True)
            for piece in blocks.map(_values_in_window, window).array.to_delayed().ravel()
        ]
        samples = map(np.concatenate, zip(*compute(pieces, "Sampling pixels"), strict=True))
        enough = {
            at: (x, MAX_LEVELS) for at, x in enumerate(samples) if len(x) >= _LEAST_IN_WINDOWS
        }
        return self._new_codings(enough, merge_combs)

    def _codings(
        self, stratum: Stratum, guessed: dict[int, Coding], merge_combs: bool
    ) -> list[Coding]:
        most = _LEVELS_IN_A_CLASS if self.plan.ground.classes else MAX_LEVELS
        needed = {}
        for band, pixels in enumerate(stratum.overlaps.diagonal().tolist()):
            # Thinning can fall in step with a pattern, which the neighbours then show.
            sample = stratum.values(band)[: 1 if stratum.places(band).stride == 1 else None]
            sample = sample[~np.isnan(sample)]
            if not (band in guessed and len(sample) and guessed[band].levels.suit(sample)):
                needed[band] = sample if len(sample) else np.zeros(1), level_count(pixels, most)
        codings = guessed | self._new_codings(needed, merge_combs)
        return [codings[band] for band in range(len(codings))]

    def _new_codings(
        self, samples: dict[int, tuple[np.ndarray, int]], merge_combs: bool
    ) -> dict[int, Coding]:
        jobs = [(band, *sample) for band, sample in samples.items()]
        found = run_tasks(
            _coding, (self.question, merge_combs), jobs, "Sampling pixels", local=True
        )
        return dict(zip(samples, found, strict=True))


def require_few_classes(name: str, values: np.ndarray) -> None:
    if len(np.unique(values)) >= MAX_LEVELS:
        raise InputError(f"{name} has more than {MAX_LEVELS - 1} values, too many to be classes")


def _uses_windows(scene: Scene, ground: Ground) -> bool:
    """Decided by the grid alone, so that other bands cannot change a band's levels."""
    return scene.grid.size > _WINDOWS_ABOVE_PIXELS and not ground.classes


def _coding(common: tuple[Question, bool], job: tuple[int, np.ndarray, int]) -> Coding:
    (question, merge_combs), (band, sample, count) = common, job
    centre = float(np.partition(sample, len(sample) // 2)[len(sample) // 2])
    if band in question.categorical:
        require_few_classes(question.names[band], sample)
        return Coding(ClassLevels.of(sample), centre)
    return Coding(Levels.of(sample, count, merge_combs), centre)


def _values_in_window(block: Block, window: Thinning) -> list[np.ndarray]:
    lattice = window.within(block)
    bands = zip(block.bands, block.band_validity, strict=True)
    return [band[lattice][valid[lattice]] for band, valid in bands]


def _survey_and_code(
    block: Block, survey: SurveyPlan, count: CountPlan
) -> tuple[BandSurvey, CodedBlock]:
    return survey_block(block, survey), code_block(block, count)


def _count_beside(
    both: tuple[BandSurvey, CodedBlock], jobs: np.ndarray, side: int
) -> tuple[BandSurvey, Counts]:
    return both[0], count_block(both[1], jobs, side, with_moments=True)


def _codes(both: tuple[BandSurvey, CodedBlock]) -> CodedBlock:
    return both[1]


def _merged_both(
    most: int, a: tuple[BandSurvey, Counts], b: tuple[BandSurvey, Counts]
) -> tuple[BandSurvey, Counts]:
    return merged_surveys(most, a[0], b[0]), merged_counts(a[1], b[1])
