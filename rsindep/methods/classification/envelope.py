"""What the training classes look like, for telling when a pixel is like none of them."""

from dataclasses import replace

import numpy as np

from rsindep.methods.classification.condense import condensed_mixture
from rsindep.methods.classification.model import nearest_distance
from rsindep.methods.classification.terms import Mixture
from rsindep.methods.classification.training import Training
from rsindep.numerics.tiles import from_tiles, to_tiles

_AXES, _SHRINK = 16, 0.1  # further or thinner axes would measure only noise
_FOLDS = 10  # so that a fold's envelope is nearly as wide as the final one
_PRIOR_SAMPLES = 20  # of the pooled covariance, which keep a small class from being too tight


def fit_envelope(training: Training, seed: int) -> tuple[Mixture, np.ndarray]:
    """Return one Gaussian a class, and the ascending novelty of samples in held-out groups."""
    axes = training.reduced().axes(_SHRINK, discriminant=False, limit=_AXES)
    reduced = Training.of(training.coordinates(axes), training.classes, training.groups)
    folds = reduced.folds(_FOLDS, seed) or [(reduced, reduced)]
    novelty = []
    for kept, held in folds:
        distances = nearest_distance(_envelope(kept, np.eye(len(axes))), to_tiles(held.samples.T))
        novelty.append(from_tiles(distances, len(held))[0])
    return _envelope(training, axes), np.sort(np.concatenate(novelty).astype(float))


def _envelope(training: Training, axes: np.ndarray) -> Mixture:
    mixture = condensed_mixture(training, axes, 0, 0, _PRIOR_SAMPLES)
    return replace(mixture, log_peaks=np.zeros_like(mixture.log_peaks))
