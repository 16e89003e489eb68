"""The test of fields that were measured at points against each band."""

import os
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import shapely

from rsindep.dependence.ground import tally_of_any
from rsindep.dependence.of_scene import SceneTest
from rsindep.dependence.passes import require_few_classes
from rsindep.dependence.question import Question, Settings
from rsindep.dependence.records import (
    Tested,
    TestedPair,
    information_record,
    record_of_values,
)
from rsindep.engine.block import Block
from rsindep.engine.blocks import blocks_of
from rsindep.engine.execute import run_tasks
from rsindep.errors import InputError
from rsindep.geo.vectors.reading import read_frame
from rsindep.labels.fields import choose_fields, field_names, find_field, holds_numbers
from rsindep.labels.kinds import LabelSource, VectorLabels
from rsindep.labels.reading import read_labels
from rsindep.methods.independence.points import point_finding, shifted_places
from rsindep.methods.independence.shifts import shifts_for
from rsindep.notices import logger
from rsindep.scene.band_names import distinct_names
from rsindep.scene.evaluation import Recipe, physical
from rsindep.scene.scene import Scene

_MOST_POINTS = 5000  # beyond this, their spatial structure limits the power, not their number
_LEAST_POINTS_A_CLASS = 2  # on average; with fewer, the field names the points
_MOST_SHIFTS = 999  # fine enough for p to be adjusted over fifty bands
_USUAL_PLACES = 2**19  # points times shifts: a tenth of a second for each band
_MOST_PLACES = 2**22  # the same where a small alpha needs many shifts
_VALUES_A_PASS = 2**25  # 128 MB as float32, or 16 bands at the most points

_Found = tuple[list[tuple[np.ndarray, np.ndarray]], Counter[str]]
"""For each block, the numbers of the places in it and the (bands, n) values there; and a tally."""


@dataclass(frozen=True)
class Field:
    """Values at points. A categorical field holds numbers of its `classes`."""

    name: str
    values: np.ndarray
    rows: np.ndarray
    columns: np.ndarray
    classes: tuple[str, ...] = ()


def read_fields(
    source: LabelSource,
    scene: Scene,
    categorical: list[str | int],
    field: str | list[str] | None,
    crs: object,
    encoding: str | None,
) -> tuple[list[Field], list[str | int]]:
    """The fields, and the rest of `categorical`. Text, and a field named there, is classes."""
    source = os.fspath(source) if isinstance(source, os.PathLike) else source
    frame, title = read_frame(source, crs, encoding)
    table = pd.DataFrame(frame.drop(columns=frame.geometry.name)).rename(columns=str)
    asked = field_names(field, list(table)) if field else [None]
    names = [choose_fields(table, name, name is None, title)[0] for name in asked]
    marked = {item: find_field(str(item).strip(), names) for item in categorical}
    fields, grid = [], scene.grid
    for name in dict.fromkeys(names):
        is_classes = name in marked.values() or not holds_numbers(table[name])
        labels = read_labels(
            source, grid, field=name, crs=crs, continuous=not is_classes, encoding=encoding
        )
        if not (isinstance(labels, VectorLabels) and labels.only_points):
            raise InputError(f"{title} holds more than points; to test within areas, use `by`")
        columns, rows = shapely.get_coordinates(labels.shapes).T.astype(int)
        places = np.minimum(rows, grid.height - 1), np.minimum(columns, grid.width - 1)
        classes = tuple(labels.legend.names) if labels.legend else ()
        if len(classes) > len(rows) / _LEAST_POINTS_A_CLASS:
            raise InputError(
                f"field {name!r} of {title} has {len(classes)} classes among {len(rows)} points, "
                "too many to test"
            )
        # A field may have the name of a band, as the values sampled from it do.
        [apart] = distinct_names([name], scene.names)
        fields.append(Field(apart, labels.targets.reshape(-1).astype(float), *places, classes))
    return fields, [item for item, name in marked.items() if name is None]


