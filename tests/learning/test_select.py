import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rsindep import InputError, open_scene, select_bands
from rsindep.geo import chunks
from rsindep.methods.classification.relevance import loss_rises
from rsindep.methods.classification.selection import Spread, forward_selection
from tests.rasters import in_memory, two_covers, write
from tests.shared_data import SAMPLE


@given(st.integers(0, 1000))
def test_each_step_is_the_best_by_determinants(seed):
    signal, noise = (x @ x.T for x in np.random.default_rng(seed).normal(size=(2, 6, 12)))
    total = signal + noise

    def score(bands):
        own = np.ix_(bands, bands)
        return (np.linalg.slogdet(total[own])[1] - np.linalg.slogdet(noise[own])[1]) / 2

    chosen, gains = forward_selection(Spread.of(total, noise), 4)
    for k in range(4):
        best = max(score([*chosen[:k], band]) for band in set(range(6)) - set(chosen[:k]))
        assert sum(gains[: k + 1]) == pytest.approx(best, abs=1e-6)


def test_neither_noise_nor_a_copy_wins(caplog):
    scene = open_scene(SAMPLE / "raleigh.tif")
    rng, shape = np.random.default_rng(0), scene["B4"].shape
    scene["loud"] = ("y", "x"), rng.normal(0, 1000, shape)
    scene["copy"] = ("y", "x"), 3.0 * scene["B4"].values + 5
    scene["noisy"] = ("y", "x"), scene["B3"].values + rng.normal(0, 2, shape)
    scene["log"] = ("y", "x"), np.log1p(1.0 * scene["B4"].values)
    scene["flat"] = ("y", "x"), np.full(shape, 0.1)
    assert set(select_bands(scene, 6).selected) - {"B4", "log"} == {"B1", "B2", "B3", "B5", "B7"}
    assert len(select_bands(scene, 10).selected) == 8
    assert "constant or copies" in caplog.text


def test_chunks_change_nothing(monkeypatch):
    whole = select_bands(open_scene(SAMPLE / "raleigh.tif"), 4)
    monkeypatch.setattr(chunks, "CHUNK_PIXELS", 5000)
    assert select_bands(open_scene(SAMPLE / "raleigh.tif", chunks=(63, 70)), 4).equals(whole)


def test_with_labels_the_separating_band_comes_first(tmp_path):
    values, labels = two_covers(bands=4)
    values[[0, 1, 3]] = np.random.default_rng(1).normal(900, 99, (3, *labels.shape))
    scene = open_scene(write(tmp_path / "a.tif", values))
    result = scene.rsindep.select_bands(2, write(tmp_path / "labels.tif", labels))
    assert result.selected[0] == "band_3"
    assert (result.accuracy > 0.98).all()
    assert result.relevance[0] > 0.3 > 0.02 > abs(result.relevance[1])


def test_k_must_fit():
    for k in 0, 4:
        with pytest.raises(InputError, match="from 1 to the 3 bands"):
            select_bands(in_memory(*two_covers()[0]), k)


def test_relevance_of_a_linear_model_meets_theory():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1600, 4))
    y = 2 * x[:, 0] + x[:, 1] + 0.1 * rng.normal(size=1600)
    weights = np.linalg.lstsq(x[:800], y[:800])[0]
    rises = loss_rises(lambda z: np.mean((z @ weights - y[800:]) ** 2), x[800:], x[:800].mean(0))
    np.testing.assert_allclose(rises, [4, 1, 0, 0], rtol=0.2, atol=0.01)
