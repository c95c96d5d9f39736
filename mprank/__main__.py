"""The command line: ``mprank report``, ``mprank rank`` and ``mprank notebooks``.

Each command imports what it needs when it runs, so that ``--help`` stays fast.
"""

from __future__ import annotations

import argparse
import difflib
import io
import re
import shutil
import sys
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from mprank._core.diagnostics import InputError, Option, for_shell
from mprank._version import __version__


class _Help(NamedTuple):
    metavar: str  # it holds a comma if the option takes a list
    text: str


# The parameters of rank_table, by section of the help.
_LEARNING = {
    "target": _Help("COLUMN", "the column of grades (required)"),
    "classes": _Help("A,B,C", "the grades, lowest first; needed unless they are numbers"),
    "bins": _Help("N", "or cut a numeric target into this many classes"),
    "leave_out": _Help("COLUMN,...", "columns not to learn from"),
    "keep": _Help("COLUMN,...", "columns to use as they are, even if they look like ids or groups"),
    "weight": _Help("COLUMN", "how much each row counts"),
    "weight_type": _Help("TYPE", "frequency if the weights count cases; sampling for a survey's"),
    "query": _Help("COLUMN", "rank only among rows that share this column's value"),
    "monotone": _Help(
        "COLUMN:SIGN,...",
        "columns in which the score may only rise (1) or only fall (-1), as in debt:-1,income:1",
    ),
    "methods": _Help("NAME,...", "the methods to compare, as in frank_hall,rank_boost"),
}
_TESTING = {
    "test": _Help("FILE", "a second graded file, to evaluate the final ranker on"),
    "time": _Help("COLUMN", "learn from earlier rows and test on later ones"),
    "group": _Help("COLUMN", "rows that share its value, such as a customer's, stay in one fold"),
    "baseline": _Help("COLUMN", "a score to beat; COLUMN:-1 if it falls as the grade rises"),
    "folds": _Help("N", "the number of folds (default: 5)"),
    "seed": _Help("N", "seeds the folds and the methods (default: 0)"),
}
_OUTPUT = {
    "rank": _Help("FILE", "a file to put in order"),
    "label": _Help("COLUMN", "names the rows in the page, which otherwise shows only row numbers"),
    "out": _Help("DIR", "the folder for the results (default: mprank_report)"),
}
_CELLS = {
    "decimal": _Help("MARK", "the decimal mark: a point or a comma"),
    "day_first": _Help("true|false", "true if 01/02/2024 is in February"),
    "missing": _Help("WORD,...", "further missing values, as in tbc,-999; health:9 for one column"),
    "text": _Help("COLUMN,...", "columns to read as text"),
}
_LAYOUT = {
    "sheet": _Help("NAME", "the sheet of a workbook"),
    "header_row": _Help("N,...", "the row or rows of column names, counted from 1; 0 for none"),
    "separator": _Help("SIGN", "the character between the cells, or the word tab"),
    "encoding": _Help("NAME", "the encoding of a text file, as in cp1252"),
}
_OTHER_LAYOUTS = {
    f"{file}_{name}": _Help(metavar, f"as {Option(name).for_shell()}, for the file of --{file}")
    for file in ("rank", "test")
    for name, (metavar, _) in _LAYOUT.items()
}
_OPTIONS = _LEARNING | _TESTING | _OUTPUT | _CELLS | _LAYOUT | _OTHER_LAYOUTS


