"""Rules of the source's layout that no linter checks."""

import ast
from collections import Counter
from graphlib import TopologicalSorter

import rsindep
from rsindep.accessor import Accessor
from tests.shared_data import ROOT

TREES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): ast.parse(
        path.read_text("utf-8")
    )
    for path in (ROOT / "rsindep").rglob("*.py")
}


def test_no_module_imports_itself_through_others():
    imports = {
        name: {node.module for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)}
        - {"rsindep"}
        for name, tree in TREES.items()
    }
    parents_left_out = {
        name: {x for x in found if not name.startswith(f"{x}.")} for name, found in imports.items()
    }
    assert set(TopologicalSorter(parents_left_out).static_order()) >= set(TREES)


def test_no_class_name_has_two_meanings():
    classes = (
        node for tree in TREES.values() for node in ast.walk(tree) if isinstance(node, ast.ClassDef)
    )
    uses = Counter(node.name.lstrip("_") for node in classes)
    assert [name for name, count in uses.items() if count > 1] == []


def test_only_the_scene_reads_how_a_band_is_stored():
    stored_as = {"scale_factor", "add_offset", "missing_value", "valid_range"}
    for name, tree in TREES.items():
        texts = {node.value for node in ast.walk(tree) if isinstance(node, ast.Constant)}
        assert name.startswith("rsindep.scene") or not texts & stored_as, name


def test_each_public_name_loads_and_each_method_has_its_functions_help():
    assert all(getattr(rsindep, name).__doc__ for name in rsindep.__all__)
    methods = [name for name in vars(Accessor) if not name.startswith("_")]
    assert {getattr(Accessor, name) for name in methods} <= {
        getattr(rsindep, x) for x in rsindep.__all__
    }
