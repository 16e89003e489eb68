"""GeoTIFF outputs that are written window by window, and appear whole or not at all."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import rasterio.shutil
from numpy.typing import DTypeLike
from rasterio._err import CPLE_BaseError
from rasterio.errors import RasterioError

from rsindep.errors import OutputError
from rsindep.geo.grid import Grid, Window
from rsindep.labels.colours import REJECT_COLOUR, as_rgb
from rsindep.labels.legend import Legend
from rsindep.labels.sidecar import write_sidecar
from rsindep.output.paths import SIDECARS, require_tiff_names, reserved, staged, writing
from rsindep.output.tile_file import TileFile, require_whole
from rsindep.scene.attributes import LEGEND_TAG

# GDAL's default for a COG, so that the copy reads each tile of the draft once.
_TILE = 512
# A few rows of tiles. GDAL's default, 5% of the machine's memory, would fill up during the copy.
_CACHE_BYTES = 64 * 2**20


@dataclass(frozen=True)
class RasterSpec:
    """One output. With a `legend` it is a class map; without `cog`, a plain tiled GeoTIFF."""

    path: str | Path
    dtype: DTypeLike
    band_names: Sequence[str]
    nodata: float | None
    legend: Legend | None = None
    tags: Mapping[str, Any] = field(default_factory=dict)
    cog: bool = True


@contextmanager
def open_writers(
    specs: Sequence[RasterSpec], grid: Grid, threads: int = 1, overwrite: bool = False
) -> Iterator[list["RasterWriter"]]:
    """A writer for each output. No file gets its name until all of them are finished."""
    require_tiff_names(spec.path for spec in specs)
    with ExitStack() as cleanup:
        writers = []
        for spec in specs:
            writers.append(RasterWriter(spec, grid, cleanup.enter_context(staged(spec.path))))
            cleanup.callback(writers[-1].close)
        yield writers
        for writer in writers:
            writer.finish(threads)
        with reserved([spec.path for spec in specs], overwrite):
            for writer in writers:
                writer.publish()


class RasterWriter:
    """Takes the windows of one output. Pixels that are never written are nodata."""

    def __init__(self, spec: RasterSpec, grid: Grid, temporary: Path) -> None:
        self.spec = spec
        self._grid = grid
        self._finished = temporary
        self._draft = Path(f"{temporary}.draft") if spec.cog else temporary
        self._has_rejects = False
        with _gdal_writing(spec.path):
            _lay_out(self._draft, spec, grid)
            self._tiles = TileFile(self._draft, spec.nodata or 0)

    def write(self, window: Window, block: np.ndarray) -> None:
        """Write a (bands, rows, columns) block. Any thread may call this."""
        spans = zip(window, self._grid.shape, strict=True)
        shape = (len(self.spec.band_names), *(len(range(size)[span]) for span, size in spans))
        if block.shape != shape:
            raise ValueError(f"a block of shape {block.shape} does not fit a window of {shape}")
        if self.spec.legend and not self._has_rejects and self.spec.legend.reject_code in block:
            self._has_rejects = True
        with writing(self.spec.path):
            self._tiles.write(window, block)

    def close(self) -> None:
        self._tiles.close()

    def finish(self, threads: int) -> None:
        with _gdal_writing(self.spec.path):
            self._tiles.fill_rest()
            self.close()
            if self.spec.cog:
                self._copy_to_cog(threads)
            if self.spec.legend:
                write_sidecar(self._finished, self.spec.legend, self._has_rejects)

    def _copy_to_cog(self, threads: int) -> None:
        is_float = np.dtype(self.spec.dtype).kind == "f"
        # Overviews pass through a temporary file, and compressing that doubles the time.
        with rasterio.Env(GDAL_CACHEMAX=_CACHE_BYTES, COG_TMP_COMPRESSION="NONE"):
            rasterio.shutil.copy(
                self._draft,
                self._finished,
                driver="COG",
                compress="deflate",
                level=1,
                blocksize=_TILE,
                overview_resampling="average" if is_float else "mode",
                bigtiff="if_safer",
                num_threads=threads,
            )
        require_whole(self._finished)
        self._draft.unlink()

    def publish(self) -> None:
        """Give the file its name. Sidecars of an older file would describe it wrongly."""
        with writing(self.spec.path):
            self._finished.replace(self.spec.path)
            for suffix in SIDECARS:
                new, old = Path(f"{self._finished}{suffix}"), Path(f"{self.spec.path}{suffix}")
                if new.exists():
                    new.replace(old)
                else:
                    old.unlink(missing_ok=True)


def _lay_out(path: Path, spec: RasterSpec, grid: Grid) -> None:
    """Create the file with all its metadata, and room for every tile."""
    needed = len(spec.band_names) * grid.height * grid.width * np.dtype(spec.dtype).itemsize
    if needed > (free := shutil.disk_usage(path.parent).free):
        raise OSError(
            f"it needs {needed / 1e6:,.1f} MB, and the disk has {free / 1e6:,.1f} MB free"
        )
    tile_height, tile_width = (min(_TILE, -(-size // 16) * 16) for size in grid.shape)
    with rasterio.open(
        path,
        "w",
        driver="GTiff",
        count=len(spec.band_names),
        dtype=np.dtype(spec.dtype),
        tiled=True,
        blockxsize=tile_width,
        blockysize=tile_height,
        interleave="band",
        photometric="palette" if _has_palette(spec) else "minisblack",
        **grid.profile(),
    ) as file:
        file.descriptions = tuple(spec.band_names)
        file.update_tags(**spec.tags)
        if spec.legend:
            file.update_tags(**{LEGEND_TAG: spec.legend.to_json()})
        if spec.legend and _has_palette(spec):
            colours = dict(zip(spec.legend.codes, spec.legend.colours, strict=True))
            colours[spec.legend.reject_code] = REJECT_COLOUR
            file.write_colormap(1, {code: as_rgb(colour) for code, colour in colours.items()})
    require_whole(path)
    # Set afterwards, or GDAL would first fill the whole file with it.
    with rasterio.open(path, "r+") as file:
        file.nodata = spec.nodata
    require_whole(path)


def _has_palette(spec: RasterSpec) -> bool:
    return spec.legend is not None and np.dtype(spec.dtype) in (np.uint8, np.uint16)


@contextmanager
def _gdal_writing(path: str | Path) -> Iterator[None]:
    with writing(path):
        try:
            yield
        except (RasterioError, CPLE_BaseError, SystemError) as error:
            raise OutputError(f"cannot write {path}; is the disk full? ({error})") from error
