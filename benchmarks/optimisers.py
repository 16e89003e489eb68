"""Branishti's (2014) comparison of five optimisers of the bandwidth criterion, beside our search.

Run as `python -m benchmarks.optimisers`. Each optimiser gets the same normal samples, and succeeds
when the criterion at its answer is within 1e-4 of the global minimum.
"""

import time

import numpy as np

from rsindep.methods.density.criterion import ClosedFormCriterion
from rsindep.numerics.search import best_bandwidth

SAMPLES, SIZE = 200, 100
LOW, HIGH, TOLERANCE, MAX_STEPS = 0.1, 2.0, 1e-3, 50


class Counted:
    """A criterion that counts the values of W, W' and W'' asked of it."""

    def __init__(self, criterion):
        self.criterion, self.evaluations = criterion, 0

    def __call__(self, h, derivative=0):
        self.evaluations += np.size(h)
        return self.criterion(h, derivative)


def golden_section(w):
    shrink = (np.sqrt(5) - 1) / 2
    low, high = LOW, HIGH
    left, right = high - shrink * (high - low), low + shrink * (high - low)
    w_left, w_right = w(left), w(right)
    while high - low > TOLERANCE:
        if w_left < w_right:
            high, right, w_right = right, left, w_left
            left = high - shrink * (high - low)
            w_left = w(left)
        else:
            low, left, w_left = left, right, w_right
            right = low + shrink * (high - low)
            w_right = w(right)
    return (low + high) / 2


def successive_parabolas(w):
    """Move to the vertex of the parabola through the three best points so far."""
    points = sorted((w(h), h) for h in (LOW, (LOW + HIGH) / 2, HIGH))
    for _ in range(MAX_STEPS):
        values, at = zip(*points[:3], strict=True)
        curvature, slope, _ = np.polyfit(at, values, 2)
        h = np.clip(-slope / (2 * curvature), LOW, HIGH)
        if curvature <= 0 or np.abs(np.subtract(at, h)).min() < TOLERANCE:
            break
        points = sorted([*points, (w(h), h)])
    return points[0][1]


def cubic_interpolation(w):
    """Davidon's method: the minimum of the cubic that has W and W' at both ends of a bracket."""
    ends = [(h, w(h), w(h, 1)) for h in (LOW, HIGH)]
    if not ends[0][2] < 0 < ends[1][2]:
        return min(ends, key=lambda end: end[1])[0]
    last = np.inf
    for _ in range(MAX_STEPS):
        (a, w_a, slope_a), (b, w_b, slope_b) = ends
        z = 3 * (w_a - w_b) / (b - a) + slope_a + slope_b
        root = np.sqrt(z * z - slope_a * slope_b)
        h = b - (b - a) * (slope_b + root - z) / (slope_b - slope_a + 2 * root)
        if abs(h - last) < TOLERANCE:
            break
        last, slope = h, w(h, 1)
        ends[int(slope >= 0)] = (h, w(h), slope)
    return h


def newton(w):
    return _follow_steps(lambda h: w(h, 1) / w(h, 2))


def finite_difference_newton(w):
    def step(h):
        before, here, after = w(h - TOLERANCE), w(h), w(h + TOLERANCE)
        return TOLERANCE * (after - before) / (2 * (after - 2 * here + before))

    return _follow_steps(step)


def _follow_steps(step):
    h = (LOW + HIGH) / 2
    for _ in range(MAX_STEPS):
        last, h = h, np.clip(h - step(h), LOW, HIGH)
        if abs(h - last) < TOLERANCE:
            break
    return h


OPTIMISERS = {
    "golden section": golden_section,
    "successive parabolas": successive_parabolas,
    "cubic interpolation (W, W')": cubic_interpolation,
    "Newton (W', W'')": newton,
    "finite-difference Newton": finite_difference_newton,
    "rsindep: 2 grids of 64 (closed form)": lambda w: best_bandwidth(w, LOW, HIGH, points=64),
    "rsindep: 2 grids of 16 (pair sums)": lambda w: best_bandwidth(w, LOW, HIGH, points=16),
}


def main():
    samples = np.random.default_rng(0).normal(size=(SAMPLES, SIZE))
    criteria = [ClosedFormCriterion(sample) for sample in samples]
    curves = np.array([w(np.linspace(LOW, HIGH, 20_000)) for w in criteria])
    falls = np.diff(curves) < 0
    minima = (falls[:, :-1] & ~falls[:, 1:]).sum(axis=1)
    print(f"The criterion has a median of {np.median(minima):.0f} local minima.\n")
    print("| optimiser | evaluations | time, golden section = 1 | success |\n|---|---|---|---|")
    seconds = []
    for name, optimise in OPTIMISERS.items():
        counted = [Counted(w) for w in criteria]
        start = time.process_time()
        answers = [optimise(w) for w in counted]
        seconds.append(time.process_time() - start)
        reached = np.array([w(h) for w, h in zip(criteria, answers, strict=True)])
        success = np.mean(reached < curves.min(axis=1) + 1e-4)
        evaluations = np.mean([w.evaluations for w in counted])
        print(f"| {name} | {evaluations:.0f} | {seconds[-1] / seconds[0]:.2f} | {success:.0%} |")


if __name__ == "__main__":
    main()
