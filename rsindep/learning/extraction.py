"""Drawing samples: the scene's values at labelled pixels, in groups that folds keep whole."""

from collections import Counter
from dataclasses import replace
from typing import TYPE_CHECKING, Unpack

import numpy as np

from rsindep.engine.block import Block
from rsindep.engine.blocks import blocks_of
from rsindep.engine.sampling import STRATA, PixelSample, sample_pixels
from rsindep.errors import InputError
from rsindep.labels.burning import DISPUTED, Shapes, report_left_out
from rsindep.labels.class_layer import class_layer
from rsindep.labels.groups import held_out_groups, raster_patches
from rsindep.labels.kinds import Labels, LabelSource, RasterLabels, VectorLabels
from rsindep.labels.reading import read_labels
from rsindep.learning.samples import NO_FOLD, Samples
from rsindep.notices import logger
from rsindep.phrases import list_names
from rsindep.scene.band_names import distinct_names
from rsindep.scene.evaluation import Recipe, physical
from rsindep.scene.options import SceneOptions
from rsindep.scene.parsing import SceneSource, parse_scene
from rsindep.scene.scene import Scene

if TYPE_CHECKING:
    import geopandas

FOLDS = 5  # each model then sees four fifths of the labels, and scores nearly as the final one
SAMPLES = 20_000  # accuracy levels off before this, while the time to fit keeps growing
_FEWEST_A_CLASS = 200  # enough to show a class's spread, however many classes share the budget
_MOSTLY_ZERO = 0.8  # no quantity that is worth mapping is 0 so often, unless it says so


def extract_samples(
    scene: SceneSource,
    labels: LabelSource,
    *,
    field: str | list[str] | None = None,
    labels_crs: str | int | None = None,
    labels_encoding: str | None = None,
    continuous: bool = False,
    size: int | None = None,
    seed: int = 0,
    **options: Unpack[SceneOptions],
) -> "geopandas.GeoDataFrame":
    """The labelled pixels as points, with a column for each band in use.

    Further columns are the `label` and its `code` (with `continuous`, each numeric field), the
    `group` that is held out as a whole, its `fold` (-1 if it never is), and the `weight`: how many
    pixels a row stands for. `size` draws about that many rows, evenly over the classes; 20,000
    gives those that `train` uses.
    """
    import geopandas

    parsed = parse_scene(scene, options)
    read = read_labels(
        labels,
        parsed.grid,
        field=field,
        crs=labels_crs,
        encoding=labels_encoding,
        continuous=continuous,
    )
    samples = collect_samples(
        parsed, read, size or parsed.grid.size * len(read.legend or [0]), seed
    )
    samples = samples.in_folds(FOLDS, seed)
    if legend := samples.legend:
        targets = {
            "label": np.array(legend.names)[samples.targets],
            "code": np.array(legend.codes)[samples.targets],
        }
    else:
        targets = dict(zip(samples.fields, samples.targets.T, strict=True))
    columns = targets | {"group": samples.groups, "fold": samples.folds, "weight": samples.weights}
    bands = dict(
        zip(distinct_names(samples.names, [*columns, "geometry"]), samples.values.T, strict=True)
    )
    points = geopandas.points_from_xy(
        *parsed.grid.to_ground(samples.cols + 0.5, samples.rows + 0.5)
    )
    return geopandas.GeoDataFrame(columns | bands, geometry=points, crs=parsed.grid.crs)


