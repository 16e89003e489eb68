"""The rule itself: whether the pixels that hold one suspected value are fill."""

from enum import Enum
from functools import cached_property

import numpy as np

from rsindep.methods.fill import shapes
from rsindep.methods.fill.values import (
    FEWEST_PIXELS,
    HUGE,
    SampledBand,
    has_gap,
    is_apart,
    is_code,
    is_like_rain,
    thinned,
)

# Between the median ranks on the rims of limits, which are near 0.1, and of fill, near 0.5.
_SHARP_RANK = 0.3
# One band that plainly approaches the value shows it to be real, as heights do for a sea on which
# slope and aspect are 0 too.
_LIMIT_RANK = 0.1
# Resampling and JPEG blur the edge of a margin over up to this many pixels.
_BLUR = 4
# Fewer of a scene's pixels hardly change a result, and are no reason to refuse it.
_SMALLEST_SHARE = 0.001
# On the rim of fill all bands resume at once. Of two unrelated rain fields only one does.
_RESUMING_SHARE = 0.75
# Painted patches are solid but for their tips. Saturation leaves many specks around its patches.
_PAINTED_SHARE = 0.9
# With a straight edge as evidence too, a third of the usual gap will do.
_NARROW_GAP = 1 / 3
# Fill is the same pixels in all bands, but for a stray one. Dry weather on two days is not.
_COINCIDING_SHARE = 0.99
# Slope and aspect are 0 on the sea but for a pixel along the shore.
_SAME_PLACE = 0.8
# A contour's rim still has a few steep places, such as cliffs.
_NEARLY_ALL = 0.9


class PatchKind(Enum):
    REAL, DOUBTFUL, FILL = range(3)


