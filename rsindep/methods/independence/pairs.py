"""A pair's verdict and mutual information from a sample of pixels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rsindep.methods.independence.block_scores import spatial_blocks
from rsindep.methods.independence.information import (
    NO_INFORMATION,
    CodedBand,
    Information,
    ScoreMoments,
    held_out_information,
)
from rsindep.methods.independence.null_sample import NullSample
from rsindep.methods.independence.texture import correlation_variance
from rsindep.methods.independence.verdict import (
    Verdict,
)


@dataclass(frozen=True)
class Finding:
    """`residuals` is (2, n): what the given bands left of the pair, if there were any."""

    verdict: Verdict
    information: Information
    residuals: np.ndarray | None = None


class PairSample(NullSample):
    """A `NullSample` that also measures its pairs.

    >>> x, noise = np.random.default_rng(0).normal(size=(2, 4000))
    >>> finding = PairSample([x, x + noise], None).finding(0, 1)
    >>> finding.information.low < 0.3466 < finding.information.high  # ln(2) / 2
    True
    """

    def finding(
        self, a: int, b: int, alpha: float = 0.05, moments: ScoreMoments | None = None
    ) -> Finding:
        verdict = self.test_pair(a, b, alpha)
        return Finding(verdict, self.information(a, b, moments).in_view_of(verdict))

    def information(self, a: int, b: int, moments: ScoreMoments | None = None) -> Information:
        """`moments` are as `held_out_information` takes them."""
        if not self.pixels or self.band(a).constant or self.band(b).constant:
            return NO_INFORMATION
        if self.band(a).key > self.band(b).key:  # so that band order cannot change the rounding
            return self.information(b, a, moments)
        variance = 1 / self.pixels
        if self.valid is not None:
            # Gaps spread a periodogram over all the frequencies of the grid.
            over_grid = correlation_variance(self.band(a).texture, self.band(b).texture)
            variance = max(over_grid * self.valid.size / self.pixels, variance)
        return held_out_information(self._coded(a), self._coded(b), variance, moments)

    def _coded(self, index: int) -> CodedBand:
        if index not in self._coded_bands:
            band = self.band(index)
            self._coded_bands[index] = CodedBand.of(band.values[self._in_blocks], band.categorical)
        return self._coded_bands[index]

    @cached_property
    def _coded_bands(self) -> dict[int, CodedBand]:
        return {}

    @cached_property
    def _in_blocks(self) -> np.ndarray | slice:
        return self.order if self.valid is None else spatial_blocks(*np.nonzero(self.valid))
