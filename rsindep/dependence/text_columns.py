"""A table whose columns of text hold classes."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from rsindep.scene.from_table import parse_table
from rsindep.scene.options import SceneOptions
from rsindep.scene.scene import Scene

ClassNames = dict[str, dict[int, str]]
"""For each categorical band, the names of its codes, as far as they have any."""


def table_with_classes(
    table: pd.DataFrame | ArrayLike, options: SceneOptions
) -> tuple[Scene, ClassNames]:
    """The table as a scene, with codes in place of text and of pandas categories."""
    names_at = {}
    if isinstance(table, pd.DataFrame):
        columns, table = [column for _, column in table.items()], table.copy(deep=False)
        for at, column in enumerate(columns):
            if pd.api.types.infer_dtype(column) in ("string", "categorical", "boolean"):
                codes, names = pd.factorize(column)
                table.isetitem(at, np.where(codes < 0, np.nan, codes))
                names_at[at] = dict(enumerate(map(str, names)))
    scene = parse_table(table, options)
    return scene, {name: names_at[at] for at, name in enumerate(scene.bands) if at in names_at}
