"""Clusters without labels: a mixture of kernels, each with a shape of its own.

The bands are first turned to their minimum-noise-fraction axes (Green et al. 1988), on which the
differences between neighbouring pixels have unit variance. The mixture is fitted there by
expectation-maximisation. Its kernels are Student's t, so that a few odd pixels win no cluster.
"""

from dataclasses import dataclass

import numpy as np
import scipy.linalg
from scipy.special import logsumexp

from rsindep.errors import InputError
from rsindep.methods.classification.model import KernelModel
from rsindep.methods.classification.terms import Mixture
from rsindep.methods.density.mixture import gaussian_factors
from rsindep.numerics.blas import one_blas_thread
from rsindep.numerics.kmeans import k_means

_MOST_AXES = 8  # further axes add more noise than contrast, also of 200 bands
_NOISE_FLOOR = 1e-3  # of a band's variance; a resampled or constant band must not seem noiseless
_DEGREES_OF_FREEDOM = 5.0  # tails as heavy as those of real land cover
_PRIOR_PIXELS = 5  # each kernel is shrunk to the pooled shape, as if this many pixels had shown it
_SMALLEST_VARIANCE = 1e-2  # of the noise; keeps a kernel from collapsing on saturated pixels
_TRACE = 1e-12  # of a membership in every cluster, so that none dies out and leaves 0 / 0
# Several short fits to a part of the sample, of which the likeliest goes on with all of it.
_STARTS, _SHORT_STEPS, _FINAL_STEPS = 6, 12, 20
_PIXELS_FOR_STARTS = 2000
_K_MEANS_ROUNDS = 8  # a rough start is enough


@dataclass(frozen=True, eq=False)
class Clusters:
    """A classifier whose classes are the clusters, largest first, and their (k, bands) means."""

    model: KernelModel
    spectra: np.ndarray


@dataclass(frozen=True, eq=False)
class _Fit:
    """A mixture of t kernels over (axes, n) points."""

    centres: np.ndarray
    whiteners: np.ndarray
    log_peaks: np.ndarray
    shares: np.ndarray

    def expectation(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        """Memberships and t weights, both (clusters, n), and the mean log likelihood."""
        whitened = self.whiteners @ (points - self.centres[:, :, None])
        stretch = 1 + np.einsum("kpn,kpn->kn", whitened, whitened) / _DEGREES_OF_FREEDOM
        power = _tail_power(len(points))
        scores = (self.log_peaks + np.log(self.shares))[:, None] - power * np.log(stretch)
        totals = logsumexp(scores, axis=0)
        return np.exp(scores - totals), 2 * power / _DEGREES_OF_FREEDOM / stretch, totals.mean()


@one_blas_thread()
def fit_clusters(pixels: np.ndarray, differences: np.ndarray, k: int, seed: int = 0) -> Clusters:
    """Fit `k` clusters to (bands, n) pixels, given (bands, m) differences between neighbours."""
    rng = np.random.default_rng(seed)
    pixels = pixels[:, rng.permutation(pixels.shape[1])].astype(np.float64)
    origin = pixels.mean(axis=1)
    axes = noise_fraction_axes(pixels, differences)
    points = axes @ (pixels - origin[:, None])
    some = points[:, : max(_PIXELS_FOR_STARTS, 20 * k)]
    starts = [_improved(_start(some, k, rng), some, _SHORT_STEPS) for _ in range(_STARTS)]
    fit = max(starts, key=lambda start: (len(start.shares), start.expectation(some)[2]))
    fit = _improved(fit, points, _FINAL_STEPS)

    order, power = np.argsort(-fit.shares), _tail_power(len(axes))
    # A term's tail turns a Gaussian's drop d into tail * ln(1 + d / tail), which is Student's t.
    kernels = Mixture(
        bands=np.arange(len(pixels)),
        knees=np.zeros(len(pixels)),
        origin=origin,
        axes=axes,
        centres=fit.centres[order],
        whiteners=fit.whiteners[order] * np.sqrt(2 * power / _DEGREES_OF_FREEDOM),
        shapes=np.arange(len(order)),
        log_peaks=fit.log_peaks[order],
        starts=np.arange(len(order) + 1),
        power=np.array(1.0),
        tail=np.array(power),
    )
    # Nothing is rejected from a map of clusters, so the envelope and its novelty are never asked.
    model = KernelModel(
        len(pixels), fit.shares[order], None, np.zeros(len(order)), (kernels,), kernels, np.zeros(1)
    )
    memberships = fit.expectation(points)[0][order] + _TRACE
    return Clusters(model, memberships @ pixels.T / memberships.sum(axis=1, keepdims=True))


def noise_fraction_axes(pixels: np.ndarray, differences: np.ndarray) -> np.ndarray:
    """The (axes, bands) directions with the most variance for their noise, scaled to unit noise."""
    varies = np.ptp(pixels, axis=1) > 0
    if not varies.any():
        raise InputError("every pixel has the same values, so there is nothing to cluster")
    spread = pixels[varies].std(axis=1)
    steps = differences[varies] / spread[:, None]
    noise = steps @ steps.T / max(2 * steps.shape[1], 1) + _NOISE_FLOOR * np.eye(len(steps))
    correlations = np.atleast_2d(np.corrcoef(pixels[varies]))
    directions = scipy.linalg.eigh(correlations, noise)[1].T[::-1][:_MOST_AXES]
    axes = np.zeros((len(directions), len(pixels)))
    axes[:, varies] = directions / spread
    return axes


def _tail_power(n_axes: int) -> float:
    return (_DEGREES_OF_FREEDOM + n_axes) / 2


def _start(points: np.ndarray, k: int, rng: np.random.Generator) -> _Fit:
    clusters = k_means(points.T, k, rng, _K_MEANS_ROUNDS)[1]
    memberships = np.eye(clusters.max() + 1)[:, clusters]
    return _maximisation(points, memberships, np.ones_like(memberships))


def _improved(fit: _Fit, points: np.ndarray, steps: int) -> _Fit:
    for _ in range(steps):
        memberships, weights, _ = fit.expectation(points)
        fit = _maximisation(points, memberships, weights)
    return fit


def _maximisation(points: np.ndarray, memberships: np.ndarray, weights: np.ndarray) -> _Fit:
    memberships = memberships + _TRACE
    sizes, weights = memberships.sum(axis=1), memberships * weights
    centres = weights @ points.T / weights.sum(axis=1, keepdims=True)
    offsets = points - centres[:, :, None]
    scatters = (offsets * weights[:, None]) @ offsets.mT
    pooled = scatters.sum(axis=0) / sizes.sum()
    covariances = (scatters + _PRIOR_PIXELS * pooled) / (sizes + _PRIOR_PIXELS)[:, None, None]
    covariances += _SMALLEST_VARIANCE * np.eye(len(points))
    return _Fit(centres, *gaussian_factors(covariances), sizes / sizes.sum())
