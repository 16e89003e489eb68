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
    from rsindep.classification.estimator import KernelClassifier
    from rsindep.density.estimator import KernelDensity
    from rsindep.io.masks import Mask
    from rsindep.io.scene import open_scene
    from rsindep.raster.assess import assess
    from rsindep.raster.classification import classify, classify_to_file
    from rsindep.raster.decoding import decode_scene
    from rsindep.raster.dependence_map import dependence_map
    from rsindep.raster.independence import independence_test
    from rsindep.raster.info import describe_scene
    from rsindep.raster.model import Model, load_model
    from rsindep.raster.regression import regress, regress_to_file
    from rsindep.raster.selection import select_bands
    from rsindep.raster.training import train
    from rsindep.raster.writing import write_map
    from rsindep.regression.estimator import KernelRegressor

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
    "KernelClassifier": "classification.estimator",
    "KernelDensity": "density.estimator",
    "KernelRegressor": "regression.estimator",
    "Mask": "io.masks",
    "Model": "raster.model",
    "assess": "raster.assess",
    "classify": "raster.classification",
    "classify_to_file": "raster.classification",
    "decode_scene": "raster.decoding",
    "dependence_map": "raster.dependence_map",
    "describe_scene": "raster.info",
    "independence_test": "raster.independence",
    "load_model": "raster.model",
    "open_scene": "io.scene",
    "regress": "raster.regression",
    "regress_to_file": "raster.regression",
    "select_bands": "raster.selection",
    "train": "raster.training",
    "write_map": "raster.writing",
}


def __getattr__(name: str) -> Any:
    if name == "plots":
        return import_module("rsindep.plots")
    if name not in _MODULES:
        raise AttributeError(f"module 'rsindep' has no attribute {name!r}")
    return getattr(import_module(f"rsindep.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
