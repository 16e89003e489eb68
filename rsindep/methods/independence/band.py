"""A band on the pixels of one test, with what all of its pairs need worked out once."""

import hashlib
from functools import cached_property

import numpy as np

from rsindep.methods.independence.detail import Detail
from rsindep.methods.independence.ranks import by_frequency, common_classes, mid_ranks, rank_classes
from rsindep.methods.independence.texture import Texture


class RankedBand:
    """`values` are the valid pixels of the mask `valid`, or the rows of a table if it is None.

    Where the grid is thinned from a larger one, `squares` is (4, n): each pixel, the one beside
    it, the one above or below it, and the fourth of their square on the larger grid, or NaN.
    """

    def __init__(
        self,
        values: np.ndarray,
        valid: np.ndarray | None,
        categorical: bool = False,
        squares: np.ndarray | None = None,
    ) -> None:
        self.values = by_frequency(values) if categorical else values
        self.categorical = categorical
        self.ranks = mid_ranks(self.values)
        self.constant = bool(self.ranks.min() == self.ranks.max())
        # Orders the bands of a test, whatever their names or places.
        self.key = hashlib.sha256(self.ranks.tobytes()).digest()
        self._valid, self._squares = valid, squares

    @cached_property
    def classes(self) -> np.ndarray:
        """Classes of rank, or the band's own classes, of which the rarest share the last one."""
        return common_classes(self.values) if self.categorical else rank_classes(self.ranks)

    @cached_property
    def texture(self) -> Texture:
        assert self._valid is not None
        return Texture(self.ranks, self._valid)

    @cached_property
    def detail(self) -> Detail:
        assert self._valid is not None
        return Detail(self.ranks, self._valid, self._squares)
