"""Small scenes whose dependence is known, for measuring false alarms and power.

A scene is a (bands, H, W) float array with NaN where a pixel is missing. Each maker takes a
random generator.
"""

import warnings
from functools import cache
from pathlib import Path

import numpy as np
import rasterio
from scipy import ndimage

from rsindep.methods.independence.equal_area import equal_area_rows
from rsindep.methods.independence.pairs import PairSample

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
SIZE = 64

# Ten different places, with the numbers of their image bands.
PLACES = {
    "redistributable/raleigh/nc_stack_uint8.tif": range(1, 7),
    "redistributable/indian_pines/indian_pines_8band.tif": range(1, 9),
    "reference/leipzig_sentinel2/leipzig_raster.tif": range(1, 8),
    "reference/opengeo_landsat7/LE70220491999322EDC01_stack.gtif": range(1, 7),
    "reference/rstoolbox_landsat5/LT52240631988227CUB02_B4.TIF": [1],
    "awkward/georust-gdal/m_3607824_se_17_1_20160620_sub.tif": range(1, 4),
    "awkward/rasterio/RGB.byte.tif": range(1, 4),
    "awkward/rasterio/cogeo.tif": range(1, 4),
    "awkward/rio-tiler/cog_rgb_mask.tif": range(1, 4),
    "awkward/rio-tiler/cog_tags.tif": [1],
}

LARGEST = "awkward/rasterio/cogeo.tif"
ELEVATION = "reference/zion/srtm.tif"


def null_sample(scene):
    valid = np.isfinite(scene).all(axis=0)
    return PairSample(scene[:, valid], valid)


@cache
def _read(place):
    with warnings.catch_warnings(action="ignore"), rasterio.open(DATA / place) as file:
        bands = file.read(list(PLACES.get(place, [1])))
        return np.where(bands == file.nodata, np.nan, bands)


def _window(rng, image, size):
    row, column = (rng.integers(length - size + 1) for length in image.shape)
    return image[row : row + size, column : column + size]


@cache
def _places_with_room(size):
    """Those with a fair share of complete windows."""

    def has_room(image):
        gaps = ndimage.maximum_filter(np.isnan(image), size, mode="constant", cval=1)
        return np.count_nonzero(~gaps) > 0.01 * np.prod(
            np.maximum(np.subtract(image.shape, size), 0)
        )

    return [place for place in PLACES if size <= 128 or all(map(has_room, _read(place)))]


def real_crops(rng, size=SIZE, bands=2):
    """Complete crops, each of a random band of a different place.

    Where too few places are large enough, the largest also gives crops that are turned over.
    """
    places, crops = _places_with_room(size), []
    chosen = list(rng.choice(places, min(bands, len(places)), replace=False))
    for at, place in enumerate(chosen + [LARGEST] * (bands - len(chosen))):
        crop = np.array(np.nan)
        while not crop.std() > 0:
            crop = _window(rng, rng.choice(_read(place)), size)
        crops.append(crop if at < len(chosen) else crop.T)
    return np.array(crops, float)


def standard(scene):
    return (scene - scene.mean(axis=(1, 2), keepdims=True)) / scene.std(axis=(1, 2), keepdims=True)


def noise(rng, bands=2, size=SIZE):
    return rng.normal(size=(bands, size, size))


def fields(rng, sigma=2.0, bands=2, size=SIZE):
    return standard(gaussian_fields(rng, sigma, bands, size))


def gaussian_fields(rng, sigma, bands=2, size=SIZE):
    """Independent fields of variance 1, cut from larger ones so that they do not wrap around."""
    spectrum = np.fft.rfft2(noise(rng, bands, 2 * size))
    spectrum = ndimage.fourier_gaussian(spectrum, (0, sigma, sigma), n=2 * size)
    whole = np.fft.irfft2(spectrum)
    return whole[:, :size, :size] / whole.std()


def diagonal_texture(rng, bands=2):
    streaks = ndimage.convolve(noise(rng, bands, SIZE + 24), np.eye(24)[None])
    return streaks[:, 12:-12, 12:-12]


def stripes(rng, bands=2, slope=0.0, detectors=16):
    """Each band has its own offset for each detector, and the detectors take rows in turn."""
    rows, columns = np.indices((SIZE, SIZE))
    detector = (rows + slope * columns).astype(int) % detectors
    return rng.normal(size=(bands, detectors))[:, detector] + 0.5 * noise(rng, bands)


def ramps(rng, bands=2, noisiness=0.3):
    """Gradients in the same direction or not, as haze and lighting give."""
    slopes = rng.normal(size=(bands, 2))
    planes = np.tensordot(slopes, np.indices((SIZE, SIZE)), 1)
    return standard(planes) + noisiness * noise(rng, bands)


def upsampled(rng, factor, bands=2, sigma=0.0, angle=0.0):
    """Both bands resampled by nearest neighbour from one coarser grid, which may be rotated."""
    rows, columns = np.indices((SIZE, SIZE)) / factor
    turned = (rows + 1j * columns) * np.exp(1j * angle) + 1e-9 * (1 + 1j)
    coarse = fields(rng, sigma, bands)
    return coarse[:, np.floor(turned.real).astype(int), np.floor(turned.imag).astype(int)]


def sines(rng, period=11.0):
    phases = rng.uniform(0, 2 * np.pi, (2, 1, 1))
    return np.sin(2 * np.pi * np.arange(SIZE) / period + phases) + 0.5 * noise(rng)


def mostly_zero(rng):
    return np.maximum(fields(rng) - 1.3, 0)


