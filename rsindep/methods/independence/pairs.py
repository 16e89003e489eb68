"""A pair's verdict and mutual information from a sample of pixels, by itself or given others."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rsindep.methods.independence.information import (
    NO_INFORMATION,
    CodedBand,
    Information,
    ScoreMoments,
    held_out_information,
    spatial_blocks,
)
from rsindep.methods.independence.null_sample import NullSample
from rsindep.methods.independence.residuals import Conditioning
from rsindep.methods.independence.texture import correlation_variance
from rsindep.methods.independence.verdict import (
    CONSTANT_BAND,
    DETERMINED,
    SHARED_PATTERN,
    TOO_FEW_PIXELS,
    Verdict,
    undecided,
)

_LEAST_PIXELS_A_GIVEN_BAND = 20  # fewer, and the regression leaves nothing to test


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


class GivenSample:
    """Bands as `NullSample` takes them, whose pairs are tested given the bands numbered `given`.

    On a grid, the given bands are taken out in two ways. A fit to the values is right by
    definition, but its errors can make smooth residuals alike. A fit to the differences between
    neighbours has hardly any, but assumes one relation at all scales. The larger p counts.

    >>> z, u, v = np.random.default_rng(0).normal(size=(3, 2000))
    >>> GivenSample([z**2 + u, np.abs(z) + v, z], None, [2]).test_pair(0, 1).dependent
    False
    """

    def __init__(
        self,
        values: np.ndarray | Sequence[np.ndarray],
        valid: np.ndarray | None,
        given: Sequence[int],
        seed: int = 0,
        categorical: Collection[int] = (),
    ) -> None:
        self.values, self._valid, self._given = values, valid, given
        self._seed, self._categorical = seed, categorical
        self.pixels = len(values[0])
        self._residuals: dict[tuple[int, bool], np.ndarray] = {}

    def finding(self, a: int, b: int, alpha: float = 0.05) -> Finding:
        if self.pixels < _LEAST_PIXELS_A_GIVEN_BAND * len(self._given):
            return Finding(undecided(TOO_FEW_PIXELS), NO_INFORMATION, np.zeros((2, self.pixels)))
        if not (np.ptp(self.values[a]) and np.ptp(self.values[b])):
            return Finding(undecided(CONSTANT_BAND), NO_INFORMATION, np.zeros((2, self.pixels)))
        residuals = np.array([self._residual(band, local=False) for band in (a, b)])
        if not residuals.any(axis=1).all():
            return Finding(undecided(DETERMINED), NO_INFORMATION, residuals)
        signs = self._signs(a, b)
        sample = self._sample(a, b, signs, local=False)
        verdict = self._confirmed(sample.test_pair(0, 1, alpha), a, b, signs, alpha, None)
        information = sample.information(0, 1).in_view_of(verdict)
        if signs is not None:  # a correlation would not have turned one residual over
            as_they_are = self._sample(a, b, None, local=False).information(0, 1)
            information = replace(information, of_correlation=as_they_are.of_correlation)
        return Finding(verdict, information, residuals)

    def test_pair(self, a: int, b: int, alpha: float = 0.05, shifts: int | None = None) -> Verdict:
        signs = self._signs(a, b)
        verdict = self._sample(a, b, signs, local=False).test_pair(0, 1, alpha, shifts)
        return self._confirmed(verdict, a, b, signs, alpha, shifts)

    def _confirmed(
        self,
        verdict: Verdict,
        a: int,
        b: int,
        signs: np.ndarray | None,
        alpha: float,
        shifts: int | None,
    ) -> Verdict:
        if self._valid is None or not (verdict.dependent or verdict.reason == SHARED_PATTERN):
            return verdict
        local = self._sample(a, b, signs, local=True).test_pair(0, 1, alpha, shifts)
        if verdict.dependent:
            return max(verdict, local, key=Verdict.doubt)
        return local if local.by_detail else verdict  # shared detail is more than one pattern

    def _sample(self, a: int, b: int, signs: np.ndarray | None, local: bool) -> PairSample:
        # In an order that follows from the contents, since only the second is turned over.
        order = sorted((a, b), key=lambda band: self._residual(band, local=False)[0])
        first, second = (self._residual(band, local) for band in order)
        if signs is not None:
            second = np.where(signs > 0, second, 1 - second)
        return PairSample([first, second], self._valid, self._seed, residuals=not local)

    def _signs(self, a: int, b: int) -> np.ndarray | None:
        local = self._valid is not None
        fit = self._local_fit if local else self._plain_fit
        return fit.signs(self._residual(a, local), self._residual(b, local))

    def _residual(self, band: int, local: bool) -> np.ndarray:
        if (band, local) not in self._residuals:
            fit = self._local_fit if local else self._plain_fit
            self._residuals[band, local] = fit.residual(
                self.values[band], band in self._categorical
            )
        return self._residuals[band, local]

    @cached_property
    def _plain_fit(self) -> Conditioning:
        categorical = [at for at, band in enumerate(self._given) if band in self._categorical]
        return Conditioning.on([self.values[band] for band in self._given], categorical)

    @cached_property
    def _local_fit(self) -> Conditioning:
        assert self._valid is not None
        return self._plain_fit.between_neighbours(self._valid)
