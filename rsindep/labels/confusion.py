"""Classes and their confusion matrix as a Dataset, which training and assessment share."""

import numpy as np
import xarray as xr

from rsindep.errors import InputError
from rsindep.labels.legend import Legend
from rsindep.methods.assessment import accuracy
from rsindep.notices import logger
from rsindep.phrases import list_names

_SUSPICIOUS_GAIN = 0.2  # of all counts; no likely map gains so much by swapping its classes
_FEWEST_COUNTS = 20  # fewer could agree better in another order by chance


def class_coords(legend: Legend) -> dict[str, object]:
    return {
        "class": list(legend.names),
        "code": ("class", list(legend.codes)),
        "colour": ("class", list(legend.colours)),
    }


def accuracy_dataset(confusion: np.ndarray, legend: Legend) -> xr.Dataset:
    """The figures of a confusion matrix whose rows are mapped classes, in the legend's order."""
    return xr.Dataset(
        {
            "confusion": (("mapped", "reference"), confusion),
            "overall_accuracy": accuracy.overall_accuracy(confusion),
            "producers_accuracy": ("class", accuracy.producers_accuracy(confusion)),
            "users_accuracy": ("class", accuracy.users_accuracy(confusion)),
            "f1": ("class", accuracy.f1(confusion)),
            "reference_count": ("class", confusion.sum(axis=0)),
        },
        class_coords(legend) | {dim: list(legend.names) for dim in ("mapped", "reference")},
    )


def check_codes_agree(confusion: np.ndarray, legend: Legend, title: str, reference: str) -> None:
    """Refuse bare codes that plainly number the named classes in another order.

    That is so when pairing the classes anew, largest cell first, agrees far more often than the
    codes do, and more often than naming the commonest class everywhere.
    """
    left, paired, total = confusion.copy(), 0, confusion.sum()
    while left.any():
        row, col = np.unravel_index(left.argmax(), left.shape)
        paired += left[row, col]
        left[row], left[:, col] = 0, 0
    numbering = list_names(f"{c} {n}" for c, n in zip(legend.codes, legend.names, strict=True))
    enough = max(np.trace(confusion) + _SUSPICIOUS_GAIN * total, confusion.sum(axis=0).max())
    if total >= _FEWEST_COUNTS and paired > enough:
        raise InputError(
            f"{title} and {reference} seem to number their classes differently: as {numbering}, "
            f"{np.trace(confusion) / total:.0%} agree, and in another order {paired / total:.0%}; "
            "use class names on both sides, or the same codes"
        )
    logger.warning("The classes are matched by code: %s.", numbering)
