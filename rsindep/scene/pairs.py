"""Two scenes, such as two dates, as one scene on the ground that both cover."""

from dataclasses import replace

from rsindep.geo.chunks import cropped_chunks
from rsindep.geo.resampling import Resampling
from rsindep.notices import logger
from rsindep.scene.band import Band
from rsindep.scene.from_files import common_grid, finest_of
from rsindep.scene.scene import Scene


def paired(first: Scene, second: Scene) -> Scene:
    """The first scene's names in use, and then the second's, on the finer of their grids."""
    finest = finest_of([first, second])
    grid = common_grid(finest, [first, second])
    if grid.shape != finest.grid.shape:
        logger.warning("Using the area that both cover: %s.", grid.describe())
    top, left = Resampling(finest.grid, grid).offset or (0, 0)
    window = slice(top, top + grid.height), slice(left, left + grid.width)
    one, other = (
        _renamed(scene, prefix, is_resampled=Resampling(scene.grid, grid).offset is None)
        for scene, prefix in ((first, "first "), (second, "second "))
    )
    return Scene(
        title=f"{first.title} and {second.title}",
        grid=grid,
        chunks=cropped_chunks(finest.chunks, window),
        bands={**one.bands, **other.bands},
        names=one.names + other.names,
        sources={**one.sources, **other.sources},
        features=one.features + other.features,
        files=one.files + other.files,
    )


def _renamed(scene: Scene, prefix: str, is_resampled: bool) -> Scene:
    if is_resampled:
        scene = scene.with_bands(Band.within_coverage, scene.bands)
    new = {name: prefix + name for name in scene.all_names}
    features = (
        replace(feature.reading(new), outputs=tuple(new[name] for name in feature.outputs))
        for feature in scene.features
    )
    return replace(
        scene,
        bands={new[name]: band for name, band in scene.bands.items()},
        names=tuple(new[name] for name in scene.names),
        features=tuple(features),
    )
