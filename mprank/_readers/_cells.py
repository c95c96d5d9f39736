"""Numbers, codes and dates as people write them: 1.234,5, (3.5), 40%, 12 kg, 1/31/24 9:30 PM."""

from __future__ import annotations

import math
import re
import unicodedata
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from mprank._core.text import MISSING_IN_ANY_CASE, clean_text

Cell = str | float | timedelta  # text, unless a spreadsheet stored it otherwise
Readings = dict[Cell, dict[str, Any]]  # each cell's value under each convention that fits it

CURRENCY = r"(?:[A-Z]{1,2})?\$|[€£¥₹₩₽₺]|USD|EUR|GBP|CHF"
UNIT = rf"{CURRENCY}|%|°[CF]?|[kmμ]?g|[kcmμ]?m[23]?|m?l|m?s|min|h|lbs?|oz|ft|kWh?|km/h|mph|[KMG]B"
_NUMBER = re.compile(
    rf"(?P<sign>[-+]?) ?(?P<before>{CURRENCY})? ?(?P<late_sign>[-+]?)"
    r"(?P<digits>[0-9](?:[0-9.,' ]*[0-9])?\.?|[.,][0-9]+)(?P<exponent>[eE][-+]?[0-9]+)?"
    rf"(?P<minus>-?)(?: ?(?P<unit>{UNIT})| (?P<word>[^\W\d_]{{1,10}}))?"
)
_DIGITS = {
    # Groups of three, or of two before the last as in India; one kind of separator throughout.
    mark: re.compile(
        rf"(?:[0-9]*|[1-9][0-9]{{0,2}}([{other}' ])(?:[0-9]{{3}}\1)*[0-9]{{3}}"
        rf"|[1-9][0-9]?(?:,[0-9]{{2}})+,[0-9]{{3}})(?:[{mark}][0-9]*)?"
    )
    for mark, other in (".,", ",.")
}
# For Arrow's regular expressions. It matches every finite number and every date, and few ids.
MAY_BE_VALUE = (
    rf"(?i)^(\PL*({CURRENCY})|[a-z]{{3,9}}\.? )?[^\pL\pN]*\pN+(e\d+)?(\pL+\pN*)?([^\pL\pN]|$)"
)
_CHOICES = re.compile("[0-9]{1,2}(?:,[1-9][0-9]?)*")
_PLAIN = str.maketrans("−–’", "--'")

