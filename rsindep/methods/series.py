"""Values at regular steps from dates with gaps."""

from collections.abc import Sequence

import numpy as np

from rsindep.numerics.jit import compiled


def fill_gaps(images: Sequence[np.ndarray], days: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Interpolate each pixel linearly between its own clear dates, to (steps, rows, cols) float32.

    `images` are one band on the ascending `days`, with NaN in the gaps. The value stays level
    before a pixel's first clear date and after its last. A pixel with no clear date is NaN.

    >>> images = np.array([1, np.nan, 4]).reshape(3, 1, 1)
    >>> fill_gaps(images, np.array([0, 10, 30]), np.array([-5, 10, 40])).ravel().tolist()
    [1.0, 2.0, 4.0]
    """
    shape, size = images[0].shape, images[0].size
    out = np.empty((len(steps), size), np.float32)
    later_days = np.empty((len(steps), size), np.float32)
    first_after = np.searchsorted(days, steps, side="right")

    # Going backwards, each step notes the next clear value. Going forwards, it meets the last.
    values, value_days = np.full((2, size), np.nan, np.float32)
    date = len(days)
    for step in reversed(range(len(steps))):
        while date > first_after[step]:
            date -= 1
            _note_clear(np.ravel(images[date]), days[date], values, value_days)
        out[step], later_days[step] = values, value_days
    values[:], date = np.nan, 0
    for step, day in enumerate(steps):
        while date < first_after[step]:
            _note_clear(np.ravel(images[date]), days[date], values, value_days)
            date += 1
        _interpolate(values, value_days, out[step], later_days[step], np.float32(day))
    return out.reshape(len(steps), *shape)


@compiled
def _note_clear(image: np.ndarray, day: float, values: np.ndarray, value_days: np.ndarray) -> None:
    for i in range(len(image)):
        is_clear = not np.isnan(image[i])
        values[i] = np.float32(image[i]) if is_clear else values[i]
        value_days[i] = np.float32(day) if is_clear else value_days[i]


@compiled
def _interpolate(
    earlier: np.ndarray,
    earlier_days: np.ndarray,
    later: np.ndarray,
    later_days: np.ndarray,
    day: np.float32,
) -> None:
    """Overwrite `later`."""
    for i in range(len(later)):
        before, after = earlier[i], later[i]
        passed, gap = day - earlier_days[i], later_days[i] - earlier_days[i]
        between = before + (after - before) * passed / gap
        between = before if np.isnan(after) else between
        later[i] = after if np.isnan(before) else between
