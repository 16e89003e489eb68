"""How well `map --window` tells related ground from unrelated: `python -m benchmarks.windows`."""

from functools import partial

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks import null_scenes as scenes
from benchmarks.calibration import draws, print_header, print_row
from rsindep.methods.independence.windows import window_strengths

SIDES = 8, 16, 32
TRIALS = 20


def in_strips(rng, sigma, side):
    """The windows' strengths on strips with r = 0.8, 0 and -0.8, and which windows are related."""
    a, other = scenes.fields(rng, sigma, size=384)
    r = np.repeat([0.8, 0, -0.8], 128)
    found = window_strengths(a, r * a + np.sqrt(1 - r * r) * other, np.isfinite(a), side)
    return found.ravel(), np.broadcast_to(r[::side] != 0, found.shape).ravel()


def cell(sigma, side):
    trials = draws(partial(in_strips, sigma=sigma, side=side), TRIALS)
    found, related = map(np.concatenate, zip(*trials, strict=True))
    return f"{roc_auc_score(related, found):.2f}, {abs(found[~related].mean()):.2f}"


if __name__ == "__main__":
    print_header("smoothed over", *(f"window of {side}" for side in SIDES))
    for sigma in 0, 2, 4:
        print_row(f"{sigma} pixels", *(cell(sigma, side) for side in SIDES))
