import json
import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import psutil
import pytest
from support import Fatal

from mprank.experiment import ExperimentError, read_results, run

distributed = pytest.importorskip("distributed", reason="needs the dask extra")
SETTINGS = {"datasets": ["esl", "lev"], "methods": ["frank_hall", "lpc_w"], "repeats": 1}


class Cluster(NamedTuple):
    address: str
    scheduler: subprocess.Popen
    workers: list


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.01)


@contextmanager
def start_cluster(tmp_path, n_workers, nanny=False):
    """A real scheduler and workers on loopback, each in a folder of its own."""
    processes, paths = [], [str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH", "")]
    env = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, paths))}

    def start(*arguments):
        folder = tmp_path / f"process{len(processes)}"
        folder.mkdir()
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command = [sys.executable, "-m", "dask", *arguments, *local]
        processes.append(subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL, env=env))

    try:
        about = tmp_path / "scheduler.json"
        start("scheduler", "--port", "0", "--scheduler-file", str(about))
        wait_until(lambda: about.exists() and about.read_text().endswith("}"))
        address = json.loads(about.read_text())["address"]
        for _ in range(n_workers):
            start("worker", address, "--nthreads", "1", "--nanny" if nanny else "--no-nanny")
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(n_workers, timeout=120)
        yield Cluster(address, scheduler=processes[0], workers=processes[1:])
    finally:
        for process in processes:
            for child in psutil.Process(process.pid).children() if process.poll() is None else []:
                child.kill()
            process.kill()
            process.wait()


@pytest.fixture
def cluster(tmp_path):
    with start_cluster(tmp_path, n_workers=2) as started:
        yield started


def assert_each_data_set_arrived_once(address):
    def arrivals(dask_worker):
        """The data sets that a worker built or fetched, one entry for each time."""
        log = dask_worker.state.log
        return [key for key, event, *_ in log if event == "put-in-memory" and "Data-" in key]

    with distributed.Client(address, set_as_default=False) as client:
        by_worker = client.run(arrivals).values()
    # Each data set has a shared key, and one for the worker's own copy.
    assert all(0 < len(keys) <= 2 * len(SETTINGS["datasets"]) for keys in by_worker)
    assert all(len(keys) == len(set(keys)) for keys in by_worker)


def test_a_cluster_gives_the_local_measures_even_when_a_worker_is_killed(cluster, tmp_path):
    address, _, workers = cluster
    local = run(**SETTINGS, n_jobs=1, progress=False).drop(columns="fit_seconds")
    remote = run(**SETTINGS, scheduler=address, progress=False)
    pd.testing.assert_frame_equal(remote.drop(columns="fit_seconds"), local)
    assert_each_data_set_arrived_once(address)

    finished_at_kill = []

    def kill_one():
        wait_until(lambda: any(tmp_path.glob("out/pieces/*.json")))
        workers[0].kill()
        finished_at_kill.append(len(list(tmp_path.glob("out/pieces/*.json"))))

    killer = threading.Thread(target=kill_one)
    killer.start()
    survived = run(**SETTINGS, scheduler=address, out=tmp_path / "out", progress=False)
    killer.join()
    assert finished_at_kill[0] < len(local)
    pd.testing.assert_frame_equal(survived.drop(columns="fit_seconds"), local)


def test_an_unreachable_scheduler_is_a_clear_error(monkeypatch):
    monkeypatch.setattr("mprank.experiment._dask.CONNECT_SECONDS", 0.5)
    with socket.socket() as silent:  # our own port, on which nothing listens
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(ConnectionError, match=f"No Dask scheduler answers at '{address}'"):
            run(**SETTINGS, scheduler=address)


def test_a_method_that_kills_its_workers_costs_only_itself(tmp_path):
    methods = {"fatal": Fatal(), "healthy": "frank_hall"}
    with (
        start_cluster(tmp_path, n_workers=1, nanny=True) as cluster,
        pytest.raises(ExperimentError, match="fatal on lev.*worker died") as caught,
    ):
        run("lev", methods, repeats=1, folds=2, scheduler=cluster.address, progress=False)
    assert caught.value.results.groupby("method")["c_index"].count().tolist() == [0, 2]


@pytest.mark.parametrize(
    ("lost", "message"), [("worker", "has had no worker"), ("scheduler", "stopped answering")]
)
def test_losing_the_cluster_is_a_clear_error_and_keeps_the_pieces(
    lost, message, tmp_path, monkeypatch
):
    def kill(process):
        wait_until(lambda: any(tmp_path.glob("out/pieces/*.json")))
        monkeypatch.setattr("mprank.experiment._dask.WORKER_SECONDS", 3)
        process.kill()

    settings = {"repeats": 50, "out": tmp_path / "out", "progress": False}
    with start_cluster(tmp_path, n_workers=1) as cluster:
        process = cluster.scheduler if lost == "scheduler" else cluster.workers[0]
        killer = threading.Thread(target=kill, args=[process])
        killer.start()
        with pytest.raises(ConnectionError, match=message):
            run("lev", "frank_hall", scheduler=cluster.address, **settings)
        killer.join()
    assert any(tmp_path.glob("out/pieces/*.json"))


def test_a_worker_with_other_versions_is_told_and_recorded(cluster, tmp_path):
    with distributed.Client(cluster.address, set_as_default=False) as client:
        odd = min(client.nthreads())
        client.run(exec, "import sklearn; sklearn.__version__ = '0.99'", workers=[odd])
    with pytest.warns(UserWarning, match="A worker has scikit-learn 0.99"):
        run(**SETTINGS, scheduler=cluster.address, out=tmp_path / "out", progress=False)
    record = read_results(tmp_path / "out").attrs["record"]
    assert "0.99" in record["versions"]["scikit-learn"]
    by_row = {part["versions"]["scikit-learn"]: part["rows"] for part in record["versions_by_row"]}
    assert len(by_row) == 2 and sorted(sum(by_row.values(), [])) == list(range(record["rows"]))
