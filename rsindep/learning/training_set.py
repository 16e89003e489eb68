"""One or several scenes or series with their labels, as the one table that a model learns from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias, cast

import numpy as np
from rasterio.warp import transform

from rsindep.errors import InputError
from rsindep.geo.grid import Grid
from rsindep.geo.resampling import Resampling
from rsindep.labels.kinds import Labels, LabelSource
from rsindep.labels.legend import Legend
from rsindep.learning.extraction import collect_samples
from rsindep.learning.folds import APART
from rsindep.learning.mapping import pixels_all_over
from rsindep.learning.model_inputs import ModelInputs
from rsindep.learning.samples import Samples
from rsindep.methods.radiometry import Radiometry
from rsindep.notices import logger
from rsindep.phrases import list_names
from rsindep.scene.options import SceneOptions
from rsindep.scene.provenance import files_of
from rsindep.scene.scene import Scene
from rsindep.scene.series import SeriesSource

AllScenes: TypeAlias = SeriesSource | Sequence[SeriesSource]
AllLabels: TypeAlias = "LabelSource | Sequence[LabelSource]"

SAMPLES = 20_000  # accuracy levels off before this, while the time to fit keeps growing
_FEWEST_A_CLASS = 200  # enough to show a class's spread, however many classes share the budget
_FEWEST_PIXELS = 100  # to tell a scene's dark end and median
_SCENE_PIXELS = 3000  # from all over each scene, to remember what its values were like


@dataclass(frozen=True)
class LabelledScenes:
    """The `scenes` have the model's `inputs` in use. No output may replace one of the `files`."""

    scenes: Sequence[Scene]
    labels: Sequence[Labels]
    inputs: ModelInputs
    files: tuple[str, ...]

    @classmethod
    def of(
        cls,
        scenes: AllScenes,
        labels: AllLabels,
        read: Callable[[LabelSource, Grid], Labels],
        every: str | None,
        options: SceneOptions,
    ) -> "LabelledScenes":
        """A list of labels needs a list of as many scenes. The first scene sets the inputs."""
        sources, label_sources = _paired(scenes, labels)
        inputs, first = ModelInputs.of_training(sources[0], every, options)
        others = [inputs.found_in_one(source, options) for source in sources[1:]]
        parsed = [first, *others]
        placed = [read(x, scene.grid) for x, scene in zip(label_sources, parsed, strict=True)]
        return cls(parsed, placed, inputs, tuple(files_of(*parsed, *label_sources)))

    def sampled(
        self, seed: int, keep_codes: bool = False, budget: int = SAMPLES
    ) -> tuple["LabelledScenes", Samples]:
        """The samples, and the same scenes without any band that is constant among them."""
        legend = _common_legend(self.labels, keep_codes)
        budget = max(budget, _FEWEST_A_CLASS * len(legend or ())) // len(self.scenes)
        if len({len(x.fields) for x in self.labels}) > 1:
            raise InputError("the label files must have the same fields")
        samples = None
        for number, (scene, labels) in enumerate(zip(self.scenes, self.labels, strict=True)):
            part = collect_samples(scene, labels, budget, seed)
            part = replace(
                _in_legend(part, legend),
                scenes=part.scenes + number,
                places=self._places(number, part.rows, part.cols),
            )
            samples = part if samples is None else samples.followed_by(part)
        assert samples is not None
        useful = self._varying_bands(samples)
        if self.inputs.season or len(useful) == len(samples.names):
            return self, samples
        constant = [name for at, name in enumerate(samples.names) if at not in useful]
        logger.warning("Left out as constant at the labelled pixels: %s.", list_names(constant))
        scenes = [scene.select(scene.names[at] for at in useful) for scene in self.scenes]
        narrowed = replace(self, scenes=scenes, inputs=ModelInputs.of(scenes[0]))
        return narrowed, samples.with_columns(useful)

    def radiometry(self, samples: Samples) -> Radiometry:
        """What the scenes' values are like, on labelled ground and elsewhere."""
        parts = [pixels_all_over(scene) for scene in self.scenes]
        _say_if_rescaled(self.scenes, parts)
        parts.append(samples.values[:, : len(samples.names)].T)
        parts = [part[:, :: part.shape[1] // _SCENE_PIXELS + 1] for part in parts]
        return Radiometry.fit(np.hstack(parts))

    def _varying_bands(self, samples: Samples) -> list[int]:
        if samples.legend and np.count_nonzero(samples.class_pixels) < 2:
            name = self.labels[0].name
            raise InputError(f"{name} has one class on valid pixels, and training needs two")
        varies = np.ptp(samples.values, axis=0) > 0
        if not varies.any():
            title = self.scenes[0].title
            raise InputError(f"every band of {title} is constant at the labelled pixels")
        return np.flatnonzero(varies).tolist()

    def _places(self, number: int, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        """Scenes of the same ground, such as two dates, must hold that ground out together."""
        grids = [scene.grid for scene in self.scenes]
        first = _first_of_same_ground(grids, number)
        if first != number:
            grid, shared = grids[number], grids[first]
            x, y = grid.to_ground(cols + 0.5, rows + 0.5)
            if grid.crs and shared.crs and grid.crs != shared.crs:
                x, y = np.array(transform(grid.crs, shared.crs, x, y))
            cols, rows = np.floor(shared.to_pixels(x, y)).astype(np.int64)
        return np.column_stack([rows + first * APART, cols])


def _first_of_same_ground(grids: Sequence[Grid], number: int) -> int:
    """The earliest grid that overlaps this one, be it through others."""
    joined = [number]
    for known in joined:  # grows as it goes
        others = [at for at in range(len(grids)) if at not in joined]
        joined += [at for at in others if Resampling(grids[known], grids[at]).overlap() is not None]
    return min(joined)


def _paired(scenes: AllScenes, labels: AllLabels) -> tuple[list[SeriesSource], list[LabelSource]]:
    if not isinstance(labels, list | tuple):
        return [cast(SeriesSource, scenes)], [cast(LabelSource, labels)]
    listed = cast(
        list[SeriesSource], list(scenes) if isinstance(scenes, list | tuple) else [scenes]
    )
    if len(listed) != len(labels) or not listed:
        raise InputError(
            f"a list of {len(labels)} labels needs a list of as many scenes, not {len(listed)}; "
            "a scene of several files is a list of its own"
        )
    return listed, list(labels)


def _say_if_rescaled(scenes: Sequence[Scene], pixels: Sequence[np.ndarray]) -> None:
    """The model can learn both forms of each class, but the scenes then teach each other little."""
    enough = [
        (x, values)
        for x, values in zip(scenes, pixels, strict=True)
        if values.shape[1] >= _FEWEST_PIXELS
    ]
    if len(enough) < 2:
        return
    (first, known), *others = enough
    radiometry = Radiometry.fit(known)
    for scene, values in others:
        if radiometry.rescaling(values):
            message = "%s seems to have another offset or scale than %s; declare it in the file."
            logger.warning(message, scene.title, first.title)


def _common_legend(labels: Sequence[Labels], keep_codes: bool) -> Legend | None:
    """Classes are the same if their names are. Codes stay, unless they differ between the files."""
    legends = [x.legend for x in labels if x.legend]
    if len(legends) < 2:
        return labels[0].legend
    if len({legend.has_names for legend in legends}) > 1:
        named, coded = (
            next(x.name for x in labels if x.legend and x.legend.has_names == has_names)
            for has_names in (True, False)
        )
        raise InputError(f"{named} names its classes, and {coded} has only codes; use one kind")
    classes: list[tuple[int, str, str]] = []
    codes_agree = True
    for legend in legends:
        for code, name, colour in zip(legend.codes, legend.names, legend.colours, strict=True):
            known = [x for x in classes if legend.find(x[1]) == legend.codes.index(code)]
            codes_agree &= known[0][0] == code if known else all(x[0] != code for x in classes)
            classes += [] if known else [(code, name, colour)]
    if not legends[0].has_names:
        return Legend.from_codes(code for code, _, _ in classes)
    if codes_agree and (keep_codes or all(legend == legends[0] for legend in legends)):
        return Legend(*zip(*sorted(classes), strict=True))  # type: ignore[arg-type]
    if keep_codes:
        raise InputError("the label files give one code different names, or one name two codes")
    return Legend.from_names(name for _, name, _ in classes)


def _in_legend(samples: Samples, legend: Legend | None) -> Samples:
    if legend is None or samples.legend is None:
        return samples
    indices = np.array([legend.find(name) for name in samples.legend.names])
    return replace(samples, legend=legend, targets=indices[samples.targets])
