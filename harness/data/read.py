"""From a user's file or array to a Matrix. The format is told by content, never by name."""

import hashlib
import re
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
import pyarrow.json
from safetensors import SafetensorError
from scipy import sparse

from harness.data import archives, extras, market, names, source, vectors
from harness.data.delimited import read_table
from harness.data.matrix import Contents, Matrix, quoted
from harness.data.options import ReadOptions
from harness.data.table import Table
from harness.data.tables import interpret, read_arrow
from harness.data.values import array_contents, settle_missing
from harness.model.units import counted
from harness.wire.errors import InputError

# What the libraries raise for a broken file.
_DAMAGE = (
    *(EOFError, KeyError, OSError, OverflowError, RuntimeError, SyntaxError, ValueError),
    *(pa.ArrowException, SafetensorError, tokenize.TokenError, zipfile.BadZipFile, zlib.error),
)


def read_matrix(
    path: Path, options: ReadOptions, any_rank: bool = False, queries: bool = False
) -> Matrix:
    with _blaming(str(path), "is damaged or cut off"):
        data = source.load(path)
        # Hashing takes half as long as parsing, and needs no GIL.
        with ThreadPoolExecutor(1) as pool:
            digest = pool.submit(hashlib.sha256, data)
            contents = _read(source.unpack(data), options, queries)
        return _finish(contents, path.name, digest.result().hexdigest(), options, any_rank)


def from_array(array: Any, name: str, options: ReadOptions, any_rank: bool = False) -> Matrix:
    """The hash covers the matrix's shape, type and values, whatever its layout in memory was."""
    with _blaming(name, "is not a matrix"):
        if isinstance(array, pd.DataFrame) and (options.columns or _has_more_than_values(array)):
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
        names.ID.fullmatch(str(name)) or not pd.api.types.is_numeric_dtype(dtype)
        for name, dtype in frame.dtypes.items()
    )


def _read(data: bytes, options: ReadOptions, queries: bool) -> Contents:
    if data.startswith(b"\x93NUMPY"):
        return _from_array(archives.read_npy(data), options)
    if data.startswith(b"\x89HDF"):
        array, name = extras.read_hdf5(data, options.key, queries)
        return _noted(_from_array(array, options), f"array {quoted(name)}")
    if data.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        if not extras.is_workbook(data):
            return _from_array(archives.read_npz(data, options.key), options)
        text, name = extras.read_sheet(data, options.key)
        options = replace(options, separator=",", decimal=options.decimal or ".", key=None)
        return _noted(interpret(read_table(text, options), options), f"sheet {quoted(name)}")
    if data.startswith(b"PAR1\x15"):
        return read_arrow(archives.read_parquet(data), options)
    if data[4:10] in (b'\0\0\0\0{"', b"\0\0\0\0{ ", b"\0\0\0\0{}", b"\0\0\0\0{\n"):
        return _from_array(archives.read_safetensors(data, options.key), options)
    if not options.encoding and (array := vectors.read_vecs(data)) is not None:
        return array_contents(array, options)
    if vectors.is_word2vec(data):
        contents = Contents(*vectors.read_word2vec(data))
        return settle_missing(contents, options, lambda row, _: f"vector {row + 1} is not finite")
    source.require_data(data)
    return _read_text(source.decode(data, options.encoding), options)


def _read_text(text: bytes, options: ReadOptions) -> Contents:
    source.require_data(text)
    if market.BANNER.search(text[:100]):
        return market.read_market(text, options)
    if not options.separator and extras.LIBSVM.match(text):
        return _noted(array_contents(extras.read_libsvm(text), options), "ignored: the labels")
    if re.match(rb"\s*\[[^\]\n]*,[^\]\n]*\]\s*(\n|$)", text):  # JSON Lines of bare lists
        text = re.sub(rb"\[.*\]", rb'{"lists": \g<0>}', text)
    if re.match(rb'\s*\{\s*"[^"\n]*"\s*:', text):
        blocks = pyarrow.json.ReadOptions(block_size=2**26)
        table = pyarrow.json.read_json(pa.BufferReader(text), blocks)
        if table.num_rows == 1 and sum(map(pa.types.is_nested, table.schema.types)) > 1:
            raise InputError("is one JSON document; save it as JSON Lines, CSV or .npy")
        return read_arrow(table.flatten(), options)
    return interpret(read_table(text, options), options)


def _noted(contents: Contents, note: str) -> Contents:
    return replace(contents, notes=[note, *contents.notes])


def _from_array(array: Any, options: ReadOptions) -> Contents:
    if options.layout in (None, "dense") and not (options.labels or options.columns):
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
    summary += f"; {contents.roles}" if contents.roles else ""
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
    except UnicodeError as error:
        cause = f"is not {getattr(error, 'encoding', 'such')} text"
        raise InputError(f"{name}: {cause}; --encoding names the right one") from None
    except MemoryError:
        raise InputError(f"{name}: does not fit in this machine's memory") from None
    except _DAMAGE as error:
        detail = "".join(filter(str.isprintable, str(error).partition("\n")[0]))[:160]
        raise InputError(f"{name}: {fault} ({detail})") from error
