"""Values that are computed from a scene's bands. Importing a feature lets model files name it."""

from rsindep.scene.features.feature import Feature
from rsindep.scene.features.index import NormalisedDifference

__all__ = ["Feature", "NormalisedDifference"]
