"""A few hashes by which labels can be known again, though not located.

Maps are published, and field plots may be secret. So the mark of a place is so short that one in
every 65,536 places shares it, and only many matches mean something.
"""

import hashlib
from collections.abc import Collection
from pathlib import Path

import numpy as np
import shapely
from scipy.special import bdtrc

from rsindep.labels.kinds import Labels, RasterLabels, VectorLabels

_MARKS = 64  # the lowest hashes are a random sample, which gives a share to about a tenth
_STEPS_A_PIXEL = 64  # coarse enough to survive a change of file format or of CRS
_FILE_BYTES = 2**24  # of a raster, enough to tell it from another and quick to read
_DIGITS = 4  # hexadecimal, of a mark
_CHANCE = 1e-4  # of telling a user wrongly that a reference trained the map


def fingerprint(labels: Labels) -> list[str]:
    return [whole[-_DIGITS:] for whole in sorted(_hashes(labels))[:_MARKS]]


def share_found(marks: Collection[str], labels: Labels) -> float:
    """About how much of the labels with this fingerprint is among these `labels`."""
    offered = {whole[-_DIGITS:] for whole in _hashes(labels)}
    found, by_chance = len(offered.intersection(marks)), len(offered) / 16**_DIGITS
    if not found or bdtrc(found - 1, len(set(marks)), by_chance) > _CHANCE:
        return 0.0
    return (found / len(set(marks)) - by_chance) / (1 - by_chance)


def _hashes(labels: Labels) -> set[str]:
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
