"""The change score, and the threshold that turns it into a decision.

Both dates are smoothed a little, each pixel gets its misfit under their `Relation`, and the misfit
is smoothed again. The score is that over its median, so 1 is an ordinary pixel.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rsindep.errors import InputError
from rsindep.methods.change.relation import Relation
from rsindep.methods.change.threshold import choose_threshold
from rsindep.numerics.blas import one_blas_thread
from rsindep.numerics.smoothing import gaussian_taps, inner_part, local_means

# Enough to calm speckle and half a pixel of misregistration, and to keep a new road.
_BAND_TAPS = gaussian_taps(0.65, 1)
# A narrow peak keeps the outlines of a change, and a wide foot fills in its weaker parts.
_MISFIT_TAPS = gaussian_taps(0.7, 6) + 0.22 * gaussian_taps(4.0, 6)
REACH = len(_BAND_TAPS) // 2 + len(_MISFIT_TAPS) // 2

FEWEST_PIXELS = 400  # about ten for each coefficient, since smoothed neighbours are much alike
_FITTED_PIXELS = 16_384  # twice as many give the same maps
_PIXELS_AT_ONCE = 2**15  # keeps a strip of smoothed bands in the processor's cache

Bands = Sequence[np.ndarray] | np.ndarray


@dataclass(frozen=True, eq=False)
class ChangeDetector:
    """A pixel has changed where its score is above `threshold`."""

    relation: Relation
    usual_misfit: float
    threshold: float

    def score(self, before: Bands, after: Bands, valid: np.ndarray) -> np.ndarray:
        """Score images of each date's bands, less `REACH` pixels on each side. Gaps are NaN."""
        rim = len(_BAND_TAPS) - 1
        misfit = np.empty([size - rim for size in valid.shape], np.float32)
        step = max(_PIXELS_AT_ONCE // valid.shape[1], 4 * rim)
        for top in range(0, len(misfit), step):
            rows = slice(top, top + step + rim)
            first, second = (
                _smoothed_pixels([band[rows] for band in date], valid[rows])
                for date in (before, after)
            )
            misfit[top : top + step].ravel()[:] = self.relation.misfit(first, second)
        [score] = local_means([misfit], inner_part(valid, rim // 2), _MISFIT_TAPS)
        score /= np.float32(self.usual_misfit)
        score[~inner_part(valid, REACH)] = np.nan
        return score


@one_blas_thread()
def fit_change(before: Bands, after: Bands, valid: np.ndarray, seed: int = 0) -> ChangeDetector:
    """Fit to a sample of square windows, which lie side by side in each image.

    The outer `REACH` pixels of a window only serve as the neighbours of the others.
    """
    size = len(valid)
    is_inner = np.zeros((size, size), bool)
    inner_part(is_inner, REACH)[:] = True
    counted = valid & np.tile(is_inner, valid.shape[1] // size)
    if counted.sum() < FEWEST_PIXELS:
        raise InputError(
            f"only {counted.sum()} pixels are valid on both dates; "
            f"finding change takes at least {FEWEST_PIXELS}"
        )
    rng = np.random.default_rng(seed)
    candidates = np.flatnonzero(inner_part(counted, len(_BAND_TAPS) // 2))
    drawn = rng.permutation(candidates)[:_FITTED_PIXELS]
    first, second = (
        np.array([_smoothed_pixels([band], valid)[0, drawn] for band in date])
        for date in (before, after)
    )
    unscaled = ChangeDetector(Relation.fit(first, second, rng), 1.0, np.inf)

    misfits = unscaled.score(before, after, valid)[inner_part(counted, REACH)]
    # The median misfit is at least about 1, unless the dates are copies of each other.
    usual = max(float(np.median(misfits)), 1.0)
    unrelated = float(np.median(unscaled.relation.misfit(first, np.roll(second, 1, axis=1))))
    threshold = choose_threshold(misfits / usual, unrelated / usual)
    return replace(unscaled, usual_misfit=usual, threshold=threshold)


def _smoothed_pixels(bands: Bands, valid: np.ndarray) -> np.ndarray:
    return local_means(bands, valid, _BAND_TAPS).reshape(len(bands), -1)
