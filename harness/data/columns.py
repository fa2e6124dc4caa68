"""The facts about a table's columns from which the rules of `roles.py` and `wide.py` decide.

How values *repeat* is always judged over every row, because a sorted file may first repeat an id
on its last line. Two columns *cross* if each varies within some value of the other, as users and
the items that they rate do. A column is *fixed by* another if it never varies within one of that
column's values, as an age is fixed by a user. A column *recurs* if a quarter of its rows or more
repeat an earlier value.

What *kind* of cell a column holds (words, whole numbers, times) is judged from runs of cells spread
from its first row to its last, which in a short table are all of them. A cell of another kind
that the runs miss is still parsed later, and refused if it has to be a number.
"""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from harness.data import names, spelling
from harness.data.table import Table, as_text, is_numeric

FEW_ROWS = 10  # a shorter column may be distinct, or count 1, 2, 3, by chance
_SAMPLE_RUNS = 5
_MOST_SAMPLED_ROWS = 1000
_FEWEST_SAMPLED_ROWS = 20
_SAMPLED_CELLS = 100_000  # in all, so that a wide table has fewer of its rows sampled
# One example proves that something repeats or varies, and these first rows usually have one.
_FIRST_ROWS = 2**16
# Counts may be written as floats, as pandas does after filling gaps.
_ZERO = re.compile(r"0(\.0*(e\+00)?)?")
_LOW_COUNT = re.compile(r"[0-5](\.0*(e\+00)?)?")


class Column:
    """One column of a table. Each fact is worked out when it is first needed."""

    def __init__(self, table: Table, index: int) -> None:
        self.table = table
        self.index = index
        self.name = table.name(index)
        self._cells = table.columns[index]

    def __len__(self) -> int:
        return len(self._cells)

    def is_named(self, *patterns: re.Pattern[str]) -> bool:
        """Return whether the column's name matches any of the patterns."""
        return any(pattern.fullmatch(self.name) for pattern in patterns)

    @cached_property
    def sample(self) -> list[str]:
        """Runs of cells spread over the whole column, as text without padding."""
        size = _SAMPLED_CELLS // len(self.table.columns)
        size = min(max(size, _FEWEST_SAMPLED_ROWS), _MOST_SAMPLED_ROWS)
        if len(self) <= size:
            return spelling.cell_texts(self._cells)
        run = size // _SAMPLE_RUNS
        cells = []
        for i in range(_SAMPLE_RUNS):
            start = i * (len(self) - run) // (_SAMPLE_RUNS - 1)
            cells += spelling.cell_texts(self._cells.slice(start, run))
        return cells

    @cached_property
    def _filled(self) -> set[str]:
        """The distinct cells of the sample that are not absent, or else some from elsewhere."""
        filled = {cell for cell in set(self.sample) if not spelling.is_absent(cell)}
        if filled:
            return filled
        distinct = pc.unique(as_text(self._cells)).slice(0, _MOST_SAMPLED_ROWS)
        return {cell for cell in spelling.cell_texts(distinct) if not spelling.is_absent(cell)}

    @cached_property
    def is_empty(self) -> bool:
        return self.table.is_empty(self.index)

    @cached_property
    def is_mostly_absent(self) -> bool:
        """Whether over half of the cells are empty, or say NA or the like."""
        return 2 * sum(map(spelling.is_absent, self.sample)) > len(self.sample)

    @cached_property
    def holds_words(self) -> bool:
        """Whether the cells are words. Titles may have a 1984 among them, as a small minority."""
        if len(self) < 2 or self.holds_whole_numbers:
            return False
        words = sum(map(spelling.is_word, self._filled))
        return words > 2 * (len(self._filled) - words)

    @cached_property
    def holds_whole_numbers(self) -> bool:
        """Whether the cells that have a value are digits alone."""
        return bool(self._filled) and all(map(spelling.is_whole, self._filled))

    @cached_property
    def holds_counts(self) -> bool:
        """Whether the cells that have a value are whole numbers, written as 7 or as 7.0."""
        return self.holds_whole_numbers or all(map(spelling.is_whole_float, self._filled))

    @cached_property
    def has_low_counts(self) -> bool:
        """Whether a quarter of the cells or more are 0 to 5, as most words' counts are."""
        low_cells = set(filter(_LOW_COUNT.fullmatch, self._filled))
        return 4 * sum(cell in low_cells for cell in self.sample) >= len(self.sample)

    @cached_property
    def holds_times(self) -> bool:
        """Whether the cells are dates, or numbers long enough to be seconds since 1970."""
        return bool(self._filled) and all(map(spelling.is_time, self._filled))

    @cached_property
    def holds_ids(self) -> bool:
        """Whether the cells are whole numbers or text."""
        return spelling.are_ids(self.sample)

    @cached_property
    def may_hold_ids(self) -> bool:
        """Whether the cells are ids, or could be: numpy.savetxt writes 7.0, and -1 means none."""
        return self.holds_ids or all(map(spelling.is_whole_float, self._filled - {"-1"}))

    @cached_property
    def numbers_the_rows(self) -> bool:
        """Whether the column counts up from 0 or 1."""
        top = self.table.sample(self.index)
        counts = spelling.counts_from(top, 0) or spelling.counts_from(top, 1)
        return counts and not self.repeats

    @cached_property
    def repeats(self) -> bool:
        """Whether any value occurs twice."""
        top = self._top_codes
        return int(top.max()) + 1 < len(top) or self.distinct < len(self)

    @cached_property
    def recurs(self) -> bool:
        """Whether values repeat more than now and then: a quarter of the rows repeat one."""
        return 4 * self.distinct <= 3 * len(self)

    @cached_property
    def distinct(self) -> int:
        """The number of distinct values."""
        return int(self._codes.max()) + 1

    def varies_within(self, other: "Column") -> bool:
        """Return whether two rows with the same value in `other` differ in this column."""
        if _varies(self._top_codes, other._top_codes):
            return True
        return len(self) > _FIRST_ROWS and _varies(self._codes, other._codes)

    def is_fixed_by(self, other: "Column") -> bool:
        """Return whether `other` repeats, and always with the same value in this column."""
        return other.repeats and not self.varies_within(other)

    def crosses(self, other: "Column") -> bool:
        return self.varies_within(other) and other.varies_within(self)

    def count_pairs(self, other: "Column") -> int:
        """Return the number of distinct pairs in this column and `other`."""
        pairs = np.sort(self._codes.astype(np.int64) * other.distinct + other._codes)
        return 1 + int(np.count_nonzero(np.diff(pairs)))

    @cached_property
    def _top_codes(self) -> Any:
        return _encode(self._cells.slice(0, _FIRST_ROWS))

    @cached_property
    def _codes(self) -> Any:
        return self._top_codes if len(self) <= _FIRST_ROWS else _encode(self._cells)


