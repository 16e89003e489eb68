"""The score above which a pixel has changed.

Otsu's method (1979) splits the scores into the low and the high group that leave the least variance
within them, and cuts midway between their means. It needs three amendments here.

- It also splits scores that hold no change at all. So no split or cut lies below a floor.
- Where change is rare, the tail of the unchanged pixels outnumbers it midway. So the cut moves
  towards the high mean as that group's share falls.
- Far-apart splits can be almost equally good, and the sample would then decide between them. So
  all splits are averaged, with weights that fall steeply below the best one's.
"""

import numpy as np

# The floor has a part for noise, and a part that makes a change count beside the scene's own
# contrasts. On pairs with no change, about 99% of the pixels lie below it.
_NOISE_FLOOR = 1.0
_CONTRAST_SHARE = 0.48
_CEILING = 15.0  # times the score of unrelated pixels; a few glints must not be the high group
# The cut's place between the two means, from 0 to 1, where a tenth of the pixels are high, and how
# far it moves when that share falls by a factor of e. Fitted on the pairs in docs/change.md.
_PLACE_AT_A_TENTH = 0.32
_PLACE_SLOPE = 0.33
_LOWEST_PLACE, _HIGHEST_PLACE = 0.3, 0.75
_LEAST_RATIO = 1.9  # of a cut to the low mean; pure noise in one band has a tail that long
_STEEPNESS = 30  # a split that explains 2% less variance than the best has half its weight


def choose_threshold(scores: np.ndarray, unrelated: float) -> float:
    """The threshold for a sample of scores whose median is about 1.

    `unrelated` is the median score of pixels whose two dates are taken from different places.
    """
    floor = _NOISE_FLOOR + _CONTRAST_SHARE * unrelated
    ordered = np.sort(np.minimum(scores, _CEILING * unrelated)).astype(np.float64)
    # Each split is known by the number of scores above it.
    n_high = np.arange(1, min(int((ordered > floor).sum()) + 1, len(ordered)))
    if not len(n_high):
        return floor
    high_sums, shares = np.cumsum(ordered[::-1])[: len(n_high)], n_high / len(ordered)
    low, high = (ordered.sum() - high_sums) / (len(ordered) - n_high), high_sums / n_high
    explained = shares * (1 - shares) * (high - low) ** 2

    places = _PLACE_AT_A_TENTH + _PLACE_SLOPE * np.log(0.1 / shares)
    cuts = low + np.clip(places, _LOWEST_PLACE, _HIGHEST_PLACE) * (high - low)
    cuts = np.maximum(cuts, _LEAST_RATIO * low)
    # Dividing by the share gives each halving of the high group the same say.
    weights = (explained / explained.max()) ** _STEEPNESS / shares
    return max(float(np.exp(np.average(np.log(cuts), weights=weights))), floor)
