import io
import tracemalloc

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

import rsindep
from rsindep import InputError, plots
from rsindep.assessment.assess import accuracy_dataset
from rsindep.geo.grid import Grid
from rsindep.labels.legend import Legend
from rsindep.report.canvas import label
from rsindep.report.palette import FAINT, PALE
from rsindep.report.plots_dependence import smoothed_densities
from rsindep.report.thumbnail import LONGEST_SIDE, thumbnail
from tests.label_fixtures import class_map_of
from tests.rasters import origin, write


def shown(ax, layer=0):
    return np.ma.filled(ax.images[layer].get_array().astype(float), np.nan)


def test_the_matrix_has_strengths_and_shades_the_other_verdicts(tested, ax):
    plots.dependence_matrix(tested, ax=ax)
    strength = tested.mutual_information.values
    assert shown(ax)[[0, 1], [1, 0]] == pytest.approx(strength[[0, 0]])
    assert {x.get_position(): x.get_text() for x in ax.texts}[0, 2] == f"{strength[1]:z.2f}"
    assert [to_hex(colour) for colour in shown(ax, 1)[0, 2:]] == [FAINT, PALE]
    assert [x.get_text() for x in ax.get_legend().texts] == ["no dependence found", "undecided"]


@pytest.mark.parametrize(("pair", "at"), [(None, 0), ((3, 1), 1), ((2, 3), 3)])
def test_the_null_is_that_of_the_pair_also_after_sorting(tested, ax, pair, at):
    plots.null_distribution(tested.sortby("rho1"), pair, ax=ax)
    verdict = list(tested.encoding["evidence"].pairs.values())[at].verdict
    assert ax.collections[0].get_segments()[0][0, 0] == verdict.observed
    assert sum(bar.get_height() for bar in ax.patches) == len(verdict.null)


def test_the_start_that_all_names_share_leaves_room_for_the_rest(ax):
    x, y = np.random.default_rng(0).normal(size=(2, 200))
    table = pd.DataFrame({"surface_reflectance_red": x, "surface_reflectance_nir": x + y})
    plots.information_intervals(rsindep.independence_test(table), ax=ax)
    assert ax.get_yticklabels()[0].get_text() == "red, nir"


def test_a_constant_band_has_a_reason_and_no_density(tested, ax):
    assert "constant" in plots.null_distribution(tested, (1, 4), ax=ax).texts[0].get_text()
    with pytest.raises(InputError, match="constant"):
        plots.joint_density(tested, (1, 4))


def test_the_first_band_of_a_pair_runs_along_x(tested):
    left, _ = axes = Figure().subplots(1, 2)
    plots.joint_density(tested, (2, 1), ax=axes)
    assert left.get_xlim()[1] > 5 > left.get_ylim()[1]
    density, (*_, bottom, top) = shown(left), left.images[0].get_extent()
    along_y = density.sum(axis=1)
    assert np.average(np.linspace(bottom, top, len(along_y)), weights=along_y) == pytest.approx(
        0, abs=0.15
    )


@pytest.mark.parametrize("step", [1e-9, 0.25])
def test_densities_meet_the_gaussian_without_a_comb_and_despite_outliers(step):
    r = 0.6
    sample = np.random.default_rng(0).multivariate_normal([0, 0], [[1, r], [r, 1]], 20_000).T
    sample = np.rint(sample / step) * step
    sample[:, :400] = 65535
    joint, product, (x0, x1, y0, y1) = smoothed_densities(sample)
    x, y = np.linspace(x0, x1, 257)[1::2, None], np.linspace(y0, y1, 257)[1::2]
    true = (
        np.exp(-(x * x - 2 * r * x * y + y * y) / 2 / (1 - r * r)) / 2 / np.pi / (1 - r * r) ** 0.5
    )
    assert np.abs(joint - true).max() < 0.15 * true.max()
    assert np.abs(product - np.exp(-(x * x + y * y) / 2) / 2 / np.pi).max() < 0.02
    assert max(x1, y1) < 10


@pytest.mark.filterwarnings("ignore:Glyph", "ignore:Matplotlib currently")
@given(st.text(st.sampled_from("$\\^_{}a\n\x00 Ж"), max_size=40))
def test_any_name_is_drawn_as_it_is_written(name):
    figure = Figure((1, 1))
    text = figure.text(0, 0, label(name))
    figure.savefig(io.BytesIO(), format="svg")
    assert text._preprocess_math(text.get_text())[1] is False


