"""The bands that a model was trained on, and how they are found in another scene."""

import logging
from dataclasses import dataclass
from typing import Any

import xarray as xr

from rsindep.errors import InputError
from rsindep.io.band_names import is_positional, list_names
from rsindep.io.scene import (
    SceneOptions,
    feature_names,
    scaling_of,
    title_of,
    with_bands,
    with_index,
)

logger = logging.getLogger("rsindep")


@dataclass(frozen=True)
class ModelInputs:
    """`features` are the model's inputs in order: bands, and `indices` made from two bands.

    `supplied` lists the training scene's bands, used or not. `named` tells that their names came
    from the data or the user, not from file names or positions. `bands` holds the dtype, scale and
    offset of each band that is read, and whether the user gave that scaling.
    """

    features: list[str]
    indices: dict[str, list[str]]
    supplied: list[str]
    named: bool
    bands: dict[str, dict[str, Any]]

    @classmethod
    def of(cls, scene: xr.Dataset, features: list[str]) -> "ModelInputs":
        indices = {
            name: list(operands)
            for name in features
            if (operands := _operands(scene, name))
            and not any(_operands(scene, x) for x in operands)
        }
        needed = {band for name in features for band in indices.get(name, [name])}
        usual = {name for name in feature_names(scene) if not _operands(scene, name)}
        supplied = [str(name) for name in scene.data_vars if name in needed | usual]
        bands = {
            name: {
                "dtype": str(scene[name].dtype),
                "scale": scaling_of(scene[name])[0],
                "offset": scaling_of(scene[name])[1],
                "scaling_given": "scaling_given" in scene[name].attrs,
            }
            for name in supplied
            if name in needed
        }
        return cls(features, indices, supplied, _are_named(scene, list(bands)), bands)

    def check(self) -> None:
        """Raise ValueError, KeyError or TypeError unless the record is whole."""
        needed = {band for name in self.features for band in self.indices.get(name, [name])}
        texts = all(isinstance(name, str) for name in [*self.supplied, *self.features])
        pairs = all(len(operands) == 2 for operands in self.indices.values())
        if not (texts and pairs and needed == set(self.bands) <= set(self.supplied)):
            raise ValueError("the bands disagree")
        for band in self.bands.values():
            float(band["scale"] + band["offset"] + band["scaling_given"] + len(band["dtype"]))

    def found_in(self, scene: xr.Dataset, options: SceneOptions) -> tuple[xr.Dataset, list[str]]:
        """The scene with the model's indices and scaling, and its bands in the model's order."""
        match = self._match(scene, options)
        scene = scene.copy()
        for name, trained in self.bands.items():
            band = scene.variables[match[name]]
            bare = scaling_of(band) == (1, 0) and "scaling_given" not in band.attrs
            if trained["scaling_given"] and bare and band.dtype == trained["dtype"]:
                band.attrs |= {"scale_factor": trained["scale"], "add_offset": trained["offset"]}
        for name, operands in self.indices.items():
            own = name if name not in scene.variables or _operands(scene, name) else f"{name} index"
            scene, match[name] = with_index(scene, own, [match[x] for x in operands]), own
        return scene, [match[name] for name in self.features]

    def _match(self, scene: xr.Dataset, options: SceneOptions) -> dict[str, str]:
        chosen = options.get("bands") is not None
        offered = [
            str(name)
            for name in with_bands(scene, options).data_vars
            if name in self.bands or not _operands(scene, str(name))
        ]
        needed, title = list(self.bands), title_of(scene)
        present = offered if chosen else list(map(str, scene.data_vars))
        by_name = {name.casefold(): name for name in present} | {name: name for name in present}
        match = {name: by_name.get(name) or by_name.get(name.casefold(), "") for name in needed}
        missing = [name for name in needed if not match[name]]
        if not missing and not any(map(is_positional, needed)):
            return match
        if self.named and _are_named(scene, offered) and not chosen:
            raise InputError(
                f"the model needs {list_names(missing)}, and {title} has {list_names(offered)}; "
                f"if only the names differ, choose the bands in the order {list_names(needed)}"
            )
        orders = (needed, self.supplied) if chosen else (self.supplied, needed)
        order = next((names for names in orders if len(names) == len(offered)), None)
        if order is None:
            raise InputError(
                f"the model takes {len(needed)} bands ({list_names(needed)}), "
                f"and {title} gives {len(offered)}"
            )
        match = dict(zip(order, offered, strict=True))
        if moved := [f"{match[name]} as {name}" for name in needed if match[name] != name]:
            logger.warning("Bands are matched by their order: %s.", list_names(moved))
        return match


def _operands(scene: xr.Dataset, name: str) -> list[str]:
    """The two bands behind an index, if the scene still has them."""
    operands = list(scene.variables[name].attrs.get("index_of", ()))
    return operands if all(band in scene.data_vars for band in operands) else []


def _are_named(scene: xr.Dataset, names: list[str]) -> bool:
    return not any(is_positional(x) or scene[x].attrs.get("named_after_file") for x in names)
