"""CPU time of `KernelDensity` beside scikit-learn's, and of the exact estimator on one pair.

Run as `python -m benchmarks.kernel_density`.
"""

import numpy as np
from sklearn import neighbors

from benchmarks.regression_accuracy import timed
from rsindep.methods.density.estimator import KernelDensity
from rsindep.methods.independence.exact import exact_ratio


def compare_densities(rng):
    print("| kernel | features | search, s | score, s | scikit-learn's score, s | ratio |")
    print("|---" * 6 + "|")
    for kernel in ("epanechnikov", "gaussian"):
        for features in (1, 2, 6):
            points, queries = np.split(rng.normal(size=(22_000, features)), [20_000])
            search, density = timed(KernelDensity(kernel).fit, points)
            peer = neighbors.KernelDensity(kernel=kernel, bandwidth=density.bandwidth_.mean())
            ours, theirs = (timed(d.score_samples, queries)[0] for d in (density, peer.fit(points)))
            figures = f"{search:.2f} | {ours:.3f} | {theirs:.3f} | {theirs / ours:.0f}"
            print(f"| {kernel} | {features} | {figures} |")


def time_exact_estimator(rng):
    pair = rng.multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], 31_104)
    clouded = np.vstack([pair[:3000] * 5 + 50, pair[3000:]])
    cases = {
        "continuous": pair,
        "8-bit": np.rint(pair * 20),
        "10% clouds": clouded,
        "an outlier in one band": np.vstack([[1e6, 0], pair[1:]]),
        "10 bands, 8,000 pixels": rng.normal(size=(8000, 10)) + rng.normal(size=(8000, 1)),
    }
    print("\n| exact estimator, 31,104 pixels | with the search, s | fixed bandwidth, s |")
    print("|---|---|---|")
    for name, values in cases.items():
        searched, ratio = timed(exact_ratio, values)
        fixed, _ = timed(exact_ratio, values, ratio.bandwidth)
        print(f"| {name} | {searched:.2f} | {fixed:.2f} |")


if __name__ == "__main__":
    compare_densities(np.random.default_rng(0))
    time_exact_estimator(np.random.default_rng(0))
