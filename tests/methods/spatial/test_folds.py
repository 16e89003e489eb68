import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from rsindep.methods.spatial.folds import accuracy_interval, buffered_folds, distance_to_labels
from rsindep.methods.spatial.groups import held_out_groups


def groups_of(image):
    places = np.argwhere(image > 0)
    classes, n = image[image > 0], len(places)
    return places, classes, held_out_groups(places, classes, np.full(n, -1), np.ones(n))


def squares():
    """Sixteen of 8 x 8 pixels, far apart."""
    rows, cols = np.indices((200, 200))
    return ((rows % 50 < 8) & (cols % 50 < 8)) * (1 + (rows // 50 + cols // 50) % 2)


def test_patches_that_stand_apart_are_groups_even_when_drawn_as_strips():
    image = squares()
    image[:, 3::50] = 0
    places, _, groups = groups_of(image)
    assert groups.kind == "polygons" and not groups.show_edges
    assert len(set(zip(groups.numbers, *(places // 50).T, strict=True))) == 16
    assert groups.numbers.max() == 15


def test_covers_that_sprawl_over_the_scene_are_cut_into_blocks():
    _, _, groups = groups_of(np.tile(1 + np.arange(80) // 20 % 2, (80, 1)))
    assert groups.kind == "spatial blocks" and groups.show_edges
    assert np.bincount(groups.numbers).max() < 0.03 * 80 * 80


def test_parcels_that_touch_stay_whole():
    rows, cols = np.indices((96, 96)) // 6
    _, _, groups = groups_of(1 + (rows % 2) * 2 + cols % 2)
    assert len(set(zip(groups.numbers, rows.ravel(), cols.ravel(), strict=True))) == 16 * 16


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.integers(0, 1000), st.floats(1.5, 30))
def test_no_sample_within_the_buffer_of_a_scored_one_trains(seed, wanted):
    rng = np.random.default_rng(seed)
    places, classes, groups = groups_of(
        rng.integers(1, 3, (90, 90)) * (rng.random((90, 90)) < 0.05)
    )
    folds, buffer = buffered_folds(classes, groups.numbers, places, wanted, 5, seed)
    assert 1.5 <= buffer <= wanted
    assert (np.sum([fold.held for fold in folds], axis=0) == 1).all()
    assert np.mean([fold.kept for fold in folds]) >= 1 / 3
    for kept, held in folds:
        assert cdist(places[kept], places[held]).min() > buffer


def test_a_class_that_the_buffer_would_wipe_out_trains_and_is_not_scored():
    image = squares()
    image[20:24, 20:24] = image[20:24, 28:32] = 3
    places, classes, groups = groups_of(image)
    for kept, held in buffered_folds(classes, groups.numbers, places, 10, 5, 0)[0]:
        assert kept[classes == 3].all() and not held[classes == 3].any()


def test_the_distance_to_labels_is_that_of_the_unlabelled_ground():
    left_half = np.argwhere(np.ones((100, 50)))
    assert abs(distance_to_labels(left_half, np.ones(5000), (100, 100)) - 25) < 2
    assert distance_to_labels(left_half, np.ones(5000), (100, 50)) == np.inf
    assert distance_to_labels(left_half[::23], np.full(218, 23.0), (100, 50)) == np.inf


def test_the_interval_covers_the_accuracy_on_new_groups():
    rng, groups = np.random.default_rng(0), np.arange(1200) // 40

    def draw():
        return rng.random(1200) < rng.beta(3, 1, 30)[groups]

    intervals = np.array([accuracy_interval(draw(), np.ones(1200), groups) for _ in range(400)])
    later = np.array([draw().mean() for _ in range(400)])
    assert 0.92 < np.mean((intervals[:, 0] < later) & (later < intervals[:, 1])) < 0.99


def test_a_perfect_score_on_few_groups_leaves_room_for_doubt():
    low, high = accuracy_interval(np.ones(1000, bool), np.ones(1000), np.arange(1000) // 100)
    assert low < 0.7 and high == 1
