"""Classifying a scene with a trained model, lazily or straight to files."""

import json
import os
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any, Unpack

import dask.array as da
import numpy as np
import xarray as xr

from rsindep.engine.execute import KEEP_BYTES, persist
from rsindep.engine.halo import with_halo
from rsindep.engine.stack import Blocks, Stack, map_objects
from rsindep.engine.writing import write_blocks
from rsindep.errors import InputError
from rsindep.learning.model import Model, load_model
from rsindep.learning.painter import Painter, paint_block
from rsindep.learning.unlike import check_tally, lazy_check
from rsindep.methods.classification.context import REACH, class_weights
from rsindep.output.paths import check_outputs
from rsindep.output.raster_writer import RasterSpec
from rsindep.rules.reading import Rules, read_rules
from rsindep.scene.foreign import MADE_FROM_TAG, Scene, as_scene, files_of
from rsindep.scene.layers import on_grid_of
from rsindep.scene.opening import SceneOptions, adjusted

Path = str | os.PathLike[str]


@dataclass(frozen=True)
class _Slice:
    """A two-dimensional slice of a scene, ready to be classified."""

    stack: Stack
    blocks: Blocks
    statements: list[dict[str, Any]]


def classify(
    scene: Scene,
    model: Model | Path,
    *,
    probabilities: bool = False,
    confidence: bool = False,
    reject: float | None = None,
    context: bool = False,
    rules: Any = None,
    allow_unlike: bool = False,
    **options: Unpack[SceneOptions],
) -> Any:
    """The lazy map of class codes, as a DataArray. A `time` or other dimension is kept.

    With `probabilities` or `confidence` (the decided class's posterior) it is a Dataset of those
    and `classes`. `reject` is the share of known classes' pixels that may be given the reject code
    for being unlike any class. `context` averages posteriors over neighbours. `rules` is a TOML
    file or mapping of expert statements, which are weighed now. Computing the map fails if nearly
    all pixels are unlike any class, unless `allow_unlike`.
    """
    if any(isinstance(asked, str | os.PathLike) for asked in (probabilities, confidence)):
        raise InputError("classify takes True for each output; classify_to_file takes a path")
    model, rules, inputs = _read(model, rules)
    whole, names = model.inputs.found_in(adjusted(as_scene(scene), options, lazy=True), options)
    painter = _painter(model, probabilities, confidence, reject, context)
    leading = tuple(map(str, whole[names[0]].dims[:-2]))
    shape = tuple(whole.sizes[dim] for dim in leading)
    slices = [
        _plan(whole.isel(dict(zip(leading, at, strict=True))), names, model, painter, rules)
        for at in np.ndindex(shape)
    ]
    painted = []
    for at, own in zip(np.ndindex(shape), slices, strict=True):
        where = "".join(f", {dim} {index}" for dim, index in zip(leading, at, strict=True))
        check = lazy_check(model, replace(own.stack, title=own.stack.title + where), allow_unlike)
        painted.append(Blocks(map_objects(_after, own.blocks.array, check)))

    def variable(name: str, parts: list[da.Array], *dims: str) -> xr.DataArray:
        values = da.stack(parts).reshape(*shape, *parts[0].shape) if leading else parts[0]
        grid = slices[0].stack.grid
        return on_grid_of(scene, whole, grid, values, (*leading, *dims), inputs).rename(name)

    classes = variable("classes", [x.layer(model.legend.dtype, "classes") for x in painted])
    classes.attrs = {
        "legend": model.legend.to_json(),
        "_FillValue": model.legend.dtype.type(model.legend.nodata),
        MADE_FROM_TAG: _made_from(slices[0].stack),
    } | ({"rules": json.dumps(slices[0].statements)} if rules is not None else {})
    layers = {"classes": classes}
    if confidence:
        parts = [x.layer(np.float32, "confidence") for x in painted]
        layers["confidence"] = variable("confidence", parts)
    if probabilities:
        parts = [x.layers(np.float32, "probabilities", len(model.classes)) for x in painted]
        coords = {"class": list(model.classes.names), "code": ("class", list(model.classes.codes))}
        layers["probabilities"] = variable("probabilities", parts, "class").assign_coords(coords)
    return xr.Dataset(layers) if len(layers) > 1 else classes


