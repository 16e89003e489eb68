"""One stratum's effect sizes and verdicts, as records named like the JSON."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from rsindep.engine.execute import run_tasks
from rsindep.methods.independence.discovery import adjusted_p_values
from rsindep.methods.independence.groups import MAX_SET, strong_groups, unrelated_sets
from rsindep.methods.independence.null_sample import NullSample
from rsindep.methods.independence.ratio import Ratio, binomial_interval, ks_threshold
from rsindep.methods.independence.verdict import Verdict, undecided

Record = dict[str, Any]
Bands = Sequence[int]

NO_RATIO = Ratio(math.nan, math.nan, math.nan, 0)
CIRCULAR = "the classes were made from these bands"
_TASKS = 256


@dataclass(frozen=True)
class Judge:
    """Gives verdicts on sets of bands. `refusals` holds the reasons why a band can have none."""

    sample: NullSample
    alpha: float
    refusals: dict[int, str]

    def verdict(self, bands: Bands, shifts: int | None = None) -> Verdict:
        if reasons := [self.refusals[band] for band in bands if band in self.refusals]:
            return undecided(min(reasons))
        if len(bands) == 2:
            return self.sample.test_pair(bands[0], bands[1], self.alpha, shifts)
        return self.sample.test_joint(bands, self.alpha, shifts)

    def verdicts(self, sets: Sequence[Bands], shifts: int | None = None) -> list[Verdict]:
        size = math.ceil(len(sets) / _TASKS) or 1
        parts = [sets[at : at + size] for at in range(0, len(sets), size)]
        done = run_tasks(partial(_verdicts, shifts=shifts), self, parts, "Testing against the null")
        return [verdict for part in done for verdict in part]

    def adjusted(self, pairs: Sequence[Bands], verdicts: list[Verdict]) -> list[float | None]:
        def retest(which: list[int], shifts: int) -> list[Verdict]:
            return self.verdicts([pairs[at] for at in which], shifts)

        return adjusted_p_values(verdicts, self.alpha, retest)


def _verdicts(judge: Judge, sets: Sequence[Bands], shifts: int | None) -> list[Verdict]:
    return [judge.verdict(bands, shifts) for bands in sets]


def ratio_record(ratio: Ratio, pixels: int, alpha: float) -> Record:
    """The paper's figures and rule."""
    known = not math.isnan(ratio.rho1)
    low, high = binomial_interval(ratio.rho1, pixels, alpha) if known else (math.nan, math.nan)
    threshold = ks_threshold(pixels, alpha) if pixels else math.nan
    return {
        "rho1": ratio.rho1,
        "rho1_low": low,
        "rho1_high": high,
        "rho2": 1 - ratio.rho1,
        "d": abs(2 * ratio.rho1 - 1),
        "ks_threshold": threshold,
        "ks_dependent": 2 * ratio.rho1 - 1 > threshold if known else None,
        "mutual_information": ratio.mutual_information,
        "bandwidth": ratio.bandwidth,
        "isolated": ratio.isolated,
    }


def verdict_record(verdict: Verdict) -> Record:
    return {
        "p_value": math.nan if verdict.p_value is None else verdict.p_value,
        "dependent": verdict.dependent,
        "reason": verdict.reason,
    }


def band_sets(
    names: Sequence[str], pairs: Sequence[Bands], records: list[Record], judge: Judge
) -> Record:
    """The strong groups and the sets with no dependence found, each with its joint verdict."""
    information = np.full((len(names), len(names)), np.nan)
    none_found = np.zeros(information.shape, bool)
    known: dict[tuple[int, ...], Record] = {}
    for (a, b), record in zip(pairs, records, strict=True):
        information[a, b] = information[b, a] = record["mutual_information"]
        none_found[a, b] = none_found[b, a] = record["dependent"] is False
        known[a, b] = {key: record[key] for key in ("p_value", "dependent", "reason")}

    def confirmed(sets: list[list[int]], most: int, shifts: int | None) -> list[Record]:
        ties = (np.nansum(information[np.ix_(own, own)], axis=1) for own in sets)
        tested = [
            tuple(sorted(own[at] for at in np.argsort(-tie)[:most]))
            for own, tie in zip(sets, ties, strict=True)
        ]
        larger = [own for own in tested if len(own) > 2]
        known.update(zip(larger, map(verdict_record, judge.verdicts(larger, shifts)), strict=True))
        return [
            {"bands": [names[at] for at in own], **known[key]}
            for own, key in zip(sets, tested, strict=True)
        ]

    # Dependence among some bands of a group is dependence, and a strong one beats every shift.
    return {
        "groups": confirmed(strong_groups(information, none_found), 3, math.ceil(2 / judge.alpha)),
        "unrelated_sets": confirmed(unrelated_sets(information, none_found), MAX_SET, None),
    }
