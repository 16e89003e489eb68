"""Regular steps through a season, and a series as one scene of its values at those steps."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cache, partial
from itertools import pairwise

from rsindep.errors import InputError
from rsindep.geo.chunks import Chunks, chunk_shape, regular_chunks
from rsindep.geo.grid import Grid
from rsindep.geo.resampling import Resampling
from rsindep.limits import MAX_BANDS, refuse_above
from rsindep.scene.band import Band, PixelMask
from rsindep.scene.features import AtSteps, Feature
from rsindep.scene.scene import Scene
from rsindep.scene.series import Series

_DAYS_A_MONTH = 365.25 / 12
_MOST_MISSING = 0.25  # of the season, at its ends, where values can only be held level
_ALIKE = 0.9  # a second year that is covered this well leaves it open which one is meant
_FEWEST_ROWS = 64  # of a chunk; with fewer, a halo would be most of the work


@dataclass(frozen=True)
class Season:
    """`steps` times, `every` so long, from the anniversary of `start` in any year.

    The bands that are `static` have no dates. Training had dates up to `longest_gap` days apart.
    """

    every: str
    start: str
    steps: int
    longest_gap: int
    static: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        date.fromisoformat(self.start)
        parse_every(self.every)
        refuse_above(MAX_BANDS, self.steps, "steps in the series")

    @classmethod
    def of(cls, series: Series, every: str, names: Sequence[str]) -> "Season":
        """The steps from a series' first date to about its last, for the `names` in use."""
        count, unit = parse_every(every)
        days = (series.dates[-1].date() - series.dates[0].date()).days
        steps = round(days / (count * (_DAYS_A_MONTH if unit == "month" else 1))) + 1
        if steps < 2:
            raise InputError(f"{series.title} spans {days} days, too few for steps of {every}")
        static = tuple(name for name in names if name in series.static)
        values = steps * (len(names) - len(static)) + len(static)
        if values > MAX_BANDS:
            raise InputError(
                f"{steps:,} steps of {every} give {values:,} values a pixel, and the limit is "
                f"{MAX_BANDS:,}; take longer steps or fewer bands"
            )
        return cls(every, series.dates[0].date().isoformat(), steps, _longest_gap(series), static)

    def columns(self, names: Sequence[str]) -> list[str]:
        """What the values of these bands are called, such as ndvi_day_32."""
        return [column for name in names for column in self._columns_of(name)]

    def scene_of(self, series: Series, names: Sequence[str]) -> Scene:
        """One scene with the `columns` of `names` in use. Each date has those in use, in order."""
        origin = self._origin_for(series)
        days = tuple((day.date() - origin).days for day in series.dates)
        steps = tuple((day - origin).days for day in self._step_dates(origin))
        widest = max(series.scenes, key=lambda scene: _area(scene.grid, series.scenes[0].grid))
        bands: dict[str, Band] = {}
        features: list[Feature] = []
        dates = [x.renamed(partial(_on_date, at)) for at, x in enumerate(series.scenes)]
        for scene in dates:
            read, made = scene.needed_for(scene.names)
            static = [x for x, name in zip(scene.names, names, strict=True) if name in self.static]
            placed = _placed(scene.with_bands(_without_clouds, static), read, widest.grid)
            bands |= zip(read, placed, strict=True)
            features += made
        for position, name in enumerate(names):
            dated = [scene.names[position] for scene in dates]
            timing = ((0,), (0,)) if name in self.static else (days, steps)
            inputs = tuple(dated[: len(timing[0])])
            features.append(AtSteps(inputs, tuple(self._columns_of(name)), *timing))
        return Scene(
            title=series.title,
            grid=widest.grid,
            chunks=_chunks(widest, len(bands)),
            bands=bands,
            names=tuple(self.columns(names)),
            sources={key: x for scene in series.scenes for key, x in scene.sources.items()},
            features=tuple(features),
            files=series.files,
        )

    def _columns_of(self, name: str) -> list[str]:
        if name in self.static:
            return [name]
        count, unit = parse_every(self.every)
        return [f"{name}_{unit}_{step * count}" for step in range(self.steps)]

    def _step_dates(self, origin: date) -> list[date]:
        count, unit = parse_every(self.every)
        if unit == "day":
            return [origin + timedelta(step * count) for step in range(self.steps)]
        return [_months_after(origin, step * count) for step in range(self.steps)]

    def _origin_for(self, series: Series) -> date:
        """The season's start in the year in which the series covers most of it."""
        start = date.fromisoformat(self.start)
        length = self._step_dates(start)[-1] - start
        first, last = series.dates[0].date(), series.dates[-1].date()

        def covered(origin: date) -> float:
            return (min(last, origin + length) - max(first, origin)) / length

        years = range(first.year - 1, last.year + 1)
        origins = [_months_after(start, 12 * (year - start.year)) for year in years]
        best, second, *_ = sorted(origins, key=covered, reverse=True)
        season = f"the model's season runs from {start} to {start + length}, in any year"
        if covered(best) < 1 - _MOST_MISSING - 0.5 / (self.steps - 1):
            raise InputError(
                f"{season}, and {series.title} covers too little of it, from {first} to {last}; "
                "give more dates, or train on the same part of the season"
            )
        if (gap := _longest_gap(series)) > max(2 * self.longest_gap, length.days / 2):
            raise InputError(
                f"{season}, and {series.title} covers too little of it, with no date for {gap} "
                "days; give more dates"
            )
        if covered(second) > _ALIKE * covered(best) and first != start:
            raise InputError(
                f"{season}, and {series.title} covers several, from {first} to {last}; "
                "give the dates of one"
            )
        return best


