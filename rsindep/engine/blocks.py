"""A scene as blocks on dask, which every reduction and map starts from."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import TypeVar

import dask
import dask.array as da
import numpy as np

from rsindep.engine.block import Block
from rsindep.engine.execute import KEEP_BYTES, compute, persist
from rsindep.engine.halo import INSIDE, Images, widened, with_halo
from rsindep.errors import InputError
from rsindep.geo.chunks import Chunks, chunk_pixels, chunk_windows, map_chunks
from rsindep.geo.grid import Window
from rsindep.notices import logger
from rsindep.scene.evaluation import Evaluated, Recipe, read_channels
from rsindep.scene.masks import CLOUDS, MASKED
from rsindep.scene.scene import Scene
from rsindep.scene.sources import shared

Merged = TypeVar("Merged")

_INFINITE = "infinite"


@dataclass(frozen=True)
class Blocks:
    """One Python object for each chunk of a grid, held as the blocks of a dask array.

    Dask fuses a chain of `map`s with the reads before them into one task a chunk. Blocks with a
    halo need little memory only if they are computed `in_order`.
    """

    array: da.Array
    in_order: bool = False

    @property
    def chunks(self) -> Chunks:
        return self.array.chunks

    def map(self, function: Callable[..., object], *common: object) -> "Blocks":
        """`function(block, *common)` for each block. `common` is sent to each worker once."""
        return replace(self, array=map_chunks(function, self.array, *map(shared, common)))

    def fold(
        self, merge: Callable[[Merged, Merged], Merged], label: str, only: np.ndarray | None = None
    ) -> Merged:
        """Merge the blocks in pairs. `only` is a boolean index of the chunks to use."""
        parts = list(self.array.to_delayed()[... if only is None else only].ravel())
        merged = dask.delayed(partial(_merged, merge), pure=False)
        milestones = []
        while self.in_order and len(parts) > 1:  # dask starts at the far end of a chain
            parts[:2] = [merged(*parts[:2])]
            milestones.append(parts[0])
        while len(parts) > 1:
            parts = [merged(*parts[at : at + 2]) for at in range(0, len(parts), 2)]
            milestones = milestones or parts
        return compute(parts, label, milestones)[0]

    def persist(self) -> "Blocks":
        """The same blocks, kept in memory: the workers' on a cluster."""
        return replace(self, array=persist([self.array], "Reading")[0])

    def kept_if_small(self, nbytes: int) -> "Blocks":
        """Spare later passes a read, if the blocks' `nbytes` may stay in memory."""
        return self.persist() if nbytes <= KEEP_BYTES else self


def blocks_of(
    scene: Scene,
    layers: Mapping[str, da.Array | Scene] | None = None,
    halo: int = 0,
    results: int = 0,
    by_band: bool = False,
    aligned: int = 1,
) -> Blocks:
    """A `Block` for each chunk, with a rim of `halo` pixels. Their chunks may not be the scene's.

    A layer is an array on the scene's grid, or a scene with one name in use on any grid. Chunks
    are split if they are too large with `results` more float32 values for each pixel. `by_band`
    fills `band_validity`. Without a halo, blocks start at multiples of `aligned`.
    """
    scenes = {name: x for name, x in (layers or {}).items() if isinstance(x, Scene)}
    arrays = {name: x for name, x in (layers or {}).items() if not isinstance(x, Scene)}
    recipe, of_layers = Recipe.of(scene), {name: Recipe.of(x) for name, x in scenes.items()}
    recipes = [recipe, *of_layers.values()]
    sources = {key: x for part in (*scenes.values(), scene) for key, x in part.sources.items()}
    channels = [channel for needs in recipes for channel in needs.channels]
    images = read_channels(replace(scene, sources=sources), channels)
    if arrays:
        rechunked = [array.rechunk(scene.chunks) for array in arrays.values()]
        images = map_chunks(partial(_with_arrays, list(arrays)), images, *rechunked)
    depth = halo + max(needs.reach for needs in recipes)
    # With its copies, a float32 takes the room of four stored values, or of eight in a filter.
    floats = results + sum(len(feature.outputs) for feature in recipe.features)
    bounded = _bounded(scene.chunks, len(recipe.bands) + (8 if depth else 4) * floats, depth)
    chunks = _aligned(bounded[0], aligned, depth), _aligned(bounded[1], aligned, depth)
    images = with_halo(images, chunks, depth)
    singly = [Recipe.of(scene.select([name])) for name in scene.names] if by_band else []
    make = _BlockMaker(recipe, of_layers, tuple(arrays), depth, halo, singly)
    in_order, windows = depth > 0 or chunks != bounded, chunk_windows(images.chunks)
    return Blocks(map_chunks(partial(_make_block, make), images, windows), in_order)


