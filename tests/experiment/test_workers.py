"""The retry rules, on executors that only pretend to die, so that no process has to start."""

from concurrent.futures import BrokenExecutor, Future

import pytest
from joblib.externals.loky.process_executor import TerminatedWorkerError

from mprank.experiment._evaluate import Failure, Task
from mprank.experiment._workers import Pool, Worker, execute


class FakePool(Pool):
    """Every task on a worker fails if one of them has the method "fatal" on data set "a"."""

    def __init__(self, n_workers, n_threads, broken_at_start=False):
        self.assigned = {Worker(name, None, n_threads): [] for name in range(n_workers)}
        self.broken = broken_at_start

    def workers(self):
        for assigned in self.assigned.values():
            dies = any(task.dataset == "a" and "fatal" in task.methods for task, _ in assigned)
            for task, future in assigned:
                if dies:
                    future.set_exception(TerminatedWorkerError())
                else:
                    future.set_result(dict.fromkeys(task.methods, "result"))
            assigned.clear()
        return list(self.assigned)

    def submit(self, worker, problem, task):
        if self.broken:
            raise BrokenExecutor
        future = Future()
        self.assigned[worker].append((task, future))
        return future

    def discard(self, worker):
        self.broken = False


@pytest.mark.parametrize("shape", [(1, 1), (2, 1), (1, 3), (3, 2), (2, 1, True)])
def test_each_method_gets_one_outcome_and_only_the_fatal_one_fails(shape, monkeypatch):
    monkeypatch.setattr("mprank.experiment._workers._POLL_SECONDS", 0)
    methods = dict.fromkeys(["fatal", "healthy"])
    tasks = [Task(dataset, fold, methods, {}, "run") for dataset in "ab" for fold in range(5)]
    rows = [
        (task.dataset, task.split, name, isinstance(outcome, Failure))
        for task, outcomes in execute(FakePool(*shape), tasks, dict.fromkeys("ab"))
        for name, outcome in outcomes.items()
    ]
    assert sorted(rows) == [
        (task.dataset, task.split, name, (task.dataset, name) == ("a", "fatal"))
        for task in tasks
        for name in methods
    ]
