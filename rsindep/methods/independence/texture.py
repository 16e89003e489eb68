"""What a band's ranks say of its layout: the signs that shifting alone would mislead."""

import hashlib
import math

import numpy as np

from rsindep.methods.independence.shifts import CLASSES

RANK_LEVELS = 2**16

# The thresholds were set on the scenes of benchmarks/calibration.py.
_FEW_DEGREES_OF_FREEDOM = 20
_FEW_OUTLINE_DEGREES = 7
_WAVES_IN_A_RAMP = 2.5
_ALIKE_FROM_AFAR = 0.65
_PERIODIC = 1 / 100
_SLANT_RATIO = 2
_REPEATED_SHARE = 0.005
_REPEATS_CORRELATION = 0.3
_LONGEST_RUN = 1.3  # over the mean run, where the coarse grid is rotated
_MAX_STEP = 8
_BLOCKS = 8
_LEAST_PEAK = 3e-4


def mid_ranks(values: np.ndarray) -> np.ndarray:
    """Ranks scaled to the range of uint16. Equal values share the middle of their ranks.

    >>> mid_ranks(np.array([7.5, -1, 7.5, 3])) / RANK_LEVELS
    array([0.75 , 0.125, 0.75 , 0.375])
    """
    if values.dtype.kind in "iu" and values.itemsize <= 2 and len(values):  # quicker than a sort
        inverse = values.astype(np.intp) - int(values.min())
        counts = np.bincount(inverse)
    else:
        _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    middles = (2 * np.cumsum(counts) - counts) * (RANK_LEVELS // 2) // len(values)
    return middles.astype(np.uint16)[inverse]


def rank_classes(ranks: np.ndarray) -> np.ndarray:
    return (ranks // (RANK_LEVELS // CLASSES)).astype(np.uint8)


def content_key(ranks: np.ndarray) -> bytes:
    """Orders bands whatever their names or places."""
    return hashlib.sha256(ranks.tobytes()).digest()


def local_ranks(ranks: np.ndarray, valid: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's rank among eight neighbours, and the mask of the pixels that have all eight.

    Unlike the difference from their mean, its spread does not follow the band's level. On larger
    grids the neighbours are up to three pixels away, so that a coarser band shows its detail too.
    """
    plane = np.where(valid, _plane(ranks, valid), np.nan)
    reach = [min(size // 48 + 1, 3) if size > 2 else 0 for size in valid.shape]
    padded = np.pad(plane, [(side, side) for side in reach], constant_values=np.nan)
    windows = np.lib.stride_tricks.sliding_window_view(padded, valid.shape)
    neighbours = windows[:: max(reach[0], 1), :: max(reach[1], 1)]
    balance = np.sign(plane - neighbours).sum(axis=(0, 1))
    whole = np.isfinite(balance)
    return mid_ranks(balance[whole].astype(np.int16)), whole


class Texture:
    """A band's strongest frequencies, its look from afar, and where it repeats a neighbour."""

    def __init__(self, ranks: np.ndarray, valid: np.ndarray) -> None:
        plane = _plane(ranks - ranks.mean(), valid)
        self.frequencies, self.power = _spectral_peaks(plane)
        rows, columns = np.divmod(self.frequencies, valid.shape[1])
        self.flipped_frequencies = rows * valid.shape[1] + -columns % valid.shape[1]
        self.pixels = len(ranks)
        self.outline = _outline(plane, valid)
        self.repeats = [
            np.packbits((grid[1:] == grid[:-1])[mask[1:] & mask[:-1]])
            for grid, mask in ((plane, valid), (plane.T, valid.T))
        ]
        self.neighbours = [int(np.sum(mask[1:] & mask[:-1])) for mask in (valid, valid.T)]
        self.tie_chance = float(np.sum((np.bincount(ranks) / len(ranks)) ** 2))


def correlation_variance(a: Texture, b: Texture, flipped: bool = False) -> float:
    """The variance of the correlation between unrelated bands of these textures, sum(Pa Pb).

    P is a periodogram that sums to one. This is one over the effective sample size of Clifford,
    Richardson and Hemon (1989), written over frequencies. `flipped` mirrors the second band.
    """
    of_b = b.flipped_frequencies if flipped else b.frequencies
    _, in_a, in_b = np.intersect1d(a.frequencies, of_b, True, return_indices=True)
    return float(a.power[in_a] @ b.power[in_b])


def share_few_frequencies(a: Texture, b: Texture) -> bool:
    """Whether a few waves settle the correlation of the pixels or outlines, or both are ramps.

    Ramps at right angles share no wave, yet the grid's corners make them look dependent.
    """
    return (
        correlation_variance(a, b) > 1 / _FEW_DEGREES_OF_FREEDOM
        or a.outline**2 @ b.outline**2 > 1 / _FEW_OUTLINE_DEGREES
        or min(np.sum(a.outline**4), np.sum(b.outline**4)) > 1 / _WAVES_IN_A_RAMP
    )


def share_a_period(a: Texture, b: Texture) -> bool:
    """For local ranks: whether a few waves hold far more of both than they would of noise."""
    return correlation_variance(a, b) > _PERIODIC + 3 / a.pixels


def share_oblique_streaks(a: Texture, b: Texture) -> bool:
    """Whether both bands have streaks of one slant: they match far less if one is mirrored."""
    flipped = correlation_variance(a, b, flipped=True) + 1 / a.pixels
    return correlation_variance(a, b) > _SLANT_RATIO * flipped


def look_alike(a: Texture, b: Texture) -> bool:
    """Whether the bands' means over 8 x 8 parts of the grid are strongly correlated."""
    return bool(abs(a.outline @ b.outline) >= _ALIKE_FROM_AFAR)


def repeat_steps(a: Texture, b: Texture) -> tuple[int, int]:
    """The row and column steps that skip the pixels which upsampling repeated in both bands.

    Its sign is that the bands repeat their neighbours in the same places. If a share e of the
    neighbours is equal in both, beyond chance, the repeats come in runs of 1 / (1 - e).
    """
    chance = a.tie_chance * b.tie_chance
    steps = []
    for in_a, in_b, neighbours in zip(a.repeats, b.repeats, a.neighbours, strict=True):
        of_a, of_b, of_both = (
            int(np.bitwise_count(bits).sum()) / max(neighbours, 1)
            for bits in (in_a, in_b, in_a & in_b)
        )
        spread = math.sqrt(of_a * (1 - of_a) * of_b * (1 - of_b))
        together = of_both - of_a * of_b >= _REPEATS_CORRELATION * spread
        share = (of_both - chance) / (1 - chance)
        step = math.ceil(_LONGEST_RUN / max(1 - share, _LONGEST_RUN / _MAX_STEP))
        steps.append(step if together and share >= _REPEATED_SHARE else 1)
    return steps[0], steps[1]


def _plane(values: np.ndarray | float, valid: np.ndarray) -> np.ndarray:
    plane = np.zeros(valid.shape, np.float32)
    plane[valid] = values
    return plane


def _spectral_peaks(plane: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The strong frequencies, and their shares of the power. The rest add little to sum(Pa Pb)."""
    power = np.abs(np.fft.fft2(plane)).ravel().astype(np.float64) ** 2
    peaks = np.flatnonzero(power > _LEAST_PEAK * power.sum())
    return peaks.astype(np.int32), (power[peaks] / power.sum()).astype(np.float32)


def _outline(plane: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """The means over 8 x 8 blocks as a unit vector of waves, the longest first.

    The waves are cosines made orthonormal over the valid pixels. So a ramp is one or two waves
    under any mask, and the dot product of two outlines is the correlation of the means.
    """
    rows, columns = (np.arange(size) * _BLOCKS // size for size in valid.shape)
    blocks = (rows[:, None] * _BLOCKS + columns)[valid]
    filled = np.flatnonzero(np.bincount(blocks))
    weights = np.sqrt(np.bincount(blocks)[filled])
    steps = np.arange(_BLOCKS)
    cosines = np.cos(np.pi * np.outer(steps + 0.5, steps) / _BLOCKS)
    longest_first = np.argsort(np.hypot.outer(steps, steps), axis=None, kind="stable")
    waves, _ = np.linalg.qr(weights[:, None] * np.kron(cosines, cosines)[filled][:, longest_first])
    outline = np.bincount(blocks, plane[valid])[filled] / weights @ waves
    return outline / max(float(np.linalg.norm(outline)), 1e-9)
