"""Reading Weka's ARFF format, as people really publish it.

SciPy's reader has no strings or sparse rows, and liac-arff refuses rows that end in a comma or are
separated by spaces, as some of the paper's files are.
"""

from __future__ import annotations

import io
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from typing import Any, NamedTuple

import pandas as pd

from mprank._core.text import format_cell
from mprank._readers._content import check_cells

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\S.*)", re.I)
# The possessive quantifiers keep a long run of spaces from taking quadratic time.
_BEFORE_COMMENT = re.compile(rf"(?:{_QUOTED}|\\['\"]|[^%])*+")
_BETWEEN_COMMAS = re.compile(rf"\s*+({_QUOTED}|[^,]*+)\s*+(?:,|$)")
_BETWEEN_SPACES = re.compile(rf"{_QUOTED}|[^\s,]+")
_SPARSE = re.compile(rf"(?<!\d)(\d++)\s++({_QUOTED}|[^\s,}}]++)\s*+(?:,|(?=\}}))")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_JAVA_DATES = {  # a run of letters, or else any run of that letter
    **{"yy": "%y", "MMM": "%b", "MMMM": "%B", "EEEE": "%A", "SSS": "%f"},
    **{"y": "%Y", "M": "%m", "d": "%d", "D": "%j", "E": "%a", "H": "%H", "h": "%I", "m": "%M"},
    **{"s": "%S", "a": "%p", "Z": "%z", "X": "%z", "z": "%Z"},
}


class _Attribute(NamedTuple):
    name: str
    dtype: Any
    convert: Callable[[str], Any]
    expected: str  # what its values are, for a message
    zero: str = "?"  # what a sparse row leaves out


def parse_arff(text: str) -> pd.DataFrame:
    """Return the rows; nominal columns are Categoricals with the levels in declared order."""
    numbered = enumerate(map(str.strip, io.StringIO(text, newline=None)), 1)
    lines = ((number, line) for number, line in numbered if line and not line.startswith("%"))
    attributes = []
    for number, line in lines:
        if line.lower().startswith("@data"):
            break
        if line.lower().startswith("@attribute"):
            attributes.append(_attribute(_uncommented(line), number))
    else:
        raise ValueError("The ARFF file has no @data line.")
    if not attributes:
        raise ValueError("The ARFF file has no @attribute line.")
    check_cells((text.count("\n") or text.count("\r")) - number, len(attributes))
    rows = dict(lines)
    if (table := _plain_rows(rows.values(), attributes)) is None:
        values = [_row(_uncommented(line), attributes, number) for number, line in rows.items()]
        table = pd.DataFrame(values, columns=range(len(attributes)), dtype=object)
    table = table.astype(dict(enumerate(attribute.dtype for attribute in attributes)))
    return table.set_axis([attribute.name for attribute in attributes], axis=1).infer_objects()


def _attribute(line: str, number: int) -> _Attribute:
    found = _ATTRIBUTE.fullmatch(line)
    if found is None:
        raise ValueError(f"Line {number} should read '@attribute NAME TYPE'.")
    name, declared = _unquote(found[1]), found[2]
    if declared.startswith("{"):
        tokens = _split(declared[1:].removesuffix("}").strip())
        known = {level: level for level in map(_unquote, tokens)}
        dtype, first = pd.CategoricalDtype(list(known)), next(iter(tokens), "?")
        return _Attribute(name, dtype, known.__getitem__, "one of its declared levels", first)
    kind, *rest = declared.split(maxsplit=1)
    if kind.lower() in ("numeric", "real", "integer"):
        return _Attribute(name, float, float, "a number", "0")
    if kind.lower() == "string":
        return _Attribute(name, object, str, "text")
    if kind.lower() == "date":
        java = _unquote("".join(rest))
        convert = partial(_date, _strptime_format(java))
        return _Attribute(name, "datetime64[us]", convert, f"a date as {java or 'ISO 8601'}")
    raise ValueError(
        f"Attribute {name!r} in line {number} has the type {kind.lower()!r}, which is not one "
        "value a row. Only numeric, nominal, string and date attributes can be read."
    )


