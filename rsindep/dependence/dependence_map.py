"""Where in a scene two bands depend on each other: each pixel's log density ratio."""

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np
import xarray as xr

from rsindep.dependence.independence import check_bandwidth
from rsindep.dependence.pair_counts import Census, CodedBlock
from rsindep.engine.block import as_image
from rsindep.errors import InputError
from rsindep.geo.chunks import map_chunks
from rsindep.methods.density.levels import add_cell_values
from rsindep.methods.independence.lattice import lattice_ratio
from rsindep.results import carries_notices, with_facts
from rsindep.scene.band_names import find_band
from rsindep.scene.options import SceneOptions, with_chosen_bands
from rsindep.scene.parsing import SceneSource, Slices, parse_all_bands
from rsindep.scene.sources import shared
from rsindep.scene.to_xarray import on_grid_of

BandName = str | int


@carries_notices
def dependence_map(
    scene: SceneSource,
    *pairs: BandName | Sequence[BandName],
    bandwidth: float | None = None,
    seed: int = 0,
    **options: Unpack[SceneOptions],
) -> xr.DataArray:
    """The log of the joint density over the marginals' product, at each pixel.

    Give two bands, `dependence_map(scene, "red", "nir")`, or several pairs to sum their maps:
    `dependence_map(scene, ("red_a", "red_b"), ("nir_a", "nir_b"))`. Above 0, the pixel is decided
    "dependent"; for one pair, their share is the test's `rho1`. Low values mark unusual
    combinations. The densities are estimated now, and the map is lazy.
    """
    check_bandwidth(bandwidth)
    whole = parse_all_bands(scene, options)
    if pairs and options.get("bands") is not None:
        raise InputError("give the bands of a dependence map either as pairs or with `bands`")
    if not pairs:
        pairs = with_chosen_bands(whole, options).names
    named = _named_pairs(whole.all_names, pairs)
    used = list(dict.fromkeys(name for pair in named for name in pair))
    coarsest = whole.select(used).at_coarsest_resolution().in_working_chunks()
    numbered = [(used.index(a), used.index(b)) for a, b in named]

    # Detail within a comb's teeth is no dependence to report, but does help to tell anomalies.
    census = Census(coarsest, numbered, seed, keeps_codes=True, whole_teeth=len(named) == 1)
    for name, constant in zip(used, census.summaries[0].moments.constant(), strict=True):
        if constant:
            raise InputError(f"{name} is constant, so it has no dependence to map")
    fits = [lattice_ratio(table, bandwidth) for _, tables in census.batches() for table in tables]
    lookup = numbered, [cells for _, cells in fits]
    values = map_chunks(_look_up, census.coded.array, shared(lookup), dtype=np.float32)
    attrs: dict[str, Any] = {
        "kind": "dependence",
        "pairs": named,
        "pixels": census.summaries[0].moments.count,
    }
    if len(fits) == 1:
        attrs |= {"rho1": fits[0][0].rho1, "mutual_information": fits[0][0].mutual_information}
    return with_facts(
        on_grid_of(scene, Slices({}, [coarsest]), [values]).rename("log_ratio"), **attrs
    )


def _named_pairs(names: list[str], pairs: Sequence[Any]) -> list[tuple[str, str]]:
    if all(np.isscalar(band) for band in pairs):
        pairs = [pairs]
    elif len(pairs) == 1 and not any(np.isscalar(pair) for pair in pairs[0]):
        pairs = pairs[0]
    named = []
    for pair in pairs:
        if np.isscalar(pair) or len(pair) != 2:
            raise InputError("a dependence map needs two bands, or several pairs of bands")
        a, b = (find_band(names, band) for band in pair)
        if a == b:
            raise InputError(f"a dependence map needs two different bands, not {a} twice")
        named.append((a, b))
    return named


def _look_up(
    block: CodedBlock, lookup: tuple[list[tuple[int, int]], list[np.ndarray]]
) -> np.ndarray:
    total = np.zeros(block.tally["valid"], np.float32)
    for codes in block.codes.values():
        for (a, b), cells in zip(*lookup, strict=True):
            add_cell_values(codes[a], codes[b], np.ascontiguousarray(cells), total)
    return as_image(total[None], block.valid, np.nan)[0]
