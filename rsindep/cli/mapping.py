"""The commands that turn a scene and labels into maps."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import rsindep
from rsindep.cli.options import (
    LabelsCrs,
    LabelsEncoding,
    LearningOptions,
    Running,
    SceneArguments,
    Seed,
    TrainingOptions,
    option,
)
from rsindep.cli.session import check_paths, deliver, session

Output = Annotated[Path, option("--output", "-o", help="The file to write.", metavar="FILE")]
AllowUnlike = Annotated[
    bool, option("--allow-unlike", help="Go on even if the scene is unlike the training scene.")
]


def train(
    source: SceneArguments,
    output: Output,
    learning: LearningOptions,
    training: TrainingOptions,
    running: Running,
) -> None:
    """Train a classifier, and report its accuracy on held-out polygons or blocks."""
    if not learning.labels:
        raise typer.BadParameter("give the --labels to train on")
    with session(running):
        scenes, *data = learning.data(source)
        inputs = [*_files_read(source, learning, scenes), training.colours]
        check_paths(running, inputs, others=[output, training.review])
        arguments = learning.arguments() | training.arguments() | source.choice
        model = rsindep.train(*data, overwrite=running.overwrite, **arguments)
        model.save(output, running.overwrite)
        deliver(running, model.accuracy)


def _files_read(source: SceneArguments, learning: LearningOptions, scenes: list[Any]) -> list[Any]:
    return [*source.scene, *(learning.labels or ()), *(x for scene in scenes for x in scene.files)]


def classify(
    source: SceneArguments,
    output: Output,
    learning: LearningOptions,
    training: TrainingOptions,
    running: Running,
    model: Annotated[Path | None, option(help="A model from `train`.", metavar="FILE")] = None,
    probabilities: Annotated[
        Path | None, option(help="Also write each class's posterior.", metavar="FILE")
    ] = None,
    confidence: Annotated[
        Path | None, option(help="Also write the decided class's posterior.", metavar="FILE")
    ] = None,
    reject: Annotated[
        float | None,
        option(
            help="Mark pixels unlike any class, at the cost of this share of known ones.",
            metavar="SHARE",
        ),
    ] = None,
    context: Annotated[
        bool, option("--context", help="Smooth the posteriors, if the model does not.")
    ] = False,
    rules: Annotated[Path | None, option(help="Expert rules, in TOML.", metavar="FILE")] = None,
    allow_unlike: AllowUnlike = False,
) -> None:
    """Write a class map, from a saved --model or straight from --labels."""
    if (model is None) == (not learning.labels):
        raise typer.BadParameter("give either --model or --labels")
    if reject is not None and not 0 < reject < 1:
        raise typer.BadParameter("--reject takes a share between 0 and 1, such as 0.01")
    if model and (learning, training) != (
        LearningOptions(),
        TrainingOptions(colours=training.colours),
    ):
        raise typer.BadParameter("of the training options, only --colours applies to a --model")
    with session(running):
        from rsindep.learning.class_model import ClassModel
        from rsindep.learning.loading import model_of_kind

        statements, arguments = _read_rules(rules), training.arguments()
        if model:
            trained = model_of_kind(model, ClassModel).with_colours(arguments["colours"])
            scenes = source.open_for_model(bool(trained.inputs.season))
        else:
            scenes, *data = learning.data(source)
        inputs = [*_files_read(source, learning, scenes), model, training.colours]
        inputs += statements.files if statements else ()
        check_paths(running, inputs, [output, probabilities, confidence], [training.review])
        if not model:
            arguments |= learning.arguments() | source.choice
            trained = rsindep.train(*data, overwrite=running.overwrite, **arguments)
        result = rsindep.classify_to_file(
            scenes[0],
            trained,
            output,
            probabilities=probabilities,
            confidence=confidence,
            reject=reject,
            context=context,
            rules=statements,
            allow_unlike=allow_unlike,
            overwrite=running.overwrite,
            **(source.choice if model else {"index": source.index}),
        )
        deliver(running, result, None if model else trained.accuracy)


def _read_rules(path: Path | None) -> Any:
    """Read before any training, so that a mistake shows at once."""
    if path is None:
        return None
    from rsindep.rules.reading import read_rules

    return read_rules(path)


def regress(
    source: SceneArguments,
    output: Output,
    learning: LearningOptions,
    running: Running,
    save: Annotated[Path | None, option(help="Also save the fitted model.", metavar="FILE")] = None,
    model: Annotated[
        Path | None, option(help="A model from --save, in place of --labels.", metavar="FILE")
    ] = None,
    field: Annotated[
        list[str] | None, option(help="The field to map; repeat for several.", metavar="NAME")
    ] = None,
    method: Annotated[
        Literal["auto", "nadaraya-watson", "support-points", "mode", "local-linear"],
        option(help="auto, nadaraya-watson, support-points, mode or local-linear.", metavar="NAME"),
    ] = "auto",
    by: Annotated[
        str | None, option(help="Fit one model for each class of this map.", metavar="MAP")
    ] = None,
    by_field: Annotated[
        str | None, option(help="The field of --by with the class.", metavar="NAME")
    ] = None,
    rules: Annotated[Path | None, option(help="Expert rules, in TOML.", metavar="FILE")] = None,
    labels_crs: LabelsCrs = None,
    labels_encoding: LabelsEncoding = None,
    allow_unlike: AllowUnlike = False,
    seed: Seed = 0,
) -> None:
    """Map a measured quantity by kernel regression."""
    if (model is None) == (not learning.labels):
        raise typer.BadParameter("give either --model or --labels")
    if model and learning != LearningOptions():
        raise typer.BadParameter("the training options do not apply to a --model")
    with session(running):
        from rsindep.learning.loading import load_model

        if model:
            scenes = source.open_for_model(bool(load_model(model).inputs.season))
            scene, labels = scenes[0], None
        else:
            scenes, scene, labels = learning.data(source)
        statements, inputs = _read_rules(rules), [*_files_read(source, learning, scenes), by, model]
        check_paths(running, inputs + (statements.files if statements else []), [output], [save])
        result = rsindep.regress_to_file(
            scene,
            labels,
            output,
            field=field,
            method=method,
            save=save,
            model=model,
            by=by,
            rules=statements,
            by_field=by_field,
            labels_crs=labels_crs,
            labels_encoding=labels_encoding,
            seed=seed,
            allow_unlike=allow_unlike,
            overwrite=running.overwrite,
            **learning.arguments(),
            **source.choice,
        )
        deliver(running, result)