def test_a_class_map_has_its_legends_colours_and_leaves_nodata_clear(ax):
    legend = Legend((5, 9), ("_a", "b"), ("#102030", "#ff8000"))
    codes = np.array([[5, 9], [legend.nodata, legend.reject_code]], np.uint8)
    plots.class_map(class_map_of(codes, legend, Grid(2, 2, origin())), ax=ax)
    assert shown(ax).tolist() == [
        [[16, 32, 48, 255], [255, 128, 0, 255]],
        [[0, 0, 0, 0], [0, 0, 0, 255]],
    ]
    assert [x.get_text() for x in ax.get_legend().texts] == ["_a", "b", "unlike any class"]


@pytest.mark.parametrize("draw", [plots.class_map, plots.dependence_map, plots.continuous_map])
def test_a_map_of_nothing_but_nodata_is_drawn_empty(tmp_path, ax, draw):
    draw(write(tmp_path / "a.tif", np.zeros((4, 4), "uint8"), nodata=0), ax=ax)
    ax.figure.savefig(io.BytesIO())
    assert not np.nansum(shown(ax))


def test_a_dependence_map_is_centred_on_zero_with_north_up(tmp_path, ax):
    values = np.linspace(-1, 5, 12, dtype="float32").reshape(3, 4)
    south_up = Affine(10, 0, 100, 0, 10, 200)
    plots.dependence_map(write(tmp_path / "a.tif", values, transform=south_up), ax=ax)
    assert ax.images[0].norm(0) == 0.5
    assert ax.images[0].get_extent() == [100, 140, 230, 200]
    assert (ax.get_ylim(), ax.get_xlabel()) == ((200, 230), "Easting (metre)")


def test_a_file_and_its_lazy_band_give_the_same_physical_values(tmp_path):
    values = np.arange(12, dtype="uint16").reshape(3, 4)
    path = write(tmp_path / "a.tif", values, mask=values != 7, settings={"scales": [0.5]})
    [band] = rsindep.open_scene(path).values()
    for source in (path, band):
        expected = np.where(values == 7, np.nan, values / 2)
        np.testing.assert_array_equal(thumbnail(source).values, expected)


def test_a_large_lazy_map_is_never_held_whole():
    large = da.zeros((20_000, 20_000), chunks=1000, dtype="uint8").map_blocks(lambda x: x + 1)
    tracemalloc.start()
    small = thumbnail(xr.DataArray(large, dims=("y", "x")))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < large.nbytes / 2
    assert LONGEST_SIDE / 2 < len(small.values) <= LONGEST_SIDE and (small.values == 1).all()


def test_confusion_is_shaded_by_true_class(ax):
    result = accuracy_dataset(np.array([[3, 0], [1, 8]]), Legend.from_names("ab"))
    plots.confusion_matrix(result, ax=ax)
    assert shown(ax).tolist() == [[0.75, 0], [-0.25, 1]]
    assert {x.get_text(): x.get_position() for x in ax.texts}["1"] == (0, 1)


def test_a_selection_shows_the_sizes_tried_and_the_control():
    figures = {"gain": [3, 2, 1], "accuracy": [0.5, np.nan, 0.8], "relevance": [0.1, 0.4, 0.2]}
    result = xr.Dataset({x: ("band", own) for x, own in figures.items()}, {"band": list("abc")})
    curve, bars = Figure().subplots(1, 2)
    plots.selection_curve(result, ax=curve)
    plots.relevance(result.assign(control_relevance=0.05), ax=bars)
    assert curve.lines[0].get_xydata().tolist() == [[1, 0.5], [3, 0.8]]
    assert [x.get_text() for x in bars.get_yticklabels()] == ["b", "c", "a"]
    assert [bar.get_width() for bar in bars.patches] == [0.4, 0.2, 0.1]
    assert bars.lines[0].get_xdata()[0] == 0.05


def test_areas_have_their_intervals(ax):
    figures = {"area": [10, 30], "area_margin": [1, 4], "area_share": [0.25, 0.75]}
    result = xr.Dataset({x: ("class", own) for x, own in figures.items()}, {"class": ["a", "b"]})
    plots.class_areas(result.assign(mapped_area=("class", [20, 20])), ax=ax)
    assert [x[:, 0].tolist() for x in ax.collections[0].get_segments()] == [[26, 34], [9, 11]]


@pytest.mark.parametrize("name", plots.__all__)
def test_the_wrong_kind_of_result_gets_one_line(name):
    with pytest.raises(InputError):
        getattr(plots, name)(xr.Dataset())
