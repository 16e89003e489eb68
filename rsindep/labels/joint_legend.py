"""One legend for the classes of two, which may name or number them differently."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from rsindep.labels.colours import default_colours
from rsindep.labels.legend import REJECT_NAME, Legend, name_key

CodePair = tuple[int, int]
"""A code of the first side, and one of the second."""


@dataclass(frozen=True)
class JointLegend:
    """`first` and `second` give the index in `legend` of each code that their side uses."""

    legend: Legend
    first: dict[int, int]
    second: dict[int, int]

    @classmethod
    def of(
        cls, first: Legend, second: Legend, in_use: tuple[Collection[int], Collection[int]]
    ) -> Self:
        """Classes match by name where both sides have names, and otherwise by code.

        A class keeps its code unless another has it. Of the two sides, only the codes `in_use`
        are kept, in ascending order.
        """
        by_name = first.has_names and second.has_names
        if second.has_names and not by_name:
            swapped = cls.of(second, first, in_use[::-1])
            return cls(swapped.legend, swapped.second, swapped.first)
        rows = [
            (side, *row)
            for side, legend in enumerate([first, second])
            for row in zip(legend.codes, legend.names, legend.colours, strict=True)
        ]
        if not by_name:  # a bare code is never the reject class, which so must yield its code
            rows.sort(key=lambda row: row[2] == REJECT_NAME)
        spellings = {name_key(name): name for name in first.names}
        code_of_key: dict[str | int, int] = {}
        names, colours = dict[int, str](), dict[int, str]()
        new_codes: tuple[dict[int, int], ...] = {}, {}
        for side, code, name, colour in rows:
            name = spellings.get(name_key(name), name) if by_name else name
            key = name if by_name or name == REJECT_NAME else code
            if key not in code_of_key:
                new = code_of_key[key] = max(names) + 1 if code in names else code
                names[new] = name
                is_taken = side == 1 and colour in colours.values()
                colours[new] = default_colours([name], colours.values())[0] if is_taken else colour
            if code in in_use[side]:
                new_codes[side][code] = code_of_key[key]
        codes = sorted({*new_codes[0].values(), *new_codes[1].values()})
        return cls(
            Legend(tuple(codes), tuple(names[x] for x in codes), tuple(colours[x] for x in codes)),
            *({old: codes.index(new) for old, new in of_side.items()} for of_side in new_codes),
        )

    def indices(self, pair: CodePair) -> tuple[int, int]:
        return self.first[pair[0]], self.second[pair[1]]

    def confusion(self, counts: Mapping[CodePair, int]) -> np.ndarray:
        """The first side's classes are the rows."""
        matrix = np.zeros((len(self.legend), len(self.legend)), np.int64)
        for pair, count in counts.items():
            matrix[self.indices(pair)] += count
        return matrix
