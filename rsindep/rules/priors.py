"""Expert rules as a class prior for each pixel.

One pass counts the pixels of each cell, which is a set of rules that hold together. The rules are
pooled once for the whole scene, so chunks cannot matter, and a second pass looks the cells up.
"""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from rsindep.engine.block import Block
from rsindep.engine.blocks import Blocks
from rsindep.engine.execute import run_tasks
from rsindep.errors import InputError
from rsindep.geo.grid import Grid
from rsindep.labels.legend import Legend
from rsindep.methods.pooling.statements import Statement, pool_statements, weights_alone
from rsindep.notices import logger
from rsindep.numerics.jit import compiled
from rsindep.phrases import list_names
from rsindep.rules.classes import sample_points, statement_of
from rsindep.rules.ranges import Regions
from rsindep.rules.reading import Rules
from rsindep.rules.signatures import (
    MAX_CELLS,
    CellSizes,
    CellTable,
    all_rules,
    as_flags,
    count_cells,
)

RuleRecord = dict[str, Any]

_STRIP = 512  # pixels whose posteriors stay in the first-level cache


@dataclass(frozen=True, eq=False)
class CellPriors:
    """`factors` is (classes, cells): the rules' prior over the model's. Cell 0 has no rule."""

    regions: Regions
    table: CellTable
    factors: np.ndarray

    def cells(self, block: Block) -> np.ndarray:
        """The cell of each valid pixel, in a block with the rules' layers."""
        valid, parts = block.valid.ravel(), [np.zeros(0, np.int32)]
        for part, signatures in self.regions.signatures(block):
            if (cells := self.table.find(signatures, valid[part])) is None:
                raise InputError("the scene or a raster of the rules changed while it was in use")
            parts.append(cells)
        return np.concatenate(parts)

    def apply(self, posteriors: np.ndarray, cells: np.ndarray) -> None:
        """Change (classes, n) posteriors in place. Pixels with no rule keep every bit."""
        if posteriors.shape != (len(self.factors), len(cells)):
            raise ValueError(f"posteriors of shape {posteriors.shape} for {len(cells)} cells")
        _reweigh(posteriors, self.factors, cells)


@dataclass(frozen=True)
class _CellCounts:
    """Besides the areas, the signature and the class of each sample point on a valid pixel."""

    areas: CellSizes
    point_signatures: np.ndarray
    point_classes: np.ndarray

    def merge(self, other: "_CellCounts") -> "_CellCounts":
        return _CellCounts(
            self.areas + other.areas,
            np.hstack([self.point_signatures, other.point_signatures]),
            np.concatenate([self.point_classes, other.point_classes]),
        )


def expert_priors(
    rules: Rules, regions: Regions, blocks: Blocks, grid: Grid, legend: Legend, priors: np.ndarray
) -> tuple[CellPriors, list[RuleRecord]]:
    """`pooled_priors` for a classifier, whose `priors` are in the order of `legend`."""
    statements = [statement_of(rule, legend) for rule in rules.rules]
    points = sample_points(rules.sample, grid, legend)
    return pooled_priors(rules, statements, points, regions, blocks, priors)


def pooled_priors(
    rules: Rules,
    statements: Sequence[Statement],
    points: np.ndarray,
    regions: Regions,
    blocks: Blocks,
    priors: np.ndarray,
) -> tuple[CellPriors, list[RuleRecord]]:
    """Weigh the rules against each other and their sample, in one eager pass over the blocks.

    `points` holds the sample's rows, columns and classes. Also returns a JSON record for each
    rule. Its `weight` counts like that many sample points in each cell of the rule, and
    `weight_kept` is its share, at most 1, of the weight that the rule would have alone.
    """
    parts = blocks.map(_count_cells, regions, points)
    counts = parts.fold(_CellCounts.merge, "Finding where the rules hold")

    cells = counts.areas.in_order()
    table = CellTable(*cells.signatures.shape)
    table.add(cells.signatures)
    covers = as_flags(cells.signatures, len(statements))
    observed = table.add(counts.point_signatures), counts.point_classes
    on_threads = partial(run_tasks, operator.call, label="Weighing the rules", local=True)
    pooled = pool_statements(statements, covers, cells.pixels, priors, observed, on_threads)
    factors = np.array(pooled.factors.T, np.float32, order="C")
    factors[:, 0] = 1

    alone = weights_alone(statements, priors)
    kept = np.divide(pooled.weights, alone, out=np.zeros_like(alone), where=alone > 0)
    records: list[RuleRecord] = [
        {
            "name": rule.name,
            "confidence": rule.confidence,
            "pixels": int(cells.pixels[covers[:, i]].sum()),
            "weight": float(pooled.weights[i]),
            "weight_kept": min(round(float(kept[i]), 6), 1.0),
        }
        for i, rule in enumerate(rules.rules)
    ]
    if idle := [record["name"] for record in records if not record["pixels"]]:
        logger.warning("No valid pixel meets the conditions of: %s.", list_names(idle))
    return CellPriors(regions, table, factors), records


def _count_cells(block: Block, regions: Regions, points: np.ndarray) -> _CellCounts:
    block = block.trimmed()
    (rows, cols), valid = block.window, block.valid.ravel()
    y, x, classes = points - np.array([[rows.start], [cols.start], [0]])
    height, width = block.valid.shape
    here = (y >= 0) & (y < height) & (x >= 0) & (x < width)
    here[here] = block.valid[y[here], x[here]]
    places = y[here] * width + x[here]
    at_points = all_rules(regions.n_rules, len(places))

    capacity = min(valid.size, 2**regions.n_rules, MAX_CELLS)
    table, pixels = CellTable(len(at_points), capacity), np.zeros(capacity, np.int64)
    for part, signatures in regions.signatures(block):
        count_cells(table.add(signatures, valid[part]), pixels)
        within = (places >= part.start) & (places < part.stop)
        at_points[:, within] = signatures[:, places[within] - part.start]
    areas = CellSizes(table.signatures, pixels[: table.size].copy())
    return _CellCounts(areas, at_points, classes[here])


@compiled
def _reweigh(posteriors: np.ndarray, factors: np.ndarray, cells: np.ndarray) -> None:
    totals = np.empty(_STRIP, np.float32)
    for start in range(0, len(cells), _STRIP):
        strip = cells[start : start + _STRIP]
        totals[:] = 0
        for k in range(len(posteriors)):
            row, of_class = posteriors[k][start : start + _STRIP], factors[k]
            for i in range(len(strip)):
                row[i] *= of_class[np.uint32(strip[i])]
                totals[i] += row[i]
        for i in range(len(strip)):
            totals[i] = np.float32(1) / totals[i] if strip[i] else np.float32(1)
        for k in range(len(posteriors)):
            row = posteriors[k][start : start + _STRIP]
            for i in range(len(strip)):
                row[i] *= totals[i]
