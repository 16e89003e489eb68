"""Rules on rasters, against masks made with numpy and shapely."""

import json
import pickle

import geopandas as gpd
import numpy as np
import pytest
import shapely
import xarray as xr
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from rasterio.crs import CRS

import rsindep
from rsindep.engine.block import as_image
from rsindep.engine.blocks import blocks_of
from rsindep.engine.maps import BlockMap, MapBlock, Output
from rsindep.errors import InputError
from rsindep.geo.grid import Grid
from rsindep.labels.legend import Legend
from rsindep.methods.pooling.statements import Statement, pool_statements
from rsindep.rules import signatures
from rsindep.rules.priors import expert_priors
from rsindep.rules.ranges import stored_range
from rsindep.rules.reading import read_rules
from rsindep.rules.regions import regions_of
from rsindep.scene.parsing import parse_all_bands
from tests.shared_data import SAMPLE

GRID = Grid(40, 50, Affine(10, 0, 5e5, 0, -10, 5e6), CRS.from_epsg(32632))
LEGEND = Legend.from_names(["field", "forest", "water"])
PRIORS = np.array([0.5, 0.3, 0.2])
RED, NIR, SWIR = np.random.default_rng(0).integers(0, 12, (3, *GRID.shape), np.uint16) * 500
VALID = (RED > 0) & (NIR > 0)
ROWS, COLS = np.indices(GRID.shape)
X, Y = GRID.transform * (COLS + 0.5, ROWS + 0.5)


def raster(values, grid=GRID, **attrs):
    array = xr.DataArray(values, grid.coords(), ("y", "x"), attrs=attrs)
    array.encoding["dtype"] = array.dtype  # as a reader leaves it
    return array


def frame(shapes, **columns):
    return gpd.GeoDataFrame(columns, geometry=shapes, crs=GRID.crs)


def rule(*where, classes="water", probability=0.9, confidence=0.8):
    return {
        "where": where,
        "classes": classes,
        "probability": probability,
        "confidence": confidence,
    }


def prepare(rules, chunks=(17, 23), legend=LEGEND):
    """The model uses red and nir. 0 is nodata."""
    bands = {"red": RED, "nir": NIR, "swir": SWIR}
    bands = {name: raster(x) for name, x in bands.items()}
    scene = xr.Dataset(bands).chunk(dict(zip("yx", chunks, strict=True)))
    options = {"index": "ndvi=nir,red", "scale": 1e-4, "nodata": 0}
    scene = parse_all_bands(scene, options).select(["red", "nir"])
    regions, layers = regions_of(read_rules(rules), scene)
    blocks = blocks_of(scene, layers)
    return blocks, *expert_priors(read_rules(rules), regions, blocks, GRID, legend, PRIORS)


def pixel_priors(rules, **options):
    """The (classes, rows, cols) priors that the rules give, and the rules' records."""
    blocks, priors, records = prepare(rules, **options)

    def map_priors(block, priors):
        cells = priors.cells(block)
        posteriors = np.repeat(PRIORS[:, None], len(cells), axis=1).astype(np.float32)
        priors.apply(posteriors, cells)
        return MapBlock(block.window, {"priors": as_image(posteriors, block.valid, np.nan)}, {})

    mapped = blocks.map(map_priors, pickle.loads(pickle.dumps(priors)))
    image = BlockMap(None, mapped, {"priors": Output("abc")}).bands("priors")
    return image.compute(scheduler="sync"), records


def assert_region(expected, *where):
    image, (record,) = pixel_priors([rule(*where)])
    assert 0 < record["pixels"] == (expected & VALID).sum()
    assert np.array_equal(image[2] > 0.5, expected & VALID)
    assert (PRIORS.astype(np.float32) == image[:, VALID & ~expected].T).all()


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ([], VALID),
        ([{"band": "red", "min": 0.15, "max": 0.3}], (RED >= 1500) & (RED <= 3000)),
        ([{"band": "RED", "above": 0.15, "below": 0.3}], (RED > 1500) & (RED < 3000)),
        ([{"band": 2, "min": 0.35, "max": 0.35}], NIR == 3500),
        ([{"band": "swir", "below": 0.2}], (SWIR < 2000) & (SWIR > 0)),
        ([{"band": "ndvi", "min": 0.2}], 2 * NIR >= 3 * RED),
        ([{"index": ["nir", "red"], "min": 0.2}], 2 * NIR >= 3 * RED),
        ([{"index": ["nir", "red"], "above": 0.2}], 2 * NIR > 3 * RED),
        ([{"index": ["nir", "swir"], "min": 0}], (NIR >= SWIR) & (SWIR > 0)),
        ([{"band": 1, "max": 0.2}, {"band": 2, "min": 0.3}], (RED <= 2000) & (NIR >= 3000)),
    ],
)
def test_ranges_hold_physical_values_and_never_nodata(where, expected):
    assert_region(expected, *where)


