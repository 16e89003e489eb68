import itertools

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from rasterio import features
from scipy import ndimage

from rsindep.methods.sieve.patches import ClassPatches
from rsindep.methods.sieve.rounds import outline, settle, sieved


def sieve(codes, valid, unit, block, most_rounds=99):
    codes, row_sizes = codes.copy(), np.ones(len(codes), np.int64)
    corners = itertools.product(
        *(range(0, n, size) for n, size in zip(codes.shape, block, strict=True))
    )
    windows = {(r, c): np.s_[r : r + block[0], c : c + block[1]] for r, c in corners}
    for done in range(most_rounds):
        patches = {
            at: ClassPatches.of(codes[w], valid[w], at, row_sizes) for at, w in windows.items()
        }
        edges, small = settle({at: outline(p, unit) for at, p in patches.items()}, unit, done > 0)
        if not small:
            break
        for at, window in windows.items():
            patches[at].paint(sieved(patches[at], edges[at], unit), codes[window])
    return codes


def in_small_patch(codes, valid, unit):
    """Marks the patches below the unit that have a neighbour."""
    small = np.zeros(codes.shape, bool)
    for code in np.unique(codes):
        labels, count = ndimage.label((codes == code) & valid)
        for patch in (labels == n for n in range(1, count + 1)):
            if patch.sum() < unit and (ndimage.binary_dilation(patch) & valid & ~patch).any():
                small |= patch
    return small


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 10**6),
    shape=st.tuples(st.integers(2, 24), st.integers(2, 24)),
    block=st.tuples(st.integers(1, 12), st.integers(1, 12)),
    unit=st.integers(2, 30),
    grain=st.sampled_from([0, 0.6, 1.2]),
    gaps=st.sampled_from([0, 0, 0.15, 1]),
)
def test_the_sieve_extends_gdals_whatever_the_blocks(seed, shape, block, unit, grain, gaps):
    rng = np.random.default_rng(seed)
    fields = ndimage.gaussian_filter(rng.normal(size=(4, *shape)), (0, grain, grain))
    codes, valid = fields.argmax(axis=0).astype(np.uint8), rng.random(shape) >= gaps
    unit = min(unit, codes.size - 1)
    gdal = features.sieve(codes, unit, mask=valid)
    np.testing.assert_array_equal(sieve(codes, valid, unit, block, most_rounds=1), gdal)

    result = sieve(codes, valid, unit, block)
    np.testing.assert_array_equal(result, sieve(codes, valid, unit, shape))
    assert not in_small_patch(result, valid, unit).any()
    assert (result == gdal)[~in_small_patch(gdal, valid, unit)].all()
