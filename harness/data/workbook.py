"""The reader of Excel workbooks. A sheet is turned into CSV, and then read like any text table."""

import csv
import io
import warnings
import zipfile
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
    """Write a sheet as CSV, with every row padded to the longest."""
    rows = []
    width = 0
    for row in sheet.values:
        rows.append(row)
        width = max(width, len(row))
        limits.require_dense((len(rows), width))
    text = io.StringIO()
    csv.writer(text).writerows([*row, *[None] * (width - len(row))] for row in rows)
    return text.getvalue().encode()
