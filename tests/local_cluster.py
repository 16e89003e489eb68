"""A real dask cluster on loopback: `dask scheduler` and single-thread `dask worker` processes."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from distributed import Client


@dataclass
class Cluster:
    folder: Path
    address: str = ""
    processes: list = field(default_factory=list)

    def start(self, *arguments, **environment):
        command = [sys.executable, "-m", "dask", *arguments, "--host", "127.0.0.1"]
        command += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        settings = os.environ | {"OPENBLAS_NUM_THREADS": "1", "DASK_TEMPORARY_DIRECTORY": "."}
        # Or the others would try to reach a killed worker for 30 s.
        settings["DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT"] = "4s"
        self.processes.append(
            subprocess.Popen(command, cwd=self.folder, env=settings | environment, **quiet)
        )

    def add_workers(self, count, **environment):
        with Client(self.address, set_as_default=False) as client:
            wanted = len(client.nthreads()) + count
            for _ in range(count):
                self.start("worker", self.address, "--nthreads", "1", "--no-nanny", **environment)
            client.wait_for_workers(wanted, timeout=60)
        return self.processes[len(self.processes) - count :]


@contextmanager
def local_cluster(workers):
    with tempfile.TemporaryDirectory() as folder:
        cluster, note = Cluster(Path(folder)), Path(folder) / "scheduler.json"
        try:
            cluster.start("scheduler", "--port", "0", "--scheduler-file", str(note))
            for _ in range(600):
                if note.exists() and note.read_text().endswith("}"):
                    break
                time.sleep(0.1)
            cluster.address = json.loads(note.read_text())["address"]
            if workers:
                cluster.add_workers(workers)
            yield cluster
        finally:
            for process in cluster.processes:
                process.kill()
                process.wait()