def collect_samples(scene: Scene, labels: Labels, budget: int, seed: int) -> Samples:
    """Draw about `budget` valid pixels, evenly over the classes. Chunks do not change the draw."""
    n_strata = len(labels.legend or [0])
    size = max(budget // n_strata, 1)
    if isinstance(labels, VectorLabels):
        shapes, blocks = Shapes.of(labels, scene.grid), blocks_of(scene)
        touched = shapes.chunks_touched(blocks.chunks)
        if not touched.any():
            raise InputError(f"the labels in {labels.name} miss {scene.title}")
        sample = sample_pixels(blocks.map(_under_shapes, shapes), size, seed, n_strata, touched)
        shapes.report_lost_features(sample.tally, labels.name)
        owners = sample.layers["owners"]
        targets = shapes.targets[owners]
        patches = np.where(shapes.is_point, -1, shapes.patches())[owners]
    else:
        assert isinstance(labels, RasterLabels)
        sample, targets = _sample_raster(scene, labels, size, seed)
        patches = np.full(len(targets), -1)
    _account_for(sample, labels, scene)

    weights = sample.counts[sample.strata] / np.bincount(sample.strata)[sample.strata]
    if labels.legend and isinstance(labels, RasterLabels):
        patches = raster_patches(sample.rows, sample.cols, targets, weights)
    groups, grouped_by = held_out_groups(sample.rows, sample.cols, patches, weights)
    return Samples(
        names=scene.names,
        fields=labels.fields,
        legend=labels.legend,
        grouped_by=grouped_by,
        values=np.ascontiguousarray(physical(sample.values, Recipe.of(scene).rescalings).T),
        targets=targets.astype(np.intp if labels.legend else np.float64),
        weights=weights,
        rows=sample.rows,
        cols=sample.cols,
        groups=groups,
        folds=np.full(len(targets), NO_FOLD),
        strata=np.full(len(targets), -1),
    )


def training_samples(scene: Scene, labels: Labels, budget: int, seed: int) -> Samples:
    """The samples that a model can learn from, without the bands that are constant among them."""
    budget = max(budget, _FEWEST_A_CLASS * len(labels.legend or ()))
    samples = collect_samples(scene, labels, budget, seed)
    if labels.legend and np.count_nonzero(samples.class_pixels) < 2:
        raise InputError(f"{labels.name} has one class on valid pixels, and training needs two")
    varies = np.ptp(samples.values, axis=0) > 0
    if not varies.any():
        raise InputError(f"every band of {scene.title} is constant at the labelled pixels")
    if not varies.all():
        constant = list_names(np.array(samples.names)[~varies].tolist())
        logger.warning("Left out as constant at the labelled pixels: %s.", constant)
    return samples.with_columns(np.flatnonzero(varies).tolist())


def parse_training_scene(source: SceneSource, options: SceneOptions) -> Scene:
    """A scene to learn from. Codes are no measurements, unless the user says so."""
    scene = parse_scene(source, options)
    for name in scene.names if options.get("bands") is None else ():
        band = scene.bands.get(name)
        if band and band.file and band.holds_codes and not band.is_chosen:
            raise InputError(
                f"{name} holds the indices of a palette; give its colours, as in "
                "'vrt://FILE?expand=rgb', or name it in --bands to use the indices as numbers"
            )
    return scene


def _sample_raster(
    scene: Scene, labels: RasterLabels, size: int, seed: int
) -> tuple[PixelSample, np.ndarray]:
    if labels.legend:
        blocks = blocks_of(scene, {STRATA: class_layer(labels, scene)}).map(_with_losses)
        sample = sample_pixels(blocks, size, seed, len(labels.legend))
        return sample, sample.strata
    fields = {f"field {name}": labels.raster.select([name]) for name in labels.fields}
    sample = sample_pixels(blocks_of(scene, fields).map(_where_measured), size, seed, 1)
    stored = np.stack([sample.layers[name] for name in fields])
    zeros = (stored == 0).all(axis=0).sum()
    if not labels.declares_nodata and zeros > _MOSTLY_ZERO * stored.shape[1]:
        raise InputError(
            f"{labels.name} is nearly all 0 and declares no nodata; declare 0 if that is a "
            "background, or another value if the zeros were measured"
        )
    return sample, physical(stored, Recipe.of(labels.raster).rescalings).T


def _under_shapes(block: Block, shapes: Shapes) -> Block:
    owners = shapes.owners(block.window)
    is_class = shapes.targets.ndim == 1
    strata = shapes.kinds_of(owners) if is_class else (owners >= 0).astype(np.int16) - 1
    tally = block.tally + Counter(disputed=int(np.count_nonzero(owners == DISPUTED)))
    tally += shapes.tally_pixels(owners, block.valid)
    return _with_losses(replace(block, layers={STRATA: strata, "owners": owners}, tally=tally))


def _where_measured(block: Block) -> Block:
    measured = np.logical_and.reduce(list(block.layer_validity.values()))
    return _with_losses(
        replace(block, layers={**block.layers, STRATA: measured.astype(np.int16) - 1})
    )


def _with_losses(block: Block) -> Block:
    lost = int(np.count_nonzero((block.layers[STRATA] >= 0) & ~block.valid))
    return replace(block, tally=block.tally + Counter(lost=lost))


def _account_for(sample: PixelSample, labels: Labels, scene: Scene) -> None:
    if not sample.counts.any():
        raise InputError(
            f"no label in {labels.name} lies on a valid pixel of {scene.title}: "
            f"{sample.tally['lost']:,} labelled pixels are nodata or masked, and "
            f"{sample.tally['disputed']:,} have different labels"
        )
    report_left_out(sample.tally, scene.title)
    if labels.legend and not sample.counts.all():
        absent = [labels.legend.names[index] for index in np.flatnonzero(sample.counts == 0)]
        logger.warning("Absent, with no valid pixel: %s.", list_names(absent, len(absent)))
