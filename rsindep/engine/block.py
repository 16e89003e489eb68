"""One chunk of a scene, as a step of a reduction or a map sees it."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from rsindep.engine.halo import widened
from rsindep.geo.grid import Window
from rsindep.scene.evaluation import physical, rescale

_SLAB_VALUES = 2**19  # 4 MB as float64, which stays in the processor's cache
_FEWEST_SLAB_PIXELS = 1024  # with fewer, the calls would cost more than the arithmetic

Where = np.ndarray | tuple[np.ndarray, ...] | None
"""A mask, or rows and columns, or None for the valid pixels."""


@dataclass(frozen=True)
class Block:
    """The values in use, as stored, and where all of them are valid.

    `window` and every image include a rim of `halo` pixels. `layers` are the further images that
    were asked for, by name; one that is a scene's band has its own `layer_validity`. Without the
    halo, `tally` counts the "valid" pixels, "all" within the area in use, and those that each mask
    hides. `band_validity`, if it was asked for, says where each band is valid by itself.
    """

    bands: Sequence[np.ndarray]
    valid: np.ndarray
    window: Window
    rescalings: np.ndarray
    tally: Counter[str]
    layers: Mapping[str, np.ndarray] = field(default_factory=dict)
    layer_validity: Mapping[str, np.ndarray] = field(default_factory=dict)
    halo: int = 0
    band_validity: Sequence[np.ndarray] = ()

    def pixels(self, where: Where = None) -> np.ndarray:
        """Stored values as (bands, n)."""
        if where is None and self.valid.all():
            return np.stack(self.bands).reshape(len(self.bands), -1)
        return np.stack([band[self.valid if where is None else where] for band in self.bands])

    def physical_pixels(self, where: Where = None) -> np.ndarray:
        return physical(self.pixels(where), self.rescalings)

    def physical_slabs(self, results: int = 1) -> Iterator[tuple[slice, np.ndarray]]:
        """The valid pixels' physical values, in pieces that fit the cache with their `results`."""
        size = max(_SLAB_VALUES // max(len(self.bands), results), _FEWEST_SLAB_PIXELS)
        start = 0
        for rows, where in valid_strips(self.valid, size):
            shape = self.bands[0][rows][where].shape
            slab = np.empty((len(self.bands), *shape))
            for values, band in zip(slab, self.bands, strict=True):
                values[...] = band[rows][where]
            slab = slab.reshape(len(slab), -1)
            rescale(slab, self.rescalings)
            yield slice(start, start + slab.shape[1]), slab
            start += slab.shape[1]

    def trimmed(self, keep: int = 0) -> "Block":
        """The block with only `keep` pixels of its halo."""
        if not (depth := self.halo - keep):
            return self
        inner = slice(depth, -depth), slice(depth, -depth)
        return replace(
            self,
            bands=[band[inner] for band in self.bands],
            valid=self.valid[inner],
            window=widened(self.window, -depth),
            layers={name: layer[inner] for name, layer in self.layers.items()},
            layer_validity={name: valid[inner] for name, valid in self.layer_validity.items()},
            band_validity=[valid[inner] for valid in self.band_validity],
            halo=keep,
        )


def valid_strips(
    valid: np.ndarray, size: int
) -> Iterator[tuple[slice, np.ndarray | tuple[slice, slice]]]:
    """Runs of rows with about `size` valid pixels, and an index of those pixels within each run.

    The index is a rectangle where it can be, since a mask is several times slower.
    """
    counts = np.array([np.count_nonzero(row) for row in valid])
    used = np.flatnonzero(counts)
    strip_of_row = (np.cumsum(counts) - counts)[used] // size
    for members in np.split(used, np.flatnonzero(np.diff(strip_of_row)) + 1) if len(used) else ():
        rows = slice(members[0], members[-1] + 1)
        left, right = np.flatnonzero(valid[rows].any(axis=0))[[0, -1]]
        is_rectangle = counts[rows].sum() == (rows.stop - rows.start) * (right + 1 - left)
        yield rows, np.s_[:, left : right + 1] if is_rectangle else valid[rows]


def as_image(values: np.ndarray, valid: np.ndarray, fill: float) -> np.ndarray:
    """Lay (layers, n) values of the valid pixels out as (layers, rows, cols)."""
    if values.shape[1] == valid.size:
        return values.reshape(-1, *valid.shape)
    image = np.full((len(values), *valid.shape), fill, values.dtype)
    for layer, of_valid in zip(image, values, strict=True):
        layer[valid] = of_valid
    return image
