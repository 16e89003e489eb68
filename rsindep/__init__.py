"""Band dependence tests and adaptive kernel classification for multispectral scenes.

Importing the package registers the `.rsindep` accessor. The public names are listed in
`__init__.pyi`, and load when first used, which keeps start-up quick.
"""

import lazy_loader

from rsindep import accessor  # noqa: F401

__version__ = "0.2.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
