"""Sets of bands that are all strongly dependent, or in which no dependence was found."""

import math

import numpy as np

from rsindep.dependence.pair_tests import PairTester
from rsindep.dependence.records import Record, TestedPair, verdict_record
from rsindep.methods.independence.groups import MAX_SET, strong_groups, unrelated_sets

_CLOSEST = 3  # bands of a strong group; dependence among some of them is dependence


def band_sets(tester: PairTester, tested: list[TestedPair]) -> dict[str, list[Record]]:
    """The strong groups and the sets with no dependence found, each with its joint verdict."""
    names, pairs = tester.question.names, tester.question.pairs
    at_least = np.full((len(names), len(names)), np.nan)
    estimates, none_found = at_least.copy(), np.zeros(at_least.shape, bool)
    for (a, b), pair in zip(pairs, tested, strict=True):
        at_least[a, b] = at_least[b, a] = pair.record["mutual_information_low"]
        estimates[a, b] = estimates[b, a] = pair.record["mutual_information"]
        none_found[a, b] = none_found[b, a] = pair.verdict.dependent is False
    verdicts = {tuple(bands): pair.verdict for bands, pair in zip(pairs, tested, strict=True)}

    def confirmed(sets: list[list[int]], most: int, shifts: int | None) -> list[Record]:
        closest = []
        for bands in sets:
            ties = np.nansum(estimates[np.ix_(bands, bands)], axis=1)
            closest.append(tuple(sorted(bands[at] for at in np.argsort(-ties)[:most])))
        larger = [bands for bands in closest if len(bands) > 2]
        verdicts.update(zip(larger, tester.verdicts(larger, shifts), strict=True))
        return [
            {"bands": [names[at] for at in bands], **verdict_record(verdicts[key])}
            for bands, key in zip(sets, closest, strict=True)
        ]

    # A strong dependence beats every shift, so the fewest that can reach alpha will do.
    few_shifts = math.ceil(2 / tester.settings.alpha)
    return {
        "groups": confirmed(strong_groups(at_least, none_found), _CLOSEST, few_shifts),
        "unrelated_sets": confirmed(unrelated_sets(estimates, none_found), MAX_SET, None),
    }
