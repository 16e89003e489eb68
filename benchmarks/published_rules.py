"""Repeat Tables 1 and 2 of Malugin and Vasilkov (2011): python -m benchmarks.published_rules"""

import numpy as np

from rsindep.methods.classification.fit import fit_model

# Test errors of A1, A2 and A3, by surface and samples a class.
PAPER = {
    ("paraboloid", 200): (0.230, 0.243, 0.080),
    ("paraboloid", 400): (0.144, 0.171, 0.030),
    ("paraboloid", 600): (0.097, 0.136, 0.016),
    ("sine", 400): (0.232, 0.168, 0.084),
    ("sine", 600): (0.218, 0.173, 0.085),
    ("sine", 800): (0.178, 0.132, 0.046),
}
RUNS = 10


def draw(surface, n, rng):
    """Two classes of n points each, near parallel surfaces."""
    classes, z = np.arange(2 * n) % 2, rng.uniform(-1, 1, (2 * n, 2))
    if surface == "paraboloid":
        z *= 5
        height = rng.normal((z**2).sum(axis=1) / 4 + classes, 0.01)
    else:
        height = rng.normal(np.sin(2 * np.pi * z[:, 0]) + classes / 2, 0.1)
    return np.column_stack([height, z]), classes


def errors(surface, n):
    rng, found = np.random.default_rng(0), np.zeros(3)
    for _ in range(RUNS):
        training, (samples, classes) = draw(surface, n, rng), draw(surface, 300, rng)
        for i, kernel in enumerate(("identity", "class", "local")):
            model = fit_model(*training, kernel=kernel, standardise=False, neighbours=(4, n))
            found[i] += (model.decide(model.posteriors(samples.T)) != classes).mean() / RUNS
    return found


def main():
    print("| surface | n | A1 paper | A1 | A2 paper | A2 | A3 paper | A3 |\n" + "|---" * 8 + "|")
    for (surface, n), printed in PAPER.items():
        pairs = (f"{a:.3f} | {b:.3f}" for a, b in zip(printed, errors(surface, n), strict=True))
        print(f"| {surface} | {n} | {' | '.join(pairs)} |")


if __name__ == "__main__":
    main()