@given(
    st.sampled_from(["min", "above", "max", "below"]),
    st.integers(-400, 400),
    st.sampled_from([1, -1, 3, 275]),
    st.integers(-20, 20),
    st.sampled_from([float, np.float32]),
)
def test_bounds_agree_with_exact_arithmetic(key, bound, scale, offset, tag):
    stored = np.arange(-128, 128)
    physical = stored * scale + offset
    holds = {"min": np.greater_equal, "above": np.greater, "max": np.less_equal, "below": np.less}
    scaling = float(tag(scale / 1e4)), float(tag(offset / 1e4))
    low, high = stored_range({key: bound / 1e4}, np.dtype("i1"), *scaling)
    assert np.array_equal((stored >= low) & (stored <= high), holds[key](physical, bound))


@pytest.mark.parametrize("in_file", [False, True])
def test_a_coarser_raster_with_holes_that_covers_part_of_the_scene(tmp_path, in_file):
    heights = np.repeat(np.arange(15, dtype=np.float32)[:, None] / 10, 25, axis=1)
    heights[:, 3], heights[:, 4] = np.nan, -9999
    source = raster(heights, GRID.resampled(Affine.scale(2), 15, 25), _FillValue=-9999)
    if in_file:
        source.rio.to_raster(source := tmp_path / "dem.tif")
    has_value = (ROWS < 30) & ((COLS < 6) | (COLS >= 10))
    assert_region(has_value & (ROWS < 8), {"raster": source, "max": 0.3})
    assert_region(has_value, {"raster": source, "above": -1e200})


def test_polygons_in_another_crs_hold_the_pixel_centres(tmp_path):
    ring = shapely.Point(500_201, 4_999_803).buffer(150) - shapely.box(500_170, 0, 500_230, 1e7)
    shapes = [
        ring,
        shapely.box(500_300, 4_999_500, 500_900, 4_999_800),
        shapely.box(6e5, 0, 7e5, 9),
    ]
    frame(shapes).to_crs(4326).to_file(path := tmp_path / "zones.gpkg")
    inside = shapely.contains_xy(shapely.union_all(shapes), X, Y)
    assert_region(inside, {"inside": path})
    assert_region(~inside & (RED > 2000), {"outside": frame(shapes)}, {"band": 1, "above": 0.2})


def random_rules(count, seed):
    rng = np.random.default_rng(seed)
    rules, statements, masks = [], [], []
    for _ in range(count):
        red, swir, k = rng.integers(1, 11) * 500, rng.integers(1, 11) * 500, int(rng.integers(3))
        probability, confidence = rng.uniform(0.05, 0.95, 2)
        where = {"band": "red", "min": red / 1e4}, {"band": "swir", "max": swir / 1e4}
        rules.append(
            rule(*where, classes=LEGEND.names[k], probability=probability, confidence=confidence)
        )
        statements.append(Statement([[k]], [probability], confidence))
        masks.append(((red <= RED) & (swir >= SWIR) & (SWIR > 0))[VALID])
    return rules, statements, np.transpose(masks)


@pytest.mark.parametrize("count", [1, 5, 32, 70])
def test_equals_pooling_with_each_pixel_as_a_cell(count):
    rules, statements, covers = random_rules(count, seed=count)
    expected = pool_statements(statements, covers, np.ones(len(covers)), PRIORS)
    image, records = pixel_priors(rules)
    assert pytest.approx(expected.probabilities, abs=1e-6) == image[:, VALID].T
    assert [own["weight"] for own in records] == pytest.approx(expected.weights)
    assert [own["pixels"] for own in records] == covers.sum(axis=0).tolist()
    assert all(0 < own["weight_kept"] <= 1 for own in json.loads(json.dumps(records)))


