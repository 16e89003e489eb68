"""A map of clusters: the summary of its file, or the lazy map."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from rsindep.labels.confusion import class_coords
from rsindep.labels.legend import Legend
from rsindep.phrases import counted
from rsindep.report.map_tables import class_table
from rsindep.report.rows import frame_of, is_written, map_source, record_of, rows_of
from rsindep.report.summary import MAP_SIZE, Picture, Summary, Table, heading
from rsindep.results import facts_of

_WIDEST_SPECTRUM = 10  # more bands would not fit a terminal; the picture and --csv have all
_LONGEST_HEADING = 8  # a band with a longer name goes by its number


def summarise(result: xr.Dataset, most_rows: int) -> Summary:
    about, result = facts_of(result), _with_spectrum(result)
    findings = ["Clusters are not classes: name them by their spectra and by where they lie."]
    tables = [class_table("Map", rows_of(result, "class"))] if is_written(result) else []
    spectra = result["spectrum"].values
    if len(about["bands"]) <= _WIDEST_SPECTRUM:
        # Four digits of each band's largest value.
        digits = np.clip(3 - np.log10(np.abs(spectra).max(axis=0) + 1e-9) // 1, 0, 4).astype(int)
        rows = [
            [str(code), *(f"{x:z.{n}f}" for x, n in zip(spectrum, digits, strict=True))]
            for code, spectrum in zip(result["code"].values, spectra, strict=True)
        ]
        names = [
            x if len(x) <= _LONGEST_HEADING else f"#{at}" for at, x in enumerate(about["bands"], 1)
        ]
        tables.append(Table("Mean spectra", ["cluster", *names], rows))
    facts = f"{counted(len(spectra), 'cluster')} in {counted(len(about['bands']), 'band')}"
    return Summary(heading(about["title"], facts), findings, tables)


def pictures(result: xr.Dataset) -> Iterator[Picture]:
    from rsindep.report import plots_classes, plots_maps

    source = map_source(result, "classes")
    yield Picture("The clusters.", partial(plots_maps.class_map, source), MAP_SIZE)
    draw = partial(plots_classes.spectra, _with_spectrum(result))
    yield Picture("Each cluster's mean spectrum, in its colour on the map.", draw, (7.6, 4.0))


def record(result: xr.Dataset) -> dict[str, Any]:
    result = _with_spectrum(result)
    spectra = result["spectrum"].values
    rows = zip(rows_of(result, "class"), spectra, strict=True)
    return record_of(result) | {"classes": [row | {"spectrum": values} for row, values in rows]}


def frame(result: xr.Dataset) -> pd.DataFrame:
    result = _with_spectrum(result)
    spectra = pd.DataFrame(result["spectrum"].values, columns=result["band"].values)
    return pd.concat([frame_of(result, "class"), spectra], axis=1)


def _with_spectrum(result: xr.Dataset | xr.DataArray) -> xr.Dataset:
    """A lazy map keeps its spectra as a fact."""
    if isinstance(result, xr.Dataset) and "spectrum" in result:
        return result
    about, legend = facts_of(result), Legend.from_json(result.attrs["legend"])
    spectrum = {"spectrum": (("class", "band"), about["spectra"])}
    return xr.Dataset(spectrum, class_coords(legend) | {"band": about["bands"]}, result.attrs)
