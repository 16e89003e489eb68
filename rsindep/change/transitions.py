"""The from-to map of two class maps: a class for each pair of classes that occurs."""

import operator
from collections import Counter
from dataclasses import dataclass

import numpy as np

from rsindep.engine.block import Block, as_image
from rsindep.engine.blocks import account_for, blocks_of
from rsindep.engine.class_maps import ClassMap
from rsindep.engine.maps import BlockMap, MapBlock, Output
from rsindep.errors import InputError
from rsindep.geo.grid import Window
from rsindep.labels.colours import as_hex, as_rgb
from rsindep.labels.confusion import check_codes_agree
from rsindep.labels.legend import Legend, name_key
from rsindep.labels.rasters import distinct_codes
from rsindep.limits import MAX_CLASSES, refuse_above
from rsindep.notices import logger
from rsindep.phrases import list_names
from rsindep.scene.pairs import paired

_LONGEST_CODE = 4  # digits; two such codes side by side still fit in 32 bits
_UNCHANGED_TINT = 0.25  # of a class's colour, on white, so that change stands out
_ORIGIN_TINT = 0.25  # of the earlier class's colour, which tells changes into one class apart

Pair = tuple[int, int]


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
    pairs: Counter[Pair]
    places: np.ndarray
    tally: Counter[str]


def transitions(first: ClassMap, second: ClassMap) -> Transitions:
    """Find the pairs that occur now, in one pass."""
    scene = paired(first.scene, second.scene)
    blocks = blocks_of(scene).map(_pair_block, scene.title).kept_if_small(2 * scene.grid.size)
    found = blocks.map(_contents).fold(operator.add, "Finding the transitions")
    account_for(scene, sum((tally for _, tally in found), Counter()))
    pixels = sum((pairs for pairs, _ in found), Counter[Pair]())
    pairs = sorted(pixels)
    earlier, later = (
        side.legend_for(codes)
        for side, codes in zip((first, second), zip(*pairs, strict=True), strict=True)
    )
    # A named class may occur only in the map that has bare codes.
    named = (second.known if later.has_names else first.known) or earlier
    classes, of_earlier, of_later = _one_legend(earlier, later, named)
    steps = [(of_earlier[a], of_later[b]) for a, b in pairs]
    if earlier.has_names != later.has_names:
        confusion = np.zeros((len(classes), len(classes)), np.int64)
        confusion[tuple(np.transpose(steps))] = [pixels[pair] for pair in pairs]
        check_codes_agree(confusion, classes, first.scene.title, second.scene.title)
    ordered = sorted(set(steps))
    legend = _transition_legend(ordered, classes)
    code_of_step = dict(zip(ordered, legend.codes, strict=True))
    codes = {pair: code_of_step[step] for pair, step in zip(pairs, steps, strict=True)}
    outputs = {"classes": Output(["transition"], legend)}
    before, after = ([classes.names[at] for at in side] for side in zip(*ordered, strict=True))
    block_map = BlockMap(scene, blocks.map(_coded_block, codes, legend), outputs)
    return Transitions(block_map, legend, before, after)


def _one_legend(
    earlier: Legend, later: Legend, named: Legend
) -> tuple[Legend, dict[int, int], dict[int, int]]:
    """The classes of both maps, and for each map the index there of each of its codes.

    Classes match by name where both maps have names, and otherwise by code, as in `named`.
    """
    if not (earlier.has_names and later.has_names):
        classes = Legend.from_codes(earlier.codes + later.codes, named)
        index = {code: at for at, code in enumerate(classes.codes)}
        return classes, index, index
    shared = set(map(name_key, earlier.names)) & set(map(name_key, later.names))
    if not shared:
        logger.warning(
            "The maps have no class name in common (%s; %s), so every pixel has changed.",
            *(list_names(earlier.names, 4), list_names(later.names, 4)),
        )
    codes, names, colours = list(earlier.codes), list(earlier.names), list(earlier.colours)
    for code, name, colour in zip(later.codes, later.names, later.colours, strict=True):
        if name_key(name) not in shared:
            codes.append(max(codes) + 1 if code in codes else code)
            names.append(name)
            colours.append(colour)
    classes = Legend(tuple(codes), tuple(names), tuple(colours))
    index_of_name = {name_key(name): at for at, name in enumerate(names)}
    of_earlier, of_later = (
        {code: index_of_name[name_key(name)] for code, name in zip(x.codes, x.names, strict=True)}
        for x in (earlier, later)
    )
    return classes, of_earlier, of_later


def _transition_legend(steps: list[Pair], classes: Legend) -> Legend:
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
    (earlier, from_place), (later, to_place) = (distinct_codes(x, title) for x in block.pixels())
    joint = from_place * len(later) + to_place
    counts = np.bincount(joint)
    occurs = counts > 0
    if occurs.sum() > MAX_CLASSES:
        raise InputError(f"{title} have more different transitions than the limit of {MAX_CLASSES}")
    pairs = [(earlier[at // len(later)], later[at % len(later)]) for at in np.flatnonzero(occurs)]
    places = (np.cumsum(occurs) - 1).astype(np.int16)[joint]
    pixels = Counter(dict(zip(pairs, counts[occurs].tolist(), strict=True)))
    return _PairBlock(block.window, pixels, as_image(places[None], block.valid, -1), block.tally)


def _contents(block: _PairBlock) -> list[tuple[Counter[Pair], Counter[str]]]:
    return [(block.pairs, block.tally)]


def _coded_block(block: _PairBlock, codes: dict[Pair, int], legend: Legend) -> MapBlock:
    table = np.array([*(codes[pair] for pair in block.pairs), legend.nodata], legend.dtype)
    return MapBlock(block.window, {"classes": table[block.places]}, block.tally)
