"""What became of the expert rules of a map."""

import xarray as xr

from rsindep.report.summary import Table, number, percent
from rsindep.results import facts_of


def rules_tables(result: xr.Dataset) -> list[Table]:
    """One table, or none for a result without rules."""
    rows = [
        [x["name"], number(x["confidence"], 2), f"{x['pixels']:,}", percent(x["weight_kept"], 0)]
        for x in facts_of(result).get("rules", ())
    ]
    note = (
        "A rule loses weight where other rules or the sample contradict it. "
        "Held-out figures do not include the rules."
    )
    columns = ["rule", "confidence", "pixels", "weight kept"]
    return [Table("Rules", columns, rows, note=note)] if rows else []
