"""The state of one run: which pieces can be reused, and computing the others."""

from __future__ import annotations

import uuid
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple, cast

import pandas as pd
from tqdm import tqdm

from mprank._core.migrations import has_pieces_without_origin
from mprank.experiment._evaluate import STANDARD_MEASURES, Failure, Piece, Task
from mprank.experiment._folds import Problem, Split, plan_splits
from mprank.experiment._identity import fingerprint
from mprank.experiment._origin import (
    describe_differences,
    environment,
    results_agree,
    stale_reason,
    user_sources,
)
from mprank.experiment._protocol import Method, Protocol
from mprank.experiment._store import KEYS, Store
from mprank.experiment._workers import Pool, execute
from mprank.metrics import Scorer

STANDARD_COLUMNS = (
    *KEYS,
    *STANDARD_MEASURES,
    *("member_c_index", "n_classes", "split", "best_params", "error"),
)


class FoldKey(NamedTuple):
    """Identifies one fold of one data set."""

    dataset: str
    repeat: int
    fold: int


class RowKey(NamedTuple):
    """Identifies one row of the results, and so one piece."""

    dataset: str
    method: str
    repeat: int
    fold: int

    @property
    def fold_key(self) -> FoldKey:
        return FoldKey(self.dataset, self.repeat, self.fold)


