"""Readers of binary files of vectors: word2vec's, and .fvecs, .ivecs and .bvecs.

A word2vec file has a line `ROWS COLUMNS`, and then for each row a word, a space and the row's
float32 values. In the other three, each row is its length as an int32 and then its values.
"""

import re
from typing import Any

import numpy as np

from harness.data import limits
from harness.wire.errors import InputError

_SHAPE_LINE = re.compile(rb"(?P<rows>\d{1,18}) (?P<columns>\d{1,9})\r?\n")
_WORD = re.compile(rb"\n?([^ ]+) ")
# A line that ends in a number, whose minus sign may be Unicode's.
_TEXT_ROW = re.compile(rb"[^\r\n]*[ \t](-|\xe2\x88\x92)?\d[-+\d.,eE]*[ \t]*([\r\n]|$)")
_UNPRINTABLE = re.compile(rb"[^\s -~]")
_FLOAT_BYTES = 4
_LENGTH_BYTES = 4
_MAX_VECS_LENGTH = 2**20


def is_word2vec(data: bytes) -> bool:
    """Return whether a file is binary word2vec. The text form starts with the same line."""
    shape_line = _SHAPE_LINE.match(data)
    if not shape_line:
        return False
    word = _WORD.match(data, shape_line.end())
    if not word or _TEXT_ROW.match(data, word.start(1)):
        return False
    first_vector = data[word.end() : word.end() + _FLOAT_BYTES * int(shape_line["columns"])]
    return bool(_UNPRINTABLE.search(first_vector))


def read_word2vec(data: bytes) -> tuple[Any, list[str]]:
    """Return the vectors of a binary word2vec file as an array, and their words."""
    shape_line = _SHAPE_LINE.match(data)
    assert shape_line
    rows, columns = int(shape_line["rows"]), int(shape_line["columns"])
    limits.require_dense((rows, columns))
    words = []
    vectors = bytearray()
    offset = shape_line.end()
    while word := _WORD.match(data, offset):
        vector_end = word.end() + _FLOAT_BYTES * columns
        if vector_end > len(data):
            break
        words.append(word[1].decode(errors="replace"))  # word2vec cuts long words mid-character
        vectors += data[word.end() : vector_end]
        offset = vector_end
    if len(words) != rows or data[offset:].strip():
        raise InputError(
            f"declares {rows:,} vectors and holds {len(words):,}, so it may be cut off"
        )
    return np.frombuffer(vectors, "<f4").reshape(rows, columns), words


def read_vecs(data: bytes) -> Any:
    """Return the array in an .fvecs, .ivecs or .bvecs file, or None if the file is not one."""
    length = int.from_bytes(data[:_LENGTH_BYTES], "little")
    if len(data) <= _LENGTH_BYTES or not 0 < length < _MAX_VECS_LENGTH:
        return None
    for dtype in (np.dtype("<f4"), np.dtype("u1")):
        row_bytes = _LENGTH_BYTES + length * dtype.itemsize
        if len(data) < row_bytes or not _rows_start_alike(data, row_bytes):
            continue
        if len(data) % row_bytes:
            raise InputError(f"is cut off: it ends within a vector of {length:,} values")
        limits.require_dense((len(data) // row_bytes, length))
        rows = np.frombuffer(data, [("length", "<i4"), ("values", dtype, (length,))])["values"]
        if dtype == "<f4" and _are_integers(rows):
            return rows.view("<i4")
        return rows
    return None


def _rows_start_alike(data: bytes, row_bytes: int) -> bool:
    """Return whether every row of `row_bytes` starts with the same four bytes as the file."""
    for i in range(_LENGTH_BYTES):
        byte_of_every_row = data[i::row_bytes]
        if byte_of_every_row.strip(data[i : i + 1]):
            return False
    return True


def _are_integers(floats: Any) -> bool:
    """Tell an .ivecs file from an .fvecs: read as floats, its numbers would be under 10⁻²⁸."""
    integers = floats.view("<i4")
    return bool(integers.min() >= -1 and 0 < integers.max() < 2**28)
