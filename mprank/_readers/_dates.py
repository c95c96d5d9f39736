"""Parsing one cell as a date, in forms such as 2024-01-31, 31 Jan 2024 and 1/31/24 9:30 PM."""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta

# Saved rankers hold these two strings, so changing them needs a migration.
DAY_FIRST = "day first"
MONTH_FIRST = "month first"

# calendar.month_name would depend on the locale.
_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
# Hours ahead of UTC. AST, BST, CST and IST are also the abbreviations of other zones.
_ZONES = {
    **{"Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "EET": 2},
    **{"EEST": 3, "MSK": 3, "WAT": 1, "CAT": 2, "SAST": 2, "EAT": 3, "PKT": 5, "IST": 5.5},
    **{"WIB": 7, "SGT": 8, "HKT": 8, "JST": 9, "KST": 9, "AWST": 8, "ACST": 9.5, "ACDT": 10.5},
    **{"AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13, "BRT": -3, "NST": -3.5, "NDT": -2.5},
    **{"AST": -4, "ADT": -3, "EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6},
    **{"PST": -8, "PDT": -7, "AKST": -9, "AKDT": -8, "HST": -10},
}
_TIME = (
    r"(?:,? (?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d))? ?(?:(?P<am_pm>[ap])\.? ?m\.?)?"
    rf" ?(?P<zone>{'|'.join(_ZONES)})?"
    r"(?:(?P<sign>[-+−])(?P<offset_hours>[01]?\d):?(?P<offset_minutes>[0-5]\d)?)?)?"
)
_YEAR = r"(?P<year>\d{4}|\d\d)"
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d.*)?")
# In the patterns with a `separator` group, the day and the month can be in either order.
_PATTERNS = [
    re.compile(date + _TIME, re.I)
    for date in (
        r"(?P<year>\d{4})([-/.])(?P<month>\d\d?)\2(?P<day>\d\d?)",
        rf"(?P<day>\d\d?)(?:st|nd|rd|th)?[-/ ](?P<month>[a-z]{{3,9}})[.,]?[-/ ]{_YEAR}",
        rf"(?P<month>[a-z]{{3,9}})\.? (?P<day>\d\d?)(?:st|nd|rd|th)?,? {_YEAR}",
        rf"(?P<day>\d\d?)(?P<separator>[-/])(?P<month>\d\d?)\2{_YEAR}",
        r"(?P<day>\d\d?)(?P<separator>\.)(?P<month>\d\d?)\.(?P<year>\d{4})",
        # Two digits each, because 1.2.10 is more likely a version number.
        r"(?P<day>\d\d)(?P<separator>\.)(?P<month>\d\d)\.(?P<year>\d\d)",
    )
]
_MAX_LENGTH = 50


def parse_date(cell: object, stated_order: str | None = None) -> dict[str, datetime]:
    """Return cleaned text as a date for each valid order of day and month; empty if none is."""
    if not isinstance(cell, str) or len(cell) > _MAX_LENGTH:
        return {}
    if _ISO.fullmatch(cell):
        with suppress(ValueError, OverflowError):
            date = to_naive_utc(datetime.fromisoformat(cell.replace(" UTC", "Z")))
            return {DAY_FIRST: date, MONTH_FIRST: date}
    for pattern in _PATTERNS:
        if match := pattern.fullmatch(cell):
            return _dates_by_order(match, stated_order)
    return {}


def to_naive_utc(date: datetime) -> datetime:
    """Convert a time that has a zone to UTC, and drop the zone."""
    return date.astimezone(UTC).replace(tzinfo=None) if date.tzinfo else date


def _dates_by_order(match: re.Match[str], stated_order: str | None) -> dict[str, datetime]:
    day_first = _to_datetime(match, day=match["day"], month=match["month"])
    month_first = day_first
    separator = match.groupdict().get("separator")
    # Dates with full stops have the day first, unless the user says otherwise.
    if separator and (separator != "." or stated_order == MONTH_FIRST):
        month_first = _to_datetime(match, day=match["month"], month=match["day"])
    dates = {DAY_FIRST: day_first, MONTH_FIRST: month_first}
    return {order: date for order, date in dates.items() if date}


def _to_datetime(match: re.Match[str], day: str, month: str) -> datetime | None:
    year = int(match["year"])
    if len(match["year"]) == 2:
        year += 2000 if year < 69 else 1900  # the POSIX rule
    hour, minute, second = (int(match[part] or 0) for part in ("hour", "minute", "second"))
    if match["am_pm"]:
        hour = hour % 12 + (12 if match["am_pm"].lower() == "p" else 0)
    try:
        local = datetime(year, _month_number(month), int(day), hour, minute, second)
        return local - _utc_offset(match)
    except (ValueError, OverflowError):
        return None


def _month_number(month: str) -> int:
    if month.isdecimal():
        return int(month)
    for number, name in enumerate(_MONTHS, start=1):
        if name.startswith(month.lower()):
            return number
    raise ValueError(f"{month!r} is not a month.")


def _utc_offset(match: re.Match[str]) -> timedelta:
    if not match["sign"]:
        return timedelta(hours=_ZONES[(match["zone"] or "UTC").upper()])
    offset = timedelta(hours=int(match["offset_hours"]), minutes=int(match["offset_minutes"] or 0))
    return offset if match["sign"] == "+" else -offset
