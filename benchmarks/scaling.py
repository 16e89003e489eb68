"""A tile on a loopback cluster, and ten tiles: `scaling [cluster [COMMAND...]] [mosaic]`."""

import sys

from benchmarks.layouts import commands
from benchmarks.scenes import Scene
from benchmarks.timing import heading, row, rsindep
from tests.local_cluster import local_cluster

TILE = Scene()


def _commands(*files):
    jobs = commands(list(files), TILE.points(), "value", later=None, tested=0)
    # Models of single pixels read the most for their arithmetic, which is a cluster's hardest case.
    return jobs | {name: [*jobs[name], "--spatial", "off"] for name in ("train", "regress")}


def cluster():
    jobs = _commands(*TILE.files())
    rsindep("train", *jobs["train"])
    names = ["test", "map", "select", "classify", "regress"]
    names = [name for name in names if name in sys.argv] or names
    times = {name: [rsindep(name, *jobs[name]).seconds] for name in names}
    for workers in 1, 2:
        with local_cluster(workers) as running:
            for name in names:
                # Workers of a standing cluster have imported and loaded everything before.
                warm_up = "--aoi", "500000,4490000,520000,4500000", "--scheduler", running.address
                rsindep(name, *jobs[name], *warm_up)
                run = rsindep(name, *jobs[name], "--scheduler", running.address)
                times[name].append(run.seconds)
    heading("command", "2 threads", "1 worker", "2 workers", "speed-up", "over 2 threads")
    for name, (local, one, two) in times.items():
        row(
            name,
            *(f"{x:.1f} s" for x in (local, one, two)),
            f"{one / two:.2f}",
            f"{two / local:.2f}",
        )


def mosaic():
    tile, ten = _commands(*TILE.files()), _commands(TILE.mosaic())
    rsindep("train", *tile["train"])
    heading("command", "one tile", "ten tiles", "time", "memory")
    for name in "test", "classify":
        one, all_ten = rsindep(name, *tile[name]), rsindep(name, *ten[name])
        ratios = all_ten.seconds / one.seconds, all_ten.megabytes / one.megabytes
        row(name, one, all_ten, *(f"{ratio:.2f}" for ratio in ratios))


if __name__ == "__main__":
    for case in cluster, mosaic:
        if case.__name__ in sys.argv[1:] or not sys.argv[1:]:
            case()
