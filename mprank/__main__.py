"""The command line: ``mprank report``, ``mprank rank`` and ``mprank notebooks``.

Each command imports what it needs when it runs, so that ``--help`` waits for none of it.
"""

from __future__ import annotations

import argparse
import ast
import difflib
import io
import re
import shlex
import shutil
import sys
import warnings
from pathlib import Path
from typing import Any, NoReturn

from mprank._version import __version__

# For each parameter of rank_table: the word that stands for its value, and its meaning.
_GRADES = {
    "target": ("COLUMN", "the column of grades (required)"),
    "classes": ("A,B,C", "the grades, lowest first; needed unless they are numbers"),
    "bins": ("N", "or cut a numeric target into this many classes"),
    "leave_out": ("COLUMN,...", "columns not to learn from"),
    "weight": ("COLUMN", "how many cases each row stands for"),
    "query": ("COLUMN", "rank only among rows that share this column's value"),
    "monotone": (
        "COLUMN:SIGN,...",
        "columns in which the score may only rise (1) or only fall (-1), as in debt:-1,income:1",
    ),
    "methods": ("NAME,...", "the methods to compare, as in frank_hall,rank_boost"),
}
_CHECKS = {
    "test": ("FILE", "a second graded file, to judge the final ranker on"),
    "time": ("COLUMN", "learn from earlier rows and test on later ones"),
    "group": ("COLUMN", "rows that share its value, such as one customer's, stay in one fold"),
    "baseline": ("COLUMN", "an existing score to beat; COLUMN:-1 if it falls as the grade rises"),
    "folds": ("N", "the number of folds (default: 5)"),
    "seed": ("N", "seeds the folds and the methods (default: 0)"),
}
_RESULTS = {
    "rank": ("FILE", "a file to put in order"),
    "out": ("DIR", "the folder for the results (default: mprank_report)"),
}
_CELLS = {
    "decimal": ("MARK", "the decimal mark: a point or a comma"),
    "day_first": ("true|false", "true if 01/02/2024 is in February"),
    "missing": ("WORD,...", "further missing values, as in tbc,-999; health:9 for one column"),
    "text": ("COLUMN,...", "columns to read as text"),
}
_LAYOUT = {
    "sheet": ("NAME", "the sheet of a workbook"),
    "header_row": ("N,...", "the row or rows of column names, counted from 1; 0 for none"),
    "separator": ("SIGN", "what stands between the cells, or the word tab"),
    "encoding": ("NAME", "the encoding of a text file, as in cp1252"),
}
_OTHER_FILES = {
    f"{file}_{name}": (value, f"as --{name.replace('_', '-')}, for the file of --{file}")
    for file in ("rank", "test")
    for name, (value, _) in _LAYOUT.items()
}
_OPTIONS = _GRADES | _CHECKS | _RESULTS | _CELLS | _LAYOUT | _OTHER_FILES
_NOT_CSV = (".xlsx", ".xls", ".ods", ".parquet")

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_LIST = rf"\[(?:{_QUOTED}|[\d, ])*\]"
_VALUE = rf"{_QUOTED}|{_LIST}|\{{(?:{_QUOTED}): {_LIST}\}}|-?\d+\b|True|False"
_ARGUMENT = re.compile(rf"(?<!\w)(?:{_QUOTED})|\b({'|'.join(_OPTIONS)})\b(=({_VALUE})?)?")


