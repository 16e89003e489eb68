"""The rules format: what it reads, and the one line that each mistake gets."""

import tomllib
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rsindep.errors import InputError
from rsindep.limits import MAX_RULES
from rsindep.rules.reading import read_rules
from tests.shared_data import SAMPLE

TEXT = """
[sample]
points = "plots.csv"

[[rule]]
name = "Лес"
where = [
  { raster = "maps/dem.tif", band = 2, below = 900 },
  { index = ["nir", 3], min = 0.6 },
  { outside = "/data/town.gpkg" },
]
classes = "forest"
probability = 0.9
confidence = 0.8
"""
RULE = {"name": "wet", "where": [], "classes": ["water"], "probability": 0.9, "confidence": 0.8}
SETS = {"classes": None, "probability": None}


def refusal(source):
    with pytest.raises(InputError) as caught:
        read_rules(source)
    message = str(caught.value)
    assert message.isprintable()
    assert len(message) < 400
    return message


def saved(tmp_path, content):
    path = tmp_path / "rules.toml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.mark.parametrize("text", [TEXT, "\ufeff" + TEXT.replace("\n", "\r\n")])
def test_a_file_is_read_with_paths_from_its_folder(tmp_path, text):
    rules = read_rules(path := saved(tmp_path, text))
    (rule,) = rules.rules
    assert (rule.name, rule.confidence) == ("Лес", 0.8)
    assert [(own.classes, own.probability) for own in rule.sets] == [(("forest",), 0.9)]
    ranges = [(own.bands, own.bounds) for own in rule.ranges]
    assert ranges == [((2,), {"below": 900}), (("nir", 3), {"min": 0.6})]
    assert not rule.areas[0].inside
    near = [path, tmp_path / "plots.csv", tmp_path / "maps" / "dem.tif"]
    assert rules.files == [*map(str, near), "/data/town.gpkg"]


def test_a_mapping_and_a_list_read_like_the_file():
    document = tomllib.loads((SAMPLE / "rules.toml").read_text())
    read = [
        [(r.name, r.confidence, [x.bounds for x in r.ranges]) for r in read_rules(source).rules]
        for source in (SAMPLE / "rules.toml", document, document["rule"])
    ]
    assert read[0] == read[1] == read[2]
    assert len(read[0]) == 4


def test_numpy_numbers_are_numbers():
    where = {"band": np.int64(2), "min": np.float32(0.5), "max": np.int16(3)}
    (own,) = read_rules([RULE | {"where": where}]).rules[0].ranges
    assert (own.bands, own.bounds) == ((2,), {"min": 0.5, "max": 3})


@pytest.mark.parametrize(
    ("change", "key", "words"),
    [
        ({"confidense": 0.8}, "confidense", "did you mean 'confidence'"),
        ({"confidence": None}, "confidence", "missing"),
        ({"confidence": 1}, "confidence", "below 1"),
        ({"confidence": True}, "confidence", "not true"),
        ({"confidence": "0.8"}, "confidence", "without quotes"),
        ({"confidence": float("nan")}, "confidence", "not nan"),
        ({"confidence": 10**5000}, "confidence", "huge"),
        ({"probability": 90}, "probability", "for 90% write 0.9"),
        ({"probability": -0.1}, "probability", "from 0 to 1"),
        ({"probability": [0.5, 0.4]}, "probability", "not a list"),
        ({"classes": []}, "classes", "empty"),
        ({"classes": [1.5]}, "classes", "name or a whole number"),
        ({"classes": [True]}, "classes", "not true"),
        ({"sets": []}, "sets", "either"),
        (SETS | {"sets": []}, "sets", "empty"),
        (SETS | {"sets": [{"classes": "a", "probability": 0.6}] * 2}, "probability", "over 1"),
        (SETS | {"sets": [{"classes": "a", "confidence": 0.6}]}, "confidence", "no such key"),
        ({"where": None}, "where", "where = []"),
        ({"where": "__import__('os')"}, "where", "expected a table"),
        ({"where": [{"band": 1, "min": 0}] * 33}, "where", "limit is 32"),
        ({"where": {"min": 3}}, "band", "missing"),
        ({"where": {"band": "B1"}}, "band", "needs a bound"),
        ({"where": {"band": ["B1", "B2"], "min": 1}}, "band", "one band"),
        ({"where": {"band": "B1", "mni": 3}}, "mni", "did you mean 'min'"),
        ({"where": {"band": "B1", "min": 5, "max": 3}}, "min", "no value has"),
        ({"where": {"band": "B1", "max": 3, "above": 3}}, "above", "no value has"),
        ({"where": {"band": "B1", "min": 1, "above": 3}}, "above", "either"),
        ({"where": {"band": "B1", "max": float("inf")}}, "max", "finite"),
        ({"where": {"band": "B1", "index": [1, 2], "max": 0}}, "band", "does not go with"),
        ({"where": {"index": "ndvi", "min": 0.5}}, "index", "two bands"),
        ({"where": {"index": [4, 3], "min": 60}}, "min", "-1 to 1"),
        ({"where": {"inside": "a.gpkg", "min": 1}}, "min", "does not go with"),
        ({"where": {"inside": 3}}, "inside", "path"),
        ({"where": {"raster": "data\new.tif", "min": 1}}, "raster", "backslash"),
        ({"where": {"raster": "a.tif", "band": "red", "min": 1}}, "band", "number"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mistake_names_the_rule_and_the_key(change, key, words):
    rule = {name: value for name, value in (RULE | change).items() if value is not None}
    message = refusal([RULE | {"name": "fine"}, rule])
    assert "rule 2 'wet'" in message
    assert f"key {key!r}" in message
    assert words in message


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (TEXT.replace("0.9", "90%"), "rule 1, at 'probability = 90%'"),
        (TEXT.replace("0.8", "0,8"), "rule 1, at 'confidence = 0,8'"),
        (TEXT + "confidence = 0.5\n", "rule 1, at 'confidence = 0.5'"),
        (TEXT.replace("[[rule]]", "[[rules]]"), "did you mean 'rule'"),
        (TEXT.replace("points", "file"), "sample, key 'file'"),
        (TEXT + TEXT[TEXT.index("[[") :], "the same name"),
        (TEXT.encode("cp1251"), "UTF-8"),
        ("", "no rule"),
        ("#" * 2**21, "too large"),
        ("a = " + "[" * 10**4, "too long"),
        ("a = " + "9" * 10**4, "too long"),
        ("[[rule]]\n" * (MAX_RULES + 1), f"limit is {MAX_RULES}"),
    ],
    ids=range(12),
)
def test_a_bad_file_gets_one_line(tmp_path, content, words):
    message = refusal(saved(tmp_path, content))
    assert "rules.toml" in message
    assert words in message


def test_what_is_no_rules_file_gets_one_line(tmp_path):
    assert "No such file" in refusal(tmp_path / "absent.toml")
    assert "directory" in refusal(tmp_path)
    assert "a mapping" in refusal(3)


KEYS = st.sampled_from([*RULE, "sets", "band", "index", "raster", "inside", "min", "below"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=5,
)


@settings(max_examples=200)
@given(KEYS, VALUES, st.booleans())
def test_any_value_is_read_or_refused_in_one_line(key, value, in_condition):
    change = {"where": {"band": 1, "min": 0, key: value}} if in_condition else {key: value}
    with suppress(InputError):
        assert len(read_rules([RULE | change]).rules) == 1
        return
    assert "rule 1" in refusal([RULE | change])
