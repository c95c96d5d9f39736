"""Running folds on this machine's cores or on a Dask cluster, and outliving workers that die."""

from __future__ import annotations

import multiprocessing
import os
import pickle
import threading
import time
import uuid
import warnings
from collections import deque
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from typing import Any

from joblib import effective_n_jobs
from joblib.externals.loky import ProcessPoolExecutor

from mprank.experiment._evaluate import Outcome, Task, evaluate
from mprank.experiment._identity import environment
from mprank.experiment._protocol import Problem

CONNECT_SECONDS = 5
WORKER_SECONDS = 60
_ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA")}
_ONE_THREAD["VECLIB_MAXIMUM_THREADS"] = "1"  # Apple's Accelerate

Outcomes = dict[str, Outcome]
Finished = Iterator[tuple[Task, Outcomes]]


@contextmanager
def workers(n_jobs: int | None, scheduler: str | None) -> Iterator[Workers]:
    """Open the workers that ``run`` was asked for."""
    if scheduler is not None:
        pool: Workers = _Cluster(scheduler)
    else:
        pool = Workers() if n_jobs == 1 else _Processes(effective_n_jobs(n_jobs or -1))
    with closing(pool):
        yield pool


class Workers:
    """The caller's own process."""

    def environments(self, packages: list[str]) -> list[dict[str, str]]:
        """The versions under which a piece would be computed now."""
        return [environment(packages)]

    def execute(self, tasks: list[Task], problems: dict[str, Problem]) -> Finished:
        """Run tasks, and yield their outcomes as they finish."""
        return ((task, evaluate(problems[task.dataset], task)) for task in tasks)

    def close(self) -> None:
        """Let the workers go."""


class _Pool(Workers):
    """Other processes. Each task is given to a named worker, so a death has known suspects."""

    def _threads(self) -> dict[Any, int]:
        """How many tasks each living worker takes at once."""
        raise NotImplementedError

    def _submit(self, worker: Any, task: Task, problem: Problem) -> Any:
        raise NotImplementedError

    def _collect(self, worker: Any, future: Any, alive: bool) -> Outcomes | str | None:
        """A task's outcomes, or why it was lost, or None while it runs."""
        raise NotImplementedError

    def execute(self, tasks: list[Task], problems: dict[str, Problem]) -> Finished:
        queue, wake = deque(tasks), threading.Event()
        running: dict[Any, tuple[Any, Task]] = {}
        while queue or running:
            wake.clear()
            threads = self._threads()
            for future, (worker, task) in list(running.items()):
                if (found := self._collect(worker, future, worker in threads)) is None:
                    continue
                del running[future]
                if isinstance(found, str):
                    yield from _after_loss(task, found, queue)
                else:
                    yield task, found
            for worker, room in threads.items():
                busy = [task for owner, task in running.values() if owner == worker]
                while queue and _has_room(busy, queue[0], room):
                    busy.append(task := queue.popleft())
                    future = self._submit(worker, task, problems[task.dataset])
                    future.add_done_callback(lambda _: wake.set())
                    running[future] = worker, task
            if queue or running:
                wake.wait(0.5)


def _has_room(busy: list[Task], task: Task, room: int) -> bool:
    """A suspect has a worker to itself, so that a second death can only be its own."""
    return not busy or (len(busy) < room and not any(each.deaths for each in (*busy, task)))


def _after_loss(task: Task, cause: str, queue: deque[Task]) -> Finished:
    """Try each method of a lost task once more, alone. One that is lost again gives up its set."""
    if not task.deaths:
        queue.extendleft(task._replace(methods=dict([m]), deaths=1) for m in task.methods.items())
        return
    (name,) = task.methods
    yield task, {name: {"error": cause}}
    for waiting in [queue.popleft() for _ in range(len(queue))]:
        if waiting.dataset == task.dataset and name in waiting.methods:
            yield waiting, {name: {"error": f"Not tried, after another fold's {cause}"}}
            waiting = waiting._replace(
                methods={n: m for n, m in waiting.methods.items() if n != name}
            )
        if waiting.methods:
            queue.append(waiting)


class _Processes(_Pool):
    """New processes for each run, since old ones would hold modules that were edited since."""

    def __init__(self, n_workers: int) -> None:
        self.n_workers = n_workers
        self.executors: dict[int, Any] = {}
        self.busy: set[int] = set()
        self.lifeline = multiprocessing.Pipe(duplex=False)

    def _threads(self) -> dict[Any, int]:
        return dict.fromkeys(range(self.n_workers), 1)

    def _submit(self, worker: Any, task: Task, problem: Problem) -> Any:
        self.busy.add(worker)
        if worker in self.executors:
            with suppress(RuntimeError):  # it died while it was idle
                return self.executors[worker].submit(evaluate, problem, task)
        self.executors[worker] = ProcessPoolExecutor(
            1, initializer=_end_with_parent, initargs=self.lifeline[:1], env=_ONE_THREAD
        )
        return self.executors[worker].submit(evaluate, problem, task)

    def _collect(self, worker: Any, future: Any, alive: bool) -> Outcomes | str | None:
        if not future.done():
            return None
        self.busy.remove(worker)
        if (error := future.exception()) is None:
            return future.result()
        self.executors.pop(worker).shutdown(kill_workers=True)
        return _cause(error)

    def close(self) -> None:
        for worker, executor in self.executors.items():
            executor.shutdown(kill_workers=worker in self.busy)  # an idle one can tidy up
        for end in self.lifeline:
            end.close()