def main(arguments: list[str] | None = None) -> None:
    """Run one command. A user's mistake ends it with one line and a status other than 0."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a column's name may not fit its encoding
            stream.reconfigure(errors="backslashreplace")
    parser = _parser()
    words = _joined(sys.argv[1:] if arguments is None else arguments)
    for word in words:  # word processors turn two hyphens into a dash
        if word[:1] in ("\N{EN DASH}", "\N{EM DASH}") and word[1:].replace("-", "_") in _OPTIONS:
            parser.error(f"{word} starts with a dash. Type two hyphens, as in --{word[1:]}")
    given, unknown = parser.parse_known_args(words)
    options = {name: value for name, value in vars(given).items() if value is not None}
    command, own_parser = options.pop("command"), options.pop("parser")
    if unknown:
        own_parser.error(_what_is_wrong(unknown[0], vars(given)))
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _warn(message)
            command(**options)
    except (ValueError, OSError, ImportError, MemoryError) as error:
        parser.exit(1, f"error: {_for_the_shell(_cause(error))}\n")
    except KeyboardInterrupt:
        parser.exit(130, "\nStopped.\n")


def _report(path: str, quiet: bool, **options: Any) -> None:
    from mprank.report import rank_table

    report = rank_table(path, progress=not quiet, **options)
    for warning in report.warnings:
        _warn(warning)
    folder = Path(options.get("out", "mprank_report"))
    print(*map(_for_the_shell, report.verdict.splitlines()), "", sep="\n")
    print(f"Open {folder / 'report.html'} in a browser.")
    if report.ranked is not None:
        print(f"The {len(report.ranked):,} ranked rows are in {folder / 'ranked.csv'}.")
    print(f"The ranker is saved as {folder / 'ranker.mprank'}.")


def _rank(ranker: str, path: str, out: str, trust: str = "", **reading: Any) -> None:
    from mprank.rankers import UntrustedNamesError, load_ranker
    from mprank.report import TableRanker

    if not out or Path(out).suffix.lower() in _NOT_CSV:
        raise ValueError(f"The ranked rows are written as CSV. End --out in .csv; got {out!r}.")
    if Path(path).suffix == ".mprank":
        raise ValueError(f"Name the ranker first, {path!r}, and then the file to put in order.")
    saved = Path(ranker).expanduser()
    saved = saved / "ranker.mprank" if saved.is_dir() else saved
    trusted = [name.strip() for name in trust.split(",") if name.strip()]
    try:
        loaded = load_ranker(saved, trusted=trusted)
    except UntrustedNamesError as error:
        names = shlex.quote(",".join(trusted + error.names))
        raise ValueError(error.explain(f"--trust {names}")) from None
    if not isinstance(loaded, TableRanker):
        raise ValueError(
            f"{ranker} holds a {type(loaded).__name__}, which cannot read a file. Give the "
            "ranker.mprank that mprank report wrote."
        )
    print(f"The {len(loaded.rank_file(path, out=out, **reading)):,} ranked rows are in {out}.")


def _notebooks(folder: str) -> None:
    from mprank._core.files import package_data_path

    target = Path(folder).expanduser()
    copies = {
        target / path.name: path for path in package_data_path("book/experiments").glob("*.ipynb")
    }
    for copy, original in copies.items():
        if copy.exists() and copy.read_bytes() != original.read_bytes():
            raise FileExistsError(f"{copy} is there and differs. Move it, or name a new DIR.")
    target.mkdir(parents=True, exist_ok=True)
    for copy, original in sorted(copies.items()):
        if not copy.exists():
            shutil.copyfile(original, copy)
        print(copy)


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        # A shortened option would stop working on the day that another is added.
        super().__init__(allow_abbrev=False, **settings)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message.rstrip('.?')}. See {self.prog} --help.\n")

    def add_options(self, title: str, options: dict[str, tuple[str, str]]) -> None:
        group = self.add_argument_group(title)
        for name, (value, meaning) in options.items():
            action = _Extend if "," in value else _Once
            settings: Any = {"metavar": value, "help": meaning, "required": name == "target"}
            group.add_argument(_flag(name), action=action, **settings)


class _Extend(argparse.Action):
    """A list that is given twice holds the items of both."""

    def __call__(self, parser: Any, given: Any, value: Any, flag: Any = None) -> None:
        earlier = getattr(given, self.dest)
        setattr(given, self.dest, value if earlier is None else f"{earlier},{value}")


class _Once(argparse.Action):
    def __call__(self, parser: Any, given: Any, value: Any, flag: Any = None) -> None:
        if getattr(given, self.dest) is not None:
            parser.error(f"{flag} is given twice, and takes one value")
        setattr(given, self.dest, value)


def _parser() -> _Parser:
    parser = _Parser(prog="mprank", description="Learn from graded rows, and put others in order.")
    parser.add_argument("--version", action="version", version=f"mprank {__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)

    def add(command: Any, about: str, usage: str, example: str) -> Any:
        name = command.__name__.lstrip("_")
        own = commands.add_parser(
            name,
            help=about,
            description=f"{about[0].upper()}{about[1:]}.",
            usage=f"%(prog)s {usage}",
            epilog=f"example:\n  mprank {name} {example}",
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        own.set_defaults(command=command, parser=own)
        return own

    report = add(
        _report,
        "compare rankers on a graded file, write a report and save the best",
        "FILE --target COLUMN [options]",
        "graded.xlsx --target grade --classes low,medium,high",
    )
    report.add_argument("path", metavar="FILE", help="the graded rows: CSV, a workbook, and more")
    report.add_argument("--quiet", action="store_true", help="show no progress bar")
    report.add_options("what to learn", _GRADES)
    report.add_options("how to check it", _CHECKS)
    report.add_options("what to write", _RESULTS)
    report.add_options("how to read the files, if a message asks", _CELLS | _LAYOUT | _OTHER_FILES)

    rank = add(
        _rank,
        "put the rows of a file in order with a saved ranker",
        "RANKER FILE --out CSV [options]",
        "mprank_report/ranker.mprank new.xlsx --out ranked.csv",
    )
    rank.add_argument("ranker", metavar="RANKER", help="a report's ranker.mprank, or its folder")
    rank.add_argument("path", metavar="FILE", help="the rows to put in order")
    rank.add_argument("--out", metavar="CSV", required=True, help="the new file (required)")
    trust = "classes and functions of your own that the ranker may use, if a message asks"
    rank.add_argument("--trust", metavar="NAME,...", action=_Extend, help=trust)
    rank.add_options("how to read the file, if a message asks", _CELLS | _LAYOUT)

    notebooks = add(_notebooks, "copy out the notebooks, ready for papermill", "DIR", "notebooks")
    notebooks.add_argument("folder", metavar="DIR", help="where to put them")
    return parser


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _joined(words: list[str]) -> list[str]:
    """Tie a value such as -1,0,1 to its option, since argparse would take it for another."""
    flags, joined = set(map(_flag, _OPTIONS)), list[str]()
    for word in words:
        if joined and joined[-1] in flags and re.match(r"-(?!-[a-z]|h$)", word):
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    return joined


def _what_is_wrong(word: str, names: Any) -> str:
    if not word.startswith("-"):
        return f'{word!r} is left over. Put quotation marks round a "name or list with spaces"'
    close = difflib.get_close_matches(word, [_flag(n) for n in names if n in _OPTIONS], n=1)
    return f"there is no option {word!r}" + (f"; the nearest is {close[0]}" if close else "")


def _warn(message: Any) -> None:
    print(f"warning: {_for_the_shell(str(message))}", file=sys.stderr)


def _cause(error: BaseException) -> str:
    if isinstance(error, MemoryError):
        return "The table is too large for this computer's memory. Use fewer rows or columns."
    if isinstance(error, OSError) and error.strerror and error.filename:
        return f"{error.strerror}: {str(error.filename2 or error.filename)!r}."
    return str(error)


def _for_the_shell(message: str) -> str:
    """One line, in which Python's ``text=['zip']`` reads ``--text zip``. Quoted cells stay."""

    def reworded(found: re.Match[str]) -> str:
        name, equals, literal = found.groups()
        verbs = (" names ",) if found.start() else (" names ", " must ")
        if not name or not (equals or "_" in name or message.startswith(verbs, found.end())):
            return found.group()
        if not literal:
            bare_word_follows = equals and message[found.end() :][:1].isalnum()
            return _flag(name) + " " * bool(bare_word_follows)
        try:
            value = ast.literal_eval(literal)
        except (SyntaxError, ValueError):
            return found.group()
        if isinstance(value, dict):
            value = [f"{column}:{item}" for column in value for item in value[column]]
        items = map(str, value if isinstance(value, list) else [value])
        protect = isinstance(value, list)
        text = ",".join(f"'{item}'" if protect and "," in item else item for item in items)
        text = text.lower() if isinstance(value, bool) else text
        return f"{_flag(name)} " + (text if re.fullmatch(r"-?\w[\w,.:-]*", text) else f'"{text}"')

    return " ".join(_ARGUMENT.sub(reworded, message).splitlines())


if __name__ == "__main__":
    main()