def main(arguments: list[str] | None = None) -> None:
    """Run one command. A user's mistake ends it with one line and a status other than 0."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # its encoding may lack a column name's letters
            stream.reconfigure(errors="backslashreplace")
    parser = _make_parser()
    command, options = _parse(parser, sys.argv[1:] if arguments is None else arguments)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _warn(message)
            command(**options)
    except (ValueError, OSError, ImportError, MemoryError) as error:
        parser.exit(1, f"error: {_describe_error(error)}\n")
    except KeyboardInterrupt:
        parser.exit(130, "\nStopped.\n")


def _report(path: str, quiet: bool, **options: Any) -> None:
    from mprank.report import rank_table

    report = rank_table(path, progress=not quiet, interface="shell", **options)
    for warning in report.warnings:
        _warn(warning)
    files = {file.name: file for file in report.files}
    print(for_shell(report.verdict), end="\n\n")
    print(f"Open {files['report.html']} in a browser.")
    if report.ranked is not None:
        ranked_files = " and ".join(str(file) for file in report.files if file.stem == "ranked")
        print(f"The {len(report.ranked):,} ranked rows are in {ranked_files}.")
    print(f"The ranker is saved as {files['ranker.mprank']}.")


def _rank(ranker: str, path: str, out: str, trust: str = "", **reading: str) -> None:
    from mprank.rankers import UntrustedNamesError, load_ranker
    from mprank.report import TableRanker

    if Path(path).suffix == ".mprank":
        raise InputError(f"Name the ranker first, {path!r}, and then the file to put in order.")
    saved = Path(ranker).expanduser()
    if saved.is_dir():
        saved /= "ranker.mprank"
    trusted = [name.strip() for name in trust.split(",") if name.strip()]
    try:
        loaded = load_ranker(saved, trusted=trusted)
    except UntrustedNamesError as error:
        advice = Option("trust", trusted + error.names).for_shell()
        raise InputError(error.explain(advice)) from None
    if not isinstance(loaded, TableRanker):
        raise InputError(
            f"{ranker} holds a {type(loaded).__name__}, which cannot read a file. Give the "
            "ranker.mprank that mprank report wrote."
        )
    ranked = loaded.rank_file(path, out=out, **reading)
    print(f"The {len(ranked):,} ranked rows are in {out}.")


def _notebooks(folder: str) -> None:
    from mprank._core.files import package_data_path

    target = Path(folder).expanduser()
    originals = sorted(package_data_path("book/experiments").glob("*.ipynb"))
    for original in originals:
        copy = target / original.name
        if copy.exists() and copy.read_bytes() != original.read_bytes():
            raise FileExistsError(f"{copy} is there and differs. Move it, or name a new DIR.")
    target.mkdir(parents=True, exist_ok=True)
    for original in originals:
        copy = target / original.name
        if not copy.exists():
            shutil.copyfile(original, copy)
        print(copy)


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        # An abbreviated option would stop working when a similar one is added.
        super().__init__(allow_abbrev=False, **settings)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message.rstrip('.?')}. See {self.prog} --help.\n")

    def add_options(self, title: str, options: dict[str, _Help]) -> None:
        group = self.add_argument_group(title)
        for name, (metavar, text) in options.items():
            group.add_argument(
                _flag(name), action=_Store, metavar=metavar, help=text, required=name == "target"
            )


class _Store(argparse.Action):
    """A list that is given twice holds the items of both. Any other option may be given once."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        value: object,
        flag: str | None = None,
    ) -> None:
        earlier = getattr(namespace, self.dest)
        takes_list = "," in str(self.metavar)
        if earlier is not None and not takes_list:
            parser.error(f"{flag} is given twice, and takes one value")
        setattr(namespace, self.dest, value if earlier is None else f"{earlier},{value}")


