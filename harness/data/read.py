"""From a user's file or array to a Matrix. The format is told by content, never by name."""

import hashlib
import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from safetensors import SafetensorError
from scipy import sparse

from harness.data import (
    archives,
    hdf5,
    json_lines,
    libsvm,
    market,
    names,
    source,
    vectors,
    workbook,
)
from harness.data.delimited import read_table
from harness.data.interpret import interpret, interpret_arrow
from harness.data.matrix import Contents, Matrix, quoted
from harness.data.options import ReadOptions
from harness.data.table import Table
from harness.data.values import array_contents, settle_missing
from harness.model.units import counted
from harness.wire.errors import InputError

# What the libraries raise for a broken file.
_DAMAGE_ERRORS = (
    EOFError,
    KeyError,
    OSError,
    OverflowError,
    RuntimeError,
    SyntaxError,
    ValueError,
    pa.ArrowException,
    SafetensorError,
    tokenize.TokenError,
    zipfile.BadZipFile,
    zlib.error,
)
_ZIP_SIGNATURES = (b"PK\x03\x04", b"PK\x05\x06")
# A .safetensors file has no signature. It starts with the length of its JSON header in eight
# bytes, whose upper four are zero. These are those four, and the start of the JSON.
_SAFETENSORS_STARTS = (b'\0\0\0\0{"', b"\0\0\0\0{ ", b"\0\0\0\0{}", b"\0\0\0\0{\n")


def read_matrix(
    path: Path, options: ReadOptions, any_rank: bool = False, queries: bool = False
) -> Matrix:
    """Read the matrix in a file.

    `any_rank` allows an array that is no matrix, for a workload file. `queries` asks a file that
    holds both a corpus and its queries for the queries.
    """
    with _errors_naming(str(path), "is damaged or cut off"):
        data = source.load(path)
        # Hashing takes half as long as parsing, and needs no GIL.
        with ThreadPoolExecutor(1) as pool:
            digest = pool.submit(hashlib.sha256, data)
            contents = _read_bytes(source.unpack(data), options, queries)
        return _to_matrix(contents, path.name, digest.result().hexdigest(), options, any_rank)


def from_array(array: Any, name: str, options: ReadOptions, any_rank: bool = False) -> Matrix:
    """Make a Matrix of a NumPy or sparse array, a data frame, or rows of numbers as lists."""
    with _errors_naming(name, "is not a matrix"):
        names_columns = options.columns or options.ignore
        if isinstance(array, pd.DataFrame) and (names_columns or _has_more_than_values(array)):
            contents = interpret_arrow(pa.Table.from_pandas(array), options)
        elif sparse.issparse(array):
            contents = _read_array(array, options)
        else:
            contents = _read_array(np.asanyarray(array), options)
        return _to_matrix(contents, name, _hash_contents(contents), options, any_rank)


def _hash_contents(contents: Contents) -> str:
    """Hash a matrix's shape, type and values, whatever the layout of the caller's array was."""
    values = contents.values
    digest = hashlib.sha256(f"{contents.shape or values.shape} {values.dtype}".encode())
    if sparse.issparse(values):
        digest.update(values.indptr.astype(np.int64))
        digest.update(values.indices.astype(np.int64))
    digest.update(values.data)
    return digest.hexdigest()


def _has_more_than_values(frame: Any) -> bool:
    """Return whether a data frame has ids, text or lists, and so is a table to interpret."""
    return any(
        names.ID.fullmatch(str(name)) or not pd.api.types.is_numeric_dtype(dtype)
        for name, dtype in frame.dtypes.items()
    )


def _read_bytes(data: bytes, options: ReadOptions, queries: bool) -> Contents:
    """Try each binary format in turn, and read anything else as text."""
    if data.startswith(b"\x93NUMPY"):
        return _read_array(archives.read_npy(data), options)
    if data.startswith(b"\x89HDF"):
        array, name = hdf5.read_hdf5(data, options.key, queries)
        return _with_note(_read_array(array, options), f"array {quoted(name)}")
    if data.startswith(_ZIP_SIGNATURES):
        if workbook.is_workbook(data):
            return _read_workbook(data, options)
        return _read_array(archives.read_npz(data, options.key), options)
    if data.startswith(b"PAR1\x15"):
        return interpret_arrow(archives.read_parquet(data), options)
    if data[4:10] in _SAFETENSORS_STARTS:
        return _read_array(archives.read_safetensors(data, options.key), options)
    if not options.encoding:  # text in UTF-16 or UTF-32 can look like an .fvecs file
        array = vectors.read_vecs(data)
        if array is not None:
            return array_contents(array, options)
    if vectors.is_word2vec(data):
        array, words = vectors.read_word2vec(data)
        contents = Contents(array, words)
        return settle_missing(contents, options, lambda row, _: f"vector {row + 1} is not finite")
    source.require_data(data)
    return _read_text(source.decode(data, options.encoding), options)


