"""The Dataset of a test, from the results of its scenes and classes."""

import math
from collections.abc import Hashable, Mapping, Sequence

import numpy as np
import pandas as pd
import xarray as xr

from rsindep.dependence.evidence import Evidence, keyed_sets
from rsindep.dependence.of_scene import SceneTest
from rsindep.dependence.records import Tested, verdict_record
from rsindep.errors import InputError
from rsindep.methods.independence.discovery import adjusted_p_values
from rsindep.methods.independence.verdict import Verdict
from rsindep.notices import logger
from rsindep.phrases import list_names
from rsindep.results import with_facts

# The order in which a reader meets them.
_FIRST = (
    *("mutual_information", "mutual_information_low", "mutual_information_high"),
    *("dependent", "dependence_found", "p_value", "p_adjusted", "reason"),
    *("pearson_r", "beyond_correlation", "pixels"),
)


class PairLabels(pd.Index):
    """Labels such as "red,nir", which are also found as "nir,red"."""

    def get_loc(self, key: Hashable) -> int | slice | np.ndarray:
        return super().get_loc(self._as_held(key))

    def get_indexer(
        self, target: Sequence[Hashable], *more: object, **options: object
    ) -> np.ndarray:
        return super().get_indexer([self._as_held(key) for key in target], *more, **options)

    def _as_held(self, key: Hashable) -> Hashable:
        if not isinstance(key, str) or key in self:
            return key
        # A band's own name may hold a comma.
        turned = (f"{key[at + 1 :]},{key[:at]}" for at, mark in enumerate(key) if mark == ",")
        return next((label for label in turned if label in self), key)


def result_of(
    tests: Sequence[SceneTest],
    sizes: Mapping[str, int],
    classes: Sequence[str],
    alpha: float,
    direct: bool,
) -> xr.Dataset:
    """`tests` are in the row-major order of a cube's dimensions, which have these `sizes`."""
    strata = [0]
    if classes:
        strata = [at for at in range(len(classes)) if any(at in test.present for test in tests)]
        if not strata:
            raise InputError("no class has a valid pixel in the scene")
        if absent := [name for at, name in enumerate(classes) if at not in strata]:
            logger.warning("These classes have no valid pixel: %s.", list_names(absent))
    for at in strata:
        _add_verdicts(tests, at, alpha, direct)
    parts = [test.results[at] for test in tests for at in strata]
    result = _as_dataset(parts, {**sizes, **({"class": len(strata)} if classes else {})})
    if classes:
        result = result.assign_coords({"class": np.array(classes, object)[strata]})
        result["differs_from"] = _differing_classes(result)
    result.encoding["evidence"] = Evidence.of(parts)
    return with_facts(result, **keyed_sets(parts))


def _add_verdicts(tests: Sequence[SceneTest], stratum: int, alpha: float, direct: bool) -> None:
    """Put a stratum's verdicts in its records, with p adjusted over all its pairs and dates."""
    pairs = [pair for test in tests for pair in test.results[stratum].pairs]

    def retest(which: list[int], shifts: int) -> list[Verdict]:
        of_date, of_pair = np.divmod(which, len(pairs) // len(tests))
        finer = []
        for date in np.unique(of_date):
            tester_of = tests[date].tester
            assert tester_of is not None  # a verdict at points never asks for more shifts
            tester = tester_of(stratum)
            every = tester.question.pairs
            finer += tester.verdicts([every[at] for at in of_pair[of_date == date]], shifts)
        return finer

    adjusted = adjusted_p_values([pair.verdict for pair in pairs], alpha, retest)
    for pair, p_adjusted in zip(pairs, adjusted, strict=True):
        pair.record |= verdict_record(pair.verdict)
        pair.record["reason"] = pair.verdict.reason or ""
        pair.record["dependence_found"] = bool(pair.verdict.dependent)
        pair.record["p_adjusted"] = math.nan if p_adjusted is None else p_adjusted
        if direct:
            pair.record["direct"] = pair.record["p_adjusted"] <= alpha


def _as_dataset(parts: Sequence[Tested], sizes: Mapping[str, int]) -> xr.Dataset:
    """A variable for each key of the records."""
    first = parts[0].pairs
    keys = [*_FIRST, *(key for key in first[0].record if key not in _FIRST)]
    variables = {}
    for key in keys:
        values = np.array([[pair.record[key] for pair in part.pairs] for part in parts])
        values = values.astype(object) if values.dtype.kind == "U" else values  # as Zarr prefers
        dims = (*sizes, "pair", "scale")[: len(sizes) + values.ndim - 1]
        variables[key] = dims, values.reshape(*sizes.values(), *values.shape[1:])
    labels = pd.Index([",".join(pair.names) for pair in first], object, name="pair")
    labels.__class__ = PairLabels  # pandas makes plain indexes only
    band_a, band_b = np.array([pair.names for pair in first], object).T
    coords = {"pair": labels, "band_a": ("pair", band_a), "band_b": ("pair", band_b)}
    return xr.Dataset(variables, coords)


def _differing_classes(result: xr.Dataset) -> xr.DataArray:
    """For each class and pair, the classes whose interval of information lies clear of its own."""
    low, high = (
        result[f"mutual_information_{end}"].transpose(..., "class") for end in ("low", "high")
    )
    below = high.values[..., :, None] < low.values[..., None, :]
    apart, names = below | np.swapaxes(below, -1, -2), result["class"].values
    listed = [", ".join(names[row]) for row in apart.reshape(-1, len(names))]
    return low.copy(data=np.array(listed, object).reshape(low.shape)).transpose(
        *result["pixels"].dims
    )
