"""Matrix Market files: SciPy's reader, once the text is known to be what it takes it for."""

import io
import re

import scipy.io

from harness.data import limits
from harness.data.matrix import Contents, quoted
from harness.data.options import ReadOptions
from harness.data.ratings import DUPLICATES_REMEDY, from_triples
from harness.data.values import array_contents
from harness.wire.errors import InputError

BANNER = re.compile(rb"(?i)%MatrixMarket")
_TOP = re.compile(
    rb"\s*%+matrixmarket\s+matrix\s+(coordinate|array)\s+(real|double|[a-z-]*integer|pattern)\s+"
    rb"(general|symmetric|hermitian|skew-symmetric)\s+(?:%.*\s+)*(\d+[ \t]+\d+.*)\n"
)
_NUMBER = rb"(?:-?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan|-?inf)"  # SciPy reads 3,5 and 3x as 3


def read_market(data: bytes, options: ReadOptions) -> Contents:
    text = b"\n".join(line.strip() for line in data.lower().splitlines()) + b"\n"
    if not (top := _TOP.match(text)):
        raise InputError("has a Matrix Market banner, but no matrix of real numbers with its sizes")
    form, field, symmetry, sizes = top.groups()
    body, is_sparse, is_pattern = text[top.end() :], form == b"coordinate", field == b"pattern"
    if options.decimal == "," or not re.search(rb"\.|,\d{3}\n", body):
        body = body.replace(b",", b".")
    body = re.sub(rb"(?<!e)\+", b"", body)
    entry = rb"[ \t]+".join([rb"\d+"] * 2 * is_sparse + [_NUMBER] * (not is_pattern))
    if fault := re.search(rb"(?m)^(?!%b$).+" % entry, body):
        line = top[0].count(b"\n") + body.count(b"\n", 0, fault.start()) + 1
        raise InputError(f"line {line}, {quoted(fault[0].decode())}, is no Matrix Market entry")
    rows, columns, *stated = map(int, sizes.split())
    (limits.require_sparse if is_sparse else limits.require_dense)((rows, columns))
    if symmetry != b"general" and rows != columns:
        raise InputError(f"is {symmetry.decode()} but not square")
    triangle = rows * (rows + (-1 if b"skew" in symmetry else 1)) // 2
    count = sum(stated) if is_sparse else rows * columns if symmetry == b"general" else triangle
    if (found := len(re.findall(rb"(?m)^.", body))) != count:
        raise InputError(f"declares {count:,} entries and holds {found:,}; it may be cut off")
    words = b"%%MatrixMarket matrix", form, field if is_pattern else b"real", symmetry
    head = b" ".join(words) + b"\n%" * (top[0].count(b"\n") - 2) + b"\n%b\n" % sizes
    matrix = scipy.io.mmread(io.BytesIO(head + body))
    if not is_sparse:
        return array_contents(matrix, options)

    def at(i: int) -> str:
        return f"row {matrix.row[i] + 1}, column {matrix.col[i] + 1}"

    return from_triples(
        (matrix.row, matrix.col, matrix.data),
        (rows, columns),
        options,
        lambda i: f"{at(i)} is {matrix.data[i]}",
        lambda i, _: f"{at(i)} is given twice; {DUPLICATES_REMEDY}",
    )
