"""A dependence map."""

from collections.abc import Iterator
from functools import partial

import xarray as xr

from rsindep.phrases import counted
from rsindep.report.dependence_words import interval
from rsindep.report.rows import map_source, record_of
from rsindep.report.summary import MAP_SIZE, Picture, Summary, listed, number, percent
from rsindep.results import facts_of


def summarise(result: xr.DataArray, most_rows: int) -> Summary:
    about = facts_of(result)
    pairs = [listed(pair) for pair in about["pairs"]]
    if "rho1" in about:
        findings = [
            f"{pairs[0]} share {number(about['mutual_information'], 2)} nats of mutual information "
            f"({interval(about)}).",
            f"In {percent(about['rho1'])} of the pixels, their values go together more often than "
            "by chance.",
            "The map holds the log of how much more often. Low values mark unusual pixels.",
        ]
    else:
        findings = [
            f"The map sums the log density ratios of {'; '.join(pairs)}.",
            "Low values mark unusual pixels.",
        ]
    return Summary(f"Dependence map: {counted(about['pixels'], 'pixel')}", findings)


def pictures(result: xr.DataArray) -> Iterator[Picture]:
    from rsindep.report import plots_maps

    caption = "Blue: values that occur together more often than by chance. Red: less often."
    yield Picture(caption, partial(plots_maps.dependence_map, map_source(result, "map")), MAP_SIZE)


record = record_of
