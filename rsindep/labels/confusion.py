"""Classes and their confusion matrix as a Dataset, which training and assessment share."""

import numpy as np
import xarray as xr

from rsindep.labels.legend import Legend
from rsindep.methods.assessment import accuracy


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
