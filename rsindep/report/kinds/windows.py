"""A map of the strength of dependence within windows."""

from collections.abc import Iterator
from functools import partial

import xarray as xr

from rsindep.report.rows import map_source, record_of
from rsindep.report.summary import MAP_SIZE, Picture, Summary, listed
from rsindep.results import facts_of


def summarise(result: xr.DataArray, most_rows: int) -> Summary:
    about = facts_of(result)
    pairs, (rows, columns) = "; ".join(map(listed, about["pairs"])), result.shape[-2:]
    summed = "summed " if about["pairs"][1:] else ""
    findings = [
        f"Each cell holds the {summed}mutual information of {pairs} within a square of "
        f"{about['window']} pixels, in nats.",
        "What chance would give is taken off. But where the image's patterns are nearly as wide "
        "as a square, unrelated bands still get 0.1 or more.",
    ]
    return Summary(f"Local dependence: {rows:,} x {columns:,} windows", findings)


def pictures(result: xr.DataArray) -> Iterator[Picture]:
    from rsindep.report import plots_maps

    caption = "Darker squares are more strongly related, whatever the relation's sign or shape."
    yield Picture(caption, partial(plots_maps.window_map, map_source(result, "map")), MAP_SIZE)


record = record_of
