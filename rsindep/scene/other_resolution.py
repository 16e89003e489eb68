"""Reading a file on a grid of another resolution, so that each of its blocks is decoded once.

Its blocks do not end where that grid's chunks do. So it is read in chunks of its own, each of which
hands the pixels that are wanted to the chunks that want them.
"""

import uuid
from collections.abc import Sequence

import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import List, Task, TaskRef
from dask.typing import Key

from rsindep.geo.chunks import Chunks
from rsindep.scene.sources import Images


def picked_on_chunks(
    reads: da.Array, rows: np.ndarray, cols: np.ndarray, chunks: Chunks
) -> da.Array:
    """From an array of `Images`, the pixels at `rows` x `cols`, as such an array in `chunks`."""
    row_plans, col_plans = map(_axis_plans, (rows, cols), chunks, reads.chunks)
    name, tasks = f"resampled-{uuid.uuid4().hex}", dict[Key, Task]()
    for i, j in np.ndindex(len(row_plans), len(col_plans)):
        (row_shares, row_order), (col_shares, col_order) = row_plans[i], col_plans[j]
        pieces = []
        for a, in_rows in row_shares.items():
            keys = [(f"piece-{name}", i, j, a, b) for b in col_shares]
            for key, (b, in_cols) in zip(keys, col_shares.items(), strict=True):
                tasks[key] = Task(key, _taken, TaskRef((reads.name, a, b)), in_rows, in_cols)
            pieces.append(List(*map(TaskRef, keys)))
        tasks[name, i, j] = Task((name, i, j), _joined, row_order, col_order, *pieces)
    graph = HighLevelGraph.from_collections(name, tasks, [reads])  # type: ignore[list-item]
    return da.Array(graph, name, chunks, meta=np.empty((0, 0), object))


def _axis_plans(
    wanted: np.ndarray, sizes: tuple[int, ...], read_sizes: tuple[int, ...]
) -> list[tuple[dict[int, np.ndarray], np.ndarray]]:
    """For each chunk: the distinct places that it wants within each read, and how they repeat."""
    starts, plans = np.cumsum([0, *read_sizes]), []
    for places in np.split(wanted, np.cumsum(sizes[:-1], dtype=int)):
        distinct, order = np.unique(places, return_inverse=True)
        read_of = np.searchsorted(starts, distinct, "right") - 1
        plans.append(
            ({int(at): distinct[read_of == at] - starts[at] for at in np.unique(read_of)}, order)
        )
    return plans


def _taken(images: Images, rows: np.ndarray, cols: np.ndarray) -> Images:
    return [image.take(rows, 0).take(cols, 1) if image.ndim else image for image in images]


def _joined(rows: np.ndarray, cols: np.ndarray, *pieces: Sequence[Images]) -> Images:
    return [
        np.block([[piece[at] for piece in row] for row in pieces]).take(cols, 1).take(rows, 0)
        if first.ndim
        else first
        for at, first in enumerate(pieces[0][0])
    ]