def _make_parser() -> _Parser:
    parser = _Parser(prog="mprank", description="Learn from graded rows, and put others in order.")
    parser.add_argument("--version", action="version", version=f"mprank {__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)

    def add_command(command: Callable[..., None], about: str, usage: str, example: str) -> _Parser:
        name = command.__name__.lstrip("_")
        subparser = commands.add_parser(
            name,
            help=about,
            description=f"{about[0].upper()}{about[1:]}.",
            usage=f"%(prog)s {usage}",
            epilog=f"example:\n  mprank {name} {example}",
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        subparser.set_defaults(command=command, parser=subparser)
        return subparser

    report = add_command(
        _report,
        "compare rankers on a graded file, write a report and save the best",
        "FILE --target COLUMN [options]",
        "graded.xlsx --target grade --classes low,medium,high",
    )
    report.add_argument("path", metavar="FILE", help="the graded rows: CSV, a workbook, and more")
    report.add_argument("--quiet", action="store_true", help="show no progress bar")
    report.add_options("what to learn", _LEARNING)
    report.add_options("how to check it", _TESTING)
    report.add_options("what to write", _OUTPUT)
    reading = _CELLS | _LAYOUT
    report.add_options("how to read the files, if a message asks", reading | _OTHER_LAYOUTS)

    rank = add_command(
        _rank,
        "put the rows of a file in order with a saved ranker",
        "RANKER FILE --out NEW_FILE [options]",
        "mprank_report/ranker.mprank new.xlsx --out ranked.xlsx",
    )
    rank.add_argument("ranker", metavar="RANKER", help="a report's ranker.mprank, or its folder")
    rank.add_argument("path", metavar="FILE", help="the rows to put in order")
    rank.add_argument(
        "--out", metavar="NEW_FILE", required=True, help="the .csv or .xlsx to write (required)"
    )
    rank.add_argument(
        "--trust",
        metavar="NAME,...",
        action=_Store,
        help="classes and functions of your own that the ranker may use, if a message asks",
    )
    rank.add_options("how to read the file, if a message asks", reading)

    notebooks = add_command(
        _notebooks, "copy out the notebooks, ready for papermill", "DIR", "notebooks"
    )
    notebooks.add_argument("folder", metavar="DIR", help="where to put them")
    return parser


def _parse(parser: _Parser, arguments: list[str]) -> tuple[Callable[..., None], dict[str, str]]:
    """Return the command to run, and the options that were given."""
    words = _attach_negative_values(arguments)
    for word in words:  # word processors turn two hyphens into a dash
        if word[:1] in ("\N{EN DASH}", "\N{EM DASH}") and word[1:].replace("-", "_") in _OPTIONS:
            parser.error(f"{word} starts with a dash. Type two hyphens, as in --{word[1:]}")
    namespace, unknown = parser.parse_known_args(words)
    options = {name: value for name, value in vars(namespace).items() if value is not None}
    command = options.pop("command")
    subparser = options.pop("parser")
    if unknown:
        subparser.error(_describe_unknown(unknown[0], vars(namespace)))
    return command, options


def _flag(name: str) -> str:
    return Option(name).for_shell()


def _attach_negative_values(words: list[str]) -> list[str]:
    """Join a value such as -1,0,1 to its option, since argparse would take it for an option."""
    flags = set(map(_flag, _OPTIONS))
    joined: list[str] = []
    for word in words:
        if joined and joined[-1] in flags and re.match(r"-(?!-[a-z]|h$)", word):
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    return joined


def _describe_unknown(word: str, names: Iterable[str]) -> str:
    if not word.startswith("-"):
        return f'{word!r} is left over. Put quotation marks round a "name or list with spaces"'
    flags = [_flag(name) for name in names if name in _OPTIONS]
    nearest = difflib.get_close_matches(word, flags, n=1)
    hint = f"; the nearest is {nearest[0]}" if nearest else ""
    return f"there is no option {word!r}{hint}"


def _warn(problem: str | Warning) -> None:
    print(f"warning: {_one_line(problem)}", file=sys.stderr)


def _describe_error(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "The table is too large for this computer's memory. Use fewer rows or columns."
    if isinstance(error, OSError) and error.strerror and error.filename:
        return f"{error.strerror}: {str(error.filename2 or error.filename)!r}."
    return _one_line(error)


def _one_line(problem: str | Exception) -> str:
    return " ".join(line.strip() for line in for_shell(problem).splitlines())


if __name__ == "__main__":
    main()
