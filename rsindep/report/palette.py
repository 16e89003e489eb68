"""The colours of all pictures.

Colour marks a finding: blue a dependence or an estimate, and vermilion a change or a doubt. What
shows nothing is grey, and fainter than any finding.
"""

import matplotlib
import numpy as np
from matplotlib.colors import Colormap, LinearSegmentedColormap, ListedColormap

# From Okabe and Ito's palette, which is safe for colour-blind readers.
BLUE, ORANGE, VERMILION = "#0072b2", "#e69f00", "#d55e00"
FAINT, PALE, GREY, SLATE, INK = "#f1f2f4", "#dde0e4", "#b8bec6", "#6b7480", "#22272e"
# Each starts from the colour of nothing, and ends darker than its hue to have more steps.
TO_BLUE = LinearSegmentedColormap.from_list("to blue", [FAINT, "#7db8dc", BLUE, "#08306b"])
TO_VERMILION = LinearSegmentedColormap.from_list(
    "to vermilion", [FAINT, "#f3b988", VERMILION, "#7f2704"]
)

_PALEST_FINDING = 0.3  # of matplotlib's scales, where they stand out more than PALE does


def never_pale(name: str) -> Colormap:
    """One of matplotlib's scales without its palest part, for values that are all findings."""
    return ListedColormap(matplotlib.colormaps[name](np.linspace(_PALEST_FINDING, 1, 256)))
