"""Whether something measured at scattered points depends on a band.

The points stay where they are, and the raster is shifted beneath them, which keeps the spatial
structure of both. As for two bands, the shifts are over the mirrored grid and over a torus, and the
larger p counts. The score is the sum of the squared correlations between a few waves of the two
ranks, since a few hundred points are too few for a table.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from rsindep.methods.density.lattice import Categorical
from rsindep.methods.independence.block_scores import spatial_blocks
from rsindep.methods.independence.information import (
    NO_INFORMATION,
    CodedBand,
    held_out_information,
)
from rsindep.methods.independence.pairs import Finding
from rsindep.methods.independence.ranks import by_frequency, common_classes
from rsindep.methods.independence.residuals import Conditioning, ordered_classes
from rsindep.methods.independence.shifts import TIE
from rsindep.methods.independence.verdict import (
    CONSTANT_BAND,
    DETERMINED,
    TOO_FEW_POINTS,
    Verdict,
    undecided,
)
from rsindep.numerics.jit import vectorised

_LEAST_POINTS = 10  # fewer cannot show a curve
_WAVES = 3  # of rank: a slope, a hump and an S. Each counts half as much as the one before
_LEAST_DEVIATION = 1e-9  # of a wave; less is rounding, as in the hump of two equal halves
_VALUES_A_FIT = 2**16  # enough for the regression on given bands, and bounds its memory


def shifted_places(
    rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int], shifts: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Rows and columns with a row for the points, and then one for each shift of the raster.

    `shifts` over the mirrored grid come first, and as many over the torus follow.
    """
    rng = np.random.default_rng(seed)
    places = []
    for at, size in zip((rows, columns), shape, strict=True):
        mirrored, wrapped = (at + rng.integers(2 * size, size=(2, shifts, 1))) % (2 * size)
        places.append(
            np.vstack([at, np.minimum(mirrored, 2 * size - 1 - mirrored), wrapped % size])
        )
    return places[0], places[1]


def point_finding(
    field: np.ndarray,
    band: np.ndarray,
    places: tuple[np.ndarray, np.ndarray],
    alpha: float = 0.05,
    given: Sequence[np.ndarray] = (),
    categorical: Collection[int] = (),
) -> Finding:
    """Test `field`, one value a point, against a band's values at the `shifted_places`.

    `band` and each of `given` have a row for each shift, and NaN in gaps. `places` are the points'
    rows and columns. `categorical` counts the field as 0, the band as 1, and then the given bands.
    The residuals are returned even with nothing given: they are the two values at each point.
    """
    known = np.logical_and.reduce([np.isfinite(values) for values in (band, *given)])
    kept = known[0] & np.isfinite(field)
    if np.count_nonzero(kept) < _LEAST_POINTS * (1 + len(given)):
        return Finding(
            undecided(TOO_FEW_POINTS), NO_INFORMATION, np.array([field, band[0]])[:, kept]
        )
    field, band = field[kept], np.where(known, band, np.nan)[:, kept]
    if not (np.ptp(field) and np.ptp(band[0])):
        return Finding(undecided(CONSTANT_BAND), NO_INFORMATION, np.array([field, band[0]]))
    is_classes = 0 in categorical, 1 in categorical
    if given:
        of_given = [at - 2 for at in categorical if at >= 2]
        given = [values[:, kept] for values in given]
        fit = Conditioning.on([values[0] for values in given], of_given)
        if is_classes[0]:
            field = ordered_classes(field, None if is_classes[1] else band[0])
        field = fit.residual(field, is_classes[0])
        band = _residuals(band, given, of_given, is_classes[1])
        is_classes = False, False
        if not (field.any() and band[0].any()):
            return Finding(undecided(DETERMINED), NO_INFORMATION, np.array([field, band[0]]))
    verdict, chance_variance = _against_shifts(field, band, is_classes, alpha)
    order = spatial_blocks(places[0][kept], places[1][kept])
    coded = CodedBand.of(field[order], is_classes[0]), CodedBand.of(band[0, order], is_classes[1])
    information = held_out_information(*coded, chance_variance).in_view_of(verdict)
    if given and (0 in categorical or 1 in categorical):  # as for two bands
        information = replace(information, high=math.nan, of_correlation=math.nan)
    return Finding(verdict, information, np.array([field, band[0]]))


