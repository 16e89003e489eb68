import os

import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

# Test processes already fill the cores, and BLAS threads that wait for a core spin.
os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"
threadpool_limits(1)

# A fresh checkout compiles every kernel. Two workers that meet one at the same time would both
# compile it, so each starts with a half of the methods, and later finds the other's on disk.
HALVES = {
    "learning": ("methods/classification", "methods/regression", "methods/spatial", "learning"),
    "dependence": ("methods/density", "methods/independence", "dependence"),
}
# Long tests go next, so that the short ones are left to even out the workers.
LONG = ("cli/test_cluster", "docs", "cli", "report", "rules", "scene/test_http", "engine")
ORDER = (*HALVES["learning"], *HALVES["dependence"], *LONG, "")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file stays on one worker, which makes its fixtures once. The manual's pages share none."""

    def name_of(item):
        return item.nodeid.removeprefix("tests/").partition("::")[0]

    items.sort(key=lambda item: [name_of(item).startswith(x) for x in ORDER].index(True))
    for item in items:
        name = name_of(item)
        half = next((half for half, parts in HALVES.items() if name.startswith(parts)), None)
        if not name.startswith("docs"):
            item.add_marker(pytest.mark.xdist_group(half or name))
