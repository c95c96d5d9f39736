"""Which pages a build reads and writes, and in how many processes.

BOOK_JOBS is a number of processes, or "auto" for one on each core. The default is 1.
BOOK_CHAPTER names the only chapters to run again, such as "cost" or "cost reference/data".
"""

import os
import tempfile

from downloads import is_notebook
from joblib import cpu_count
from myst_nb.core.execute.inline import ModifiedNotebookClient
from sphinx.errors import ConfigError
from sphinx.util import logging
from sphinx.util.parallel import make_chunks, parallel_available
from sphinx_proof.domain import ProofDomain

logger = logging.getLogger(__name__)
THREADS = ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"]
# These extensions are safe for parallel reading, but do not declare it.
STATELESS = ["sphinx-mathjax-offline", "sphinx_jupyterbook_latex", "sphinx_multitoc_numbering"]


def include_only_contents(app, config):
    """List the pages to include. With Jupyter Book's exclusions, any new file reruns them all."""
    config.include_patterns = [f"{name}.md" for name in sorted(config.external_site_map)]


def number_of_jobs():
    requested = os.environ.get("BOOK_JOBS", "1")
    if requested == "auto":
        return cpu_count()
    if not requested.isdecimal() or int(requested) < 1:
        raise ConfigError(f"The number of jobs is {requested!r}. Give 'auto' or a number from 1.")
    return int(requested)


def use_socket_files(client, create=ModifiedNotebookClient.create_kernel_manager):
    """Connect by socket files, because kernels that start together can pick the same TCP port."""
    manager = create(client)
    manager.transport = "ipc"
    manager.ip = os.path.join(tempfile.gettempdir(), f"book-kernel-{os.getpid()}")
    return manager


def configure_parallel_build(app):
    jobs = number_of_jobs()
    if jobs > 1 and parallel_available:
        app.parallel = jobs
        os.environ.update(dict.fromkeys(THREADS, "1"))  # the kernels inherit them
        ModifiedNotebookClient.create_kernel_manager = use_socket_files
        # Sphinx requires this method. The proofs are kept outside the domain, and merged there.
        ProofDomain.merge_domaindata = lambda self, docnames, otherdata: None
        for name in STATELESS:
            app.extensions[name].parallel_read_safe = True


def choose_chapters(app, env, docnames):
    """Read the chapters in BOOK_CHAPTER, and skip other outdated notebooks.

    A chapter that has never run is still read, since the others link to it.
    """
    requested = {f"book/{name}" for name in os.environ.get("BOOK_CHAPTER", "").split()}
    if unknown := requested - env.found_docs:
        raise ConfigError(f"_toc.yml has no {', '.join(sorted(unknown))}.")
    if requested:
        root = app.config.root_doc  # this page holds the table of contents
        others = {name for name in docnames if name == root or not is_notebook(env, name)}
        docnames[:] = sorted(requested | others)


def interleave_pages(app, env, docnames):
    """Each process reads a slice of this list. In sorted order, one would get all the chapters."""
    app.label_pages = {}
    if app.parallel > 1:
        n_chunks = len(make_chunks(docnames, app.parallel))
        docnames[:] = [name for start in range(n_chunks) for name in docnames[start::n_chunks]]


def warn_of_duplicate_labels(app, env, docnames, other):
    """Sphinx detects duplicate labels only within one process."""
    data = other.domaindata
    labels = data["std"]["anonlabels"] | data["math"]["objects"]
    pages = {label: page for label, (page, _) in labels.items()}
    pages |= {label: proof["docname"] for label, proof in getattr(other, "proof_list", {}).items()}
    for label, page in pages.items():
        if page not in docnames:
            continue
        first = app.label_pages.setdefault(label, page)
        if first != page:
            logger.warning("duplicate label %s, also in %s", label, first, location=page)


def write_every_page(app, env):
    """A chapter's title, figures and terms also appear in other pages, the index and search."""
    return env.found_docs


def setup(app):
    app.connect("config-inited", include_only_contents, priority=910)  # after _toc.yml is read
    app.connect("builder-inited", configure_parallel_build)
    app.connect("env-before-read-docs", choose_chapters)
    app.connect("env-before-read-docs", interleave_pages)
    app.connect("env-merge-info", warn_of_duplicate_labels)
    app.connect("env-updated", write_every_page)
    return {"parallel_read_safe": True}
