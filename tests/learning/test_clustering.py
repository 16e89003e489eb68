import json

import numpy as np
import pytest
import rasterio
import xarray as xr
from sklearn.cluster import KMeans
from sklearn.metrics import normalized_mutual_info_score

import rsindep
from rsindep.errors import InputError
from rsindep.labels.sidecar import legend_of_file
from tests.rasters import in_memory, two_covers, write
from tests.shared_data import SAMPLE


def test_clusters_with_their_spectra_and_areas(tmp_path):
    values, labels = (x[..., 20:] for x in two_covers())
    values[:, :5] = 0
    scene = write(tmp_path / "scene.tif", values, nodata=0, settings={"scales": [0.5] * 3})
    result = rsindep.cluster_to_file(scene, 2, tmp_path / "map.tif")
    with rasterio.open(tmp_path / "map.tif") as file:
        codes = file.read(1)
    # The bright cover is the larger, so it comes first.
    np.testing.assert_array_equal(codes, np.where(values[0] > 0, 3 - labels, 0))
    means = [0.5 * values[:, codes == code].mean(axis=1) for code in (1, 2)]
    np.testing.assert_allclose(result.spectrum, means, rtol=1e-3)
    np.testing.assert_allclose(result.hectares, [22, 11])
    assert legend_of_file(tmp_path / "map.tif").names == ("cluster 1", "cluster 2")

    lazy = rsindep.open_scene(scene).rsindep.cluster(2)
    np.testing.assert_array_equal(lazy, codes)
    np.testing.assert_allclose(json.loads(lazy.spectra), result.spectrum)
    assert [len(row["spectrum"]) for row in lazy.rsindep.as_record()["classes"]] == [3, 3]
    assert all("Mean spectra" in x.rsindep.report().html for x in (lazy, result))


@pytest.mark.parametrize("context", [False, True])
def test_chunks_do_not_matter(context):
    scene = rsindep.open_scene(SAMPLE / "raleigh.tif").isel(x=slice(150), y=slice(150)).load()
    maps = (x.rsindep.cluster(4, context=context) for x in (scene, scene.chunk(41)))
    xr.testing.assert_equal(*maps)


def test_clusters_follow_land_cover_better_than_k_means():
    samples = rsindep.extract_samples(
        SAMPLE / "raleigh.tif", SAMPLE / "reference.gpkg", field="label"
    )
    scene = rsindep.open_scene(SAMPLE / "raleigh.tif").load()
    places = {"x": xr.DataArray(samples.geometry.x), "y": xr.DataArray(samples.geometry.y)}
    ours = scene.rsindep.cluster(7).compute().sel(places, method="nearest")
    pixels = scene.to_dataarray().values.reshape(6, -1).T[::20]
    k_means = KMeans(7, n_init=3, random_state=0).fit(pixels[np.isfinite(pixels).all(axis=1)])
    theirs = k_means.predict(scene.sel(places, method="nearest").to_dataarray().values.T)
    ours, theirs = (normalized_mutual_info_score(samples["label"], x) for x in (ours, theirs))
    assert ours > theirs + 0.05


@pytest.mark.parametrize("k", [1, 101, 2.5])
def test_the_number_of_clusters_has_limits(k):
    with pytest.raises(InputError, match="from 2 to 100"):
        rsindep.cluster(in_memory(*two_covers()[0]), k)
