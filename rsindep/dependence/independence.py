"""The independence test on a scene, a cube or a table."""

from collections import Counter
from collections.abc import Hashable, Mapping
from contextlib import nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING, Literal, Unpack, cast

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from rsindep.dependence.of_scene import examine_scene
from rsindep.dependence.question import Question, Settings, legends_of, refuse_combinations
from rsindep.dependence.records import Record
from rsindep.dependence.result import result_of
from rsindep.dependence.scales import add_scales
from rsindep.dependence.text_columns import ClassNames, table_with_classes
from rsindep.engine.blocks import account_for
from rsindep.engine.execute import step_of
from rsindep.errors import InputError
from rsindep.labels.kinds import LabelSource
from rsindep.labels.reading import read_labels
from rsindep.methods.independence.octaves import scales_of
from rsindep.results import carries_notices, with_facts
from rsindep.scene.band_names import BandChoice
from rsindep.scene.from_table import is_table
from rsindep.scene.options import SceneOptions, with_chosen_bands
from rsindep.scene.parsing import SceneSource, Slices, parse_slices
from rsindep.scene.scene import Scene

if TYPE_CHECKING:
    from rsindep.dependence.at_points import Field


@carries_notices
def independence_test(
    data: SceneSource | pd.DataFrame | ArrayLike,
    *,
    given: BandChoice | None = None,
    direct: bool = False,
    categorical: BandChoice | None = None,
    scales: bool = False,
    by: "LabelSource | None" = None,
    points: "LabelSource | None" = None,
    field: str | list[str] | None = None,
    labels_crs: object = None,
    labels_encoding: str | None = None,
    joint: bool = False,
    estimator: Literal["lattice", "exact"] = "lattice",
    bandwidth: float | None = None,
    alpha: float = 0.05,
    seed: int = 0,
    **options: Unpack[SceneOptions],
) -> xr.Dataset:
    """Test each pair of bands for dependence, and measure it.

    data: a scene; a cube, which is tested date by date; or an (n, k) array or DataFrame, whose rows
        are independent samples.
    given: bands to take out, so that only the dependence beyond them is tested.
    direct: test each pair given all the other bands, or given those of `given`.
    categorical: bands, or fields of `points`, whose numbers are class codes.
    scales: also give each pair's dependence octave by octave.
    by: a class map or polygons, to test within each class.
    points: test their `field` against each band, and not the bands against each other.
    field, labels_crs, labels_encoding: how to read `by` or `points`.
    joint: also test all the bands at once.
    bandwidth: the kernel's half-width for `rho1`, in standard deviations; by default it is
        cross-validated.

    The result has a dimension `pair`, after those of a cube and `class`. `as_record` adds the
    strong `groups`, the `unrelated_sets` and the `joint` test.

    >>> x, noise = np.random.default_rng(0).normal(size=(2, 5000))
    >>> result = independence_test(np.column_stack([x, x**2 + noise]))
    >>> bool(result.dependent[0]), abs(float(result.pearson_r[0])) < 0.1
    (True, True)
    """
    if estimator not in ("lattice", "exact"):
        raise InputError(f"the estimator is 'lattice' or 'exact', not {estimator!r}")
    settings = Settings(estimator == "exact", bandwidth, alpha, joint, seed, not is_table(data))
    asked = {"given": given is not None, "direct": direct, "scales": scales}
    refuse_combinations(settings, **asked, by=by is not None, points=points is not None)
    if field is not None and by is None and points is None:
        raise InputError("`field` names a field of `points` or of `by`, and neither is given")

    slices, of_text = _slices(data, options)
    first, marked = slices.scenes[0], [*_items(categorical), *of_text]
    fields: list[Field] = []
    if points is not None:
        from rsindep.dependence import at_points  # geopandas is slow to import

        unmarked = _for_test(first, Question.of(first, given))
        fields, marked = at_points.read_fields(
            points, unmarked, marked, field, labels_crs, labels_encoding
        )
    question = Question.of(first, given, direct, marked)
    if not fields:
        question.require_pairs(first.title, settings)
    scenes = [_for_test(scene, question) for scene in slices.scenes]
    classes = None
    if by is not None:
        from rsindep.dependence.within_classes import Classes  # so is shapely

        labels = read_labels(
            by, scenes[0].grid, field=field, crs=labels_crs, encoding=labels_encoding
        )
        classes = Classes.of(labels, scenes[0])

    tests = []
    for done, scene in enumerate(scenes):
        with step_of("Testing each date", done, len(scenes)) if scenes[1:] else nullcontext():
            if fields:
                tests.append(at_points.examine_points(scene, question, settings, fields))
            else:
                tests.append(examine_scene(scene, question, settings, classes, len(scenes)))
            if scales:
                add_scales(tests[-1].results[0], scene, question, settings)
    sizes = {dim: size for dim, size in slices.sizes.items() if size > 1}
    title = first.title.removesuffix("".join(f", {dim} 0" for dim in sizes))
    account_for(replace(scenes[0], title=title), sum((test.tally for test in tests), Counter()))

    result = result_of(tests, sizes, classes.names if classes else (), alpha, direct)
    result = result.assign_coords(_coords_along(data, sizes))
    if scales:
        result = result.assign_coords(scale=scales_of(scenes[0].grid.shape))
    result.encoding["files"] = first.files
    facts = {"kind": "test", "title": title, "alpha": alpha, "estimator": estimator, "seed": seed}
    return with_facts(result, **facts, **_about(question, first, fields, of_text))


def _slices(
    data: SceneSource | pd.DataFrame | ArrayLike, options: SceneOptions
) -> tuple[Slices, ClassNames]:
    if is_table(data):
        scene, classes = table_with_classes(data, options)
        return Slices({}, [scene]), classes
    slices = parse_slices(cast(SceneSource, data), options)
    first = with_chosen_bands(slices.scenes[0], options)
    return Slices(slices.sizes, [scene.select(first.names) for scene in slices.scenes]), {}


def _for_test(scene: Scene, question: Question) -> Scene:
    return scene.select(question.names).at_coarsest_resolution().in_working_chunks()


def _items(choice: BandChoice | None) -> list[str | int]:
    if isinstance(choice, str):
        return [*choice.split(",")]
    return [] if choice is None else np.atleast_1d(np.array(choice, object)).tolist()


def _coords_along(data: object, dims: Mapping[str, int]) -> dict[Hashable, xr.Variable]:
    coords = data.coords.variables if isinstance(data, xr.Dataset | xr.DataArray) else {}
    return {name: x for name, x in coords.items() if x.ndim and set(x.dims) <= set(dims)}


def _about(question: Question, scene: Scene, fields: "list[Field]", of_text: ClassNames) -> Record:
    """The bands, and the names of the classes of those that are categorical."""
    classes = {
        name: of_text.get(name, {})
        for at, name in enumerate(question.names)
        if at in question.categorical
    }
    for name, legend in legends_of(scene, list(classes)).items():
        classes[name] = dict(zip(legend.codes, legend.names, strict=True)) if legend else {}
    classes |= {field.name: dict(enumerate(field.classes)) for field in fields if field.classes}
    about = {
        "bands": question.names[: question.tested],
        "given": [question.names[at] for at in question.given],
        "fields": [field.name for field in fields],
        "categorical": classes,
    }
    return {key: fact for key, fact in about.items() if fact}
