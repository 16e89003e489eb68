"""What `info` shows of a scene."""

from typing import Any

from rsindep.phrases import counted
from rsindep.report.summary import Summary, Table, heading, listed

_MOST_ROWS = 40  # all the bands of any multispectral product


def summarise_scene(about: dict[str, Any]) -> Summary:
    """For what `describe_scene` returns."""
    west, south, east, north = about["bounds"]
    width, height = about["resolution"]
    findings = [
        f"{about['crs'] or 'No CRS'}, pixels of {width:.6g} x {height:.6g}.",
        f"x {west:.8g} to {east:.8g}, y {south:.8g} to {north:.8g}.",
    ]
    if about["date"]:
        findings.append(f"Acquired on {about['date']}.")
    if points := about["ground_control_points"]:
        findings.append(f"Placed by {counted(points, 'ground control point')}.")
    if masks := sorted({mask for band in about["bands"] for mask in band["masks"]}):
        findings.append(f"Some pixels are {listed(masks)}.")
    rows = [
        [
            str(band["number"]),
            band["name"],
            band["dtype"],
            *(
                "-" if band[x] is None else f"{band[x]:.6g}"
                for x in ("nodata", "scale", "offset", "resolution")
            ),
            band["left_out_as"] or "",
        ]
        for band in about["bands"]
    ]
    if len(rows) > _MOST_ROWS:
        rows = [*rows[: _MOST_ROWS - 1], ["", "...", *[""] * 6], rows[-1]]
    columns = ["", "band", "type", "nodata", "scale", "offset", "pixel", "left out as"]
    size = f"{about['height']:,} x {about['width']:,} pixels"
    title = heading(about["title"], f"{counted(len(about['bands']), 'band')}, {size}")
    return Summary(title, findings, [Table("", columns, rows, words=(1, 2, 7))])
