"""A scene whose stored values stay in memory, for a job that would read them several times."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import dask.array as da
import numpy as np

from rsindep.engine.execute import KEEP_BYTES, persist
from rsindep.geo.chunks import (
    Chunks,
    chunk_windows,
    chunks_under,
    cropped_chunks,
    map_chunks,
    window_of,
)
from rsindep.geo.grid import Grid, Window
from rsindep.geo.resampling import Resampling
from rsindep.scene.band import COVERED
from rsindep.scene.evaluation import Recipe, by_source
from rsindep.scene.scene import Scene
from rsindep.scene.sources import Images, Source


def in_memory_if_small(scene: Scene) -> Scene:
    """Read the bands in use now, if they fit. On a cluster they stay with the workers."""
    recipe = Recipe.of(scene)
    masks = set(recipe.channels) - {band.channel for band in recipe.bands.values()}
    # GDAL's own masks are bytes. A mask that is a band may have any type.
    of_masks = sum(1 if channel.number <= COVERED else 8 for channel in masks)
    of_bands = sum(band.dtype.itemsize for band in recipe.bands.values())
    if scene.grid.size * (of_bands + of_masks) > KEEP_BYTES:
        return scene
    numbers = by_source(recipe.channels)
    reads = [scene.sources[key].read(numbers[key], scene.grid, scene.chunks) for key in numbers]
    kept = {
        key: _Kept(scene.sources[key], numbers[key], scene.grid, images, key=key)
        for key, images in zip(numbers, persist(reads, "Reading"), strict=True)
    }
    return replace(scene, sources={**scene.sources, **kept})


@dataclass(frozen=True, eq=False)
class _Kept(Source):
    """Serves the scene and its crops from `images`. Other bands, grids or chunks are read again."""

    original: Source
    numbers: Sequence[int]
    grid: Grid
    images: da.Array

    @property
    def is_lazy(self) -> bool:
        return self.original.is_lazy

    def read_window(self, numbers: Sequence[int], grid: Grid, window: Window) -> Images:
        return self.original.read_window(numbers, grid, window)

    def read(self, numbers: Sequence[int], grid: Grid, chunks: Chunks) -> da.Array:
        corner = Resampling(self.grid, grid).offset
        if corner is None or not set(numbers) <= set(self.numbers):
            return self.original.read(numbers, grid, chunks)
        rows, cols = (slice(at, at + size) for at, size in zip(corner, grid.shape, strict=True))
        if cropped_chunks(self.images.chunks, (rows, cols)) != chunks:
            return self.original.read(numbers, grid, chunks)
        down, across = map(chunks_under, self.images.chunks, (rows, cols))
        first = window_of(self.images.chunks, (down[0], across[0]))
        skips = [at - span.start for at, span in zip(corner, first, strict=True)]
        under = np.s_[down[0] : down[-1] + 1, across[0] : across[-1] + 1]
        cut = partial(_cut, [self.numbers.index(number) for number in numbers], skips)
        return map_chunks(cut, self.images.blocks[under], chunk_windows(chunks), chunks=chunks)


def _cut(places: Sequence[int], skips: Sequence[int], images: Images, window: Window) -> Images:
    """Only the first chunk along an axis begins before the crop does, by `skips` pixels."""
    part = tuple(
        slice(0, span.stop - span.start) if span.start else slice(skip, skip + span.stop)
        for span, skip in zip(window, skips, strict=True)
    )
    return [images[at][part] if images[at].ndim else images[at] for at in places]
