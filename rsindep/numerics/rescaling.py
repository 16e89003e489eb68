"""A scale and an offset that turn one kind of values into another."""

from typing import NamedTuple


class Rescaling(NamedTuple):
    """result = value * scale + offset"""

    scale: float = 1.0
    offset: float = 0.0

    def after(self, applied: "Rescaling") -> "Rescaling":
        """What is left to do, for values that have been through `applied` already."""
        if self == applied:
            return Rescaling()
        scale = self.scale / applied.scale
        return Rescaling(scale, self.offset - applied.offset * scale)
