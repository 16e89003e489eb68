"""What a scene holds, from its metadata."""

import math
from typing import Any, Unpack

from rsindep.geo.grid import describe_crs
from rsindep.scene.options import SceneOptions, with_chosen_bands
from rsindep.scene.parsing import SceneSource, parse_slices
from rsindep.scene.scene import Scene


def describe_scene(scene: SceneSource, **options: Unpack[SceneOptions]) -> dict[str, Any]:
    """The grid, and each band's number, type, nodata, scaling and masks. Reads a few blocks."""
    whole = parse_slices(scene, options).scenes[0]
    chosen = options.get("bands") is not None
    numbers = {name: at for at, name in enumerate(whole.all_names, 1)}
    grid = whole.grid
    return {
        "title": whole.title,
        "date": whole.date and whole.date.isoformat(),
        "height": grid.height,
        "width": grid.width,
        "crs": describe_crs(grid.crs) if grid.crs else None,
        "resolution": list(grid.resolution),
        "bounds": list(grid.bounds),
        "ground_control_points": len(grid.gcps),
        "chunk": list(map(max, whole.chunks)),
        "bands": [
            {"number": numbers[name], "name": name, **_describe_band(whole, name, chosen)}
            for name in (with_chosen_bands(whole, options) if chosen else whole).names
        ],
    }


def _describe_band(scene: Scene, name: str, chosen: bool) -> dict[str, Any]:
    band = scene.bands.get(name)
    masks = [mask for x in scene.needed_for([name])[0] for mask in scene.bands[x].masks]
    scale, offset = band.rescaling if band else (1.0, 0.0)
    return {
        "dtype": band.origin.dtype if band else "float32",
        "nodata": band.nodata[0] if band and band.nodata else None,
        "scale": scale,
        "offset": offset,
        "resolution": scene.pixel_side(name) * math.sqrt(abs(scene.grid.transform.determinant)),
        "masks": sorted({mask.hides or "hidden by a mask" for mask in masks}),
        "left_out_as": (band and not chosen and band.left_out_as) or None,
    }
