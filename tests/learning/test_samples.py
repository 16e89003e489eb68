from dataclasses import replace

import dask.array as da
import numpy as np
import pytest
import shapely
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from shapely import box

from rsindep.errors import InputError
from rsindep.labels.class_layer import class_layer
from rsindep.labels.reading import read_labels
from rsindep.learning.extraction import collect_samples
from rsindep.learning.folds import in_folds
from rsindep.methods.spatial.groups import held_out_groups
from rsindep.scene.parsing import parse_scene
from tests.label_fixtures import GRID, array_of, centres, frame_of, write_raster

ROWS, COLS = np.indices(GRID.shape, "int16")


def scene_of(chunks=(16, 16), nodata=None):
    """Two bands that hold each pixel's row and column; the second has a scale and an offset."""
    bands = array_of(np.stack([ROWS, COLS])).chunk(y=chunks[0], x=chunks[1])
    scene = parse_scene(bands, {"nodata": np.nan, "scale": [1, 2], "offset": [0, 1]})
    rows = replace(scene.bands["band_1"], nodata=() if nodata is None else (nodata,))
    return replace(scene, title="scene", bands={**scene.bands, "band_1": rows})


def collect(source, scene=None, per_class=10**6, seed=0, **options):
    labels = read_labels(source, GRID, **options)
    budget = per_class * len(labels.legend or [0])
    return in_folds(collect_samples(scene or scene_of(), labels, budget, seed), 5, seed)


def test_values_are_physical_and_overlaps_are_counted(caplog):
    shapes = [box(0, 0, 20, 10), box(18, 0, 30, 10), box(0, 30, 5, 31)]
    samples = collect(frame_of(shapes, label=["a", "b", "c"]), scene_of(nodata=30))
    assert samples.class_pixels.tolist() == [180, 100, 0]
    assert np.array_equal(samples.values, np.column_stack([samples.rows, 2 * samples.cols + 1]))
    assert np.array_equal(samples.targets, samples.cols >= 20)
    for notice in ("20 pixels where different", "5 labelled pixels where scene", "pixel: c."):
        assert notice in caplog.text


@given(st.integers(0, 10**6), st.tuples(st.integers(7, 40), st.integers(7, 50)))
def test_any_chunking_matches_a_test_of_every_pixel_centre(seed, chunk):
    rng = np.random.default_rng(seed)
    discs = shapely.buffer(shapely.points(rng.uniform(0, 40, (6, 2))), rng.uniform(2, 12, 6))
    classes = np.arange(6) % 3
    inside = np.array([shapely.contains_xy(disc, COLS + 0.5, ROWS + 0.5) for disc in discs])
    claims = np.array([inside[classes == index].any(axis=0) for index in range(3)])
    expected = np.where(claims.sum(axis=0) == 1, claims.argmax(axis=0), -1)

    frame = frame_of(discs, label=classes)
    layer = class_layer(read_labels(frame, GRID), scene_of(chunk))
    assert np.array_equal(layer.compute(), expected)
    whole, cut = (collect(frame, scene_of(c), per_class=30) for c in (GRID.shape, chunk))
    np.testing.assert_equal(vars(cut), vars(whole))
    assert np.array_equal(cut.targets, expected[cut.rows, cut.cols])
    assert np.array_equal(cut.class_pixels, np.bincount(expected[expected >= 0], minlength=3))
    assert np.array_equal(np.bincount(cut.targets, minlength=3), cut.class_pixels.clip(max=30))


def test_edges_through_pixel_centres_do_not_depend_on_chunks():
    shapes = [box(0.5, 0.5, 16.5, 16.5), shapely.Polygon([(20, 0), (50, 30), (20, 30)])]
    labels = read_labels(frame_of(shapes, label=[1, 2]), GRID)
    layers = [class_layer(labels, scene_of((n, n))) for n in (50, 8)]
    assert np.array_equal(*da.compute(*layers))


def test_only_chunks_with_labels_are_read():
    read = []

    def watch(block, block_id):
        read.append(block_id)
        return block

    band = da.from_array(ROWS, 10).map_blocks(watch, meta=ROWS[:0])
    scene = parse_scene(array_of(band), {"nodata": np.nan})
    collect(frame_of([box(1, 1, 5, 5), *centres((35, 45))], label=[1, 2]), scene)
    assert sorted(read) == [(0, 0), (3, 4)]


