"""Fitting a regression on scenes and their field samples."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from rsindep.engine.execute import compute, run_tasks
from rsindep.errors import InputError
from rsindep.labels.class_layer import class_layer
from rsindep.labels.kinds import Labels
from rsindep.learning.folds import FOLDS, in_folds, scene_held_out
from rsindep.learning.predictors import Estimator, EstimatorRegressor, Regressor, forest
from rsindep.learning.quantity_model import FEWEST_A_CLASS, QuantityModel, Regressors
from rsindep.learning.samples import NO_FOLD, Samples
from rsindep.learning.surroundings import Spatial, reach_of, with_surroundings
from rsindep.learning.training_set import LabelledScenes
from rsindep.learning.validation import CrossValidation
from rsindep.methods.regression.fit import fit_regression
from rsindep.methods.spatial.choice import features_explain, features_help_regression
from rsindep.notices import logger
from rsindep.phrases import list_names
from rsindep.results import plain
from rsindep.scene.band_names import unique_names
from rsindep.scene.features import Neighbourhood

Fit = Callable[[Samples], Regressors]

_FEWEST_SAMPLES = 5  # one for each fold
# So many held-out measurements give a ratio of two RMSEs to about 1%, and so many groups its error.
_ENOUGH_TO_CHOOSE, _ENOUGH_GROUPS = 1500, 10


def fit_quantities(
    data: LabelledScenes,
    cover: Labels | None,
    *,
    method: str,
    estimator: Estimator | None,
    spatial: Spatial,
    compare: bool,
    seed: int,
    notices: list[str],
) -> tuple[QuantityModel, LabelledScenes]:
    """The model, and the scenes with its bands in use. `cover` has a class map of the first."""
    reach = reach_of(spatial)
    data, samples = data.sampled(seed)
    if len(samples) < _FEWEST_SAMPLES:
        raise InputError(
            f"{data.labels[0].name} has {len(samples)} samples on valid pixels; "
            f"{_FEWEST_SAMPLES} are needed"
        )
    strata: tuple[str, ...] = ()
    if cover and cover.legend:
        at_samples = class_layer(cover, data.scenes[0]).vindex[samples.rows, samples.cols]
        samples = replace(samples, strata=compute([at_samples], "Reading the classes")[0])
        strata = cover.legend.names
    samples = of_bands = in_folds(samples, FOLDS, seed, reach)
    fit = _fitter(method, estimator, seed)
    inputs, known = data.inputs, list[np.ndarray]()
    # The published methods are models of the bands themselves.
    if spatial == "auto" and samples.fold_numbers and method in ("auto", "local-linear"):
        neighbourhood = Neighbourhood.of(samples.names, samples.values)
        rich = with_surroundings(samples, data.scenes, neighbourhood, seed)
        samples, known = _better_inputs(samples, rich, fit)
        inputs = replace(inputs, neighbourhood=neighbourhood if samples is rich else None)
    regressors, parts = _validation(samples, fit).run("Fitting", known)

    if small := [name for at, name in enumerate(strata) if at not in regressors.of_class]:
        logger.warning(
            "With under %d samples, these classes use the model of all samples: %s.",
            *(FEWEST_A_CLASS, list_names(small)),
        )
    scores: dict[str, object] = {}
    if compare and samples.fold_numbers:
        validation = _validation(of_bands, _fitter(method, forest(False), seed))
        by_forest = _in_place(samples, validation.held_out_parts("Comparing"))
        scores["forest_rmse"] = np.sqrt(np.nanmean((by_forest - samples.targets) ** 2, axis=0))
    if len(data.scenes) > 1:
        scores["scenes"] = [scene.title for scene in data.scenes]
        numbers = range(len(data.scenes))
        errors_by_scene = run_tasks(_scene_rmse, (samples, fit), numbers, "Holding out each scene")
        scores["scene_rmse"] = errors_by_scene
    title = data.scenes[0].title
    model = QuantityModel(
        inputs=inputs,
        radiometry=data.radiometry(samples),
        about={"title": title, **samples.fold_facts, "spatial": spatial, "notices": notices},
        scores=plain(scores),
        source_files=data.files,
        predictors=regressors,
        targets=unique_names(data.labels[0].fields, ["outside"]),
        strata=strata,
        observed=samples.targets,
        predicted=_in_place(samples, parts),
    )
    return model, data


def _fitter(method: str, estimator: Estimator | None, seed: int) -> Fit:
    fit_one: Callable[[Samples], Regressor] = partial(_fit_kernels, seed=seed, method=method)
    if estimator is not None:
        fit_one = partial(EstimatorRegressor.fit, seed=seed, estimator=estimator)
    return partial(Regressors.fit, fit=fit_one)


def _fit_kernels(samples: Samples, seed: int, method: str) -> Regressor:
    return fit_regression(
        samples.values, samples.targets, method=method, groups=samples.groups, seed=seed
    )


def _validation(samples: Samples, fit: Fit) -> CrossValidation[Regressors, np.ndarray]:
    return CrossValidation(samples, fit, Regressors.at_samples)


def _better_inputs(plain: Samples, rich: Samples, fit: Fit) -> tuple[Samples, list[np.ndarray]]:
    """The samples without or with the neighbourhood, and their predictions in the first folds."""
    folds = _folds_to_choose_on(plain)
    tested = (plain.folds != NO_FOLD) & (plain.folds < folds)

    def errors(parts: Sequence[np.ndarray]) -> np.ndarray:
        return (_in_place(plain, parts) - plain.targets)[tested]

    without = _validation(plain, fit).held_out_parts("Trying single pixels", folds)
    if features_explain(errors(without), rich.values[tested]):
        with_features = _validation(rich, fit).held_out_parts("Trying neighbourhoods", folds)
        if features_help_regression(
            errors(without), errors(with_features), plain.groups[tested], plain.show_edges
        ):
            return rich, with_features
    return plain, without


def _folds_to_choose_on(samples: Samples) -> int:
    """A polygon is one measurement, however many pixels it covers."""
    for count in range(1, len(samples.fold_numbers)):
        held = samples.take((samples.folds != NO_FOLD) & (samples.folds < count))
        shapes = np.column_stack([held.scenes, held.shapes])[held.shapes >= 0]
        measurements = len(np.unique(shapes, axis=0)) + np.count_nonzero(held.shapes < 0)
        if measurements >= _ENOUGH_TO_CHOOSE and len(np.unique(held.groups)) >= _ENOUGH_GROUPS:
            return count
    return len(samples.fold_numbers)


def _in_place(samples: Samples, parts: Sequence[np.ndarray]) -> np.ndarray:
    """The folds' predictions as (n, targets), with NaN for samples that were not held out."""
    predicted = np.full(samples.targets.shape, np.nan)
    for fold, part in enumerate(parts):
        predicted[samples.folds == fold] = part.T
    return predicted


def _scene_rmse(job: tuple[Samples, Fit], scene: int) -> np.ndarray:
    samples, fit = job
    if (split := scene_held_out(samples, scene)) is None:
        return np.full(samples.targets.shape[1], np.nan)
    held, others = samples.take(split[0]), split[1]
    errors = fit(others).at_samples(held).T - held.targets
    return np.sqrt((errors**2).mean(axis=0))