class Experiment:
    """Every method on every fold of every data set, and the outcomes so far."""

    def __init__(
        self,
        protocol: Protocol,
        problems: dict[str, Problem],
        methods: dict[str, Method],
        scorers: dict[str, Scorer],
    ) -> None:
        self.protocol = protocol
        self.problems = problems
        self.methods = methods
        self.scorers = scorers
        self.data_digests = {name: fingerprint(problem) for name, problem in problems.items()}
        self.rows: list[RowKey] = []
        self.outcomes: dict[RowKey, Piece | Failure] = {}
        self._splits: dict[FoldKey, Split] = {}
        self._split_digests: dict[FoldKey, str] = {}
        for dataset in problems:
            self._plan_folds(dataset)
        self._run_id = uuid.uuid4().hex
        self._caller_sources = user_sources(self._run_id)  # workers do not load the caller's script
        self._warnings: set[str] = set()

    def _plan_folds(self, dataset: str) -> None:
        data, protocol = self.problems[dataset].data, self.protocol
        splits = plan_splits(dataset, data, protocol.repeats, protocol.folds, protocol.seed)
        for split in splits:
            key = FoldKey(dataset, split.repeat, split.fold)
            self._splits[key] = split
            self._split_digests[key] = fingerprint([data.y, split])
        for method in self.methods:
            self.rows += [RowKey(dataset, method, split.repeat, split.fold) for split in splits]

    def resume(self, pool: Pool, store: Store) -> None:
        """Reuse each batch of stored pieces whose cheapest piece gives the same result again."""
        if has_pieces_without_origin(store.folder):
            self._warn_once(
                "The stored pieces are from mprank 0.1, which did not record the code behind them, "
                "so all are computed again."
            )
        batch_of_probe = {_cheapest(batch): batch for batch in self._stored_batches(pool, store)}
        for row, outcome in self._compute(pool, batch_of_probe):
            batch = batch_of_probe[row]
            if _is_reproduced(batch[row], outcome):
                self.outcomes |= batch
                continue
            self._warn_once(
                f"The stored results of {row.method!r} are computed again: a stored fold now gives "
                "other results, so the method's code has changed or it has no fixed seed."
            )
            self._add_outcome(row, outcome, store)

    def compute_remaining(self, pool: Pool, store: Store | None, progress: bool) -> None:
        """Compute every row that has no outcome yet."""
        remaining = [row for row in self.rows if row not in self.outcomes]
        n_folds = len(self._splits)
        n_finished = n_folds - len({row.fold_key for row in remaining})
        with tqdm(total=n_folds, initial=n_finished, unit="fold", disable=not progress) as bar:
            for row, outcome in self._compute(pool, remaining):
                self._add_outcome(row, outcome, store)
                if all(row._replace(method=name) in self.outcomes for name in self.methods):
                    bar.update()

    def table(self) -> pd.DataFrame:
        """Return the results, with one row for each piece or failure."""
        outcomes = [self.outcomes[row] for row in self.rows]
        values = pd.DataFrame(
            {"error": outcome.cause} if isinstance(outcome, Failure) else outcome["measures"]
            for outcome in outcomes
        )
        n_classes = {name: int(data.y.max()) + 1 for name, (data, _) in self.problems.items()}
        fold_columns = {
            "n_classes": [n_classes[row.dataset] for row in self.rows],
            "split": [self._split_digests[row.fold_key][:8] for row in self.rows],
        }
        blocks = [
            pd.DataFrame(self.rows, columns=KEYS),
            values.reindex(columns=list(STANDARD_MEASURES)).astype(float),
            values.reindex(columns=["member_c_index"]),
            pd.DataFrame(fold_columns),
            values.reindex(columns=list(self.scorers)).astype(float),
            values.filter(["best_params", "error"]),
        ]
        return pd.concat(blocks, axis=1)

    def _piece_key(self, row: RowKey) -> str:
        """A digest of a piece's data, its held-out rows and its method's parameters."""
        identity = self.methods[row.method].identity
        # Two closures can have one digest, so the name of a user's method counts too.
        name = row.method if identity.has_user_code else None
        digests = self.data_digests[row.dataset], self._split_digests[row.fold_key]
        return fingerprint([*digests, identity.digest, name])

    def _stored_batches(self, pool: Pool, store: Store) -> list[dict[RowKey, Piece]]:
        """Group the pieces whose origin is current by method and by the run that stored them."""
        environments = {name: pool.environments(m.packages) for name, m in self.methods.items()}
        batches: dict[tuple[str, str, str | None], dict[RowKey, Piece]] = defaultdict(dict)
        for row in self.rows:
            piece = cast("Piece | None", store.read_piece(self._piece_key(row)))
            if piece is None:
                continue
            if reason := stale_reason(piece["origin"], environments[row.method], self._run_id):
                message = f"The stored results of {row.method!r} are computed again: {reason}."
                self._warn_once(message, stacklevel=5)
                continue
            # Changes to interactive code are harder to detect, so check it on each data set.
            is_interactive = self.methods[row.method].identity.has_interactive_code
            dataset = row.dataset if is_interactive else None
            batches[row.method, piece["origin"]["run"], dataset][row] = piece
        return list(batches.values())

    def _compute(
        self, pool: Pool, rows: Iterable[RowKey]
    ) -> Iterator[tuple[RowKey, Piece | Failure]]:
        """Yield the outcomes of these rows as they finish. Each fold is one task."""
        methods: dict[FoldKey, dict[str, Method]] = defaultdict(dict)
        for row in rows:
            methods[row.fold_key][row.method] = self.methods[row.method]
        # Large data sets go first, so that no core is idle at the end.
        folds = sorted(methods, key=lambda key: (-len(self.problems[key.dataset].data.y), key))
        tasks = [
            Task(key.dataset, self._splits[key], methods[key], self.scorers, self._run_id)
            for key in folds
        ]
        for task, outcomes in execute(pool, tasks, self.problems):
            for name, outcome in outcomes.items():
                yield RowKey(task.dataset, name, task.split.repeat, task.split.fold), outcome

    def _add_outcome(self, row: RowKey, outcome: Piece | Failure, store: Store | None) -> None:
        """Keep an outcome, and store it unless it is a failure."""
        self.outcomes[row] = outcome
        if isinstance(outcome, Failure):
            return
        method = self.methods[row.method]
        origin = outcome["origin"]
        local_versions = environment(method.packages)
        if origin["versions"] != local_versions:
            differences = describe_differences(origin["versions"], local_versions)
            message = f"A worker has {differences}. The record lists its versions."
            self._warn_once(message, stacklevel=5)
        if method.identity.has_user_code:
            origin["sources"] |= self._caller_sources
        if store is not None:
            store.write_piece(self._piece_key(row), {**row._asdict(), **outcome})

    def _warn_once(self, message: str, stacklevel: int = 4) -> None:
        if message not in self._warnings:
            self._warnings.add(message)
            warnings.warn(message, stacklevel=stacklevel)


def _cheapest(batch: dict[RowKey, Piece]) -> RowKey:
    return min(batch, key=lambda row: batch[row]["measures"]["fit_seconds"])


def _is_reproduced(stored: Piece, new: Piece | Failure) -> bool:
    if isinstance(new, Failure):
        return False
    return results_agree([stored["measures"], stored["scores"]], [new["measures"], new["scores"]])
