import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from rsindep.methods.series import fill_gaps


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(1, 12), st.floats(0, 1))
def test_each_pixel_is_interpolated_as_numpy_would_from_its_clear_dates(dates, cloudy):
    rng = np.random.default_rng(dates)
    days, steps = np.sort(rng.permutation(100)[:dates]), np.arange(-10, 120, 7)
    images = np.where(rng.random((dates, 3, 5)) < cloudy, np.nan, rng.random((dates, 3, 5)))
    found = fill_gaps(images, days, steps)
    for pixel in np.ndindex(3, 5):
        values = images[:, *pixel]
        clear = np.isfinite(values)
        expected = np.interp(steps, days[clear], values[clear]) if clear.any() else np.nan
        np.testing.assert_allclose(found[:, *pixel], expected, atol=1e-6)
