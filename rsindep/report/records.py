"""Any result as words, as the plain data of `--json`, and as the table of `--csv`."""

from dataclasses import replace
from typing import Any

import pandas as pd
import xarray as xr

from rsindep.report.kinds import kind_of
from rsindep.report.summary import Summary, listed
from rsindep.results import facts_of, plain


def summarise(result: xr.Dataset | xr.DataArray, most_rows: int = 28) -> Summary:
    """A result's findings. Long tables keep `most_rows`, by default about a terminal's height."""
    summary = kind_of(result).summarise(result, most_rows)
    if files := facts_of(result).get("outputs"):
        return replace(summary, findings=[*summary.findings, f"Wrote {listed([*files.values()])}."])
    return summary


def as_record(result: xr.Dataset | xr.DataArray) -> dict[str, Any]:
    """A result as the dict that `--json` prints. What is not known is None."""
    return plain(kind_of(result).record(result))


def as_frame(result: xr.Dataset | xr.DataArray) -> pd.DataFrame:
    """The result's main table."""
    return kind_of(result).frame(result)
