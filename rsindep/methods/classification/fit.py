"""From labelled samples to a `KernelModel`."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from rsindep.errors import InputError
from rsindep.limits import MAX_BANDS, MAX_CLASSES, refuse_above
from rsindep.methods.classification.envelope import fit_envelope
from rsindep.methods.classification.model import KernelModel
from rsindep.methods.classification.published import published_mixture
from rsindep.methods.classification.terms import Term
from rsindep.methods.classification.training import Training
from rsindep.methods.classification.tuning import fitted_terms, tuned_setting
from rsindep.numerics.blas import one_blas_thread
from rsindep.numerics.folds import groups_of_copies

KERNELS = ("auto", "local", "class", "identity")
_MAX_SAMPLES = 30_000  # a few hundred kernels learn no more from further samples
_MAX_VALUES = 6_000_000  # samples times bands: 48 MB for each copy
_LARGEST_VALUE = 1e50  # sums of their squares and cubes stay finite


def fit_model(
    samples: np.ndarray,
    classes: np.ndarray,
    *,
    groups: np.ndarray | None = None,
    tuning_groups: np.ndarray | None = None,
    own_bands: int | None = None,
    class_counts: ArrayLike | None = None,
    kernel: str = "auto",
    priors: ArrayLike | str | None = None,
    loss: ArrayLike | None = None,
    band_groups: Sequence[Sequence[int]] | None = None,
    seed: int = 0,
    bandwidth: float | None = None,
    neighbours: tuple[int | None, int | None] = (None, None),
    standardise: bool = True,
) -> KernelModel:
    """Train on `samples` (n, bands), whose `classes` run from 0 up with none missing.

    `groups` numbers each sample's polygon or spatial block. Tuning and the reject threshold hold
    out whole groups, unless tuning has `tuning_groups` of its own. Bands past the first
    `own_bands` describe the neighbourhood, and do not count for novelty.

    `priors` is "equal" or a weight for each class. By default it follows `class_counts`, the sizes
    of the classes that the samples were drawn from, or else the samples. `loss[true, decided]` is
    the cost of a decision. The densities of `band_groups` are multiplied, and bands in no group
    form one more.

    The kernel "auto" tunes itself. "identity", "class" and "local" are the published rules A1, A2
    and A3, and the last three options are theirs: the `bandwidth` of A1 and A2 (n^-0.3 for a class
    of n samples), the fewest and most `neighbours` of A3, and whether to `standardise` the bands.

    >>> samples = np.array([[0.0], [1.0], [2.0], [10.0], [11.0], [12.0]])
    >>> model = fit_model(samples, np.array([0, 0, 0, 1, 1, 1]))
    >>> model.decide(model.posteriors(np.array([[1.5, 9.0]]))).tolist()
    [0, 1]
    """
    if kernel not in KERNELS:
        raise InputError(f"the kernel must be one of {', '.join(KERNELS)}, not {kernel!r}")
    if bandwidth is not None and kernel == "auto":
        raise InputError("the kernel 'auto' chooses its own bandwidth; name a published kernel")
    if bandwidth is not None and not 1e-20 < bandwidth < 1e20:
        raise InputError(f"the bandwidth must be a positive number, not {bandwidth}")
    training = _training(samples, classes, groups)
    n_classes, n_bands = len(training.counts), len(training.bands)
    shares = _priors(priors, training.counts if class_counts is None else class_counts, n_classes)
    costs = None if loss is None else _numbers(loss, (n_classes, n_classes), "the loss matrix")
    partition = _partition(band_groups or [], n_bands)
    most = min(_MAX_SAMPLES, _MAX_VALUES // n_bands)
    to_tune = training
    if tuning_groups is not None:
        to_tune = replace(training, groups=np.unique(tuning_groups, return_inverse=True)[1])
    training, to_tune = (x.thinned(most, np.random.default_rng(seed)) for x in (training, to_tune))

    terms: list[Term] = []
    offsets = np.zeros(n_classes)
    with one_blas_thread():
        for part in map(to_tune.columns, partition):
            if kernel == "auto":
                part = part.compressed().reduced()
                n_own = int(np.count_nonzero(part.bands < (own_bands or n_bands)))
                setting = tuned_setting(part, seed, n_own)
                part_terms, part_offsets = fitted_terms(part, setting, seed)
                terms += part_terms
                offsets += part_offsets
            else:
                terms.append(
                    published_mixture(part, kernel, bandwidth, neighbours, standardise, seed)
                )
        envelope, novelty = fit_envelope(training.columns(training.bands[:own_bands]), seed)
    return KernelModel(n_bands, shares, costs, offsets, tuple(terms), envelope, novelty)


def _training(samples: np.ndarray, classes: np.ndarray, groups: np.ndarray | None) -> Training:
    samples, classes = np.asarray(samples, np.float64), np.asarray(classes)
    if samples.ndim != 2 or samples.size == 0:
        raise InputError("training needs a table with at least one sample and one band")
    refuse_above(MAX_BANDS, samples.shape[1], "bands")
    if not -_LARGEST_VALUE < samples.min() <= samples.max() < _LARGEST_VALUE:
        raise InputError(f"training values must be finite and smaller than {_LARGEST_VALUE:g}")
    if any(x is not None and np.shape(x) != (len(samples),) for x in (classes, groups)):
        raise InputError(f"each of the {len(samples):,} samples needs one class and one group")
    present = np.unique(classes)
    refuse_above(MAX_CLASSES, len(present), "classes")
    if not np.array_equal(present, np.arange(len(present))):
        raise InputError("classes must be numbered from 0 up, with a sample of each")
    groups = groups_of_copies(samples, classes) if groups is None else groups
    numbered = np.unique(groups, return_inverse=True)[1]
    return Training.of(samples, classes.astype(np.int64), numbered)


def _numbers(given: ArrayLike, shape: tuple[int, ...], what: str) -> np.ndarray:
    wrong = InputError(
        f"{what} must be {' x '.join(map(str, shape))} finite numbers, to match the classes"
    )
    try:
        numbers = np.array(given, np.float64, order="C")
    except (TypeError, ValueError):
        raise wrong from None
    if numbers.shape != shape or not (np.abs(numbers) < _LARGEST_VALUE).all():
        raise wrong
    return numbers


def _priors(priors: ArrayLike | str | None, counts: ArrayLike, n_classes: int) -> np.ndarray:
    if isinstance(priors, str):
        if priors != "equal":
            raise InputError(f"priors must be 'equal' or a number for each class, not {priors!r}")
        priors = np.ones(n_classes)
    weights = _numbers(counts if priors is None else priors, (n_classes,), "the priors")
    if weights.min() < 0 or weights.sum() == 0:
        raise InputError("priors cannot be negative, or all zero")
    return weights / weights.sum()


def _partition(band_groups: Sequence[Sequence[int]], n_bands: int) -> list[np.ndarray]:
    listed = [band for group in band_groups for band in group]
    for band in listed:
        if not isinstance(band, Integral) or not 0 <= int(band) < n_bands:
            raise InputError(f"band groups take numbers from 0 to {n_bands - 1}, not {band!r}")
    if len(set(listed)) < len(listed):
        raise InputError("a band can be in only one band group")
    rest = sorted(set(range(n_bands)) - set(listed))
    return [np.array(group, np.int64) for group in (*band_groups, rest) if len(group)]