def _plain_rows(rows: Collection[str], attributes: list[_Attribute]) -> pd.DataFrame | None:
    """Leave sound rows of bare numbers, levels and dates to pandas, which is much faster."""
    text, width = "\n".join(rows), len(attributes)
    dtypes = {i: float if a.dtype is float else object for i, a in enumerate(attributes)}
    commas = "," in text
    widths = {row.rstrip(",").count(",") + 1 if commas else len(row.split()) for row in rows}
    has_text = any(attribute.dtype is object for attribute in attributes)
    if has_text or widths != {width} or any(sign in text for sign in "'\"{%"):
        return None
    with suppress(ValueError, KeyError):
        table = pd.read_csv(
            io.StringIO(text),
            sep="," if commas else r"\s+",
            names=range(width),
            usecols=range(width),
            dtype=dtypes,
            na_values=["?", ""],
            keep_default_na=False,
            skipinitialspace=True,
        )
        for i in (i for i in dtypes if dtypes[i] is object):
            table[i] = table[i].dropna().map(str.strip).map(attributes[i].convert)
        return table
    return None


def _tokens(line: str, attributes: list[_Attribute], number: int) -> list[str]:
    """A row's values as they are written."""
    width = len(attributes)
    if line.endswith("}") and re.search(r"[,}]\s*\{[\d.]+\}$", line):
        raise ValueError(f"Line {number} ends in a row weight. Make the weights an attribute.")
    if line.startswith("{"):
        sparse = {int(i): token for i, token in _SPARSE.findall(line)}
        if "".join(_SPARSE.sub("", line).split()) != "{}" or max(sparse, default=0) >= width:
            raise ValueError(
                f"Line {number} should read '{{INDEX VALUE, ...}}', with indices below {width}."
            )
        return [sparse.get(i, attribute.zero) for i, attribute in enumerate(attributes)]
    tokens = _split(line)
    if len(tokens) != width and len(spaced := _BETWEEN_SPACES.findall(line)) == width:
        tokens = spaced
    if len(tokens) != width:
        raise ValueError(f"Line {number} has {len(tokens)} values for {width} attributes.")
    return tokens


def _row(line: str, attributes: list[_Attribute], number: int) -> list[Any]:
    values = []
    for token, attribute in zip(_tokens(line, attributes, number), attributes, strict=True):
        try:
            values.append(None if token in ("?", "") else attribute.convert(_unquote(token)))
        except (ValueError, KeyError):
            raise ValueError(
                f"Attribute {attribute.name!r} has {format_cell(_unquote(token))} in line {number}, "
                f"which is not {attribute.expected}. Correct it, or write ?."
            ) from None
    return values


def _strptime_format(java: str) -> str:
    seen = set()

    def translate(found: re.Match[str]) -> str:
        if not found[2]:
            return found[1] or "'"
        field = _JAVA_DATES.get(found[0]) or _JAVA_DATES.get(found[2])
        if field is None or field in seen:
            raise ValueError(
                f"The date format {java!r} has {found[0]!r}{' twice' if field else ''}, which "
                "cannot be read. Write it as in yyyy-MM-dd HH:mm:ss.SSS, or declare a string."
            )
        seen.add(field)
        return field

    return re.sub(r"'([^']*)'|([A-Za-z])\2*", translate, java.replace("%", "%%"))


def _date(form: str, text: str) -> datetime:
    date = datetime.strptime(text, form) if form else datetime.fromisoformat(text)
    return date.astimezone(UTC).replace(tzinfo=None) if date.tzinfo else date


def _split(line: str) -> list[str]:
    has_quotes = "'" in line or '"' in line
    tokens = list(map(str.strip, _BETWEEN_COMMAS.findall(line) if has_quotes else line.split(",")))
    while tokens and not tokens[-1]:
        tokens.pop()
    return tokens


def _uncommented(line: str) -> str:
    return _BEFORE_COMMENT.findall(line)[0].strip() if "%" in line else line


def _unquote(token: str) -> str:
    if token[:1] not in "'\"" or not re.fullmatch(_QUOTED, token):
        return token
    return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), token[1:-1])
