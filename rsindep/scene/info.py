"""What a scene holds, from its metadata."""

from typing import Any, Unpack

from rsindep.geo.grid import Grid, describe_crs
from rsindep.scene.foreign import Scene, as_scene
from rsindep.scene.opening import (
    SceneOptions,
    adjusted,
    scaling_of,
    title_of,
    why_not_a_feature,
    with_bands,
)
from rsindep.scene.validity import mask_names, nodata_of


def describe_scene(scene: Scene, **options: Unpack[SceneOptions]) -> dict[str, Any]:
    """The grid, and each band's number, type, nodata, scaling and masks. Reads a few blocks."""
    whole = adjusted(as_scene(scene), options)
    grid, numbers = Grid.of(whole), {name: at for at, name in enumerate(whole.data_vars, 1)}
    shown = whole if options.get("bands") is None else with_bands(whole, options)
    return {
        "title": title_of(whole),
        "height": grid.height,
        "width": grid.width,
        "crs": describe_crs(grid.crs) if grid.crs else None,
        "resolution": list(grid.resolution),
        "bounds": list(grid.bounds),
        "ground_control_points": len(grid.gcps),
        "chunk": list(next(iter(shown.values())).data.chunksize[-2:]),
        "bands": [
            {
                "number": numbers[name],
                "name": name,
                "dtype": str(band.dtype),
                "nodata": nodata_of(band),
                "scale": scaling_of(band)[0],
                "offset": scaling_of(band)[1],
                "resolution": band.attrs.get("native_resolution", grid.resolution[0]),
                "masks": sorted(
                    {
                        shown[x].attrs["hides"] or "hidden by a mask"
                        for x in mask_names(shown, [name])
                    }
                ),
                "left_out_as": why_not_a_feature(shown, str(name)) or None,
            }
            for name, band in shown.items()
        ],
    }
