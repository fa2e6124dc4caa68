"""Sparse matrices from (row id, column id, value) triples."""

import re
import unicodedata
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from harness.data.matrix import Contents
from harness.data.options import ReadOptions
from harness.data.reading import Long
from harness.data.table import Table, as_text
from harness.data.values import MISSING_REMEDY
from harness.model.units import counted
from harness.wire.errors import InputError

DUPLICATES_REMEDY = "--duplicates last, mean or sum settles it"
_NUMERIC_ID = re.compile(r"-?[0-9]+(\.[0-9]*(e[-+][0-9]{2})?)?")


@dataclass(frozen=True)
class Triples:
    """The entries of a sparse matrix, as three NumPy arrays of one length."""

    rows: Any
    columns: Any
    values: Any


def read_ratings(table: Table, reading: Long, options: ReadOptions) -> Contents:
    """Build the sparse matrix of a table with one rating in each row."""
    has_values = reading.value is not None
    # Arrow works without the GIL, so the three columns are converted at once.
    with ThreadPoolExecutor(2) as pool:
        ranked = pool.map(partial(_rank_ids, table), [reading.row_id, reading.column_id])
        if reading.value is None:
            values = np.ones(len(table))
        else:
            values = table.numbers([reading.value], options)[:, 0]
        (rows, row_ids), (columns, column_ids) = ranked

    def describe_repeat(earlier: int, later: int) -> str:
        cause = f"{table.locate(later)} rates the same pair as {table.locate(earlier)}"
        if options.layout or options.columns or table.names:
            return f"{cause}; {DUPLICATES_REMEDY}"
        return f"{cause}; {DUPLICATES_REMEDY}, or --layout dense if these are not ratings"

    contents = from_triples(
        Triples(rows, columns, values),
        (len(row_ids), len(column_ids)),
        options,
        describe_missing=lambda row: table.describe_cell(row, reading.columns[-1]),
        describe_repeat=describe_repeat,
    )
    entries = counted(contents.values.nnz, "rating" if has_values else "pair")
    notes = list(contents.notes)
    # One slip among numeric ids changes the order of them all.
    if _mixes_numbers_and_text(row_ids) or _mixes_numbers_and_text(column_ids):
        notes.append("ids of numbers and text, in text order")
    if case_variants := _count_case_variants(row_ids) + _count_case_variants(column_ids):
        notes.append(f"{counted(case_variants, 'id')} kept apart only by letter case")
    return Contents(contents.values, row_ids, column_ids, entries, notes)


def from_triples(
    triples: Triples,
    shape: tuple[int, int],
    options: ReadOptions,
    describe_missing: Callable[[int], str],
    describe_repeat: Callable[[int, int], str],
) -> Contents:
    """Build a CSR matrix, settling missing values and repeated pairs as the options say.

    The callbacks word the errors. One is given the index of a triple with no value, and the
    other the indices of two triples for the same pair.
    """
    rows, columns = triples.rows, triples.columns
    values = triples.values.astype(np.promote_types(triples.values.dtype, np.float32), copy=False)
    notes = []

    kept = np.isfinite(values)
    missing_count = len(kept) - int(kept.sum())
    if missing_count:
        if options.missing is None:
            raise InputError(f"{describe_missing(int(kept.argmin()))}; {MISSING_REMEDY}")
        if options.missing == "drop":
            rows, columns, values = rows[kept], columns[kept], values[kept]
            notes.append(f"{counted(missing_count, 'missing value')} dropped")
        else:
            values = np.where(kept, values, 0)
            kept = np.ones_like(kept)
            notes.append(f"{counted(missing_count, 'missing value')} set to 0")

    matrix = sparse.csr_array((values, (rows, columns)), shape=shape)  # SciPy adds up repeats
    repeat_count = len(values) - matrix.nnz
    if repeat_count:
        pairs = rows.astype(np.int64) * shape[1] + columns
        order = np.argsort(pairs, kind="stable")  # the order of the matrix's entries
        same_as_next = np.diff(pairs[order]) == 0
        if options.duplicates is None:
            first = int(same_as_next.argmax())
            earlier, later = np.flatnonzero(kept)[order[first : first + 2]].tolist()
            raise InputError(describe_repeat(earlier, later))
        last_of_pair = np.flatnonzero(np.append(~same_as_next, True))
        if options.duplicates == "last":
            matrix.data = values[order[last_of_pair]]
        elif not np.isfinite(matrix.data).all():
            raise InputError("repeated values overflow when added; --duplicates last avoids it")
        elif options.duplicates == "mean":
            matrix.data /= np.diff(last_of_pair, prepend=-1)
        notes.append(f"{counted(repeat_count, 'repeat')} merged by {options.duplicates}")
    return Contents(matrix, notes=notes)


