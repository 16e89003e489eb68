"""What a band's ranks say of its layout: the signs that shifting alone would mislead."""

import hashlib
import math

import numpy as np

from rsindep.independence.tables import CLASSES

RANK_LEVELS = 2**16
FEW_DEGREES_OF_FREEDOM = 20
ALIKE_FROM_AFAR = 0.8
REPEATED_SHARE = 0.3
MAX_STEP = 8
_BLOCKS = 8


def mid_ranks(values: np.ndarray) -> np.ndarray:
    """Ranks scaled to the range of uint16. Equal values share the middle of their ranks.

    >>> mid_ranks(np.array([7.5, -1, 7.5, 3])) / RANK_LEVELS
    array([0.75 , 0.125, 0.75 , 0.375])
    """
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    middles = (2 * np.cumsum(counts) - counts) * (RANK_LEVELS // 2) // len(values)
    return middles.astype(np.uint16)[inverse]


def rank_classes(ranks: np.ndarray) -> np.ndarray:
    return (ranks // (RANK_LEVELS // CLASSES)).astype(np.uint8)


def content_key(ranks: np.ndarray) -> bytes:
    """Orders bands whatever their names or places."""
    return hashlib.sha256(ranks.tobytes()).digest()


def residual_ranks(ranks: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """Ranks of each pixel less the mean of the valid pixels in its 3 x 3 window."""
    means = _window_sums(_plane(ranks, valid))[valid] / _window_sums(_plane(1, valid))[valid]
    return mid_ranks(ranks - means)


class Texture:
    """A band's strongest frequencies, its look from afar, and where it repeats a neighbour."""

    def __init__(self, ranks: np.ndarray, valid: np.ndarray) -> None:
        plane = _plane(ranks - ranks.mean(), valid)
        self.frequencies, self.power = _spectral_peaks(plane)
        self.outline = _outline(plane, valid)
        self.repeats = [
            np.packbits((grid[1:] == grid[:-1])[mask[1:] & mask[:-1]])
            for grid, mask in ((plane, valid), (plane.T, valid.T))
        ]
        self.neighbours = [int(np.sum(mask[1:] & mask[:-1])) for mask in (valid, valid.T)]
        self.tie_chance = float(np.sum((np.bincount(ranks) / len(ranks)) ** 2))


def share_few_frequencies(a: Texture, b: Texture) -> bool:
    """Whether the bands' correlation has few degrees of freedom, 1 / sum(Pa Pb).

    P is a periodogram that sums to one. This is the effective sample size of Clifford, Richardson
    and Hemon (1989), written over frequencies.
    """
    _, in_a, in_b = np.intersect1d(a.frequencies, b.frequencies, True, return_indices=True)
    return bool(a.power[in_a] @ b.power[in_b] > 1 / FEW_DEGREES_OF_FREEDOM)


def look_alike(a: Texture, b: Texture) -> bool:
    """Whether the bands' means over 8 x 8 parts of the grid are strongly correlated."""
    return bool(abs(a.outline @ b.outline) >= ALIKE_FROM_AFAR)


def repeat_steps(a: Texture, b: Texture) -> tuple[int, int]:
    """The row and column steps that skip the pixels which upsampling repeated in both bands."""
    chance = a.tie_chance * b.tie_chance
    steps = []
    for in_a, in_b, neighbours in zip(a.repeats, b.repeats, a.neighbours, strict=True):
        equal = int(np.bitwise_count(in_a & in_b).sum()) / max(neighbours, 1)
        share = (equal - chance) / (1 - chance)
        run = 1 / max(1 - share, 1 / MAX_STEP)
        steps.append(math.ceil(run - 0.1) if share >= REPEATED_SHARE else 1)
    return steps[0], steps[1]


def _plane(values: np.ndarray | float, valid: np.ndarray) -> np.ndarray:
    plane = np.zeros(valid.shape, np.float32)
    plane[valid] = values
    return plane


def _window_sums(plane: np.ndarray) -> np.ndarray:
    padded = np.pad(plane, 1)
    rows = padded[:-2] + padded[1:-1] + padded[2:]
    return rows[:, :-2] + rows[:, 1:-1] + rows[:, 2:]


def _spectral_peaks(plane: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The frequencies with over 0.1% of the power. The rest add under 0.002 to sum(Pa Pb)."""
    power = np.abs(np.fft.fft2(plane)).ravel().astype(np.float64) ** 2
    peaks = np.flatnonzero(power > 1e-3 * power.sum())
    return peaks, power[peaks] / power.sum()


def _outline(plane: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """Block means as a unit vector, weighted so that a dot product is their correlation."""
    rows, columns = (np.arange(size) * _BLOCKS // size for size in valid.shape)
    blocks = (rows[:, None] * _BLOCKS + columns)[valid]
    outline = np.bincount(blocks, plane[valid]) / np.sqrt(np.maximum(np.bincount(blocks), 1))
    return outline / max(float(np.linalg.norm(outline)), 1e-9)
