"""What has changed between two dates, lazily or straight to a file."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Unpack

import numpy as np
import xarray as xr

from rsindep.change.scores import score_map
from rsindep.change.transitions import Transitions, transitions
from rsindep.engine.class_maps import (
    CHANGE_BANDS,
    ClassMap,
    class_table,
    counting_classes,
    distinct_values,
    lazy_classes,
)
from rsindep.engine.maps import BlockMap, FilePath
from rsindep.errors import InputError
from rsindep.geo.cell_areas import CellAreas
from rsindep.learning.model import Model
from rsindep.notices import logger
from rsindep.output.paths import check_outputs
from rsindep.results import carries_notices, with_facts
from rsindep.scene.options import SceneOptions, require_known_options, scene_options_among
from rsindep.scene.parsing import SceneSource, Slices, extra_dims, parse_all_bands, parse_scene
from rsindep.scene.scene import Scene
from rsindep.scene.to_xarray import on_grid_of

# Land-cover legends in common use have up to 44 classes, and even a dull image has more levels.
_MOST_BARE_CODES = 48
_OF_IMAGES = ("bands", "index", "scale", "offset")


class ChangeOptions(SceneOptions, total=False):
    """Keyword arguments of `detect_change` and `detect_change_to_file`.

    The options of any scene apply to both dates.
    after_options: those of them that differ for the later date, such as its `bands` or `mask`.
    model: a classifier, or its file, with which to map both dates.
    allow_unlike: go on even if nearly no pixel of a date is like the model's classes.
    classes: whether the dates are class maps. By default they are if each is one band with a
        legend, or with only a few whole values.
    """

    after_options: SceneOptions | None
    model: Model | FilePath | None
    allow_unlike: bool
    classes: bool | None
    seed: int


@carries_notices
def detect_change(
    before: SceneSource, after: SceneSource, **options: Unpack[ChangeOptions]
) -> xr.Dataset | xr.DataArray:
    """Relate two dates now, and map their change lazily. They need no band in common.

    The result has `score`, which is 1 for an ordinary pixel and grows as each date gets less likely
    given the other, and `changed`, which is 1 where that is above the attribute `threshold`. With a
    `model`, or for two class maps, it is a class map of the transitions. See `ChangeOptions`.
    """
    found, facts = _compare(before, after, options, [], overwrite=False)
    if isinstance(found, Transitions):
        return with_facts(lazy_classes(before, found.block_map), **facts)
    slices = Slices(dict.fromkeys(extra_dims(before), 1), [found.scene])
    layers = {
        x: on_grid_of(before, slices, [found.band("map", at)]) for at, x in enumerate(CHANGE_BANDS)
    }
    return with_facts(xr.Dataset(layers), **facts)


@carries_notices
def detect_change_to_file(
    before: SceneSource,
    after: SceneSource,
    path: FilePath,
    *,
    overwrite: bool = False,
    **options: Unpack[ChangeOptions],
) -> xr.Dataset:
    """Write `detect_change`, and return the pixels and hectares that have changed."""
    found, facts = _compare(before, after, options, [os.fspath(path)], overwrite)
    if isinstance(found, Transitions):
        counting = counting_classes(found.block_map, found.legend)
        tally = counting.write({"classes": path}, overwrite, "Writing the transitions")
        table = class_table(found.legend, tally)
        table = table.assign_coords(before=("class", found.before), after=("class", found.after))
        changed = table.isel({"class": np.not_equal(found.before, found.after)})
        pixels = changed["pixels"].sum().item()
        hectares = changed["hectares"].sum().where(table["hectares"].notnull().all()).item()
    else:
        tally = found.write({"map": path}, overwrite, "Scoring change")
        table, pixels = xr.Dataset(), tally["changed"]
        hectares = tally["changed hectares"] if CellAreas.of(found.scene.grid) else np.nan
    table = table.assign(
        changed_pixels=pixels, changed_share=pixels / tally["valid"], changed_hectares=hectares
    )
    return with_facts(table, **facts, pixels=tally["valid"], outputs={"map": os.fspath(path)})


def _compare(
    before: SceneSource,
    after: SceneSource,
    options: ChangeOptions,
    paths: list[str],
    overwrite: bool,
) -> tuple[BlockMap | Transitions, dict[str, object]]:
    """The map of either kind, and the facts that describe it."""
    require_known_options(options, ChangeOptions)
    common = scene_options_among(options)
    dates = (before, common), (after, common | (options.get("after_options") or {}))
    if (model := options.get("model")) is not None:
        from rsindep.learning.classification import class_map_of  # slow to import

        allow_unlike = options.get("allow_unlike", False)
        maps = [class_map_of(source, model, allow_unlike, given) for source, given in dates]
    else:
        maps = _class_maps(dates, options.get("classes"))
    first, second = [x.scene for x in maps] or [parse_scene(*date) for date in dates]
    check_outputs(paths, first.files + second.files, overwrite)
    facts = {"before": first.title, "after": second.title}
    if maps:
        return transitions(*maps), {"kind": "transitions", **facts}
    block_map, threshold = score_map(first, second, options.get("seed", 0))
    bands = {"bands_before": first.names, "bands_after": second.names}
    return block_map, {"kind": "change", **facts, **bands, "threshold": threshold}


def _class_maps(
    dates: Sequence[tuple[SceneSource, SceneOptions]], told: bool | None
) -> list[ClassMap]:
    """Both dates as class maps, or none if they are images."""
    if told is False:
        return []
    maps = []
    for source, options in dates:
        try:
            maps.append(_as_class_map(source, options))
        except InputError:
            if told:
                raise
    marked = [x.scene.title for x in maps if x.stated]
    if not told and (len(maps) < 2 or not all(x.stated or _has_few_codes(x.scene) for x in maps)):
        if marked:
            raise InputError(
                f"{marked[0]} is a class map and the other date is an image; classify that "
                "first, or give both images with --model"
            )
        return []
    if unused := [key for _, given in dates for key in _OF_IMAGES if given.get(key) is not None]:
        raise InputError(f"the dates are class maps, and --{unused[0]} is for images")
    if not told and not marked:
        logger.warning(
            "Both dates hold only a few whole values, so they are taken as class maps; "
            "--no-classes takes them as images."
        )
    return [x.without_background() for x in maps]


def _as_class_map(source: SceneSource, options: SceneOptions) -> ClassMap:
    """The date as codes. It must be a single raster of one band."""
    if isinstance(source, list | tuple) and len(source) == 1:
        source = source[0]
    if not isinstance(source, str | os.PathLike | xr.DataArray | xr.Dataset):
        raise InputError("a class map is one file or one array")
    found = ClassMap.open(source, options.get("nodata"))
    scene = found.scene.with_bands(lambda x: replace(x, is_examined=True), found.scene.bands)
    scene = parse_all_bands(scene, {"mask": options.get("mask"), "aoi": options.get("aoi")})
    return replace(found, scene=scene)


def _has_few_codes(scene: Scene) -> bool:
    values = distinct_values(scene, _MOST_BARE_CODES)
    return len(values) <= _MOST_BARE_CODES and all(value % 1 == 0 for value in values)