def _encode(cells: Any) -> Any:
    """Return a NumPy array with a code for each cell. Equal cells share one; codes count from 0."""
    if not is_numeric(cells.type) or cells.type == pa.float16():
        cells = pc.utf8_trim_whitespace(as_text(cells))
    encoded = pc.dictionary_encode(cells, null_encoding="encode")
    return np.concatenate([chunk.indices.to_numpy() for chunk in encoded.chunks])


def _varies(codes: Any, groups: Any) -> bool:
    """Return whether two rows of one group have different codes."""
    code_of_group = np.empty(int(groups.max()) + 1, codes.dtype)
    code_of_group[groups] = codes  # keeps any one of each group's codes
    return bool((code_of_group[groups] != codes).any())


def are_series(columns: Sequence[Column]) -> bool:
    """Return whether the columns' names run like V1 V2 V3."""
    return names.is_series([column.name for column in columns])


def may_count_words(columns: Sequence[Column]) -> bool:
    """Return whether a table looks like word counts, where any name may be just a word.

    Its numbers are all whole, and some are 0. Apart from a first column of ids, four in five of
    their columns are named by a plain word and have low counts.
    """
    numbers = [column for column in columns if not (column.holds_words or column.is_empty)]
    if len(numbers) < 3 or are_series(numbers):
        return False
    if not all(column.name and column.holds_counts for column in numbers):
        return False
    words = [c for c in numbers if c.is_named(names.WORD) and c.has_low_counts]
    if numbers[0] not in words[:1] and not numbers[0].repeats:
        numbers = numbers[1:]
    has_zero = any(any(map(_ZERO.fullmatch, column.sample)) for column in words)
    # A few documents may use every word, but then several columns must look like counts.
    may_lack_zero = len(numbers[0]) < FEW_ROWS and len(words) > 5
    return (has_zero or may_lack_zero) and 5 * len(words) >= 4 * len(numbers)
