"""The change score and the decision for two images, as a map in blocks."""

from collections import Counter

import numpy as np

from rsindep.change.windows import draw_windows
from rsindep.engine.block import Block
from rsindep.engine.blocks import blocks_of
from rsindep.engine.class_maps import CHANGE_BANDS
from rsindep.engine.execute import report
from rsindep.engine.maps import BlockMap, MapBlock, Output
from rsindep.geo.cell_areas import CellAreas
from rsindep.methods.change.detector import REACH, ChangeDetector, fit_change
from rsindep.numerics.rescaling import Rescaling
from rsindep.scene.evaluation import Recipe, decoded
from rsindep.scene.pairs import paired
from rsindep.scene.scene import Scene


def score_map(before: Scene, after: Scene, seed: int) -> tuple[BlockMap, float]:
    """Fit the dates to each other now. Returns their map, and the threshold of its decision."""
    scene, n_before = paired(before, after), len(before.names)
    # Each date may take the memory that one scene may.
    blocks = blocks_of(scene, halo=REACH).kept_if_small(scene.nbytes // 2)
    values, valid = draw_windows(scene, blocks, REACH, seed)
    report("Relating the dates", 0)
    detector = fit_change(values[:n_before], values[n_before:], valid, seed)
    # Overviews would average the decisions.
    output = Output(CHANGE_BANDS, tags={"THRESHOLD": repr(detector.threshold)}, cog=False)
    scored = blocks.map(_score_block, detector, Recipe.of(scene), CellAreas.of(scene.grid))
    return BlockMap(scene, scored, {"map": output}), detector.threshold


def _score_block(
    block: Block, detector: ChangeDetector, recipe: Recipe, cells: CellAreas | None
) -> MapBlock:
    images = list(block.bands)
    for at, band in enumerate(map(recipe.bands.get, recipe.names)):
        if band and band.to_physical != Rescaling():
            images[at] = decoded(band, images[at], block.valid)
    n_before = len(detector.relation.before.origin)
    score = detector.score(images[:n_before], images[n_before:], block.valid)
    changed, window = score > detector.threshold, block.trimmed().window
    count = int(np.count_nonzero(changed))
    tally = block.tally + Counter(changed=count)
    if cells:
        tally["changed hectares"] = cells.total(window, changed, np.zeros(count, int)).sum()
    decision = np.where(np.isnan(score), score, changed)
    return MapBlock(window, {"map": np.stack([score, decision])}, tally)
