"""The independence test on a scene or a table."""

import json
import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, Literal, Unpack

import dask.array as da
import numpy as np
import xarray as xr

from rsindep.dependence.pair_counts import SAMPLE_PIXELS, Census, Job
from rsindep.dependence.pair_tests import (
    CIRCULAR,
    NO_RATIO,
    Judge,
    Record,
    band_sets,
    ratio_record,
    verdict_record,
)
from rsindep.engine.execute import run_tasks, step_of
from rsindep.errors import InputError
from rsindep.limits import refuse_above
from rsindep.methods.independence.joint import MAX_JOINT_BANDS
from rsindep.methods.independence.lattice import beyond_correlation, lattice_ratio
from rsindep.methods.independence.null_sample import NullSample
from rsindep.methods.independence.ratio import Ratio
from rsindep.methods.independence.verdict import CONSTANT_BAND, Verdict
from rsindep.phrases import list_names
from rsindep.results import carries_notices
from rsindep.scene.attributes import MADE_FROM_TAG
from rsindep.scene.evaluation import Recipe, physical
from rsindep.scene.from_table import is_table, parse_table
from rsindep.scene.options import SceneOptions
from rsindep.scene.parsing import parse_scene
from rsindep.scene.scene import Scene

logger = logging.getLogger("rsindep")

_JOINT_SAMPLE = 8000
_EVIDENCE_PIXELS = 20_000
_SMALLEST_ALPHA = 0.001


@dataclass(frozen=True, repr=False, eq=False)
class Evidence:
    """What pictures of a result need: (bands, n) physical values, and each pair's null."""

    sample: np.ndarray
    verdicts: list[Verdict]

    def __repr__(self) -> str:
        return f"<{self.sample.shape[1]:,} sampled pixels and the null distributions>"

    def __deepcopy__(self, memo: Any) -> "Evidence":
        return self  # xarray copies attributes at every step


@dataclass(frozen=True)
class _Settings:
    estimator: str
    bandwidth: float | None
    alpha: float
    joint: bool
    seed: int
    spatial: bool
    made_from: frozenset[str]


@carries_notices
def independence_test(
    data: Any,
    *,
    estimator: Literal["lattice", "exact"] = "lattice",
    bandwidth: float | None = None,
    alpha: float = 0.05,
    joint: bool = False,
    by: Any = None,
    field: str | None = None,
    labels_crs: Any = None,
    labels_encoding: str | None = None,
    seed: int = 0,
    **options: Unpack[SceneOptions],
) -> xr.Dataset:
    """Test each pair of bands for dependence, and measure it.

    `data` is a scene, or an (n, k) array or DataFrame whose rows are independent samples.
    `bandwidth` is the kernel's half-width in standard deviations; by default it is cross-validated.
    `joint` also tests all the bands at once. `by` is a class map or polygons (with `field` and
    `labels_crs`), to test within each class.

    The result has a dimension `pair`, and with `by` also `class`. Its attributes hold `pixels`,
    `groups`, `unrelated_sets` and `joint`; with `by`, each class has its own under `classes`.

    >>> x, noise = np.random.default_rng(0).normal(size=(2, 5000))
    >>> result = independence_test(np.column_scene([x, x**2 + noise]))
    >>> bool(result.dependent[0]), abs(float(result.pearson_r[0])) < 0.1
    (True, True)
    """
    _check(estimator, bandwidth, alpha, seed)
    spatial = not is_table(data)
    scene = parse_scene(data, options) if spatial else parse_table(data, options)
    scene = scene.at_coarsest_resolution().in_working_chunks()
    names = list(scene.names)
    if len(names) < 2:
        raise InputError(f"{scene.title} has one band in use, and a test needs at least two")
    if joint:
        refuse_above(MAX_JOINT_BANDS, len(names), "bands in the joint test")
    if by is not None and not spatial:
        raise InputError("`by` needs a scene; group the rows of a table yourself")
    classes, strata, made_from = _classes(scene, by, field, labels_crs, labels_encoding)
    settings = _Settings(estimator, bandwidth, alpha, joint, seed, spatial, made_from)

    pairs = list(combinations(range(len(names)), 2))
    census = Census(scene, pairs, seed, strata, needs_sample=estimator == "exact" or not spatial)
    ratios = _lattice_ratios(census, bandwidth)
    results = {}
    for at in census.plans:
        where = f" in {classes[at]}" if classes else ""
        results[at] = _test_stratum(scene, names, census, at, ratios, settings, where)

    attrs = {"kind": "test", "title": scene.title, "bands": names, "alpha": alpha}
    attrs |= {"estimator": estimator, "seed": seed, "files": "\n".join(scene.files)}
    if not classes:
        records, about = results[0]
        return _dataset(names, pairs, records).assign_attrs(attrs | about)
    if absent := [name for at, name in enumerate(classes) if at not in results]:
        logger.warning("These classes have no valid pixel: %s.", list_names(absent))
    parts = [_dataset(names, pairs, records) for records, _ in results.values()]
    of_classes = {classes[at]: about for at, (_, about) in results.items()}
    attrs |= {"pixels": sum(x["pixels"] for x in of_classes.values()), "classes": of_classes}
    return xr.concat(parts, "class").assign_coords({"class": list(of_classes)}).assign_attrs(attrs)


