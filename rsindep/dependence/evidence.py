"""What the pictures of a test need besides its table. It is kept in the result's `encoding`.

Each pair is filed under a checksum of its own figures. So it still finds its entry after the result
is sliced, and a pair that was joined on from another result finds none.
"""

import zlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import xarray as xr

from rsindep.dependence.records import Record, Tested, TestedPair


@dataclass(frozen=True, repr=False, eq=False)
class Evidence:
    pairs: Mapping[int, TestedPair]

    @classmethod
    def of(cls, parts: Sequence[Tested]) -> "Evidence":
        return cls({pair_key(x.names, x.record): x for part in parts for x in part.pairs})

    def __deepcopy__(self, memo: object) -> "Evidence":
        return self  # xarray copies the encoding at every step


def evidence_for(result: xr.Dataset, key: int) -> TestedPair | None:
    """None for a result that was read from a file."""
    evidence = result.encoding.get("evidence")
    return evidence.pairs.get(key) if evidence else None


def pair_key(names: Sequence[str], record: Record) -> int:
    figures = [float(record[x]) for x in ("pixels", "mutual_information", "pearson_r", "p_value")]
    return zlib.crc32(repr((*names, *figures)).encode(errors="replace"))


def keyed_sets(parts: Sequence[Tested]) -> dict[str, list[Record]]:
    """The sets of bands of all the parts, by kind, each with the key of its first pair."""
    sets = defaultdict[str, list[Record]](list)
    for part in parts:
        records = {pair.names: pair.record for pair in part.pairs}
        for kind, of_kind in part.sets.items():
            firsts = [(found["bands"][0], found["bands"][1]) for found in of_kind]
            keys = [pair_key(first, records[first]) for first in firsts]
            sets[kind] += [found | {"key": key} for found, key in zip(of_kind, keys, strict=True)]
    return sets
