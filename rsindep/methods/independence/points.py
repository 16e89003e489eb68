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

from rsindep.methods.independence.block_scores import spatial_blocks
from rsindep.methods.independence.information import (
    NO_INFORMATION,
    CodedBand,
    held_out_information,
)
from rsindep.methods.independence.pairs import Finding
from rsindep.methods.independence.ranks import CLASSES, by_frequency
from rsindep.methods.independence.residuals import Conditioning, ordered_classes
from rsindep.methods.independence.shifts import TIE
from rsindep.methods.independence.verdict import (
    CONSTANT_BAND,
    DETERMINED,
    TOO_FEW_POINTS,
    Verdict,
    undecided,
)
from rsindep.numerics.jit import compiled

_LEAST_POINTS = 10  # fewer cannot show a curve
_WAVES = 3  # of rank: a slope, a hump and an S. Each counts half as much as the one before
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
    field: np.ndarray, band: np.ndarray, is_classes: tuple[bool, bool], alpha: float
) -> tuple[Verdict, float]:
    """The verdict, and the variance of a correlation by chance."""
    known = np.isfinite(band)
    if is_classes[0]:
        field = np.minimum(by_frequency(field), CLASSES - 1)
    if is_classes[1]:
        band[known] = np.minimum(by_frequency(band[known]), CLASSES - 1)
    overlaps = known.sum(axis=1)
    verdicts, chance = [], []
    for shifts in np.split(np.arange(1, len(band)), 2):
        enough = overlaps[shifts] >= max(np.median(overlaps[shifts]) / 2, _LEAST_POINTS)
        used = np.append(0, shifts[enough])
        if 1 / len(used) > alpha:
            return undecided(TOO_FEW_POINTS), 1 / len(field)
        scores, correlations = _scores(field.astype(float), band[used].astype(float), *is_classes).T
        scores *= np.sqrt(overlaps[used])
        p_value = float(np.mean(scores >= scores[0] * (1 - TIE)))
        scores = ((scores - scores.mean()) / (scores.std() or 1)).astype(np.float32)
        verdicts.append(Verdict(p_value, p_value <= alpha, None, float(scores[0]), scores[1:]))
        chance.append(np.mean(correlations[1:] ** 2 * np.sqrt(overlaps[used[1:]] / len(field))))
    return max(verdicts, key=Verdict.doubt), max(*chance, 1 / len(field))


@compiled
def _scores(
    field: np.ndarray, band: np.ndarray, field_is_classes: bool, band_is_classes: bool
) -> np.ndarray:
    """For each shift, on the points that it keeps: the score, and the first terms' correlation."""
    found = np.zeros((len(band), 2))
    of_all = _terms(field, field_is_classes)
    for shift in range(len(band)):
        known = np.isfinite(band[shift])
        of_field = of_all if known.all() else _terms(field[known], field_is_classes)
        of_band = _terms(band[shift][known], band_is_classes)
        for a in of_field:
            for b in of_band:
                found[shift, 0] += np.mean(a * b) ** 2
        found[shift, 1] = np.mean(of_field[0] * of_band[0])
    return found


@compiled
def _terms(values: np.ndarray, is_classes: bool) -> np.ndarray:
    """Centred terms: each class's indicator over the root of its share, or cosines of the rank."""
    if is_classes:
        terms = np.zeros((int(values.max()) + 1, len(values)))
        for code in range(len(terms)):
            share = np.mean(values == code)
            if share > 0:
                terms[code] = ((values == code) - share) / np.sqrt(share)
        return terms
    ordered = np.sort(values)
    below, up_to = np.searchsorted(ordered, values), np.searchsorted(ordered, values, "right")
    angles = np.pi * (below + up_to) / (2 * len(values))
    terms = np.empty((_WAVES, len(values)))
    for wave in range(_WAVES):
        cosine = np.cos((wave + 1) * angles)
        terms[wave] = (cosine - cosine.mean()) / max(cosine.std(), 1e-9) / np.sqrt(2.0**wave)
    return terms
