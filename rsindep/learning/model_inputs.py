"""The bands that a model was trained on, and how they are found in another scene."""

import logging
import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

import xarray as xr

from rsindep.errors import InputError
from rsindep.phrases import list_names
from rsindep.scene.band_names import band_code, is_positional
from rsindep.scene.opening import (
    SceneOptions,
    feature_names,
    scaling_of,
    title_of,
    with_bands,
    with_index,
)

logger = logging.getLogger("rsindep")

_SCALING = {"scale_factor": 1, "add_offset": 0}


@dataclass(frozen=True)
class ModelInputs:
    """`features` are the model's inputs in order: bands, and `indices` made from two bands.

    `supplied` lists the training scene's bands, used or not. `named` tells that their names came
    from the data or the user, not from file names or positions. `bands` holds the dtype, scale and
    offset of each band that is read, in the order of use, and whether the user gave that scaling.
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
        needed = dict.fromkeys(band for name in features for band in indices.get(name, [name]))
        usual = {name for name in feature_names(scene) if not _operands(scene, name)}
        supplied = [str(name) for name in scene.data_vars if name in needed or name in usual]
        bands = {
            name: {
                "dtype": _stored_dtype(scene.variables[name]),
                "scale": scaling_of(scene[name])[0],
                "offset": scaling_of(scene[name])[1],
                "scaling_given": any(f"{key}_given" in scene[name].attrs for key in _SCALING),
            }
            for name in needed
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
        given = {match[name]: x for name, x in self.bands.items() if x["scaling_given"]}
        if len({(x["scale"], x["offset"]) for x in given.values()}) == 1:  # rules may use the rest
            seen = {name.casefold() for name in [*self.supplied, *match.values()]}
            rest = [name for name in feature_names(scene) if name.casefold() in seen]
            given = dict.fromkeys(rest, next(iter(given.values()))) | given
        inheriting = defaultdict(list)
        for name, trained in given.items():
            if _inherit_scaling(band := scene.variables[name], trained):
                inheriting[scaling_of(band)].append(name)
        for scaling, names in inheriting.items():
            logger.warning(
                "As in training, scale %g and offset %g: %s.", *scaling, list_names(names)
            )
        for name, operands in self.indices.items():
            own = name if name not in scene.variables or _operands(scene, name) else f"{name} index"
            scene, match[name] = with_index(scene, own, [match[x] for x in operands]), own
        return scene, [match[name] for name in self.features]

    def _match(self, scene: xr.Dataset, options: SceneOptions) -> dict[str, str]:
        chosen = options.get("bands") is not None
        asked = list(map(str, with_bands(scene, options).data_vars))
        needed, title = _bands_behind(self.features, self.indices), title_of(scene)
        indices = {name: operands for name in asked if (operands := _operands(scene, name))}
        if chosen and [x in indices for x in asked] == [x in self.indices for x in self.features]:
            offered = _bands_behind(asked, indices)  # the options of training, given again
        else:
            offered = [name for name in asked if name in self.bands or name not in indices]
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
        if not chosen and offered != self.supplied and sorted(offered) == sorted(self.supplied):
            raise InputError(
                f"{title} has the model's band numbers in another order, by chance or on purpose; "
                f"choose the bands that stand for {list_names(needed)}, in that order"
            )
        orders = (needed, self.supplied) if chosen else (self.supplied, needed)
        order = next((names for names in orders if len(names) == len(offered)), None)
        if order is None:
            raise InputError(
                f"the model takes {len(needed)} bands ({list_names(needed)}), "
                f"and {title} gives {len(offered)}"
            )
        # Another sensor may number its bands otherwise, so a chosen order outranks the codes.
        match = _by_words(order, offered) | ({} if chosen else _by_codes(order, offered))
        in_order = dict(zip(order, offered, strict=True))
        if moved := [
            f"{match[x]} as {x}" for x in needed if match.get(x) not in (None, in_order[x])
        ]:
            logger.warning("Bands are matched by name, not by their order: %s.", list_names(moved))
        rest = [name for name in offered if name not in match.values()]
        by_order = dict(zip([name for name in order if name not in match], rest, strict=True))
        if moved := [f"{own} as {x}" for x, own in by_order.items() if own != x and x in needed]:
            logger.warning("Bands are matched by their order: %s.", list_names(moved))
        return match | by_order


def _bands_behind(features: list[str], indices: dict[str, list[str]]) -> list[str]:
    """The plain bands in their order, and then those that only an index needs."""
    operands = [band for name in features for band in indices.get(name, ())]
    return list(dict.fromkeys([name for name in features if name not in indices] + operands))


def _by_words(trained: list[str], offered: list[str]) -> dict[str, str]:
    """Pair the names that share a word such as "red"."""
    words = _by_own_words(offered)
    return {name: words[key] for key, name in _by_own_words(trained).items() if key in words}


def _by_codes(trained: list[str], offered: list[str]) -> dict[str, str]:
    """Pair codes such as B08 if both sides have the very same codes.

    Other sets of codes may be another sensor's, whose B4 is not this B4.
    """
    ours, theirs = ([name for name in names if band_code(name)] for names in (trained, offered))
    by_code = {band_code(name): name for name in theirs}
    if len(ours) == len(theirs) == len(by_code) and set(map(band_code, ours)) == set(by_code):
        return {name: by_code[band_code(name)] for name in ours}
    return {}


def _by_own_words(names: list[str]) -> dict[frozenset[str], str]:
    """Names without a code, by the words that tell each from the rest: "nir" in "2023_nir"."""
    words = {name: frozenset(re.split(r"[\W_]+", name.casefold())) for name in names}
    common = frozenset.intersection(*words.values())
    own = {x: words[x] - common for x in names if not band_code(x) and not is_positional(x)}
    uses = Counter(own.values())
    return {key: x for x, key in own.items() if uses[key] == 1 and not all(map(str.isdecimal, key))}


def _inherit_scaling(band: xr.Variable, trained: dict[str, Any]) -> bool:
    """Fill in the scale or offset given in training, if the band is stored as it was then."""
    now = dict(zip(_SCALING, scaling_of(band), strict=True))
    then = dict(zip(_SCALING, (trained["scale"], trained["offset"]), strict=True))
    not_given = [key for key in now if f"{key}_given" not in band.attrs]
    tagged_otherwise = any(now[key] not in (_SCALING[key], then[key]) for key in not_given)
    decoded = any(band.encoding.get(key, plain) != plain for key, plain in _SCALING.items())
    if _stored_dtype(band) != trained["dtype"] or decoded or tagged_otherwise:
        return False
    inherited = {key: then[key] for key in not_given if now[key] != then[key]}
    band.attrs |= inherited
    return bool(inherited)


def _stored_dtype(band: xr.Variable) -> str:
    """The type in the file, also where masking has made the values floats."""
    return str(band.encoding.get("rasterio_dtype", band.dtype))


def _operands(scene: xr.Dataset, name: str) -> list[str]:
    """The two bands behind an index, if the scene still has them."""
    operands = list(scene.variables[name].attrs.get("index_of", ()))
    return operands if all(band in scene.data_vars for band in operands) else []


def _are_named(scene: xr.Dataset, names: list[str]) -> bool:
    return not any(is_positional(x) or scene[x].attrs.get("named_after_file") for x in names)
