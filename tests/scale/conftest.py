import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
from distributed import Client

import dbmine
from dbmine.bridge.database import Database

ROOT = Path(__file__).parents[2]


class LocalDask:
    """A real scheduler and worker processes, as `dask scheduler` and `dask worker` start them, on loopback only."""

    def __init__(self, folder):
        self.folder, self.processes, self.closing = folder, [], ExitStack()
        address_file = folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", address_file)
        self.client = self.closing.enter_context(
            Client(scheduler_file=str(address_file), set_as_default=False, timeout=60)
        )
        self.address = self.client.scheduler.address

    def _start(self, role, *arguments):
        loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        paths = os.pathsep.join([str(ROOT), str(ROOT / "crawler")])
        with open(self.folder / f"{role}-{len(self.processes)}.log", "w") as log:
            process = subprocess.Popen(
                [sys.executable, "-m", "dask", role, *map(str, arguments), *loopback],
                cwd=self.folder, env={**os.environ, "PYTHONPATH": paths}, stdout=log, stderr=log,
            )  # fmt: skip
        self.processes.append(process)
        return process

    @property
    def workers(self):
        return [process for process in self.processes[1:] if process.poll() is None]

    def have_workers(self, count):
        while len(self.workers) > count:
            self.kill_worker()
        for _ in range(count - len(self.workers)):
            self._start("worker", self.address, "--nthreads", "1", "--no-nanny", "--local-directory", self.folder)
        deadline = time.monotonic() + 60
        while len(self.client.nthreads()) != count:
            assert time.monotonic() < deadline, "the workers did not start"
            time.sleep(0.05)

    def kill_worker(self):
        worker = self.workers[0]
        worker.kill()
        worker.wait()

    def tasks_run(self):
        """How many tasks each worker has run."""
        return self.client.run(lambda dask_worker: dask_worker.state.executed_count)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.closing.close()
        for process in self.processes:
            process.kill()
            process.wait()


@pytest.fixture(autouse=True)
def interruptible():
    """A shell starts a background job with Ctrl-C ignored."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


@pytest.fixture(scope="session")
def shared_dask(tmp_path_factory):
    with LocalDask(tmp_path_factory.mktemp("dask")) as cluster:
        yield cluster


@pytest.fixture
def dask(shared_dask):
    """With two workers, whatever the last test did to them."""
    shared_dask.have_workers(2)
    return shared_dask


@pytest.fixture
def own_dask(tmp_path):
    with LocalDask(tmp_path) as cluster:
        yield cluster


@pytest.fixture
def remote(dask):
    """Like `sql`, on a database of its own that uses the cluster. `remote.cluster` counts the bytes moved."""
    with dbmine.connect(scheduler=dask.address) as connection:

        def run(text, *parameters):
            return connection.execute(text, parameters or None).fetchall()

        run.cluster = Database.of(run("SELECT __dbmine.token()")[0][0]).cluster
        yield run
        run.cluster.close()


@pytest.fixture
def spill_files(sql, tmp_path):
    """Points the connection's temp directory at a new folder, and lists the files that are open or named in it."""
    folder = tmp_path / "spill"
    folder.mkdir()
    sql(f"SET temp_directory = '{folder}'")

    def files():
        links = [os.path.realpath(link) for link in Path("/proc/self/fd").iterdir()]
        found = [*links, *map(str, folder.iterdir())]
        return [name for name in found if name.startswith(f"{folder}/") and "duckdb_temp" not in name]

    return files
