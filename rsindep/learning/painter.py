"""Classifying one block: posteriors, expert priors, context, the decision and the reject class."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from rsindep.engine.stack import Block, spread
from rsindep.engine.writing import Painted
from rsindep.labels.legend import Legend
from rsindep.methods.classification.context import REACH, smoothed
from rsindep.methods.classification.model import KernelModel

UNLIKE_SHARE = 0.01
"""A pixel is unlike any class if only this share of the labelled pixels is as far from one."""
_CHECK_EVERY = 16


@dataclass(frozen=True)
class Painter:
    """`codes` are those of the engine's classes. `reject_above` is a bound on novelty.

    `context` holds the classes' weights in the smoothing; blocks then come with a halo.
    """

    engine: KernelModel
    legend: Legend
    codes: np.ndarray
    probabilities: bool
    confidence: bool
    context: np.ndarray | None
    reject_above: float | None
    weigher: Any = None

    def paint(self, block: Block) -> Painted:
        inner = block if self.context is None else block.trimmed(REACH)
        n = block.tally["valid"]
        outputs = {"classes": np.empty((1, n), self.legend.dtype)}
        if self.confidence:
            outputs["confidence"] = np.empty((1, n), np.float32)
        if self.probabilities:
            outputs["probabilities"] = np.empty((len(self.codes), n), np.float32)
        counts = np.zeros(len(self.codes), np.int64)
        rejected = self._rejected(inner)
        for part, posteriors in (
            self._posteriors(block)
            if self.context is None
            else self._in_context(block, self.context)
        ):
            decided = self.engine.decide(posteriors)
            outputs["classes"][0, part] = self.codes[decided]
            kept = decided if rejected is None else decided[~rejected[part]]
            counts += np.bincount(kept, minlength=len(counts))
            if self.confidence:
                outputs["confidence"][:, part] = np.take_along_axis(posteriors, decided[None], 0)
            if self.probabilities:
                outputs["probabilities"][:, part] = posteriors
        if rejected is not None:
            outputs["classes"][0, rejected] = self.legend.reject_code
        tally = block.tally + self._unlike(inner)
        tally.update({f"class {code}": int(n) for code, n in zip(self.codes, counts, strict=True)})
        images = {
            name: spread(values, inner.valid, self.legend.nodata if name == "classes" else np.nan)
            for name, values in outputs.items()
        }
        return Painted(inner.window, images, tally)

    def _posteriors(self, block: Block) -> Iterator[tuple[slice, np.ndarray]]:
        cells = self.weigher.cells(block) if self.weigher else None
        for part, pixels in block.physical_slabs(len(self.codes)):
            posteriors = self.engine.posteriors(pixels)
            if cells is not None:
                self.weigher.apply(posteriors, cells[part])
            yield part, posteriors

    def _in_context(self, block: Block, weights: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        image = np.zeros((len(self.codes), block.valid.size), np.float32)
        places = None if block.valid.all() else np.flatnonzero(block.valid)
        for part, posteriors in self._posteriors(block):
            image[:, part if places is None else places[part]] = posteriors
        image = image.reshape(-1, *block.valid.shape)
        valid, start = block.trimmed(REACH).valid, 0
        for top in range(0, len(valid), 64):
            strip = smoothed(np.ascontiguousarray(image[:, top : top + 64 + 2 * REACH]), weights)
            strip = strip.reshape(len(strip), -1).compress(valid[top : top + 64].ravel(), axis=1)
            yield slice(start, start + strip.shape[1]), strip
            start += strip.shape[1]

    def _rejected(self, block: Block) -> np.ndarray | None:
        if self.reject_above is None:
            return None
        rejected = np.empty(block.tally["valid"], bool)
        for part, pixels in block.physical_slabs():
            rejected[part] = self.engine.novelty(pixels) > self.reject_above
        return rejected

    def _unlike(self, block: Block) -> Counter[str]:
        """Count the pixels unlike any class, along diagonals of the whole grid."""
        rows, cols = (np.arange(span.start, span.stop) % _CHECK_EVERY for span in block.window)
        where = np.divmod(np.flatnonzero(block.valid & (rows[:, None] == cols)), len(cols))
        unlike = is_unlike(self.engine, block.physical_pixels(where))
        return Counter(checked=len(unlike), unlike=int(unlike.sum()))


def is_unlike(engine: KernelModel, pixels: np.ndarray) -> np.ndarray:
    return engine.novelty(pixels) > engine.reject_threshold(UNLIKE_SHARE)


def paint_block(block: Block, painter: Painter) -> Painted:
    return painter.paint(block)
