"""Limits on the size of an input. Readers check a declared size before they take memory."""

import math
from collections.abc import Sequence

from harness.wire.errors import InputError

MAX_BYTES = 4 * 2**30
MAX_VALUES = 1_000_000_000
# An empty row of a sparse matrix still costs an index entry.
MAX_SPARSE_SIDE = 100_000_000
MAX_TEXT_COLUMNS = 200_000
# A small workbook or JSON file can describe a huge table that is nearly all empty cells. A table
# may have this many cells for each filled one, or the allowance if that is more.
MAX_CELLS_PER_VALUE = 1000
CELL_ALLOWANCE = 10_000_000
# gzip states no trustworthy size. Tables shrink 3 to 50 times, and decompression bombs 1000 times.
# A gzip may unpack to this many times its size, or to the allowance in bytes if that is more.
MAX_GZIP_RATIO = 200
GZIP_ALLOWANCE = 256 * 2**20


def require_bytes(size: int) -> None:
    """Refuse a file, or what it unpacks to, of more than MAX_BYTES."""
    if size > MAX_BYTES:
        raise InputError(f"{size:,} bytes of data are past the limit of {MAX_BYTES:,}")


def require_dense(shape: Sequence[int]) -> None:
    """Refuse a dense array of more than MAX_VALUES."""
    if math.prod(shape) > MAX_VALUES:
        sides = " × ".join(f"{side:,}" for side in shape)
        raise InputError(f"{sides} values are past the limit of {MAX_VALUES:,}")


def require_sparse(shape: Sequence[int]) -> None:
    """Refuse a sparse matrix with more than MAX_SPARSE_SIDE rows or columns."""
    if max(shape) > MAX_SPARSE_SIDE:
        raise InputError(
            f"{max(shape):,} rows or columns are past the limit of {MAX_SPARSE_SIDE:,}"
        )


def require_width(width: int) -> None:
    """Refuse a text table of more than MAX_TEXT_COLUMNS."""
    if width > MAX_TEXT_COLUMNS:
        raise InputError(f"is past the limit of {MAX_TEXT_COLUMNS:,} columns of text; use .npy")


def require_table(rows: int, columns: int, filled: int) -> None:
    """Refuse a table that is too large, or large and nearly empty. `filled` counts its values."""
    require_width(columns)
    limit = max(CELL_ALLOWANCE, MAX_CELLS_PER_VALUE * filled)
    if rows * columns > limit:
        raise InputError(
            f"{rows:,} rows × {columns:,} columns are past the limit of {limit:,} cells for a "
            "table so empty; delete any stray cell, or write row id, column id, value on each line"
        )
    require_dense((rows, columns))
