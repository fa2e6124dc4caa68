"""The reader of Matrix Market files.

SciPy's reader takes `3,5` and `3x` for 3 without complaint. So the text is first normalised and
checked here, entry by entry, and only then handed to SciPy.
"""

import io
import re
from dataclasses import dataclass
from typing import Any

import scipy.io

from harness.data import limits
from harness.data.matrix import Contents, quoted
from harness.data.options import ReadOptions
from harness.data.ratings import DUPLICATES_REMEDY, Triples, from_triples
from harness.data.values import array_contents
from harness.wire.errors import InputError

_BANNER = re.compile(rb"(?i)%MatrixMarket")
# These two are matched against text in lower case.
_HEADER = re.compile(
    rb"\s*%+matrixmarket\s+matrix\s+(?P<format>coordinate|array)\s+"
    rb"(?P<field>real|double|[a-z-]*integer|pattern)\s+"
    rb"(?P<symmetry>general|symmetric|hermitian|skew-symmetric)\s+"
    rb"(?:%.*\s+)*"  # comments
    rb"(?P<sizes>\d+[ \t]+\d+.*)\n"
)
_NUMBER = rb"(?:-?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan|-?inf)"


@dataclass(frozen=True)
class _Header:
    """What the lines above the entries declare."""

    is_sparse: bool
    is_pattern: bool
    """Whether the entries are positions alone, without values."""
    symmetry: bytes
    sizes: bytes
    """The line ROWS COLUMNS, which in a sparse file ends with the number of entries."""
    line_count: int


def is_market(text: bytes) -> bool:
    return bool(_BANNER.search(text[:100]))


def read_market(data: bytes, options: ReadOptions) -> Contents:
    """Read a `coordinate` file as a sparse matrix, and an `array` file as a dense one."""
    text = b"\n".join(line.strip() for line in data.lower().splitlines()) + b"\n"
    header, body = _split_header(text)
    body = _normalise_numbers(body, options)
    _check_entries(header, body)
    _check_sizes(header, body)
    matrix = scipy.io.mmread(io.BytesIO(_header_for_scipy(header) + body))
    if header.is_sparse:
        return _sparse_contents(matrix, options)
    return array_contents(matrix, options)


def _split_header(text: bytes) -> tuple[_Header, bytes]:
    """Return the header, and the text of the entries below it."""
    match = _HEADER.match(text)
    if not match:
        raise InputError("has a Matrix Market banner, but no matrix of real numbers with its sizes")
    header = _Header(
        is_sparse=match["format"] == b"coordinate",
        is_pattern=match["field"] == b"pattern",
        symmetry=match["symmetry"],
        sizes=match["sizes"],
        line_count=match[0].count(b"\n"),
    )
    return header, text[match.end() :]


def _normalise_numbers(body: bytes, options: ReadOptions) -> bytes:
    """Turn decimal commas into points, and drop plus signs other than an exponent's."""
    commas_may_group_thousands = re.search(rb"\.|,\d{3}\n", body)
    if options.decimal == "," or not commas_may_group_thousands:
        body = body.replace(b",", b".")
    return re.sub(rb"(?<!e)\+", b"", body)


def _check_entries(header: _Header, body: bytes) -> None:
    """Refuse the first line that is not an entry of the form that the header declares."""
    fields = []
    if header.is_sparse:
        fields += [rb"\d+", rb"\d+"]
    if not header.is_pattern:
        fields.append(_NUMBER)
    entry = rb"[ \t]+".join(fields)
    if fault := re.search(rb"(?m)^(?!%b$).+" % entry, body):
        line = header.line_count + body.count(b"\n", 0, fault.start()) + 1
        raise InputError(f"line {line}, {quoted(fault[0].decode())}, is no Matrix Market entry")


def _check_sizes(header: _Header, body: bytes) -> None:
    """Check the declared shape against the limits, the symmetry and the number of entries."""
    rows, columns, *entry_count = map(int, header.sizes.split())
    if header.is_sparse:
        limits.require_sparse((rows, columns))
    else:
        limits.require_dense((rows, columns))
    if header.symmetry != b"general" and rows != columns:
        raise InputError(f"is {header.symmetry.decode()} but not square")

    if header.is_sparse:
        declared = sum(entry_count)
    elif header.symmetry == b"general":
        declared = rows * columns
    elif header.symmetry == b"skew-symmetric":
        declared = rows * (rows - 1) // 2  # one triangle, without the diagonal
    else:
        declared = rows * (rows + 1) // 2
    present = len(re.findall(rb"(?m)^.", body))
    if present != declared:
        raise InputError(f"declares {declared:,} entries and holds {present:,}; it may be cut off")


def _header_for_scipy(header: _Header) -> bytes:
    """Write the header again, with as many lines, so that SciPy's errors name the right line."""
    matrix_format = b"coordinate" if header.is_sparse else b"array"
    field = b"pattern" if header.is_pattern else b"real"
    banner = b" ".join([b"%%MatrixMarket matrix", matrix_format, field, header.symmetry])
    empty_comments = b"\n%" * (header.line_count - 2)
    return banner + empty_comments + b"\n" + header.sizes + b"\n"


def _sparse_contents(coo: Any, options: ReadOptions) -> Contents:
    """Settle the missing and repeated entries of SciPy's COO matrix."""

    def position(entry: int) -> str:
        return f"row {coo.row[entry] + 1}, column {coo.col[entry] + 1}"

    return from_triples(
        Triples(coo.row, coo.col, coo.data),
        coo.shape,
        options,
        describe_missing=lambda entry: f"{position(entry)} is {coo.data[entry]}",
        describe_repeat=lambda entry, _: f"{position(entry)} is given twice; {DUPLICATES_REMEDY}",
    )
