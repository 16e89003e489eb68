"""Opening a saved model of any kind and any format."""

import os
from dataclasses import replace
from typing import TypeVar

from rsindep.errors import InputError
from rsindep.learning.class_model import ClassModel
from rsindep.learning.migration import migrated
from rsindep.learning.model import Model
from rsindep.learning.model_inputs import ModelInputs
from rsindep.learning.quantity_model import QuantityModel
from rsindep.output.model_file import read_model
from rsindep.scene.provenance import files_of

Kind = TypeVar("Kind", bound=Model)


def load_model(path: str | os.PathLike[str]) -> Model:
    """Read a model that `save`, `train` or `regress --save` wrote. Nothing in it is run as code."""
    version, header, arrays = read_model(os.fspath(path))
    try:
        header = migrated(header, version)
        kind = {x.kind: x for x in (ClassModel, QuantityModel)}[header["kind"]]
        return kind.restored(ModelInputs.from_record(header["inputs"]), header, arrays)
    except InputError as error:
        raise InputError(f"cannot use {path}: {error}") from error
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is damaged: its parts do not fit together") from error


def model_of_kind(model: Model | str | os.PathLike[str], kind: type[Kind]) -> Kind:
    """The model, or the one in a file, which then counts among its sources."""
    loaded = model if isinstance(model, Model) else load_model(model)
    if not isinstance(loaded, kind):
        raise InputError(f"this model is for `{loaded.kind}`, not for `{kind.kind}`")
    return replace(loaded, source_files=tuple(files_of(model, *loaded.source_files)))
