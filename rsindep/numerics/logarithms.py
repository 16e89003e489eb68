"""Many logarithms at once, for compiled loops, where `math.log` would take them one by one."""

import math

import numpy as np

from rsindep.numerics.jit import compiled
from rsindep.numerics.lanes import WIDTH, load, log, store


@compiled
def take_logs(values: np.ndarray) -> None:
    """Replace the positive, finite numbers of a contiguous array by their logarithms.

    >>> values = np.full(100, math.e)
    >>> take_logs(values)
    >>> np.allclose(values, 1)
    True
    """
    flat, count = values.reshape(-1), values.size // WIDTH
    tiles = flat[: count * WIDTH].reshape(count, 1, WIDTH)
    for tile in range(count):
        store(tiles, tile, 0, log(load(tiles, tile, 0)))
    for at in range(count * WIDTH, len(flat)):
        flat[at] = math.log(flat[at])
