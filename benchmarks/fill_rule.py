"""The rule for undeclared fill, on real rasters with and without it. Prints docs/fill.md's table.

    python -m benchmarks.fill_rule [--development] [--verbose]

Every raster under ../shared/data is tried. Those in HELD_OUT played no part in setting the
rule's thresholds.
"""

import sys
import time
import warnings
from collections import Counter, defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import rasterio
from rasterio.enums import ColorInterp
from scipy import ndimage

import rsindep
from rsindep.methods.fill import find_fill, sample_windows
from tests.rasters import write

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
HELD_OUT = ("change/", "mato_grosso/", "rstoolbox", "slovenia/", "LE07", "node-gdal", "georust")
OUTCOMES = ("right", "refused", "fill kept", "real dropped")


def rasters():
    """Name, stored values and declared invalid pixels of each raster that is not constant."""
    for path in sorted(DATA.rglob("*")):
        if path.suffix.lower() not in (".tif", ".jp2", ".nc", ".vrt", ".gtif", ".img"):
            continue
        with rasterio.open(path) as file:
            sources = file.subdatasets or [path]
        for source in sources:
            with rasterio.open(source) as file:
                bands = [n for n in file.indexes if file.colorinterp[n - 1] != ColorInterp.alpha]
                if "complex" in file.dtypes[0] or min(file.shape) < 8:
                    continue
                values, invalid = file.read(bands), file.read_masks(bands) == 0
            invalid |= ~np.isfinite(values)
            name = str(source).replace(f"{DATA}/", "")
            if np.unique(values[~invalid]).size > 1:
                yield name, values, invalid


