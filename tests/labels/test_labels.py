from dataclasses import replace

import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from rasterio.control import GroundControlPoint
from rasterio.crs import CRS
from rasterio.transform import from_gcps

from rsindep.errors import InputError
from rsindep.geo.grid import Grid
from rsindep.geo.vectors.spelled_numbers import parse_numbers
from rsindep.labels.legend import Legend
from rsindep.labels.reading import read_labels
from rsindep.limits import MAX_CLASSES
from tests.label_fixtures import GRID, UTM, array_of, centres, class_map_of, frame_of, write_raster
from tests.shared_data import SAMPLE, SHARED, needs_shared_data

PIXELS = [(2, 3), (10, 40), (39, 49)]
POINTS = frame_of(centres(*PIXELS), label=["water", "лес", "water"])
EXPECTED = [(2, 3, "water"), (10, 40, "лес"), (39, 49, "water")]


def listed(labels):
    cols, rows = shapely.get_coordinates(shapely.centroid(labels.shapes)).astype(int).T
    names = [labels.legend.names[index] for index in labels.targets]
    return list(zip(rows.tolist(), cols.tolist(), names, strict=True))


def classes_of(values):
    labels = read_labels(frame_of(centres((0, 0)) * len(values), label=values), GRID)
    return labels.legend, labels.targets.tolist()


@pytest.mark.parametrize("suffix", ["gpkg", "shp", "geojson"])
@pytest.mark.parametrize("crs", [UTM, 4326, 3035])
@pytest.mark.parametrize("as_polygons", [False, True])
def test_vector_files_in_any_crs(tmp_path, suffix, crs, as_polygons):
    frame = POINTS.set_geometry(POINTS.buffer(4)) if as_polygons else POINTS
    frame.to_crs(crs).to_file(tmp_path / f"labels.{suffix}")
    labels = read_labels(tmp_path / f"labels.{suffix}", GRID)
    assert listed(labels) == EXPECTED
    assert labels.only_points != as_polygons


def test_layers_are_named_and_never_joined_unasked(tmp_path):
    path = tmp_path / "labels.gpkg"
    POINTS[:1].to_file(path, layer="a")
    POINTS[1:].to_crs(4326).to_file(path, layer="b")
    with pytest.raises(InputError, match=r"has the layers a, b.*labels\.gpkg:a"):
        read_labels(path, GRID)
    assert listed(read_labels(f"{path}:b", GRID)) == EXPECTED[1:]
    assert listed(read_labels(f"{path}:a,b", GRID)) == EXPECTED


@pytest.mark.parametrize(
    ("header", "options"),
    [
        (("x", "y"), {}),
        (("POINT_X", "POINT_Y"), {"sep": "\t"}),
        (("Easting (m)", "Northing (m)"), {"sep": ";", "decimal": ",", "encoding": "utf-8-sig"}),
        (("lon", "lat"), {"decimal": ","}),
        (("Longitude", "Latitude"), {"sep": ";", "decimal": ",", "lineterminator": "\r\n"}),
    ],
)
def test_tables_of_points(tmp_path, header, options):
    points = POINTS.to_crs(4326) if header[0].lower().startswith("lon") else POINTS
    table = {header[1]: points.geometry.y, header[0]: points.geometry.x}
    points.drop(columns="geometry").assign(**table).to_csv(tmp_path / "a.csv", **options)
    assert listed(read_labels(tmp_path / "a.csv", GRID)) == EXPECTED


def test_a_table_with_a_title_gaps_and_a_footer(tmp_path, caplog):
    (tmp_path / "a.csv").write_text("Survey\n\nx,y,class\n500035,4999975,a\n,,\n,,b\n500035,1,NA\n")
    assert listed(read_labels(tmp_path / "a.csv", GRID)) == [(2, 3, "a")]
    assert "1 feature with an empty label" in caplog.text
    assert "1 feature with an empty or broken geometry" in caplog.text


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", b"a,b\n1,2\n", "no header that names coordinates"),
        ("a.csv", b"x,y,class\n", "no features"),
        ("a.csv", b"x,y,class\n500035,5,4999975,5,a\n", "line 2 .* more cells"),
        ("a.csv", b"x,y,class\n500035E,4999975,a\n", "'500035E' in column 'x'"),
        ("a.csv", b'x,y,class\n1,2,"a\n3,4,b\n', "well-formed"),
        ("a.csv", b"x,y,class\n1,2,for\xeat\n", "not UTF-8"),
        ("a.csv", b"x,easting,y,class\n1,1,2,a\n", "more than one set"),
        ("a.gpkg", b"nothing", "cannot read .*a.gpkg"),
        ("a.tif", b"nothing", "cannot open"),
    ],
)
def test_a_bad_file_gets_one_line(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=cause) as caught:
        read_labels(tmp_path / name, GRID)
    assert "\n" not in str(caught.value)