def sample_at(rows, cols, labels):
    return {"points": frame(shapely.points(X[rows, cols], Y[rows, cols]), label=labels)}


def test_chunks_change_no_bit():
    rng = np.random.default_rng(1)
    # Its edges run through pixel centres.
    diamond = shapely.Point(X[20, 25], Y[20, 25]).buffer(150, quad_segs=1)
    rules = [*random_rules(9, seed=0)[0], rule({"inside": frame([diamond])})]
    sample = sample_at(*rng.integers(0, 40, (2, 60)), rng.choice(LEGEND.names, 60))
    first, *others = (
        pixel_priors({"rule": rules, "sample": sample}, chunks=chunks)
        for chunks in [(40, 50), (17, 23), (3, 50), (40, 7)]
    )
    for image, records in others:
        assert np.array_equal(image, first[0], equal_nan=True)
        assert records == first[1]


def test_a_sample_counts_in_its_own_cell_and_only_under_a_rule(caplog):
    bright, dark = np.argwhere(VALID & (RED > 4000))[:10], np.argwhere(VALID & (RED < 1000))[:5]
    rows, cols = np.vstack([bright, dark, np.argwhere(~VALID & (RED > 4000))[:4], bright[:1]]).T
    sample = sample_at(rows, cols, ["Forest"] * 19 + ["glacier"])
    rules = [rule({"band": "red", "min": 0.2}), rule({"band": "red", "above": 0.4}, confidence=0)]
    image, records = pixel_priors({"rule": rules, "sample": sample})

    statements = [Statement([[2]], [0.9], 0.8)]
    areas = [(VALID & own).sum() for own in (RED > 4000, (RED >= 2000) & (RED <= 4000))]
    observed = np.zeros(10, int), np.ones(10, int)
    expected = pool_statements(statements, np.ones((2, 1)), np.array(areas), PRIORS, observed)
    assert image[:, *bright[0]] == pytest.approx(expected.probabilities[0], abs=1e-5)
    assert (image[:, *dark[0]] == PRIORS.astype(np.float32)).all()
    assert records[0]["weight_kept"] < 0.3
    assert "glacier" in caplog.text


def test_a_rule_with_no_confidence_leaves_the_prior_to_the_sample():
    sample = sample_at(*np.argwhere(VALID)[:8].T, ["forest"] * 6 + ["water"] * 2)
    image, _ = pixel_priors({"rule": [rule(confidence=0)], "sample": sample})
    assert np.allclose(image[:, VALID].T, (2 * PRIORS + [0, 6, 2]) / 10)


def test_weight_is_kept_alone_and_lost_to_an_opponent(caplog):
    dark, bright = {"band": "red", "below": 0.2}, {"band": "red", "min": 0.2}
    opponent = rule(bright, probability=0.1, confidence=0.9)
    rules = [rule(dark), rule(bright), opponent, rule({"band": "red", "min": 1500})]
    alone, lost, _, idle = prepare(rules)[2]
    assert alone["weight_kept"] == 1
    assert lost["weight_kept"] == pytest.approx(lost["weight"] / alone["weight"], abs=1e-6)
    assert lost["weight_kept"] < 0.2
    assert (idle["pixels"], idle["weight"], idle["weight_kept"]) == (0, 0, 0)
    assert "No valid pixel meets the conditions of: rule 4." in caplog.text


def with_sets(*sets):
    sets = [{"classes": classes, "probability": share} for classes, share in sets]
    return {"where": [], "sets": sets, "confidence": 0.8}


