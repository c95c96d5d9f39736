"""Parsing one cell as a number, in forms such as 1.234,5, (3.5), 40% and 12 kg."""

from __future__ import annotations

import math
import re
import unicodedata
from typing import NamedTuple

DECIMAL_MARKS = (".", ",")
CURRENCY = r"(?:[A-Z]{1,2})?\$|[€£¥₹₩₽₺]|USD|EUR|GBP|CHF"
UNIT = rf"{CURRENCY}|%|°[CF]?|[kmμ]?g|[kcmμ]?m[23]?|m?l|m?s|min|h|lbs?|oz|ft|kWh?|km/h|mph|[KMG]B"

_NUMBER = re.compile(
    rf"(?P<sign>[-+]?) ?(?P<currency>{CURRENCY})? ?(?P<inner_sign>[-+]?)"
    r"(?P<digits>[0-9](?:[0-9.,' ]*[0-9])?\.?|[.,][0-9]+)(?P<exponent>[eE][-+]?[0-9]+)?"
    rf"(?P<trailing_sign>-?)(?: ?(?P<unit>{UNIT})| (?P<word>[^\W\d_]{{1,10}}))?"
)
# Digits are grouped in threes with one kind of separator, or as in India (12,34,567).
_DIGITS_BY_MARK = {
    mark: re.compile(
        rf"(?:[0-9]*|[1-9][0-9]{{0,2}}([{thousands}' ])(?:[0-9]{{3}}\1)*[0-9]{{3}}"
        rf"|[1-9][0-9]?(?:,[0-9]{{2}})+,[0-9]{{3}})(?:[{mark}][0-9]*)?"
    )
    for mark, thousands in [(".", ","), (",", ".")]
}
_TO_ASCII = str.maketrans("−–’", "--'")
_MAX_LENGTH = 299  # a longer integer may overflow a float


class Number(NamedTuple):
    """A cell's value for each decimal mark with which it is valid, and its unit."""

    values: dict[str, int | float]
    unit: str = ""


def parse_number(cell: object) -> Number | None:
    """Parse a float or cleaned text. Return None if it is not a number."""
    if isinstance(cell, float):
        return Number({".": cell, ",": cell})
    if not isinstance(cell, str):
        return None
    text = cell if cell.isascii() else unicodedata.normalize("NFKC", cell).translate(_TO_ASCII)
    if re.fullmatch(r"[-+]?(inf|infinity|∞)", text, re.I):
        return parse_number(-math.inf if text.startswith("-") else math.inf)
    if text.startswith("(") and text.endswith(")"):  # a negative amount in accounting
        text = "-" + text[1:-1]
    match = _NUMBER.fullmatch(text) if len(text) <= _MAX_LENGTH else None
    if match is None:
        return None
    sign = match["sign"] + match["inner_sign"] + match["trailing_sign"]
    if len(sign) > 1:
        return None
    digits = match["digits"]
    unit = (match["currency"] or "") + (match["unit"] or match["word"] or "")
    values = {
        mark: _convert(sign, digits, mark, match["exponent"] or "", unit)
        for mark, pattern in _DIGITS_BY_MARK.items()
        if pattern.fullmatch(digits) and digits.count(mark) < 2
    }
    if not values or not all(map(math.isfinite, values.values())):
        return None
    return Number(values, unit)


def _convert(sign: str, digits: str, mark: str, exponent: str, unit: str) -> int | float:
    literal = sign + re.sub(rf"[^0-9{mark}]", "", digits).replace(mark, ".")
    if unit == "%":  # a fraction, as in a spreadsheet; "e-2" avoids a rounding error
        return float(literal + exponent) / 100 if exponent else float(literal + "e-2")
    if exponent or mark in digits:
        return float(literal + exponent)
    return int(literal)
