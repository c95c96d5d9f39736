"""Run downloaded chapters as a reader would: in an empty folder, as they are and with other seeds.

python scripts/run_chapters.py --shifts 0,1,2 _build/html/_sources/book/roc-curves.ipynb
"""

import argparse
import re
import sys
import tempfile
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, CellTimeoutError, DeadKernelError

SEED = re.compile(r"(default_rng\()(\w+)(?=\))|(\b(?:seed|random_state) ?= ?)(\d+)\b")


def shift_seeds(notebook: nbformat.NotebookNode, shift: int) -> int:
    """Add ``shift`` to every seed, so that equal seeds stay equal, and return their number."""
    n_seeds = 0
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.source, n_replaced = SEED.subn(rf"\g<0> + {shift}", cell.source)
            n_seeds += n_replaced
    return n_seeds


def run_notebook(notebook: nbformat.NotebookNode) -> str | None:
    """Run a notebook in an empty folder, and return its error message, if any."""
    with tempfile.TemporaryDirectory() as folder:
        client = NotebookClient(notebook, timeout=600, resources={"metadata": {"path": folder}})
        try:
            client.execute()
        except (CellExecutionError, CellTimeoutError, DeadKernelError) as error:
            return str(error)
    return None


def count_failures(path: Path, shifts: list[int]) -> int:
    failures = 0
    for shift in shifts:
        notebook = nbformat.read(path, as_version=4)
        if shift and not shift_seeds(notebook, shift):
            print(f"{path.stem}, seeds + {shift}: has no seed to change", flush=True)
            continue
        failure = run_notebook(notebook)
        outcome = "ran" if failure is None else f"FAILED\n{failure}"
        print(f"{path.stem}, seeds + {shift}: {outcome}", flush=True)
        if failure is not None:
            failures += 1
    return failures


def integer_list(text: str) -> list[int]:
    if not re.fullmatch(r"\d+(,\d+)*", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a list such as 0,1,2")
    return [int(number) for number in text.split(",")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("notebooks", nargs="+", type=Path)
    parser.add_argument(
        "--shifts",
        type=integer_list,
        default="0,1,2",
        help="one run for each of these numbers, which is added to the seeds (default: 0,1,2)",
    )
    arguments = parser.parse_args()
    if missing := [str(path) for path in arguments.notebooks if not path.is_file()]:
        parser.error(f"there is no {', '.join(missing)}")
    failures = sum(count_failures(path, arguments.shifts) for path in arguments.notebooks)
    if failures:
        sys.exit(f"{failures} of the runs failed.")


if __name__ == "__main__":
    main()
