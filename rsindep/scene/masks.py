"""Which values of a quality layer or a cloud mask hide a pixel."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import xarray as xr

from rsindep.errors import InputError
from rsindep.phrases import list_names
from rsindep.scene.band import Band, PixelMask

LayerSource = str | os.PathLike[str] | xr.DataArray

MASKED = "masked"
CLOUDS = "hidden by the product's cloud mask"

_ALL_BUT_ZERO = -1  # a pattern with every bit set
# The values, and the bits, that hide a pixel.
PRESETS = {
    # No data, defective, cloud shadow, cloud of medium and high probability, thin cirrus.
    "scl": ((0, 1, 3, 8, 9, 10), ()),
    # Fill, dilated cloud, cirrus, cloud, cloud shadow (Landsat Collection 2).
    "qa_pixel": ((), (0, 1, 2, 3, 4)),
    # Cloud, next to a cloud or shadow, cloud shadow (HLS). Higher bits are snow, water and aerosol.
    "fmask": ((), (1, 2, 3)),
    # The first band of Planet's usable data mask is 1 where the pixel is clear.
    "udm2": ((0,), ()),
}


@dataclass(frozen=True)
class Mask:
    """Pixels to drop: those where `source` has one of `values`, or one of `bits` set.

    `source` is a band of the scene, a raster file or a DataArray. `preset` is "scl" (Sentinel-2),
    "qa_pixel" (Landsat), "fmask" (HLS) or "udm2" (Planet). With none of the three, a source named
    like a preset gets that preset, and any other drops the pixels where it is not 0.
    """

    source: LayerSource
    values: float | Sequence[float] = ()
    bits: int | Sequence[int] = ()
    preset: str | None = None

    def preset_for(self, name: str) -> str | None:
        if self.preset or np.size(self.values) or np.size(self.bits):
            return self.preset and self.preset.lower()
        named = (x for x in PRESETS if re.search(rf"(^|[\W_]){x}([\W_]|$)", name.lower()))
        # The Fmask program itself writes classes, not bits. HLS spells its layer this way.
        return next((x for x in named if x != "fmask" or re.search(r"(^|[. ])Fmask", name)), None)


def flag_mask(mask: Mask, name: str, flags: Band, hides: str) -> PixelMask:
    """The mask that a band of `flags` called `name` stands for. Pixels past its edge are kept."""
    preset = mask.preset_for(name)
    if preset and preset not in PRESETS:
        raise InputError(f"there is no mask preset {preset!r}; use one of {list_names(PRESETS)}")
    given_values, given_bits = np.ravel(mask.values).tolist(), np.ravel(mask.bits).tolist()
    if any(bit not in range(8 * flags.dtype.itemsize) for bit in given_bits):
        raise InputError(f"{name} has bits 0 to {8 * flags.dtype.itemsize - 1}, not {given_bits}")
    values, bits = PRESETS[preset] if preset else ((), ())
    pattern = sum(1 << int(bit) for bit in {*bits, *given_bits})
    if not (preset or given_values or given_bits):
        pattern = _ALL_BUT_ZERO
    keeps = partial(_unflagged, (*values, *given_values), pattern)
    return PixelMask((flags.channel, flags.channel.coverage), keeps, hides)


def _unflagged(
    values: tuple[float, ...], bits: int, flags: np.ndarray, covered: np.ndarray
) -> np.ndarray:
    flags = np.nan_to_num(flags) if flags.dtype.kind == "f" else flags
    dropped = flags != 0 if bits == _ALL_BUT_ZERO else np.zeros(flags.shape, bool)
    if bits > 0:
        dropped |= np.bitwise_and(flags.astype(np.int32 if bits < 2**31 else np.int64), bits) != 0
    for value in values:
        dropped |= flags == value
    return ~(dropped & covered)
