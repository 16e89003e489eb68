"""A series: a scene for each date, from products, dated files, dated bands or a cube."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import pairwise
from pathlib import Path
from typing import TypeAlias

import xarray as xr

from rsindep.errors import InputError
from rsindep.phrases import counted, without_secrets
from rsindep.scene.band import Band
from rsindep.scene.band_names import band_code, positional_name, unique_names
from rsindep.scene.coordinates import on_y_and_x
from rsindep.scene.dates import split_date
from rsindep.scene.from_files import FileName, Files, named_files, scene_from_files
from rsindep.scene.from_xarray import scene_from_xarray
from rsindep.scene.masks import Mask
from rsindep.scene.options import SceneOptions
from rsindep.scene.parsing import SceneSource, extra_dims, parse_all_bands, parse_slices
from rsindep.scene.products import find_product, product_of_band_file
from rsindep.scene.scene import Scene

_ONE_PASS = timedelta(minutes=4)  # tiles lie seconds apart, and weather satellites scan every five


@dataclass(frozen=True)
class Series:
    """`scenes` on ascending `dates`, with all their names in use, the `static` ones too."""

    title: str
    dates: Sequence[datetime]
    scenes: Sequence[Scene]
    static: frozenset[str] = frozenset()

    @property
    def files(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(file for scene in self.scenes for file in scene.files))


SeriesSource: TypeAlias = SceneSource | Series


def parse_series(source: SeriesSource, options: SceneOptions, lazy: bool = False) -> Series:
    """Every option but `bands` applies to each date by itself, so each has its own mask."""
    if isinstance(source, xr.Dataset | xr.DataArray) and "time" in extra_dims(source):
        series = _of_cube(source, options, lazy)
    else:
        series, options = _dated(source, options)
        series = replace(series, scenes=[parse_all_bands(x, options, lazy) for x in series.scenes])
    if len({date.date() for date in series.dates}) < 2:
        raise InputError(f"a series needs two dates or more, and {series.title} has only one")
    order = sorted(range(len(series.dates)), key=series.dates.__getitem__)
    dates, scenes = [series.dates[at] for at in order], [series.scenes[at] for at in order]
    return replace(series, dates=dates, scenes=scenes)


def _of_cube(cube: xr.Dataset | xr.DataArray, options: SceneOptions, lazy: bool) -> Series:
    if others := [dim for dim, size in extra_dims(cube).items() if dim != "time" and size > 1]:
        raise InputError(
            f"besides time, this has the dimension {others[0]!r}; pick one slice of it"
        )
    # Calendars of climate models have dates of their own type, which print as any other.
    dates = [split_date(str(time).replace(" ", "T")[:19])[0] for time in cube["time"].values]
    if cube["time"].dtype.kind in "iuf" or not all(dates):
        raise InputError("the time coordinate of a series must hold dates")
    variables = cube.data_vars.items() if isinstance(cube, xr.Dataset) else ()
    static = frozenset(str(name) for name, variable in variables if "time" not in variable.dims)
    scenes = parse_slices(cube, options, lazy).scenes
    return Series(
        str(cube.attrs.get("title", "the series")), list(filter(None, dates)), scenes, static
    )


def _dated(source: SeriesSource, options: SceneOptions) -> tuple[Series, SceneOptions]:
    """The dates of anything but a cube, and the options that are still to apply to each."""
    if isinstance(source, Series):
        return source, options
    if isinstance(source, Scene):
        return _of_dated_bands(source), options
    if isinstance(source, xr.Dataset | xr.DataArray):
        trusted = options.get("nodata") is not None
        return _of_dated_bands(scene_from_xarray(on_y_and_x(source), trusted)), options
    files = named_files([_keyed_by_text(source)])
    dates = [_date_of_file(name, path) for name, path in files]
    if len(set(filter(None, dates))) > 1:
        return _of_dated_files(files, dates, options), options

    # A mask with a band for each date is split into dates along with the rest.
    given = options.get("mask")
    mask = given if isinstance(given, Mask) or given is None else Mask(given)  # type: ignore[arg-type]
    if mask and isinstance(mask.source, str | os.PathLike) and Path(mask.source).is_file():
        layers = scene_from_files([mask.source], {}).bands
        if len(layers) > 1 and all(split_date(name)[0] for name in layers):
            name = split_date(Path(mask.source).stem)[1] or "mask"
            files.append((name, mask.source))
            options = options | {"mask": replace(mask, source=name)}
    return _of_dated_bands(_stack(files, options)), options


def _keyed_by_text(files: Files) -> Files:
    """A mapping may be keyed by dates themselves."""
    if not isinstance(files, Mapping):
        return files
    return {re.sub(r"(?<=\d) (?=\d\d:)", "T", str(key)): path for key, path in files.items()}


def _date_of_file(name: str | None, path: FileName) -> datetime | None:
    """From DATE=PATH, a product's metadata, the file's name, or else its folder's."""
    if date := split_date(name or "")[0]:
        return date
    product = find_product(path, False)
    if not product and (found := product_of_band_file(path)):
        product, _ = found
    if product:
        return datetime.combine(product.date, datetime.min.time())
    *_, folder, file = ["", *re.split(r"[/\\]", without_secrets(os.fspath(path)).rstrip("/\\"))]
    return split_date(file)[0] or (None if name else split_date(folder)[0])


