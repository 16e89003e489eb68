"""A map of the strength of dependence within windows."""

from collections.abc import Iterator
from functools import partial

import xarray as xr

from rsindep.report.rows import record_of
from rsindep.report.summary import MAP_SIZE, Picture, Summary, listed
from rsindep.results import facts_of, map_source


def summarise(result: xr.DataArray, most_rows: int) -> Summary:
    about = facts_of(result)
    pairs, (rows, columns) = "; ".join(map(listed, about["pairs"])), result.shape[-2:]
    summed = "summed " * (len(about["pairs"]) > 1)
    findings = [
        f"Each cell holds the {summed}mutual information of {pairs} within a square of "
        f"{about['window']} pixels, in nats.",
        "Its chance level is taken off. Where the features are nearly as wide as a window, "
        "unrelated ground still gets 0.1 or more.",
    ]
    if "outputs" in about:
        findings.append(f"Wrote {about['outputs']['map']}.")
    return Summary(f"Local dependence: {rows:,} x {columns:,} windows", findings)


def pictures(result: xr.DataArray) -> Iterator[Picture]:
    from rsindep.report import plots_maps

    caption = "Nats within each window, less the chance level. Yellow is strongest, of either sign."
    yield Picture(caption, partial(plots_maps.continuous_map, map_source(result)), MAP_SIZE)


record = record_of
