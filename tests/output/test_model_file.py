import io
import json
import pickle
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rsindep.errors import InputError
from rsindep.output import model_file
from rsindep.output.model_file import FORMAT, read_model, write_model

HEADER = {"bands": ["red", "лес"], "scale": 1e-4}
ARRAYS = {"means": np.arange(6.0).reshape(2, 3).T, "count": np.array(3), "none": np.zeros((0, 2))}


def archive_of(path, version=1, method=zipfile.ZIP_DEFLATED, **members):
    with zipfile.ZipFile(path, "w", method) as archive:
        record = {"format": FORMAT, "version": version, "model": {}}
        archive.writestr("header.json", json.dumps(record))
        for name, content in members.items():
            archive.writestr(f"{name}.npy", content)
    return path


def npy(shape, descr="<f8", data=b""):
    stream = io.BytesIO()
    header = {"descr": descr, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(stream, header)
    return stream.getvalue() + data


def assert_is_the_model(path):
    _, header, arrays = read_model(path)
    assert header == HEADER
    np.testing.assert_equal(arrays, ARRAYS)


def test_round_trip(tmp_path):
    write_model(tmp_path / "model", HEADER, ARRAYS)
    assert_is_the_model(tmp_path / "model")


@given(st.data())
def test_damage_gives_one_line_or_does_no_harm(tmp_path_factory, data):
    path = tmp_path_factory.getbasetemp() / "damaged.model"
    write_model(path, HEADER, ARRAYS, overwrite=True)
    content = bytearray(path.read_bytes())
    place = data.draw(st.integers(0, len(content) - 1))
    content[place] ^= data.draw(st.integers(1, 255))
    path.write_bytes(content[: data.draw(st.sampled_from([place, None]))])
    try:
        assert_is_the_model(path)
    except InputError as error:
        assert "\n" not in str(error) and str(path) in str(error)


def test_a_newer_format_is_refused(tmp_path):
    with pytest.raises(InputError, match="upgrade rsindep"):
        read_model(archive_of(tmp_path / "model", version=3))


@pytest.mark.parametrize(
    "content",
    [
        npy((10**12,), data=bytes(8)),
        npy((1,), "|O", pickle.dumps(1).ljust(8)),
        npy((10**12,), "<U0"),
    ],
    ids=["lying header", "pickle", "empty items"],
)
def test_an_array_is_not_trusted(tmp_path, content):
    with pytest.raises(InputError, match="damaged"):
        read_model(archive_of(tmp_path / "model", a=content))


def test_the_unpacked_size_is_limited(tmp_path, monkeypatch):
    monkeypatch.setattr(model_file, "MAX_MODEL_BYTES", 10**5)
    path = archive_of(tmp_path / "model", a=npy((10**5,), data=bytes(8 * 10**5)))
    assert path.stat().st_size < 10**4
    with pytest.raises(InputError, match="the limit is"):
        read_model(path)


def test_a_missing_file(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        read_model(tmp_path / "absent")


@pytest.mark.parametrize("number", ["Infinity", "-Infinity", "NaN", "1e999", "9" * 400])
def test_a_header_holds_only_finite_numbers(tmp_path, number):
    record = json.dumps({"format": FORMAT, "version": 1, "model": {"folds": "?"}})
    with zipfile.ZipFile(tmp_path / "model", "w") as archive:
        archive.writestr("header.json", record.replace('"?"', number))
    with pytest.raises(InputError, match="damaged"):
        read_model(tmp_path / "model")
