import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp, softmax

from rsindep.errors import InputError
from rsindep.methods.classification.fit import KERNELS, fit_model
from rsindep.methods.classification.model import KernelModel


def slow_posteriors(arrays, pixels):
    """The formulas of docs/classifier.md in float64, from the stored arrays alone."""
    scores = np.log(arrays["priors"]) + arrays["offsets"] + np.zeros((pixels.shape[1], 1))
    for i in range(arrays["n_terms"]):
        prefixes = (f"mixture{i}_", f"cauchy{i}_")
        term = {k.split("_", 1)[1]: v for k, v in arrays.items() if k.startswith(prefixes)}
        x, bent = pixels[term["bands"]].T, term["knees"] > 0
        x[:, bent] = np.sign(x[:, bent]) * np.log1p(abs(x[:, bent]) / term["knees"][bent])
        offsets = ((x - term["origin"]) @ term["axes"].T)[:, None] - term["centres"]
        if "weights" in term:
            scores += 1 / (1 + (offsets**2).sum(axis=2)) @ term["weights"].T
            continue
        whitened = np.einsum("kab,nkb->nka", term["whiteners"][term["shapes"]], offsets)
        logs = term["log_peaks"] - (whitened**2).sum(axis=2) / 2
        for c, own in enumerate(map(slice, term["starts"], term["starts"][1:])):
            density, ceiling = logsumexp(logs[:, own], axis=1), logsumexp(term["log_peaks"][own])
            if term["tail"]:
                density = ceiling - term["tail"] * np.log1p((ceiling - density) / term["tail"])
            scores[:, c] += term["power"] * density
    return softmax(scores, axis=1).T


def digital_numbers(n=300):
    rng = np.random.default_rng(0)
    classes = np.arange(n) % 5
    means, spreads = rng.uniform(7, 8, (5, 4)), rng.uniform(0.01, 0.4, (5, 4))
    return np.exp(rng.normal(means[classes], spreads[classes])).round(), classes


@pytest.fixture(scope="module", params=KERNELS)
def model(request):
    return fit_model(*digital_numbers(), kernel=request.param)


@pytest.fixture(scope="module")
def pixels():
    rng = np.random.default_rng(1)
    near = digital_numbers(900)[0] + rng.normal(0, 200, (900, 4))
    extremes = rng.choice([0, -9999, 2000, 65535, 1e9, -3.4e38], (300, 4))
    return np.vstack([near, rng.uniform(0, 65535, (300, 4)), extremes]).T.copy()


def test_posteriors_match_float64_near_saturated_and_far(model, pixels):
    if model.to_arrays().get("mixture0_tail") == 0:
        # Farther out, float64 itself cannot tell plain Gaussians of one shape apart.
        pixels = pixels[:, abs(pixels).max(axis=0) < 1e6]
    found = model.posteriors(pixels)
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, slow_posteriors(model.to_arrays(), pixels), atol=1e-3)


def test_a_class_far_from_the_others_costs_no_precision():
    samples, classes = digital_numbers()
    samples[classes >= 3] += 1e8
    model = fit_model(samples, classes)
    expected = slow_posteriors(model.to_arrays(), samples.T)
    np.testing.assert_allclose(model.posteriors(samples.T), expected, atol=1e-3)


def test_the_largest_floats_give_probabilities(model):
    pixels = np.random.default_rng(0).choice([-1.7e308, 0, 1.7e308], (4, 50))
    np.testing.assert_allclose(model.posteriors(pixels).sum(axis=0), 1, atol=1e-5)
    assert np.isfinite(model.novelty(pixels)).all()


@given(st.integers(0, 5000), st.integers(0, 2**16))
def test_a_pixel_gets_the_same_bits_anywhere(model, pixels, length, seed):
    chosen = np.random.default_rng(seed).integers(pixels.shape[1], size=length)
    for method in (model.posteriors, model.novelty):
        np.testing.assert_array_equal(method(pixels[:, chosen]), method(pixels)[..., chosen])


def test_threads_pickles_and_arrays_give_the_same_bits(model, pixels):
    copies = [model, model, pickle.loads(pickle.dumps(model))]
    copies.append(KernelModel.from_arrays(model.to_arrays()))
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(lambda copy: copy.posteriors(pixels), copies):
            np.testing.assert_array_equal(found, model.posteriors(pixels))


def test_decisions_minimise_the_expected_loss(model):
    rng = np.random.default_rng(0)
    posteriors, loss = rng.dirichlet(np.ones(5), 5000).T.astype("f4"), rng.random((5, 5))
    np.testing.assert_array_equal(model.decide(posteriors), posteriors.argmax(axis=0))
    decided = replace(model, loss=loss).decide(posteriors)
    np.testing.assert_array_equal(decided, (loss.T @ posteriors).argmin(axis=0))


def test_every_damaged_array_is_refused():
    arrays = fit_model(*digital_numbers(), loss=1 - np.eye(5)).to_arrays()
    for name, array in arrays.items():
        broken = [array[None], np.full(array.shape, np.nan), array.astype(str), np.empty(0, int)]
        if array.dtype.kind == "i":
            broken += [array - 1000, array + 10_000]
        if array.ndim and name != "held_out_novelty":
            broken.append(array[..., :-1])
        for damaged in broken:
            with pytest.raises(InputError):
                KernelModel.from_arrays(arrays | {name: damaged})
        if name != "loss":
            with pytest.raises(InputError):
                KernelModel.from_arrays({k: v for k, v in arrays.items() if k != name})


def test_wrong_shapes_and_shares_are_refused(model):
    for call in (model.posteriors, model.novelty, model.decide):
        with pytest.raises(InputError):
            call(np.zeros((3, 10)))
    for share in (0, 1, np.nan):
        with pytest.raises(InputError):
            model.reject_threshold(share)


def test_applying_a_model_needs_no_fitting_library():
    code = "import sys, rsindep.methods.classification.model; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"sklearn", "scipy.optimize", "scipy.stats", "scipy.spatial"} & set(loaded)


def test_the_mean_of_two_models_has_the_geometric_mean_of_their_posteriors():
    samples, classes = digital_numbers()
    whole, part = fit_model(samples, classes), fit_model(samples[:, :2], classes)
    expected = np.sqrt(whole.posteriors(samples.T) * part.posteriors(samples.T[:2]))
    found = whole.averaged_with(part).posteriors(samples.T)
    np.testing.assert_allclose(found, expected / expected.sum(axis=0), atol=1e-4)
