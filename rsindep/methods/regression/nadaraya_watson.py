"""The kernel-weighted mean of the targets."""

from dataclasses import replace

import numpy as np

from rsindep.methods.regression.blend import Blend
from rsindep.methods.regression.tuning import Problem, Tuned, condense
from rsindep.numerics.kmeans import cluster_means


def fit_nadaraya_watson(
    problem: Problem, bandwidth: float | None, most_kernels: int | None = None
) -> Tuned:
    """Points past `most_kernels` merge into cells."""

    def blend(x: np.ndarray, y: np.ndarray) -> Blend:
        (n, p), t, counts = x.shape, y.shape[1], np.ones(len(x))
        if most_kernels is not None and n > most_kernels:
            x, cells = condense(x, most_kernels, problem.seed)
            y, counts = cluster_means(y, cells), np.bincount(cells).astype(float)
        return Blend(
            np.eye(p), x, 1.0, np.log(counts), y, np.empty((*y.shape, 0)), np.zeros((t, p))
        )

    error, bandwidth = problem.tune_bandwidth([blend(*s) for s in problem.training_sets], bandwidth)
    return Tuned(error, lambda: replace(blend(problem.x, problem.y), bandwidth=bandwidth))
