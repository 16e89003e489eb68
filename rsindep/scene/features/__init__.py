"""Values that are computed from a scene's bands. Importing a feature lets model files name it."""

from rsindep.scene.features.at_steps import AtSteps
from rsindep.scene.features.feature import Feature
from rsindep.scene.features.index import NormalisedDifference
from rsindep.scene.features.neighbourhood import Neighbourhood

__all__ = ["AtSteps", "Feature", "Neighbourhood", "NormalisedDifference"]
