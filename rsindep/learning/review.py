"""Each label with how well the held-out models agree with it, for finding mistakes."""

import os
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import shapely

from rsindep.errors import InputError
from rsindep.labels.kinds import Labels, VectorLabels
from rsindep.learning.class_validation import Scored
from rsindep.learning.samples import Samples
from rsindep.output.paths import atomic_path
from rsindep.scene.band_names import distinct_names

_ADDED = ("agreement", "mapped_as", "samples")
_RESERVED = ("fid", "geom")  # by a GeoPackage, which would sort by the first


def require_vector_name(path: str | os.PathLike[str]) -> Path:
    if Path(path).suffix.lower() != ".gpkg":
        raise InputError(f"the review is a GeoPackage, so {os.fspath(path)} should end in .gpkg")
    return Path(path)


def write_review(
    path: str, labels: list[Labels], samples: Samples, scored: Scored, overwrite: bool
) -> None:
    """The worst come first, and those that no fold could score last."""
    assert samples.legend is not None
    names = np.array(samples.legend.names)[np.unique(samples.targets)]
    verdicts = pd.DataFrame(
        {"agreement": scored.of_label, "mapped_as": names[scored.decided]}, scored.rows
    ).reindex(range(len(samples)))
    frames: list[geopandas.GeoDataFrame] = []
    for number, of_scene in enumerate(labels):
        here = samples.scenes == number
        frame, features = _features(of_scene, samples.take(here))
        frame = frame.join(_by_feature(verdicts[here], features))
        frame["samples"] = frame["samples"].fillna(0).astype(int)
        frame = frame.assign(labels_file=of_scene.name) if labels[1:] else frame
        frames.append(frame.to_crs(frames[0].crs) if frames and frames[0].crs else frame)
    review = pd.concat(frames).sort_values("agreement", kind="stable", ignore_index=True)
    with atomic_path(path, overwrite) as temporary:
        review.to_file(temporary, layer="review", driver="GPKG")


def _features(labels: Labels, samples: Samples) -> tuple[geopandas.GeoDataFrame, np.ndarray]:
    """The user's features, and each sample's row. A raster has one for each class in each group."""
    if isinstance(labels, VectorLabels):
        frame = labels.frame.reset_index(drop=True)
        table = pd.DataFrame(frame.drop(columns=frame.geometry.name)).rename(columns=str)
        taken = [x for x in table if x.lower() in (*_ADDED, *_RESERVED)]
        table = table.rename(columns={x: distinct_names([x], table)[0] for x in taken})
        rows = labels.frame_rows[samples.shapes]
        return geopandas.GeoDataFrame(table, geometry=frame.geometry.array), rows
    assert samples.legend is not None
    cells = samples.groups * len(samples.legend) + samples.targets
    _, first, features = np.unique(cells, return_index=True, return_inverse=True)
    order = np.argsort(features, kind="stable")
    centres = np.column_stack(labels.grid.to_ground(samples.cols + 0.5, samples.rows + 0.5))
    points = shapely.multipoints(centres[order], indices=features[order])
    table = pd.DataFrame({"label": np.array(samples.legend.names)[samples.targets[first]]})
    return geopandas.GeoDataFrame(table, geometry=points, crs=labels.grid.crs), features


def _by_feature(verdicts: pd.DataFrame, features: np.ndarray) -> pd.DataFrame:
    grouped = verdicts.groupby(features)
    votes = verdicts.groupby([features, "mapped_as"]).size().sort_values(kind="stable")
    commonest = pd.Series(dict(votes.index.tolist()), dtype=object)  # a later entry has more votes
    columns = grouped["agreement"].mean(), commonest, grouped.size()
    return pd.DataFrame(dict(zip(_ADDED, columns, strict=True)))
