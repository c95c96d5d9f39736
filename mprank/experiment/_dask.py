"""The workers of a Dask scheduler, as a pool of executors."""

from __future__ import annotations

import pickle
import time
import uuid
import warnings
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from mprank.experiment._evaluate import Outcomes, Task, evaluate
from mprank.experiment._folds import Problem
from mprank.experiment._origin import Versions, environment
from mprank.experiment._workers import Pool, Worker

if TYPE_CHECKING:
    import distributed

T = TypeVar("T")

CONNECT_SECONDS = 5
WORKER_SECONDS = 60


class DaskPool(Pool):
    """Gives each worker of the scheduler at ``address`` an executor, and a copy of the data."""

    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError as error:
            raise ImportError(
                "scheduler= needs Dask: install mprank with its dask extra."
            ) from error
        try:
            self._client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise ConnectionError(
                f"No Dask scheduler answers at {address!r}. Start one with `dask scheduler` and "
                "give the address that it prints, or leave scheduler out to run on this machine."
            ) from error
        self._address = address
        self._data: dict[tuple[str, int | str | None], distributed.Future] = {}

    def workers(self) -> list[Worker]:
        deadline = time.monotonic() + WORKER_SECONDS
        while time.monotonic() < deadline:
            with self._scheduler_errors():
                threads = self._call_with_timeout(self._client.nthreads)
            if threads:
                return [
                    Worker(name, self._client.get_executor(workers=[name], pure=False), n_threads)
                    for name, n_threads in threads.items()
                ]
            time.sleep(0.1)
        raise ConnectionError(
            f"The scheduler at {self._address!r} has had no worker for {WORKER_SECONDS} seconds. "
            f"Start `dask worker {self._address}`. With out=, the finished pieces are kept."
        )

    def submit(self, worker: Worker, problem: Problem, task: Task) -> Future[Outcomes]:
        with self._scheduler_errors(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")  # Dask's, a bare UserWarning
            # The data set is the result of a Dask task, so that the scheduler can rebuild it if
            # its worker dies. Each worker's copy has its own key, or Dask would drop the copies.
            shared = self._keep(task.dataset, None, partial(Problem, *problem))
            copy = self._keep(task.dataset, worker.name, Problem._make, shared)
            return worker.executor.submit(partial(_evaluate_pickled, task=_pickle(task)), copy)

    def environments(self, packages: list[str]) -> list[Versions]:
        self.workers()  # waits until there is one
        try:
            by_worker = self._call_with_timeout(partial(self._client.run, environment, packages))
        except Exception as error:
            raise ConnectionError(
                f"The workers at {self._address!r} cannot run this mprank ({error!r}). Install "
                f"mprank {environment()['mprank']} on each."
            ) from error
        return list(by_worker.values()) or super().environments(packages)

    def close(self) -> None:
        with suppress(TimeoutError):
            self._client.close(timeout=CONNECT_SECONDS)

    def _keep(
        self, dataset: str, worker: int | str | None, build: Callable[..., Problem], *args: object
    ) -> distributed.Future:
        """Build a data set once on this worker, or on any if None, and keep it in memory."""
        future = self._data.get((dataset, worker))
        if future is None or future.status == "error":
            key = f"Data-{uuid.uuid4().hex}"
            workers = None if worker is None else [worker]
            future = self._client.submit(build, *args, key=key, workers=workers)
            self._data[dataset, worker] = future
        return future

    def _call_with_timeout(self, method: Callable[[], Awaitable[T]]) -> T:
        """The client's methods take no timeout, so call one as a coroutine on its event loop."""

        async def call() -> T:
            return await method()

        return self._client.sync(call, callback_timeout=WORKER_SECONDS)

    @contextmanager
    def _scheduler_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # a lost connection raises several unrelated types
            raise ConnectionError(
                f"The Dask scheduler at {self._address!r} has stopped answering. With out=, the "
                "finished pieces are kept: start it again and make the same call."
            ) from error


def _pickle(task: Task) -> bytes | Exception:
    """Only the worker unpickles a task, because the scheduler may lack the user's modules."""
    import cloudpickle  # a dependency of Dask

    try:
        return cloudpickle.dumps(task)
    except Exception as error:  # the worker raises it, so that it counts as the method's failure
        return pickle.PicklingError(f"The method cannot be sent to a worker: {error}")


def _evaluate_pickled(problem: Problem, task: bytes | Exception) -> Outcomes:
    if isinstance(task, Exception):
        raise task
    return evaluate(problem, pickle.loads(task))
