"""Every condition of a rule as a closed range of some layer's stored values."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rsindep.engine.block import Block
from rsindep.numerics.jit import compiled
from rsindep.rules.signatures import WORD, all_rules

_SLAB_PIXELS = 2**17  # their signatures stay in the second-level cache
_STRIP = 2048  # and these values in the first
# A scale or an offset may have passed through float32.
_SCALING_PRECISION = 2e-7


@dataclass(frozen=True)
class Ranges:
    """`rules[j]` needs the block's `layer` to be valid, and lows[j] <= value <= highs[j]."""

    layer: str
    rules: np.ndarray
    lows: np.ndarray
    highs: np.ndarray


@dataclass(frozen=True)
class Regions:
    n_rules: int
    ranges: Sequence[Ranges]

    def signatures(self, block: Block) -> Iterator[tuple[slice, np.ndarray]]:
        """The signatures of the block's flattened pixels, in pieces that fit the cache."""
        height, width = block.valid.shape
        step = max(_SLAB_PIXELS // max(width, 1), 1)
        for top in range(0, height, step):
            rows = slice(top, min(top + step, height))
            signatures = all_rules(self.n_rules, (rows.stop - top) * width)
            for ranges in self.ranges:
                values, valid = (
                    x[ranges.layer][rows].ravel() for x in (block.layers, block.layer_validity)
                )
                _restrict(signatures, values, valid, ranges.rules, ranges.lows, ranges.highs)
            yield slice(top * width, rows.stop * width), signatures


def stored_range(
    bounds: Mapping[str, float], dtype: np.dtype, scale: float = 1, offset: float = 0
) -> tuple[float, float]:
    """The lowest and highest stored value within physical bounds. A value on a bound is on it.

    >>> 0.3 / 0.0001, stored_range({"above": 0.1, "max": 0.3}, np.dtype("u2"), scale=0.0001)
    (2999.9999999999995, (1001, 3000))
    """
    whole = dtype.kind != "f"
    limits = np.iinfo(dtype) if whole else np.finfo(dtype)
    low, high = limits.min, limits.max
    for key, bound in bounds.items():
        inward = 1 if (key in ("min", "above")) == (scale > 0) else -1
        strict = key in ("above", "below")
        with np.errstate(all="ignore"):
            edge: Any = np.nan_to_num(np.float64(bound - offset) / scale)
            if whole:
                slack = _SCALING_PRECISION * (abs(bound) + abs(offset)) / np.abs(scale)
                if abs(edge - round(edge)) <= min(slack, 0.01):
                    edge = round(edge) + inward * strict
                edge = math.ceil(edge) if inward > 0 else math.floor(edge)
            else:
                edge = dtype.type(edge)
                edge = np.nextafter(edge, dtype.type(inward * np.inf)) if strict else edge
        low, high = (max(low, edge), high) if inward > 0 else (low, min(high, edge))
    return (low, high) if low <= high else (1, 0)


@compiled
def _restrict(
    signatures: np.ndarray,
    values: np.ndarray,
    valid: np.ndarray,
    rules: np.ndarray,
    lows: np.ndarray,
    highs: np.ndarray,
) -> None:
    """Clear each rule's bit where the value is outside its range, or is not valid."""
    for start in range(0, len(values), _STRIP):
        strip, counts = values[start : start + _STRIP], valid[start : start + _STRIP]
        for j in range(len(rules)):
            words = signatures[rules[j] // WORD][start : start + _STRIP]
            low, high, others = lows[j], highs[j], np.uint32(~(1 << rules[j] % WORD))
            for i in range(len(strip)):
                inside = (strip[i] >= low) & (strip[i] <= high) & counts[i]
                words[i] &= np.uint32(0xFFFFFFFF) if inside else others
