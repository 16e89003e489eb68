"""Expert rules on quantities: each target's intervals as classes, pooled as classes are."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rsindep.engine.block import Block
from rsindep.engine.blocks import Blocks
from rsindep.errors import InputError
from rsindep.geo.grid import Grid
from rsindep.labels.fields import find_field
from rsindep.limits import MAX_CLASSES, refuse_above
from rsindep.methods.pooling.intervals import Quantity
from rsindep.methods.pooling.statements import Statement
from rsindep.phrases import list_names
from rsindep.rules.classes import read_sample, require_whole
from rsindep.rules.fields import blaming, shown
from rsindep.rules.priors import CellPriors, RuleRecord, pooled_priors
from rsindep.rules.ranges import Regions
from rsindep.rules.reading import Rule, Rules, Sample

_VALUES_AT_ONCE = 2**16  # of classes times pixels; the intermediate arrays then stay in the cache
_SILENT = Statement([[0]], [0.5], confidence=0)


@dataclass(frozen=True, eq=False)
class IntervalPriors:
    """The rules' factors for the classes between the `cuts` of the target in this `row`."""

    row: int
    quantity: Quantity
    cuts: np.ndarray
    priors: CellPriors

    def apply(self, predictions: np.ndarray, block: Block) -> None:
        """Change a block's (targets, rows, cols) predictions in place."""
        cells, factors = self.priors.cells(block), self.priors.factors
        ruled = np.flatnonzero((factors != 1).any(axis=0)[cells])
        image, step = predictions[self.row], max(_VALUES_AT_ONCE // len(factors), 1)
        values = image[block.valid]
        for start in range(0, len(ruled), step):
            part = ruled[start : start + step]
            values[part] = self.quantity.reweighed(values[part], self.cuts, factors[:, cells[part]])
        image[block.valid] = values


def interval_priors(
    rules: Rules,
    regions: Regions,
    blocks: Blocks,
    grid: Grid,
    targets: Sequence[str],
    observed: np.ndarray,
    predicted: np.ndarray,
) -> tuple[list[IntervalPriors], list[RuleRecord]]:
    """Weigh the rules, in a pass for each target that has any, and give a record of each rule.

    `observed` and `predicted` are the model's (samples, targets), the latter held out.
    """
    row_of_rule = [_target_of(rule, targets) for rule in rules.rules]
    if rules.sample and len(set(row_of_rule)) > 1:
        raise InputError(f"{rules.sample.place}: a sample goes with rules on one target")
    weighed, records = [], dict[int, RuleRecord]()
    for row in sorted(set(row_of_rule)):
        quantity = _quantity(targets[row], observed[:, row], predicted[:, row])
        of_target = [at for at, its_row in enumerate(row_of_rule) if its_row == row]
        # Without confidence a rule must not even cut the range, unless it brings a sample in.
        heard = [at for at in of_target if rules.rules[at].confidence or rules.sample]
        ends = {end for at in heard for x in rules.rules[at].sets for end in x.interval or ()}
        cuts = np.array(sorted(filter(np.isfinite, ends)) or [quantity.mean])
        refuse_above(MAX_CLASSES, len(cuts) + 1, f"intervals of {targets[row]} in the rules")
        statements = [
            _statement(rule, cuts) if at in heard else _SILENT
            for at, rule in enumerate(rules.rules)
        ]
        points = _sample_points(rules.sample, grid, cuts, targets[row])
        priors, found = pooled_priors(
            rules, statements, points, regions, blocks, quantity.prior(cuts)
        )
        weighed.append(IntervalPriors(row, quantity, cuts, priors))
        records |= {at: found[at] for at in of_target}
    return weighed, [records[at] for at in range(len(rules.rules))]


def _target_of(rule: Rule, targets: Sequence[str]) -> int:
    place = rule.sets[0].place
    if rule.sets[0].interval is None:
        raise InputError(f"{place}, key 'classes': a rule on a quantity has an interval instead")
    if rule.target is None and len(targets) == 1:
        return 0
    if (name := find_field(rule.target or "", targets)) is None:
        found = "it is missing" if rule.target is None else f"there is no {shown(rule.target)}"
        raise InputError(f"{place}, key 'target': {found}; the model maps {list_names(targets)}")
    return targets.index(name)


def _quantity(name: str, observed: np.ndarray, predicted: np.ndarray) -> Quantity:
    errors = (predicted - observed)[np.isfinite(predicted)]
    if not len(errors) or not np.ptp(observed):
        raise InputError(
            f"rules are weighed against the model's held-out error, which {name} lacks; "
            "it takes samples with different values, in several places"
        )
    error = float(np.sqrt(np.mean(errors**2)))
    return Quantity(observed.mean(), observed.std(), error, is_amount=observed.min() >= 0)


def _statement(rule: Rule, cuts: np.ndarray) -> Statement:
    """Class k lies between cuts k - 1 and k."""
    ends = np.r_[-np.inf, cuts, np.inf]
    sets = [range(*np.searchsorted(ends, x.interval or ())) for x in rule.sets]
    if sum(map(len, sets)) == len(cuts) + 1:
        require_whole(rule, "every value")
    return Statement(sets, [x.probability for x in rule.sets], rule.confidence)


def _sample_points(sample: Sample | None, grid: Grid, cuts: np.ndarray, target: str) -> np.ndarray:
    """The row, column and class of each point, as (3, n)."""
    if sample is None:
        return np.zeros((3, 0), np.intp)
    with blaming(sample.place):
        labels, places = read_sample(replace(sample, field=sample.field or target), grid, True)
    return np.vstack([places, np.searchsorted(cuts, labels.targets[:, 0], "right")])
