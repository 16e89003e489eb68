"""The shapes of patches of pixels, in boolean arrays of (windows, rows, cols)."""

from collections.abc import Iterator, Sequence

import numpy as np

# The share of a margin's runs of pixels that come from outside. Notches in an outline make it
# less than 1. Patches that lie scattered over a scene mostly give under a half.
_FROM_OUTSIDE = 0.75
# An edge is straight where it strays at most a pixel from a chord over twice this many lines.
# Rounding to pixels strays half as far, and a circle with a radius under 128 pixels farther.
_HALF_CHORD = 16
# Corners take up the rest of a footprint's edge.
_STRAIGHT_SHARE = 0.7


def stacked(windows: Sequence[np.ndarray], padding: float) -> np.ndarray:
    """2-D windows as one array, padded below and to the right to the largest of them."""
    rows, cols = (max(window.shape[axis] for window in windows) for axis in (0, 1))
    stack = np.full((len(windows), rows, cols), padding, windows[0].dtype)
    for layer, window in zip(stack, windows, strict=True):
        layer[: window.shape[0], : window.shape[1]] = window
    return stack


def solid(patches: np.ndarray) -> np.ndarray:
    """The patches without their specks and threads: the pixels of whole squares of 3 x 3.

    Squares may reach out of the window, so a margin of two pixels is solid.
    """
    return _grown(~_grown(~patches))


def whole_lines(patches: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """The rows and columns that lie wholly in the patches, as lines that a sensor dropped do."""
    lines = np.zeros_like(patches)
    for axis in (1, 2):
        is_long = patches.sum(axis=axis, keepdims=True) >= 2 * _HALF_CHORD
        lines |= is_long & (patches | ~valid).all(axis=axis, keepdims=True)
    return lines & patches


def rim(patches: np.ndarray, distance: int) -> np.ndarray:
    """The pixels at exactly this many steps from the patches."""
    for _ in range(distance - 1):
        patches = _grown(patches)
    return _grown(patches) & ~patches


def is_margin(patches: np.ndarray, valid: np.ndarray) -> bool:
    """Whether the patches lie around the data and not within it.

    Along a row or column, a margin runs from outside (the window's edge, or invalid pixels) to the
    data. A hole runs from data to data.
    """
    outside, data, patch = range(3)
    kinds = valid.astype(np.uint8) + patches
    from_outside = enclosed = 0
    for lines in (kinds, kinds.swapaxes(1, 2)):
        line = np.pad(lines, ((0, 0), (0, 0), (1, 1)), constant_values=outside).ravel()
        runs = np.append(outside, line[1:][line[1:] != line[:-1]])
        at = np.flatnonzero(runs == patch)
        ends_at_data = (runs[at - 1] == data).astype(int) + (runs[at + 1] == data)
        from_outside += int(np.sum(ends_at_data == 1))
        enclosed += int(np.sum(ends_at_data == 2))
    return from_outside > _FROM_OUTSIDE * (from_outside + enclosed)


def outer_part(patches: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """What of the patches is seen from a side of the window, with no data in the way."""
    hidden = valid & ~patches
    seen = np.zeros_like(patches)
    for data, view in zip(_from_each_side(hidden), _from_each_side(seen), strict=True):
        view |= ~np.logical_or.accumulate(data, axis=2)
    return seen & patches


def has_straight_margin(patches: np.ndarray, valid: np.ndarray, exact: bool) -> bool:
    """Whether the outer part of the patches has straight edges, as a sensor's footprint has.

    With `exact`, they may stray only as far as rounding to pixels makes them.
    """
    straight = measured = 0
    for data, patch in zip(
        _from_each_side(valid & ~patches), _from_each_side(patches), strict=True
    ):
        depth = data.argmax(axis=2)
        before = np.take_along_axis(patch, np.maximum(depth - 1, 0)[..., None], axis=2)[..., 0]
        depth = np.where(before & (depth > 0), depth, np.nan)
        first, last = depth[:, : -2 * _HALF_CHORD], depth[:, 2 * _HALF_CHORD :]
        stray = np.abs((first + last) / 2 - depth[:, _HALF_CHORD:-_HALF_CHORD])
        straight += int(np.sum(stray <= (0.5 if exact else 1)))
        measured += int(np.isfinite(stray).sum())
    return straight >= max(_STRAIGHT_SHARE * measured, 2 * _HALF_CHORD)


def _from_each_side(pixels: np.ndarray) -> Iterator[np.ndarray]:
    for lines in (pixels, pixels.swapaxes(1, 2)):
        yield lines
        yield lines[..., ::-1]


def _grown(patches: np.ndarray) -> np.ndarray:
    wide = patches.copy()
    wide[..., 1:] |= patches[..., :-1]
    wide[..., :-1] |= patches[..., 1:]
    grown = wide.copy()
    grown[:, 1:] |= wide[:, :-1]
    grown[:, :-1] |= wide[:, 1:]
    return grown
