"""The classes to test within, and the pairs whose verdict the classes themselves would decide."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

import dask.array as da
import numpy as np

from rsindep.dependence.question import Pair, Question
from rsindep.dependence.survey import BandSurvey
from rsindep.engine.execute import run_tasks
from rsindep.labels.class_layer import class_layer
from rsindep.labels.kinds import Labels, RasterLabels
from rsindep.methods.independence.block_scores import spatial_blocks
from rsindep.methods.independence.cuts import cut_classes
from rsindep.methods.independence.verdict import CIRCULAR
from rsindep.scene.attributes import MADE_FROM_TAG
from rsindep.scene.scene import Scene


@dataclass(frozen=True)
class Classes:
    """`made_from` holds the bands that rsindep classified, if the classes are its own map."""

    names: Sequence[str]
    layer: da.Array
    made_from: frozenset[str]

    @classmethod
    def of(cls, labels: Labels, scene: Scene) -> "Classes":
        assert labels.legend is not None
        tags = (
            labels.raster.bands[labels.fields[0]].tags if isinstance(labels, RasterLabels) else {}
        )
        made_from = frozenset(json.loads(tags.get(MADE_FROM_TAG, "[]")))
        return cls(labels.legend.names, class_layer(labels, scene), made_from)

    def withheld(
        self, scene: Scene, question: Question, survey: BandSurvey
    ) -> dict[int, dict[Pair, str]]:
        """For each class, the pairs that it was cut from. A cut makes dependence, or hides it."""
        classified = [bool(scene.known_as(name) & self.made_from) for name in question.names]
        known = [(a, b) for a, b in question.pairs if classified[a] or classified[b]]
        withheld = {at: dict.fromkeys(known, CIRCULAR) for at in survey.strata}
        others = [(a, b) for a, b in question.pairs if not (classified[a] or classified[b])]
        cuts = run_tasks(_cut_from, survey, others, "Checking the classes", local=True)
        for pair, strata in zip(others, cuts, strict=True):
            for at in strata:
                withheld[at][pair] = CIRCULAR
        return withheld


def _cut_from(survey: BandSurvey, pair: Pair) -> list[int]:
    samples = []
    for stratum in survey.strata.values():
        places, corners = stratum.common(pair)
        order = spatial_blocks(places.rows, places.columns)
        samples.append(np.array([values[0, order] for values in corners], np.float64))
    return [at for at, is_cut in zip(survey.strata, cut_classes(samples), strict=True) if is_cut]
