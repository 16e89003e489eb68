"""Large scenes with real texture: turned and shifted copies of Indian Pines, with added noise."""

import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import geopandas
import numpy as np
import rasterio
from affine import Affine
from rasterio.windows import Window

ROOT = Path(__file__).resolve().parents[1]
PINES = ROOT.parent / "shared/data/redistributable/indian_pines"
SCRATCH = Path(os.environ.get("RSINDEP_SCRATCH", ROOT / "benchmarks/scratch"))
TILE = 10_980
CRS = "EPSG:32616"
TRANSFORM = Affine(10, 0, 500_000, 0, -10, 4_500_000)

_PATCH = 512
_NOISE = 15
_TARGET_BAND = 130


@cache
def _pines():
    if not PINES.is_dir():
        raise SystemExit(f"Skipped: {PINES} is absent.")
    with (
        rasterio.open(PINES / "indian_pines_200.tif") as scene,
        rasterio.open(PINES / "indian_pines_labels.tif") as labels,
    ):
        return scene.read().reshape(200, -1), labels.read(1).ravel()


def _origins(top, size):
    """For a row of patches, each pixel's flat place in Indian Pines."""
    rng, patches = np.random.default_rng(top), []
    for _ in range(0, size, _PATCH):
        rows, cols = (abs((np.arange(_PATCH) + at) % 288 - 144) for at in rng.integers(0, 288, 2))
        patches.append(np.rot90(145 * rows[:, None] + cols, rng.integers(4)))
    return np.hstack(patches)[: size - top, :size]


@dataclass(frozen=True)
class Scene:
    size: int = TILE
    bands: int = 10
    dtype: str = "uint16"
    tiled: bool = True
    file_a_band: bool = False
    nodata_share: float = 0

    @property
    def folder(self):
        return SCRATCH / "-".join(map(str, vars(self).values()))

    def files(self):
        count = self.bands if self.file_a_band else 1
        paths = [self.folder / f"scene_{at}.tif" for at in range(count)]
        if not (self.folder / "done").exists():
            self.folder.mkdir(parents=True, exist_ok=True)
            self._write(paths)
            (self.folder / "done").touch()
        return [str(path) for path in paths]

    def _write(self, paths):
        source = _pines()[0][np.linspace(0, 199, self.bands + 2).astype(int)[1:-1]]
        source = _pines()[0] if self.bands == 200 else source
        per_file = self.bands // len(paths)
        profile = {"height": self.size, "width": self.size, "count": per_file, "nodata": 0}
        profile |= {"crs": CRS, "transform": TRANSFORM, "dtype": self.dtype, "bigtiff": "if_safer"}
        profile |= {
            "compress": "deflate",
            "zlevel": 1,
            "num_threads": 2,
            "photometric": "minisblack",
        }
        profile |= {"tiled": True, "blockxsize": 512, "blockysize": 512} if self.tiled else {}
        files = [rasterio.open(path, "w", driver="GTiff", **profile) for path in paths]
        for at, file in enumerate(files):
            file.descriptions = [f"B{at * per_file + band + 1}" for band in range(per_file)]
        rng = np.random.default_rng(0)
        noise = _NOISE * rng.standard_normal(_PATCH * self.size + 10**6, np.float32)
        for top in range(0, self.size, _PATCH):
            origins = _origins(top, self.size)
            strip = np.empty((self.bands, *origins.shape), self.dtype)
            for band, values in zip(strip, source, strict=True):
                own = noise[rng.integers(10**6) :][: origins.size].reshape(origins.shape)
                own = own + values.astype(np.float32)[origins]
                band[:] = (own / 32).clip(1, 255) if self.dtype == "uint8" else own.clip(1)
            strip[:, ~self._valid(*np.ogrid[top : top + len(origins), : self.size])] = 0
            for file, own in zip(files, np.split(strip, len(files)), strict=True):
                file.write(own, window=Window(0, top, self.size, len(origins)))
        for file in files:
            file.close()

    def _valid(self, rows, cols):
        """All, or a corner as at the edge of a swath."""
        reach = self.size * np.sqrt(2 * (1 - self.nodata_share)) if self.nodata_share else np.inf
        return rows + cols < reach

    def points(self, count=5000):
        """Points in the top left corner, with the `label` of 16 classes and a measured `value`."""
        path = self.folder / f"points_{count}.gpkg"
        if not path.exists():
            self.files()
            origins = np.vstack([_origins(top, self.size)[:, :2048] for top in (0, 512)])
            values, labels = _pines()
            places = np.random.default_rng(0).permutation(np.flatnonzero(labels[origins]))[:count]
            rows, cols = np.divmod(places, origins.shape[1])
            own = origins.ravel()[places]
            geopandas.GeoDataFrame(
                {"label": labels[own].astype("int32"), "value": values[_TARGET_BAND, own] * 1.0},
                geometry=geopandas.points_from_xy(*(TRANSFORM * (cols + 0.5, rows + 0.5))),
                crs=CRS,
            ).to_file(path)
        return str(path)

    def mosaic(self, rows=2, cols=5):
        """A VRT that repeats the scene."""
        size, (source,) = self.size, self.files()
        bands = "".join(
            f'<VRTRasterBand dataType="UInt16" band="{band}"><Description>B{band}</Description>'
            "<NoDataValue>0</NoDataValue>"
            + "".join(
                f"<SimpleSource><SourceFilename>{source}</SourceFilename>"
                f'<SourceBand>{band}</SourceBand><SourceProperties RasterXSize="{size}" '
                f'RasterYSize="{size}" DataType="UInt16" BlockXSize="512" BlockYSize="512"/>'
                f'<SrcRect xOff="0" yOff="0" xSize="{size}" ySize="{size}"/>'
                f'<DstRect xOff="{col * size}" yOff="{row * size}" xSize="{size}" ySize="{size}"/>'
                "</SimpleSource>"
                for row, col in np.ndindex(rows, cols)
            )
            + "</VRTRasterBand>"
            for band in range(1, self.bands + 1)
        )
        path = self.folder / "mosaic.vrt"
        path.write_text(
            f'<VRTDataset rasterXSize="{cols * size}" rasterYSize="{rows * size}"><SRS>{CRS}</SRS>'
            f"<GeoTransform>{','.join(map(str, TRANSFORM.to_gdal()))}</GeoTransform>{bands}"
            "</VRTDataset>"
        )
        return str(path)
