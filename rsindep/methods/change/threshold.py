"""The score above which a pixel has changed.

Otsu's method (1979) splits the scores into a low and a high group, but its cut, midway between the
two means, serves only where change is fairly common. Where it is rare, the tail of the unchanged
pixels outnumbers it there. So the cut moves towards the high mean as that group's share falls.

Otsu's method also splits scores that hold no change at all. So the cut never falls below a floor.
"""

import numpy as np

# The cut's place between the two means, from 0 to 1, where a tenth of the pixels are high, and how
# far it moves when that share falls by a factor of e. Fitted on the pairs in docs/change.md.
_PLACE_AT_A_TENTH = 0.35
_PLACE_SLOPE = 0.33
_LOWEST_PLACE, _HIGHEST_PLACE = 0.3, 0.75
_CEILING = 15.0  # times the score of unrelated pixels; a few glints must not be the high group
# The floor has a part for noise, and a part that makes a change count beside the scene's own
# contrasts. On pairs with no change, about 99% of the pixels lie below it.
_NOISE_FLOOR = 1.3
_CONTRAST_SHARE = 1 / 3


def choose_threshold(scores: np.ndarray, unrelated: float) -> float:
    """The threshold for a sample of scores whose median is about 1.

    `unrelated` is the median score of pixels whose two dates are taken from different places.
    """
    low, high = otsu_groups(np.minimum(scores, _CEILING * unrelated))
    place = _PLACE_AT_A_TENTH + _PLACE_SLOPE * np.log(0.1 * len(scores) / len(high))
    cut = low.mean() + np.clip(place, _LOWEST_PLACE, _HIGHEST_PLACE) * (high.mean() - low.mean())
    return float(max(cut, _NOISE_FLOOR + _CONTRAST_SHARE * unrelated))


def otsu_groups(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The low and the high values, split so that the least variance is left within the two.

    >>> otsu_groups(np.array([10.0, 1, 2, 9, 3]))
    (array([1., 2., 3.]), array([ 9., 10.]))
    """
    ordered = np.sort(values).astype(np.float64)
    n_low = np.arange(1, len(ordered))
    shortfall = np.cumsum(ordered - ordered.mean())[:-1]
    split = n_low[np.argmax(shortfall**2 / (n_low * (len(ordered) - n_low)))]
    return ordered[:split], ordered[split:]