def _residuals(
    band: np.ndarray, given: list[np.ndarray], of_given: list[int], categorical: bool
) -> np.ndarray:
    """What the given bands leave of a band, fitted to all the pixels under many shifts at once."""
    residuals = np.full(band.shape, np.nan)
    for shifts in np.array_split(np.arange(len(band)), band.size // _VALUES_A_FIT + 1):
        known, part = np.isfinite(band[shifts]), residuals[shifts]
        if np.count_nonzero(known) >= _LEAST_POINTS:
            fit = Conditioning.on([values[shifts][known] for values in given], of_given)
            values = band[shifts][known]
            part[known] = fit.residual(by_frequency(values) if categorical else values, categorical)
        residuals[shifts] = part
    return residuals


def _against_shifts(
    field: np.ndarray, band: np.ndarray, is_classes: Categorical, alpha: float
) -> tuple[Verdict, float]:
    """The verdict, and the variance of a correlation by chance."""
    known, band = np.isfinite(band), np.array(band, float, order="C")
    if is_classes[0]:
        field = common_classes(field)
    if is_classes[1]:
        band[known] = common_classes(band[known])
    overlaps = known.sum(axis=1)
    # NumPy sorts many times faster than numba, as long as it meets no NaN.
    orders = np.argsort(field), np.argsort(np.where(known, band, np.inf))
    all_scores, all_correlations = _scores(field.astype(float), band, orders, is_classes)
    verdicts, chance = [], []
    for shifts in np.split(np.arange(1, len(band)), 2):
        enough = overlaps[shifts] >= max(np.median(overlaps[shifts]) / 2, _LEAST_POINTS)
        used = np.append(0, shifts[enough])
        if 1 / len(used) > alpha:
            return undecided(TOO_FEW_POINTS), 1 / len(field)
        scores, correlations = all_scores[used] * np.sqrt(overlaps[used]), all_correlations[used]
        p_value = float(np.mean(scores >= scores[0] * (1 - TIE)))
        scores = ((scores - scores.mean()) / (scores.std() or 1)).astype(np.float32)
        verdicts.append(Verdict(p_value, p_value <= alpha, None, float(scores[0]), scores[1:]))
        chance.append(np.mean(correlations[1:] ** 2 * np.sqrt(overlaps[used[1:]] / len(field))))
    return max(verdicts, key=Verdict.doubt), max(*chance, 1 / len(field))


@vectorised
def _scores(
    field: np.ndarray,
    band: np.ndarray,
    orders: tuple[np.ndarray, np.ndarray],
    is_classes: Categorical,
) -> tuple[np.ndarray, np.ndarray]:
    """For each shift, on the points that it keeps: the score, and the first terms' correlation.

    `orders` sort the field, and each shift of the band with its gaps last.
    """
    scores, correlations = np.zeros(len(band)), np.zeros(len(band))
    of_all = _terms(field, orders[0], is_classes[0])
    for shift in range(len(band)):
        kept = orders[0][np.isfinite(band[shift][orders[0]])]
        if len(kept) < _LEAST_POINTS:
            continue
        of_field = of_all if len(kept) == len(field) else _terms(field, kept, is_classes[0])
        of_band = _terms(band[shift], orders[1][shift, : len(kept)], is_classes[1])
        means = of_field @ of_band.T / len(kept)
        scores[shift], correlations[shift] = (means * means).sum(), means[0, 0]
    return scores, correlations


@vectorised
def _terms(values: np.ndarray, order: np.ndarray, is_classes: bool) -> np.ndarray:
    """Centred terms: each class's indicator over the root of its share, or cosines of the rank.

    `order` lists the points in use from the least value up. The terms are 0 at the others.
    """
    terms = np.zeros((int(values[order[-1]]) + 1 if is_classes else _WAVES, len(values)))
    start = 0
    while start < len(order):
        value, stop = values[order[start]], start + 1
        while stop < len(order) and values[order[stop]] == value:
            stop += 1
        if is_classes:
            for at in range(start, stop):
                terms[int(value), order[at]] = math.sqrt(len(order) / (stop - start))
        else:
            first = math.cos(math.pi * (start + stop) / (2 * len(order)))
            before, cosine = 1.0, first
            for wave in range(_WAVES):
                for at in range(start, stop):
                    terms[wave, order[at]] = cosine
                before, cosine = cosine, 2 * first * cosine - before  # Chebyshev's recurrence
        start = stop
    for number in range(len(terms)):
        term, squares = terms[number], 0.0
        mean = term.sum() / len(order)
        for point in order:
            term[point] -= mean
            squares += term[point] ** 2
        if not is_classes:
            scale = 1 / max(math.sqrt(2**number * squares / len(order)), _LEAST_DEVIATION)
            for point in range(len(term)):
                term[point] *= scale
    return terms
