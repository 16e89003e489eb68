"""Where a raster's pixels lie on the ground, and how that is kept on an xarray object."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import rioxarray  # noqa: F401  (registers .rio)
import xarray as xr
from affine import Affine
from rasterio.control import GroundControlPoint
from rasterio.crs import CRS
from rasterio.io import DatasetReader
from rasterio.rpc import RPC
from rasterio.transform import GCPTransformer, RPCTransformer, from_gcps

from rsindep.errors import InputError

Bounds = tuple[float, float, float, float]
Window = tuple[slice, slice]
"""Rows and columns, each with a start and a stop."""

_CRS_ATTRS = {"crs_wkt", "spatial_ref", "grid_mapping_name"}
_PLACING_ATTRS = {"GeoTransform", "gcps"}
_METRES_A_DEGREE = 111_000  # along a meridian
_BACKDROP_AREAS = 100  # ten times as wide, which no two tiles or dates of a scene are
_PIXEL_UNITS = "pixel"
TO_CENTRE = "offset_to_pixel_centre"
"""An attribute of coordinates that mark the corners of pixels."""


@dataclass(frozen=True)
class Grid:
    """A pixel grid. With `gcps` or `rpcs`, `transform` is their affine fit and `crs` theirs."""

    height: int
    width: int
    transform: Affine
    crs: CRS | None = None
    gcps: tuple[GroundControlPoint, ...] = ()
    rpcs: RPC | None = None

    @classmethod
    def of_file(cls, file: DatasetReader) -> "Grid":
        gcps, gcp_crs = file.gcps
        if gcps and file.transform.is_identity:
            return cls(file.height, file.width, from_gcps(gcps), gcp_crs, tuple(gcps))
        if file.transform.is_identity and (rpcs := file.rpcs):
            return cls(file.height, file.width, _affine_fit(rpcs), CRS.from_epsg(4326), (), rpcs)
        return cls(file.height, file.width, file.transform, file.crs or None)

    @classmethod
    def of(cls, scene: xr.Dataset | xr.DataArray) -> "Grid":
        """The grid of an object with dimensions `y` and `x`, also after slicing."""
        mapping = grid_mapping(scene.coords)
        attrs = scene[mapping].attrs if mapping else {}
        holder = xr.Dataset(coords={"spatial_ref": ((), 0, attrs)}).rio
        gcps, crs = tuple(holder.get_gcps() or ()), holder.crs or None
        rpcs = RPC(**json.loads(attrs["rpcs"])) if "rpcs" in attrs else None
        stored = from_gcps(gcps) if gcps else _parsed_transform(attrs.get("GeoTransform"))
        height, width = scene.sizes["y"], scene.sizes["x"]
        whole = cls(height, width, stored, crs, gcps, rpcs)
        if "x" not in scene.coords or "y" not in scene.coords:
            return whole
        in_pixels = bool(gcps) or scene["x"].attrs.get("units") == _PIXEL_UNITS
        fallback = Affine.identity() if in_pixels else stored
        x_start, x_step = _start_and_step(_centres(scene["x"]), fallback.c, fallback.a)
        y_start, y_step = _start_and_step(_centres(scene["y"]), fallback.f, fallback.e)
        axes = Affine(x_step, 0, x_start, 0, y_step, y_start)
        return whole.resampled(axes, height, width) if in_pixels else cls(height, width, axes, crs)

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def size(self) -> int:
        return self.height * self.width

    @property
    def whole(self) -> Window:
        return slice(0, self.height), slice(0, self.width)

    @property
    def pixel_size(self) -> str:
        """A pixel's side for a message, such as "10 m"."""
        unit = self.crs.units_factor[0] if self.crs else ""
        side = abs(self.transform.determinant) ** 0.5
        return f"{side:g} {'m' if unit == 'metre' else unit}".strip()

    @property
    def is_affine(self) -> bool:
        """Whether `transform` alone places the pixels."""
        return not self.gcps and self.rpcs is None

    @property
    def is_upright(self) -> bool:
        """Whether rows and columns run along the map's axes."""
        return self.is_affine and self.transform.b == 0 and self.transform.d == 0

    @property
    def resolution(self) -> tuple[float, float]:
        """A pixel's width and height, in the units of the CRS."""
        t = self.transform
        return float(np.hypot(t.a, t.d)), float(np.hypot(t.b, t.e))

    @property
    def bounds(self) -> Bounds:
        corners = [self.transform * (x, y) for x in (0, self.width) for y in (0, self.height)]
        xs, ys = zip(*corners, strict=True)
        return min(xs), min(ys), max(xs), max(ys)

    @property
    def in_degrees(self) -> bool:
        return bool(self.crs and self.crs.is_geographic)

    def ground_area(self) -> float:
        """Roughly, in square metres."""
        unit = _METRES_A_DEGREE if self.in_degrees else 1
        return abs(self.transform.determinant) * self.size * unit**2

    def is_backdrop_to(self, other: "Grid") -> bool:
        """Whether this is far larger and in another CRS, as a world-wide layer is."""
        return self.ground_area() > _BACKDROP_AREAS * other.ground_area() and self.crs != other.crs

    def to_ground(self, cols: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The x and y of places that are given in pixels from the grid's corner."""
        if self.is_affine:
            return transformed(self.transform, cols, rows)
        with self._transformer() as transformer:
            x, y = transformer.xy(rows.ravel(), cols.ravel(), offset="ul")
        return np.reshape(x, cols.shape), np.reshape(y, cols.shape)

    def to_pixels(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The fractional columns and rows of places on the ground, in any longitude convention."""
        x = self.nearest_longitudes(x)
        if self.is_affine:
            return transformed(~self.transform, x, y)
        with self._transformer() as transformer:
            rows, cols = transformer.rowcol(x.ravel(), y.ravel(), op=float)
        return np.reshape(cols, x.shape), np.reshape(rows, x.shape)

    def nearest_longitudes(self, x: np.ndarray) -> np.ndarray:
        """On a grid in degrees, move x by whole turns to within 180 of the grid's middle."""
        if not self.in_degrees:
            return x
        middle, _ = self.transform * (self.width / 2, self.height / 2)
        return x - 360 * np.floor((x - middle + 180) / 360)

    def _transformer(self) -> GCPTransformer | RPCTransformer:
        return GCPTransformer(list(self.gcps)) if self.gcps else RPCTransformer(self.rpcs)

    def describe(self) -> str:
        """The extent and CRS, for messages."""
        return describe_extent(self.bounds, self.crs)

    def crop(self, window: Window) -> "Grid":
        rows, cols = window
        shift = Affine.translation(cols.start, rows.start)
        return self.resampled(shift, rows.stop - rows.start, cols.stop - cols.start)

    def resampled(self, to_old_pixels: Affine, height: int, width: int) -> "Grid":
        """The grid whose pixel coordinates map onto this one's by `to_old_pixels`."""
        gcps = tuple(
            GroundControlPoint(*(~to_old_pixels * (p.col, p.row))[::-1], p.x, p.y, p.z, p.id)
            for p in self.gcps
        )
        rpcs = self.rpcs and _resampled_rpcs(self.rpcs, to_old_pixels)
        return Grid(height, width, self.transform * to_old_pixels, self.crs, gcps, rpcs)

    def profile(self) -> dict[str, Any]:
        """Arguments for `rasterio.open` that give a new file this grid."""
        size = {"height": self.height, "width": self.width}
        if self.gcps:
            return size | {"gcps": list(self.gcps), "crs": self.crs or CRS()}
        if self.rpcs:
            return size | {"rpcs": self.rpcs}
        if self.transform.is_identity:
            return size | {"crs": self.crs}
        return size | {"transform": self.transform, "crs": self.crs}

    def coords(self) -> xr.Coordinates:
        """Coordinates that give an xarray object this grid, as rioxarray reads them."""
        axes = self.transform if self.is_upright else Affine.identity()
        attrs = {} if self.is_upright else {"units": _PIXEL_UNITS}
        holder = xr.Dataset(
            coords={
                "y": ("y", axes.f + axes.e * (np.arange(self.height) + 0.5), attrs),
                "x": ("x", axes.c + axes.a * (np.arange(self.width) + 0.5), attrs),
            }
        )
        if self.crs:
            holder.rio.write_crs(self.crs, inplace=True)
        if self.gcps:
            holder.rio.write_gcps(list(self.gcps), self.crs, inplace=True)
        else:
            holder.rio.write_transform(self.transform, inplace=True)
        if self.rpcs:
            holder["spatial_ref"].attrs["rpcs"] = json.dumps(self.rpcs.to_dict())
        return holder.coords


def _centres(coordinate: xr.DataArray) -> np.ndarray:
    return coordinate.values + coordinate.attrs.get(TO_CENTRE, 0)


def transformed(t: Affine, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return t.a * x + t.b * y + t.c, t.d * x + t.e * y + t.f


def grid_mapping(raster: xr.Dataset | xr.DataArray | xr.Coordinates) -> str | None:
    """The name of the variable that holds the CRS, as WKT or as CF's parameters."""
    variables = raster.coords.variables if isinstance(raster, xr.DataArray) else raster.variables
    scalars = {str(name): set(x.attrs) for name, x in variables.items() if not x.ndim}
    with_crs = [name for name, attrs in scalars.items() if attrs & _CRS_ATTRS]
    placing = [name for name, attrs in scalars.items() if attrs & _PLACING_ATTRS]
    return next(iter(with_crs or placing), None)


def from_middle(window: Window, side: int) -> Window:
    """A square that starts in the middle of a window, as far as it lies within."""
    middles = [(span.start + span.stop) // 2 for span in window]
    rows, cols = (slice(x, min(x + side, y.stop)) for x, y in zip(middles, window, strict=True))
    return rows, cols


def describe_extent(bounds: Bounds, crs: Any) -> str:
    west, south, east, north = bounds
    return f"x {west:.8g} to {east:.8g}, y {south:.8g} to {north:.8g} ({describe_crs(crs)})"


def describe_crs(crs: Any) -> str:
    if not crs:
        return "no CRS"
    crs = CRS.from_user_input(crs)
    authority = crs.to_authority()
    return ":".join(authority) if authority else crs.to_wkt().split('"')[1]


def _affine_fit(rpcs: RPC) -> Affine:
    """Fitted to the corners of the ground that the RPCs describe, so it holds for any crop."""
    x = rpcs.long_off + rpcs.long_scale * np.array([-1, -1, 1, 1])
    y = rpcs.lat_off + rpcs.lat_scale * np.array([-1, 1, -1, 1])
    with RPCTransformer(rpcs) as transformer:
        rows, cols = transformer.rowcol(x, y, op=float)
    return from_gcps(list(map(GroundControlPoint, rows, cols, x, y)))


def _resampled_rpcs(rpcs: RPC, to_old_pixels: Affine) -> RPC:
    """RPCs count from a pixel's centre, and transforms from its corner."""
    sample, line = ~to_old_pixels * (rpcs.samp_off + 0.5, rpcs.line_off + 0.5)
    moved = {
        "samp_off": sample - 0.5,
        "line_off": line - 0.5,
        "samp_scale": rpcs.samp_scale / to_old_pixels.a,
        "line_scale": rpcs.line_scale / to_old_pixels.e,
    }
    return RPC(**rpcs.to_dict() | moved)


def _parsed_transform(text: str | None) -> Affine:
    return Affine.from_gdal(*map(float, text.split())) if text else Affine.identity()


def _start_and_step(centres: np.ndarray, start: float, step: float) -> tuple[float, float]:
    """An axis from its pixel centres; the given one, to the last digit, where it fits them."""
    first, count = float(centres[0]), len(centres)
    if count > 1:
        last = count - 2 if count > 3 else count - 1  # coarsening may leave a short cell at the end
        measured = (float(centres[last]) - first) / last
        step = step if np.isclose(measured, step, rtol=1e-9, atol=0) else measured
        strays = np.abs(centres - (first + step * np.arange(count)))
        strays[last + 1 :] /= 2
        if (strays > abs(step) / 4 + 2 * np.abs(np.spacing(centres))).any():
            raise InputError(
                "the scene's coordinates are not evenly spaced, as happens when rows or columns "
                "are dropped; hide pixels with .where() or mask= instead"
            )
    fits = abs(first - step / 2 - start) < abs(step) * 1e-6
    return (start if fits else first - step / 2), step
