"""A pair's figures as a record, named as in the Dataset, the JSON and the CSV."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rsindep.dependence.question import Settings
from rsindep.methods.density.lattice import Categorical, margins
from rsindep.methods.density.levels import ClassLevels, Levels, level_count
from rsindep.methods.independence.information import Information
from rsindep.methods.independence.lattice import lattice_ratio
from rsindep.methods.independence.ranks import tied_scores
from rsindep.methods.independence.ratio import Ratio, binomial_interval, ks_threshold
from rsindep.methods.independence.verdict import Verdict

Record = dict[str, Any]

SET_KINDS = "all_bands", "groups", "unrelated_sets", "joint"
NO_RATIO = Ratio(math.nan, math.nan, math.nan, 0)


@dataclass
class TestedPair:
    """`shown` holds some of the two bands' values at the same pixels, for pictures."""

    names: tuple[str, str]
    record: Record
    verdict: Verdict
    shown: Sequence[np.ndarray] = ()


@dataclass
class Tested:
    """The pairs of one scene or class, and records of whole `sets` of bands, by `SET_KINDS`."""

    pairs: list[TestedPair]
    sets: dict[str, list[Record]] = field(default_factory=dict)


def information_record(information: Information) -> Record:
    return {
        "mutual_information": information.estimate,
        "mutual_information_low": information.low,
        "mutual_information_high": information.high,
        "beyond_correlation": information.beyond_correlation,
    }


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
        "bandwidth": ratio.bandwidth,
        "isolated": ratio.isolated,
    }


def verdict_record(verdict: Verdict) -> Record:
    return {
        "p_value": math.nan if verdict.p_value is None else verdict.p_value,
        "dependent": verdict.dependent,
        "reason": verdict.reason,
    }


def ratio_of_table(table: np.ndarray, bandwidth: float | None, kinds: Categorical) -> Ratio:
    varies = min(map(np.count_nonzero, margins(table))) > 1
    return lattice_ratio(table, bandwidth, kinds)[0] if varies else NO_RATIO


def record_of_values(
    values: np.ndarray, kinds: Categorical, are_residuals: bool, settings: Settings
) -> Record:
    """The paper's figures and the correlation, of (2, n) values that are at hand.

    Residuals are places in a distribution, so it is their normal scores that are correlated.
    """
    ratio, of_classes = NO_RATIO, (False, False) if are_residuals else kinds
    if values.size:
        a, b = (
            (ClassLevels.of(x) if is_classes else Levels.of(x, level_count(len(x)))).code(x)
            for x, is_classes in zip(values, of_classes, strict=True)
        )
        table = np.zeros((int(a.max()) + 1, int(b.max()) + 1), np.uint32)
        np.add.at(table, (a, b), 1)
        ratio = ratio_of_table(table, settings.bandwidth, of_classes)
    correlation = math.nan if any(kinds) else correlation_of(values, are_residuals)
    return ratio_record(ratio, values.shape[1], settings.alpha) | {"pearson_r": correlation}


def correlation_of(values: np.ndarray, of_scores: bool = False) -> float:
    """Of (2, n) values, or of their normal scores."""
    if not values.size or not np.ptp(values, axis=1).all():
        return math.nan
    return float(np.corrcoef([tied_scores(x) for x in values] if of_scores else values)[0, 1])