def test_a_malformed_geojson_feature_is_not_dropped(tmp_path):
    (tmp_path / "a.geojson").write_text(POINTS.to_json().replace('"Feature"', '"feature"', 1))
    with pytest.raises(InputError, match="lists 3 features"):
        read_labels(tmp_path / "a.geojson", GRID)


@pytest.mark.parametrize(
    ("texts", "marks", "expected"),
    [
        (["1,022", "13.5"], ".", [1022, 13.5]),
        (["1.022", "13,5"], ".", [1022, 13.5]),
        (["1,022", "13"], ",", [1.022, 13]),
        (["1.022", "-1e3"], ".", [1.022, -1000]),
        (["1 022,5", "1.234.567"], ",", [1022.5, 1234567]),
    ],
)
def test_spelled_numbers(texts, marks, expected):
    assert parse_numbers(texts, marks, "zinc").tolist() == expected


def test_an_ambiguous_number_is_not_guessed():
    with pytest.raises(InputError, match="decimals or thousands"):
        parse_numbers(["1,022", "13"], ".", "zinc")


def test_no_overlap_names_both_extents():
    wrong = POINTS.set_crs(32633, allow_override=True)
    with pytest.raises(InputError, match=r"x 500035 .*32633.*x 500000 .*32632.*--labels-crs"):
        read_labels(wrong, GRID)
    assert listed(read_labels(wrong, GRID, crs="EPSG:32632")) == EXPECTED
    with pytest.raises(InputError, match="is not a CRS"):
        read_labels(wrong, GRID, crs="somewhere")


def test_coordinates_are_taken_as_they_are_without_a_usable_crs():
    assert listed(read_labels(POINTS, replace(GRID, crs=None))) == EXPECTED
    for crs in (None, 4326):
        assert listed(read_labels(POINTS.set_crs(crs, allow_override=True), GRID)) == EXPECTED


def test_rotated_and_gcp_grids():
    rotated = replace(GRID, transform=GRID.transform * Affine.rotation(30))
    gcps = tuple(
        GroundControlPoint(r, c, *(rotated.transform * (c, r))) for r in (0, 40) for c in (0, 50)
    )
    frame = frame_of(centres(*PIXELS), rotated, label=POINTS.label)
    for grid in (rotated, Grid(40, 50, from_gcps(gcps), UTM, gcps)):
        assert listed(read_labels(frame, grid)) == EXPECTED


def test_longitudes_past_180():
    grid = Grid(40, 50, Affine(1, 0, 170, 0, -1, 20), CRS.from_epsg(4326))
    frame = frame_of(centres((2, 3), (2, 20 - 360)), grid, label=["a", "b"])
    assert listed(read_labels(frame, grid)) == [(2, 3, "a"), (2, 20, "b")]


@pytest.mark.parametrize("values", [[0, 300, 7], [0.0, 300.0, 7.0], ["0", "300.0", " 7"]])
def test_integer_codes_are_kept(values):
    legend, targets = classes_of(values)
    assert (legend.codes, targets) == ((0, 7, 300), [0, 2, 1])
    assert legend.nodata not in legend.codes


def test_spellings_are_one_class(caplog):
    legend, targets = classes_of(["Forest", "forest ", "forest", "Bare  soil", "", None, "None"])
    assert (legend.names, legend.codes) == (("Bare soil", "forest", "None"), (1, 2, 3))
    assert targets == [1, 1, 1, 0, 2]
    assert "2 features with an empty label" in caplog.text


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ([0.5, 1], "use regress"),
        (list(range(MAX_CLASSES + 1)), "limit"),
        ([f"c{n}" for n in range(MAX_CLASSES + 1)], "limit"),
        ([None, ""], "is empty"),
    ],
)
def test_values_that_are_no_classes(values, cause):
    with pytest.raises(InputError, match=cause):
        classes_of(values)


