"""Results as one self-contained HTML page."""

import base64
import io
import os
import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import jinja2
import matplotlib.style
import xarray as xr
from matplotlib.figure import Figure

import rsindep
from rsindep.errors import InputError
from rsindep.output.paths import atomic_path, check_outputs
from rsindep.report.kinds import kind_of
from rsindep.report.palette import SLATE
from rsindep.report.records import summarise
from rsindep.report.summary import Picture, Summary, listed
from rsindep.results import facts_of
from rsindep.scene.provenance import files_of

if TYPE_CHECKING:
    from rsindep.learning.model import Model

Result: TypeAlias = "xr.Dataset | xr.DataArray | Model"

_MOST_NAMES = 24  # of bands or files in the settings: two lines of the page
_MOST_ROWS = 200  # a page scrolls, but thousands of rows make it slow
_STYLE = {
    "svg.fonttype": "none",  # the browser sets the text, so names show in any script
    "svg.hashsalt": "rsindep",
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "font.size": 9.5,
    "axes.titlesize": 10.5,
    "axes.titley": 1.0,  # spares a search for room, which takes a sixth of the drawing
    "axes.edgecolor": SLATE,
    "savefig.dpi": 170,
    "savefig.bbox": "tight",
    "savefig.pad_inches": 0.03,
}
_SETTINGS = {
    "bands": "Bands",
    "candidates": "Candidate bands",
    "given": "Given",
    "window": "Window (pixels)",
    "pixels": "Valid pixels",
    "pixels_used": "Pixels in the estimates",
    "samples": "Samples",
    "estimator": "Estimator",
    "alpha": "Alpha",
    "seed": "Seed",
    "kernel": "Kernel",
    "context": "Context option",
    "reject": "Share to reject",
    "method": "Method",
    "held_out_by": "Held out by",
    "folds": "Folds",
    "before": "Before",
    "after": "After",
    "bands_before": "Bands before",
    "bands_after": "Bands after",
    "min_area": "Minimum area",
    "strata": "Strata",
    "map": "Map",
    "reference": "Reference",
    "outputs": "Files written",
}
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("rsindep.report", "."),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


@dataclass(frozen=True)
class _Section:
    summary: Summary
    pictures: list[tuple[str, str]]
    settings: dict[str, str]
    notices: list[str]


@dataclass(frozen=True, repr=False)
class Report:
    """A page of findings, pictures and tables. A notebook shows it in place."""

    _sections: list[_Section]
    _files: list[str]

    @property
    def html(self) -> str:
        """The whole page. It has no scripts, and loads nothing."""
        return self._render("page.html.j2")

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        check_outputs([os.fspath(path)], self._files, overwrite)
        with atomic_path(os.fspath(path), overwrite) as temporary:
            temporary.write_text(self.html, encoding="utf-8")

    def _repr_html_(self) -> str:
        return self._render("report.html.j2")

    def __repr__(self) -> str:
        return f"<rsindep report: {self._sections[0].summary.title!r}>"

    def _render(self, template: str) -> str:
        text = _TEMPLATES.get_template(template).render(
            sections=self._sections, version=rsindep.__version__
        )
        return text.encode(errors="replace").decode()  # a file's name need not be valid Unicode


def make_report(result: Result, *more: Result) -> Report:
    """A page for one result of rsindep or several. Lazy maps are computed to be drawn."""
    results = result, *more
    return Report(list(map(_section, results)), [x for one in results for x in _files(one)])


def _section(result: Result) -> _Section:
    if not isinstance(result, xr.Dataset | xr.DataArray):
        if not isinstance(result, rsindep.Model):
            raise InputError(f"a report shows results of rsindep, not {type(result).__name__}")
        result = result.accuracy
    classes = result if isinstance(result, xr.DataArray) else result.get("classes")
    # Any array with a legend is a class map, but for a condition such as `classes == 3`.
    if classes is not None and "legend" in classes.attrs and classes.dtype != bool:
        result = result.assign_attrs(kind=result.attrs.get("kind", "classification"))
    facts, pictures = facts_of(result), list(map(_drawn, kind_of(result).pictures(result)))
    summary = summarise(result, _MOST_ROWS)
    return _Section(summary, pictures, _settings(facts), facts.get("notices", []))


def _drawn(picture: Picture) -> tuple[str, str]:
    """The caption and the SVG in base 64. Without pyplot, no display or backend is involved."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():  # type: ignore[list-item]
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure, svg = Figure(picture.size, layout="compressed"), io.BytesIO()
        picture.draw(ax=figure.subplots(1, picture.panels))
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return picture.caption, base64.b64encode(svg.getvalue()).decode()


def _settings(attrs: dict[Any, Any]) -> dict[str, str]:
    def text(value: Any) -> str:
        if isinstance(value, list | dict):
            return listed(list(value.values()) if isinstance(value, dict) else value, _MOST_NAMES)
        if isinstance(value, bool):
            return "yes" if value else "no"
        return f"{value:,}" if isinstance(value, int) else str(value)

    return {title: text(attrs[key]) for key, title in _SETTINGS.items() if key in attrs}


def _files(result: Result) -> list[str]:
    """The files that a result is known to come from or describe, which a page must not replace."""
    if not isinstance(result, xr.Dataset | xr.DataArray):
        return list(result.source_files)
    facts = facts_of(result)
    named = [facts.get(key) for key in ("title", "map", "reference", "strata", "before", "after")]
    return files_of(result, *named, *facts.get("outputs", {}).values())
