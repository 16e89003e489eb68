"""Features and halos, against the same filter on the whole image."""

import operator
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import correlate

import rsindep
from rsindep.engine.blocks import blocks_of
from rsindep.geo.chunks import regular_chunks
from rsindep.scene.features import Feature
from rsindep.scene.parsing import parse_scene
from rsindep.scene.raster_file import FileSource
from tests.rasters import in_memory, noise, two_covers, write


@dataclass(frozen=True)
class LocalMean(Feature):
    reach = 1

    def evaluate(self, images):
        return [correlate(image, np.full((3, 3), 1 / 9)) for image in images]


def mean_of(image):
    return correlate(image, np.full((3, 3), 1 / 9), mode="constant", cval=np.nan)


@given(st.integers(1, 14), st.integers(1, 17), st.integers(0, 3))
def test_a_chain_of_features_and_a_halo_do_not_depend_on_chunks(rows, cols, halo):
    band = noise(1, 13, 16, "float32")[0]
    band[4, 5] = np.nan
    features = LocalMean(("b1",), ("once",)), LocalMean(("once",), ("twice",))
    scene = parse_scene(in_memory(band), {}).with_features(features).select(["twice"])
    scene = replace(scene, chunks=regular_chunks(band.shape, (rows + 2, cols + 2)))
    expected = np.pad(mean_of(mean_of(band)), halo, constant_values=np.nan)
    blocks = blocks_of(scene, halo=halo).map(lambda block: [block]).fold(operator.add, "")
    for block in blocks:
        part = expected[tuple(slice(x.start + halo, x.stop + halo) for x in block.window)]
        np.testing.assert_array_equal(np.where(block.valid, block.bands[0], np.nan), part)
    assert sum(block.trimmed().valid.size for block in blocks) == band.size
    assert sum(block.tally["valid"] for block in blocks) == np.isfinite(expected).sum()


def test_a_saved_model_makes_its_feature_again(tmp_path):
    values, labels = two_covers()
    path = write(tmp_path / "a.tif", values, ["a", "b", "c"])
    scene = parse_scene(path, {}).with_features([LocalMean(("b",), ("smooth",))])
    model = rsindep.train(scene, write(tmp_path / "l.tif", labels), bands="smooth", kernel="class")
    model.save(tmp_path / "model")
    maps = [
        rsindep.classify(rsindep.open_scene(path, chunks=n), tmp_path / "model") for n in (99, 17)
    ]
    assert np.array_equal(*maps)
    assert (maps[0] == labels)[1:-1, 1:-1].mean() > 0.97


@pytest.mark.parametrize("shape", [(6, 6), (2, 20), (20, 2)])
def test_a_halo_reads_each_chunk_once_and_holds_few(tmp_path, monkeypatch, shape):
    path = write(tmp_path / "a.tif", noise(1, 10 * shape[0], 10 * shape[1]), nodata=0, blockysize=1)
    scene = parse_scene(rsindep.open_scene(path, chunks=10), {})
    counts, waiting, read = Counter(), [], FileSource._read

    def counted_read(*arguments):
        counts["read"] += 1
        waiting.append(counts["read"] - counts["done"])
        return read(*arguments)

    monkeypatch.setattr(FileSource, "_read", counted_read)
    blocks_of(scene, halo=2).map(lambda block: counts.update(["done"])).fold(lambda *_: None, "")
    assert counts["read"] == shape[0] * shape[1]
    assert max(waiting) <= 6