def test_bad_geometries_are_repaired_or_counted(caplog):
    bow_tie = shapely.Polygon([(0, 0), (8, 8), (8, 0), (0, 8)])
    flat = shapely.Polygon([(0, 0), (4, 4), (8, 8)])
    shapes = [bow_tie, flat, None, shapely.Polygon(), *centres((-5, 0))]
    labels = read_labels(frame_of(shapes, label=list("abcde")), GRID)
    assert shapely.area(labels.shapes).sum() == 32 and set(labels.targets) == {0}
    for notice in ("Repaired 1 feature ", "3 features with an empty or", "1 feature outside"):
        assert notice in caplog.text


@pytest.mark.parametrize(
    ("fields", "obvious"),
    [
        ({"code": [1, 2, 1], "label": list("aba")}, "label"),
        ({"id": [1, 2, 1], "Class_Name": list("aba"), "note": list("xyz")}, "Class_Name"),
        ({"fid": [1, 2, 3], "habitat": list("aba")}, "habitat"),
        ({"id": [1, 2, 1]}, "id"),
        ({"id": [1, 2, 3]}, None),
        ({"id": [1, 2, 1], "observer": list("aab")}, None),
        ({"label": list("aba"), "class": list("aab")}, None),
    ],
)
def test_the_obvious_field(fields, obvious):
    frame = frame_of(centres(*PIXELS), **fields)
    if obvious:
        assert read_labels(frame, GRID).fields == (obvious,)
    else:
        with pytest.raises(InputError, match=f"--field .* {', '.join(fields)}"):
            read_labels(frame, GRID)


def test_the_sample_labels():
    with rasterio.open(SAMPLE / "raleigh.tif") as file:
        grid = Grid.of_file(file)
    assert read_labels(SAMPLE / "training.gpkg", grid).legend.names[0] == "agriculture"
    assert read_labels(SAMPLE / "training.gpkg", grid, field="CODE").fields == ("code",)
    with pytest.raises(InputError, match="no field 'kind'; its fields are label, code"):
        read_labels(SAMPLE / "training.gpkg", grid, field="kind")


@needs_shared_data
def test_numeric_targets_with_broken_crs_records():
    folder = SHARED / "reference" / "meuse"
    with rasterio.open(folder / "dem.tif") as file:
        grid = Grid.of_file(file)
    labels = read_labels(folder / "meuse.shp", grid, field="zinc,lead", continuous=True)
    assert labels.legend is None and labels.targets.shape == (155, 2)
    assert labels.targets[0].tolist() == [1022, 299]


@pytest.mark.parametrize(
    ("others", "nodata", "codes"),
    [((3, 300), None, (3, 300)), ((3, 300), 9, (0, 3, 300)), ((1, 1), None, (0, 1))],
)
def test_zero_in_a_label_raster(tmp_path, others, nodata, codes):
    values = np.zeros(GRID.shape, "float32")
    values[0, :2] = others
    for source in (
        write_raster(tmp_path / "a.tif", values, nodata=nodata),
        array_of(values, nodata=nodata),
    ):
        assert read_labels(source, GRID).legend.codes == codes


def test_a_label_raster_with_a_wrong_crs(tmp_path):
    wrong, values = replace(GRID, crs=CRS.from_epsg(32633)), np.full(GRID.shape, 4, "uint8")
    for source in (write_raster(tmp_path / "a.tif", values, wrong), array_of(values, wrong)):
        with pytest.raises(InputError, match=r"32633.*32632"):
            read_labels(source, GRID)
        assert read_labels(source, GRID, crs=UTM).legend.codes == (4,)


def test_our_own_map_keeps_its_names_and_loses_its_rejects():
    legend = Legend.from_names(["a", "b"])
    values = np.resize(np.arange(4, dtype="uint8"), GRID.shape)
    assert read_labels(class_map_of(values, legend), GRID).legend == legend
