"""Whether two bands have sharp edges in the same places, as where two land covers meet."""

import numpy as np

from rsindep.methods.independence.ranks import RANK_LEVELS
from rsindep.methods.independence.shifts import TIE, AllShifts

_PIXELS_ALONG = 3  # quietens noise, and still follows an edge that bends
_GENTLE_STEP = 1 / 8  # of all ranks; ramps and smooth fields stay below it


def edge_p_value(a: np.ndarray, b: np.ndarray, valid: np.ndarray, shifts: AllShifts) -> float:
    """The share of all torus shifts at which the steps of two bands' ranks match as well as now.

    The match is |sum(Sa Sb)| / sqrt(overlap), for the steps S of `sharp_steps`. Steps have signs,
    so a shared pattern of variance adds nothing to the sum. Every shift counts, because one in 64
    keeps a straight edge in place on a grid of 64 x 64, and a sample would blur that share.
    """
    of_a, of_b = (shifts.spectrum(sharp_steps(ranks, valid)) for ranks in (a, b))
    matches = shifts.matches(of_a, of_b)
    return float(np.mean(matches >= matches[0] - TIE))


def sharp_steps(ranks: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """By how much the ranks' steps exceed a gentle one, down and across the grid: (2, H, W).

    A step is the difference between neighbours, averaged along the edge to quieten noise.
    It is zero where one of those pixels is missing.
    """
    plane = np.full(valid.shape, np.nan)
    plane[valid] = ranks / RANK_LEVELS
    steps = np.stack([_steps_down(plane), _steps_down(plane.T).T])
    return np.where(np.abs(steps) > _GENTLE_STEP, steps - np.copysign(_GENTLE_STEP, steps), 0)


def _steps_down(plane: np.ndarray) -> np.ndarray:
    padded = np.pad(plane, [(0, 1), (0, _PIXELS_ALONG - 1)], constant_values=np.nan)
    differences = np.diff(padded, axis=0)
    return np.lib.stride_tricks.sliding_window_view(differences, plane.shape)[0].mean(axis=0)
