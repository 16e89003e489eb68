"""The error of the mutual information, and how often its 95% interval covers the truth.

python -m benchmarks.information [TRIALS]
"""

import sys
from functools import partial

import numpy as np

from benchmarks import null_scenes as scenes
from benchmarks.calibration import draws, print_header, print_row
from rsindep.methods.independence.pairs import PairSample

CURVE_NOISE = 0.3
CURVES = {"a parabola": np.square, "a sine": lambda x: np.sin(4 * x)}


def ingredients(rng, sigma):
    """Two unrelated fields of 128 x 128 pixels, or with no `sigma` 500 independent rows."""
    return (
        rng.normal(size=(2, 500)) if sigma is None else scenes.gaussian_fields(rng, sigma, 2, 128)
    )


def gaussian_pair(rng, sigma, r):
    a, b = ingredients(rng, sigma)
    return np.array([a, r * a + np.sqrt(1 - r * r) * b])


def curved_pair(rng, sigma, curve):
    a, b = ingredients(rng, sigma)
    return np.array([a, curve(a) + CURVE_NOISE * b])


def information_of_curve(curve):
    """H(y) - H(noise), with the density of y from quadrature."""
    x, y = np.linspace(-6, 6, 2401), np.arange(-4, 38, 0.02)
    weights = np.exp(-(x**2) / 2)
    density = np.exp(-0.5 * ((y[:, None] - curve(x)) / CURVE_NOISE) ** 2) @ weights + 1e-300
    density /= density.sum() * 0.02
    return -np.sum(density * np.log(density)) * 0.02 - np.log(2 * np.pi * np.e * CURVE_NOISE**2) / 2


def measured(make, truth, trials):
    """The mean estimate, low and high ends, coverage, and the share headlined as nonlinear."""
    found = []
    for pair in draws(make, trials):
        sample = PairSample(pair, None) if pair.ndim == 2 else scenes.null_sample(pair)
        x = sample.finding(0, 1).information
        found.append(
            [x.estimate, x.low, x.high, x.low <= truth <= x.high, x.beyond_correlation > 0.5]
        )
    return np.mean(found, axis=0)


def main(trials=200):
    def row(name, relation, make, truth):
        *nats, covered, nonlinear = measured(make, truth, trials)
        print_row(
            name,
            relation,
            *(f"{x:.3f}" for x in (truth, *nats)),
            f"{covered:.2f}",
            f"{nonlinear:.2f}",
        )

    print_header("data", "relation", "truth", "mean", "low", "high", "covered", "nonlinear")
    for sigma in (None, 0, 2, 4, 8, 16):
        name = "500 rows" if sigma is None else f"smoothed over {sigma}"
        for r in (0, 0.5, 0.9):
            row(
                name,
                f"r = {r}",
                partial(gaussian_pair, sigma=sigma, r=r),
                np.log(1 / (1 - r * r)) / 2,
            )
        for relation, curve in CURVES.items() if sigma in (None, 0, 4) else ():
            row(
                name,
                relation,
                partial(curved_pair, sigma=sigma, curve=curve),
                information_of_curve(curve),
            )
    row("real elevation, 200 x 200", "none", partial(scenes.elevation_crops, size=200), 0)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
