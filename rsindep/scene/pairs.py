"""Two scenes, such as two dates, as one scene on the ground that both cover."""

from rsindep.geo.chunks import cropped_chunks
from rsindep.geo.grid import Grid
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
    one = _placed(first, grid).renamed(lambda name: f"first {name}")
    other = _placed(second, grid).renamed(lambda name: f"second {name}")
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


def _placed(scene: Scene, grid: Grid) -> Scene:
    is_resampled = Resampling(scene.grid, grid).offset is None
    return scene.with_bands(Band.within_coverage, scene.bands) if is_resampled else scene
