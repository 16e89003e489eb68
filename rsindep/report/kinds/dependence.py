"""A dependence map."""

from collections.abc import Iterator
from functools import partial

import xarray as xr

from rsindep.phrases import counted
from rsindep.report.dependence_words import interval
from rsindep.report.rows import record_of
from rsindep.report.summary import MAP_SIZE, Picture, Summary, listed, number, percent
from rsindep.results import facts_of, map_source


def summarise(result: xr.DataArray, most_rows: int) -> Summary:
    about = facts_of(result)
    pairs = [listed(pair) for pair in about["pairs"]]
    if "rho1" in about:
        findings = [
            f"{pairs[0]}: {percent(about['rho1'])} of the pixels are decided dependent; "
            f"MI {number(about['mutual_information'], 2)} nats ({interval(about)}).",
            "The map holds the log ratio. Low values mark unusual combinations.",
        ]
    else:
        findings = [
            f"The map sums the log ratios of {'; '.join(pairs)}.",
            "Low values mark unusual combinations.",
        ]
    if "outputs" in about:
        findings.append(f"Wrote {about['outputs']['map']}.")
    return Summary(f"Dependence map: {counted(about['pixels'], 'pixel')}", findings)


def pictures(result: xr.DataArray) -> Iterator[Picture]:
    from rsindep.report import plots_maps

    caption = "Blue: values that occur together more often than by chance. Red: less often."
    yield Picture(caption, partial(plots_maps.dependence_map, map_source(result)), MAP_SIZE)


record = record_of
