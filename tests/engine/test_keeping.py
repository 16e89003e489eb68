"""Scenes that are kept in memory, and strips of valid pixels, against plain indexing."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rsindep.engine import keeping, strips
from rsindep.engine.blocks import blocks_of
from rsindep.engine.sampling import sample_pixels
from rsindep.geo.chunks import regular_chunks
from rsindep.scene.parsing import parse_scene
from rsindep.scene.raster_file import FileSource
from tests.rasters import UTM, noise, write

VALUES = noise(3, 40, 50)


@pytest.fixture
def reads(monkeypatch):
    windows, read = [], FileSource.read_window

    def counted(source, numbers, grid, window):
        windows.append(window)
        return read(source, numbers, grid, window)

    monkeypatch.setattr(FileSource, "read_window", counted)
    return windows


def values_of(scene):
    return sample_pixels(blocks_of(scene), scene.grid.size, seed=0).values


@pytest.mark.parametrize("crs", [UTM, None])
def test_a_kept_scene_and_its_crops_are_not_read_again(tmp_path, reads, crs):
    scene = parse_scene(write(tmp_path / "a.tif", VALUES, crs=crs), {})
    scene = replace(scene, chunks=regular_chunks((40, 50), (16, 16)))
    scene, rng = keeping.in_memory_if_small(scene), np.random.default_rng(0)
    reads.clear()
    for _ in range(12):
        rows, cols = (slice(*np.sort(rng.choice(n + 1, 2, replace=False))) for n in (40, 50))
        part = scene.cropped((rows, cols)).select([scene.names[2], scene.names[0]])
        np.testing.assert_array_equal(values_of(part), VALUES[[2, 0], rows, cols].reshape(2, -1))
    assert not reads


def test_a_band_that_was_not_kept_comes_from_its_file(tmp_path):
    scene = parse_scene(write(tmp_path / "a.tif", VALUES), {})
    kept = keeping.in_memory_if_small(scene.select(scene.names[:1]))
    np.testing.assert_array_equal(values_of(kept.select(scene.names)), VALUES.reshape(3, -1))


def test_a_large_scene_is_not_kept(tmp_path, reads, monkeypatch):
    scene = parse_scene(write(tmp_path / "a.tif", VALUES), {})
    reads.clear()
    monkeypatch.setattr(keeping, "KEEP_BYTES", VALUES.nbytes - 1)
    assert keeping.in_memory_if_small(scene) is scene and not reads


def test_a_mask_counts_towards_the_limit(tmp_path, monkeypatch):
    mask = write(tmp_path / "mask.tif", np.eye(40, 50))
    scene = parse_scene(write(tmp_path / "a.tif", VALUES), {"mask": mask})
    monkeypatch.setattr(keeping, "KEEP_BYTES", VALUES.nbytes + np.eye(40, 50).nbytes - 1)
    assert keeping.in_memory_if_small(scene) is scene


@given(st.integers(0, 999), st.sampled_from([0, 0.02, 0.5, 1]), st.integers(0, 30))
def test_strips_take_and_put_each_valid_pixel_once(seed, gaps, margin):
    rng = np.random.default_rng(seed)
    images, valid = rng.random((2, 90, 70)), rng.random((90, 70)) >= gaps
    valid[:, :margin] = valid[40 : 40 + margin] = False
    copies, count = np.zeros_like(images), 0
    for strip in strips.strips_of(valid, values_a_pixel=10**6):
        values = strip.take(images, np.float64)
        np.testing.assert_array_equal(values, images[:, valid][:, strip.part])
        strip.put(values, copies)
        count += values.shape[1]
    assert count == valid.sum()
    np.testing.assert_array_equal(copies, images * valid)
