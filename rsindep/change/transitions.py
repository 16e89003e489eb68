"""The from-to map of two class maps: a class for each pair of classes that occurs."""

import operator
from collections import Counter
from dataclasses import dataclass

import numpy as np

from rsindep.change.matching import match_dates
from rsindep.engine.block import Block, as_image
from rsindep.engine.blocks import account_for, blocks_of
from rsindep.engine.class_maps import ClassMap
from rsindep.engine.maps import BlockMap, MapBlock, Output
from rsindep.errors import InputError
from rsindep.geo.grid import Window
from rsindep.labels.colours import as_hex, as_rgb
from rsindep.labels.joint_legend import CodePair
from rsindep.labels.legend import Legend
from rsindep.labels.rasters import distinct_pairs
from rsindep.limits import MAX_CLASSES, refuse_above
from rsindep.scene.pairs import paired

_LONGEST_CODE = 4  # digits; two such codes side by side still fit in 32 bits
_UNCHANGED_TINT = 0.25  # of a class's colour, on white, so that change stands out
_ORIGIN_TINT = 0.25  # of the earlier class's colour, which tells changes into one class apart


@dataclass(frozen=True)
class Transitions:
    """The from-to map, and for each of its classes the names `before` and `after`."""

    block_map: BlockMap
    legend: Legend
    before: list[str]
    after: list[str]


@dataclass(frozen=True)
class _PairBlock:
    """The pixels of each pair of codes in a block, and each pixel's place among them, or -1."""

    window: Window
    pairs: Counter[CodePair]
    places: np.ndarray
    tally: Counter[str]


def transitions(first: ClassMap, second: ClassMap) -> Transitions:
    """Find the pairs that occur now, in one pass."""
    scene = paired(first.scene, second.scene)
    blocks = blocks_of(scene).map(_pair_block, scene.title).kept_if_small(2 * scene.grid.size)
    found = blocks.map(_contents).fold(operator.add, "Finding the transitions")
    account_for(scene, sum((tally for _, tally in found), Counter()))
    pixels = sum((pairs for pairs, _ in found), Counter[CodePair]())
    joint = match_dates(first, second, pixels)
    classes, ordered = joint.legend, sorted(set(map(joint.indices, pixels)))
    legend = _transition_legend(ordered, classes)
    code_of_step = dict(zip(ordered, legend.codes, strict=True))
    codes = {pair: code_of_step[joint.indices(pair)] for pair in pixels}
    outputs = {"classes": Output(["transition"], legend)}
    before, after = ([classes.names[at] for at in side] for side in zip(*ordered, strict=True))
    block_map = BlockMap(scene, blocks.map(_coded_block, codes, legend), outputs)
    return Transitions(block_map, legend, before, after)


def _transition_legend(steps: list[tuple[int, int]], classes: Legend) -> Legend:
    """For steps between indices of `classes`. The code of a step from class 3 to 5 is 305."""
    refuse_above(MAX_CLASSES, len(steps), "different transitions between these maps")
    numbers = classes.codes
    if min(numbers) < 0 or max(numbers) >= 10**_LONGEST_CODE:
        numbers = tuple(range(1, len(classes) + 1))
    base = 10 ** max(len(str(max(numbers))), 2)
    codes, names, colours = [], [], []
    for a, b in steps:
        codes.append(numbers[a] * base + numbers[b])
        if a == b:
            names.append(f"{classes.names[a]}, unchanged")
            colours.append(_mixed(classes.colours[a], "#ffffff", _UNCHANGED_TINT))
        else:
            names.append(f"{classes.names[a]} to {classes.names[b]}")
            colours.append(_mixed(classes.colours[a], classes.colours[b], _ORIGIN_TINT))
    return Legend(tuple(codes), tuple(names), tuple(colours))


def _mixed(colour: str, other: str, share: float) -> str:
    parts = zip(as_rgb(colour), as_rgb(other), strict=True)
    return as_hex([round(share * a + (1 - share) * b) for a, b in parts])


def _pair_block(block: Block, title: str) -> _PairBlock:
    earlier, later = block.pixels()
    pairs, places = distinct_pairs(earlier, later, title)
    if len(pairs) > MAX_CLASSES:
        raise InputError(f"{title} have more different transitions than the limit of {MAX_CLASSES}")
    pixels = Counter(dict(zip(pairs, np.bincount(places).tolist(), strict=True)))
    image = as_image(places.astype(np.int16)[None], block.valid, -1)
    return _PairBlock(block.window, pixels, image, block.tally)


def _contents(block: _PairBlock) -> list[tuple[Counter[CodePair], Counter[str]]]:
    return [(block.pairs, block.tally)]


def _coded_block(block: _PairBlock, codes: dict[CodePair, int], legend: Legend) -> MapBlock:
    table = np.array([*(codes[pair] for pair in block.pairs), legend.nodata], legend.dtype)
    return MapBlock(block.window, {"classes": table[block.places]}, block.tally)
