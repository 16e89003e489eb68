"""GeoTIFF outputs that are written window by window, and appear whole or not at all."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import rasterio
import rasterio.shutil
from rasterio._err import CPLE_BaseError
from rasterio.errors import RasterioError

from rsindep.errors import OutputError
from rsindep.geo.grid import Grid, Window
from rsindep.labels.colours import REJECT_COLOUR, as_rgb
from rsindep.labels.legend import Legend
from rsindep.labels.sidecar import write_sidecar
from rsindep.output.paths import SIDECARS, require_tiff_names, reserved, staged, writing
from rsindep.output.tile_file import TileFile, require_all_tiles
from rsindep.scene.attributes import LEGEND_TAG, OUTPUT_TAG

# GDAL's default for a COG, so that the copy reads each tile of the draft once.
_TILE = 512
# A few rows of tiles. GDAL's default, 5% of the machine's memory, would fill up during the copy.
_CACHE_BYTES = 64 * 2**20


@dataclass(frozen=True)
class Output:
    """With a `legend` it is a class map, and else floats with NaN for nodata.

    Without `cog` its file is a plain tiled GeoTIFF.
    """

    band_names: Sequence[str]
    legend: Legend | None = None
    tags: Mapping[str, str] = field(default_factory=dict)
    cog: bool = True

    @property
    def dtype(self) -> np.dtype:
        return self.legend.dtype if self.legend else np.dtype(np.float32)

    @property
    def nodata(self) -> float:
        return self.legend.nodata if self.legend else np.nan


@contextmanager
def open_writers(
    files: Mapping[str, Output], grid: Grid, threads: int = 1, overwrite: bool = False
) -> Iterator[list["RasterWriter"]]:
    """A writer for each output. No file gets its name until all of them are finished."""
    require_tiff_names(files)
    with ExitStack() as cleanup:
        writers = []
        for path, output in files.items():
            writers.append(RasterWriter(path, output, grid, cleanup.enter_context(staged(path))))
            cleanup.callback(writers[-1].close)
        yield writers
        for writer in writers:
            writer.finish(threads)
        with reserved(files, overwrite):
            for writer in writers:
                writer.publish()


class RasterWriter:
    """Takes the windows of one output. Pixels that are never written are nodata."""

    def __init__(self, path: str, output: Output, grid: Grid, temporary: Path) -> None:
        self._path = path
        self._output = output
        self._grid = grid
        self._finished = temporary
        self._draft = Path(f"{temporary}.draft") if output.cog else temporary
        self._has_rejects = False
        with _gdal_writing(path):
            _lay_out(self._draft, output, grid)
            self._tiles = TileFile(self._draft, output.nodata)

    def write(self, window: Window, block: np.ndarray) -> None:
        """Write a (bands, rows, columns) block. Any thread may call this."""
        spans = zip(window, self._grid.shape, strict=True)
        shape = (len(self._output.band_names), *(len(range(size)[span]) for span, size in spans))
        if block.shape != shape:
            raise ValueError(f"a block of shape {block.shape} does not fit a window of {shape}")
        legend = self._output.legend
        if legend and not self._has_rejects and legend.reject_code in block:
            self._has_rejects = True
        with writing(self._path):
            self._tiles.write(window, block)

    def close(self) -> None:
        self._tiles.close()

    def finish(self, threads: int) -> None:
        with _gdal_writing(self._path):
            self._tiles.fill_rest()
            self.close()
            if self._output.cog:
                self._copy_to_cog(threads)
            if self._output.legend:
                write_sidecar(self._finished, self._output.legend, self._has_rejects)

    def _copy_to_cog(self, threads: int) -> None:
        # Overviews pass through a temporary file, and compressing that doubles the time.
        with rasterio.Env(GDAL_CACHEMAX=_CACHE_BYTES, COG_TMP_COMPRESSION="NONE"):
            rasterio.shutil.copy(
                self._draft,
                self._finished,
                driver="COG",
                compress="deflate",
                level=1,
                blocksize=_TILE,
                overview_resampling="mode" if self._output.legend else "average",
                bigtiff="if_safer",
                num_threads=threads,
            )
        require_all_tiles(self._finished)
        self._draft.unlink()

    def publish(self) -> None:
        """Give the file its name. Sidecars of an older file would describe it wrongly."""
        with writing(self._path):
            self._finished.replace(self._path)
            for suffix in SIDECARS:
                new, old = Path(f"{self._finished}{suffix}"), Path(f"{self._path}{suffix}")
                if new.exists():
                    new.replace(old)
                else:
                    old.unlink(missing_ok=True)


def _lay_out(path: Path, output: Output, grid: Grid) -> None:
    """Create the file with all its metadata, and room for every tile."""
    needed = len(output.band_names) * grid.height * grid.width * output.dtype.itemsize
    if needed > (free := shutil.disk_usage(path.parent).free):
        raise OSError(
            f"it needs {needed / 1e6:,.1f} MB, and the disk has {free / 1e6:,.1f} MB free"
        )
    tile_height, tile_width = (min(_TILE, -(-size // 16) * 16) for size in grid.shape)
    has_palette = output.dtype.kind == "u"  # a TIFF holds none for wider codes
    with rasterio.open(
        path,
        "w",
        driver="GTiff",
        count=len(output.band_names),
        dtype=output.dtype,
        tiled=True,
        blockxsize=tile_width,
        blockysize=tile_height,
        interleave="band",
        photometric="palette" if has_palette else "minisblack",
        **grid.profile(),
    ) as file:
        file.descriptions = tuple(output.band_names)
        file.update_tags(**{OUTPUT_TAG: "1", **output.tags})
        if output.legend:
            file.update_tags(**{LEGEND_TAG: output.legend.to_json()})
        if output.legend and has_palette:
            colours = dict(zip(output.legend.codes, output.legend.colours, strict=True))
            colours[output.legend.reject_code] = REJECT_COLOUR
            file.write_colormap(1, {code: as_rgb(colour) for code, colour in colours.items()})
    require_all_tiles(path)
    # Set afterwards, or GDAL would first fill the whole file with it.
    with rasterio.open(path, "r+") as file:
        file.nodata = output.nodata
    require_all_tiles(path)


@contextmanager
def _gdal_writing(path: str | Path) -> Iterator[None]:
    with writing(path):
        try:
            yield
        except (RasterioError, CPLE_BaseError, SystemError) as error:
            raise OutputError(f"cannot write {path}; is the disk full? ({error})") from error