DAY_FIRST, MONTH_FIRST = "day first", "month first"
_MONTHS = (  # in English, whatever the locale
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
# Hours ahead of UTC. AST, BST, CST and IST also name other zones than these.
_ZONES = {
    **{"Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "EET": 2},
    **{"EEST": 3, "MSK": 3, "WAT": 1, "CAT": 2, "SAST": 2, "EAT": 3, "PKT": 5, "IST": 5.5},
    **{"WIB": 7, "SGT": 8, "HKT": 8, "JST": 9, "KST": 9, "AWST": 8, "ACST": 9.5, "ACDT": 10.5},
    **{"AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13, "BRT": -3, "NST": -3.5, "NDT": -2.5},
    **{"AST": -4, "ADT": -3, "EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6},
    **{"PST": -8, "PDT": -7, "AKST": -9, "AKDT": -8, "HST": -10},
}
_TIME = (
    r"(?:,? (?P<H>\d\d?):(?P<M>\d\d)(?::(?P<S>\d\d))? ?(?:(?P<half>[ap])\.? ?m\.?)?"
    rf" ?(?P<zone>{'|'.join(_ZONES)})?(?:(?P<sign>[-+−])(?P<zH>[01]?\d):?(?P<zM>[0-5]\d)?)?)?"
)
_YEAR = r"(?P<y>\d{4}|\d\d)"
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d.*)?")
_FORMS = [
    re.compile(form + _TIME, re.I)
    for form in (
        r"(?P<y>\d{4})([-/.])(?P<m>\d\d?)\2(?P<d>\d\d?)",
        rf"(?P<d>\d\d?)(?:st|nd|rd|th)?[-/ ](?P<m>[a-z]{{3,9}})[.,]?[-/ ]{_YEAR}",
        rf"(?P<m>[a-z]{{3,9}})\.? (?P<d>\d\d?)(?:st|nd|rd|th)?,? {_YEAR}",
        rf"(?P<d>\d\d?)(?P<between>[-/])(?P<m>\d\d?)\2{_YEAR}",
        r"(?P<d>\d\d?)(?P<between>\.)(?P<m>\d\d?)\.(?P<y>\d{4})",
        r"(?P<d>\d\d)(?P<between>\.)(?P<m>\d\d)\.(?P<y>\d\d)",  # 1.2.10 is more likely a version
    )
]


class Number(NamedTuple):
    """A cell's value under each decimal mark that fits it, and its unit."""

    values: dict[str, int | float]
    unit: str = ""


def parse_number(cell: Cell) -> Number | None:
    """Read a tidy cell, or return None if it is no number."""
    if not isinstance(cell, str):
        return Number({".": cell, ",": cell}) if isinstance(cell, float) else None
    text = cell if cell.isascii() else unicodedata.normalize("NFKC", cell).translate(_PLAIN)
    if re.fullmatch(r"[-+]?(inf|infinity|∞)", text, re.I):
        return parse_number(float("-inf" if text.startswith("-") else "inf"))
    if text.startswith("(") and text.endswith(")"):
        text = "-" + text[1:-1]
    found = _NUMBER.fullmatch(text) if len(text) < 300 else None
    if found is None:
        return None
    signs = found["sign"] + found["late_sign"] + found["minus"]
    unit = (found["before"] or "") + (found["unit"] or found["word"] or "")
    values = {
        mark: _value(signs, found["digits"], mark, found["exponent"] or "", unit)
        for mark, pattern in _DIGITS.items()
        if len(signs) < 2 and pattern.fullmatch(found["digits"]) and found["digits"].count(mark) < 2
    }
    return Number(values, unit) if values and all(map(math.isfinite, values.values())) else None


def _value(sign: str, digits: str, mark: str, exponent: str, unit: str) -> int | float:
    plain = sign + re.sub(rf"[^0-9{mark}]", "", digits).replace(mark, ".")
    if unit == "%":  # as a spreadsheet stores it
        return float(plain + exponent) / 100 if exponent else float(plain + "e-2")
    return float(plain + exponent) if exponent or mark in digits else int(plain)


def parse_date(cell: Cell, stated: str | None) -> dict[str, datetime]:
    """A tidy cell's date under each order of day and month that fits it; empty if it is none."""
    if not isinstance(cell, str) or len(cell) > 50:
        return {}
    if _ISO.fullmatch(cell):
        with suppress(ValueError, OverflowError):
            date = datetime.fromisoformat(cell.replace(" UTC", "Z"))
            date = date.astimezone(UTC).replace(tzinfo=None) if date.tzinfo else date
            return {DAY_FIRST: date, MONTH_FIRST: date}
    found = next(filter(None, (form.fullmatch(cell) for form in _FORMS)), None)
    if found is None:
        return {}
    day_first = month_first = _date(found, "d", "m")
    # Whoever writes full stops puts the day first, unless we are told otherwise.
    if (between := found.groupdict().get("between")) and (between != "." or stated == MONTH_FIRST):
        month_first = _date(found, "m", "d")
    readings = {DAY_FIRST: day_first, MONTH_FIRST: month_first}
    return {order: date for order, date in readings.items() if date}


def _date(found: re.Match[str], day_group: str, month_group: str) -> datetime | None:
    year, month = int(found["y"]), found[month_group].lower()
    if len(found["y"]) == 2:
        year += 2000 if year < 69 else 1900  # as POSIX has it
    named = (i for i, name in enumerate(_MONTHS, 1) if name.startswith(month))
    hour, minute, second = (int(found[part] or 0) for part in "HMS")
    if found["half"]:
        hour = hour % 12 + 12 * (found["half"].lower() == "p")
    try:
        number = int(month) if month.isdecimal() else next(named, 0)
        local = datetime(year, number, int(found[day_group]), hour, minute, second)
        return local - _utc_offset(found)
    except (ValueError, OverflowError):
        return None


def _utc_offset(found: re.Match[str]) -> timedelta:
    if not found["sign"]:
        return timedelta(hours=_ZONES[(found["zone"] or "UTC").upper()])
    offset = timedelta(hours=int(found["zH"]), minutes=int(found["zM"] or 0))
    return offset if found["sign"] == "+" else -offset


def is_value(cell: Any) -> bool:
    """Whether a cell among numbers or dates is no gap."""
    return clean_text(cell).casefold() not in MISSING_IN_ANY_CASE


def lists_choices(cells: list[str]) -> bool:
    """Whether the cells could list the boxes that were ticked, as in 2,10."""
    return all(map(_CHOICES.fullmatch, cells)) and any("," in cell for cell in cells)


def are_codes(known: list[Cell]) -> bool:
    """Whole numbers that would not survive as numbers, such as 00123."""
    if not all(
        isinstance(cell, str) and re.fullmatch("[0-9]+|-[0-9]{19,}", cell) for cell in known
    ):
        return False
    return any(len(text) > 15 or (text[0] == "0" and text != "0") for text in map(str, known))


def with_one_unit(numbers: dict[Cell, Number], counts: Counter[Cell]) -> tuple[str, Readings]:
    """The commonest unit and the cells that have it. A currency sign may be left off some."""
    units: Counter[str] = Counter()
    for cell, number in numbers.items():
        units[number.unit] += counts[cell]
    named = [unit for unit in units if unit]
    if len(named) == 1 and re.fullmatch(CURRENCY, named[0]):
        return named[0], {cell: number.values for cell, number in numbers.items()}
    unit = max(units, key=units.__getitem__, default="")
    return unit, {cell: number.values for cell, number in numbers.items() if number.unit == unit}
