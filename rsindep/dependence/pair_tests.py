"""Verdicts and mutual information for the pairs of one stratum, from its thinned bands."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import combinations
from threading import Lock
from typing import TypeVar

import numpy as np

from rsindep.dependence.question import Pair, Question, Settings
from rsindep.dependence.records import TestedPair, information_record, record_of_values
from rsindep.dependence.survey import Stratum
from rsindep.engine.execute import run_tasks
from rsindep.methods.independence.given import GivenSample
from rsindep.methods.independence.information import NO_INFORMATION, ScoreMoments
from rsindep.methods.independence.pairs import Finding, PairSample
from rsindep.methods.independence.verdict import DETERMINED, Verdict, undecided
from rsindep.scene.evaluation import physical

Bands = tuple[int, ...]
Work = TypeVar("Work")
Outcome = TypeVar("Outcome")

_TASKS = 256  # enough to share out evenly, and few enough that their overhead is small
_KEPT_SAMPLES = 2  # each holds every band's spectrum, or a regression's terms
_SHOWN_PIXELS = 20_000  # make a smooth picture
_LEAST_SHOWN = 400  # still show a shape
_SHOWN_VALUES = 2**20  # in all: 8 MB in each result

_building = Lock()


@dataclass(frozen=True)
class _HeldSample:
    """`sample` holds these `bands`, in this order. `shown` numbers the pixels for pictures."""

    sample: PairSample | GivenSample
    bands: Bands
    shown: np.ndarray


@dataclass(frozen=True)
class PairTester:
    """Tests any bands of a stratum, from any number of threads.

    `rescalings` lead from stored to physical values. `withheld` holds the reason why a pair, and
    any set that includes it, can have no verdict.
    """

    stratum: Stratum
    question: Question
    settings: Settings
    rescalings: np.ndarray
    withheld: Mapping[Pair, str] = field(default_factory=dict)

    def tested_pairs(
        self, pairs: Sequence[Pair], moments: Mapping[Pair, ScoreMoments], parts: int = 1
    ) -> list[TestedPair]:
        """`moments` are of all the pixels, where known. `parts` share the pictures' room."""
        keys = [self._key(pair) for pair in pairs]
        in_samples = {(key, band) for key, pair in zip(keys, pairs, strict=True) for band in pair}
        series = 2 * len(pairs) if self.question.given else len(in_samples)
        shown = int(np.clip(_SHOWN_VALUES // (parts * series), _LEAST_SHOWN, _SHOWN_PIXELS))
        jobs = [(pair, moments.get(pair)) for pair in pairs]
        tested = self._in_tasks(partial(_tested_pairs, shown), jobs, keys)
        if self.question.given:
            return tested
        # Plain values are taken here, and once for each band, so that they need not travel.
        values: dict[Hashable, np.ndarray] = {}
        for key, pair, result in zip(keys, pairs, tested, strict=True):
            for band in (band for band in pair if (key, band) not in values):
                found = self._sample(pair)
                of_band = found.sample.values[found.bands.index(band)]
                values[key, band] = of_band[found.shown[:shown]]
            result.shown = [values[key, band] for band in pair]
        return tested

    def verdicts(self, sets: Sequence[Bands], shifts: int | None = None) -> list[Verdict]:
        return self._in_tasks(partial(_verdicts, shifts), sets, [self._key(x) for x in sets])

    def verdict(self, bands: Bands, shifts: int | None) -> Verdict:
        if pair := next((x for x in combinations(bands, 2) if x in self.withheld), None):
            return undecided(self.withheld[pair])
        found, alpha = self._sample(bands), self.settings.alpha
        numbers = [found.bands.index(band) for band in bands]
        if len(bands) == 2:
            return found.sample.test_pair(numbers[0], numbers[1], alpha, shifts)
        assert isinstance(found.sample, PairSample)
        return found.sample.test_joint(numbers, alpha, shifts)

    def tested_pair(self, pair: Pair, moments: ScoreMoments | None, shown: int = 0) -> TestedPair:
        """With given bands there is no full pass, so all the figures come from here."""
        found, alpha = self._sample(pair), self.settings.alpha
        sample, (a, b) = found.sample, map(found.bands.index, pair)
        pixels = int(self.stratum.overlaps[pair])
        if self.withheld.get(pair) == DETERMINED:
            finding = Finding(undecided(DETERMINED), NO_INFORMATION, np.zeros((2, sample.pixels)))
        elif isinstance(sample, GivenSample):
            finding = sample.finding(a, b, alpha)
        else:
            finding = sample.finding(a, b, alpha, moments if sample.pixels < pixels else None)
        verdict = undecided(self.withheld[pair]) if pair in self.withheld else finding.verdict
        names = self.question.names[pair[0]], self.question.names[pair[1]]
        record = {"pixels": pixels, **information_record(finding.information)}
        if not self.question.given:
            return TestedPair(names, record, verdict)
        values, are_residuals = finding.residuals, finding.residuals is not None
        if values is None:
            values = np.array([sample.values[a], sample.values[b]])
        record |= record_of_values(values, self.question.kinds(pair), are_residuals, self.settings)
        return TestedPair(names, record, verdict, list(values[:, found.shown[:shown]]))

    def _in_tasks(
        self,
        function: Callable[["PairTester", list[Work]], list[Outcome]],
        jobs: Sequence[Work],
        keys: Sequence[Hashable],
    ) -> list[Outcome]:
        """Jobs on the same pixels are run together, so that each sample is made once."""
        by_sample = defaultdict(list)
        for at, key in enumerate(keys):
            by_sample[key].append(at)
        order = [at for together in by_sample.values() for at in together]
        size = math.ceil(len(order) / _TASKS) or 1
        parts = [
            [jobs[at] for at in order[start : start + size]] for start in range(0, len(order), size)
        ]
        finished = run_tasks(function, self, parts, "Testing against the null")
        done = [outcome for part in finished for outcome in part]
        return [done[at] for at in np.argsort(order).astype(int)]

    def _key(self, bands: Bands) -> Hashable:
        """Equal for sets of bands that are tested on the same pixels, given the same bands."""
        given = self.question.given_for(bands)
        if (*bands, *given) in self.stratum.finer:
            return bands, given
        return frozenset(self._place_keys[band] for band in (*bands, *given)), given

    def _sample(self, bands: Bands) -> _HeldSample:
        key = self._key(bands)
        with _building:
            found = self._samples.pop(key, None) or self._new_sample(bands)
            self._samples[key] = found
            if len(self._samples) > _KEPT_SAMPLES:
                del self._samples[next(iter(self._samples))]
        return found

    def _new_sample(self, bands: Bands) -> _HeldSample:
        given, seed = self.question.given_for(bands), self.settings.seed
        held = (*bands, *given)
        if held not in self.stratum.finer:  # any band with the same pixels can share the sample
            keys = {self._place_keys[band] for band in held}
            held = tuple(band for band, key in enumerate(self._place_keys) if key in keys)
        places, corners = self.stratum.common(held)
        values = [
            physical(x[:1], self.rescalings[[band]])[0]
            for band, x in zip(held, corners, strict=True)
        ]
        valid = places.mask() if self.settings.spatial else None
        categorical = [at for at, band in enumerate(held) if band in self.question.categorical]
        shown = np.random.default_rng(seed).permutation(len(places))
        if given:
            numbers = [held.index(band) for band in given]
            return _HeldSample(GivenSample(values, valid, numbers, seed, categorical), held, shown)
        squares = corners if places.stride > 1 and self.settings.spatial else None
        return _HeldSample(PairSample(values, valid, seed, categorical, squares), held, shown)

    @cached_property
    def _place_keys(self) -> list[bytes]:
        return [self.stratum.places(band).key for band in range(len(self.question.names))]

    @cached_property
    def _samples(self) -> dict[Hashable, _HeldSample]:
        return {}


def _tested_pairs(
    shown: int, tester: PairTester, jobs: list[tuple[Pair, ScoreMoments | None]]
) -> list[TestedPair]:
    return [tester.tested_pair(pair, moments, shown) for pair, moments in jobs]


def _verdicts(shifts: int | None, tester: PairTester, sets: list[Bands]) -> list[Verdict]:
    return [tester.verdict(bands, shifts) for bands in sets]
