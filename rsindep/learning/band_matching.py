"""Which band of a scene stands for each of a model's. Where names leave doubt, it is refused."""

from collections.abc import Callable, Mapping, Sequence

from rsindep.errors import InputError
from rsindep.notices import logger
from rsindep.phrases import list_names
from rsindep.scene.band_names import band_code, differences, is_positional
from rsindep.scene.options import SceneOptions, with_chosen_bands
from rsindep.scene.scene import Scene


def match_bands(
    needed: list[str], trained: Mapping[str, str], named: bool, scene: Scene, options: SceneOptions
) -> dict[str, str]:
    """The scene's band for each that is `needed`, and for any other `trained` one that it has.

    `trained` maps the training scene's bands, in order, to their common names, such as "red".
    """
    chosen = options.get("bands") is not None
    offered = _bands_behind(with_chosen_bands(scene, options))
    present = offered if chosen else list(scene.bands)
    by_names = _by_common_names(trained, present, scene) or _by_names(list(trained), present, scene)
    if set(needed) <= set(by_names) and not any(map(is_positional, needed)):
        return by_names
    order = list(trained)
    if len(offered) != len(order) or (chosen and len(offered) == len(needed)):
        order = needed
    are_named = named and all(scene.bands[name].origin.is_named for name in offered)
    are_named &= not any(map(is_positional, [*order, *offered]))
    if len(order) != len(offered) and (chosen or not are_named):
        raise InputError(
            f"the model takes {len(needed)} bands ({list_names(needed)}), "
            f"and {scene.title} gives {len(offered)}"
        )
    if chosen:
        return _announced(dict(zip(order, offered, strict=True)), needed, "their order")
    if offered != order and sorted(offered) == sorted(order):
        raise InputError(
            f"{scene.title} has the model's band numbers in another order, by chance or on "
            f"purpose; choose the bands that stand for {list_names(needed)}, in that order"
        )
    match = _paired(order, offered, _codes)
    if match is None and not are_named:
        match = _paired(order, offered, differences)
    if match:
        return _announced(match, needed, "their names")
    if are_named or _disagree(order, offered):
        missing = [name for name in needed if name not in by_names]
        raise InputError(
            f"the model needs {list_names(missing)}, and {scene.title} has {list_names(offered)}; "
            f"if only the names differ, choose the bands in the order {list_names(needed)}"
        )
    return _announced(dict(zip(order, offered, strict=True)), needed, "their order")


def _announced(match: dict[str, str], needed: list[str], how: str) -> dict[str, str]:
    if pairs := [f"{match[name]} as {name}" for name in needed if match[name] != name]:
        logger.warning("Bands are matched by %s: %s.", how, list_names(pairs))
    return match


def _bands_behind(scene: Scene) -> list[str]:
    """The plain bands in use in their order, and then those that only a feature needs."""
    return [x for x in scene.needed_for(scene.names)[0] if not scene.bands[x].origin.index_of]


def _by_common_names(
    trained: Mapping[str, str], present: list[str], scene: Scene
) -> dict[str, str]:
    """Products say what each band measures. B4 is red on one satellite, and infrared on another."""
    common = [scene.bands[name].origin.common_name for name in present]
    known = list(filter(None, common)), list(filter(None, trained.values()))
    if not all(names and len(set(names)) == len(names) for names in known):
        return {}
    rest = _by_names([name for name in trained if not trained[name]], present, scene)
    return rest | {
        name: present[common.index(x)] for name, x in trained.items() if x and x in common
    }


def _by_names(trained: list[str], present: list[str], scene: Scene) -> dict[str, str]:
    """In any case. A product's band also answers to the name of its file."""
    known: dict[str, str] = {}
    for name in present:
        if band_code(name) or scene.bands[name].left_out_as:
            known |= dict.fromkeys(scene.bands[name].origin.file_stems, name)
    known |= {name.casefold(): name for name in present} | {name: name for name in present}
    found = {name: known.get(name) or known.get(name.casefold()) for name in trained}
    return {name: x for name, x in found.items() if x}


def _paired(
    ours: list[str], theirs: list[str], keys_of: Callable[[Sequence[str]], Sequence[object]]
) -> dict[str, str] | None:
    """Pair two lists of names that have the very same distinct keys."""
    if any(map(is_positional, [*ours, *theirs])):
        return None
    by_key = dict(zip(keys_of(theirs), theirs, strict=True))
    keys = keys_of(ours)
    if len(by_key) < len(theirs) or len(keys) != len(theirs) or set(keys) != set(by_key):
        return None
    return {name: by_key[key] for name, key in zip(ours, keys, strict=True)}


def _disagree(ours: list[str], theirs: list[str]) -> bool:
    """Whether the names speak against pairing them in order, as another sensor's codes do."""
    if all(map(band_code, [*ours, *theirs])):
        return True
    keys, others = differences(ours), differences(theirs)
    shared = [(at, others.index(key)) for at, key in enumerate(keys) if key in others]
    return any(a != b for a, b in shared if not "".join(keys[a]).isdecimal())


def _codes(names: Sequence[str]) -> list[str]:
    return [band_code(name) or name.casefold() for name in names]