def _of_dated_files(
    files: list[tuple[str | None, FileName]], dates: list[datetime | None], options: SceneOptions
) -> Series:
    by_date, static = defaultdict(list), []
    for (name, path), date in zip(files, _by_pass(dates), strict=True):
        if date:
            by_date[date].append((split_date(name or "")[1] or None, path))
        elif name:
            static.append((name, path))
        else:
            raise InputError(
                f"{without_secrets(os.fspath(path))} has no date in its name; give it as "
                "2023-06-01=PATH, or as NAME=PATH if it holds for every date, like an elevation"
            )
    n_static = len(_stack(static, options).bands) if static else 0
    stacks = [_stack([*of_date, *static], options) for of_date in by_date.values()]
    scenes = [_with_names(scene, _undated_names(scene.bands, n_static)) for scene in stacks]
    title = f"{scenes[0].title.split(' and ')[0]} and {counted(len(scenes) - 1, 'more date')}"
    names = list(scenes[0].bands)
    return Series(title, list(by_date), scenes, frozenset(names[len(names) - n_static :]))


def _by_pass(dates: list[datetime | None]) -> list[datetime | None]:
    """Each time as the start of its pass, so that the tiles of one pass are one date."""
    times = sorted(set(filter(None, dates)))
    starts = {times[0]: times[0]}
    for earlier, later in pairwise(times):
        starts[later] = starts[earlier] if later - earlier < _ONE_PASS else later
    return [date and starts[date] for date in dates]


def _undated_names(bands: Mapping[str, Band], n_static: int) -> dict[str, Band]:
    """Names that came from files differ between dates, unless they are cut down to the band's."""
    names, n_dated = list(bands), len(bands) - n_static
    codes = [band_code(name) for name in names]
    for at, (name, band) in enumerate(list(bands.items())[:n_dated]):
        rest = split_date(name)[1]
        if not band.origin.is_named and codes[at] and codes.count(codes[at]) == 1:
            rest = f"B{codes[at]}".upper()
        is_arbitrary = n_dated == 1 and rest == name and not band.origin.is_named
        names[at] = rest if rest and not is_arbitrary else positional_name(at + 1)
    return dict(zip(unique_names(names), bands.values(), strict=True))


def _of_dated_bands(scene: Scene) -> Series:
    """A file for each band, whose layers are named by their dates."""
    by_date: dict[datetime, dict[str, Band]] = defaultdict(dict)
    static = {}
    for name, band in scene.bands.items():
        date, rest = split_date(name)
        if date:
            _, file_name = split_date(next(iter(band.origin.file_stems), ""))
            by_date[date][rest or file_name or positional_name(1)] = band
        else:
            static[name] = band
    if not by_date:
        raise InputError(
            f"a series needs two dates or more, and {scene.title} has none or one: give products, "
            "files or bands with dates in their names, DATE=PATH, or a cube with a time dimension"
        )
    scenes = [_with_names(scene, bands | static) for bands in by_date.values()]
    return Series(scene.title, list(by_date), scenes, frozenset(static))


def _stack(files: Iterable[tuple[str | None, FileName]], options: SceneOptions) -> Scene:
    sources: list[Files] = [{name: path} if name else [path] for name, path in files]
    return scene_from_files(sources, options)


def _with_names(scene: Scene, bands: Mapping[str, Band]) -> Scene:
    return replace(scene, bands=bands, names=tuple(bands), features=())
