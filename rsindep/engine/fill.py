"""Signs in a sample of pixels that some of them are fill which nothing declares."""

import logging

import numpy as np

from rsindep.engine.stack import Stack
from rsindep.phrases import list_names

logger = logging.getLogger("rsindep")

_FEW_VALUES = 16
_FAR_FROM_ZERO = 1 / 8  # of the band's median


def notice_likely_fill(stack: Stack, sample: np.ndarray, where: str) -> None:
    """`sample` is (bands, n), as stored. These pixels could be real, so they are kept."""
    # Arithmetic and conversions leave fill in place, but lose the value that declared it.
    lowest = (sample == sample.min(axis=1, keepdims=True)).all(axis=0)
    if len(sample) > 1 and _are_many(lowest) and len(np.unique(sample[0])) > _FEW_VALUES:
        logger.warning(
            "%.0f%% of the pixels%s have the lowest value of every band at once. If they are "
            "fill, they distort every result: give their value as nodata.",
            *(100 * lowest.mean(), where),
        )
        return
    bands = zip(stack.names, stack.nodata, sample, strict=True)
    if names := [name for name, nodata, band in bands if nodata is None and _zeros_apart(band)]:
        logger.warning(
            "Many pixels%s are 0 in %s, far below the other values. If they are fill, they "
            "distort every result: give 0 as nodata.",
            *(where, list_names(names)),
        )


def _are_many(marked: np.ndarray) -> bool:
    return bool(np.count_nonzero(marked) > max(20, 0.02 * len(marked)))


def _zeros_apart(band: np.ndarray) -> bool:
    """Real zeros, as of water in the infrared, have small values beside them."""
    if not _are_many(band == 0) or len(np.unique(band)) <= _FEW_VALUES:
        return False
    low, middle = np.quantile(np.abs(band[band != 0]), [0.01, 0.5])
    return bool(low > _FAR_FROM_ZERO * middle)
