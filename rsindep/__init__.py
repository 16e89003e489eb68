"""Band dependence tests and adaptive kernel classification for multispectral scenes.

Importing the package registers the `.rsindep` accessor. Its names load when first used, which
keeps start-up quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from rsindep import accessor  # noqa: F401
from rsindep.errors import ClusterError, InputError, OutputError, RsindepError

if TYPE_CHECKING:
    from rsindep import plots
    from rsindep.assessment.assess import assess
    from rsindep.dependence.dependence_map import dependence_map
    from rsindep.dependence.independence import independence_test
    from rsindep.engine.writing import write_map
    from rsindep.learning.classification import classify, classify_to_file
    from rsindep.learning.model import Model, load_model
    from rsindep.learning.regression import regress, regress_to_file
    from rsindep.learning.selection import select_bands
    from rsindep.learning.training import train
    from rsindep.methods.classification.estimator import KernelClassifier
    from rsindep.methods.density.estimator import KernelDensity
    from rsindep.methods.regression.estimator import KernelRegressor
    from rsindep.scene.decoding import decode_scene
    from rsindep.scene.info import describe_scene
    from rsindep.scene.masks import Mask
    from rsindep.scene.opening import open_scene

__version__ = "0.1.0"

__all__ = [
    "ClusterError",
    "InputError",
    "KernelClassifier",
    "KernelDensity",
    "KernelRegressor",
    "Mask",
    "Model",
    "OutputError",
    "RsindepError",
    "assess",
    "classify",
    "classify_to_file",
    "decode_scene",
    "dependence_map",
    "describe_scene",
    "independence_test",
    "load_model",
    "open_scene",
    "plots",
    "regress",
    "regress_to_file",
    "select_bands",
    "train",
    "write_map",
]

_MODULES = {
    "KernelClassifier": "methods.classification.estimator",
    "KernelDensity": "methods.density.estimator",
    "KernelRegressor": "methods.regression.estimator",
    "Mask": "scene.masks",
    "Model": "learning.model",
    "assess": "assessment.assess",
    "classify": "learning.classification",
    "classify_to_file": "learning.classification",
    "decode_scene": "scene.decoding",
    "dependence_map": "dependence.dependence_map",
    "describe_scene": "scene.info",
    "independence_test": "dependence.independence",
    "load_model": "learning.model",
    "open_scene": "scene.opening",
    "regress": "learning.regression",
    "regress_to_file": "learning.regression",
    "select_bands": "learning.selection",
    "train": "learning.training",
    "write_map": "engine.writing",
}


def __getattr__(name: str) -> Any:
    if name == "plots":
        return import_module("rsindep.plots")
    if name not in _MODULES:
        raise AttributeError(f"module 'rsindep' has no attribute {name!r}")
    return getattr(import_module(f"rsindep.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
