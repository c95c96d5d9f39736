import ast
import importlib
import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

from mprank.metrics import c_index

PACKAGES = ["", ".metrics", ".stats", ".datasets", ".experiment", ".plots", ".report", ".book"]


def test_importing_loads_no_plotting_jupyter_or_dask():
    heavy = {"matplotlib", "IPython", "dask", "distributed", "papermill"}
    code = f"import sys, mprank, mprank.stats, mprank.experiment; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize("package", PACKAGES)
def test_every_public_name_has_an_example(package):
    module = importlib.import_module(f"mprank{package}")
    public = {name: getattr(module, name) for name in module.__all__}
    assert not [n for n, item in public.items() if callable(item) and ">>>" not in item.__doc__]


def test_the_readmes_example_runs(capsys):
    readme = (Path(__file__).parents[1] / "README.md").read_text(encoding="utf-8")
    exec(re.search(r"```python\n(.*?)```", readme, re.S).group(1), {})
    assert capsys.readouterr().out


LAYERS = {"_core": 0, "_version": 0, "_encoding": 1, "_readers": 1, "metrics": 1}
LAYERS |= {"datasets": 2, "rankers": 2, "stats": 2, "experiment": 3, "plots": 3, "report": 4}


def test_packages_meet_at_their_init_and_imports_run_one_way():
    root = Path(__file__).parents[1] / "mprank"
    for path in root.rglob("*.py"):
        own = path.relative_to(root).parts[0]
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("mprank."):
                package, *inner = node.module.split(".")[1:]
                if package not in (own, "_core"):
                    assert not any(name.startswith("_") for name in inner), (path, node.module)
                    assert LAYERS[package] <= LAYERS.get(own, 5), (path, node.module)
                    assert (own, package) != ("report", "experiment"), path


def test_notebooks_import_public_names_alone():
    for path in (Path(__file__).parents[1] / "book" / "experiments").glob("*.ipynb"):
        text = path.read_text(encoding="utf-8")
        assert not re.search(r"mprank(\.\w+)*\._|\bexec\(", text), path.name


def test_help_shows_a_short_signature():
    assert len(str(inspect.signature(c_index))) < 3 * 80


def test_chapters_import_public_names_alone():
    for path in (Path(__file__).parents[1] / "book").glob("*.md"):
        text = path.read_text(encoding="utf-8")
        for module, names in re.findall(
            r"^from (mprank\S*) import (\([^)]*\)|[^#\n]*)", text, re.M
        ):
            public = {*importlib.import_module(module).__all__, "book", "metrics", "plots", "stats"}
            assert set(re.findall(r"\w+", re.sub(r" as \w+", "", names))) <= public, path.name
