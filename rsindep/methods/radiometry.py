"""Telling whether a scene is the kind that a model knows, but with another offset or scale.

The dark end of each band suggests an offset, and the medians a scale. Other ground moves those too.
So a suggestion counts only if undoing it makes strange pixels look like the training scene's.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from rsindep.errors import InputError
from rsindep.numerics.kmeans import k_means, nearest_centres
from rsindep.numerics.rescaling import Rescaling
from rsindep.numerics.stored import read_record, record_arrays, require

_MOST_BANDS = 12  # evenly spread; an offset shows in any of them
_ANCHORS = 128  # typical pixels, enough for the rare covers of a scene to have one
_MOST_PIXELS = 4000  # enough for a median and for the dark end
_DARK_END = 0.01  # quantile; shadows and water, which change little between dates
_SHRINK = 0.02  # added to the variances of the standardised bands, so that noise is not blown up

# Crops and other dates of real scenes came up to 1.7 times nearer by some rescaling, mostly not at
# all. With an offset of 1,000 they came from 1.8 to over 100 times nearer.
_CLEARLY_NEARER = 1.75
_FAMILIAR = 4.0  # times the usual distance; a scene's rare covers lie about this far out
_CLOSELY_FAMILIAR = 2.5  # and a cover that fills a good part of it within this
_LEAST_OFFSET = 0.2  # of the bands' usual level; haze and the season do less
_LEAST_SCALE = 1.8  # the sun's height and the season do less


@dataclass(frozen=True, eq=False)
class Radiometry:
    """A training scene's `bands`: their dark ends and medians, and typical pixels.

    The `anchors` are in the coordinates `whitener @ pixel`. Half of the training scene lies within
    `usual_distance` of one.
    """

    INDICES = ("bands",)

    bands: np.ndarray
    darks: np.ndarray
    medians: np.ndarray
    whitener: np.ndarray
    anchors: np.ndarray
    usual_distance: float

    @classmethod
    def fit(cls, pixels: np.ndarray) -> "Radiometry":
        """Summarise (bands, n) pixels from all over a scene."""
        bands = np.linspace(0, len(pixels) - 1, min(len(pixels), _MOST_BANDS)).round().astype(int)
        pixels = _some(pixels[bands])
        deviations = np.where(np.ptp(pixels, axis=1) > 0, pixels.std(axis=1), np.inf)[:, None]
        standard = (pixels - pixels.mean(axis=1, keepdims=True)) / deviations
        variances, directions = np.linalg.eigh(standard @ standard.T / pixels.shape[1])
        whitener = (directions / deviations / np.sqrt(variances + _SHRINK)).T
        points = (whitener @ pixels).T
        # With few pixels an anchor, the usual distance would come out too small.
        count = min(_ANCHORS, len(points) // 8 + 1)
        anchors, clusters = k_means(points, count, np.random.default_rng(0), rounds=3)
        usual = float(np.median(np.linalg.norm(points - anchors[clusters], axis=1)))
        darks, medians = _dark_ends_and_medians(pixels)
        return cls(bands, darks, medians, whitener, anchors, usual)

    def rescaling(self, pixels: np.ndarray) -> Rescaling | None:
        """What sets (bands, n) pixels of another scene apart, if an offset or a scale does."""
        pixels = _some(pixels[self.bands])
        best, least = None, self._distance(pixels) / _CLEARLY_NEARER
        if least <= self.usual_distance:
            return None
        for rescaling, moved in self._suggestions(pixels):
            undone = (pixels - rescaling.offset) / rescaling.scale
            # A pure scale or offset is the likelier cause, so a later one must be clearly better.
            distance = self._distance(np.where(moved[:, None], undone, pixels))
            if distance < least:
                best, least = rescaling, 0.8 * distance
        return best

    def is_familiar(self, pixels: np.ndarray, closely: bool = False) -> bool:
        """Whether the training scene had ground like most of the (bands, n) pixels."""
        farthest = (_CLOSELY_FAMILIAR if closely else _FAMILIAR) * self.usual_distance
        return self._distance(_some(pixels[self.bands])) <= farthest

    def to_arrays(self) -> dict[str, np.ndarray]:
        return record_arrays(self, "radiometry")

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], n_bands: int) -> "Radiometry":
        found = read_record(cls, arrays, "radiometry")
        require("radiometry_bands", found.bands, None)
        size = len(found.bands)
        require("radiometry_darks", found.darks, size)
        require("radiometry_medians", found.medians, size)
        require("radiometry_whitener", found.whitener, size, size)
        require("radiometry_anchors", found.anchors, None, size)
        if not 0 <= found.bands.min() <= found.bands.max() < n_bands:
            raise InputError("the model is damaged: its radiometry is of other bands")
        return found

    def _distance(self, pixels: np.ndarray) -> float:
        points = (self.whitener @ pixels).T
        offsets = points - self.anchors[nearest_centres(points, self.anchors)]
        return float(np.median(np.linalg.norm(offsets, axis=1)))

    def _suggestions(self, pixels: np.ndarray) -> Iterator[tuple[Rescaling, np.ndarray]]:
        """Large rescalings: for all bands, and for those that show it, as a stack may be mixed."""
        darks, medians = _dark_ends_and_medians(pixels)
        shifts, level = darks - self.darks, np.median(np.abs(self.medians))
        every = np.ones(len(shifts), bool)
        # In a crop the dark ends can only rise, so the least shift is nearest to the offset.
        for offset in (float(np.median(shifts)), float(shifts.min())):
            if abs(offset) > _LEAST_OFFSET * level:
                yield Rescaling(1.0, offset), every
                if (moved := np.abs(shifts / offset - 1) < 0.5).mean() > 0.5:
                    yield Rescaling(1.0, offset), moved
        with np.errstate(divide="ignore", invalid="ignore"):
            ratios = medians / self.medians
            stretch = float(np.median((medians - darks) / (self.medians - self.darks)))
            scale = float(np.median(ratios))
        # Clouds raise the medians too, but leave the dark ends where they were.
        darks_follow = np.median(np.abs(darks) - np.abs(self.darks) * np.sqrt(abs(scale))) >= 0
        if _is_large(scale) and (scale < 1 or darks_follow):
            yield Rescaling(scale, 0.0), every
            yield Rescaling(scale, 0.0), np.abs(ratios / scale - 1) < 0.5
        # A uniform crop has a smaller stretch too, but never by so much.
        if _is_large(stretch, least=100):
            yield Rescaling(stretch, float(np.median(darks - stretch * self.darks))), every


def _is_large(scale: float, least: float = _LEAST_SCALE) -> bool:
    return 0 < scale < np.inf and not 1 / least < scale < least


def _dark_ends_and_medians(pixels: np.ndarray) -> np.ndarray:
    return np.quantile(pixels, [_DARK_END, 0.5], axis=1)


def _some(pixels: np.ndarray) -> np.ndarray:
    return pixels[:, :: pixels.shape[1] // _MOST_PIXELS + 1].astype(np.float64)
