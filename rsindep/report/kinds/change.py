"""Change between two images: the summary of its file, or the lazy map."""

from collections.abc import Iterator
from functools import partial

import pandas as pd
import xarray as xr

from rsindep.phrases import counted
from rsindep.report.map_tables import changed_part
from rsindep.report.rows import is_written, map_source, record_of
from rsindep.report.summary import MAP_SIZE, Picture, Summary, heading, number
from rsindep.results import facts_of


def summarise(result: xr.Dataset, most_rows: int) -> Summary:
    about = facts_of(result)
    findings = [
        f"A pixel has changed where its score is above {number(about['threshold'], 2)}; "
        "an ordinary pixel scores 1."
    ]
    if is_written(result):
        findings = [
            changed_part(result),
            *findings,
            "Band 1 is the score, and band 2 the decision.",
        ]
    sizes = (len(about[date]) for date in ("bands_before", "bands_after"))
    bands = " to ".join(dict.fromkeys(counted(size, "band") for size in sizes))
    return Summary(heading(about["before"], bands, about["after"]), findings)


def pictures(result: xr.Dataset) -> Iterator[Picture]:
    from rsindep.report import palette, plots_maps

    draw = partial(plots_maps.change_map, map_source(result, "changed"))
    yield Picture("Where the ground has changed.", draw, MAP_SIZE)
    caption = "How unlikely each date is given the other. The threshold is the scale's middle."
    limits = 0, 2 * facts_of(result)["threshold"]
    draw = partial(plots_maps.continuous_map, map_source(result, "score"), limits=limits)
    yield Picture(caption, partial(draw, colours=palette.TO_VERMILION), MAP_SIZE)


record = record_of


def frame(result: xr.Dataset) -> pd.DataFrame:
    figures = record_of(result)
    columns = ["before", "after", "threshold", "pixels", "changed_pixels", "changed_share"]
    return pd.DataFrame([{x: figures[x] for x in (*columns, "changed_hectares") if x in figures}])