def examine_points(
    scene: Scene, question: Question, settings: Settings, fields: list[Field]
) -> SceneTest:
    if not question.tested:
        raise InputError(f"{scene.title} has no band in use besides those given")
    pairs: list[TestedPair] = []
    tally = Counter[str]()
    for field in fields:
        needed = shifts_for(settings.alpha)
        field = _at_most(field, min(_MOST_POINTS, _MOST_PLACES // (2 * needed)), settings.seed)
        shifts = max(min(_USUAL_PLACES // (2 * len(field.values)), _MOST_SHIFTS), needed)
        places = shifted_places(field.rows, field.columns, scene.grid.shape, shifts, settings.seed)
        size = max(_VALUES_A_PASS // places[0].size - len(question.given), 1)
        for start in range(0, question.tested, size):
            bands = range(start, min(start + size, question.tested))
            names = [question.names[band] for band in (*bands, *question.given)]
            part = scene.select(names)
            stored, tally = _stored_at(part, *places)
            layers = list(zip(stored, Recipe.of(part).rescalings, strict=True))
            common = field, question, settings, [_physical(*x) for x in layers[len(bands) :]]
            jobs = [(band, *layer) for band, layer in zip(bands, layers, strict=False)]
            pairs += run_tasks(_tested_band, common, jobs, "Testing against the null")
    if tally["valid"] and not any(pair.record["pixels"] for pair in pairs):
        logger.warning("No point lies on a valid pixel of %s.", scene.title)
    return SceneTest({0: Tested(pairs)}, tally)


def _at_most(field: Field, most: int, seed: int) -> Field:
    """In an order of place, so that the order of the file's rows cannot matter."""
    order = np.lexsort((field.values, field.columns, field.rows))
    if len(order) > most:
        logger.warning(
            "Using a seeded sample of %s of the %s points.", f"{most:,}", f"{len(order):,}"
        )
        order = order[np.sort(np.random.default_rng(seed).choice(len(order), most, replace=False))]
    return replace(
        field, values=field.values[order], rows=field.rows[order], columns=field.columns[order]
    )


def _stored_at(
    scene: Scene, rows: np.ndarray, columns: np.ndarray
) -> tuple[np.ndarray, Counter[str]]:
    """Each band's stored values at the places, with NaN in its gaps."""
    places = rows.ravel().astype(np.int32), columns.ravel().astype(np.int32)
    pieces, tally = (
        blocks_of(scene, by_band=True).map(_pick, *places).fold(_joined, "Sampling pixels")
    )
    values = np.empty((len(scene.names), rows.size), pieces[0][1].dtype)
    for numbers, piece in pieces:
        values[:, numbers] = piece
    return values.reshape(-1, *rows.shape), tally


def _pick(block: Block, rows: np.ndarray, columns: np.ndarray) -> _Found:
    down, across = block.window
    numbers = np.flatnonzero(
        (rows >= down.start)
        & (rows < down.stop)
        & (columns >= across.start)
        & (columns < across.stop)
    )
    where = rows[numbers] - down.start, columns[numbers] - across.start
    stored = block.pixels(where)
    values = stored.astype(np.result_type(np.float32, stored.dtype))
    if not block.valid.all():
        values[~np.array([valid[where] for valid in block.band_validity])] = np.nan
    return [(numbers, values)], tally_of_any(block)


def _joined(a: _Found, b: _Found) -> _Found:
    return a[0] + b[0], a[1] + b[1]


def _physical(stored: np.ndarray, rescaling: np.ndarray) -> np.ndarray:
    return physical(stored.reshape(1, -1), rescaling[None]).reshape(stored.shape)


def _tested_band(
    common: tuple[Field, Question, Settings, list[np.ndarray]],
    job: tuple[int, np.ndarray, np.ndarray],
) -> TestedPair:
    (field, question, settings, given), (band, stored, rescaling) = common, job
    values = _physical(stored, rescaling)
    if band in question.categorical:
        require_few_classes(question.names[band], values[np.isfinite(values)])
    kinds = [bool(field.classes), *(x in question.categorical for x in (band, *question.given))]
    places, categorical = (field.rows, field.columns), np.flatnonzero(kinds).tolist()
    finding = point_finding(field.values, values, places, settings.alpha, given, categorical)
    pair = finding.residuals
    assert pair is not None
    record = {"pixels": pair.shape[1], **information_record(finding.information)}
    record |= record_of_values(pair, (kinds[0], kinds[1]), bool(question.given), settings)
    return TestedPair((field.name, question.names[band]), record, finding.verdict, list(pair))