def outcome(values, known, fill, between=False):
    """`known` is what the rule is told is invalid, and `fill` what it should find."""
    windows = [(slice(None), *x) for x in sample_windows(values.shape[1:], len(values))]
    if between:  # as if the scene were too large to read whole
        rows = values.shape[1] // 3
        windows = [np.s_[:, :rows], np.s_[:, -rows:]]
    is_whole = len(windows) == 1
    found = find_fill([values[x] for x in windows], [known[x] for x in windows], (), is_whole)
    dropped = np.zeros(values.shape, bool)
    for kind in found.certain + found.presumed:
        dropped[kind.bands if len(kind.bands) == 1 else slice(None)] |= kind.pixels(values)
    # A pixel counts only if all its bands do.
    truth, result = (known | fill).any(axis=0), (known | dropped).any(axis=0)
    # A real pixel that holds the fill's own value is lost to a declared nodata value too.
    alike = np.zeros(truth.shape, bool)
    for band, mask in zip(values, fill, strict=True):
        if mask.any():
            alike |= band == band[mask][mask.sum() // 2]
    if (result & ~truth & ~alike).any():
        return "real dropped", found
    if found.doubtful:
        return "refused", found
    # Nodata declared for single bands also hits a few real pixels, such as the darkest of a photo.
    kept = np.count_nonzero(truth & ~result) > 0.01 * truth.size
    return "fill kept" if kept else "right", found


def trials(name, values, invalid, rng):
    """Kind of trial, values, known invalid pixels and true fill."""
    nothing = np.zeros_like(invalid)
    yield "as it is", values, invalid, nothing
    distinct = min(np.unique(band[~mask]).size for band, mask in zip(values, invalid, strict=True))
    is_flags = any(word in name for word in ("Fmask", "_QA_", "CLOUD_QA"))
    is_measured = distinct > 32 and not is_flags and min(values.shape[1:]) >= 40
    if (invalid & np.isfinite(values)).any():
        kind = "its nodata or mask removed" + ("" if is_measured else ", few values or tiny")
        yield kind, values, nothing, invalid
    if not is_measured:
        return
    values, invalid, nothing = (x[:8, :700, :700] for x in (values, invalid, nothing))
    if invalid.any(axis=0).mean() > 0.5:
        return
    rows, cols = np.indices(values.shape[1:]) / np.reshape(values.shape[1:], (2, 1, 1))
    margin = (cols + 0.2 * rows < 0.25) | (cols + 0.2 * rows > 0.95) | (rows - 0.2 * cols > 0.85)
    field = ndimage.gaussian_filter(rng.normal(size=rows.shape), min(rows.shape) / 30)
    clouds = field > np.quantile(field, 0.85)
    several = "several bands" if len(values) > 1 else "one band"

    def burnt(where, value, bands=slice(None), dtype=values.dtype):
        fill, changed = nothing.copy(), values.astype(dtype)
        fill[bands] = where
        changed[fill] = value
        return changed, invalid & ~fill, fill

    if ((values == 0) & ~invalid).mean() > 0.2:
        yield "black margin around data that is often 0", *burnt(margin, 0)
    else:
        yield f"black margin, {several}", *burnt(margin, 0)
        yield f"clouds burnt to 0, {several}", *burnt(clouds, 0)
        if len(values) > 1:
            yield "black margin in one band of several", *burnt(margin, 0, -1)
    if values.dtype.kind == "u":
        yield "white margin (255 or 65535)", *burnt(margin, np.iinfo(values.dtype).max)
    yield "-9999 in patches of one band", *burnt(clouds, -9999, 0, "float32")
    yield "-9999 in scattered pixels", *burnt(rng.random(rows.shape) < 0.01, -9999, 0, "float32")
    middle = np.abs(rows - 0.5) < 0.1
    yield "as it is, its middle third unseen", values, invalid, nothing, True
    yield "-9999 in the unseen third", *burnt(middle, -9999, 0, "float32"), True
    if len(values) > 1 and ((values == 0) & ~invalid).mean() <= 0.2:
        yield "black stripe in the unseen third, several bands", *burnt(middle, 0), True
        lines = np.indices(rows.shape)[0] % 20 == 10
        yield "black lines of one pixel, several bands", *burnt(lines, 0)
    counted = np.where(invalid, np.nan, values.astype("float32"))
    low, high = np.nanquantile(counted, [0.25, 0.9], axis=(1, 2), keepdims=True).astype("float32")
    yield "lowest quarter clipped to 0", np.maximum(counted - low, 0), invalid, nothing
    yield "highest tenth saturated", np.minimum(counted, high), invalid, nothing


def rain_trials(rng):
    for dry in (0.2, 0.5, 0.7, 0.9):
        for smoothing in (1, 3, 8):
            for _ in range(3):
                fields = ndimage.gaussian_filter(
                    rng.normal(size=(2, 128, 128)), (0, *[smoothing] * 2)
                )
                excess = (fields - np.quantile(fields, dry)) / fields.std()
                yield "simulated rain, fading out", np.maximum(excess, 0) ** 1.5
                yield (
                    "simulated rain, with sharp edges",
                    (excess > 0) * rng.gamma(1, 3, fields.shape),
                )


def rain_false_alarms(rounds=4):
    """The whole way, from a file without nodata to the verdict."""
    verdicts, rng = Counter(), np.random.default_rng(2)
    for _ in range(rounds):
        for _, rain in rain_trials(rng):
            with TemporaryDirectory() as folder:
                path = write(Path(folder) / "rain.tif", rain.astype("float32"))
                try:
                    verdicts[rsindep.independence_test(path).dependent.item()] += 1
                except rsindep.InputError:
                    verdicts["refused"] += 1
    print("Unrelated rain fields, by whether they were called dependent:", dict(verdicts))


def main():
    warnings.simplefilter("ignore")
    counts = defaultdict(Counter)

    def record(name, part, kind, *trial):
        result, found = outcome(*trial)
        counts[kind, part][result] += 1
        if result != "right" and "--verbose" in sys.argv:
            fills = [(len(x.bands), x.values[0]) for x in found.certain + found.doubtful]
            print(f"{result}: {kind}: {name[-60:]} {trial[0].shape} {fills[:3]}")

    for name, values, invalid in rasters():
        is_held_out = any(word in name for word in HELD_OUT)
        if not (is_held_out and "--development" in sys.argv):
            for trial in trials(name, values, invalid, np.random.default_rng(0)):
                record(name, int(is_held_out), *trial)
    for part in range(1 if "--development" in sys.argv else 2):
        for kind, rain in rain_trials(np.random.default_rng(part)):
            record("", part, kind, rain, *np.zeros((2, *rain.shape), bool))

    print(f"| raster | cases | {' | '.join(OUTCOMES)} |\n|---{'|--:' * 5}|")
    for kind in dict.fromkeys(kind for kind, _ in list(counts)):
        parts = counts[kind, 0], counts[kind, 1]
        cells = [[x.total() for x in parts], *([x[key] for x in parts] for key in OUTCOMES)]
        print(f"| {kind} | " + " | ".join(f"{a} + {b}" for a, b in cells) + " |")

    scene = np.random.default_rng(0).normal(3000, 300, (25, 6, 236, 236)).astype("uint16")
    for title in ("without fill", "with a margin"):
        start = time.process_time()
        find_fill(scene, np.zeros(scene.shape, bool))
        print(f"25 windows of 6 bands {title}: {1000 * (time.process_time() - start):.0f} ms")
        scene[::5, :, :, :100] = 0


if __name__ == "__main__":
    main()
    rain_false_alarms()
