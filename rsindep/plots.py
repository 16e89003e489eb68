"""matplotlib pictures of results. Each draws on `ax`, or else on a new pyplot figure."""

from rsindep.report.plots_accuracy import (
    class_areas,
    confusion_matrix,
    observed_predicted,
    relevance,
    selection_curve,
)
from rsindep.report.plots_classes import spectra
from rsindep.report.plots_dependence import dependence_matrix, joint_density, null_distribution
from rsindep.report.plots_maps import (
    change_map,
    class_map,
    continuous_map,
    dependence_map,
    outside_map,
)
from rsindep.report.plots_strength import (
    dependence_graph,
    information_by_scale,
    information_intervals,
)

__all__ = [
    "change_map",
    "class_areas",
    "class_map",
    "confusion_matrix",
    "continuous_map",
    "dependence_graph",
    "dependence_map",
    "dependence_matrix",
    "information_by_scale",
    "information_intervals",
    "joint_density",
    "null_distribution",
    "observed_predicted",
    "outside_map",
    "relevance",
    "selection_curve",
    "spectra",
]
