"""Where to look for fill, and which values to try."""

from collections.abc import Sequence

import numpy as np

from rsindep.methods.fill.impossible import far_codes, shared_zeros
from rsindep.methods.fill.kinds import Fill, FillFindings
from rsindep.methods.fill.patches import Patches, PatchKind
from rsindep.methods.fill.values import HUGE, SampledBand, is_apart, is_code

# One kind of fill can hide the next, as -32768 does -9999. Files with over three are not known.
_MOST_KINDS = 3
# Values read to decide: a few milliseconds of work, and all of a scene of 1,000 x 1,000 x 8.
_MOST_VALUES = 2**23
# Five windows a side meet a margin on any side or corner. Under 32 pixels they show no rim.
_WINDOWS_A_SIDE, _LARGEST_SIDE, _SMALLEST_SIDE = 5, 256, 32


def sample_windows(shape: tuple[int, int], bands: int) -> list[tuple[slice, slice]]:
    """What to read for `find_fill`: a small scene whole, else windows from corner to corner.

    >>> len(sample_windows((400, 500), 6)), len(sample_windows((8000, 8000), 6))
    (1, 25)
    """
    windows_would_meet = max(shape) <= _WINDOWS_A_SIDE * _SMALLEST_SIDE
    if windows_would_meet or shape[0] * shape[1] * bands <= _MOST_VALUES:
        return [(slice(0, shape[0]), slice(0, shape[1]))]
    side = int((_MOST_VALUES / bands) ** 0.5 / _WINDOWS_A_SIDE)
    side = min(max(side, _SMALLEST_SIDE), _LARGEST_SIDE)
    spans = []
    for size in shape:
        count = min(_WINDOWS_A_SIDE, max(size // side, 1))
        length = size if count == 1 else side
        starts = np.linspace(0, size - length, count, dtype=int).tolist()
        spans.append([slice(start, start + length) for start in starts])
    return [(rows, cols) for rows in spans[0] for cols in spans[1]]


def find_fill(
    windows: Sequence[Sequence[np.ndarray] | np.ndarray],
    invalid: Sequence[Sequence[np.ndarray] | np.ndarray],
    groups: Sequence[Sequence[int]] = (),
    is_whole: bool = True,
) -> FillFindings:
    """The fill in windows of stored values, each (bands, rows, cols) or a list of 2-D bands.

    `invalid` is true where a band's pixel is already known not to count. NaN never does.
    `groups` lists the bands that were measured together, which by default all were. Unless the
    windows are the whole scene, fill is also presumed for the rest of it.

    >>> band = np.random.default_rng(0).integers(500, 900, (1, 40, 40))
    >>> band[:, :, :5] = -9999
    >>> find_fill([band], [np.zeros(band.shape, bool)]).certain
    (Fill(bands=(0,), values=(-9999,)),)
    """
    bands = [
        SampledBand([window[at] for window in windows], [mask[at] for mask in invalid])
        for at in range(len(windows[0]))
    ]
    certain: list[Fill] = []
    presumed: list[Fill] = []
    for group in groups or [range(len(bands))]:
        fill, is_seen = shared_zeros(bands, group)
        if fill and is_seen:
            certain.append(fill)
            held = fill.pixels([band.values for band in bands])
            for at in group:
                bands[at].drop(held)
        elif fill:
            presumed.append(fill)
    doubtful = _search(bands, certain)
    if is_whole:
        return FillFindings(tuple(certain), tuple(doubtful))
    presumed += filter(None, map(far_codes, bands, range(len(bands))))
    return FillFindings(tuple(certain), tuple(doubtful), tuple(presumed))


def _search(bands: list[SampledBand], certain: list[Fill]) -> list[Fill]:
    """Add to the `certain` fill by the rims of the suspects, and return the doubtful."""
    for _ in range(_MOST_KINDS):
        if not any(band.suspects for band in bands):
            return []
        before = len(certain)
        doubtful = []
        for fill in _shared_suspects(bands):
            held = fill.pixels([band.values for band in bands])
            verdict = Patches([bands[at] for at in fill.bands], fill.values, held).verdict()
            if verdict is PatchKind.DOUBTFUL:
                doubtful.append(fill)
            elif verdict is PatchKind.FILL:
                certain.append(fill)
                for band in bands:
                    band.drop(held)
        for fill, verdict in _single_verdicts(bands):
            if verdict is PatchKind.DOUBTFUL:
                doubtful.append(fill)
            else:
                certain.append(fill)
                bands[fill.bands[0]].drop(fill.pixels([band.values for band in bands]))
        if len(certain) == before:
            break
    return doubtful


def find_fill_in_column(column: np.ndarray) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """The values that are fill in a column of measurements, and those that are doubtful.

    A column has no rims, so only the customary codes can be fill, and never 0.

    >>> find_fill_in_column(np.array([113, 640, -999, 1839, 9999, 0]))
    ((-999, 9999), ())
    """
    values = column[np.isfinite(column)]
    codes = [x for x in np.unique(values).tolist() if is_code(x) and not 0 <= x <= 255]
    others = values[~np.isin(values, codes)].astype(float)
    certain, doubtful = [], []
    for code in codes:
        if abs(code) >= HUGE:
            certain.append(code)
        elif others.size and not others.min() < code < others.max():
            distances = np.sort(np.abs(others - code))
            repeats = np.count_nonzero(values == code) > 1
            if is_apart(code, distances) and (code < 0 or repeats or code > 2 * others.max()):
                certain.append(code)
            # Chance does not repeat the largest value beyond a gap wider than any other.
            elif repeats and distances[0] > np.diff(distances).max(initial=0):
                doubtful.append(code)
    return tuple(certain), tuple(doubtful)


def _shared_suspects(bands: list[SampledBand]) -> list[Fill]:
    """0, the lowest or the highest value, in all bands that hold measurements."""
    measured = [at for at, band in enumerate(bands) if band.extremes and not band.holds_classes]
    if len(measured) < 2:
        return []
    lowest, highest = zip(*(bands[at].extremes for at in measured), strict=True)
    return [
        Fill(tuple(measured), values)
        for values in dict.fromkeys([lowest, highest, (0,) * len(measured)])
        if all(value in bands[at].suspects for at, value in zip(measured, values, strict=True))
    ]


def _single_verdicts(bands: list[SampledBand]) -> list[tuple[Fill, PatchKind]]:
    """The values of single bands that are fill or doubtful."""
    real, others = [], []
    for at, band in enumerate(bands):
        for value in band.suspects:
            patches = Patches([band], (value,), band.values == value)
            verdict = patches.verdict()
            if verdict is not PatchKind.REAL:
                others.append((Fill((at,), (value,)), verdict, patches))
            elif value == 0:
                real.append(patches)
    return [
        (fill, verdict)
        for fill, verdict, patches in others
        if fill.values != (0,) or not any(map(patches.is_explained_by, real))
    ]
