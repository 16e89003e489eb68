"""The loudest colour marks a finding, also for colour-blind readers."""

import numpy as np
import pytest
import xarray as xr
from matplotlib.figure import Figure
from scipy.spatial.distance import pdist

import rsindep
from rsindep import plots
from rsindep.labels.colours import default_colours
from rsindep.report.kinds import kind_of
from rsindep.report.records import summarise
from rsindep.results import with_facts
from tests.rasters import write
from tests.report.vision import VISIONS, lab, loudness

each_vision = pytest.mark.parametrize("vision", VISIONS)


def painted(ax):
    """The colour of each cell, through all the layers, on a white page."""
    seen = 1.0
    for image in ax.images:
        layer = image.to_rgba(image.get_array())
        seen = layer[..., 3:] * layer[..., :3] + (1 - layer[..., 3:]) * seen
    return seen


@pytest.fixture(scope="module")
def misleading(tested):
    """The dependent pair is the weakest, and the others' intervals reach 0."""
    return tested.assign(
        dependent=("pair", np.array([True, False, None, None, False, False])),
        mutual_information=("pair", [0.01, 0.9, 2.0, 0.3, 0.1, 0.0]),
        mutual_information_low=("pair", np.zeros(6)),
        beyond_correlation=("pair", [0, 1, 1, 1, 1, 1]),
        rho1=("pair", [0.5, 1, 1, 1, 1, 1]),
    )


@each_vision
@pytest.mark.parametrize("measure", ["mutual_information", "beyond_correlation", "rho1"])
def test_the_weakest_dependence_is_louder_than_any_other_cell(misleading, ax, measure, vision):
    plots.dependence_matrix(misleading, measure, ax=ax)
    loud = loudness(painted(ax).reshape(-1, 3), vision).reshape(4, 4)
    is_dependent = np.zeros((4, 4), bool)
    is_dependent[[0, 1], [1, 0]] = True
    assert loud[is_dependent].min() > 1.5 * loud[~is_dependent].max()


def test_a_clear_strength_without_a_verdict_keeps_its_colour(misleading, ax):
    result = misleading.assign(mutual_information_low=("pair", [0, 0, 1.5, 0, 0, 0]))
    plots.dependence_matrix(result, ax=ax)
    assert loudness(painted(ax).reshape(-1, 3), "usual").argmax() == 3 * 4 + 0
    table = summarise(result).tables[-1]
    in_full = [row[2] for at, row in enumerate(table.rows) if at not in table.faint]
    assert in_full == ["2.000", "0.010"]


@each_vision
def test_intervals_and_nulls_are_loudest_for_a_dependence(tested, vision):
    intervals, found, not_found = Figure().subplots(1, 3)
    plots.information_intervals(tested, ax=intervals)
    loud = {x.get_label(): loudness(x.get_color(), vision) for x in intervals.lines}
    assert loud["dependent"] > loud["no dependence found"]
    plots.null_distribution(tested, (1, 2), ax=found)
    plots.null_distribution(tested, (1, 3), ax=not_found)
    observed = [loudness(ax.collections[0].get_colors(), vision) for ax in (found, not_found)]
    assert observed[0] > observed[1]


def test_a_date_without_a_finding_has_a_hollow_dot(tested, ax):
    pair = tested.isel(pair=[0])
    dates = xr.concat([pair, pair.assign(dependent=("pair", [False]))], "time", data_vars="all")
    plots.information_intervals(dates, ax=ax)
    found, not_found = loudness(ax.collections[-1].get_facecolors(), "usual")
    assert found > 50 and not_found == 0


@each_vision
def test_noise_is_quieter_than_a_relevant_band(ax, vision):
    figures = {"relevance": ("band", [0.4, 0.01]), "control_relevance": 0.05}
    plots.relevance(xr.Dataset(figures, {"band": ["a", "b"]}), ax=ax)
    colours = [*(bar.get_facecolor() for bar in ax.patches), ax.lines[0].get_color()]
    assert loudness(colours, vision).argmax() == 0


@pytest.mark.parametrize(
    ("facts", "picture", "nothing", "finding"),
    [
        ({"kind": "change", "threshold": 5}, 0, 0, 1),
        ({"kind": "change", "threshold": 5}, 1, 1, 6),
        ({"kind": "windows"}, 0, 0.01, 0.5),
        ({"kind": "dependence"}, 0, 0.05, -2),
        ({"kind": "classification"}, 1, 1, 0.4),
    ],
)
def test_a_map_is_quiet_but_for_its_findings(tmp_path, facts, picture, nothing, finding):
    """The finding is too rare to set the scale, which the other pixels must not do either."""
    values = np.full((2, 10, 10), nothing, "float32")
    values[:, 0, 0] = finding
    path = str(write(tmp_path / "map.tif", values))
    result = with_facts(xr.Dataset(), **facts, outputs={"map": path})
    ax = list(kind_of(result).pictures(result))[picture].draw(ax=Figure().add_subplot())
    for vision in VISIONS:
        loud, quiet = loudness(painted(ax)[0, :2], vision)
        assert quiet < 25 and loud > quiet + 30, vision


@each_vision
def test_right_and_wrong_counts_are_told_apart(covers, ax, vision):
    result = rsindep.assess(covers[1], covers[1])
    result["confusion"].values[:] = 10
    plots.confusion_matrix(result, ax=ax)
    assert pdist(lab(painted(ax)[0], vision)) > 30


@each_vision
@pytest.mark.parametrize(
    "names", ["wetland water forest shrub grass crop urban bare", "a b c d e f g"]
)
def test_default_class_colours_are_told_apart(names, vision):
    assert pdist(lab(default_colours(names.split()), vision)).min() > 15
