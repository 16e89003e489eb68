"""xarray keeps attributes through arithmetic and joins, where they stop being true.

So a scale, a nodata value or a legend is trusted only on evidence that the values are as they were.
"""

from dataclasses import replace

import numpy as np

from rsindep.errors import InputError
from rsindep.geo.grid import Grid
from rsindep.notices import logger
from rsindep.numerics.rescaling import Rescaling
from rsindep.scene.band import Band
from rsindep.scene.comparison import Comparison, compare
from rsindep.scene.coordinates import on_y_and_x
from rsindep.scene.part import Part
from rsindep.scene.provenance import TracedLegend, only_moved
from rsindep.scene.scene import Scene
from rsindep.scene.xarray_bands import VariableBands

_DROP_THEM = "use .drop_attrs(deep=False) to take the numbers as they are"


def with_trusted_attributes(variable: VariableBands, trusts_nodata: bool) -> Scene:
    """The variable's bands, or a refusal. A legend that may be stale is dropped."""
    scene = variable.scene
    if any(band.legend for band in scene.bands.values()):
        return _with_trusted_legend(variable, trusts_nodata)
    needing = [name for name, band in scene.bands.items() if _needs_attributes(band, trusts_nodata)]
    if needing and not (_is_as_read(variable) or _looks_typed_by_hand(variable)):
        raise InputError(
            f"{needing[0]} may have been computed or joined from stored values, and its scale and "
            "nodata with it; start from rsindep.open_scene, or call .rsindep.decode_scene() before "
            f"those steps, or {_DROP_THEM}"
        )
    return scene


def _needs_attributes(band: Band, trusts_nodata: bool) -> bool:
    has_nodata = bool(np.isfinite(band.nodata).any() or band.valid_range)
    return band.to_physical != Rescaling() or (has_nodata and not trusts_nodata)


def _is_as_read(variable: VariableBands) -> bool:
    """By the way that dask or xarray will read it, or else by its file's values."""
    values = variable.array.variable
    if values.chunks is None and not values._in_memory:
        return True

    def is_read(layer: str) -> bool:
        is_root = not values.data.dask.dependencies.get(layer)
        return is_root and not layer.startswith(("array", "xarray"))  # those were in memory

    if values.encoding and only_moved(values, is_read):
        return True
    if variable.file is None or len(set(variable.numbers)) < len(variable.numbers):
        return False
    original = Part.of_file(variable.file).as_scene()
    in_file = {band.channel.number: name for name, band in original.bands.items()}
    for numbers in [[n] for n in in_file] if variable.numbers == [0] else [variable.numbers]:
        named = zip(variable.scene.names, numbers, strict=True)
        pairs = {name: in_file[number] for name, number in named if number in in_file}
        if (
            pairs
            and compare(variable.scene.select(pairs), original.select(pairs.values())).same_values
        ):
            return True
    return False


def _looks_typed_by_hand(variable: VariableBands) -> bool:
    """Nodata without a scale, in memory, where no arithmetic has come since it was set or read.

    `write_crs` also leaves an encoding, so floats must still hold their nodata value as well.
    """
    array, bands = variable.array, variable.scene.bands.values()
    if "scale_factor" in array.attrs or "add_offset" in array.attrs or not array.encoding:
        return False
    if array.chunks is not None:
        return array.dtype.kind != "f" and only_moved(
            array.variable, lambda x: x.startswith(("array", "xarray"))
        )
    nodata = [value for band in bands for value in band.nodata]
    return array.dtype.kind != "f" or not nodata or bool(np.isin(array.values, nodata).any())


def _with_trusted_legend(variable: VariableBands, trusts_nodata: bool) -> Scene:
    scene, array = variable.scene, variable.array
    legend = array.attrs.get("legend")
    if isinstance(legend, TracedLegend):
        found = _compared_with_maps(variable, legend)
        # A condition that was cast to numbers looks like one class with many gaps.
        is_unchanged = found.same_values and (
            found.same_gaps or not found.only_ones or array.dtype.kind == "f"
        )
    else:
        # xarray saves a legend whatever became of the codes, so only our own files vouch for one.
        is_ours = variable.file and any(band.legend for band in variable.file.bands.values())
        found = Comparison(same_gaps=_is_as_read(variable))
        is_unchanged = bool(is_ours) and found.same_gaps
    if is_unchanged:
        return scene
    has_nodata = any(np.isfinite(band.nodata).any() for band in scene.bands.values())
    keeps_nodata = found.same_gaps or (trusts_nodata and array.dtype.kind != "f")
    if has_nodata and not keeps_nodata:
        raise InputError(f"this is no longer a class map, or joins several; {_DROP_THEM}")
    logger.warning("The classes' names are dropped, as their codes may have changed.")
    return scene.with_bands(lambda band: replace(band, legend=None, file=None), scene.names)


def _compared_with_maps(variable: VariableBands, legend: TracedLegend) -> Comparison:
    values = variable.array.variable
    if only_moved(values, legend.is_of, joins=True) or (
        values.chunks is None and legend.was_computed_as(values.values)
    ):
        return Comparison(same_values=True, same_gaps=True)
    comparisons = []
    for codes in map(on_y_and_x, legend.maps() if len(variable.scene.names) == 1 else ()):
        for place in np.ndindex(codes.shape[:-2]):
            original = VariableBands.of(codes[place], Grid.of(codes), codes.data.chunks[-2:]).scene
            comparisons.append(compare(variable.scene, original))
            if comparisons[-1].same_values:
                return comparisons[-1]
    return comparisons[0] if comparisons else Comparison()
