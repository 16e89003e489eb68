"""Which labelled pixels are so close that a fold must hold them out together."""

import numpy as np

_BLOCKS_A_SIDE = 8
_FEWEST_BLOCKS = 20
_PLOT_PIXELS = 9
_MOST_BORDERING = 0.05
_MOST_COVERED = 0.75


def held_out_groups(
    rows: np.ndarray, cols: np.ndarray, patches: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, str]:
    """Number each sample's group, and say what most groups are.

    `patches` numbers the polygons, with -1 for points. `weights` are the pixels that each sample
    stands for. A polygon of a few pixels is a field plot, and goes into a block as a point does.
    """
    own = np.where(patches < 0, patches.max() + 1 + np.arange(len(patches)), patches)
    _, first, groups = np.unique(own, return_index=True, return_inverse=True)
    small = np.bincount(groups, weights)[groups] <= _PLOT_PIXELS
    if (loose := small | (patches < 0)).any():
        anchors = first[groups[loose]]
        groups[loose] = len(first) + spatial_blocks(rows[anchors], cols[anchors])
    kind = "spatial blocks" if loose.mean() > 0.5 else "polygons"
    return np.unique(groups, return_inverse=True)[1], kind


def raster_patches(
    rows: np.ndarray, cols: np.ndarray, classes: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """The patches of a label raster that was drawn as polygons; -1 throughout for a whole map.

    Drawn patches stand apart, on a background. A map's classes border on each other and sprawl.
    """
    from scipy.sparse import coo_array, csgraph
    from scipy.spatial import KDTree

    places, none = np.column_stack([rows, cols]), np.full(len(rows), -1)
    if weights.sum() > _MOST_COVERED * np.prod(np.ptp(places, axis=0) + 1):
        return none
    # Far enough to bridge the gaps that sampling leaves in a patch.
    reach = np.where(weights > 1, 2.5 * np.sqrt(weights), 1.5)
    nearest = KDTree(places).query(places, k=min(5, len(rows) + 1))
    near = nearest[0] <= reach[:, None]
    bordering = near & (np.append(classes, -1)[nearest[1]] != classes[:, None])
    if bordering.any(axis=1).mean() > _MOST_BORDERING:
        return none
    links = []
    for label in np.unique(classes):
        own = np.flatnonzero(classes == label)
        links.append(own[KDTree(places[own]).query_pairs(reach[own[0]], output_type="ndarray")])
    a, b = np.concatenate(links).T
    graph = coo_array((np.ones(len(a)), (a, b)), (len(rows), len(rows)))
    patches = csgraph.connected_components(graph, directed=False)[1]
    return patches if patches.max() + 1 >= 2 * len(links) else none


def spatial_blocks(rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
    """Number the square blocks that the pixels lie in.

    The labelled extent is cut eight times along its longer side, and finer while the pixels
    crowd into too few blocks to fill the folds.
    """
    rows, cols = rows - rows.min(), cols - cols.min()
    side = int(max(rows.max(), cols.max())) // _BLOCKS_A_SIDE + 1
    while True:
        cells = rows // side * (cols.max() + 1) + cols // side
        occupied, blocks = np.unique(cells, return_inverse=True)
        if len(occupied) >= min(_FEWEST_BLOCKS, len(rows) / 2) or side == 1:
            return blocks
        side = side * 2 // 3
