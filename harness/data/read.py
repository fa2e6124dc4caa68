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

from harness.data import archives, market, source
from harness.data.delimited import read_table
from harness.data.layout import ID_NAME, interpret
from harness.data.matrix import Contents, Matrix
from harness.data.options import ReadOptions
from harness.data.parquet import read_arrow, read_parquet
from harness.data.table import Table
from harness.data.values import array_contents
from harness.model.units import counted
from harness.wire.errors import InputError

# What the libraries raise for a broken file.
_DAMAGE = (
    *(EOFError, KeyError, OSError, RuntimeError, SyntaxError, ValueError),
    *(pa.ArrowException, SafetensorError, tokenize.TokenError, zipfile.BadZipFile, zlib.error),
)


def read_matrix(path: Path, options: ReadOptions, any_rank: bool = False) -> Matrix:
    with _blaming(str(path), "is damaged or cut off"):
        data = source.load(path)
        # Hashing takes half as long as parsing, and needs no GIL.
        with ThreadPoolExecutor(1) as pool:
            digest = pool.submit(hashlib.sha256, data)
            contents = _read(source.unpack(data), options)
        return _finish(contents, path.name, digest.result().hexdigest(), options, any_rank)


def from_array(array: Any, name: str, options: ReadOptions, any_rank: bool = False) -> Matrix:
    """The hash covers the matrix's shape, type and values, whatever its layout in memory was."""
    with _blaming(name, "is not a matrix"):
        if isinstance(array, pd.DataFrame) and _has_more_than_values(array):
            contents = read_arrow(pa.Table.from_pandas(array), options)
        else:
            plain = array if sparse.issparse(array) else np.asanyarray(array)
            contents = _from_array(plain, options)
        values = contents.values
        digest = hashlib.sha256(f"{contents.shape or values.shape} {values.dtype}".encode())
        if sparse.issparse(values):
            digest.update(values.indptr.astype(np.int64))
            digest.update(values.indices.astype(np.int64))
        digest.update(values.data)
        return _finish(contents, name, digest.hexdigest(), options, any_rank)


def _has_more_than_values(frame: Any) -> bool:
    """Ids, text or lists, which make a frame a table to interpret rather than a matrix."""
    return any(
        ID_NAME.fullmatch(str(name)) or not pd.api.types.is_numeric_dtype(dtype)
        for name, dtype in frame.dtypes.items()
    )


def _read(data: bytes, options: ReadOptions) -> Contents:
    if data.startswith(b"\x93NUMPY"):
        return _from_array(archives.read_npy(data), options)
    if data.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return _from_array(archives.read_npz(data, options.key), options)
    if data[4:9] == b"\0\0\0\0{":
        return _from_array(archives.read_safetensors(data, options.key), options)
    if data.startswith(b"PAR1\x15"):
        return read_parquet(data, options)
    source.require_data(data)
    data, encoding = source.decode(data, options.encoding)
    source.require_data(data)
    if market.BANNER.search(data[:100]):
        return market.read_market(data, options)
    contents = interpret(read_table(data, options), options)
    guessed = not (options.encoding or encoding.startswith("utf"))
    return (
        replace(contents, notes=[*contents.notes, f"read as {encoding}"]) if guessed else contents
    )


def _from_array(array: Any, options: ReadOptions) -> Contents:
    if options.layout in (None, "dense") and not options.labels:
        return array_contents(array, options)
    if sparse.issparse(array) or array.ndim != 2:
        return array_contents(array, options)
    native = array.astype(array.dtype.newbyteorder("="))
    columns = [pa.chunked_array([column]) for column in native.T]
    return interpret(Table(columns, lambda row: f"row {row + 1}"), options)


def _finish(
    contents: Contents, name: str, sha256: str, options: ReadOptions, any_rank: bool
) -> Matrix:
    if (shape := contents.shape) is not None and (options.transpose or not any_rank):
        raise InputError(f"has {len(shape)} dimensions, shape {shape}; a matrix has 2")
    values, labels = contents.values, (contents.row_labels, contents.column_labels)
    is_sparse, notes = sparse.issparse(values), list(contents.notes)
    if 0 in values.shape:
        raise InputError(", ".join([f"holds no values: its shape is {values.shape}", *notes]))
    if options.transpose:
        values = values.T.tocsr() if is_sparse else np.ascontiguousarray(values.T)
        labels = labels[1], labels[0]
        notes.append("transposed")
    rows, columns = values.shape
    summary = f"{counted(rows, 'row')} × {counted(columns, 'column')}"
    if is_sparse:
        share = 100 * values.nnz / (rows * columns)
        filled = f"{share:.1f}" if share >= 0.1 else f"{share:.2g}"
        kind = contents.kind or counted(values.nnz, "stored value")
        summary = f"{kind}: {summary}, {filled}% filled"
    else:
        summary = f"dense: {summary if shape is None else ' × '.join(map(str, shape or [1]))}"
    summary += f" ({', '.join(notes)})" if notes else ""
    integers = contents.integers
    if integers is not None and options.transpose:
        integers = integers.T.copy()
    return Matrix(values, labels[0], name, sha256, summary, labels[1], shape, integers)


@contextmanager
def _blaming(name: str, fault: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    except MemoryError:
        raise InputError(f"{name}: does not fit in this machine's memory") from None
    except _DAMAGE as error:
        detail = "".join(filter(str.isprintable, str(error).partition("\n")[0]))[:160]
        raise InputError(f"{name}: {fault} ({detail})") from error
