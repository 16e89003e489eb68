"""Which labelled pixels belong together, so that a fold must hold them out together.

Groups come from where the labelled pixels lie, not from how they were drawn. Strips of one field
make one patch, and so do a label raster's pixels of that field.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array, csgraph
from scipy.spatial import KDTree

from rsindep.methods.spatial.neighbourhood import REACH

_BLOCKS_A_SIDE = 8  # gives each of five folds about a dozen blocks
_FEWEST_BLOCKS = 20  # four for each fold
_PLOT_PIXELS = 9  # a patch up to this size is a field plot, and counts as a point
_GAP = 2.9  # in pixels: it bridges a gap of one pixel in any direction
_SAMPLING_GAPS = 2.5  # times the spacing of sampled pixels; nearly all then have a neighbour
_HUGE_SIDE, _HUGE_SHARE = 2, 0.2  # in blocks, and of the labelled pixels: more than one fold's
_NEIGHBOURS = 8  # looked at for another patch; in solid labels, those that touch the pixel

# Dense labels have another class within reach of 50 to 85% of their pixels, drawn polygons of
# at most 6%. Points fall on edges as often as the map's pixels do.
_SHARE_NEAR_EDGES = 0.15
_LARGE_PATCH = (3 * REACH) ** 2  # pixels; most of such a cover's neighbourhoods are pure anyway
_EDGE_PROBES = 500  # samples, enough for that share


class Groups(NamedTuple):
    """Each sample's group, from 0 up. `kind` says what most are: "polygons" or "spatial blocks".

    `show_edges` is whether the samples' neighbourhoods can stand for those of the whole scene.
    Such labels have `finer` groups, for tuning a model of single pixels: whole fields held out are
    too few and too unlike each other to tell its settings apart.
    """

    numbers: np.ndarray
    kind: str
    show_edges: bool
    finer: np.ndarray


def held_out_groups(
    places: np.ndarray, classes: np.ndarray, shapes: np.ndarray, weights: np.ndarray
) -> Groups:
    """Group samples at (n, 2) `places`, each of which stands for `weights` pixels.

    `shapes` numbers the polygon or point of each, or is -1. A patch apart is a group. One that
    is tiny or touches others goes whole into the block of its centre, which keeps a fold's border
    short. One that sprawls over the scene is cut along the blocks.
    """
    gaps = np.maximum(_GAP, _SAMPLING_GAPS * np.sqrt(weights) * (weights > 1))
    patches = _patches(places, classes, shapes, gaps)
    sizes = np.bincount(patches, weights)
    side = _block_side(places)
    is_crowded = np.bincount(patches, _is_beside_another(places, patches, gaps)) > 0
    lows, highs = np.full((len(sizes), 2), np.inf), np.full((len(sizes), 2), -np.inf)
    np.minimum.at(lows, patches, places)
    np.maximum.at(highs, patches, places)
    # Blocks are tiny where all the labels crowd together, and no reason to cut a drawn polygon.
    longest = max(_HUGE_SIDE * side, _HUGE_SIDE * REACH * (shapes.max() >= 0))
    is_long = (highs - lows).max(axis=1) > longest
    is_cut = (is_long & (is_crowded | (sizes > _HUGE_SHARE * sizes.sum())))[patches]
    in_block = is_cut | (is_crowded | (sizes <= _PLOT_PIXELS))[patches]

    anchors = np.where(is_cut[:, None], places, ((lows + highs) // 2)[patches]).astype(np.int64)
    blocks = _blocks(anchors - places.min(axis=0), side)
    numbers = np.unique(np.where(in_block, len(sizes) + blocks, patches), return_inverse=True)[1]
    is_plot = (shapes >= 0) & (np.bincount(shapes + 1, weights)[shapes + 1] <= _PLOT_PIXELS)
    is_whole = ~is_cut & ~is_plot & (sizes > _PLOT_PIXELS)[patches]
    kind = "polygons" if is_whole.mean() >= 0.5 else "spatial blocks"
    if not _show_edges(places, classes, sizes[patches]):
        return Groups(numbers, kind, False, numbers)
    quarters = _blocks(places - places.min(axis=0), max(side // 2, REACH))
    return Groups(numbers, kind, True, np.unique(quarters, return_inverse=True)[1])


def _patches(
    places: np.ndarray, classes: np.ndarray, shapes: np.ndarray, gaps: np.ndarray
) -> np.ndarray:
    """Number the sets of samples of one class that are joined by polygons or by short gaps."""
    order = np.lexsort((shapes, classes))
    a, b = order[:-1], order[1:]
    is_same = (classes[a] == classes[b]) & (shapes[a] == shapes[b]) & (shapes[a] >= 0)
    links = [np.column_stack([a[is_same], b[is_same]])]
    for rows in np.split(order, np.flatnonzero(np.diff(classes[order])) + 1):
        links.append(rows[KDTree(places[rows]).query_pairs(gaps[rows[0]], output_type="ndarray")])
    starts, ends = np.concatenate(links).T
    graph = coo_array((np.ones(len(starts)), (starts, ends)), (len(places), len(places)))
    return csgraph.connected_components(graph, directed=False)[1]


def _is_beside_another(places: np.ndarray, patches: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    distances, nearest = KDTree(places).query(places, _NEIGHBOURS + 1)
    is_other = np.append(patches, -1)[nearest] != patches[:, None]
    return (is_other & (distances <= gaps[:, None])).any(axis=1)


def _block_side(places: np.ndarray) -> int:
    """An eighth of the labelled extent, and less while the samples crowd into too few blocks."""
    places = places - places.min(axis=0)
    side = int(places.max()) // _BLOCKS_A_SIDE + 1
    while side > 1 and len(np.unique(_blocks(places, side))) < min(_FEWEST_BLOCKS, len(places) / 2):
        side = side * 2 // 3
    return side


def _blocks(places: np.ndarray, side: int) -> np.ndarray:
    rows, cols = (places // side).T
    return rows * (cols.max() + 1) + cols


def _show_edges(places: np.ndarray, classes: np.ndarray, patch_sizes: np.ndarray) -> bool:
    if not _PLOT_PIXELS < np.median(patch_sizes) < _LARGE_PATCH:
        return True
    step = len(places) // _EDGE_PROBES + 1
    nearby = KDTree(places).query_ball_point(places[::step], REACH)
    meets = [(classes[rows] != c).any() for rows, c in zip(nearby, classes[::step], strict=True)]
    return bool(np.mean(meets) >= _SHARE_NEAR_EDGES)