def check_bandwidth(bandwidth: float | None) -> None:
    if bandwidth is not None and not 0 < bandwidth < math.inf:
        raise InputError(f"the bandwidth must be a positive number, not {bandwidth}")


def _check(estimator: str, bandwidth: float | None, alpha: float, seed: int) -> None:
    check_bandwidth(bandwidth)
    if estimator not in ("lattice", "exact"):
        raise InputError(f"the estimator is 'lattice' or 'exact', not {estimator!r}")
    if not _SMALLEST_ALPHA <= alpha <= 0.5:
        raise InputError(f"alpha must lie between {_SMALLEST_ALPHA} and 0.5, not {alpha}")
    if seed < 0:
        raise InputError(f"the seed must not be negative, and is {seed}")


def _classes(
    scene: Scene, by: Any, field: str | None, crs: Any, encoding: str | None
) -> tuple[Sequence[str], tuple[da.Array, int] | None, frozenset[str]]:
    """The class names, each pixel's class, and the bands that the classes were made from."""
    if by is None:
        return (), None, frozenset()
    from rsindep.labels.class_layer import class_layer
    from rsindep.labels.kinds import RasterLabels
    from rsindep.labels.reading import read_labels

    labels = read_labels(by, scene.grid, field=field, crs=crs, encoding=encoding)
    assert labels.legend is not None
    made_from = []
    if isinstance(labels, RasterLabels):
        tags = labels.raster.bands[labels.fields[0]].tags
        made_from = json.loads(tags.get(MADE_FROM_TAG, "[]"))
    strata = class_layer(labels, scene), len(labels.legend)
    return labels.legend.names, strata, frozenset(made_from)


def _lattice_ratios(census: Census, bandwidth: float | None) -> dict[Job, tuple[Ratio, float]]:
    """Each job's ratio, and the share of it that a correlation would miss."""
    ratios: dict[Job, tuple[Ratio, float]] = {}
    batches = census.batches()
    for done in range(len(census.jobs)):
        with step_of("Estimating densities", done, len(census.jobs)):
            jobs, tables = next(batches)
            parts = [part for part in np.array_split(tables, 16) if len(part)]
            # Many batches of tables would take longer to send to a cluster than to finish here.
            finished = run_tasks(_finish_tables, bandwidth, parts, local=len(census.jobs) > 1)
        ratios |= dict(zip(jobs, (x for part in finished for x in part), strict=True))
    return ratios


def _finish_tables(bandwidth: float | None, tables: np.ndarray) -> list[tuple[Ratio, float]]:
    finished = []
    for table in tables:
        varies = min(np.count_nonzero(table.any(axis)) for axis in (0, 1)) > 1
        ratio = lattice_ratio(table, bandwidth)[0] if varies else NO_RATIO
        finished.append((ratio, beyond_correlation(table, ratio.mutual_information)))
    return finished


