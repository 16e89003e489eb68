"""Each pair's dependence octave by octave."""

import math
import operator
from collections.abc import Iterator

import numpy as np

from rsindep.dependence.ground import equal_area_row_numbers
from rsindep.dependence.question import Question, Settings
from rsindep.dependence.records import Tested, correlation_of
from rsindep.dependence.survey import MOST_PIXELS
from rsindep.engine.block import Block
from rsindep.engine.blocks import blocks_of
from rsindep.engine.execute import run_tasks
from rsindep.errors import InputError
from rsindep.methods.independence.octaves import coarse_octaves, fine_octaves, scales_of
from rsindep.methods.independence.pairs import PairSample
from rsindep.notices import logger
from rsindep.phrases import list_names
from rsindep.scene.evaluation import physical
from rsindep.scene.scene import Scene

_Pieces = list[tuple[int, int, np.ndarray]]
"""A block's first row and column of cells, and its (bands, layers, rows, columns) values."""

_FIGURES = (
    "mutual_information",
    "mutual_information_low",
    "mutual_information_high",
    "pearson_r",
    "p_value",
)
_TASKS = 32  # for each octave; each ranks the bands of its own pairs


def add_scales(tested: Tested, scene: Scene, question: Question, settings: Settings) -> None:
    """Give each pair's record its figures at each of `scales_of` the grid. Classes have none."""
    if not scales_of(scene.grid.shape):
        raise InputError(f"{scene.title} is too small to have scales")
    if classes := [question.names[band] for band in sorted(question.categorical)]:
        logger.warning("Categorical, so without scales: %s.", list_names(classes))
    found = []
    parts = np.array_split(np.array(question.pairs), min(_TASKS, len(question.pairs)))
    for scale, images in _octaves(scene):
        images[list(question.categorical)] = np.nan
        done = run_tasks(_figures, (images, settings), parts, f"Testing at a scale of {scale}")
        found.append(np.concatenate(done))
    for pair, figures in zip(tested.pairs, np.stack(found, axis=-1), strict=True):
        pair.record |= {f"scale_{name}": x for name, x in zip(_FIGURES, figures, strict=True)}


def _octaves(scene: Scene) -> Iterator[tuple[int, np.ndarray]]:
    """Each scale, and the bands' (bands, rows, columns) images at that scale."""
    (height, width), cell = scene.grid.shape, 1
    largest = scales_of(scene.grid.shape)[-1]
    while (height // cell) * (width // cell) > MOST_PIXELS and cell < largest:
        cell *= 2
    blocks = blocks_of(scene, by_band=True, aligned=cell).map(_in_cells, cell)
    layers = np.empty((len(scene.names), cell.bit_length(), height // cell, width // cell))
    pieces: _Pieces = blocks.fold(operator.add, "Reading octaves")
    for top, left, piece in pieces:
        layers[..., top : top + piece.shape[2], left : left + piece.shape[3]] = piece
    kept = equal_area_row_numbers(scene.grid) >= 0

    def evenly(images: np.ndarray, step: int) -> np.ndarray:
        """Keep the same share of these rows as of the grid's own."""
        before = np.cumsum(kept)[step - 1 :: step][: images.shape[1]] // step
        return images[:, np.diff(before, prepend=0) > 0]

    for octave in range(layers.shape[1] - 1):
        yield 2**octave, evenly(layers[:, octave], cell)
    for octave, of_bands in enumerate(zip(*map(coarse_octaves, layers[:, -1]), strict=True)):
        step = of_bands[0][0]
        yield cell << octave, evenly(np.array([image for _, image in of_bands]), cell * step)


def _in_cells(block: Block, cell: int) -> _Pieces:
    layers = []
    for at, (band, valid) in enumerate(zip(block.bands, block.band_validity, strict=True)):
        image = physical(band.reshape(1, -1), block.rescalings[[at]]).reshape(band.shape)
        layers.append(fine_octaves(np.where(valid, image, np.nan), cell))
    return [(block.window[0].start // cell, block.window[1].start // cell, np.array(layers))]


def _figures(common: tuple[np.ndarray, Settings], pairs: np.ndarray) -> np.ndarray:
    (images, settings), rows = common, []
    for pair in pairs:
        valid = np.isfinite(images[pair]).all(axis=0)
        values = images[pair][:, valid]
        finding = PairSample(values, valid, settings.seed).finding(0, 1, settings.alpha)
        nats, p_value = finding.information, finding.verdict.p_value
        rows.append(
            [nats.estimate, nats.low, nats.high, correlation_of(values), p_value or math.nan]
        )
    return np.array(rows)
