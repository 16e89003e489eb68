"""Getting a scene ready for any model, for a lazy map and for a file alike."""

import json
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from rsindep.engine.execute import compute
from rsindep.engine.thinning import sample_in_windows
from rsindep.learning.model import Model
from rsindep.notices import logger
from rsindep.output.paths import check_outputs
from rsindep.scene.attributes import MADE_FROM_TAG
from rsindep.scene.evaluation import Recipe, physical
from rsindep.scene.options import SceneOptions
from rsindep.scene.parsing import Slices, require_one_slice
from rsindep.scene.scene import Scene
from rsindep.scene.series import SeriesSource


def scenes_to_map(model: Model, source: SeriesSource, options: SceneOptions, lazy: bool) -> Slices:
    """Each slice with the model's bands in use. No output may replace the model's files either."""
    slices = model.inputs.found_in(source, options, lazy)
    first = slices.scenes[0]
    if first.coarsest_step > 1:
        size = first.grid.pixel_size
        logger.warning("Coarser bands are repeated on the map's grid, with pixels of %s.", size)
    files = (*first.files, *model.source_files)
    return replace(slices, scenes=[replace(scene, files=files) for scene in slices.scenes])


def scene_to_write(
    model: Model, source: SeriesSource, options: SceneOptions, paths: Iterable[str], overwrite: bool
) -> Scene:
    if not model.inputs.season:
        require_one_slice(source)
    [scene] = scenes_to_map(model, source, options, lazy=False).scenes
    check_outputs(paths, scene.files, overwrite)
    return scene


def made_from_tag(scene: Scene) -> dict[str, str]:
    """Lets a test within a map's classes tell that they were made from the tested bands."""
    names = frozenset().union(*map(scene.known_as, scene.names))
    return {MADE_FROM_TAG: json.dumps(sorted(names))}


def pixels_all_over(scene: Scene) -> np.ndarray:
    """(names, n) physical values from a few windows."""
    pieces = compute(sample_in_windows(scene)[0], "Looking at the scene")
    return physical(np.hstack(pieces), Recipe.of(scene).rescalings)