def in_patches(rng, scene, cover=0.3, sigma=4.0):
    """Keep irregular patches, as one class of a land-cover map does."""
    field = fields(rng, sigma, 1, scene.shape[1])[0]
    return np.where(field < np.quantile(field, cover), scene, np.nan)


def in_polygons(rng, scene, count=6, side=10):
    """Keep a few scattered squares, as training polygons do."""
    kept = np.zeros(scene.shape[1:], bool)
    for _ in range(count):
        _window(rng, kept, side)[:] = True
    return np.where(kept, scene, np.nan)


def two_covers(rng, size=128, sigma=5.0):
    """A scene whose bands are unrelated within each of two covers, and the mask of one cover."""
    cover = fields(rng, sigma, 1, size)[0] > 0
    return fields(rng, 1.0, 2, size) + 3 * cover, cover


def one_cover(rng):
    scene, cover = two_covers(rng)
    return np.where(cover, scene, np.nan)


def two_blocks(rng, size=SIZE, sigma=0.0, quadrants=False):
    """Two covers as halves or quadrants, 3 to 10 deviations apart, and unrelated bands in each."""
    lower, right = np.indices((size, size)) >= size // 2
    cover = lower ^ right if quadrants else right
    return fields(rng, sigma, 2, size) + rng.uniform(3, 10) * cover


def parallel_edges(rng):
    """Each band steps up at a column of its own."""
    columns = rng.choice(np.arange(SIZE // 4, 3 * SIZE // 4), (2, 1, 1), replace=False)
    return noise(rng) + 5 * (np.arange(SIZE) >= columns)


def shared_field(rng, sigma=16.0, noisiness=1.0):
    return fields(rng, sigma, 1) + noisiness * noise(rng)


def mixed(scene, r=0.3):
    a, b, *others = standard(scene)
    return np.array([a, r * a + np.sqrt(1 - r * r) * b, *others])


def circle(rng):
    angle = np.arctan2(*fields(rng))
    return np.array([np.cos(angle), np.sin(angle)]) + 0.2 * noise(rng)


def variance_only(rng):
    a, b = fields(rng)
    return np.array([a, a * b])


def sine_of_eight_periods(rng):
    a, b = fields(rng)
    uniform = a.argsort(axis=None).argsort().reshape(a.shape) / a.size
    return np.array([a, np.sin(16 * np.pi * uniform) + 0.7 * b])


def shared_edges_only(rng):
    """Two bands of an XOR triple: their values are independent, but one jumps at the other's 0."""
    a, b, c = ndimage.gaussian_filter(noise(rng, 3), (0, 2, 2))  # `fields` would balance b's signs
    return np.array([a, np.abs(c) * np.sign(a * b)])


def with_xor(scene):
    """Make the side of its median that band 3 lies on the product of the sides of bands 1 and 2."""
    a, b, c = scene[:3] - np.nanmedian(scene[:3], axis=(1, 2), keepdims=True)
    return np.array([a, b, np.where((a > 0) == (b > 0), 1, -1) * (np.abs(c) + 0.01), *scene[3:]])


def elevation_crops(rng, size=SIZE):
    """Crops of one elevation model that lie in different quarters of it."""
    (image,) = _read(ELEVATION)
    quarters = [part for half in np.array_split(image, 2) for part in np.array_split(half, 2, 1)]
    return np.array([_window(rng, quarters[at], size) for at in rng.permutation(4)[:2]], float)


def detail_under_trends(rng, size=128):
    """The same fine detail in both bands, beneath regional trends that are unrelated."""
    return 10 * fields(rng, 24, size=size) + fields(rng, 1, 1, size) + 0.1 * noise(rng, 2, size)


def reprojected_slopes(rng, size=160, sigma=None):
    """Slopes of unrelated terrain, after nearest neighbour has made its oblong cells square."""
    side = int(1.4 * size)
    terrain = fields(rng, sigma, size=side) if sigma else elevation_crops(rng, side)
    rows, columns = np.indices((size + 2, size + 2)) - size / 2
    stretch, angle = rng.uniform(1.05, 1.25), rng.uniform(-0.05, 0.05)
    source = (rows / stretch + 1j * columns * stretch) * np.exp(1j * angle) + side / 2 * (1 + 1j)
    warped = terrain[:, source.real.astype(int), source.imag.astype(int)]
    return np.hypot(*np.gradient(warped, axis=(1, 2)))[:, 1:-1, 1:-1]


GLOBE_LATITUDES = np.radians(np.arange(-88.5, 90, 3))


def on_the_globe(rng, waves=200, frequency=8, equal_area=True):
    """Unrelated fields that are alike all over the sphere, on the rows that the test keeps."""
    latitude, longitude = np.meshgrid(
        GLOBE_LATITUDES, np.radians(np.arange(0, 360, 3)), indexing="ij"
    )
    around = np.cos(latitude) * np.exp(1j * longitude)
    places = np.stack([around.real, around.imag, np.sin(latitude)], axis=-1).astype(np.float32)
    directions = rng.normal(0, frequency, (3, 2 * waves)).astype(np.float32)
    phases = rng.uniform(0, 2 * np.pi, 2 * waves).astype(np.float32)
    sines = np.sin(places @ directions + phases).reshape(*latitude.shape, 2, waves)
    kept = equal_area_rows(np.cos(GLOBE_LATITUDES)) if equal_area else slice(None)
    return np.moveaxis(sines.sum(axis=-1), -1, 0)[:, kept].astype(float)
