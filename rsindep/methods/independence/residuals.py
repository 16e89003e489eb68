"""What is left of a band once some given bands are known.

The band is regressed on the given ones, and the residual is divided by its fitted spread. Its shape
may still vary with them, so each residual is then replaced by its place in its own fitted
distribution (Rosenblatt's transform). If two bands are independent given the others, so are these.
All three fits are ridge regressions on the same terms.
"""

import zlib
from collections.abc import Collection, Sequence
from functools import cached_property

import numpy as np

from rsindep.methods.independence.ranks import by_frequency, common_classes, tied_scores

MAX_GIVEN = 10  # with more, kernels are too sparse to follow interactions
_KERNELS_A_BAND = 24  # follow a curve of about five turns
_MOST_JOINT_KERNELS = 96  # the cost grows with the square of the terms
_PIXELS_A_KERNEL = 20  # fewer, and a small sample is fitted away
_RIDGE = 1e-2  # in pixels: steadies kernels that overlap, and shrinks none that has data
_LEAST_SPREAD = 0.1  # of the mean spread; a fitted one can fall to zero or below
# Close enough that straight lines between them follow any smooth distribution.
_QUANTILES = np.array([0.02, 0.07, 0.15, 0.25, 0.37, 0.5, 0.63, 0.75, 0.85, 0.93, 0.98])
_CARRIED_OVER = 0.9  # the correlation of neighbours in a typical image
_RUNS = 8  # short enough that both halves cover the scene
_LEAST_GAIN = 0.03  # in correlation; less is not worth a second fit
_GAIN_ERRORS = 4  # standard errors, which allows for neighbours that are alike
_PLAIN_SHARE = 0.2  # of a band's variance; unrelated classes seldom explain as much
_ATOM = 0.2  # a value with this share of the pixels makes a band no sum of a mean and noise
_DETERMINED = 2e-3  # of the band's deviation; the ridge alone leaves nearly as much

_Halves = list[tuple[np.ndarray, np.ndarray, np.ndarray]]


class Conditioning:
    """A regression on `terms`, shaped (terms, n), of the values or of their local contrasts.

    >>> z, noise = np.random.default_rng(0).normal(size=(2, 2000))
    >>> left = Conditioning.on([z]).residual(z**2 + noise)
    >>> bool(np.corrcoef(left, noise)[0, 1] > 0.95)
    True
    """

    def __init__(self, terms: np.ndarray, neighbours: list[np.ndarray] | None = None) -> None:
        self._terms, self._neighbours = terms, neighbours
        self._design = self._contrasts(terms)
        self._inverse = _ridge_inverse(self._design)

    @classmethod
    def on(cls, given: Sequence[np.ndarray], categorical: Collection[int] = ()) -> "Conditioning":
        """On the `given` bands, each (n,), of which those numbered `categorical` hold classes."""
        numbers = [band for at, band in enumerate(given) if at not in categorical]
        classes = [common_classes(given[at]) for at in categorical]
        return cls(_terms(numbers, classes, len(given[0])))

    def between_neighbours(self, valid: np.ndarray) -> "Conditioning":
        """The same, fitted to the differences between neighbours among the `valid` pixels.

        A flexible fit to the values also takes in any smooth pattern that happens to lie where
        the given bands have certain values. In differences, such accidents hardly show.
        """
        return Conditioning(self._terms, _earlier_neighbours(valid))

    def residual(self, values: np.ndarray, categorical: bool = False) -> np.ndarray:
        """Each pixel's place in [0, 1], or all zeros if the given bands determine the band.

        Classes are taken in the order of their codes, which `ordered_classes` can give them.
        """
        plain = _standardised(values)
        if not categorical and np.std(plain - self._fitted(plain)) < _DETERMINED:
            return np.zeros(len(values))
        band = _without_ties(values, categorical)
        # Weighed by the spread, so that noisy ground does not bend the fit on quiet ground.
        weights = 1 / self._spread(band - self._fitted(band))
        weighted = self._design * weights
        slopes = _ridge_inverse(weighted) @ (weighted @ (self._contrasts(band) * weights))
        residual = band - slopes @ self._terms
        return self._places(residual / self._spread(residual))

    def held_out_error(self, values: np.ndarray) -> float:
        """The mean square of the errors in each half of the pixels, under a fit to the other."""
        band, errors = _standardised(values), np.empty(len(values))
        targets = self._contrasts(band)
        for inside, design, inverse in self._design_halves:
            errors[~inside] = (band - design @ targets[inside] @ inverse @ self._terms)[~inside]
        return float(np.mean(errors**2))

    def signs(self, a: np.ndarray, b: np.ndarray) -> np.ndarray | None:
        """Where two residuals rise together (1) and where one falls (-1), if that plainly varies.

        On the two sides of a hump they would otherwise cancel. The signs are fitted on each half
        of the pixels and judged on the other, by a margin that chance does not reach.
        """
        products = _standardised(self._contrasts(a)) * _standardised(self._contrasts(b))
        signs = np.empty(len(a))
        for inside, terms, inverse in self._term_halves:
            signs[~inside] = np.sign(terms @ products[inside] @ inverse @ self._terms)[~inside]
        gain = np.mean(signs * products) - abs(products.mean())
        margin = _LEAST_GAIN + _GAIN_ERRORS * products.std() / np.sqrt(len(a))
        return np.where(signs < 0, -1, 1) if gain > margin else None

    @cached_property
    def _term_halves(self) -> _Halves:
        return _halves(self._terms)

    @cached_property
    def _design_halves(self) -> _Halves:
        return self._term_halves if self._neighbours is None else _halves(self._design)

    def _contrasts(self, images: np.ndarray) -> np.ndarray:
        if self._neighbours is None:
            return images
        above, left = (images.take(pixels, axis=-1) for pixels in self._neighbours)
        return images - _CARRIED_OVER / 2 * (above + left)

    def _fitted(self, targets: np.ndarray) -> np.ndarray:
        return self._contrasts(targets) @ self._design.T @ self._inverse @ self._terms

    def _spread(self, residual: np.ndarray) -> np.ndarray:
        """Relative to its mean."""
        size = np.abs(residual)
        return np.maximum(self._fitted(size / size.mean()), _LEAST_SPREAD)

    def _places(self, residual: np.ndarray) -> np.ndarray:
        """Interpolate between the fitted chances of lying below each of `_QUANTILES`."""
        ranks = (np.argsort(np.argsort(residual)) + 0.5) / len(residual)
        below = self._fitted((ranks < _QUANTILES[:, None]).astype(float))
        below = np.sort(np.clip(below, 0, 1), axis=0)
        below = np.vstack([np.zeros(len(ranks)), below, np.ones(len(ranks))])
        knots = np.concatenate([[0], _QUANTILES, [1]])
        step, pixel = np.searchsorted(knots, ranks) - 1, np.arange(len(ranks))
        along = (ranks - knots[step]) / np.diff(knots)[step]
        return (1 - along) * below[step, pixel] + along * below[step + 1, pixel]