class Patches:
    """The pixels `held`, at which each of `bands` holds its entry in `values`."""

    def __init__(
        self, bands: list[SampledBand], values: tuple[float, ...], held: np.ndarray
    ) -> None:
        self.pairs = list(zip(bands, values, strict=True))
        self.is_shared = len(bands) > 1
        self.valid = np.logical_and.reduce([band.valid for band in bands])
        self.held = held & self.valid

    def verdict(self) -> PatchKind:
        band, value = self.pairs[0]
        if not self.held.any() or not all(distances.size for distances in self._distances):
            return PatchKind.REAL
        # A glint saturates a dark scene of bytes from far below, so there a gap alone won't do.
        is_far = self._is_apart and value != 255
        if self.is_shared:
            return PatchKind.FILL if is_far and self._coincide() else self._by_shape()
        is_far_code = abs(value) >= HUGE or (is_code(value) and is_far)
        if band.holds_classes:
            # Any byte can be a class, and a band of two values is a flag whatever they are.
            is_flag = self._distances[0][0] == self._distances[0][-1]
            is_class = 0 <= value <= 255 or (is_flag and value > 0)
            return PatchKind.FILL if is_far_code and not is_class else PatchKind.REAL
        return PatchKind.FILL if is_far_code else self._by_shape()

    def is_explained_by(self, real: "Patches") -> bool:
        """Whether another band approaches a real limit there, as heights do a sea of aspect 0."""
        both, either = np.sum(self.held & real.held), np.sum(self.held | real.held)
        if self._is_apart or real.pairs[0][0].holds_classes or both < _SAME_PLACE * either:
            return False
        return real._follows_contour and not self._has_footprint()

    def _by_shape(self) -> PatchKind:
        fewest = max(FEWEST_PIXELS, _SMALLEST_SHARE * np.count_nonzero(self.valid))
        if np.count_nonzero(self._solid) < fewest:
            return PatchKind.REAL
        value = self.pairs[0][1]
        is_highest = all(x == band.extremes[1] for band, x in self.pairs)
        is_sharp = self._is_sharp(self._solid, 1)
        is_margin = shapes.is_margin(self._solid, self.valid)
        is_customary = value == 0 or is_code(value)
        if is_highest and not (is_customary or self._is_apart or self.is_shared):
            return PatchKind.REAL  # saturation, even along a straight edge such as an ice sheet's
        if is_sharp and is_margin and (is_customary or self._is_apart) and not self._is_like_rain:
            return PatchKind.FILL
        if self._has_footprint():
            # Where the value also lies inside the footprint, saturation and more fill may go with
            # the margin. Dry weather must not.
            if is_margin or (is_highest and is_customary) or (is_sharp and self.is_shared):
                return PatchKind.FILL
            return PatchKind.DOUBTFUL if is_customary else PatchKind.REAL
        if not is_sharp:
            return PatchKind.REAL
        if self._is_like_rain:
            # Showers can have sharp edges, but hardly the same ones in several bands.
            return PatchKind.DOUBTFUL if self.is_shared else PatchKind.REAL
        if is_highest and value > 0:
            is_painted = np.count_nonzero(self._solid) > _PAINTED_SHARE * self.held.sum()
            if not is_painted or not is_code(value):
                return PatchKind.REAL
        if self.is_shared or (value < 0 and (self._is_apart or is_code(value))):
            return PatchKind.FILL
        return PatchKind.DOUBTFUL if is_customary else PatchKind.REAL

    def _has_footprint(self) -> bool:
        """Whether there is a straight margin, even with a blurred edge or beside dark ground."""
        if not shapes.has_straight_margin(self._solid, self.valid, exact=self._is_like_rain):
            return False
        is_cut_off = self._is_like_rain or self._follows_contour
        if not is_cut_off and all(has_gap(x, _NARROW_GAP) for x in self._distances):
            return True
        return self._is_sharp(shapes.outer_part(self._solid, self.valid), _BLUR)

    def _is_sharp(self, patches: np.ndarray, steps: int) -> bool:
        """Whether the pixels so many steps from the patches are no nearer their value than most."""
        rims = self._rim_distances(patches, steps)
        if not rims.size or np.mean(rims != 0) < _RESUMING_SHARE:
            return False
        if self._is_apart and not self._follows_contour:
            return True
        ranks = self._ranks(rims, 0.5)
        return bool(np.median(ranks) >= _SHARP_RANK and min(ranks) >= _LIMIT_RANK)

    def _rim_distances(self, patches: np.ndarray, steps: int) -> np.ndarray:
        """How far from its value each band is on the rim, as (bands, pixels)."""
        at = thinned(np.flatnonzero(shapes.rim(patches, steps) & self.valid & ~self.held))
        return np.abs([band.values.ravel()[at].astype(float) - x for band, x in self.pairs])

    def _ranks(self, rims: np.ndarray, share: float) -> list[float]:
        """For each band, the share of all pixels that are nearer than this quantile of the rim."""
        # Ties do not count as nearer: much rain in whole millimetres stays at 1.
        return [
            float(np.searchsorted(distances, np.quantile(rim, share)) / distances.size)
            for rim, distances in zip(rims, self._distances, strict=True)
        ]

    @cached_property
    def _follows_contour(self) -> bool:
        """Whether nearly all the rim is nearest to 0, as when a smooth field is cut off."""
        if any(value != 0 for _, value in self.pairs):
            return False
        rims = self._rim_distances(self._solid, 1)
        return bool(rims.size) and max(self._ranks(rims, _NEARLY_ALL)) < _SHARP_RANK

    def _coincide(self) -> bool:
        counts = [np.count_nonzero((band.values == x) & band.valid) for band, x in self.pairs]
        return bool(np.count_nonzero(self.held) >= _COINCIDING_SHARE * np.median(counts))

    @cached_property
    def _distances(self) -> list[np.ndarray]:
        return [band.distances(value) for band, value in self.pairs]

    @cached_property
    def _solid(self) -> np.ndarray:
        """Stripes and specks count only if their value is like no other, or as dropped lines."""
        if self._is_apart:
            return self.held
        solid = shapes.solid(self.held)
        return solid | shapes.whole_lines(self.held, self.valid) if self.is_shared else solid

    @cached_property
    def _is_apart(self) -> bool:
        if self._is_like_rain:
            return False
        return any(
            value in band.extremes and is_apart(value, distances)
            for (band, value), distances in zip(self.pairs, self._distances, strict=True)
        )

    @cached_property
    def _is_like_rain(self) -> bool:
        return all(
            value == 0 == band.extremes[0] and is_like_rain(distances)
            for (band, value), distances in zip(self.pairs, self._distances, strict=True)
        )
