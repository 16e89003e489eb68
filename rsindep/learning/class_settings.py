"""Priors and losses given by class name, as the arrays that the classifier takes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from rsindep.errors import InputError
from rsindep.labels.legend import Legend
from rsindep.learning.samples import Samples
from rsindep.phrases import list_names

Priors = str | Mapping[Any, float] | Sequence[float] | None
Loss: TypeAlias = Mapping[tuple[Any, Any], float] | Sequence[Sequence[float]] | pd.DataFrame | None


@dataclass(frozen=True)
class ClassSettings:
    """What every fit in one training shares. Arrays are over the legend's `present` classes."""

    legend: Legend
    present: np.ndarray
    seed: int
    kernel: str = "auto"
    priors: np.ndarray | str | None = None
    loss: np.ndarray | None = None
    band_groups: Sequence[Sequence[int]] = ()

    @classmethod
    def of(
        cls,
        samples: Samples,
        seed: int,
        kernel: str = "auto",
        priors: Priors = None,
        loss: Loss = None,
        band_groups: Sequence[Sequence[int]] = (),
    ) -> "ClassSettings":
        legend, counts = samples.legend, samples.class_pixels
        assert legend is not None
        arrays = _prior_array(priors, legend, counts), _loss_array(loss, legend, counts)
        return cls(legend, np.flatnonzero(counts), seed, kernel, *arrays, band_groups)

    def for_classes_of(self, samples: Samples) -> "ClassSettings":
        """One scene may have a class that the others lack. Their model needs no losses."""
        kept = np.isin(self.present, samples.targets)
        if kept.all():
            return self
        priors = self.priors
        priors = priors if priors is None or isinstance(priors, str) else np.asarray(priors)[kept]
        return replace(self, present=self.present[kept], priors=priors, loss=None)


def _prior_array(priors: Priors, legend: Legend, counts: np.ndarray) -> Any:
    """Classes that a mapping leaves out share what is left, in proportion to their pixels."""
    trained = counts > 0
    priors = priors.to_dict() if isinstance(priors, pd.Series) else priors
    if priors is None or isinstance(priors, str):
        return priors
    if not isinstance(priors, Mapping):
        return np.asarray(priors)[trained] if np.shape(priors) == trained.shape else priors
    shares = np.full(len(legend), np.nan)
    for name, share in priors.items():
        if not 0 <= share < np.inf:
            raise InputError(f"the prior of {name} must be 0 or more, not {share}")
        shares[_index(legend, name, "priors")] = share
    if (rest := np.isnan(shares) & trained).any():
        left = 1 - np.nansum(shares)
        if left <= 0:
            unnamed = list_names([legend.names[at] for at in np.flatnonzero(rest)])
            raise InputError(f"the priors add up to 1 or more, which leaves nothing for {unnamed}")
        shares[rest] = left * counts[rest] / counts[rest].sum()
    return shares[trained]


def _loss_array(loss: Loss, legend: Legend, counts: np.ndarray) -> Any:
    """A mapping is keyed by (true, decided); the errors that it leaves out cost 1."""
    trained = np.ix_(counts > 0, counts > 0)
    if isinstance(loss, pd.DataFrame):
        loss = loss.stack().to_dict()
    if not isinstance(loss, Mapping):
        whole = loss is not None and np.shape(loss) == (len(legend), len(legend))
        return np.asarray(loss)[trained] if whole else loss
    costs = 1 - np.eye(len(legend))
    for (true, decided), cost in loss.items():
        costs[_index(legend, true, "losses"), _index(legend, decided, "losses")] = cost
    return costs[trained]


def _index(legend: Legend, name: Any, where: str) -> int:
    index = legend.find(name)
    if index is None:
        raise InputError(
            f"the {where} name {name!r}, but the classes are {list_names(legend.names)}"
        )
    return index
