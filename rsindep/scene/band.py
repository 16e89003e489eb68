"""One band of a scene: where its values come from, what they mean, and which of them count."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import Literal, NamedTuple

import numpy as np

from rsindep.geo.grid import Grid
from rsindep.numerics.rescaling import Rescaling

COVERED = 0
"""The number of the channel that is true where a source has pixels. Bands count from 1."""
QUALITY = "a quality layer"
"""Why flags, such as those of clouds, are left out of the bands in use."""


class Channel(NamedTuple):
    """One image of a source. A `number` of -n is GDAL's mask of the file's band n."""

    source: str
    number: int

    @property
    def coverage(self) -> "Channel":
        return Channel(self.source, COVERED)


@dataclass(frozen=True, eq=False)
class PixelMask:
    """`keeps(*channels)` is true at valid pixels. A notice says that the others are `hides`."""

    channels: tuple[Channel, ...]
    keeps: Callable[..., np.ndarray] = np.asarray
    hides: str = ""


def is_positive(mask: np.ndarray) -> np.ndarray:
    return mask > 0


@dataclass(frozen=True)
class Origin:
    """What is known of a band apart from its values. It outlasts slicing and renaming.

    `places` names it in its files, `grid` is the one that it was measured on, and `dtype` is what
    it was stored as. `is_named` is false for a name that came from a file's name or a position.
    `index_of` holds the two bands behind a normalised difference.

    `steps` tells what xarray did to a band from `open_scene`: "none" but slicing, "joined" or
    loaded it, "computed" with it, or "derived" this new band from it.
    """

    dtype: str
    places: frozenset[str] = frozenset()
    grid: Grid | None = None
    is_named: bool = True
    index_of: tuple[str, ...] = ()
    common_name: str = ""
    steps: Literal["none", "joined", "computed", "derived"] = "none"

    @property
    def file_stems(self) -> list[str]:
        return [PurePath(place.rpartition(":")[0]).stem for place in sorted(self.places)]


@dataclass(frozen=True, eq=False)
class Band:
    """`channel` holds values of `dtype`, which are `nodata` or outside `valid_range` if missing.

    `rescaling` leads from the file's numbers to physical values; `applied` is the part of that way
    which the channel has gone already. `given` names the parts, of "scale" and "offset", that the
    user set, and `tagged` is what the file alone said. `left_out_as` says why the band is not used
    by default. `legend` is a class map's, as JSON, and `file` the raster to look for one in.
    `is_examined` tells that there is no need to look at its pixels for fill, and `is_chosen`
    that the user named it, so that it is in use whatever it is called. `is_from_file` holds from
    the opening of its file until the scene is parsed.
    """

    channel: Channel
    dtype: np.dtype
    origin: Origin
    nodata: tuple[float, ...] = ()
    valid_range: tuple[float, float] | None = None
    masks: tuple[PixelMask, ...] = ()
    declares_nodata: bool = False
    is_examined: bool = False
    is_chosen: bool = False
    is_from_file: bool = False
    rescaling: Rescaling = field(default_factory=Rescaling)
    applied: Rescaling = field(default_factory=Rescaling)
    tagged: Rescaling = field(default_factory=Rescaling)
    given: frozenset[str] = frozenset()
    left_out_as: str = ""
    holds_codes: bool = False
    legend: str | None = None
    file: str | None = None
    tags: Mapping[str, str] = field(default_factory=dict)

    def with_masks(self, *masks: PixelMask) -> "Band":
        return replace(self, masks=self.masks + masks)

    def within_coverage(self) -> "Band":
        """The band with its pixels past its source's edge hidden, as resampling needs."""
        return self.with_masks(PixelMask((self.channel.coverage,)))

    @property
    def coverage(self) -> tuple[PixelMask, ...]:
        """The mask of where a resampled band has pixels at all."""
        return tuple(mask for mask in self.masks if mask.channels == (self.channel.coverage,))

    @property
    def to_physical(self) -> Rescaling:
        return self.rescaling.after(self.applied)

    @property
    def physical_dtype(self) -> np.dtype:
        """The smaller float that holds every stored value. All physical values are rounded to it.

        A band that xarray has decoded therefore gives the very same results as its file.
        """
        return np.result_type(np.float32, self.dtype)
