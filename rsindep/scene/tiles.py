"""Which of the files that are given together are tiles of one layer."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import PurePath

import numpy as np

from rsindep.geo.grid import Grid
from rsindep.geo.resampling import Resampling, outline
from rsindep.scene.band_names import band_code, differences, is_positional
from rsindep.scene.part import Part

# Dates of one place share nearly all their ground. Neighbouring Landsat paths share a third at 45
# degrees of latitude, and Sentinel-2 tiles a tenth.
_MOST_SHARED = 0.5


def layers_of(parts: Sequence[Part]) -> list[list[Part]]:
    """Parts with like bands that share under half their ground go together, in the order given."""
    smallest = min((part.grid for part in parts), key=Grid.ground_area)
    if smallest.transform.is_identity or all(part.grid == smallest for part in parts):
        return [[part] for part in parts]
    boxes = boxes_on(smallest, [part.grid for part in parts])
    starts, ends = boxes[:, :2], boxes[:, 2:]
    overlaps = np.minimum(ends[:, None], ends) - np.maximum(starts[:, None], starts)
    areas = (ends - starts).prod(axis=1)
    apart = overlaps.clip(0).prod(axis=2) < _MOST_SHARED * np.minimum.outer(areas, areas)
    words = _telling_words(parts, boxes)
    layers: list[list[int]] = []
    for at, part in enumerate(parts):
        for layer in layers:
            first = layer[0]
            if (
                words[first] == words[at]
                and apart[at, layer].all()
                and _are_alike(parts[first], part)
            ):
                layer.append(at)
                break
        else:
            layers.append([at])
    return [[parts[at] for at in layer] for layer in layers]


def boxes_on(reference: Grid, grids: Sequence[Grid]) -> np.ndarray:
    """Each grid's left, top, right and bottom in the pixels of `reference`; NaN for a backdrop."""
    boxes, turns = np.full((len(grids), 4), np.nan), np.zeros((len(grids), 4))
    for at, grid in enumerate(grids):
        if grid.crs == reference.crs and grid.is_affine and reference.is_affine:
            cols, rows = ~reference.transform * grid.transform * outline(grid)
            middle = np.array(grid.bounds[::2]).mean()
            degrees = reference.nearest_longitudes(middle) - middle
            turns[at, ::2] = degrees / reference.resolution[0]
        elif not grid.is_backdrop_to(reference):
            cols, rows = Resampling(reference, grid).to_source(*outline(grid))
        else:
            continue
        boxes[at] = cols.min(), rows.min(), cols.max(), rows.max()
    boxes[~np.isfinite(boxes).all(axis=1)] = np.nan
    # Tiles on both sides of 180 degrees are neighbours, unless they go all round the world.
    return min(boxes, boxes + turns, key=lambda x: round(np.nanmax(x[:, 2]) - np.nanmin(x[:, 0])))


def band_keys(part: Part) -> list[str]:
    """What each band measures, or "" where the file does not say."""
    named = zip(part.bands, part.descriptions, strict=True)
    return [
        band.origin.common_name or ("" if is_positional(name) else name) for band, name in named
    ]


def _are_alike(a: Part, b: Part) -> bool:
    if a.given_name != b.given_name or len(a.bands) != len(b.bands):
        return False
    if all(band_keys(a)) and all(band_keys(b)):
        return sorted(band_keys(a)) == sorted(band_keys(b))
    codes = {band_code(PurePath(part.title).stem) for part in (a, b)}
    return None in codes or len(codes) == 1


def _telling_words(parts: Sequence[Part], boxes: np.ndarray) -> list[tuple[str, ...]]:
    """What tells a file that describes no band from the others of its place, such as "nir".

    Dates and numbers that only one place has tell nothing, so those files pair up in their order.
    """
    places = defaultdict(list)
    for at, part in enumerate(parts):
        if not any(band_keys(part)) and not part.given_name:
            places[len(part.bands), boxes[at].round().tobytes()].append(at)
    words: list[tuple[str, ...]] = [() for _ in parts]
    for members in (x for x in places.values() if len(x) > 1):
        stems = [PurePath(parts[at].title).stem for at in members]
        for at, found in zip(members, differences(stems), strict=True):
            words[at] = found
    uses = Counter(words)
    tells = (uses[x] > 1 or re.fullmatch(r"[^\d]+\d{0,2}a?", "".join(x)) for x in words)
    return [x if is_telling else () for x, is_telling in zip(words, tells, strict=True)]
