"""A few hashes by which labels can be known again."""

import hashlib
from collections.abc import Collection
from pathlib import Path

import numpy as np
import shapely

from rsindep.labels.kinds import Labels, RasterLabels, VectorLabels

_MARKS = 64  # the lowest hashes are a random sample, which gives a share to about a tenth
_STEPS_A_PIXEL = 64  # coarse enough to survive a change of file format or of CRS
_FILE_BYTES = 2**24  # of a raster, enough to tell it from another and quick to read


def fingerprint(labels: Labels) -> list[str]:
    return sorted(_marks(labels))[:_MARKS]


def share_found(marks: Collection[str], labels: Labels) -> float:
    """About how much of the labels with this fingerprint is among these `labels`."""
    return len(_marks(labels).intersection(marks)) / len(set(marks)) if marks else 0.0


def _marks(labels: Labels) -> set[str]:
    if isinstance(labels, VectorLabels):
        centres = shapely.get_coordinates(shapely.centroid(labels.shapes))
        step = abs(labels.grid.transform.determinant) ** 0.5 / _STEPS_A_PIXEL
        # Round coordinates would lie on the border between two steps, were it not moved.
        steps = np.floor(np.column_stack(labels.grid.to_ground(*centres.T)) / step + 1 / np.pi)
        return {_hash(place.tobytes()) for place in steps}
    assert isinstance(labels, RasterLabels)
    marks = set()
    for path in filter(Path.is_file, map(Path, labels.raster.files[:1])):
        with path.open("rb") as file:
            marks.add(_hash(file.read(_FILE_BYTES) + str(path.stat().st_size).encode()))
    return marks


def _hash(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=6).hexdigest()
