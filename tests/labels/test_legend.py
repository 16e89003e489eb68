import numpy as np
import pytest
import rasterio
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st

from rsindep.errors import InputError
from rsindep.labels.colours import as_rgb
from rsindep.labels.legend import Legend
from rsindep.labels.sidecar import legend_of_file
from rsindep.limits import MAX_CLASSES

CODES = st.sampled_from([0, 1, 2, 254, 255, 256, 65534, 65535, 65536, -1, -2, 2**31 - 2])


@given(st.sets(CODES | st.integers(0, 300), min_size=1))
def test_codes_are_kept_and_never_equal_nodata_or_the_reject_code(codes):
    legend = Legend.from_codes(codes)
    values = [*legend.codes, legend.nodata, legend.reject_code]
    assert set(legend.codes) == codes
    assert len(set(values)) == len(values)
    stored = np.array(values, legend.dtype)
    assert legend.indices(stored).tolist() == [*range(len(codes)), -1, -1]
    assert Legend.from_json(legend.to_json()) == legend


@pytest.mark.parametrize(
    ("codes", "dtype"),
    [
        (range(254), "uint8"),
        (range(255), "uint16"),
        ([0, 255], "uint8"),
        ([256], "uint16"),
        ([-1, 3], "int32"),
        ([70000], "int32"),
    ],
)
def test_the_type_is_the_smallest_that_fits(codes, dtype):
    legend = Legend.from_codes(codes)
    assert legend.dtype == dtype
    assert legend.reject_code not in (*codes, legend.nodata)


def test_default_colours_are_distinct_and_natural():
    assert len(set(Legend.from_codes(range(MAX_CLASSES)).colours)) == MAX_CLASSES
    legend = Legend.from_names(["Open_water", "mixed forest", "pine forest", "urban"])
    assert [np.argmax(as_rgb(colour)) for colour in legend.colours] == [1, 2, 1, 0]
    assert len(set(legend.colours)) == 4


def test_too_many_classes_are_refused():
    with pytest.raises(InputError, match="the limit is"):
        Legend.from_codes(range(MAX_CLASSES + 1))


@pytest.mark.parametrize(
    "text",
    [
        "[]",
        "{",
        '{"codes": 1, "names": 1, "colours": 1}',
        '{"codes": [], "names": [], "colours": []}',
        '{"codes": [1.5], "names": ["a"], "colours": ["#000000"]}',
        '{"codes": [1], "names": ["a\\u001b[2J"], "colours": ["#000000"]}',
        '{"codes": [1], "names": ["a"], "colours": ["red;x"]}',
        '{"codes": [1, 1], "names": ["a", "b"], "colours": ["#000000", "#000000"]}',
    ],
)
def test_a_damaged_legend_is_refused(text):
    with pytest.raises(InputError):
        Legend.from_json(text)


@pytest.mark.parametrize(
    "text",
    [
        "class,colour\nForest,#FF0000\nopen water,blue\n",
        "forest;255;0;0\nopen water;0;0;255\n",
        "code,name,color\n1,forest,#f00\n2,open water,#00f\n",
        "code,name,red,green,blue\n1,forest,255,0,0\n2,open water,0,0,255\n",
        "code,name,colour\n1,Open water,blue\n2,forest,red\n",
        "1 0 0 255 255 open water\n5 255 0 0 255 forest\n",
        "colour,class\n#f00,forest\n#0000FF,open water\n",
        "Colours of the map, 2020\n\nnote;Hex;Class name\ndense;#f00;forest\n;#00f;open water\n",
        "id,class,colour,area\n7,forest,red,10\n8,open water,blue,200\n",
        "blue,green,red,pixels,value\n0,0,255,3,1\n255,0,0,4,2\n",
        'class,colour\nforest,255,0,0\nopen water,"rgb(0, 0, 255)"\nother,\n',
        "Class colours for 2020\nvalue red green blue\n1 255 0 0\n2 0 0 255\n",
        "# GDAL\nnv 0 0 0 0\n1   255 0 0\n2 0 0 255 255\n",
        "# QGIS\nINTERPOLATION:EXACT\n1.0,255,0,0,255,forest\n2.0,0,0,255,255,water\n",
    ],
)
def test_colour_files(tmp_path, text):
    (tmp_path / "colours.txt").write_text(text)
    legend = Legend.from_names(["forest", "open water"]).with_colours(tmp_path / "colours.txt")
    assert legend.colours == ("#ff0000", "#0000ff")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("forest,#ff00\nwater,blue\n", "class 'forest': '#ff00' is not a colour"),
        ("class,colour\n", "holds no colours"),
        ("", "holds no colours"),
    ],
)
def test_a_bad_colour_file(tmp_path, text, cause):
    (tmp_path / "colours.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        Legend.from_names(["forest", "water"]).with_colours(tmp_path / "colours.csv")


def test_colours_by_name_or_code(caplog):
    legend = Legend.from_names(["a", "b"])
    assert legend.with_colours({"A": (1, 2, 3), 2: "#abc", "c": "red"}).colours == (
        "#010203",
        "#aabbcc",
    )
    assert "colours for c are not used" in caplog.text
    with pytest.raises(InputError, match="the classes are a, b"):
        legend.with_colours({"c": "red"})
    with pytest.raises(InputError, match="not a colour"):
        legend.with_colours({"a": (0, 0, 256)})


def test_names_and_colours_of_another_tools_map(tmp_path):
    path = tmp_path / "map.tif"
    with rasterio.open(path, "w", "GTiff", 2, 2, 1, None, Affine.scale(2), "uint8", 0) as file:
        file.write_colormap(1, {1: (1, 2, 3), 3: (4, 5, 6)})
    assert legend_of_file(path) is None
    names = "".join(f"<Category>{name}</Category>" for name in ("none", "wood", "", "sea"))
    (tmp_path / "map.tif.aux.xml").write_text(
        f'<PAMDataset><PAMRasterBand band="1"><CategoryNames>{names}</CategoryNames>'
        "</PAMRasterBand></PAMDataset>"
    )
    assert legend_of_file(path) == Legend((1, 3), ("wood", "sea"), ("#010203", "#040506"))
