"""Pictures of how strong a test's pairs are: with intervals, by scale, and as a graph."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import NullLocator

from rsindep.errors import InputError
from rsindep.report.canvas import INFORMATION, MOST_BARS, axes_or_new, key_beside, label, name_ticks
from rsindep.report.pair_rows import PairRows, Row, is_finding, one_part, pair_rows, strength
from rsindep.report.palette import BLUE, GREY, INK, ORANGE, VERMILION
from rsindep.report.summary import VERDICTS, number, shared_start

_COLOURS = BLUE, VERMILION, "#009e73", ORANGE, "#cc79a7"  # Okabe and Ito's; one for each pair
_MOST_LABELLED_LINKS = 12  # more figures would cover each other


def information_intervals(result: xr.Dataset, *, ax: Axes | None = None) -> Axes:
    """The strongest pairs' mutual information and its interval, in each class or on each date."""
    parts, ax = pair_rows(result), axes_or_new(ax)
    if parts[1:]:
        return _along_parts(parts, ax)
    rows = [row for row in parts[0].by_strength() if strength(row) >= 0][:MOST_BARS][::-1]
    for verdict, colour, face in (True, BLUE, BLUE), (False, GREY, GREY), (None, GREY, "white"):
        if places := [at for at, row in enumerate(rows) if row["dependent"] is verdict]:
            estimate, low, high = _figures([rows[at] for at in places])
            ax.hlines(places, low, high, colour, linewidth=2)
            name = VERDICTS[verdict]
            ax.plot(estimate, places, "o", color=colour, mfc=face, label=name, clip_on=False)
    if rows:
        ax.set_yticks(range(len(rows)), [_name(row, parts[0]) for row in rows], fontsize="small")
        ax.legend(loc="lower right", frameon=False, fontsize="small")
    ax.set(xlabel=INFORMATION, xlim=(0, None), ylim=(-0.7, len(rows) - 0.3))
    return ax


def _along_parts(parts: list[PairRows], ax: Axes) -> Axes:
    by_pair: dict[tuple[str, ...], dict[int, Row]] = {}
    for at, part in enumerate(parts):
        for row in part.rows:
            by_pair.setdefault(tuple(row["bands"]), {})[at] = row
    strongest = sorted(by_pair.values(), key=lambda rows: -sum(map(strength, rows.values())))
    shown = strongest[: len(_COLOURS) if len(parts) <= MOST_BARS else 2]
    marks = []
    for at, (rows, colour) in enumerate(zip(shown, _COLOURS, strict=False)):
        estimate, low, high = _figures(list(rows.values()))
        places = np.array(list(rows)) + 0.6 * ((at + 0.5) / len(shown) - 0.5)
        ax.vlines(places, low, high, colour, alpha=0.5)
        faces = [colour if is_finding(row) else "white" for row in rows.values()]
        ax.scatter(places, estimate, 18, faces, edgecolors=colour, zorder=3)
        marks.append(Line2D([], [], marker="o", color=colour))
    name_ticks(ax.xaxis, [part.label for part in parts], most=MOST_BARS)
    ax.set(ylabel=INFORMATION, ylim=(0, None))
    key_beside(ax, marks, [_name(next(iter(rows.values())), parts[0]) for rows in shown])
    return ax


def information_by_scale(result: xr.Dataset, *, ax: Axes | None = None) -> Axes:
    """The strongest pairs of a test with `scales`, octave by octave."""
    part = one_part(result, None)
    if "scales" not in part.rows[0]:
        raise InputError("this picture needs a test with `scales`")
    ax, scales = axes_or_new(ax), np.array([octave["scale"] for octave in part.rows[0]["scales"]])
    rows = sorted(part.rows, key=lambda row: -max(map(strength, row["scales"])))
    for row, colour in zip(rows, _COLOURS, strict=False):
        estimate, low, high = _figures(row["scales"])
        found = np.array([x["p_value"] <= result.attrs["alpha"] for x in row["scales"]])
        ax.fill_between(scales, low, high, color=colour, alpha=0.1, linewidth=0)
        ax.plot(scales, estimate, "o-", color=colour, mfc="white", label=_name(row, part))
        ax.plot(scales[found], estimate[found], "o", color=colour)
    ax.set(xscale="log", xlabel="Scale (pixels)", ylabel=INFORMATION, ylim=(0, None))
    ax.set_xticks(scales, map(str, scales))
    ax.xaxis.set_minor_locator(NullLocator())
    ax.legend(frameon=False, fontsize="small")
    return ax


def dependence_graph(
    result: xr.Dataset, *, within: str | None = None, ax: Axes | None = None
) -> Axes:
    """The direct links of a test with `direct`. A dotted line is a pair without a verdict."""
    part = one_part(result, within)
    if "direct" not in part.rows[0]:
        raise InputError("this picture needs a test with `direct`")
    ax, links = axes_or_new(ax), [row for row in part.by_strength() if row["direct"]]
    angles = np.linspace(np.pi / 2, -3 * np.pi / 2, len(part.bands), endpoint=False)
    places = dict(zip(part.bands, np.column_stack([np.cos(angles), np.sin(angles)]), strict=True))
    for row in (row for row in part.rows if row["dependent"] is None):
        ax.plot(*np.transpose([places[band] for band in row["bands"]]), ":", color=GREY)
    for row in links:
        a, b = (places[band] for band in row["bands"])
        width = 1 + 6 * max(strength(row), 0) / max(strength(links[0]), 1e-9)
        ax.plot(*np.transpose([a, b]), color=BLUE, linewidth=width, solid_capstyle="round")
        if len(links) <= _MOST_LABELLED_LINKS:  # off the middle, where other lines cross
            _boxed(ax, 0.62 * a + 0.38 * b, number(strength(row), 2), "none", "small")
    for band, place in places.items():
        _boxed(ax, place, label(band.removeprefix(shared_start(part.bands)), 16), INK, "medium")
    ax.set(xlim=(-1.35, 1.35), ylim=(-1.15, 1.15), aspect="equal")
    ax.set_axis_off()
    return ax


def _boxed(ax: Axes, place: np.ndarray, text: str, edge: str, size: str) -> None:
    box = {"boxstyle": "round,pad=0.35", "facecolor": "white", "edgecolor": edge}
    ax.text(place[0], place[1], text, ha="center", va="center", color=INK, size=size, bbox=box)


def _figures(rows: list[Row]) -> np.ndarray:
    return np.array(
        [[row[f"mutual_information{end}"] for row in rows] for end in ("", "_low", "_high")]
    )


def _name(row: Row, part: PairRows) -> str:
    start = shared_start(part.bands)
    return ", ".join(label(band.removeprefix(start), 16) for band in row["bands"])
