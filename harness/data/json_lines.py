"""The reader of JSON Lines: one object, or one list of numbers, on each line."""

import re
from typing import Any

import pyarrow as pa
import pyarrow.json

from harness.data import limits
from harness.wire.errors import InputError

_LIST_LINE = re.compile(rb"\s*\[[^\]\n]*,[^\]\n]*\]\s*(\n|$)")
_OBJECT_START = re.compile(rb'\s*\{\s*"[^"\n]*"\s*:')
_KEY = re.compile(rb'"([^"]*+)(?<!\\)"\s*+:')
_STRING_OR_NOT_FINITE = re.compile(rb'(?P<string>"(?:[^"\\]|\\.)*+")|NaN|-?Infinity')
_BLOCK_BYTES = 2**26
_KEY_SCAN_BYTES = 2**20
_KEY_SCAN_OVERLAP_BYTES = 1000


def is_json_lines(text: bytes) -> bool:
    return bool(_LIST_LINE.match(text) or _OBJECT_START.match(text))


def read_json_lines(text: bytes) -> Any:
    """Return an Arrow table with a column for each key. Bare lists go in a column `lists`."""
    if _LIST_LINE.match(text):
        text = re.sub(rb"\[.*\]", rb'{"lists": \g<0>}', text)
    _check_size(text)
    if b"NaN" in text or b"Infinity" in text:
        # Python's json module writes these, though they are not JSON. They are missing values.
        text = _STRING_OR_NOT_FINITE.sub(lambda match: match["string"] or b"null", text)
    read_options = pyarrow.json.ReadOptions(block_size=_BLOCK_BYTES)
    table = pyarrow.json.read_json(pa.BufferReader(text), read_options)
    nested_columns = sum(map(pa.types.is_nested, table.schema.types))
    if table.num_rows == 1 and nested_columns > 1:
        raise InputError("is one JSON document; save it as JSON Lines, CSV or .npy")
    return table.flatten()


def _check_size(text: bytes) -> None:
    """Refuse a table that would be too large, before Arrow gives it a cell per row and key."""
    rows = text.count(b"\n") + (0 if text.endswith(b"\n") else 1)
    most_values = text.count(b":")  # each value follows a colon, and strings may hold more
    keys: set[bytes] = set()
    # Scan in blocks, to refuse a file with too many keys before all of them are in memory.
    # The blocks overlap, so that a key that lies across a boundary is still found.
    for start in range(0, len(text), _KEY_SCAN_BYTES):
        stop = start + _KEY_SCAN_BYTES + _KEY_SCAN_OVERLAP_BYTES
        keys.update(_KEY.findall(text, start, stop))
        limits.require_table(rows, len(keys), most_values)
