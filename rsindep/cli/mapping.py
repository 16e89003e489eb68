"""The commands that turn a scene and labels into maps."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

import rsindep
from rsindep.cli.options import AllowUnlike, LabelReading, Output, Running, Seed, option
from rsindep.cli.scene_options import SceneArguments
from rsindep.cli.session import check_paths, deliver, session
from rsindep.cli.training_options import LearningOptions, TrainingOptions
from rsindep.results import with_facts

if TYPE_CHECKING:
    from rsindep.rules.reading import Rules
    from rsindep.scene.scene import Scene
    from rsindep.scene.series import Series

RulesFile = Annotated[Path | None, option(help="Expert rules, in TOML.", metavar="FILE")]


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
        scenes = learning.open_scenes(source)
        inputs = [*_files_read(source, learning, scenes), training.colours]
        check_paths(running, inputs, others=[output, training.review])
        arguments = learning.arguments(scenes) | training.arguments() | source.choice
        model = rsindep.train(**arguments, overwrite=running.overwrite)
        model.save(output, running.overwrite)
        deliver(running, with_facts(model.accuracy, outputs={"model": str(output)}))


def _files_read(
    source: SceneArguments,
    learning: LearningOptions,
    scenes: "list[Scene | Series]",
    rules: "Rules | None" = None,
) -> list[str]:
    files = [*source.scene, *(learning.labels or ()), *(rules.files if rules else ())]
    return files + [file for scene in scenes for file in scene.files]


def classify(
    source: SceneArguments,
    output: Output,
    learning: LearningOptions,
    training: TrainingOptions,
    running: Running,
    model: Annotated[Path | None, option(help="A model from `train`.", metavar="FILE")] = None,
    probabilities: Annotated[
        Path | None, option(help="Also write each class's probability.", metavar="FILE")
    ] = None,
    confidence: Annotated[
        Path | None, option(help="Also write the mapped class's probability.", metavar="FILE")
    ] = None,
    reject: Annotated[
        float | None,
        option(
            help="Mark pixels unlike any class, at the cost of this share of known ones.",
            metavar="SHARE",
        ),
    ] = None,
    context: Annotated[
        bool, option("--context", help="Smooth the map, if the model does not.")
    ] = False,
    rules: RulesFile = None,
    allow_unlike: AllowUnlike = False,
) -> None:
    """Write a class map, from a saved --model or straight from --labels."""
    if (model is None) == (not learning.labels):
        raise typer.BadParameter("give either --model or --labels")
    if reject is not None and not 0 < reject < 1:
        raise typer.BadParameter("--reject takes a share between 0 and 1, such as 0.01")
    only_colours = TrainingOptions(colours=training.colours)
    if model and (learning != LearningOptions() or training != only_colours):
        raise typer.BadParameter("of the training options, only --colours applies to a --model")
    with session(running):
        from rsindep.learning.class_model import ClassModel
        from rsindep.learning.loading import model_of_kind

        statements, arguments = _read_rules(rules), training.arguments()
        if model:
            trained = model_of_kind(model, ClassModel).with_colours(arguments["colours"])
            scenes = [source.open_for_model(bool(trained.inputs.season))]
        else:
            scenes = learning.open_scenes(source)
        inputs = [*_files_read(source, learning, scenes, statements), model, training.colours]
        check_paths(running, inputs, [output, probabilities, confidence], [training.review])
        if not model:
            arguments |= learning.arguments(scenes) | source.choice
            trained = rsindep.train(**arguments, overwrite=running.overwrite)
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


def _read_rules(path: Path | None) -> "Rules | None":
    """Read before any training, so that a mistake shows at once."""
    if path is None:
        return None
    from rsindep.rules.reading import read_rules

    return read_rules(path)


@dataclass
class QuantityOptions(LabelReading):
    save: Annotated[Path | None, option(help="Also save the fitted model.", metavar="FILE")] = None
    model: Annotated[
        Path | None, option(help="A model from --save, in place of --labels.", metavar="FILE")
    ] = None
    field: Annotated[
        list[str] | None,
        option(panel="Labels", help="The field to map; repeat for several.", metavar="NAME"),
    ] = None
    method: Annotated[
        Literal["auto", "nadaraya-watson", "support-points", "mode", "local-linear"],
        option(help="auto, nadaraya-watson, support-points, mode or local-linear.", metavar="NAME"),
    ] = "auto"
    by: Annotated[
        str | None, option(help="Fit one model for each class of this map.", metavar="MAP")
    ] = None
    by_field: Annotated[
        str | None, option(help="The field of --by with the class.", metavar="NAME")
    ] = None
    allow_unlike: AllowUnlike = False
    seed: Seed = 0


def regress(
    source: SceneArguments,
    output: Output,
    learning: LearningOptions,
    running: Running,
    options: QuantityOptions,
    rules: RulesFile = None,
) -> None:
    """Map a measured quantity by kernel regression."""
    model = options.model
    if (model is None) == (not learning.labels):
        raise typer.BadParameter("give either --model or --labels")
    if model and learning != LearningOptions():
        raise typer.BadParameter("the training options do not apply to a --model")
    with session(running):
        if model:
            scenes = [source.open_for_model(bool(rsindep.load_model(model).inputs.season))]
        else:
            scenes = learning.open_scenes(source)
        statements = _read_rules(rules)
        inputs = [*_files_read(source, learning, scenes, statements), options.by, model]
        check_paths(running, inputs, [output], [options.save])
        arguments = learning.arguments(scenes) | asdict(options) | source.choice
        result = rsindep.regress_to_file(
            path=output, rules=statements, overwrite=running.overwrite, **arguments
        )
        deliver(running, result)
