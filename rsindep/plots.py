"""matplotlib pictures of results. Each draws on `ax`, or else on a new pyplot figure."""

from rsindep.report.plots_accuracy import class_areas as class_areas
from rsindep.report.plots_accuracy import confusion_matrix as confusion_matrix
from rsindep.report.plots_accuracy import observed_predicted as observed_predicted
from rsindep.report.plots_accuracy import relevance as relevance
from rsindep.report.plots_accuracy import selection_curve as selection_curve
from rsindep.report.plots_classes import spectra as spectra
from rsindep.report.plots_dependence import dependence_matrix as dependence_matrix
from rsindep.report.plots_dependence import joint_density as joint_density
from rsindep.report.plots_dependence import null_distribution as null_distribution
from rsindep.report.plots_maps import change_map as change_map
from rsindep.report.plots_maps import class_map as class_map
from rsindep.report.plots_maps import continuous_map as continuous_map
from rsindep.report.plots_maps import dependence_map as dependence_map
from rsindep.report.plots_maps import outside_map as outside_map
from rsindep.report.plots_strength import dependence_graph as dependence_graph
from rsindep.report.plots_strength import information_by_scale as information_by_scale
from rsindep.report.plots_strength import information_intervals as information_intervals

__all__ = [name for name in dir() if not name.startswith("_")]
