"""Binary files of vectors: word2vec's, and .fvecs with its kin."""

import re
from typing import Any

import numpy as np

from harness.data import limits
from harness.wire.errors import InputError

_TOP = re.compile(rb"(\d{1,18}) (\d{1,9})\r?\n")
_TEXT_ROW = re.compile(rb"[^\r\n]*[ \t](-|\xe2\x88\x92)?\d[-+\d.,eE]*[ \t]*([\r\n]|$)")
_WORD = re.compile(rb"\n?([^ ]+) ")


def is_word2vec(data: bytes) -> bool:
    """The text form starts with the same line, but its first row ends in a number."""
    word = (top := _TOP.match(data)) and _WORD.match(data, top.end())
    if not (top and word) or _TEXT_ROW.match(data, word.start(1)):
        return False
    return bool(re.search(rb"[^\s -~]", data[word.end() : word.end() + 4 * int(top[2])]))


def read_word2vec(data: bytes) -> tuple[Any, list[str]]:
    top = _TOP.match(data)
    assert top
    limits.require_dense(shape := (int(top[1]), int(top[2])))
    words, vectors, at = list[str](), bytearray(), top.end()
    while (word := _WORD.match(data, at)) and word.end() + 4 * shape[1] <= len(data):
        at = word.end() + 4 * shape[1]
        words.append(word[1].decode(errors="replace"))  # word2vec cuts long words mid-character
        vectors += data[word.end() : at]
    if len(words) != shape[0] or data[at:].strip():
        raise InputError(
            f"declares {shape[0]:,} vectors and holds {len(words):,}, so it may be cut off"
        )
    return np.frombuffer(vectors, "<f4").reshape(shape), words


def read_vecs(data: bytes) -> Any:
    """Rows that each start with their length, or None if the file is not so."""
    head = data[:4]
    width = int.from_bytes(head, "little")
    if len(data) <= 4 or not 0 < width < 2**20:
        return None
    for kind in map(np.dtype, ("<f4", "u1")):
        step = 4 + width * kind.itemsize
        if len(data) < step or any(data[n::step].strip(head[n : n + 1]) for n in range(4)):
            continue
        if len(data) % step:
            raise InputError(f"is cut off: it ends within a vector of {width:,} values")
        limits.require_dense((len(data) // step, width))
        rows = np.frombuffer(data, [("length", "<i4"), ("values", kind, (width,))])["values"]
        # An .ivecs has the same layout. As floats, its numbers would be under 10⁻²⁸.
        ints = rows.view("<i4") if kind == "<f4" else None
        return ints if ints is not None and ints.min() >= -1 and 0 < ints.max() < 2**28 else rows
    return None
