"""Classifying one block: posteriors, expert priors, smoothing, the decision and rejects."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from rsindep.engine.block import Block
from rsindep.engine.maps import MapBlock
from rsindep.engine.strips import Strip, strips_of
from rsindep.labels.legend import Legend
from rsindep.learning.predictors import Classifier
from rsindep.methods.spatial.smoothing import Smoothing
from rsindep.numerics.smoothing import inner_part

if TYPE_CHECKING:
    from rsindep.rules.priors import CellPriors

UNLIKE_SHARE = 0.01
"""A pixel is unlike any class if only this share of the labelled pixels is as far from one."""

Posteriors = Iterator[tuple[Strip, np.ndarray]]


@dataclass(frozen=True)
class ClassMapper:
    """`codes` are those of the classifier's classes. `reject_above` is a bound on novelty.

    With a `smoothing`, blocks come with a halo of its reach. Unless rules may `spread`, it leaves
    the pixels that no rule covers as they would be without rules.
    """

    classifier: Classifier
    legend: Legend
    codes: np.ndarray
    probabilities: bool
    confidence: bool
    smoothing: Smoothing | None
    reject_above: float | None
    cell_priors: "CellPriors | None" = None
    spread: bool = False
    check_every: int | None = None
    """One in so many pixels is checked for being unlike any class."""

    def map(self, block: Block) -> MapBlock:
        inner = block.trimmed()
        shape = inner.valid.shape
        images = {"classes": np.full((1, *shape), self.legend.nodata, self.legend.dtype)}
        if self.confidence:
            images["confidence"] = np.full((1, *shape), np.nan, np.float32)
        if self.probabilities:
            images["probabilities"] = np.full((len(self.codes), *shape), np.nan, np.float32)
        smoothing = self.smoothing
        strips = self._smoothed(block, smoothing) if smoothing else self._posteriors(block)
        for strip, posteriors in strips:
            decided = self.classifier.decide(posteriors)[None]
            strip.put(self.codes[decided], images["classes"])
            if self.confidence:
                strip.put(np.take_along_axis(posteriors, decided, 0), images["confidence"])
            if self.probabilities:
                strip.put(posteriors, images["probabilities"])
        if self.reject_above is not None:
            images["classes"][self._rejected(inner, self.reject_above)] = self.legend.reject_code
        return MapBlock(inner.window, images, block.tally + self._unlike(inner))

    def _posteriors(self, block: Block) -> Posteriors:
        return ((strip, ruled) for strip, _, ruled in self._plain_and_ruled(block))

    def _plain_and_ruled(self, block: Block) -> Iterator[tuple[Strip, np.ndarray, np.ndarray]]:
        cells = self.cell_priors.cells(block) if self.cell_priors else None
        for strip, pixels in block.physical_strips(len(self.codes)):
            ruled = plain = self.classifier.posteriors(pixels)
            if self.cell_priors and cells is not None:
                self.cell_priors.apply(ruled := plain.copy(), cells[strip.part])
            yield strip, plain, ruled

    def _smoothed(self, block: Block, smoothing: Smoothing) -> Posteriors:
        confines_rules = self.cell_priors is not None and not self.spread
        shape = len(self.codes), *block.valid.shape
        ruled = np.zeros(shape, np.float32)
        plain = np.zeros(shape, np.float32) if confines_rules else ruled
        for strip, without_rules, with_rules in self._plain_and_ruled(block):
            strip.put(with_rules, ruled)
            if confines_rules:
                strip.put(without_rules, plain)
        images = smoothing.of_images(ruled, block.valid)
        if confines_rules:
            untouched = inner_part((ruled == plain).all(axis=0), block.halo)
            np.copyto(images, smoothing.of_images(plain, block.valid), where=untouched)
        for strip in strips_of(inner_part(block.valid, block.halo), len(images)):
            yield strip, strip.take(images, np.float32)

    def _rejected(self, block: Block, above: float) -> np.ndarray:
        rejected = np.zeros((1, *block.valid.shape), bool)
        for strip, pixels in block.physical_strips():
            strip.put(self.classifier.novelty(pixels)[None] > above, rejected)
        return rejected

    def _unlike(self, block: Block) -> Counter[str]:
        """Count the pixels unlike any class, along diagonals of the whole grid."""
        if self.check_every is None:
            return Counter()
        rows, cols = (np.arange(span.start, span.stop) % self.check_every for span in block.window)
        where = np.divmod(np.flatnonzero(block.valid & (rows[:, None] == cols)), len(cols))
        unlike = is_unlike(self.classifier, block.physical_pixels(where))
        return Counter(checked=len(unlike), unlike=int(unlike.sum()))


def is_unlike(classifier: Classifier, pixels: np.ndarray) -> np.ndarray:
    return classifier.novelty(pixels) > classifier.reject_threshold(UNLIKE_SHARE)


def classify_block(block: Block, mapper: ClassMapper) -> MapBlock:
    return mapper.map(block)
