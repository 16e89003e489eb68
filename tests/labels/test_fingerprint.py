import numpy as np
import pytest
import shapely

from rsindep.labels.fingerprint import fingerprint, share_found
from rsindep.labels.reading import read_labels
from tests.label_fixtures import GRID, frame_of


def points(count, seed):
    pixels = np.random.default_rng(seed).uniform(0, (GRID.width, GRID.height), (count, 2))
    return list(shapely.points(pixels))


def labels_at(places):
    return read_labels(frame_of(places, label=np.arange(len(places)) % 2 + 1), GRID)


def test_many_places_share_the_marks_so_that_they_locate_none():
    plots, elsewhere = points(200, 0), points(30_000, 1)
    marks = fingerprint(labels_at(plots))
    assert len(marks) == 64 and {len(mark) for mark in marks} == {4}
    assert share_found(marks, labels_at(elsewhere)) == 0
    assert share_found(marks, labels_at(plots + elsewhere)) == 1
    assert share_found(marks, labels_at(plots[::2])) == pytest.approx(0.5, abs=0.2)