def _end_with_parent(lifeline: Any) -> None:
    """Nothing is ever sent down this pipe. It closes when the parent ends, even by kill -9."""

    def watch() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _cause(error: BaseException | None) -> str:
    if error is None or type(error).__name__ in ("TerminatedWorkerError", "KilledWorker"):
        return "KilledWorker: its worker died twice, by a crash or for lack of memory"
    return f"{type(error).__name__}: {error}"


class _Cluster(_Pool):
    """The workers of a Dask scheduler."""

    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError as error:
            raise ImportError(
                "scheduler= needs Dask: install mprank with its dask extra."
            ) from error
        try:
            self.client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise ConnectionError(
                f"No Dask scheduler answers at {address!r}. Start one with `dask scheduler` and "
                "give the address that it prints, or leave scheduler out to run on this machine."
            ) from error
        self.address, self.held = address, dict[Any, Any]()

    def _ask(self, question: Any, seconds: float, *arguments: Any) -> Any:
        """Call one of the client's methods with a time limit, which they do not have."""

        async def answer() -> Any:
            return await question(*arguments)

        return self.client.sync(answer, callback_timeout=seconds)

    @contextmanager
    def _scheduler(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Dask has several ways to say that the line is dead
            raise ConnectionError(
                f"The Dask scheduler at {self.address!r} has stopped answering. With out=, the "
                "finished pieces are kept: start it again and make the same call."
            ) from error

    def _threads(self) -> dict[Any, int]:
        deadline = time.monotonic() + WORKER_SECONDS
        while time.monotonic() < deadline:
            with self._scheduler():
                if threads := self._ask(self.client.nthreads, WORKER_SECONDS):
                    return threads
            time.sleep(0.1)
        raise ConnectionError(
            f"The scheduler at {self.address!r} has had no worker for {WORKER_SECONDS} seconds. "
            f"Start `dask worker {self.address}`. With out=, the finished pieces are kept."
        )

    def environments(self, packages: list[str]) -> list[dict[str, str]]:
        self._threads()
        try:
            found = self._ask(partial(self.client.run, environment), WORKER_SECONDS, packages)
        except Exception as error:
            raise ConnectionError(
                f"The workers at {self.address!r} cannot run this mprank ({error!r}). Install "
                f"mprank {environment()['mprank']} on each."
            ) from error
        return list(found.values()) or super().environments(packages)

    def _submit(self, worker: Any, task: Task, problem: Problem) -> Any:
        with self._scheduler(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            # A data set is a task's result, so that the scheduler can make it again if its worker
            # dies. Each worker holds it under a name of its own, or Dask would drop the copies.
            shared = self._hold(task.dataset, partial(Problem, *problem))
            own = self._hold((task.dataset, worker), Problem._make, shared, workers=[worker])
            work = partial(_evaluate_packed, packed=_packed(task))
            return self.client.submit(work, own, workers=[worker], pure=False)

    def _hold(self, name: Any, *call: Any, **where: Any) -> Any:
        if name not in self.held or self.held[name].status == "error":
            self.held[name] = self.client.submit(*call, key=f"Data-{uuid.uuid4().hex}", **where)
        return self.held[name]

    def _collect(self, worker: Any, future: Any, alive: bool) -> Outcomes | str | None:
        if not alive:
            with self._scheduler():
                future.cancel()
            return _cause(None)
        if not future.done():
            return None
        try:
            return self._ask(self.client.gather, CONNECT_SECONDS, future)
        except TimeoutError:  # the result may have died with its worker: the next round tells
            return None
        except Exception as error:
            self._threads()  # blames the scheduler, if that is what failed
            return _cause(error)

    def close(self) -> None:
        with suppress(TimeoutError):
            self.client.close(timeout=CONNECT_SECONDS)


def _packed(task: Task) -> bytes | Exception:
    """The scheduler need not have a user's modules, so only the worker opens the task."""
    import cloudpickle  # comes with Dask

    try:
        return cloudpickle.dumps(task)
    except Exception as error:  # reported as that method's failure, by way of the worker
        return pickle.PicklingError(f"It cannot be sent to a worker: {error}")


def _evaluate_packed(problem: Problem, packed: bytes | Exception) -> Outcomes:
    if isinstance(packed, Exception):
        raise packed
    return evaluate(problem, pickle.loads(packed))
