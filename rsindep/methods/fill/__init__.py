"""Fill that nobody declared: which values stand for "no measurement".

Fill is an extreme value, or 0, that has nothing to do with the ground beside it. A measurement
that reaches its limit (dry weather, sea level, saturation, clipped water) approaches it: the
pixels on the rim of such a patch are among the nearest to the limit. On the rim of fill they are
like any others. So the rim's pixels are ranked among all by their distance from the value. Their
median rank is near 0 for a limit, and near 0.5 for fill. A value that a wide gap separates from
all others is approached by nothing, and needs no rim.

A sharp patch in all bands at once is fill. In a single band it is fill if it is a margin. Inside
that band's data it could as well be a masked lake or a felled wood, and is doubtful.
"""

from rsindep.methods.fill.kinds import Fill, FillFindings
from rsindep.methods.fill.search import find_fill, find_fill_in_column, sample_windows

__all__ = ["Fill", "FillFindings", "find_fill", "find_fill_in_column", "sample_windows"]
