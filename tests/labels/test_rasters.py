"""Label rasters: their background, pictures of classes, and other programs' attribute tables."""

import geopandas as gpd
import numpy as np
import pytest
import rasterio
import shapely
from click.testing import CliRunner
from rasterio.rio.edit_info import edit
from scipy import ndimage

import rsindep
from rsindep.errors import InputError
from rsindep.labels.reading import read_labels
from tests.label_fixtures import GRID, array_of, write_raster
from tests.shared_data import SHARED, needs_shared_data

ROWS, COLS = np.indices(GRID.shape)


def drawn(ground):
    values = np.full(GRID.shape, ground)
    values[5:15, 5:15], values[20:30, 10:20], values[10:35, 30:45] = 1, 2, 3
    return values


def whole_map(commonest):
    """Squares of three classes in a sea of a fourth, which all border on each other."""
    return np.choose((ROWS // 4 * 2 + COLS // 5) % 6, [commonest] * 3 + [1, 2, 3])


def codes_of(values):
    return read_labels(array_of(values), GRID).legend.codes


@pytest.mark.parametrize("value", [0, -1, 255, 65535])
def test_a_customary_value_is_a_background_by_where_it_lies(value):
    assert codes_of(drawn(value)) == (1, 2, 3)
    assert set(codes_of(whole_map(value))) == {value, 1, 2, 3}
    assert set(codes_of(np.choose(COLS // 13, [value, value, 1, 2]))) == {value, 1, 2}
    cut_out = np.where(np.hypot(ROWS - 20, COLS - 25) < 19, whole_map(4), value)
    assert codes_of(cut_out) == (1, 2, 3, 4)


@pytest.mark.parametrize("value", [-999, -128, 99, 9999, -(2**31)])
def test_labels_drawn_on_any_code_for_no_data(value):
    assert codes_of(drawn(value)) == (1, 2, 3)


def test_plots_that_were_cut_from_a_map():
    classes = np.random.default_rng(0).integers(1, 4, GRID.shape)
    assert codes_of(classes * ((ROWS % 20 < 9) & (COLS % 25 < 9))) == (1, 2, 3)
    with pytest.raises(InputError, match="0 around its classes; declare 0"):
        codes_of(classes * (np.hypot(ROWS % 20 - 6, COLS % 25 - 6) < 6))


@pytest.mark.parametrize("seed", range(5))
def test_a_map_that_is_mostly_class_0_keeps_it(seed):
    grid = type(GRID)(300, 300, GRID.transform, GRID.crs)
    fields = np.random.default_rng(seed).normal(size=(5, *grid.shape))
    fields = ndimage.gaussian_filter(fields, (0, 3, 3))
    fields[0] += 2 * fields.std()
    assert 0 in read_labels(array_of(fields.argmax(axis=0), grid), grid).legend.codes


@pytest.mark.parametrize("value", [0, 255, 200])
def test_gaps_among_parcels_and_an_odd_background_are_in_doubt(value):
    values = drawn(value) if value == 200 else whole_map(4)
    values[10:13, 10:20] = value
    with pytest.raises(InputError, match=rf"write_nodata\({value}\)"):
        codes_of(values)
    assert value not in read_labels(array_of(values).rio.write_nodata(value), GRID).legend.codes
    assert value in read_labels(array_of(values).rio.write_nodata(77), GRID).legend.codes


def test_zeros_along_one_side_are_in_doubt_until_nodata_is_declared(tmp_path):
    values = np.where(ROWS < 20, 0, 1 + COLS // 25).astype("uint8")
    with pytest.raises(InputError, match=r"declare 0 as its nodata .* or another value"):
        codes_of(values)
    path = write_raster(tmp_path / "a.tif", values)
    for nodata, codes in ("0", (1, 2)), ("255", (0, 1, 2)):
        assert (
            not CliRunner()
            .invoke(edit, ["--nodata", nodata, str(path)], obj={"env": rasterio.Env()})
            .exit_code
        )
        assert read_labels(path, GRID).legend.codes == codes


def test_the_commonest_class_of_a_whole_map_is_assessed(tmp_path):
    reference = whole_map(0).astype("uint8")
    paths = [
        write_raster(tmp_path / name, values)
        for name, values in [("a.tif", np.where(reference, reference, 1)), ("b.tif", reference)]
    ]
    assert rsindep.assess(*paths).overall_accuracy == pytest.approx(np.mean(reference > 0))


@needs_shared_data
@pytest.mark.parametrize(
    ("name", "is_map"),
    [
        ("redistributable/raleigh/strata.tif", True),
        ("redistributable/slovenia/label.tif", True),
        ("reference/zion/nlcd.tif", True),
        ("redistributable/raleigh/landsat96_labelled_pixels.tif", False),
        ("redistributable/indian_pines/indian_pines_labels.tif", False),
        ("reference/change/taizhou/label.tif", False),
    ],
)
def test_real_rasters_whose_commonest_value_is_made_0(name, is_map):
    with rasterio.open(SHARED / name) as file:
        _, places, counts = np.unique(file.read(1), return_inverse=True, return_counts=True)
    grid = type(GRID)(*places.shape, GRID.transform, GRID.crs)
    values = np.where(places == counts.argmax(), 0, places + 1)
    assert (0 in read_labels(array_of(values, grid), grid).legend.codes) == is_map


@pytest.mark.parametrize("ground", [(0, 0, 0, 255), (255, 255, 255, 255), (9, 9, 9, 0)])
def test_a_picture_has_a_class_for_each_colour(tmp_path, ground):
    palette = np.array([ground, (0, 0, 255, 255), (0, 128, 0, 255), (255, 0, 0, 255)], "uint8")
    picture = palette[drawn(0)].transpose(2, 0, 1)
    path = write_raster(tmp_path / "a.tif", picture if not ground[3] else picture[:3])
    legend = read_labels(path, GRID).legend
    assert legend.names == legend.colours == ("#0000ff", "#008000", "#ff0000")
    same = write_raster(tmp_path / "b.tif", drawn(0).astype("uint8"), nodata=0)
    assert rsindep.assess(same, path).overall_accuracy == 1


def test_three_bands_that_are_no_picture_of_classes(tmp_path):
    years = np.stack([drawn(4), drawn(5), drawn(6)]).astype("uint8")
    with pytest.raises(InputError, match="--field"):
        read_labels(write_raster(tmp_path / "a.tif", years), GRID)
    assert read_labels(tmp_path / "a.tif", GRID, field="2").legend.codes == (1, 2, 3, 5)
    photo = np.random.default_rng(0).integers(0, 256, (3, *GRID.shape), "uint8")
    with pytest.raises(InputError, match=r"over 500 colours"):
        read_labels(write_raster(tmp_path / "a.tif", photo), GRID)


@pytest.fixture
def classes(tmp_path):
    return write_raster(tmp_path / "map.tif", (drawn(0) * 10).astype("uint8"), nodata=0)


def test_names_in_an_arcgis_table(tmp_path, classes):
    columns = {"Value": [10, 20, 30], "Source": "survey", "Class_name": ["лес", "луг", "sea"]}
    table = gpd.GeoDataFrame(columns, geometry=[shapely.Point(0, 0)] * 3, crs=GRID.crs)
    table.assign(Red=1, Green=2, Blue=[3, 4, 5]).to_file(tmp_path / "t.shp", encoding="CP1251")
    (tmp_path / "t.dbf").rename(tmp_path / "map.tif.vat.dbf")
    with pytest.raises(InputError, match="not UTF-8") as caught:
        read_labels(classes, GRID)
    assert read_labels(classes, GRID, encoding="cp1251").legend.names == ("лес", "луг", "sea")
    (tmp_path / "t.cpg").rename(str(caught.value).rpartition("in the file ")[2])
    legend = read_labels(classes, GRID).legend
    assert (legend.names, legend.colours[2]) == (("лес", "луг", "sea"), "#010205")


@pytest.mark.parametrize(
    ("binning", "usages", "rows"),
    [
        ('Row0Min="10" BinSize="10"', [], [[], [], []]),
        ('Row0Min="5" BinSize="10"', [], [[], [], []]),
        ("", [3, 4], [[10, 10], [20, 20], [30, 30]]),
        ("", [3, 4], [[0.5, 10], [10, 25], [25, 1e12]]),
    ],
)
def test_names_in_a_table_of_bins_or_ranges(classes, binning, usages, rows):
    columns = "".join(
        f'<FieldDefn index="{at}"><Name>c{at}</Name><Type>{1 + (usage == 2)}</Type>'
        f"<Usage>{usage}</Usage></FieldDefn>"
        for at, usage in enumerate([*usages, 2])
    )
    cells = "".join(
        f'<Row index="{at}">' + "".join(f"<F>{cell}</F>" for cell in [*row, "abc"[at]]) + "</Row>"
        for at, row in enumerate(rows)
    )
    classes.with_suffix(".tif.aux.xml").write_text(
        f'<PAMDataset><PAMRasterBand band="1"><GDALRasterAttributeTable {binning}>{columns}{cells}'
        "</GDALRasterAttributeTable></PAMRasterBand></PAMDataset>"
    )
    legend = read_labels(classes, GRID).legend
    assert (legend.codes, legend.names) == ((10, 20, 30), ("a", "b", "c"))


def test_classes_on_nan_keep_their_0():
    values = drawn(np.nan)
    values[15:18, 5:15] = 0
    assert codes_of(values) == (0, 1, 2, 3)


def test_the_margin_of_a_map_is_not_assessed(tmp_path):
    inside = np.hypot(ROWS - 20, COLS - 25) < 19
    result = rsindep.assess(array_of(whole_map(4) * inside), array_of(whole_map(4)))
    assert result.overall_accuracy == 1 and result.confusion.sum() == inside.sum()
