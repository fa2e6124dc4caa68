"""The reader of Excel workbooks. A sheet is turned into CSV, and then read like any text table."""

import csv
import io
import warnings
import zipfile
from collections.abc import Sequence
from contextlib import closing
from typing import Any

from harness.data import limits
from harness.data.archives import choose_key
from harness.data.extras import import_extra


def is_workbook(data: bytes) -> bool:
    """Return whether a zip archive is an .xlsx workbook."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return "xl/workbook.xml" in archive.namelist()


def read_sheet(data: bytes, key: str | None) -> tuple[bytes, str]:
    """Return the sheet that `key` names, or the only one with values, as CSV, and its name."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        limits.require_bytes(sum(member.file_size for member in archive.infolist()))
    openpyxl = import_extra("openpyxl", "openpyxl", "an Excel workbook")
    with (
        warnings.catch_warnings(action="ignore"),  # openpyxl warns about styles
        closing(openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)) as book,
    ):
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # some programs write wrong ones
        filled = [sheet.title for sheet in book.worksheets if any(sheet.values)]
        name = choose_key(filled, key, "sheet")
        return _as_csv(book[name]), name


def _as_csv(sheet: Any) -> bytes:
    """Write a sheet as CSV, with its rows padded to the longest. The size is checked first."""
    rows = []
    width = 0
    filled = 0
    for cells in sheet.values:
        row = _without_empty_end(cells)
        rows.append(row)
        width = max(width, len(row))
        filled += len(row) - row.count(None)
        if row:
            limits.require_table(len(rows), width, filled)
    text = io.StringIO()
    writer = csv.writer(text)
    for row in rows:
        # A blank row stays, as a blank line, so that messages give the sheet's row numbers.
        writer.writerow(row + [None] * (width - len(row)) if row else [])
    return text.getvalue().encode()


def _without_empty_end(cells: Sequence[Any]) -> list[Any]:
    """Return a row without the cells at its end that have a style but no value."""
    row = list(cells)
    while row and row[-1] is None:
        row.pop()
    return row