def test_touching_polygons_of_a_class_are_one_group():
    apart = shapely.MultiPolygon([box(0, 20, 4, 24), box(10, 20, 14, 24)])
    shapes = [box(0, 0, 4, 4), box(4, 0, 8, 4), box(7, 3, 9, 9), box(0, 4, 4, 8), apart]
    samples = collect(frame_of([*shapes, *centres((1, 1))], label=list("aaabaa")))
    assert samples.grouped_by == "polygons"
    assert sorted(np.bincount(samples.groups)) == [16, 16, 16, 16 + 16 + 11]


def test_small_polygons_and_lines_label_pixels():
    shapes = [box(3.1, 2.1, 3.3, 2.3), shapely.LineString([(10.5, 5.5), (14.5, 5.5)])]
    samples = collect(frame_of(shapes, label=["pond", "road"]))
    assert samples.class_pixels.tolist() == [1, 5]
    assert (samples.rows[0], samples.cols[0]) == (2, 3)


def test_points_count_once_a_pixel_and_are_grouped_in_blocks():
    pixels = [(1, 1), (1, 1), (1, 2), (9, 9), (9, 9), (39, 49)]
    samples = collect(frame_of(centres(*pixels), label=list("aaaabb")))
    assert samples.class_pixels.tolist() == [2, 1]
    assert (samples.grouped_by, samples.groups.tolist()) == ("spatial blocks", [0, 0, 1])


def test_two_distant_sites_still_give_enough_blocks():
    rows, cols = np.indices((40, 40)).reshape(2, -1)
    places, ones = (
        np.column_stack([np.append(rows, rows + 9000), np.append(cols, cols)]),
        np.ones(3200),
    )
    blocks = held_out_groups(places, ones, np.full(3200, -1), ones).numbers
    assert 20 <= blocks.max() + 1 <= 60


def test_a_label_raster_at_another_resolution(tmp_path):
    coarse = GRID.resampled(Affine.scale(2), 20, 25)
    codes = np.random.default_rng(0).choice(np.array([0, 5, 300], "uint16"), coarse.shape)
    fine = codes.repeat(2, 0).repeat(2, 1)
    for source in (
        write_raster(tmp_path / "a.tif", codes, coarse, 0),
        array_of(codes, coarse, nodata=0),
    ):
        samples = collect(source, per_class=50)
        assert samples.class_pixels.tolist() == [(fine == 5).sum(), (fine == 300).sum()]
        assert np.array_equal(np.array([5, 300])[samples.targets], fine[samples.rows, samples.cols])
        assert not np.array_equal(samples.cols, collect(source, per_class=50, seed=1).cols)


def test_labels_follow_a_coarser_grid():
    labels = read_labels(frame_of([box(0, 0, 8, 4), *centres((21, 31))], label=[1, 2]), GRID)
    coarse = replace(
        scene_of(), grid=GRID.resampled(Affine.scale(2), 20, 25), chunks=((20,), (25,))
    )
    layer = class_layer(labels, coarse).compute()
    assert (layer[:2, :4] == 0).all() and layer[10, 15] == 1 and (layer >= 0).sum() == 9


def test_numeric_targets_from_shapes():
    shapes = [*centres((0, 0), (0, 0), (5, 5)), box(10, 10, 12, 11)]
    frame = frame_of(shapes, a=[1, 2, np.nan, 7], b=[10, 20, 30, 70])
    samples = collect(frame, field=["a", "b"], continuous=True)
    assert samples.targets.tolist() == [[1.5, 15], [7, 70], [7, 70]]


def test_numeric_targets_from_a_raster(tmp_path):
    values = np.stack([ROWS + 0.5, np.where(COLS < 10, COLS, np.nan)])
    for source in (write_raster(tmp_path / "a.tif", values), array_of(values)):
        samples = collect(source, per_class=99, continuous=True)
        assert samples.weights.sum() == pytest.approx(400)
        assert np.array_equal(samples.targets, np.column_stack([samples.rows + 0.5, samples.cols]))
        assert collect(source, field="1", continuous=True).targets.shape == (2000, 1)


def test_labels_that_all_lie_on_nodata():
    with pytest.raises(InputError, match="1 labelled pixels are nodata"):
        collect(frame_of(centres((3, 3)), label=["a"]), scene_of(nodata=3))
