"""Sparse matrices from (row id, column id, value) triples."""

import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from harness.data.matrix import Contents
from harness.data.options import ReadOptions
from harness.data.table import Table, as_text
from harness.data.values import MISSING_REMEDY
from harness.model.units import counted
from harness.wire.errors import InputError

DUPLICATES_REMEDY = "--duplicates last, mean or sum settles it"
_NUMERIC_ID = re.compile(r"-?[0-9]+(\.[0-9]*(e[-+][0-9]{2})?)?")


def read_ratings(table: Table, roles: Sequence[int], options: ReadOptions) -> Contents:
    """`roles` are the columns of the row ids, the column ids and, if there are any, the values."""
    # Arrow works without the GIL, so the three columns are converted at once.
    with ThreadPoolExecutor(2) as pool:
        ranked = pool.map(partial(_rank, table), roles[:2])
        values = table.numbers(roles[2:], options)[:, 0] if roles[2:] else np.ones(len(table))
        (rows, row_ids), (columns, column_ids) = ranked

    def repeated(earlier: int, later: int) -> str:
        dense = (
            ""
            if options.layout or options.columns or table.names
            else ", or --layout dense if these are not ratings"
        )
        cause = f"{table.place(later)} rates the same pair as {table.place(earlier)}"
        return f"{cause}; {DUPLICATES_REMEDY}{dense}"

    contents = from_triples(
        (rows, columns, values),
        (len(row_ids), len(column_ids)),
        options,
        lambda row: table.describe(row, roles[2]),
        repeated,
    )
    kind = counted(contents.values.nnz, "rating" if roles[2:] else "pair")
    # One slip among numeric ids changes the order of them all.
    mixed = any(_is_mixed(ids) for ids in (row_ids, column_ids))
    notes = [*contents.notes, *["ids of numbers and text, in text order"] * mixed]
    return Contents(contents.values, row_ids, column_ids, kind, notes)


def from_triples(
    triples: tuple[Any, Any, Any],
    shape: tuple[int, int],
    options: ReadOptions,
    describe: Callable[[int], str],
    repeated: Callable[[int, int], str],
) -> Contents:
    """The callbacks word the message for a missing value and for a pair given twice."""
    rows, columns, values = triples
    values = values.astype(np.promote_types(values.dtype, np.float32), copy=False)
    notes = []
    kept = np.isfinite(values)
    if absent := len(kept) - int(kept.sum()):
        if options.missing is None:
            raise InputError(f"{describe(int(kept.argmin()))}; {MISSING_REMEDY}")
        if options.missing == "drop":
            rows, columns, values = rows[kept], columns[kept], values[kept]
        else:
            values, kept = np.where(kept, values, 0), np.ones_like(kept)
        fate = "dropped" if options.missing == "drop" else "set to 0"
        notes.append(f"{counted(absent, 'missing value')} {fate}")
    matrix = sparse.csr_array((values, (rows, columns)), shape=shape)
    if repeats := len(values) - matrix.nnz:
        pairs = rows.astype(np.int64) * shape[1] + columns
        # Sorted pairs are in the order of the matrix's entries, which now hold the sums.
        order = np.argsort(pairs, kind="stable")
        same = np.diff(pairs[order]) == 0
        lasts = np.flatnonzero(np.append(~same, True))
        if options.duplicates is None:
            at = int(same.argmax())
            raise InputError(repeated(*np.flatnonzero(kept)[order[at : at + 2]].tolist()))
        if options.duplicates == "last":
            matrix.data = values[order[lasts]]
        elif not np.isfinite(matrix.data).all():
            raise InputError("repeated values overflow when added; --duplicates last avoids it")
        elif options.duplicates == "mean":
            matrix.data /= np.diff(lasts, prepend=-1)
        notes.append(f"{counted(repeats, 'repeat')} merged by {options.duplicates}")
    return Contents(matrix, notes=notes)


def _rank(table: Table, column: int) -> tuple[Any, list[str]]:
    """Each row's position among the distinct ids, and those ids in order, spelled as given."""
    cells = table.columns[column]
    if pa.types.is_integer(cells.type) and not cells.null_count:
        chunks = [chunk.to_numpy() for chunk in cells.chunks if len(chunk)]
        top = max(int(chunk.max()) for chunk in chunks)
        # A table with a slot for every id beats hashing, but huge ids must not size it.
        if top < len(cells) and min(chunk.min() for chunk in chunks) >= 0:
            return _rank_small(chunks, top)
    encoded = pc.dictionary_encode(as_text(cells))
    # The chunks share one dictionary.
    spellings = pc.utf8_trim_whitespace(encoded.chunks[-1].dictionary)
    spellings = pc.replace_substring(spellings, "\u00a0", " ")  # the two look the same
    ids = pc.unique(spellings).sort()
    if ids[0].as_py() == "":
        row = pc.index(pc.utf8_trim_whitespace(as_text(cells)), "").as_py()
        raise InputError(f"{table.describe(row, column)}: a rating needs both ids; see --columns")
    if pc.all(pc.match_substring_regex(ids, r"^[0-9]{1,18}$")).as_py():
        ids = ids.take(pc.sort_indices(ids.cast(pa.int64())))
    elif all(map(_NUMERIC_ID.fullmatch, ids.to_pylist())):
        ids = pa.array(sorted(ids.to_pylist(), key=Decimal))
    ranks = pc.index_in(spellings, ids)
    return np.concatenate([ranks.take(chunk.indices) for chunk in encoded.chunks]), ids.to_pylist()


def _rank_small(chunks: list[Any], top: int) -> tuple[Any, list[str]]:
    seen = np.zeros(top + 1, bool)
    for chunk in chunks:
        seen[chunk] = True
    ranks = np.cumsum(seen, dtype=np.int32) - 1
    ids = list(map(str, np.flatnonzero(seen).tolist()))
    return np.concatenate([ranks.take(chunk) for chunk in chunks]), ids


def _is_mixed(ids: list[str]) -> bool:
    """Text order puts numbers first and words last."""
    return bool(_NUMERIC_ID.fullmatch(ids[0])) != bool(_NUMERIC_ID.fullmatch(ids[-1]))
