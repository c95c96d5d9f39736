"""Reading Weka's ARFF format, including common deviations from its specification.

SciPy's reader has no strings or sparse rows, and liac-arff refuses rows that end in a comma or are
separated by spaces, as some of the paper's files are.
"""

from __future__ import annotations

import io
import re
from collections.abc import Callable, Collection
from datetime import datetime
from functools import partial
from typing import NamedTuple

import pandas as pd

from mprank._core.text import format_cell
from mprank._readers._dates import to_naive_utc
from mprank._readers._limits import check_cells

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\S.*)", re.I)
# The possessive quantifiers keep a long run of spaces from taking quadratic time.
_BEFORE_COMMENT = re.compile(rf"(?:{_QUOTED}|\\['\"]|[^%])*+")
_BETWEEN_COMMAS = re.compile(rf"\s*+({_QUOTED}|[^,]*+)\s*+(?:,|$)")
_BETWEEN_SPACES = re.compile(rf"{_QUOTED}|[^\s,]+")
_SPARSE_ENTRY = re.compile(rf"(?<!\d)(\d++)\s++({_QUOTED}|[^\s,}}]++)\s*+(?:,|(?=\}}))")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
# Java's date fields in strptime's notation. A single letter stands for a run of any other length.
_JAVA_DATE_FIELDS = {
    **{"yy": "%y", "MMM": "%b", "MMMM": "%B", "EEEE": "%A", "SSS": "%f"},
    **{"y": "%Y", "M": "%m", "d": "%d", "D": "%j", "E": "%a", "H": "%H", "h": "%I", "m": "%M"},
    **{"s": "%S", "a": "%p", "Z": "%z", "X": "%z", "z": "%Z"},
}


class _Attribute(NamedTuple):
    name: str
    dtype: type | str | pd.CategoricalDtype
    convert: Callable[[str], object]
    expected: str  # a description of valid values, for error messages
    sparse_default: str = "?"  # the value where a sparse row omits the attribute


def parse_arff(text: str) -> pd.DataFrame:
    """Return the rows. Nominal columns are Categoricals with the levels in declared order."""
    numbered = enumerate(map(str.strip, io.StringIO(text, newline=None)), 1)
    lines = ((number, line) for number, line in numbered if line and not line.startswith("%"))
    attributes = []
    for number, line in lines:
        if line.lower().startswith("@data"):
            break
        if line.lower().startswith("@attribute"):
            attributes.append(_parse_attribute(_strip_comment(line), number))
    else:
        raise ValueError("The ARFF file has no @data line.")
    if not attributes:
        raise ValueError("The ARFF file has no @attribute line.")
    n_lines = text.count("\n") or text.count("\r")
    check_cells(n_lines - number, len(attributes))

    rows = dict(lines)  # the lines after @data, by number
    table = _parse_with_pandas(rows.values(), attributes)
    if table is None:
        values = [_parse_row(line, number, attributes) for number, line in rows.items()]
        table = pd.DataFrame(values, columns=range(len(attributes)), dtype=object)
    table = table.astype({i: attribute.dtype for i, attribute in enumerate(attributes)})
    table.columns = [attribute.name for attribute in attributes]
    return table.infer_objects()


def _parse_attribute(line: str, number: int) -> _Attribute:
    match = _ATTRIBUTE.fullmatch(line)
    if match is None:
        raise ValueError(f"Line {number} should read '@attribute NAME TYPE'.")
    name = _unquote(match[1])
    declaration = match[2]
    if declaration.startswith("{"):
        tokens = _split_at_commas(declaration[1:].removesuffix("}").strip())
        levels = {level: level for level in map(_unquote, tokens)}
        dtype = pd.CategoricalDtype(list(levels))
        first = tokens[0] if tokens else "?"
        return _Attribute(name, dtype, levels.__getitem__, "one of its declared levels", first)
    kind, *rest = declaration.split(maxsplit=1)
    kind = kind.lower()
    if kind in ("numeric", "real", "integer"):
        return _Attribute(name, float, float, "a number", "0")
    if kind == "string":
        return _Attribute(name, object, str, "text")
    if kind == "date":
        java_format = _unquote("".join(rest))
        convert = partial(_parse_date, _to_strptime_format(java_format))
        return _Attribute(name, "datetime64[us]", convert, f"a date as {java_format or 'ISO 8601'}")
    raise ValueError(
        f"Attribute {name!r} in line {number} has the type {kind!r}, which is not one "
        "value a row. Only numeric, nominal, string and date attributes can be read."
    )