def _test_stratum(
    scene: Scene,
    names: list[str],
    census: Census,
    at: int,
    ratios: dict[Job, tuple[Ratio, float]],
    settings: _Settings,
    where: str,
) -> tuple[list[Record], Record]:
    """A record for each pair, and what holds for the stratum as a whole."""
    summary, sample, alpha = census.summaries[at], census.samples[at], settings.alpha
    pixels, constant = summary.moments.count, np.flatnonzero(summary.moments.constant()).tolist()
    if constant:
        listed = list_names([names[band] for band in constant])
        logger.warning("Constant%s, so without a verdict: %s.", where, listed)
    values, valid = census.thinned(at) if settings.spatial else (sample, None)
    refusals = {
        b: CIRCULAR for b, own in enumerate(map(scene.known_as, names)) if own & settings.made_from
    }
    refusals |= dict.fromkeys(constant, CONSTANT_BAND)
    judge = Judge(NullSample(values, valid, settings.seed), alpha, refusals)
    pairs = list(combinations(range(len(names)), 2))
    verdicts = judge.verdicts(pairs)

    shuffled = sample[:, np.random.default_rng(settings.seed).permutation(sample.shape[1])]
    if settings.estimator == "exact":
        own, used = _exact_ratios(shuffled, pairs, settings.bandwidth, SAMPLE_PIXELS)
        if used < pixels:
            logger.warning(
                "The exact estimator uses a seeded sample of %s of the %s pixels%s.",
                *(f"{used:,}", f"{pixels:,}", where),
            )
    else:
        own, used = [ratios[at, a, b][0] for a, b in pairs], pixels
    signs = np.sign(Recipe.of(scene).rescalings[:, 0])
    correlation = summary.moments.correlation() * np.outer(signs, signs)
    records = [
        ratio_record(ratio, used, alpha)
        | {"pearson_r": correlation[a, b], "beyond_correlation": ratios[at, a, b][1]}
        | verdict_record(verdict)
        | {"p_adjusted": math.nan if adjusted is None else adjusted}
        for (a, b), ratio, verdict, adjusted in zip(
            pairs, own, verdicts, judge.adjusted(pairs, verdicts), strict=True
        )
    ]
    about = {"pixels": pixels, "pixels_used": used, **band_sets(names, pairs, records, judge)}
    if settings.joint:
        varying = [band for band in range(len(names)) if band not in constant]
        bands = varying if len(varying) > 1 else list(range(len(names)))
        [ratio], used = _exact_ratios(shuffled, [bands], settings.bandwidth, _JOINT_SAMPLE)
        about["joint"] = (
            {"bands": [names[band] for band in bands], "pixels_used": used}
            | ratio_record(ratio, used, alpha)
            | {"pearson_r": None}
            | verdict_record(judge.verdicts([bands])[0])
        )
    about["evidence"] = Evidence(
        physical(shuffled[:, :_EVIDENCE_PIXELS], Recipe.of(scene).rescalings), verdicts
    )
    return records, about


def _exact_ratios(
    shuffled: np.ndarray, sets: Sequence[Sequence[int]], bandwidth: float | None, most: int
) -> tuple[list[Ratio], int]:
    """The exact estimator on each set of bands, and the number of pixels that it used."""
    from rsindep.methods.independence.exact import MAX_EXACT_PIXELS, exact_ratio

    sample = shuffled[:, : min(most, MAX_EXACT_PIXELS)].astype(np.float64)
    ratios = []
    for done, bands in enumerate(sets):
        values = sample[list(bands)].T
        with step_of("Summing over pixel pairs", done, len(sets)):
            varies = np.ptp(values, axis=0).all()
            ratios.append(exact_ratio(values, bandwidth, run_tasks) if varies else NO_RATIO)
    return ratios, sample.shape[1]


def _dataset(names: list[str], pairs: list[tuple[int, int]], records: list[Record]) -> xr.Dataset:
    first, second = ([names[pair[side]] for pair in pairs] for side in (0, 1))
    columns = {key: [record[key] for record in records] for key in records[0]}
    columns["reason"] = [reason or "" for reason in columns["reason"]]
    return xr.Dataset(
        {key: ("pair", np.array(column)) for key, column in columns.items()},
        coords={
            "pair": [f"{a},{b}" for a, b in zip(first, second, strict=True)],
            "band_a": ("pair", first),
            "band_b": ("pair", second),
        },
    )