def _read_workbook(data: bytes, options: ReadOptions) -> Contents:
    text, name = workbook.read_sheet(data, options.key)
    csv_options = replace(options, separator=",", decimal=options.decimal or ".", key=None)
    contents = interpret(read_table(text, csv_options), csv_options)
    return _with_note(contents, f"sheet {quoted(name)}")


def _read_text(text: bytes, options: ReadOptions) -> Contents:
    """Try each format of UTF-8 text in turn, and read anything else as a delimited table."""
    source.require_data(text)  # again, since another encoding may have hidden a signature
    if market.is_market(text):
        return market.read_market(text, options)
    if not options.separator and libsvm.is_libsvm(text):
        contents = array_contents(libsvm.read_libsvm(text), options)
        return _with_note(contents, "ignored: the labels")
    if json_lines.is_json_lines(text):
        return interpret_arrow(json_lines.read_json_lines(text), options)
    return interpret(read_table(text, options), options)


def _with_note(contents: Contents, note: str) -> Contents:
    return replace(contents, notes=[note, *contents.notes])


def _read_array(array: Any, options: ReadOptions) -> Contents:
    """Take an array as the matrix, unless the options say that some columns are no data."""
    has_id_columns = options.layout not in (None, "dense") or options.labels or options.columns
    if not (has_id_columns or options.ignore) or sparse.issparse(array) or array.ndim != 2:
        return array_contents(array, options)
    native = array.astype(array.dtype.newbyteorder("="))
    columns = [pa.chunked_array([column]) for column in native.T]
    return interpret(Table(columns, lambda row: f"row {row + 1}"), options)


def _to_matrix(
    contents: Contents, name: str, sha256: str, options: ReadOptions, any_rank: bool
) -> Matrix:
    """Check the shape of what was read, apply --transpose, and add the summary."""
    shape = contents.shape
    if shape is not None and (options.transpose or not any_rank):
        raise InputError(f"has {len(shape)} dimensions, shape {shape}; a matrix has 2")
    if 0 in contents.values.shape:
        cause = f"holds no values: its shape is {contents.values.shape}"
        raise InputError(", ".join([cause, *contents.notes]))
    if options.transpose:
        contents = _transpose(contents)
    return Matrix(
        values=contents.values,
        row_labels=contents.row_labels,
        name=name,
        sha256=sha256,
        summary=_summarise(contents),
        column_labels=contents.column_labels,
        shape=shape,
        integers=contents.integers,
    )


def _transpose(contents: Contents) -> Contents:
    values = contents.values.T
    return replace(
        contents,
        values=values.tocsr() if sparse.issparse(values) else np.ascontiguousarray(values),
        row_labels=contents.column_labels,
        column_labels=contents.row_labels,
        notes=[*contents.notes, "transposed"],
        integers=None if contents.integers is None else contents.integers.T.copy(),
    )


def _summarise(contents: Contents) -> str:
    """Return the line that tells the user what was read, and from which columns."""
    values = contents.values
    rows, columns = values.shape
    size = f"{counted(rows, 'row')} × {counted(columns, 'column')}"
    if sparse.issparse(values):
        percent = 100 * values.nnz / (rows * columns)
        filled = f"{percent:.1f}" if percent >= 0.1 else f"{percent:.2g}"
        entries = contents.entries or counted(values.nnz, "stored value")
        summary = f"{entries}: {size}, {filled}% filled"
    elif contents.shape is None:
        summary = f"dense: {size}"
    else:
        summary = "dense: " + " × ".join(map(str, contents.shape or [1]))
    if contents.notes:
        summary += f" ({', '.join(contents.notes)})"
    if contents.roles:
        summary += f"; {contents.roles}"
    return summary


@contextmanager
def _errors_naming(name: str, fault: str) -> Iterator[None]:
    """Turn whatever reading raises into an InputError that starts with the input's name.

    `fault` is what to say of the input when a library fails on it.
    """
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    except UnicodeError as error:
        cause = f"is not {getattr(error, 'encoding', 'such')} text"
        raise InputError(f"{name}: {cause}; --encoding names the right one") from None
    except MemoryError:
        raise InputError(f"{name}: does not fit in this machine's memory") from None
    except _DAMAGE_ERRORS as error:
        first_line = str(error).partition("\n")[0]
        detail = "".join(filter(str.isprintable, first_line))[:160]
        raise InputError(f"{name}: {fault} ({detail})") from error
