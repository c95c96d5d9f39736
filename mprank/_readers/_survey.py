"""The columns of an SPSS or Stata file."""

from __future__ import annotations

import codecs
import io
import re
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mprank._core.diagnostics import Message
from mprank._core.text import as_text, clean_text, normalize_text
from mprank._readers._content import Keyword, Log, ReadOptions, check_cells, damage, optional
from mprank._readers._value_labels import Variable

_SPSS_DATE = re.compile(r"([AEJS]?DATE|DATETIME|YMDHMS|MOYR|QYR|WKYR)[\d.]*")
_SPSS_DURATION = re.compile(r"[DM]?TIME[\d.]*")
_SPSS_EPOCH = np.datetime64("1582-10-14", "us")
_STATA_DATE = re.compile(r"%-?(?:t([cCdwmqhy])|d).*")
_STATA_CLOCK = re.compile(r"%-?t[cC](?:[Hh]{2}|MM|mm|[Ss]|[aA]\.?[mM]|[\W_])+")
_STATA_EPOCH = np.datetime64("1960-01-01", "us")
_MONTHS_IN = {"m": 1, "q": 3, "h": 6}
_DAY = 86_400  # seconds


class Survey(NamedTuple):
    """A file's columns, and what was decided about them."""

    table: pd.DataFrame
    unordered: dict[str, str]  # why a column's categories have no order
    no_answers: dict[str, list[str]]  # the labelled codes that were made missing


def survey_cells(content: bytes, maker: str, options: ReadOptions, log: Log) -> Survey:
    """Return the columns, with labelled answers as Categoricals and with dates converted."""
    table, about = _read(content, maker, options.encoding)
    survey = Survey(table, {}, {})
    for name in table:
        as_written = normalize_text(name) in map(normalize_text, options.text)
        variable = Variable(table[name], _labels(about, name), about.variable_measure.get(name))
        variable.remove(variable.codes_named(options.missing_in(name).words))
        if not as_written and (removed := variable.remove_no_answers()):
            survey.no_answers[name] = removed
        times = _times(variable.values, about.original_variable_types.get(name) or "")
        if times is not None:
            table[name] = times
            continue
        table[name] = variable.column()
        if not as_written:
            variable.warn_of_special_codes(log)
        if reason := variable.why_unordered():
            survey.unordered[name] = reason
    if maker == "SPSS" and any(content[76:80]):  # the weight index, which pyreadstat omits
        log.warnings.append(
            "The file was saved with WEIGHT BY, which is not applied: the weights are an ordinary "
            "column. To use them, name that column as the weight."
        )
    return survey


def _read(content: bytes, maker: str, encoding: str | None) -> tuple[pd.DataFrame, Any]:
    pyreadstat = optional("pyreadstat", f"a file of {maker}")
    read = pyreadstat.read_sav if maker == "SPSS" else pyreadstat.read_dta
    read = partial(read, encoding=encoding and _iconv_name(encoding))
    with damage(
        f"{maker} file",
        Message(" Or its text has another encoding: name that with ", Keyword("encoding"), "."),
    ):
        # The declared missing codes are reported only with user_missing.
        _, about = read(io.BytesIO(content), metadataonly=True, user_missing=True)
        check_cells(about.number_rows or 0, about.number_columns)
        # pyreadstat converts only some date formats, and cuts durations to under 24 hours.
        table, _ = read(io.BytesIO(content), disable_datetime_conversion=True)
    return table, about


def _iconv_name(encoding: str) -> str:
    """pyreadstat passes the name to iconv, which lacks Python's aliases such as latin-1."""
    name = codecs.lookup(encoding).name.replace("_", "-")
    return {"mac-roman": "macintosh", "utf-8-sig": "utf-8"}.get(name, name)


def _labels(about: Any, name: str) -> dict[Any, str]:
    """A variable's value labels, without those of the codes that the file declares missing."""
    declared = about.missing_ranges.get(name, [])
    is_text = about.readstat_variable_types[name] == "string"
    return {
        code: clean_text(label) or as_text(code)
        for code, label in about.variable_value_labels.get(name, {}).items()
        if isinstance(code, str) == is_text  # Stata's .a to .z come as letters
        and not any(span["lo"] <= code <= span["hi"] for span in declared)
    }


def _times(values: pd.Series, display_format: str) -> Any:
    """Convert numbers that the file displays as dates or durations, and return None for others."""
    if _SPSS_DATE.fullmatch(display_format):
        return _SPSS_EPOCH + _durations(values)
    if _SPSS_DURATION.fullmatch(display_format):
        return _durations(values)
    found = _STATA_DATE.fullmatch(display_format)
    if found is None:
        return None
    unit, values = found[1] or "d", values.astype(float)
    if unit in "cC":
        seconds = values / 1000
        is_duration = _STATA_CLOCK.fullmatch(display_format) and seconds.max() < 365 * _DAY
        return _durations(seconds) if is_duration else _STATA_EPOCH + _durations(seconds)
    if unit == "d":
        return _STATA_EPOCH + _durations(values * _DAY)
    if unit == "w":  # Stata's years have 52 weeks, and each starts on 1 January
        return _months_after_1960(values // 52 * 12) + _durations(values % 52 * 7 * _DAY)
    if unit == "y":
        return _months_after_1960((values - 1960) * 12)
    return _months_after_1960(values * _MONTHS_IN[unit])


def _durations(seconds: pd.Series) -> Any:
    # A float of seconds since 1582 is exact only to about 2 microseconds.
    milliseconds = np.round(seconds.to_numpy(float) * 1000)
    return milliseconds.astype("timedelta64[ms]").astype("timedelta64[us]")


def _months_after_1960(months: pd.Series) -> Any:
    dates = np.datetime64("1960-01") + np.floor(months.to_numpy()).astype("timedelta64[M]")
    return dates.astype("datetime64[us]")