def _terms(numbers: list[np.ndarray], classes: list[np.ndarray], pixels: int) -> np.ndarray:
    """(terms, n): a constant, each class, each band and its kernels, and what joins two bands."""
    # Sorted by content, so that the order in which the bands are named cannot matter.
    numbers, classes = sorted(numbers, key=_checksum), sorted(classes, key=_checksum)
    linear = [_standardised(band) for band in numbers]
    scores = [tied_scores(band) for band in numbers]
    indicators = [codes == code for codes in classes for code in range(codes.max() + 1)]
    terms = [np.ones(pixels), *indicators, *linear]
    given = len(numbers) + len(classes)
    affordable = pixels // _PIXELS_A_KERNEL
    # With several bands, half of the kernels are left for what joins them.
    each = max(min(_KERNELS_A_BAND, affordable // given) // min(given, 2), 2)
    for score in scores:
        centres, step = np.linspace(score.min(), score.max(), each, retstep=True)
        terms += [np.exp(-0.5 * ((score - centre) / (step or 1)) ** 2) for centre in centres]
    terms += [a * b for at, a in enumerate(linear) for b in linear[:at]]
    joint = min(_KERNELS_A_BAND * given, _MOST_JOINT_KERNELS, affordable - len(terms))
    if given > 1 and joint > 0:
        for centre in np.random.default_rng(0).choice(pixels, joint, replace=False):
            kernel = np.exp(-sum((score - score[centre]) ** 2 for score in scores) / given)
            terms.append(kernel * np.all([codes == codes[centre] for codes in classes], axis=0))
    return np.array(terms, np.float64)


def ordered_classes(codes: np.ndarray, partner: np.ndarray | None) -> np.ndarray:
    """Number classes by the mean rank of a `partner` band in each, or else by frequency.

    In another order, their effects on it would cancel. It is used only where it is so plain that
    chance cannot have chosen it.

    >>> ordered_classes(np.repeat([7, 8, 9], 20), np.repeat([2.0, 0, 1], 20))[::20]
    array([2, 0, 1])
    """
    numbers = by_frequency(codes)
    if partner is None:
        return numbers
    counts = np.bincount(numbers)
    means = np.bincount(numbers, _standardised(tied_scores(partner))) / counts
    explained = counts @ means**2 / len(codes)
    is_plain = explained > _PLAIN_SHARE + _GAIN_ERRORS * len(counts) / len(codes)
    return np.argsort(np.argsort(means))[numbers] if is_plain else numbers


def _halves(terms: np.ndarray) -> _Halves:
    """Alternate runs of the pixels, their terms, and the inverse for a fit to them."""
    even = np.arange(terms.shape[1]) * _RUNS // terms.shape[1] % 2 == 0
    halves = [(inside, terms[:, inside]) for inside in (even, ~even)]
    return [(inside, of_half, _ridge_inverse(of_half)) for inside, of_half in halves]


def _earlier_neighbours(valid: np.ndarray) -> list[np.ndarray]:
    """For each valid pixel, the number of the one above and of the one to its left, or its own."""
    numbers = np.full((valid.shape[0] + 1, valid.shape[1] + 1), -1)
    itself = numbers[1:, 1:][valid] = np.arange(np.count_nonzero(valid))
    found = numbers[:-1, 1:][valid], numbers[1:, :-1][valid]
    return [np.where(neighbour < 0, itself, neighbour) for neighbour in found]


def _ridge_inverse(terms: np.ndarray) -> np.ndarray:
    return np.linalg.inv(terms @ terms.T + _RIDGE * np.eye(len(terms)))


def _without_ties(values: np.ndarray, categorical: bool) -> np.ndarray:
    """Spread each value over the gap around it. Tied pixels' residuals would be the fit itself."""
    distinct, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    jitter = np.random.default_rng(_checksum(inverse)).random(len(values))
    if categorical or counts.max() > _ATOM * len(values):
        return tied_scores(inverse + jitter)
    gaps = np.diff(distinct.astype(np.float64))
    nearest = np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps))
    return _standardised(values + (jitter - 0.5) * nearest[inverse])


def _standardised(values: np.ndarray) -> np.ndarray:
    centred = values - values.mean(dtype=np.float64)
    return centred / (centred.std() or 1)


def _checksum(values: np.ndarray) -> int:
    """Of the order of the values, whatever their type or units."""
    return zlib.crc32(np.unique(values, return_inverse=True)[1].tobytes())
