"""A lazy map with a halo is written without holding many chunks."""

import dask
import numpy as np

import rsindep
from rsindep.change import scores
from tests.rasters import noise, write


def test_a_lazy_map_with_a_halo_is_written_row_by_row(tmp_path, monkeypatch):
    corners, score_block = [], scores._score_block

    def noted(block, *arguments):
        corners.append(tuple(span.start for span in block.window))
        return score_block(block, *arguments)

    monkeypatch.setattr(scores, "_score_block", noted)
    monkeypatch.setattr("rsindep.engine.blocks.KEEP_BYTES", 0)
    paths = [write(tmp_path / f"{seed}.tif", noise(2, 160, 120, seed=seed)) for seed in (0, 1)]
    change = rsindep.detect_change(*(rsindep.open_scene(path, chunks=20) for path in paths))
    with dask.config.set(num_workers=1):
        change.rsindep.write_map(tmp_path / "change.tif")
    ranks = np.lexsort(np.transpose(corners)[::-1])
    assert len(corners) == 48 and np.abs(ranks - np.arange(48)).max() <= 6  # a row has six
