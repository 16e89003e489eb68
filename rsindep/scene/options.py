"""The options that every function on a scene takes, and what each does to a `Scene`."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Literal, TypedDict, cast

import numpy as np

from rsindep.errors import InputError
from rsindep.notices import logger
from rsindep.numerics.rescaling import Rescaling
from rsindep.phrases import list_names
from rsindep.scene.areas import AreaChoice
from rsindep.scene.band import Band
from rsindep.scene.band_names import BandChoice, choose_bands, find_band
from rsindep.scene.features import NormalisedDifference
from rsindep.scene.fill import FILL
from rsindep.scene.masks import LayerSource, Mask
from rsindep.scene.scene import Scene

Indices = str | Sequence[str] | Mapping[str, Sequence[str | int]]

THE_MASK = "the mask"
OPERAND = "a band of an index"


class SceneOptions(TypedDict, total=False):
    """Keyword arguments of `open_scene` and of every function that takes a scene.

    bands: names, 1-based numbers, ranges ("1-4") and exclusions ("^B6").
    mask: pixels to drop; a band's name, a path, a DataArray or a `Mask`. "none" keeps the clouds
        that a product's own mask would hide.
    aoi: (west, south, east, north) in the scene's CRS, or polygons.
    nodata: replaces what the scene declares. "none" or NaN means that every finite value counts.
    scale, offset: one number or one a band; replace the scene's tags.
    index: normalised differences to add, as "ndvi=nir,red" or {"ndvi": ("nir", "red")}.
    """

    bands: BandChoice | None
    mask: Mask | LayerSource | np.ndarray | None
    aoi: "AreaChoice | None"
    nodata: float | Literal["none"] | None
    scale: float | Sequence[float] | None
    offset: float | Sequence[float] | None
    index: Indices | None


def scene_options_among(options: Mapping[str, object]) -> SceneOptions:
    """Those of a function's keyword arguments that every scene takes."""
    known = SceneOptions.__annotations__
    return cast(SceneOptions, {key: x for key, x in options.items() if key in known})


def require_known_options(options: Iterable[str], known: type) -> None:
    """Python does not check keywords against the `TypedDict` that lists them."""
    if unknown := set(options) - set(known.__annotations__):
        raise TypeError(f"unexpected keyword argument {unknown.pop()!r}")


def wants_product_mask(options: SceneOptions) -> bool:
    mask = options.get("mask")
    source = mask.source if isinstance(mask, Mask) else mask
    return not (isinstance(source, str) and source.lower() == "none")


def with_nodata(scene: Scene, nodata: float | Literal["none"] | None) -> Scene:
    if nodata is None:
        return scene
    stored = np.nan if nodata == "none" else float(nodata)

    def declared(band: Band) -> Band:
        scale, offset = band.applied  # the value is a stored one
        value = stored * scale + offset
        return replace(band, nodata=(value,), valid_range=None, declares_nodata=True)

    return scene.without_masks(lambda mask: mask.hides == FILL).with_bands(declared, scene.bands)


def with_rescaling(scene: Scene, part: str, values: float | Sequence[float] | None) -> Scene:
    """Replace `part`, the "scale" or the "offset", of the bands that are measurements."""
    if values is None:
        return scene
    bands = dict(scene.bands)
    if computed := [name for name, band in bands.items() if _is_past_rescaling(band)]:
        raise InputError(
            f"{computed[0]} is scaled or computed already; give the {part} to open_scene"
        )
    names = [name for name, band in bands.items() if band.left_out_as in ("", OPERAND)]
    # A band that the user derived from the others has its own units.
    names = [name for name in names if bands[name].origin.steps != "derived"] or names
    given = np.atleast_1d(np.asarray(values, float))
    if given.size not in (1, len(names)):
        raise InputError(f"give one {part}, or one for each of the {len(names)} bands")
    if not np.isfinite(given).all() or (part == "scale" and not given.all()):
        raise InputError(f"{values} cannot be a {part}")
    for name, value in zip(names, np.broadcast_to(given, len(names)).tolist(), strict=True):
        rescaling = bands[name].rescaling._replace(**{part: value})
        bands[name] = replace(bands[name], rescaling=rescaling, given=bands[name].given | {part})
    return replace(scene, bands=bands)


def _is_past_rescaling(band: Band) -> bool:
    return bool(band.origin.index_of) or (
        band.origin.steps != "none" and band.applied != Rescaling()
    )


def parse_indices(indices: Indices | None) -> dict[str, Sequence[str | int]]:
    if indices is None or isinstance(indices, Mapping):
        parsed = dict(indices or {})
    else:
        texts = [indices] if isinstance(indices, str) else indices
        parts = [text.partition("=") for text in texts]
        parsed = {name.strip(): operands.split(",") for name, _, operands in parts}
    for name, operands in parsed.items():
        if not name or isinstance(operands, str) or len(operands) != 2:
            raise InputError(f"the index {name!r} needs a name and two bands, as in ndvi=nir,red")
    return parsed


def with_indices(scene: Scene, indices: Indices | None) -> Scene:
    for name, operands in parse_indices(indices).items():
        if name in scene.bands and not scene.bands[name].origin.index_of:
            raise InputError(
                f"the index cannot be called {name!r}: the scene already has that name"
            )
        scene = replace(scene, bands={x: band for x, band in scene.bands.items() if x != name})
        a, b = (find_band([x for x in scene.all_names if x != name], item) for item in operands)
        scene = scene.with_features([NormalisedDifference((a, b), (name,))])
    return scene


def with_chosen_bands(scene: Scene, options: SceneOptions) -> Scene:
    """Set the names in use, by the option `bands` or else by default."""
    if (choice := options.get("bands")) is not None:
        chosen, excluded = choose_bands(scene.all_names, choice, scene.default_names)
        added = parse_indices(options.get("index"))
        return scene.select([*chosen, *(x for x in added if x not in chosen and x not in excluded)])
    if not scene.default_names:
        reason = next(iter(scene.bands.values())).left_out_as
        raise InputError(f"every band of {scene.title} is left out as {reason}; name those to use")
    left_out = defaultdict(list)
    for name, band in scene.bands.items():
        if band.left_out_as not in ("", THE_MASK, OPERAND):
            left_out[band.left_out_as].append(name)
    if left_out:
        listed = "; ".join(
            f"as {reason}: {list_names(names)}" for reason, names in left_out.items()
        )
        logger.warning("Left out %s. Name a band to use it.", listed)
    return scene.select(scene.default_names)
