"""The disk cache of kernels, on a small package whose files are edited between imports."""

import errno
import importlib
import sys

import pytest
from numba.core.caching import IndexDataCacheFile

FILES = {
    "constants": "STEP = 1\n",
    "lanes": """
from numba.extending import intrinsic

@intrinsic
def ten(context):
    from numba import int64
    return int64(), lambda context, *_: context.get_constant(int64, 10)
""",
    "inner": """
from rsindep.numerics.jit import compiled
from edited import lanes

@compiled
def hundred_more():
    return lanes.ten() + 100
""",
    "outer": """
from rsindep.numerics.jit import compiled
from edited.constants import STEP
from edited.inner import hundred_more

@compiled
def total():
    return hundred_more() + STEP + 1000
""",
}


@pytest.fixture
def package(tmp_path, monkeypatch):
    folder = tmp_path / "edited"
    folder.mkdir()
    for name, text in FILES.items():
        (folder / f"{name}.py").write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    return folder


def run():
    """The kernel's result as a new process would get it, and whether it came from the cache."""
    importlib.import_module("rsindep.numerics.jit")._file_digest.cache_clear()
    for name in [name for name in sys.modules if name.partition(".")[0] == "edited"]:
        del sys.modules[name]
    total = importlib.import_module("edited.outer").total
    return total(), bool(total.stats.cache_hits)


def edit(package, name, old, new):
    (package / f"{name}.py").write_text(FILES[name].replace(old, new))


def test_a_kernel_is_compiled_again_only_when_something_in_it_changes(package):
    assert run() == (1111, False)
    edit(package, "constants", "\n", "\nUNUSED = 5\n")
    edit(package, "lanes", "10", "10")
    assert run() == (1111, True)
    edit(package, "lanes", "10", "20")
    assert run() == (1121, False)
    edit(package, "inner", "100", "200")
    assert run() == (1221, False)
    edit(package, "constants", "1", "2")
    assert run() == (1222, False)
    assert run() == (1222, True)


def test_a_full_disk_is_no_error_and_brings_no_old_kernel_back(package, monkeypatch):
    def no_room(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    run()
    edit(package, "outer", "1000", "20000")
    with monkeypatch.context() as full:
        full.setattr(IndexDataCacheFile, "_save_data", no_room)
        assert run() == (20111, False)
    assert run() == (20111, False)


def test_a_cache_that_names_a_class_which_has_gone_is_replaced(package):
    text = """
from collections import namedtuple
from rsindep.numerics.jit import compiled

Old = namedtuple("Old", "value")

@compiled
def unpacked(held):
    return held.value

@compiled
def total():
    return unpacked(Old(7))
"""
    for name in ("Old", "Renamed"):
        (package / "outer.py").write_text(text.replace("Old", name))
        assert run() == (7, False)


def test_a_cut_cache_file_is_replaced(package):
    run()
    for file in package.glob("__pycache__/*.nb?"):
        file.write_bytes(b"")
    assert [run(), run()] == [(1111, False), (1111, True)]
