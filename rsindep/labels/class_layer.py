"""Labels of any kind as one lazy image of classes."""

from functools import partial

import dask.array as da
import numpy as np

from rsindep.errors import InputError
from rsindep.geo.chunks import chunk_windows, map_chunks
from rsindep.geo.grid import Window
from rsindep.labels.burning import Shapes
from rsindep.labels.kinds import Labels, RasterLabels, VectorLabels
from rsindep.labels.legend import Legend
from rsindep.scene.evaluation import stored_values
from rsindep.scene.scene import Scene
from rsindep.scene.sources import shared


def class_layer(labels: Labels, scene: Scene) -> da.Array:
    """Each pixel's index in the legend. It is -1 with no label, or with different ones."""
    if labels.legend is None:
        raise InputError(f"{labels.name} was read as numbers, where classes are needed")
    if isinstance(labels, RasterLabels):
        codes, valid = stored_values(labels.raster.on_grid_of(scene))
        return map_chunks(partial(_indices, labels.legend), codes, valid, dtype=np.int16)
    assert isinstance(labels, VectorLabels)
    shapes = shared(Shapes.of(labels, scene.grid))
    return map_chunks(_burn, shapes, chunk_windows(scene.chunks), dtype=np.int16)


def _indices(legend: Legend, codes: np.ndarray, valid: np.ndarray) -> np.ndarray:
    return np.where(valid, legend.indices(codes), np.int16(-1))


def _burn(shapes: Shapes, window: Window) -> np.ndarray:
    return shapes.kinds_of(shapes.owners(window))
