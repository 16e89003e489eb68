"""A pair's verdict and mutual information beyond what some given bands explain."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from rsindep.methods.independence.information import (
    NO_INFORMATION,
)
from rsindep.methods.independence.pairs import Finding, PairSample
from rsindep.methods.independence.residuals import Conditioning, ordered_classes
from rsindep.methods.independence.verdict import (
    CONSTANT_BAND,
    DETERMINED,
    NO_PIXELS,
    SHARED_PATTERN,
    TOO_FEW_PIXELS,
    Verdict,
    undecided,
)

_LEAST_PIXELS_A_GIVEN_BAND = 20  # fewer, and the regression leaves nothing to test
_NEGLIGIBLE = 0.02  # of a variance; explained in both bands, it gives them 0.0002 nats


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
        self._residuals: dict[tuple[int, int | None, bool], np.ndarray] = {}
        self._unexplained: dict[int, bool] = {}
        self._errors: dict[int, float] = {}

    def finding(self, a: int, b: int, alpha: float = 0.05) -> Finding:
        """The information has no upper end if a band is categorical, as much of it stays hidden."""
        if reason := self._obstacle(a, b):
            return Finding(undecided(reason), NO_INFORMATION, np.zeros((2, self.pixels)))
        verdict = self.test_pair(a, b, alpha)
        signs, local = self._signs(a, b), self._fits_locally(a, b)
        information = self._sample(a, b, signs, local).information(0, 1).in_view_of(verdict)
        if signs is None and self._is_unexplained(a) and self._is_unexplained(b):
            as_given = PairSample(self.values, self._valid, self._seed)  # any fit would only blur
            information = as_given.information(a, b).in_view_of(verdict)
        elif signs is not None:  # a correlation would not have turned one residual over
            as_they_are = self._sample(a, b, None, local).information(0, 1)
            information = replace(information, of_correlation=as_they_are.of_correlation)
        if a in self._categorical or b in self._categorical:
            information = replace(information, high=math.nan, of_correlation=math.nan)
        return Finding(verdict, information, np.array(self._pair(a, b, local)))

    def test_pair(self, a: int, b: int, alpha: float = 0.05, shifts: int | None = None) -> Verdict:
        signs = self._signs(a, b)
        verdict = self._sample(a, b, signs, local=False).test_pair(0, 1, alpha, shifts)
        if self._valid is None or not (verdict.dependent or verdict.reason == SHARED_PATTERN):
            return verdict
        local = self._sample(a, b, signs, local=True).test_pair(0, 1, alpha, shifts)
        if verdict.dependent:
            return max(verdict, local, key=Verdict.doubt)
        return local if local.by_detail else verdict  # shared detail is more than one pattern

    def _obstacle(self, a: int, b: int) -> str | None:
        if self.pixels < _LEAST_PIXELS_A_GIVEN_BAND * len(self._given):
            return TOO_FEW_PIXELS if self.pixels else NO_PIXELS
        if not (np.ptp(self.values[a]) and np.ptp(self.values[b])):
            return CONSTANT_BAND
        return None if all(x.any() for x in self._pair(a, b, local=False)) else DETERMINED

    def _is_unexplained(self, band: int) -> bool:
        """Whether no fit predicts the band, or its spread, on unseen ground."""
        if band in self._categorical:
            return False
        if band not in self._unexplained:
            values = self.values[band]
            fits = [self._plain_fit] if self._valid is None else [self._plain_fit, self._local_fit]
            targets = values, np.abs(values - np.median(values))
            errors = [fit.held_out_error(target) for fit in fits for target in targets]
            self._unexplained[band] = min(errors) > 1 - _NEGLIGIBLE
        return self._unexplained[band]

    def _fits_locally(self, a: int, b: int) -> bool:
        """Whether the fit to differences predicts unseen ground better, and so should be measured.

        On smooth bands, the fit to values also takes out much that the given bands do not hold.
        """
        if self._valid is None:
            return False
        numbers = {a, b}.difference(self._categorical)
        for band in numbers.difference(self._errors):
            local = self._local_fit.held_out_error(self.values[band])
            self._errors[band] = math.log(local / self._plain_fit.held_out_error(self.values[band]))
        return sum(self._errors[band] for band in numbers) < 0

    def _sample(self, a: int, b: int, signs: np.ndarray | None, local: bool) -> PairSample:
        # In an order that follows from the contents, since only the second is turned over.
        plain = self._pair(a, b, local=False)
        first, second = self._pair(a, b, local)
        if plain[0][0] > plain[1][0]:
            first, second = second, first
        if signs is not None:
            second = np.where(signs > 0, second, 1 - second)
        return PairSample([first, second], self._valid, self._seed, residuals=not local)

    def _signs(self, a: int, b: int) -> np.ndarray | None:
        local = self._valid is not None
        fit = self._local_fit if local else self._plain_fit
        return fit.signs(*self._pair(a, b, local))

    def _pair(self, a: int, b: int, local: bool) -> tuple[np.ndarray, np.ndarray]:
        return self._residual(a, b, local), self._residual(b, a, local)

    def _residual(self, band: int, other: int, local: bool) -> np.ndarray:
        is_classes = band in self._categorical
        partner = other if is_classes and other not in self._categorical else None
        if (band, partner, local) not in self._residuals:
            values = self.values[band]
            if is_classes:
                values = ordered_classes(values, None if partner is None else self.values[partner])
            fit = self._local_fit if local else self._plain_fit
            self._residuals[band, partner, local] = fit.residual(values, is_classes)
        return self._residuals[band, partner, local]

    @cached_property
    def _plain_fit(self) -> Conditioning:
        categorical = [at for at, band in enumerate(self._given) if band in self._categorical]
        return Conditioning.on([self.values[band] for band in self._given], categorical)

    @cached_property
    def _local_fit(self) -> Conditioning:
        assert self._valid is not None
        return self._plain_fit.between_neighbours(self._valid)
