"""A map as blocks of results, which become lazy arrays or stream to GeoTIFFs.

Workers only compute; the client writes.
"""

import operator
import os
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

import dask.array as da
import numpy as np
from dask.delayed import Delayed

from rsindep.engine.blocks import Blocks, account_for
from rsindep.engine.execute import active_client, local_threads, on_threads, report
from rsindep.errors import InputError, OutputError
from rsindep.geo.chunks import map_chunks
from rsindep.geo.grid import Window
from rsindep.geo.resampling import Resampling
from rsindep.output.raster_writer import Output, RasterWriter, open_writers
from rsindep.scene.attributes import OUTPUT_TAG
from rsindep.scene.parsing import parse_layer
from rsindep.scene.scene import Scene

FilePath = str | os.PathLike[str]


@dataclass(frozen=True)
class MapBlock:
    """One chunk of some outputs, each (bands, rows, cols), and counts of what is in it."""

    window: Window
    outputs: Mapping[str, np.ndarray]
    tally: Counter[str]


@dataclass(frozen=True)
class BlockMap:
    """`blocks` holds a `MapBlock` of the `outputs` for each chunk of the scene."""

    scene: Scene
    blocks: Blocks
    outputs: Mapping[str, Output]

    def after(self, check: Delayed) -> "BlockMap":
        """The same map, of which no block is given before a check has passed."""
        return replace(self, blocks=Blocks(map_chunks(_checked, self.blocks.array, check)))

    def band(self, output: str, at: int = 0) -> da.Array:
        return map_chunks(_pick, self.blocks.array, output, at, dtype=self.outputs[output].dtype)

    def bands(self, output: str) -> da.Array:
        """All of an output's bands, as (bands, rows, cols)."""
        about = self.outputs[output]
        chunks = ((len(about.band_names),), *self.blocks.chunks)
        meta = np.empty((0, 0, 0), about.dtype)
        return da.map_blocks(
            _pick, self.blocks.array, output, ..., meta=meta, new_axis=0, chunks=chunks
        )

    def write(
        self,
        paths: Mapping[str, FilePath],
        overwrite: bool,
        label: str,
        accept: Callable[[Counter[str]], None] = lambda tally: None,
    ) -> Counter[str]:
        """Write some outputs in one pass. `accept` may refuse the tally before any file appears."""
        for path in () if self.scene.knows_its_files else paths.values():
            _refuse_a_possible_source(self.scene, path)
        files = {os.fspath(path): self.outputs[name] for name, path in paths.items()}
        with open_writers(files, self.scene.grid, local_threads(), overwrite) as opened:
            writers = dict(zip(paths, opened, strict=True))
            if client := active_client():
                from rsindep.engine.cluster import fetch_in_turn

                tally = Counter[str]()
                for done, block in enumerate(fetch_in_turn(client, self.blocks.array), 1):
                    tally += _write(block, writers)
                    report(label, done / self.blocks.array.npartitions)
            else:
                with on_threads():
                    tally = self.blocks.map(_write, writers).fold(operator.add, label)
            account_for(self.scene, tally)
            accept(tally)
            report("Finishing the file", 0)
        return tally


def _refuse_a_possible_source(scene: Scene, path: FilePath) -> None:
    """Arithmetic forgets where values came from, so only our own outputs are safe to replace."""
    with suppress(InputError):  # there is no such raster
        old = parse_layer(path)
        is_ours = any(OUTPUT_TAG in band.tags or band.legend for band in old.bands.values())
        if not is_ours and Resampling(old.grid, scene.grid).overlap():
            raise OutputError(
                f"writing {path} would replace the input that this may have been computed from; "
                "choose another name, or delete that file first"
            )


def _write(block: MapBlock, writers: Mapping[str, RasterWriter]) -> Counter[str]:
    for name, writer in writers.items():
        writer.write(block.window, block.outputs[name])
    return block.tally


def _checked(block: MapBlock, check: None) -> MapBlock:
    return block


def _pick(block: MapBlock, output: str, at: int) -> np.ndarray:
    return block.outputs[output][at]
