"""The kinds of fill, and where each lies in a block."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from rsindep.methods.fill.values import HUGE

Stored = Sequence[np.ndarray] | np.ndarray


@dataclass(frozen=True)
class Fill:
    """Pixels at which each of `bands`, counted from 0, holds its entry in `values`.

    With one band, the pixel is fill in that band. With several, it is so in the bands of their
    `group`, or without one in the whole scene.
    """

    bands: tuple[int, ...]
    values: tuple[float, ...]
    group: tuple[int, ...] = field(default=(), compare=False, repr=False)

    def pixels(self, stored: Stored) -> np.ndarray:
        """Where this fill lies in a block of the scene's bands."""
        found = stored[self.bands[0]] == self.values[0]
        for band, value in zip(self.bands[1:], self.values[1:], strict=True):
            if not found.any():
                break
            found &= stored[band] == value
        return found

    def may_lie_in(self, stored: Stored) -> bool:
        """A look that is quicker than `pixels`."""
        return bool((stored[self.bands[0]] == self.values[0]).any())


@dataclass(frozen=True)
class FarCodes(Fill):
    """Pixels at which the one band holds any of `values`, which are sorted, or a huge value."""

    def pixels(self, stored: Stored) -> np.ndarray:
        band = stored[self.bands[0]]
        found = np.isin(band, np.array(self.values, band.dtype))
        return found | (np.abs(band) >= np.float32(HUGE)) if band.dtype.kind == "f" else found

    def may_lie_in(self, stored: Stored) -> bool:
        band = stored[self.bands[0]]
        low = max((x for x in self.values if x < 0), default=-HUGE)
        high = min((x for x in self.values if x > 0), default=HUGE)
        if not band.size:
            return False
        # Unlike min and max, these pass over NaN.
        has_low = band.dtype.kind != "u" and float(np.fmin.reduce(band, axis=None)) <= low
        return has_low or float(np.fmax.reduce(band, axis=None)) >= high


@dataclass(frozen=True)
class FillFindings:
    """`presumed` fill was not seen, but could be no measurement wherever it lay."""

    certain: tuple[Fill, ...] = ()
    doubtful: tuple[Fill, ...] = ()
    presumed: tuple[Fill, ...] = ()