def _rank_ids(table: Table, column: int) -> tuple[Any, list[str]]:
    """Return each row's position among the column's distinct ids, and those ids in order."""
    cells = table.columns[column]
    if pa.types.is_integer(cells.type) and not cells.null_count:
        chunks = [chunk.to_numpy() for chunk in cells.chunks if len(chunk)]
        largest = max(int(chunk.max()) for chunk in chunks)
        # An array with a slot for every id beats hashing, but huge ids must not size it.
        if largest < len(cells) and min(chunk.min() for chunk in chunks) >= 0:
            return _rank_small_integers(chunks, largest)

    encoded = pc.dictionary_encode(as_text(cells))
    spellings = _normalise(encoded.chunks[-1].dictionary)  # the chunks share one dictionary
    ids = pc.unique(spellings).sort()
    if ids[0].as_py() == "":
        row = pc.index(pc.utf8_trim_whitespace(as_text(cells)), "").as_py()
        raise InputError(
            f"{table.describe_cell(row, column)}: a rating needs both ids; see --columns"
        )
    ids = _sort_if_numeric(ids)
    ranks = pc.index_in(spellings, ids)
    return np.concatenate([ranks.take(chunk.indices) for chunk in encoded.chunks]), ids.to_pylist()


def _normalise(spellings: Any) -> Any:
    """Give one spelling to ids that look the same, such as é as one character and as two."""
    spellings = pc.utf8_trim_whitespace(spellings)
    if pc.all(pc.string_is_ascii(spellings)).as_py():
        return spellings
    spellings = pc.replace_substring(spellings, "\u00a0", " ")
    return pa.array([unicodedata.normalize("NFC", text) for text in spellings.to_pylist()])


def _rank_small_integers(chunks: list[Any], largest: int) -> tuple[Any, list[str]]:
    """Do the work of `_rank_ids` for ids from 0 to `largest`, with a slot for each."""
    occurs = np.zeros(largest + 1, bool)
    for chunk in chunks:
        occurs[chunk] = True
    ranks = np.cumsum(occurs, dtype=np.int32) - 1
    ids = list(map(str, np.flatnonzero(occurs).tolist()))
    return np.concatenate([ranks.take(chunk) for chunk in chunks]), ids


def _sort_if_numeric(ids: Any) -> Any:
    """Return an Arrow array of ids in numeric order if all are numbers, and else as it is."""
    fit_int64 = pc.all(pc.match_substring_regex(ids, r"^[0-9]{1,18}$")).as_py()
    if fit_int64:
        return ids.take(pc.sort_indices(ids.cast(pa.int64())))
    if all(map(_NUMERIC_ID.fullmatch, ids.to_pylist())):
        return pa.array(sorted(ids.to_pylist(), key=Decimal))
    return ids


def _mixes_numbers_and_text(ids: list[str]) -> bool:
    """Judge sorted ids by their two ends, since text order puts numbers first and words last."""
    return bool(_NUMERIC_ID.fullmatch(ids[0])) != bool(_NUMERIC_ID.fullmatch(ids[-1]))


def _count_case_variants(ids: list[str]) -> int:
    """Return how many of the distinct ids would be lost if letter case were ignored."""
    return len(ids) - len(set(map(str.casefold, ids)))
