"""The reader of JSON Lines: one object, or one list of numbers, on each line."""

import re
from typing import Any

import pyarrow as pa
import pyarrow.json

from harness.wire.errors import InputError

_LIST_LINE = re.compile(rb"\s*\[[^\]\n]*,[^\]\n]*\]\s*(\n|$)")
_OBJECT_START = re.compile(rb'\s*\{\s*"[^"\n]*"\s*:')
_BLOCK_BYTES = 2**26


def is_json_lines(text: bytes) -> bool:
    return bool(_LIST_LINE.match(text) or _OBJECT_START.match(text))


def read_json_lines(text: bytes) -> Any:
    """Return an Arrow table with a column for each key. Bare lists go in a column `lists`."""
    if _LIST_LINE.match(text):
        text = re.sub(rb"\[.*\]", rb'{"lists": \g<0>}', text)
    read_options = pyarrow.json.ReadOptions(block_size=_BLOCK_BYTES)
    table = pyarrow.json.read_json(pa.BufferReader(text), read_options)
    nested_columns = sum(map(pa.types.is_nested, table.schema.types))
    if table.num_rows == 1 and nested_columns > 1:
        raise InputError("is one JSON document; save it as JSON Lines, CSV or .npy")
    return table.flatten()
