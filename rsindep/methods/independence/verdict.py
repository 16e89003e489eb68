"""What a test against the null concludes."""

from dataclasses import dataclass, field

import numpy as np

ALPHA_TOO_SMALL = "alpha is too small for the number of shifts"
CONSTANT_BAND = "a band is constant"
NO_PIXELS = "no pixel is valid in both bands"
TOO_FEW_PIXELS = "too few pixels for this alpha"
TOO_SCATTERED = "the pixels are too scattered"
TOO_FEW_POINTS = "too few points on valid pixels"
CIRCULAR = "the classes were made from these bands"
DETERMINED = "the given bands determine a band"
SHARED_PATTERN = "a shared large-scale pattern"


@dataclass(frozen=True, eq=False)
class Verdict:
    """`dependent` is `p_value <= alpha`. Where the data cannot decide, `reason` replaces both.

    `observed` is the score of the bands as they lie, and `null` holds the scores of up to 999
    shifts, in standard deviations. They are NaN and empty if no shift was scored. `unbeaten` says
    that no shift scored as high, so that more shifts could give a smaller p. `by_detail` says
    that the scores are those of the fine detail, not of the values.
    """

    p_value: float | None
    dependent: bool | None
    reason: str | None
    observed: float = float("nan")
    null: np.ndarray = field(default_factory=lambda: np.empty(0, np.float32))
    unbeaten: bool = False
    by_detail: bool = False

    def doubt(self) -> float:
        """For ordering verdicts: p, or more than any p if there is none."""
        return np.inf if self.p_value is None else self.p_value


def undecided(reason: str) -> Verdict:
    """The verdict on bands that could not be compared with any shift."""
    return Verdict(None, None, reason)
