"""What a band's ranks say of its layout: the signs that shifting alone would mislead.

The thresholds were set on the scenes of benchmarks/calibration.py.
"""

import math
from functools import cached_property, lru_cache

import numpy as np

_FEW_WAVES = 20  # effective observations; with fewer, the shifts raise too many false alarms
_FEW_OUTLINE_WAVES = 7  # the same from afar, where noise would hide how few there are
_WAVES_IN_A_RAMP = 2.5  # a ramp in any direction is one or two cosines
_ALIKE_FROM_AFAR = 0.65  # a shared field under equal noise exceeds this correlation of outlines
_OUTLINE_BLOCKS = 8  # on a side: enough pixels in each to average noise away at 64 x 64
_SLANT_RATIO = 2  # textures with no slant stay near 1
_REPEATED_SHARE = 0.005  # one repeated row in 200; rarer ones do no harm
_REPEATS_CORRELATION = 0.3  # upsampling gives nearly 1, and ties of real bands far less
_LONGEST_RUN = 1.3  # over the mean run, where the coarse grid is rotated
_MAX_STEP = 8  # more would leave too few pixels to test
_PEAK = 12  # times the nearby power; noise reaches it at about one frequency in 10,000
_NEARBY = 6  # frequencies to each side of a peak: their mean is steady, and still local
_FEWEST_LINES = 3  # across the grid; longer waves are trends
_LINES_REACH = 5  # times what the peaks and chance give, since weaker harmonics add to them
_LINES_MATTER = 0.25  # of a chance correlation's deviation; less hardly moves a p-value


class Texture:
    """A band's periodogram, its look from afar, and where it repeats a neighbour."""

    def __init__(self, ranks: np.ndarray, valid: np.ndarray) -> None:
        self._valid = valid
        self._plane = np.zeros(valid.shape, np.float32)
        self._plane[valid] = ranks - ranks.mean()
        power = np.abs(np.fft.fft2(self._plane)) ** 2
        self.power = power / max(power.sum(), 1)
        self.pixels = len(ranks)
        both_ways = (self._plane, valid), (self._plane.T, valid.T)
        # As the bits of Python integers, which each of many pairs can compare at little cost.
        self.repeats = [
            int.from_bytes(np.packbits((plane[1:] == plane[:-1])[mask[1:] & mask[:-1]]).tobytes())
            for plane, mask in both_ways
        ]
        self.neighbours = [int(np.sum(mask[1:] & mask[:-1])) for _, mask in both_ways]
        self.repeat_counts = [bits.bit_count() for bits in self.repeats]
        self.tie_chance = float(np.sum((np.bincount(ranks) / len(ranks)) ** 2))

    @cached_property
    def mirrored_power(self) -> np.ndarray:
        """The periodogram of the band turned left to right."""
        return np.roll(self.power[:, ::-1], 1, axis=1)

    @cached_property
    def outline(self) -> np.ndarray:
        """The means over 8 x 8 blocks as a unit vector of waves, the longest first.

        The waves are cosines made orthonormal over the valid pixels. So a ramp is one or two waves
        under any mask, and the dot product of two outlines is the correlation of the means.
        """
        side, valid = _OUTLINE_BLOCKS, self._valid
        rows, columns = (np.arange(size) * side // size for size in valid.shape)
        blocks = (rows[:, None] * side + columns)[valid]
        sizes = np.bincount(blocks)
        outline = np.bincount(blocks, self._plane[valid])[sizes > 0] / np.sqrt(sizes[sizes > 0])
        outline = outline @ _waves(tuple(sizes.tolist()))
        return outline / max(float(np.linalg.norm(outline)), 1e-9)

    @cached_property
    def peaks(self) -> set[int]:
        """The frequencies that stand out from their neighbours in both row and column.

        Those come from lines that repeat. One straight edge raises a whole ridge instead.
        """
        nearby = [step for step in range(-_NEARBY, _NEARBY + 1) if abs(step) > 1]
        around = np.maximum(
            *(np.mean([np.roll(self.power, step, axis) for step in nearby], 0) for axis in (0, 1))
        )
        cycles = (np.abs(np.fft.fftfreq(size, 1 / size)) for size in self.power.shape)
        repeating = np.maximum.outer(*cycles) >= _FEWEST_LINES
        return set(np.flatnonzero(repeating & (self.power > _PEAK * around)).tolist())


@lru_cache(maxsize=16)
def _waves(block_sizes: tuple[int, ...]) -> np.ndarray:
    """(blocks with pixels, waves). Bands with the same gaps share them."""
    side, sizes = _OUTLINE_BLOCKS, np.array(block_sizes)
    steps, filled = np.arange(side), np.flatnonzero(sizes)
    cosines = np.cos(np.pi * np.outer(steps + 0.5, steps) / side)
    longest_first = np.argsort(np.hypot.outer(steps, steps), axis=None, kind="stable")
    patterns = np.kron(cosines, cosines)[filled][:, longest_first]
    return np.linalg.qr(np.sqrt(sizes[filled, None]) * patterns).Q


def correlation_variance(a: Texture, b: Texture) -> float:
    """The variance of the correlation between unrelated bands of these textures, sum(Pa Pb).

    P is a periodogram that sums to one. This is one over the effective sample size of Clifford,
    Richardson and Hemon (1989), written over frequencies.
    """
    return float(np.vdot(a.power, b.power))


def share_few_waves(a: Texture, b: Texture) -> bool:
    """Whether a few waves settle the correlation of the pixels or outlines, or both are ramps.

    Ramps at right angles share no wave, yet the grid's corners make them look dependent.
    """
    return bool(
        correlation_variance(a, b) > 1 / _FEW_WAVES
        or a.outline**2 @ b.outline**2 > 1 / _FEW_OUTLINE_WAVES
        or min(np.sum(a.outline**4), np.sum(b.outline**4)) > 1 / _WAVES_IN_A_RAMP
    )


def reach_of_lines(a: Texture, b: Texture) -> float:
    """The correlation up to which lines that repeat alike in both bands can explain a dependence.

    Resampling leaves such lines. It is 0 if they are too weak to matter.
    """
    if not (shared := sorted(a.peaks & b.peaks)):
        return 0.0
    from_lines = float(np.sqrt(a.power.take(shared) * b.power.take(shared)).sum())
    by_chance = math.sqrt(correlation_variance(a, b))
    return _LINES_REACH * (from_lines + by_chance) if from_lines > _LINES_MATTER * by_chance else 0


def share_oblique_streaks(a: Texture, b: Texture) -> bool:
    """Whether both bands have streaks of one slant: they match far less if one is mirrored."""
    return correlation_variance(a, b) > _SLANT_RATIO * float(np.vdot(a.power, b.mirrored_power))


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
    for axis in (0, 1):
        neighbours = max(a.neighbours[axis], 1)
        of_a, of_b = a.repeat_counts[axis] / neighbours, b.repeat_counts[axis] / neighbours
        of_both = (a.repeats[axis] & b.repeats[axis]).bit_count() / neighbours
        spread = math.sqrt(of_a * (1 - of_a) * of_b * (1 - of_b))
        together = of_both - of_a * of_b >= _REPEATS_CORRELATION * spread
        share = (of_both - chance) / (1 - chance)
        step = math.ceil(_LONGEST_RUN / max(1 - share, _LONGEST_RUN / _MAX_STEP))
        steps.append(step if together and share >= _REPEATED_SHARE else 1)
    return steps[0], steps[1]
