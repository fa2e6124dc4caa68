"""The formats whose readers are installed on request: HDF5, workbooks and LIBSVM."""

import csv
import io
import math
import re
import warnings
import zipfile
from contextlib import closing
from importlib import import_module
from typing import Any

from harness.data import limits
from harness.data.archives import choose
from harness.wire.errors import InputError

LIBSVM = re.compile(
    rb"(?:\s*#.*\n)*(?:[-+\d.,eE]*[ \t]*\r?\n)*"  # comments, and rows of zeros
    rb"[-+\d.,eE]*(?:[ \t]+qid:\d+)?(?:[ \t]+\d+:[-+]?[\d.]+(?:[eE][-+]?\d+)?)++[ \t]*(?:[#\r\n]|$)"
)


def _reader(module: str, package: str, what: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise InputError(f"is {what}, which needs: pip install {package}") from None


def read_hdf5(data: bytes, key: str | None, queries: bool) -> tuple[Any, str]:
    """An array and its name. ann-benchmarks has its corpus in `train`, its queries in `test`."""
    h5py = _reader("h5py", "h5py", "HDF5")
    with h5py.File(io.BytesIO(data)) as file:
        names: list[str] = []
        file.visit(names.append)
        names = [name for name in names if getattr(file[name], "shape", None) is not None]
        if {"train", "test"} <= set(names):
            key = "test" if queries else key or "train"
        array = file[name := choose(names, key)]
        if array.external or array.is_virtual:
            raise InputError("keeps its values in other files, which are not opened")
        limits.require_dense(array.shape or ())
        limits.require_bytes(math.prod(array.shape or ()) * array.dtype.itemsize)
        return array[...], name


def is_workbook(data: bytes) -> bool:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if found := "xl/workbook.xml" in archive.namelist():
            limits.require_bytes(sum(member.file_size for member in archive.infolist()))
    return found


def read_sheet(data: bytes, key: str | None) -> tuple[bytes, str]:
    """As CSV, with its name."""
    openpyxl, rows, width = _reader("openpyxl", "openpyxl", "an Excel workbook"), [], 0
    with (
        warnings.catch_warnings(action="ignore"),  # about styles
        closing(openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)) as book,
    ):
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # some programs write wrong ones
        filled = [sheet.title for sheet in book.worksheets if any(sheet.values)]
        for row in book[name := choose(filled, key, "sheet")].values:
            rows.append(row)
            limits.require_dense((len(rows), width := max(width, len(row))))
    text = io.StringIO()
    csv.writer(text).writerows([*row, *[None] * (width - len(row))] for row in rows)
    return text.getvalue().encode(), name


def read_libsvm(data: bytes) -> Any:
    """Its indices count from 1, unless one of them is 0."""
    datasets = _reader("sklearn.datasets", "scikit-learn", "in LIBSVM's format")
    return datasets.load_svmlight_file(io.BytesIO(data), multilabel=True)[0]
