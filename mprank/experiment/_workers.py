"""Run tasks on workers, and retry those whose worker dies.

Every worker is a ``concurrent.futures.Executor`` of its own, whether it is this process, a local
process or a Dask worker. So when one dies, the tasks that may have caused it are known.
"""

from __future__ import annotations

import multiprocessing
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from contextlib import suppress
from dataclasses import dataclass, field, replace
from multiprocessing.connection import Connection
from typing import TypeVar

from joblib.externals.loky.process_executor import ProcessPoolExecutor, TerminatedWorkerError

from mprank.experiment._evaluate import Failure, Outcomes, Task, evaluate
from mprank.experiment._folds import Problem
from mprank.experiment._origin import Versions, environment

T = TypeVar("T")

_POLL_SECONDS = 0.5  # how often to look for workers that have died or joined
_WORKER_DIED = Failure("KilledWorker: its worker died twice, by a crash or for lack of memory")
_ONE_THREAD = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "BLIS_NUM_THREADS": "1",
    "NUMBA_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",  # Apple's Accelerate
}


@dataclass(frozen=True)
class Worker:
    """An executor that runs in one process. Workers with the same name are equal."""

    name: int | str
    executor: Executor = field(compare=False)
    n_threads: int = field(default=1, compare=False)


class Pool:
    """A set of workers. This base class has one, which is the calling process."""

    def workers(self) -> list[Worker]:
        """Return the workers that are alive."""
        return [Worker(0, _InlineExecutor())]

    def submit(self, worker: Worker, problem: Problem, task: Task) -> Future[Outcomes]:
        """Start a task on a worker."""
        return worker.executor.submit(evaluate, problem, task)

    def discard(self, worker: Worker) -> None:
        """Release a worker whose executor has raised an error."""

    def environments(self, packages: list[str]) -> list[Versions]:
        """Return the versions with which the workers would compute a piece."""
        return [environment(packages)]

    def close(self) -> None:
        """Release all workers."""


class _InlineExecutor(Executor):
    def submit(self, fn: Callable[..., T], /, *args: object, **kwargs: object) -> Future[T]:
        future: Future[T] = Future()
        future.set_result(fn(*args, **kwargs))
        return future


class ProcessPool(Pool):
    """Local processes. Each run starts new ones, since old ones could hold outdated modules."""

    def __init__(self, n_workers: int) -> None:
        self._n_workers = n_workers
        self._executors: dict[int | str, ProcessPoolExecutor] = {}
        self._last_futures: dict[int | str, Future[Outcomes]] = {}
        self._reader, self._writer = multiprocessing.Pipe(duplex=False)

    def workers(self) -> list[Worker]:
        for name in range(self._n_workers):
            if name not in self._executors:  # its process starts with its first task
                self._executors[name] = ProcessPoolExecutor(
                    1, initializer=_exit_with_parent, initargs=(self._reader,), env=_ONE_THREAD
                )
        return [Worker(name, executor) for name, executor in self._executors.items()]

    def submit(self, worker: Worker, problem: Problem, task: Task) -> Future[Outcomes]:
        future = super().submit(worker, problem, task)
        self._last_futures[worker.name] = future
        return future

    def discard(self, worker: Worker) -> None:
        self._executors.pop(worker.name).shutdown(kill_workers=True)

    def close(self) -> None:
        busy = {name for name, future in self._last_futures.items() if not future.done()}
        for name, executor in self._executors.items():
            executor.shutdown(kill_workers=name in busy)  # an idle worker can exit normally
        self._reader.close()
        self._writer.close()


def _exit_with_parent(pipe: Connection) -> None:
    """Exit when the pipe closes. That happens when the parent ends, even by ``kill -9``."""

    def watch() -> None:
        with suppress(EOFError, OSError):
            pipe.recv()  # nothing is ever sent
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def execute(
    pool: Pool, tasks: list[Task], problems: dict[str, Problem]
) -> Iterator[tuple[Task, Outcomes]]:
    """Run the tasks, and yield their outcomes as they finish."""
    queue = deque(tasks)
    running: dict[Future[Outcomes], tuple[Worker, Task]] = {}
    while queue or running:
        finished, _ = wait(running, _POLL_SECONDS, FIRST_COMPLETED)
        # This comes after the wait, so that the loss of a cluster is not blamed on a method.
        alive = pool.workers()
        available = list(alive)
        for future, (worker, task) in list(running.items()):
            if future not in finished and worker in alive:
                continue
            del running[future]
            outcomes = _collect(future)
            if isinstance(outcomes, Failure):
                pool.discard(worker)
                available = [other for other in available if other != worker]
                yield from _retry_or_fail(task, outcomes, queue)
            else:
                yield task, outcomes
        for worker in available:
            assigned = [task for owner, task in running.values() if owner == worker]
            while queue and _can_accept(worker, assigned, queue[0]):
                try:
                    future = pool.submit(worker, problems[queue[0].dataset], queue[0])
                except BrokenExecutor:  # it died while it was idle
                    pool.discard(worker)
                    break
                task = queue.popleft()
                assigned.append(task)
                running[future] = worker, task


def _collect(future: Future[Outcomes]) -> Outcomes | Failure:
    """Return the outcomes of a task that has finished or whose worker is gone."""
    if future.cancel():  # it had not finished
        return _WORKER_DIED
    error = future.exception()
    if error is None:
        return future.result()
    return _WORKER_DIED if isinstance(error, TerminatedWorkerError) else Failure.from_error(error)


def _can_accept(worker: Worker, assigned: list[Task], task: Task) -> bool:
    """A retried task runs alone on its worker, so that a second death has only one cause."""
    if not assigned:
        return True
    has_retry = task.is_retry or any(other.is_retry for other in assigned)
    return len(assigned) < worker.n_threads and not has_retry


def _retry_or_fail(
    task: Task, failure: Failure, queue: deque[Task]
) -> Iterator[tuple[Task, Outcomes]]:
    """Queue each method of a lost task again, alone. If it was a retry, fail it on its data set."""
    if not task.is_retry:
        for name, method in task.methods.items():
            queue.appendleft(replace(task, methods={name: method}, is_retry=True))
        return
    (failed,) = task.methods
    yield task, {failed: failure}
    skipped = Failure(f"Not tried, after another fold's {failure.cause}")
    waiting_tasks = list(queue)
    queue.clear()
    for waiting in waiting_tasks:
        methods = dict(waiting.methods)
        if waiting.dataset == task.dataset and failed in methods:
            del methods[failed]
            yield waiting, {failed: skipped}
        if methods:
            queue.append(replace(waiting, methods=methods))