@pytest.mark.parametrize(
    ("mistaken", "words"),
    [
        (rule(classes="watr"), "key 'classes': the model has no class 'watr'; it has field, "),
        (rule(classes=3), "key 'classes': the model has no class 3"),
        (rule(classes=list(LEGEND.names)), "key 'classes': these are all"),
        (with_sets(("water", 0.2), ("Water", 0.3)), "set 2, key 'classes': .* 'Water' twice"),
        (with_sets(("water", 0.2), (["field", "forest"], 0.3)), "key 'probability': .* not 0.5"),
        (rule({"band": "blue", "min": 0}), "key 'band': there is no band 'blue'"),
        (rule({"index": ["nir", 9], "min": 0}), "key 'index': there is no band 9"),
        (rule({"index": ["nir", 2], "min": 0}), "key 'index': .* two different bands"),
        (rule({"raster": "absent.tif", "min": 0}), "key 'raster': .*absent.tif"),
        (rule({"inside": "absent.gpkg"}), "key 'inside': .*absent.gpkg"),
        (rule({"inside": frame([shapely.Point(X[0, 0], Y[0, 0])])}), "key 'inside': .*polygons"),
        (rule({"outside": frame([shapely.box(0, 0, 9, 9)])}), "key 'outside': .*misses the scene"),
    ],
    ids=range(12),
)
def test_a_rule_that_does_not_fit_the_scene_or_model_is_named(mistaken, words):
    with pytest.raises(InputError, match=f"^the rules, rule 2.*{words}[^\n]*$"):
        prepare([rule(), mistaken])


def test_classes_without_names_go_by_their_codes():
    image, _ = pixel_priors([rule(classes=[20, "30"])], legend=Legend.from_codes([10, 20, 30]))
    assert np.nanmax(image[0]) < 0.2


@pytest.mark.parametrize(
    ("sample", "words"),
    [
        ({"points": frame([shapely.box(5e5, 0, 6e5, 5e6)], label=["water"])}, "points only"),
        (sample_at([1, 2], [1, 2], [1, 2]), "no class of"),
    ],
)
def test_a_sample_of_polygons_or_of_other_classes_is_refused(sample, words):
    with pytest.raises(InputError, match=f"sample, key 'points': .*{words}"):
        prepare({"rule": [rule()], "sample": sample})


def test_too_many_cells_are_refused(monkeypatch):
    monkeypatch.setattr(signatures, "MAX_CELLS", 20)
    with pytest.raises(InputError, match="more than 20 different ways"):
        prepare(random_rules(32, seed=0)[0])


def test_a_raster_that_changes_between_the_passes_is_refused(tmp_path):
    raster(np.zeros(GRID.shape, np.uint8)).rio.to_raster(path := tmp_path / "a.tif")
    blocks, priors, _ = prepare([rule({"raster": path, "min": 1})])
    raster(np.ones(GRID.shape, np.uint8)).rio.to_raster(path)
    with pytest.raises(InputError, match="changed"):
        blocks.map(priors.cells).fold(np.append, "")


@pytest.fixture(scope="module")
def raleigh():
    scene = rsindep.open_scene(SAMPLE / "raleigh.tif")
    return scene, rsindep.train(scene, SAMPLE / "training.gpkg", field="label")


def test_the_sample_rules_improve_the_sample_map(raleigh):
    plain, ruled = (
        rsindep.assess(
            rsindep.classify(*raleigh, rules=rules), SAMPLE / "reference.gpkg", field="label"
        )
        for rules in (None, SAMPLE / "rules.toml")
    )
    assert ruled["overall_accuracy"] > plain["overall_accuracy"] + 0.03


def test_classify_changes_only_the_pixels_under_a_rule(raleigh):
    rules = [rule({"band": "B4", "above": 70}, classes="forest")]
    plain, ruled = (
        rsindep.classify(*raleigh, probabilities=True, rules=own)["probabilities"].values
        for own in (None, rules)
    )
    covered = raleigh[0]["B4"].values > 70
    assert np.array_equal(plain[:, ~covered], ruled[:, ~covered], equal_nan=True)
    forest = raleigh[1].classes.find("forest")
    assert np.nanmean(ruled[forest, covered]) > np.nanmean(plain[forest, covered]) + 0.05


@pytest.mark.parametrize("context", [False, True])
def test_the_map_is_the_same_for_any_chunks(raleigh, context):
    whole, pieces = (
        rsindep.classify(scene, raleigh[1], rules=SAMPLE / "rules.toml", context=context)
        for scene in (raleigh[0], rsindep.open_scene(SAMPLE / "raleigh.tif", chunks=(150, 190)))
    )
    assert np.array_equal(whole, pieces)
    assert whole.attrs["rules"] == pieces.attrs["rules"]