def parse_every(every: str) -> tuple[int, str]:
    """A step's length and its unit, "day" or "month".

    >>> parse_every("16d"), parse_every("month"), parse_every("2 weeks")
    ((16, 'day'), (1, 'month'), (14, 'day'))
    """
    found = re.fullmatch(r"([1-9]\d{0,2})? ?(d|days?|w|weeks?|months?)", str(every).strip().lower())
    if not found:
        raise InputError(f"the steps of a series are given like 16d or month, not {every!r}")
    count, unit = int(found[1] or 1), found[2][0]
    return (count, "month") if unit == "m" else (count * (7 if unit == "w" else 1), "day")


def _longest_gap(series: Series) -> int:
    return max((later - earlier).days for earlier, later in pairwise(series.dates))


def _months_after(day: date, months: int) -> date:
    """A day that the month does not have runs over into the next."""
    years, month = divmod(day.month - 1 + months, 12)
    return date(day.year + years, month + 1, 1) + timedelta(day.day - 1)


def _on_date(at: int, name: str) -> str:
    return f"{name} on date {at + 1}"


def _area(grid: Grid, usual: Grid) -> float:
    """Roughly, in pixels of the usual grid."""
    side = 1.0 if grid is usual else Resampling(grid, usual).source_pixel_side()
    return round(math.log(grid.size * side**2), 2) if side > 0 else -math.inf


def _without_clouds(band: Band) -> Band:
    """One date's clouds and fill say nothing of a band that holds for all dates."""
    kept = (x for x in band.masks if not x.hides or band.channel in x.channels)
    return replace(band, masks=tuple(kept))


def _placed(scene: Scene, names: list[str], grid: Grid) -> list[Band]:
    """A date's bands as a series has them: what a date does not cover is a gap like its clouds."""
    resampling = Resampling(scene.grid, grid)
    if resampling.overlap() is None:
        raise InputError(f"{scene.title} lies apart from the other dates, at {grid.describe()}")
    is_same = resampling.offset == (0, 0) and scene.grid.shape == grid.shape
    bands = [scene.bands[name] for name in names]
    bands = bands if is_same else [band.within_coverage() for band in bands]

    @cache  # bands that share a mask go on sharing it, so it is worked out once
    def unreported(mask: PixelMask) -> PixelMask:
        """A pixel that one date's mask hides is not lost, so no notice should count it."""
        return replace(mask, hides="")

    return [replace(band, masks=tuple(map(unreported, band.masks))) for band in bands]


def _chunks(scene: Scene, n_bands: int) -> Chunks:
    """A chunk holds all the dates, so it is cut smaller along the blocks of the files."""
    if scene.file_block is None:
        return scene.chunks
    rows, cols = chunk_shape(scene.grid.width, scene.file_block, n_bands)
    return regular_chunks(scene.grid.shape, (rows * -(-_FEWEST_ROWS // rows), cols))
