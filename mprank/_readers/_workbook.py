"""The cells of one sheet of a workbook.

openpyxl reads xlsx, since it shows errors, formulas and number formats, which calamine hides.
calamine reads xls, xlsb and ods. Both fill a sheet up to its last cell, so we check its size first.
"""

from __future__ import annotations

import io
import re
import struct
import warnings
import zipfile
from collections.abc import Callable, Iterable
from datetime import timedelta
from itertools import islice
from typing import Any

import pandas as pd

from mprank._core.diagnostics import InputError, Option
from mprank._core.text import as_text, format_list, normalize_text
from mprank._readers._cells import Cell
from mprank._readers._content import Log, check_bytes, check_cells, damage, optional
from mprank._readers._layout import Grid, Span

_FAR_CELL = re.compile(rb'c r="([A-Z]{2,3})\d+"[^>/]*>')
_MERGED = re.compile(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
_NO_RESULT = re.compile(rb"(?:</f>|<f [^>]*/>)(?:<v ?/>|<v>0?</v>|</c>)")
_ODS_TAG = re.compile(rb"<table:(table|table-row|(?:covered-)?table-cell)(?=[ />])([^>]*)>")
_XLSB_EXTENT = re.compile(rb"\x94\x01\x10(.{16})", re.S)  # first and last row, then column
_STRICT = re.compile(rb"http://purl\.oclc\.org/ooxml/(spreadsheetml|officeDocument)/")
# The built-in date and time formats of East Asian and Thai Excel, which openpyxl does not know.
_LOCAL_DATE_FORMATS = {*range(27, 37), *range(50, 59), *range(71, 79), 81}


def sheet_cells(content: bytes, sheet: str | int | None, log: Log) -> Grid:
    """Return the cells of the named sheet, or of the one that holds a table."""
    with damage("workbook"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # of styles and extensions
        if not content.startswith(b"PK"):
            return _with_calamine(content, sheet, {}, log)
        archive = zipfile.ZipFile(io.BytesIO(content))
        check_bytes(sum(part.file_size for part in archive.infolist()))
        if "xl/workbook.xml" in archive.namelist():
            is_strict = _STRICT.search(archive.read("xl/workbook.xml"))
            return _xlsx(_as_transitional(archive) if is_strict else content, sheet, log)
        if "xl/workbook.bin" in archive.namelist():
            _check_xlsb_size(archive)
            return _with_calamine(content, sheet, {}, log)
        if "content.xml" in archive.namelist():
            return _with_calamine(content, sheet, _survey_ods(archive.read("content.xml")), log)
        raise ValueError("This zip archive is not a workbook. Unpack it first.")


def _as_transitional(archive: zipfile.ZipFile) -> bytes:
    """Give Strict xlsx the namespaces of ordinary xlsx, so that it is read by the same rules."""
    usual = rb"http://schemas.openxmlformats.org/\1/2006/"
    with zipfile.ZipFile(file := io.BytesIO(), "w") as copy:
        for name in archive.namelist():
            if not name.startswith("docProps/"):
                copy.writestr(name, _STRICT.sub(usual, archive.read(name)))
    return file.getvalue()


def _check_xlsb_size(archive: zipfile.ZipFile) -> None:
    for name in archive.namelist():
        if name.startswith("xl/worksheets/") and (found := _XLSB_EXTENT.search(archive.read(name))):
            _, last_row, _, last_column = struct.unpack("<4I", found[1])
            check_cells(last_row + 1, last_column + 1)


def _choose(shown: dict[str, bool], rows: Callable[[str], Any], wanted: str | int | None) -> str:
    titles = list(shown)
    if wanted is not None:
        for title in titles:
            if normalize_text(title) == normalize_text(wanted):
                return title
        if str(wanted).isdecimal() and 1 <= int(wanted) <= len(titles):
            return titles[int(wanted) - 1]
        raise ValueError(f"There is no sheet {wanted!r}. The sheets are {format_list(titles, 30)}.")
    titles = [title for title in titles if shown[title]] or titles
    tables = [title for title in titles if len(titles) > 1 and _holds_table(rows(title))]
    if len(tables) > 1:
        raise InputError(
            f"Several sheets hold a table: {format_list(tables, 30)}. Choose one, as in ",
            Option("sheet", tables[0]),
            ".",
        )
    return (tables or titles)[0]


def _holds_table(rows: Iterable[Any]) -> bool:
    return sum(len(row) - row.count(None) - row.count("") > 1 for row in islice(rows, 100)) > 1


def _grid(rows: Iterable[list[Cell]], merged: list[Span]) -> Grid:
    kept, width = {}, 0
    for number, cells in enumerate(rows, 1):
        while cells and cells[-1] == "":
            cells.pop()
        if any(as_text(cell).strip() for cell in cells):
            kept[number], width = cells, max(width, len(cells))
            check_cells(len(kept), width)
    padded = [cells + [""] * (width - len(cells)) for cells in kept.values()]
    return Grid(pd.DataFrame(padded, list(kept), dtype=object), merged=merged)


def _cell(value: Any, number_format: str | None = None) -> Cell:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int) and set(number_format or "") == {"0"}:
        return str(value).zfill(len(number_format or ""))  # an id shown with leading zeros
    return value if isinstance(value, float | timedelta) else as_text(value)


def _xlsx(content: bytes, wanted: str | int | None, log: Log) -> Grid:
    from openpyxl.utils import column_index_from_string, range_boundaries  # slow to import

    reader = _open_xlsx(content, results=True)
    shown = {sheet.title: sheet.sheet_state == "visible" for sheet in reader.wb.worksheets}
    title = _choose(shown, lambda title: reader.wb[title].values, wanted)
    log.notes.append(f"An xlsx workbook, sheet {title!r}.")
    part = next(link.target for sheet, link in reader.parser.find_sheets() if sheet.name == title)
    xml = reader.archive.read(part)
    far = {found[1].decode() for found in _FAR_CELL.finditer(xml)}
    check_cells(xml.count(b"</row>"), max(map(column_index_from_string, far), default=1))
    # openpyxl lists merged cells only if it holds the whole workbook in memory.
    ranges = (range_boundaries(found.decode()) for found in _MERGED.findall(xml))
    merged = [(top, bottom, left - 1, right - 1) for left, top, right, bottom in ranges]
    rows = [[_xlsx_cell(cell) for cell in row] for row in reader.wb[title].iter_rows()]
    if _NO_RESULT.search(xml):
        unsaved = re.search(rb'fullCalcOnLoad="(1|true)"', reader.archive.read("xl/workbook.xml"))
        formulas = _open_xlsx(content, results=False).wb[title]
        _show_formulas(rows, reader.wb[title], formulas, bool(unsaved), log)
    return _grid(rows, merged)


def _open_xlsx(content: bytes, results: bool) -> Any:
    from openpyxl.reader.excel import ExcelReader

    reader = ExcelReader(io.BytesIO(content), read_only=True, data_only=results)
    reader.read()
    for sheet in reader.wb.worksheets:
        sheet.reset_dimensions()  # some programs state the wrong ones
    return reader


def _xlsx_cell(cell: Any) -> Cell:
    if cell.value is None:
        return ""
    if isinstance(cell.value, str):  # Excel writes a control character as in _x000D_
        return re.sub("_x(00[01][0-9A-F]|005F)_", lambda code: chr(int(code[1], 16)), cell.value)
    if cell.data_type == "n" and cell.style_array.numFmtId in _LOCAL_DATE_FORMATS:
        from openpyxl.utils.datetime import from_excel

        return _cell(from_excel(cell.value, cell.parent.parent.epoch))
    return _cell(cell.value, cell.number_format)


def _show_formulas(rows: list[Any], results: Any, formulas: Any, unsaved: bool, log: Log) -> None:
    """Put its text in place of each formula that has no result, or a 0 that stands for none."""
    found = [
        (cell, result)
        for pair in zip(formulas.iter_rows(), results.iter_rows(), strict=True)
        for cell, result in zip(*pair, strict=True)
        if cell.data_type == "f"
    ]
    zeros = ("0", "00:00:00", "0:00:00")  # also as a date or a duration
    calculated = {c.column for c, result in found if as_text(result.value) not in ("", *zeros)}
    lacking = [
        cell
        for cell, result in found
        if (result.value is None and result.data_type == "n")
        or (unsaved and cell.column not in calculated and as_text(result.value) in zeros)
    ]
    for cell in lacking:
        rows[cell.row - 1][cell.column - 1] = str(getattr(cell.value, "text", cell.value))
    if lacking:
        log.warnings.append(
            f"{len(lacking):,} formula(s), the first in row {lacking[0].row}, have no stored "
            "result and were read as text. To calculate them, save the file from a spreadsheet."
        )


def _with_calamine(
    content: bytes, wanted: str | int | None, merges: dict[int, list[Span]], log: Log
) -> Grid:
    calamine = optional("python_calamine", "an xls, xlsb or ods workbook")
    if "EncryptedPackage".encode("utf-16-le") in content:
        raise ValueError("The workbook has a password. Save it without one.")
    book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
    shown = {s.name: s.visible == calamine.SheetVisibleEnum.Visible for s in book.sheets_metadata}
    title = _choose(shown, lambda title: book.get_sheet_by_name(title).to_python(nrows=100), wanted)
    log.notes.append(f"An xls, xlsb or ods workbook, sheet {title!r}.")
    sheet = book.get_sheet_by_name(title)
    merged = [(a[0] + 1, b[0] + 1, a[1], b[1]) for a, b in sheet.merged_cell_ranges or []]
    rows = (list(map(_calamine_cell, row)) for row in sheet.to_python(skip_empty_area=False))
    return _grid(rows, merged or merges.get(list(shown).index(title), []))


def _calamine_cell(value: Any) -> Cell:
    """As openpyxl would give it: calamine has no integers, and leaves long durations as text."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    if isinstance(value, str) and re.fullmatch(r"PT\d+H\d+M[\d.]+S", value):
        return pd.Timedelta(value).to_pytimedelta()
    return _cell(value)


def _survey_ods(xml: bytes) -> dict[int, list[Span]]:
    """Hold each sheet against the limits, and find the merged cells, which calamine does not."""

    def count(name: bytes, attributes: bytes) -> int:
        found = re.search(rb'number-%b="(\d+)"' % name, attributes)
        return max(1, int(found[1])) if found else 1

    merges: dict[int, list[Span]] = {}
    top = bottom = column = width = 0
    for tag, attributes in (found.groups() for found in _ODS_TAG.finditer(xml)):
        if tag == b"table":
            spans = merges[len(merges)] = []
            bottom = width = 0
        elif tag == b"table-row":
            top, bottom, column = bottom + 1, bottom + count(b"rows-repeated", attributes), 0
        else:
            left, column = column, column + count(b"columns-repeated", attributes)
            if b"value-type" in attributes:
                check_cells(bottom, width := max(width, column))
            if b"-spanned" in attributes:
                down, across = (count(n + b"-spanned", attributes) for n in (b"rows", b"columns"))
                spans.append((top, top + down - 1, left, left + across - 1))
    return merges
