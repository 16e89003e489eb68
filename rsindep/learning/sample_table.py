"""The labelled pixels as a table, for the user's own plots and models."""

from typing import TYPE_CHECKING, Unpack

import numpy as np

from rsindep.labels.kinds import LabelSource
from rsindep.labels.reading import read_labels
from rsindep.learning.extraction import collect_samples
from rsindep.learning.folds import FOLDS, in_folds
from rsindep.learning.model_inputs import ModelInputs
from rsindep.methods.spatial.neighbourhood import REACH
from rsindep.scene.band_names import distinct_names
from rsindep.scene.options import SceneOptions
from rsindep.scene.series import SeriesSource

if TYPE_CHECKING:
    import geopandas


def extract_samples(
    scene: SeriesSource,
    labels: LabelSource,
    *,
    field: str | list[str] | None = None,
    names: str | None = None,
    labels_crs: str | int | None = None,
    labels_encoding: str | None = None,
    continuous: bool = False,
    every: str | None = None,
    size: int | None = None,
    seed: int = 0,
    **options: Unpack[SceneOptions],
) -> "geopandas.GeoDataFrame":
    """The labelled pixels as points, with a column for each band in use, or with `every` each step.

    Further columns are the `label` and its `code` (with `continuous`, each numeric field), the
    `group` that is held out as a whole, its `fold` (-1 if it never is), and the `weight`: how many
    pixels a row stands for. `size` draws about that many rows, evenly over the classes; 20,000
    gives those that `train` uses.
    """
    import geopandas

    parsed = ModelInputs.of_training(scene, every, options, codes_allowed=True)[1]
    read = read_labels(
        labels,
        parsed.grid,
        field=field,
        names=names,
        crs=labels_crs,
        encoding=labels_encoding,
        continuous=continuous,
    )
    budget = size or parsed.grid.size * len(read.legend or [0])
    samples = in_folds(collect_samples(parsed, read, budget, seed), FOLDS, seed, REACH)
    if legend := samples.legend:
        targets = {
            "label": np.array(legend.names)[samples.targets],
            "code": np.array(legend.codes)[samples.targets],
        }
    else:
        targets = dict(zip(samples.fields, samples.targets.T, strict=True))
    columns = targets | {"group": samples.groups, "fold": samples.folds, "weight": samples.weights}
    band_names = distinct_names(samples.names, [*columns, "geometry"])
    bands = dict(zip(band_names, samples.values.T, strict=True))
    x, y = parsed.grid.to_ground(samples.cols + 0.5, samples.rows + 0.5)
    points = geopandas.points_from_xy(x, y)
    return geopandas.GeoDataFrame(columns | bands, geometry=points, crs=parsed.grid.crs)
