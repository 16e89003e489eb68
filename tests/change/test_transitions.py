from collections import Counter

import numpy as np
import pytest
import rasterio

import rsindep
from rsindep.errors import InputError
from rsindep.labels.joint_legend import JointLegend
from rsindep.labels.legend import Legend
from rsindep.labels.sidecar import legend_of_file
from tests.label_fixtures import GRID, array_of, class_map_of, write_raster
from tests.rasters import two_covers, write

BEFORE, AFTER = np.random.default_rng(0).integers(0, 4, (2, *GRID.shape), dtype="uint8")


def named(values, *names):
    return class_map_of(values, Legend.from_names(names))


def test_classes_match_by_name_and_are_counted_in_hectares(tmp_path):
    first, second = ["city", "forest", "water"], ["forest", "meadow", "water"]
    maps = named(BEFORE, *first).chunk(17), named(AFTER, *second)
    result = rsindep.detect_change_to_file(*maps, tmp_path / "steps.tif")
    valid = (BEFORE > 0) & (AFTER > 0)
    steps = [
        (first[a - 1], second[b - 1]) for a, b in zip(BEFORE[valid], AFTER[valid], strict=True)
    ]
    found = result.to_dataframe().set_index(["before", "after"])
    assert found.pixels.to_dict() == Counter(steps)
    np.testing.assert_allclose(found.hectares, found.pixels / 100)
    assert result.changed_pixels == sum(a != b for a, b in steps)

    legend = legend_of_file(tmp_path / "steps.tif")
    with rasterio.open(tmp_path / "steps.tif") as file:
        codes = file.read(1, masked=True)
    assert (codes.mask == ~valid).all()
    expected = [f"{a}, unchanged" if a == b else f"{a} to {b}" for a, b in steps]
    assert [legend.names[at] for at in legend.indices(codes.compressed())] == expected
    lazy = maps[0].rsindep.detect_change(maps[1])
    np.testing.assert_array_equal(lazy, codes.data)
    assert "city to water" in lazy.rsindep.report().html and "lost" in result.rsindep.report().html


def test_bare_codes_are_classes_unless_told_otherwise(tmp_path, caplog):
    before = write_raster(tmp_path / "before.tif", BEFORE.astype("float32") * 111, nodata=-1)
    after = write_raster(tmp_path / "after.tif", AFTER.astype("int16") * 111, nodata=-1)
    expected = 111_000 * BEFORE.astype(int) + 111 * AFTER.astype(int)
    np.testing.assert_array_equal(rsindep.detect_change(before, after), expected)
    assert "taken as class maps" in caplog.text
    assert "score" in rsindep.detect_change(before, after, classes=False)


def test_a_bare_code_is_never_the_reject_class():
    ours, bare = BEFORE.copy(), np.where(BEFORE > 0, BEFORE, np.nan)
    ours[0], bare[:2] = 4, 4
    steps = rsindep.detect_change(named(ours, "a", "b", "c"), array_of(bare))
    assert {"a to 4", "unlike any class to 4"} <= set(Legend.from_json(steps.legend).names)


def test_the_classes_of_the_two_dates_have_different_colours():
    earlier, later = Legend.from_names("ab"), Legend.from_names("bc")
    joint = JointLegend.of(earlier, later, ([1, 2], [1, 2]))
    assert (joint.legend.names, joint.second) == (("a", "b", "c"), {1: 1, 2: 2})
    assert len(set(joint.legend.colours)) == 3


def test_a_name_of_digits_is_no_code():
    earlier, later = Legend.from_names(["10", "water"]), Legend.from_names(["1", "10", "water"])
    joint = JointLegend.of(earlier, later, (earlier.codes, later.codes))
    assert [joint.legend.names[at] for at in joint.second.values()] == ["1", "10", "water"]


def test_a_model_maps_both_dates(tmp_path):
    values, labels = two_covers()
    before, after = write(tmp_path / "a.tif", values), write(tmp_path / "b.tif", values[..., ::-1])
    model = rsindep.train(before, write(tmp_path / "labels.tif", labels))
    first, second = (rsindep.classify(date, model).values.astype(int) for date in (before, after))
    steps = rsindep.detect_change(before, after, model=model)
    np.testing.assert_array_equal(steps, 100 * first + second)


def test_maps_that_cannot_be_compared():
    image = array_of(np.random.default_rng(0).random(GRID.shape))
    with pytest.raises(InputError, match="is a class map and the other date is an image"):
        rsindep.detect_change(image, named(BEFORE, "a", "b", "c"))
    with pytest.raises(InputError, match="number their classes differently"):
        renumbered = array_of(np.array([np.nan, 2, 3, 1])[BEFORE])
        rsindep.detect_change(named(BEFORE, "a", "b", "c"), renumbered)
    with pytest.raises(InputError, match=r"'b' in .* and 'bs' in .* lie on the same ground"):
        rsindep.detect_change(named(BEFORE, "a", "b", "c"), named(BEFORE, "a", "bs", "c"))
    with pytest.raises(InputError, match="--bands is for images"):
        rsindep.detect_change(*[named(BEFORE, "a", "b", "c")] * 2, bands="red")
    many = np.random.default_rng(0).integers(1, 40, (2, *GRID.shape))
    with pytest.raises(InputError, match="limit of 500"):
        rsindep.detect_change(*map(array_of, many))
