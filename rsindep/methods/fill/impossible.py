"""Values that can be no measurement, and so are fill in any shape, or without having been seen."""

from collections.abc import Sequence

import numpy as np

from rsindep.methods.fill.kinds import FarCodes, Fill
from rsindep.methods.fill.values import SampledBand, is_like_rain, thinned

# Dark water and shadow keep over a tenth of the median in some band, if only by the haze.
_NEAR_ZERO = 0.1
# A band that approaches 0 has more of its pixels near it than these, which are defects.
_STRAY_SHARE = 0.001
# Each is read whenever a band of its group is, so they are few. Three span the spectrum.
_MOST_WITNESSES = 3
# Not -99, 999 or 9999, which a depth or a cloud outside the windows may well measure.
_LOW_CODES = (-(2**31), 1 - 2**31, -999999, -99999, -32768, -32767, -9999, -999)
_HIGH_CODES = (32767, 65535, 2**31 - 1, 2**32 - 1)
# Ground that was not seen may go past the extremes of what was, but not this many times as far.
_LOW_MARGIN, _HIGH_MARGIN = 10, 2


def shared_zeros(bands: list[SampledBand], group: Sequence[int]) -> tuple[Fill | None, bool]:
    """0 in all of a group's bands, if no ground comes near that, and whether it was seen."""
    measured = [at for at in group if bands[at].extremes and not bands[at].holds_classes]
    if len(measured) < 2:
        return None, False
    held = Fill(tuple(measured), (0,) * len(measured)).pixels([band.values for band in bands])
    held &= np.logical_and.reduce([bands[at].valid for at in measured])
    far = next((at for at in measured if _keeps_from_zero(bands[at], held)), None)
    if far is None:
        return None, False
    if not (is_seen := bool(held.any())):
        spread = far, measured[-1], measured[0], measured[len(measured) // 2]
        measured = list(dict.fromkeys(spread))[:_MOST_WITNESSES]
    near = ~held
    for band in (bands[at] for at in measured):
        bound = _near_bound(_sizes(band), band)
        near &= band.valid & (band.values <= bound) & (band.values >= -bound)
        if not near.any():
            return Fill(tuple(measured), (0,) * len(measured), tuple(group)), is_seen
    return None, False


def far_codes(band: SampledBand, at: int) -> FarCodes | None:
    """The customary codes that the band's type can hold, and that lie far beyond its values."""
    if not band.extremes:
        return None
    lowest, highest = band.extremes
    dtype = band.values.dtype
    if dtype.kind not in "iuf" or dtype.itemsize == 1 or dtype == np.float16:
        return None
    codes = [x for x in _LOW_CODES if x < _LOW_MARGIN * lowest]
    codes += [x for x in _HIGH_CODES if x > _HIGH_MARGIN * highest]
    if dtype.kind != "f":
        # Within an integer type's range, a high code may be a bright target.
        limits = np.iinfo(dtype)
        codes = [x for x in codes if limits.min <= x < 0 or x == limits.max]
    elif max(-lowest, highest) > _HIGH_CODES[-1]:
        return None  # such as molecules a square centimetre
    stored = tuple(np.array(codes, dtype).tolist())
    return FarCodes((at,), stored) if stored else None


def _keeps_from_zero(band: SampledBand, held: np.ndarray) -> bool:
    """Whether the band is 0 only at the pixels `held`, and does not approach it."""
    sizes = _sizes(band)
    if not sizes.size or np.mean(sizes <= _near_bound(sizes, band)) > _STRAY_SHARE:
        return False
    alone = np.count_nonzero((band.values == 0) & band.valid & ~held)
    return bool(alone <= _STRAY_SHARE * band.valid.sum()) and not is_like_rain(sizes)


def _sizes(band: SampledBand) -> np.ndarray:
    """Sorted distances from 0 of a sample of the other values."""
    sample = thinned(band.values[band.valid & (band.values != 0)])
    return np.sort(np.abs(sample.astype(float)))


def _near_bound(sizes: np.ndarray, band: SampledBand) -> float:
    """An integer can come no nearer to 0 than 1."""
    bound = _NEAR_ZERO * float(np.median(sizes)) if sizes.size else 0.0
    return bound if band.values.dtype.kind == "f" else max(int(bound), 1)