def account_for(scene: Scene, tally: Counter[str]) -> None:
    """Say what the masks hid in a full pass, and refuse a scene with nothing left."""
    labels = dict.fromkeys(mask.hides for mask in Recipe.of(scene).masks if mask.hides)
    for label in [*labels, _INFINITE]:
        if tally[label] or label == MASKED:
            share = tally[label] / max(tally["all"], 1)
            logger.warning("%s pixels (%.1f%%) are %s.", f"{tally[label]:,}", 100 * share, label)
    if not tally["valid"]:
        way_out = "; --mask none keeps the clouds" * bool(tally[CLOUDS])
        raise InputError(f"{scene.title} has no valid pixel: all are nodata or masked{way_out}")


def _bounded(chunks: Chunks, values_a_pixel: int, halo: int) -> Chunks:
    """Cut large chunks into strips, or with a halo into squares, which have the least rim."""
    rows, cols = map(max, chunks)
    pieces = rows * cols // chunk_pixels(values_a_pixel)
    if pieces < 2:
        return chunks
    across = min(max(round(math.sqrt(pieces * cols / rows)), 1), pieces) if halo else 1
    steps = -(-rows // (pieces // across)), -(-cols // across)
    down, along = (
        tuple(min(step, n - at) for n in sizes for at in range(0, n, step))
        for sizes, step in zip(chunks, steps, strict=True)
    )
    return down, along


def _aligned(sizes: tuple[int, ...], step: int, depth: int) -> tuple[int, ...]:
    """Move each cut back until it is a multiple of `step`, once a halo has moved it by `depth`.

    >>> _aligned((10, 1, 9), 4, 0), _aligned((10, 10), 4, 1)
    ((8, 12), (9, 11))
    """
    cuts = np.unique((np.cumsum(sizes[:-1], dtype=int) - depth) // step * step + depth)
    return tuple(np.diff([0, *cuts[cuts > 0], sum(sizes)]).tolist())


@dataclass(frozen=True)
class _BlockMaker:
    """Images come with a rim of `depth` pixels, of which the features use up all but `halo`."""

    recipe: Recipe
    layer_recipes: Mapping[str, Recipe]
    array_names: tuple[str, ...]
    depth: int
    halo: int
    band_recipes: Sequence[Recipe]


def _make_block(maker: _BlockMaker, images: Images, window: Window) -> Block:
    inside = images.get(INSIDE)
    found = maker.recipe.evaluate(images, inside)  # type: ignore[arg-type]
    of_layers = {name: x.evaluate(images, inside) for name, x in maker.layer_recipes.items()}  # type: ignore[arg-type]
    layers = {name: images[name] for name in maker.array_names}
    if found.valid.all():
        band_validity = [found.valid] * len(maker.band_recipes)
    else:
        band_validity = [x.evaluate(images, inside).valid for x in maker.band_recipes]  # type: ignore[arg-type]
    return Block(
        bands=found.values,
        valid=found.valid,
        window=widened(window, maker.depth),
        rescalings=maker.recipe.rescalings,
        tally=_tally(found, maker.depth),
        layers=layers | {name: layer.values[0] for name, layer in of_layers.items()},
        layer_validity={name: layer.valid for name, layer in of_layers.items()},
        halo=maker.depth,
        band_validity=band_validity,
    ).trimmed(maker.halo)


def _tally(found: Evaluated, depth: int) -> Counter[str]:
    shape = found.valid.shape
    inner = tuple(slice(depth, size - depth) for size in shape)

    def count(image: np.ndarray) -> int:
        return int(np.count_nonzero(np.broadcast_to(image, shape)[inner]))

    def kept_by(*labels: str) -> int:
        masks = [kept for mask, kept in found.kept.items() if mask.hides in labels]
        return count(reduce(np.logical_and, masks)) if masks else found.valid[inner].size

    tally = Counter(valid=count(found.valid), all=kept_by(""))
    if tally["valid"] < tally["all"]:
        labels = {mask.hides for mask in found.kept if mask.hides}
        tally.update({label: tally["all"] - kept_by("", label) for label in labels})
        if floats := [values for values in found.values if values.dtype.kind == "f"]:
            tally[_INFINITE] = count(reduce(np.logical_or, map(np.isinf, floats)))
    return tally


def _with_arrays(
    names: list[str], images: Images, *arrays: np.ndarray
) -> dict[Hashable, np.ndarray]:
    return {**images, **dict(zip(names, arrays, strict=True))}


def _merged(merge: Callable[[Merged, Merged], Merged], *parts: Merged) -> Merged:
    return reduce(merge, parts)
