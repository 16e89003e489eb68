"""One chunk of a scene, as a step of a reduction or a map sees it."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from rsindep.engine.halo import widened
from rsindep.engine.strips import Strip, strips_of
from rsindep.geo.grid import Window
from rsindep.scene.evaluation import physical, rescale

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

    def physical_strips(self, results: int = 1) -> Iterator[tuple[Strip, np.ndarray]]:
        """The valid pixels' physical values, in pieces that fit the cache with their `results`.

        They are float32 where that loses nothing, which halves the copying.
        """
        scales, offsets, are_single = self.rescalings.T
        stay_single = (are_single != 0) | ((scales == 1) & (offsets == 0))
        is_single = stay_single.all() and all(np.can_cast(x.dtype, "f4") for x in self.bands)
        for strip in strips_of(self.valid, max(len(self.bands), results)):
            values = strip.take(self.bands, np.float32 if is_single else np.float64)
            rescale(values, self.rescalings)
            yield strip, values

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


def as_image(values: np.ndarray, valid: np.ndarray, fill: float) -> np.ndarray:
    """Lay (layers, n) values of the valid pixels out as (layers, rows, cols)."""
    if values.shape[1] == valid.size:
        return values.reshape(-1, *valid.shape)
    image = np.full((len(values), *valid.shape), fill, values.dtype)
    for layer, of_valid in zip(image, values, strict=True):
        layer[valid] = of_valid
    return image