def classify_to_file(
    scene: Scene,
    model: Model | Path,
    path: Path,
    *,
    probabilities: Path | None = None,
    confidence: Path | None = None,
    reject: float | None = None,
    context: bool = False,
    rules: Any = None,
    allow_unlike: bool = False,
    overwrite: bool = False,
    **options: Unpack[SceneOptions],
) -> xr.Dataset:
    """Write the styled map, and any other outputs, in one pass. Returns each class's pixels."""
    paths = {"classes": path, "probabilities": probabilities, "confidence": confidence}
    if any(isinstance(own, bool) for own in paths.values()):
        raise InputError("classify_to_file takes a path for each output; classify takes True")
    given = {name: os.fspath(own) for name, own in paths.items() if own is not None}
    model, rules, inputs = _read(model, rules)
    whole, names = model.inputs.found_in(adjusted(as_scene(scene), options), options)
    check_outputs(given.values(), files_of(whole, *inputs), overwrite)
    painter = _painter(model, "probabilities" in given, "confidence" in given, reject, context)
    plan = _plan(whole, names, model, painter, rules)
    legend, tags = model.legend, {MADE_FROM_TAG: _made_from(plan.stack)}
    bands = {"probabilities": model.classes.names, "confidence": ["confidence"]}
    specs = {
        name: RasterSpec(own, np.float32, bands[name], np.nan)
        if name in bands
        else RasterSpec(own, legend.dtype, ["class"], legend.nodata, legend, tags)
        for name, own in given.items()
    }

    def accept(tally: Counter[str]) -> None:
        plan.stack.account_for(tally)
        if not allow_unlike:
            check_tally(model, plan.stack, tally)

    tally = write_blocks(plan.blocks, specs, plan.stack.grid, "Classifying", accept)
    counts = [tally[f"class {code}"] for code in legend.codes]
    return xr.Dataset(
        {"pixels": ("class", counts), "share": ("class", np.divide(counts, tally["valid"]))},
        {
            "class": list(legend.names),
            "code": ("class", list(legend.codes)),
            "colour": ("class", list(legend.colours)),
        },
        {
            "kind": "classification",
            "title": plan.stack.title,
            "outputs": given,
            "pixels": tally["valid"],
            "rejected": tally["valid"] - sum(counts),
            "unlike_share": tally["unlike"] / max(tally["checked"], 1),
            "rules": plan.statements,
            "context": context,
        }
        | ({} if reject is None else {"reject": reject}),
    )


def _read(model: Model | Path, rules: Any) -> tuple[Model, Rules | None, list[str]]:
    """The model, the rules, and the files beside the scene that no output may replace."""
    loaded = model if isinstance(model, Model) else load_model(model)
    read = None if rules is None else read_rules(rules)
    others = *loaded.source_files, *(read.files if read else ())
    return loaded, read, files_of(model, rules, *others)


def _painter(
    model: Model, probabilities: bool, confidence: bool, reject: float | None, context: bool
) -> Painter:
    codes = np.array(model.classes.codes, model.legend.dtype)
    threshold = None if reject is None else model.engine.reject_threshold(reject)
    sampled = model.about["held_out_by"] != "polygons"
    weights = class_weights(model.engine.priors, sampled) if context else None
    return Painter(model.engine, model.legend, codes, probabilities, confidence, weights, threshold)


def _plan(
    scene: xr.Dataset, names: list[str], model: Model, painter: Painter, rules: Any
) -> _Slice:
    if rules is not None and scene.nbytes <= KEEP_BYTES:
        copies = {name: band.data.map_blocks(np.copy) for name, band in scene.items()}
        scene = persist(scene.copy(data=copies), "Reading")  # a view would keep unused bands too
    stack = Stack.of_prepared(scene[names])
    context = painter.context is not None
    holds_posteriors = context + painter.probabilities
    stack = stack.in_bounded_chunks(holds_posteriors * len(painter.codes))
    extras: tuple[da.Array, ...] = ()
    statements = []
    if rules is not None:
        from rsindep.rules.priors import expert_priors

        priors = expert_priors(rules, scene, stack, model.classes, model.engine.priors)
        extras, statements = priors.layers, priors.statements
        painter = replace(painter, weigher=priors.weigher)
    blocks = with_halo(stack, REACH, *extras) if context else stack.blocks(*extras)
    return _Slice(stack, blocks.map(paint_block, painter), statements)


def _made_from(stack: Stack) -> str:
    return json.dumps(sorted(frozenset().union(*stack.sources)))


def _after(painted: Any, check: None) -> Any:
    return painted
