"""Classifying one block: posteriors, expert priors, smoothing, the decision and rejects."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from rsindep.engine.block import Block, as_image
from rsindep.engine.maps import MapBlock
from rsindep.labels.legend import Legend
from rsindep.learning.predictors import Classifier
from rsindep.methods.spatial.smoothing import Smoothing

if TYPE_CHECKING:
    from rsindep.rules.priors import CellPriors

UNLIKE_SHARE = 0.01
"""A pixel is unlike any class if only this share of the labelled pixels is as far from one."""
_CHECK_EVERY = 16  # the share of unlike pixels is known well enough from a sixteenth of them
_STRIP_ROWS = 128  # the smoothed posteriors of a strip stay in the cache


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

    def map(self, block: Block) -> MapBlock:
        inner, n = block.trimmed(), block.tally["valid"]
        outputs = {"classes": np.empty((1, n), self.legend.dtype)}
        if self.confidence:
            outputs["confidence"] = np.empty((1, n), np.float32)
        if self.probabilities:
            outputs["probabilities"] = np.empty((len(self.codes), n), np.float32)
        rejected = self._rejected(inner)
        parts = self._smoothed(block, self.smoothing) if self.smoothing else self._posteriors(block)
        for part, posteriors in parts:
            decided = self.classifier.decide(posteriors)
            outputs["classes"][0, part] = self.codes[decided]
            if self.confidence:
                outputs["confidence"][:, part] = np.take_along_axis(posteriors, decided[None], 0)
            if self.probabilities:
                outputs["probabilities"][:, part] = posteriors
        if rejected is not None:
            outputs["classes"][0, rejected] = self.legend.reject_code
        tally = block.tally + self._unlike(inner)
        images = {
            name: as_image(values, inner.valid, self.legend.nodata if name == "classes" else np.nan)
            for name, values in outputs.items()
        }
        return MapBlock(inner.window, images, tally)

    def _posteriors(self, block: Block) -> Iterator[tuple[slice, np.ndarray]]:
        return ((part, ruled) for part, _, ruled in self._plain_and_ruled(block))

    def _plain_and_ruled(self, block: Block) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
        cells = self.cell_priors.cells(block) if self.cell_priors else None
        for part, pixels in block.physical_slabs(len(self.codes)):
            ruled = plain = self.classifier.posteriors(pixels)
            if self.cell_priors and cells is not None:
                self.cell_priors.apply(ruled := plain.copy(), cells[part])
            yield part, plain, ruled

    def _smoothed(self, block: Block, smoothing: Smoothing) -> Iterator[tuple[slice, np.ndarray]]:
        keeps_plain = self.cell_priors is not None and not self.spread
        images = np.zeros((1 + keeps_plain, len(self.codes), block.valid.size), np.float32)
        places = None if block.valid.all() else np.flatnonzero(block.valid)
        for part, plain, ruled in self._plain_and_ruled(block):
            for image, posteriors in zip(images, (ruled, plain), strict=False):
                image[:, part if places is None else places[part]] = posteriors
        images = images.reshape(*images.shape[:2], *block.valid.shape)
        valid, start, halo = block.trimmed().valid, 0, block.halo
        for top in range(0, len(valid), _STRIP_ROWS):
            rows = slice(top, top + _STRIP_ROWS + 2 * halo)
            strip = smoothing.of_images(images[0, :, rows], block.valid[rows])
            if keeps_plain:
                untouched = (images[0, :, rows] == images[1, :, rows]).all(axis=0)
                untouched = untouched[halo : halo + strip.shape[1], halo : halo + strip.shape[2]]
                if untouched.any():
                    without_rules = smoothing.of_images(images[1, :, rows], block.valid[rows])
                    strip = np.where(untouched, without_rules, strip)
            kept = valid[top : top + _STRIP_ROWS].ravel()
            strip = strip.reshape(len(strip), -1)
            strip = np.ascontiguousarray(strip) if kept.all() else strip.compress(kept, axis=1)
            yield slice(start, start + strip.shape[1]), strip
            start += strip.shape[1]

    def _rejected(self, block: Block) -> np.ndarray | None:
        if self.reject_above is None:
            return None
        rejected = np.empty(block.tally["valid"], bool)
        for part, pixels in block.physical_slabs():
            rejected[part] = self.classifier.novelty(pixels) > self.reject_above
        return rejected

    def _unlike(self, block: Block) -> Counter[str]:
        """Count the pixels unlike any class, along diagonals of the whole grid."""
        rows, cols = (np.arange(span.start, span.stop) % _CHECK_EVERY for span in block.window)
        where = np.divmod(np.flatnonzero(block.valid & (rows[:, None] == cols)), len(cols))
        unlike = is_unlike(self.classifier, block.physical_pixels(where))
        return Counter(checked=len(unlike), unlike=int(unlike.sum()))


def is_unlike(classifier: Classifier, pixels: np.ndarray) -> np.ndarray:
    return classifier.novelty(pixels) > classifier.reject_threshold(UNLIKE_SHARE)


def classify_block(block: Block, mapper: ClassMapper) -> MapBlock:
    return mapper.map(block)