def _parse_with_pandas(rows: Collection[str], attributes: list[_Attribute]) -> pd.DataFrame | None:
    """Quickly parse dense, valid rows without strings, quotes or comments. Else return None."""
    text = "\n".join(rows)
    has_strings = any(attribute.dtype is object for attribute in attributes)
    if has_strings or any(character in text for character in "'\"{%"):
        return None
    has_commas = "," in text
    widths = {row.rstrip(",").count(",") + 1 if has_commas else len(row.split()) for row in rows}
    if widths != {len(attributes)}:
        return None
    dtypes = {i: float if each.dtype is float else object for i, each in enumerate(attributes)}
    try:
        table = pd.read_csv(
            io.StringIO(text),
            sep="," if has_commas else r"\s+",
            names=range(len(attributes)),
            usecols=range(len(attributes)),
            dtype=dtypes,
            na_values=["?", ""],
            keep_default_na=False,
            skipinitialspace=True,
        )
        for i, attribute in enumerate(attributes):
            if attribute.dtype is not float:
                table[i] = table[i].dropna().map(str.strip).map(attribute.convert)
    except (ValueError, KeyError):
        return None  # _parse_row reports the line of the invalid value
    return table


def _parse_row(line: str, number: int, attributes: list[_Attribute]) -> list[object]:
    tokens = _split_row(_strip_comment(line), number, attributes)
    values = []
    for token, attribute in zip(tokens, attributes, strict=True):
        try:
            values.append(None if token in ("?", "") else attribute.convert(_unquote(token)))
        except (ValueError, KeyError):
            raise ValueError(
                f"Attribute {attribute.name!r} has {format_cell(_unquote(token))} in line "
                f"{number}, which is not {attribute.expected}. Correct it, or write ?."
            ) from None
    return values


def _split_row(line: str, number: int, attributes: list[_Attribute]) -> list[str]:
    """Return one unparsed value for each attribute."""
    width = len(attributes)
    if line.endswith("}") and re.search(r"[,}]\s*\{[\d.]+\}$", line):
        raise ValueError(f"Line {number} ends in a row weight. Make the weights an attribute.")
    if line.startswith("{"):
        entries = {int(i): token for i, token in _SPARSE_ENTRY.findall(line)}
        remainder = "".join(_SPARSE_ENTRY.sub("", line).split())
        if remainder != "{}" or max(entries, default=0) >= width:
            raise ValueError(
                f"Line {number} should read '{{INDEX VALUE, ...}}', with indices below {width}."
            )
        return [entries.get(i, attribute.sparse_default) for i, attribute in enumerate(attributes)]
    tokens = _split_at_commas(line)
    if len(tokens) == width:
        return tokens
    space_separated = _BETWEEN_SPACES.findall(line)
    if len(space_separated) == width:
        return space_separated
    raise ValueError(f"Line {number} has {len(tokens)} values for {width} attributes.")


def _to_strptime_format(java_format: str) -> str:
    used_fields = set()

    def translate(match: re.Match[str]) -> str:
        literal, letter = match.groups()
        if not letter:
            return literal or "'"  # two apostrophes stand for one
        field = _JAVA_DATE_FIELDS.get(match[0]) or _JAVA_DATE_FIELDS.get(letter)
        if field is None or field in used_fields:
            raise ValueError(
                f"The date format {java_format!r} has {match[0]!r}{' twice' if field else ''}, "
                "which cannot be read. Write it as in yyyy-MM-dd HH:mm:ss.SSS, or declare a string."
            )
        used_fields.add(field)
        return field

    return re.sub(r"'([^']*)'|([A-Za-z])\2*", translate, java_format.replace("%", "%%"))


def _parse_date(date_format: str, text: str) -> datetime:
    date = datetime.strptime(text, date_format) if date_format else datetime.fromisoformat(text)
    return to_naive_utc(date)


def _split_at_commas(line: str) -> list[str]:
    has_quotes = "'" in line or '"' in line
    pieces = _BETWEEN_COMMAS.findall(line) if has_quotes else line.split(",")
    tokens = list(map(str.strip, pieces))
    while tokens and not tokens[-1]:
        tokens.pop()
    return tokens


def _strip_comment(line: str) -> str:
    return _BEFORE_COMMENT.findall(line)[0].strip() if "%" in line else line


def _unquote(token: str) -> str:
    if token[:1] not in "'\"" or not re.fullmatch(_QUOTED, token):
        return token
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), token[1:-1])
