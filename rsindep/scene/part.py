"""One file's share of a scene, before it is joined with the others."""

import datetime
from collections.abc import Mapping
from dataclasses import dataclass

from rsindep.geo.chunks import Layout, file_chunks
from rsindep.geo.grid import Grid
from rsindep.phrases import without_secrets
from rsindep.scene.band import Band
from rsindep.scene.raster_file import RasterFile
from rsindep.scene.scene import Scene
from rsindep.scene.sources import Source


@dataclass(frozen=True, eq=False)
class Part:
    """Bands of one source, each with a description, which may be empty.

    `given_name` is the NAME of `NAME=PATH`. `is_whole_source` is false for one of several files
    that the user gave as one, such as a product's.
    """

    title: str
    grid: Grid
    layout: Layout
    bands: tuple[Band, ...]
    descriptions: tuple[str, ...]
    sources: Mapping[str, Source]
    files: tuple[str, ...]
    date: datetime.date | None = None
    given_name: str | None = None
    is_whole_source: bool = True

    @classmethod
    def of_file(cls, file: RasterFile) -> "Part":
        source = file.source
        return cls(
            title=source.title,
            grid=source.grid,
            layout=source.layout,
            bands=tuple(file.bands.values()),
            descriptions=tuple(file.descriptions.values()),
            sources={source.key: source},
            files=tuple(map(without_secrets, file.parts or [source.path])),
        )

    def as_scene(self) -> Scene:
        """With the bands named by their numbers, from 1."""
        bands = {str(number): band for number, band in enumerate(self.bands, 1)}
        chunks = file_chunks(self.grid.shape, (0, 0), self.layout, len(bands))
        return Scene(
            self.title, self.grid, chunks, bands, tuple(bands), self.sources, (), self.files
        )
