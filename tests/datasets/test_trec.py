import gzip
import os
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from mprank.datasets import read_trec
from mprank.metrics import average_precision, ndcg, precision_at, recall_at, reciprocal_rank

pytestmark = pytest.mark.filterwarnings("error")

MEASURES = {
    "map": partial(average_precision, relevant_from=1),
    "map_cut_10": partial(average_precision, k=10, relevant_from=1),
    "recip_rank": partial(reciprocal_rank, relevant_from=1),
    "P_10": partial(precision_at, k=10, relevant_from=1),
    "recall_10": partial(recall_at, k=10, relevant_from=1),
    "ndcg": ndcg,
    "ndcg_cut_10": partial(ndcg, k=10),
}
QRELS = "1 0 a 1\n1 0 007 2\n2 0 NA 1\n"
RUN = "1 Q0 007 1 2.5 x\n1 Q0 7 2 1.5 x\n3 Q0 a 1 9 x\n"


def evaluate(measure, table, run, **options):
    score = table[run]
    return MEASURES[measure](
        table["grade"], score, groups=table["query"], retrieved=score.notna(), **options
    )


@pytest.fixture
def read(tmp_path):
    def read(qrels, options=None, **runs):
        for name, content in {"qrels": qrels, **runs}.items():
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        paths = {name: tmp_path / name for name in runs}
        return read_trec(tmp_path / "qrels", paths, **(options or {}))

    return read


@pytest.mark.parametrize(
    "save",
    [
        str,
        lambda text: text.replace(" ", " \t").replace("\n", " \r\n\r\n"),
        lambda text: "# a comment\n" + text + text,
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: gzip.compress(text.encode()),
    ],
)
def test_judged_queries_are_kept_and_ids_stay_text(read, save):
    table = read(save(QRELS), first=save(RUN), second=save("2 Q0 NA 1 -3 y"))
    assert list(table) == ["query", "document", "grade", "first", "second"]
    assert table.fillna(99).to_numpy().tolist() == [
        ["1", "007", 2, 2.5, 99],
        ["1", "7", 0, 1.5, 99],
        ["1", "a", 1, 99, 99],
        ["2", "NA", 1, 99, -3],
    ]


def test_ties_can_be_left_to_the_measures(read):
    tied = "1 Q0 a 1 0 x\n1 Q0 b 2 0 x\n"
    assert evaluate("map", read("1 0 a 1", run=tied), "run") == 0.5
    assert evaluate("map", read("1 0 a 1", {"break_ties": False}, run=tied), "run") == 0.75


@pytest.mark.parametrize("seed", range(4))
def test_agrees_with_trec_eval(read, seed):
    """With ties, negative grades, unjudged queries and documents, and omitted queries."""
    pytrec_eval = pytest.importorskip("pytrec_eval")
    random = np.random.default_rng(seed)

    def draw(queries, values):
        documents = (random.choice(40, random.integers(1, 25), replace=False) for _ in queries)
        return {
            str(query): {f"d{i}": random.choice(values).item() for i in chosen}
            for query, chosen in zip(queries, documents, strict=True)
        }

    def lines(form, rows):
        return "\n".join(form.format(q, d, value) for q in rows for d, value in rows[q].items())

    qrels = draw(range(20), [-1, 0, 0, 0, 1, 2]) | {"20": {"d1": 0}}
    scores = [-1.5, 0, 1, 1 + 1e-12, *random.normal(size=5)]
    runs = {"a": draw(range(3, 30), scores), "b": draw(range(18), scores)}
    files = {name: lines("{} Q0 {} 0 {} tag", run) for name, run in runs.items()}
    table = read(lines("{} 0 {} {}", qrels), **files)
    for name, run in runs.items():
        expected = pytrec_eval.RelevanceEvaluator(qrels, set(MEASURES)).evaluate(run)
        answered = read(lines("{} 0 {} {}", qrels), {"complete": False}, run=files[name])
        for measure in MEASURES:
            values = {query: expected[query][measure] for query in expected}
            found = evaluate(measure, table, name, per_query=True).to_dict()
            assert found == pytest.approx(dict.fromkeys(qrels, 0) | values)
            assert evaluate(measure, answered, "run") == pytest.approx(np.mean([*values.values()]))


def test_agrees_with_nists_test_run():
    if not os.environ.get("MPRANK_SHARED"):
        pytest.skip("MPRANK_SHARED is not set")
    folder = Path(os.environ["MPRANK_SHARED"], "samples", "trec")
    table = read_trec(folder / "qrels.test", folder / "results.test")
    printed = dict(line.split()[::2] for line in (folder / "out.test.a").read_text().splitlines())
    for measure in MEASURES:
        assert f"{evaluate(measure, table, 'score'):.4f}" == printed[measure]


@pytest.mark.parametrize(
    ("qrels", "run", "cause"),
    [
        (RUN, QRELS, "qrels: Cannot read line 1.*Judgements read like"),
        (QRELS, RUN + "1 Q0 z 3 nan x", "run: Cannot read line 4"),
        (QRELS, RUN + "1 Q0 7 3 0.5 x", "Line 4 gives document '7' a second score"),
        (QRELS + "1 0 a 0", RUN, "Line 4 gives document 'a' a second grade"),
        (QRELS, "q1 Q0 a 1 2 x", "None of its queries is judged.*'q1'.*'1'"),
        (QRELS, "\n", "run: The file holds no rows"),
    ],
)
def test_errors_name_the_file_and_the_cause(read, qrels, run, cause):
    with pytest.raises(ValueError, match=cause):
        read(qrels, run=run)


def test_a_run_cannot_take_the_name_of_another_column(read):
    with pytest.raises(ValueError, match="cannot be named 'grade'"):
        read(QRELS, grade=RUN)
