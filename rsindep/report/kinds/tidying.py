"""A class map without its smallest patches."""

from collections.abc import Iterator
from functools import partial

import xarray as xr

from rsindep.phrases import counted
from rsindep.report.map_tables import class_record, class_table
from rsindep.report.rows import frame_of, map_source, rows_of
from rsindep.report.summary import MAP_SIZE, Picture, Summary, heading
from rsindep.results import facts_of


def summarise(result: xr.Dataset, most_rows: int) -> Summary:
    about, rows = facts_of(result), rows_of(result, "class")
    findings = [
        f"Merged {counted(about['small_patches'], 'patch', 'patches')} below {about['min_area']}."
    ]
    if "polygons" in about:
        findings.append(f"The map has {counted(about['polygons'], 'polygon')}.")
    gains = [f"{row['pixels'] / row['pixels_before'] - 1:+z.1%}" for row in rows]
    table = class_table("Map", rows, {"gained": gains})
    return Summary(heading(about["title"], counted(about["pixels"], "pixel")), findings, [table])


def pictures(result: xr.Dataset) -> Iterator[Picture]:
    from rsindep.report import plots_classes, plots_maps

    if source := map_source(result, "classes"):  # polygons are not drawn
        yield Picture("The tidied map.", partial(plots_maps.class_map, source), MAP_SIZE)
    caption = "Scattered classes lose ground to those around them."
    yield Picture(caption, partial(plots_classes.before_and_after, result))


record, frame = class_record, partial(frame_of, dim="class")
