"""Reading and checking all tables of a report, before anything is fitted."""

from __future__ import annotations

from dataclasses import dataclass

from mprank._core.diagnostics import Message
from mprank._core.text import find_column
from mprank._readers import ReadOptions, Source
from mprank.report._rows import Graded
from mprank.report._settings import Settings
from mprank.report._sources import Table, open_source, options_of, source_warnings
from mprank.report._table_ranker import NewRows
from mprank.report._test_file import read_test
from mprank.report._training import Training, read_training


@dataclass(frozen=True)
class Inputs:
    """The tables of a report."""

    sources: dict[str, Source]  # by parameter: "path", and any of "test" and "rank"
    training: Training
    test: Graded | None
    new_rows: NewRows | None

    @property
    def listed(self) -> Source:
        """The table whose highest-ranked rows the page lists."""
        if self.new_rows is not None:
            return self.sources["rank"]
        return self.sources["path" if self.test is None else "test"]

    def warnings(self) -> list[Message]:
        """The warnings on all tables."""
        return [m for name, source in self.sources.items() for m in source_warnings(source, name)]


def read_inputs(
    tables: dict[str, Table], options: dict[str, ReadOptions], settings: Settings
) -> Inputs:
    """Read the graded table, and any others in the same way."""
    sources = {"path": open_source(tables["path"], options["path"], "path")}
    sources["path"].check_missing()
    training = read_training(sources["path"], settings)
    test = new_rows = None
    if "test" in tables:
        with options_of("test"):
            sources["test"] = open_source(tables["test"], options["test"], "test")
            test = read_test(sources["test"], settings, training)
    if "rank" in tables:
        with options_of("rank"):
            sources["rank"] = open_source(tables["rank"], options["rank"], "rank")
            query = training.named.get("query", "")
            new_rows = NewRows.read(sources["rank"], training.schema, query)
    inputs = Inputs(sources, training, test, new_rows)
    if settings.label:
        with inputs.listed.error_context():
            find_column(settings.label, inputs.listed.cells, "label")
    return inputs
