"""Finding the labels and the data of a wide table, whose rows are the matrix's rows.

`RULES` are applied in order. Each is given the columns that are still taken for data, and all the
table's columns. It returns those that stay data, or asks the user. docs/data-files.md lists the
rules in the same order. To *ask* is to raise an InputError that names the option for each reading.

The rules use these facts from `columns.py`. A column *repeats* if any value occurs twice, and
*recurs* if a quarter of its rows or more repeat an earlier value. It *numbers the rows* if it
counts up from 0 or 1, and *has low counts* if a quarter of its cells or more are 0 to 5. Columns
are a *series* if their names run like s1 s2 s3.

They match a column's name against these patterns from `names.py`, which overlap:

- ID: any name for an id, such as `id`, `user_id`, `movieId` or `user`.
- ROW_KEY: a name for the rows' own key, such as `id`, `index` or `rowname`.
- NOUN: a name for an id that is also an everyday noun, such as `user` or `book`.
- CLASS: `label`, `class` or `target`.
- WORD: any one word or number, such as `apple` or `class`, but not `user_id`.

Two kinds of table need care. One of *word counts* has a row for each document and a column for
each word, so a column named `class` may just count that word. One of *genes* has a row for each
gene and a column for each sample, often after *annotation*: numbers, such as the gene's length,
that describe the row and are no part of the matrix.
"""

import re
from collections.abc import Callable, Sequence
from statistics import median

from harness.data import names, spelling
from harness.data.columns import FEW_ROWS, Column, are_series, may_count_words
from harness.data.options import ReadOptions
from harness.data.reading import Wide
from harness.data.table import Table
from harness.model.shell import shell_word
from harness.wire.errors import InputError

# Columns are on one scale if their medians are within this factor.
_ONE_SCALE = 10
_MOST_ANNOTATION_COLUMNS = 8
_COLUMNS_COMPARED = 20  # a block's scale is judged from this many of its columns
_COLUMNS_SEARCHED_FOR_FRACTIONS = 3
_WORDS_THAT_PROVE_ORDER = 7  # so many are in order by chance once in 5,040 times


def read_as_wide(table: Table, columns: list[Column], options: ReadOptions) -> Wide:
    """Return which of `columns` are labels and which are data, or ask."""
    if options.labels is not None:
        label_count = options.labels
    elif table.index_columns:
        label_count = table.index_columns
    else:
        label_count = 1 if options.layout == "vectors" or _starts_with_labels(table, columns) else 0
    labels = [column for column in columns if column.index < label_count]
    data = [c for c in columns if c.index >= label_count and not _has_no_numbers(c, options)]
    if options.labels is None:
        for rule in RULES:
            if data:
                data = rule(data, columns)
    if not data:
        raise InputError("has no column of numbers; see --separator, --labels and --columns")
    if not labels:
        data_indices = {column.index for column in data}
        unused = [column for column in columns if column.index not in data_indices]
        labels = [c for c in unused if c.holds_words or c.is_named(names.ID)][:1]
    return Wide([column.index for column in labels], [column.index for column in data])


def _starts_with_labels(table: Table, columns: list[Column]) -> bool:
    """Return whether the first column labels the rows, though the file does not mark it so."""
    if len(columns) < 2 or columns[0].index > 0:
        return False
    first, second = columns[:2]
    has_text = any(map(spelling.is_text, first.sample))
    if first.is_named(names.ID):
        if has_text:
            return True
        may_be_counted_word = first.is_named(names.WORD) and may_count_words(columns)
        return not may_be_counted_word
    # A pivot table has a header such as `person,1,2,3`.
    is_pivot_table = (
        len(columns) > 2
        and spelling.is_text(first.name)
        and all(spelling.is_whole(column.name) for column in columns[1:])
    )
    if is_pivot_table:
        return first.holds_ids and (has_text or not first.repeats)
    # One mistyped number does not make a column of labels, so most of it has to be text. A file of
    # word vectors is the exception, since many of its words may be numbers such as 1990.
    is_mostly_text = 2 * sum(map(spelling.is_number, first.sample)) < len(first.sample)
    is_word_vectors = (
        table.separator == " " and first.holds_ids and all(map(spelling.is_fraction, second.sample))
    )
    return has_text and (is_mostly_text or is_word_vectors)


def _has_no_numbers(column: Column, options: ReadOptions) -> bool:
    """Return whether a column is left out of the data, because it holds words or is empty."""
    if not column.is_empty:
        return column.holds_words
    if not column.table.names:
        return False  # without a header, an empty column stays, as missing values
    # An item that nobody rated has a name, and --missing zero keeps it.
    is_kept_as_zeros = bool(column.name) and options.missing == "zero"
    return not is_kept_as_zeros


def _drop_times_and_totals(data: list[Column], columns: list[Column]) -> list[Column]:
    """Times under a name such as `date`, and a spreadsheet's `Grand Total`, are no data."""
    times = [column for column in data if column.is_named(names.TIME) and column.holds_times]
    return [column for column in data if column not in times and not column.is_named(names.TOTAL)]


def _drop_ids_and_classes(data: list[Column], columns: list[Column]) -> list[Column]:
    """Drop whole numbers named like `group_id` or `class`, unless they may be word counts."""
    suspects = [column for column in data if _is_named_id_or_class(column) and column.holds_ids]
    if not suspects:
        return data
    if not all(column.holds_whole_numbers for column in data):
        dropped = suspects  # word counts would all be whole numbers
    elif may_count_words(data):
        dropped = [column for column in suspects if not _counts_its_name(column, data)]
    else:
        # A name such as `user` or `book` is taken for an id only in the first column of data, and
        # only if the table does not start with a column of words.
        may_be_label = None if columns[0].holds_words else data[0]
        dropped = [c for c in suspects if c is may_be_label or not c.is_named(names.NOUN)]
    return [column for column in data if column not in dropped]


def _drop_annotation(data: list[Column], columns: list[Column]) -> list[Column]:
    """Numbers that stand apart from a block of like columns after them may only annotate the rows.

    They stand apart if a column of words follows them, or if they are on a larger scale. They are
    annotation if the block is a series such as s1 s2 s3, or if they are a gene's start, end or
    length. Otherwise the user is asked.
    """
    leading = [column for column in columns if column.index < data[0].index]
    if are_series(data) or not any(map(_names_the_rows, leading)):
        return data
    word_indices = [c.index for c in columns if c.holds_words and c.index < data[-1].index]
    last_word_index = max(word_indices, default=0)
    # Try each split into would-be annotation (`before`) and data (`block`), longest `before` first.
    for count in range(min(len(data) - 1, _MOST_ANNOTATION_COLUMNS), 0, -1):
        before, block = data[:count], data[count:]
        stand_apart = [c.index < last_word_index or _dwarfs(c, block) for c in before]
        are_positions = all(map(_is_gene_position, before))
        # Gene positions need less proof, since their names are evidence too: it is enough that one
        # stands apart. A lone one still needs a block of like columns after it.
        if are_positions and any(stand_apart):
            if count > 1 or _are_alike(block):
                return block
            if len(block) > 2:
                raise _annotation_or_data(before, block)
        # Any other numbers must all stand apart, from a block that has no words among its columns
        # and is at least as wide as they are.
        is_block = block[0].index > last_word_index and len(block) >= count
        # In a table of genes the block need not be alike: its columns are biological samples,
        # which differ in scale with how deeply each was sequenced.
        may_be_samples = _lists_genes(columns) and len(block) > 2
        if is_block and all(stand_apart) and (may_be_samples or _are_alike(block)):
            if are_series(block):
                return block
            raise _annotation_or_data(before, block)
    return data


def _ask_about_gene_positions(data: list[Column], columns: list[Column]) -> list[Column]:
    """A start, end or length anywhere else may be annotation too, in a table of genes.

    Such a table names its rows as genes, or its other columns are a series such as s1 s2 s3.
    """
    positions = [column for column in data if _is_gene_position(column)]
    others = [column for column in data if column not in positions]
    if not positions or len(others) < 2 or may_count_words(data):
        return data
    if _lists_genes(columns) or are_series(others):
        raise _ignore_or_keep(positions, data, "annotation or data")
    return data


def _ask_about_first_column(data: list[Column], columns: list[Column]) -> list[Column]:
    """A first column of distinct whole numbers that is unlike the others may be ids."""
    first, *others = data
    if others and len(first) > 2 and not are_series(data) and _may_be_ids(first, others):
        raise InputError(
            f"{first.table.list_names([first.index])} may hold ids or data; "
            f"--labels {first.index + 1} leaves it out and --labels {first.index} keeps it"
        )
    return data


RULES: Sequence[Callable[[list[Column], list[Column]], list[Column]]] = (
    _drop_times_and_totals,
    _drop_ids_and_classes,
    _drop_annotation,
    _ask_about_gene_positions,
    _ask_about_first_column,
)


def _is_named_id_or_class(column: Column) -> bool:
    """Return whether a name is an id's or a class's. One such as `heat index` is a measurement."""
    if column.is_named(names.ROW_KEY, names.CLASS):
        return True
    return column.is_named(names.ID) and not column.name.lower().endswith("index")


def _counts_its_name(column: Column, data: list[Column]) -> bool:
    """Return whether a column such as `class` or `id` holds the counts of that word, or ask.

    `data` looks like word counts. If the answer is no, the column holds the rows' classes or ids.
    """
    is_first, is_last = column is data[0], column is data[-1]
    # A noun such as `book` can be the rows' id only if it comes first.
    if column.is_named(names.NOUN) and not is_first:
        return True
    # A name such as `user_id` is no word.
    if not column.is_named(names.WORD) or _is_surely_id(column):
        return False
    # Small numbers that repeat, past the table's first column, are more like counts than ids.
    if column.is_named(names.ID) and column.repeats and column.index > 0 and column.has_low_counts:
        return True
    # The rows' class would come before or after the words, and not among them.
    if column.is_named(names.CLASS) and not (is_first or is_last):
        return True
    # The words are often sorted. A first or last name that keeps their order is then one of them,
    # and one that breaks it is a class or an id that was added.
    others = [other.name for other in data if other is not column]
    is_sorted = len(others) >= _WORDS_THAT_PROVE_ORDER and others == sorted(others)
    if is_sorted and (is_first or is_last):
        return column.name < others[0] if is_first else column.name > others[-1]
    raise _ignore_or_keep([column], data, "a counted word or describe the rows")


def _ignore_or_keep(doubtful: list[Column], data: list[Column], alternatives: str) -> InputError:
    """Return the question whether the `doubtful` columns, which are among `data`, stay data.

    `alternatives` completes "They may be …", as "annotation or data" does.
    """
    table = data[0].table
    indices = [column.index for column in doubtful]
    if doubtful == data[:1]:
        leave_out = f"--labels {indices[0] + 1}"
    else:
        leave_out = f"--ignore {shell_word(','.join(map(table.option_word, indices)))}"
    return InputError(
        f"{table.list_names(indices)} may be {alternatives}; "
        f"{leave_out} leaves it out and --labels {data[0].index} keeps it"
    )


def _is_surely_id(column: Column) -> bool:
    """Return whether a column that is named as an id is too distinct to be a word's counts."""
    if column.is_named(names.CLASS) or column.repeats:
        return False
    if len(column) >= FEW_ROWS or not column.has_low_counts:
        return True
    # A few low counts may be distinct by chance, so they are ids only where no labels precede them.
    return column.index == 0 and (column.is_named(names.ROW_KEY) or column.numbers_the_rows)


def _names_the_rows(column: Column) -> bool:
    """Return whether a column gives nearly every row a name or an id of its own."""
    is_label = column.holds_words or column.is_named(names.ID)
    return is_label and not (column.recurs or column.numbers_the_rows or column.holds_times)


def _lists_genes(columns: list[Column]) -> bool:
    """Return whether a column with a name like `gene` or `transcript_id` labels the rows."""
    return any(column.is_named(names.GENE) and not column.recurs for column in columns)


def _is_gene_position(column: Column) -> bool:
    return column.is_named(names.GENE_POSITION) and column.holds_whole_numbers


def _annotation_or_data(before: list[Column], block: list[Column]) -> InputError:
    listed = before[0].table.list_names([column.index for column in before])
    return InputError(
        f"{listed} may be annotation or data; --labels {block[0].index} leaves that out and "
        f"--labels {before[0].index} keeps it"
    )


def _may_be_ids(first: Column, others: list[Column]) -> bool:
    """Return whether a column is distinct whole numbers, and something else suggests ids.

    Any of these does:

    - The other columns are a series.
    - It is the table's first column, and numbers too many rows to do so by chance.
    - The next columns are mostly not whole numbers, and it either numbers the rows or is the
      table's first column and has no name.
    """
    if not all(map(spelling.is_whole, first.sample)) or first.repeats:
        return False
    if are_series(others):
        return True
    if first.numbers_the_rows and first.index == 0 and len(first) >= FEW_ROWS:
        return True
    cells = [cell for column in others[:_COLUMNS_SEARCHED_FOR_FRACTIONS] for cell in column.sample]
    precedes_fractions = len(others) > 1 and 2 * sum(map(spelling.is_whole, cells)) < len(cells)
    return precedes_fractions and (first.numbers_the_rows or (first.index == 0 and not first.name))


def _are_alike(block: list[Column]) -> bool:
    """Return whether columns are a series, or are three or more on one scale."""
    if are_series(block):
        return True
    sizes = [_median_size(column) for column in block[:_COLUMNS_COMPARED]]
    return len(block) > 2 and max(sizes) < _ONE_SCALE * min(sizes)


def _dwarfs(column: Column, block: list[Column]) -> bool:
    """Return whether a column is whole numbers on a larger scale than all of a block."""
    if not column.holds_whole_numbers:
        return False
    size = _median_size(column)
    return all(size > _ONE_SCALE * _median_size(other) for other in block[:_COLUMNS_COMPARED])


def _median_size(column: Column) -> float:
    """Return the median magnitude of a column's numbers, without fractions, and at least 1."""
    whole_parts = [re.match(r"[-+]?([0-9]+)", cell) for cell in column.sample]
    sizes = [float(part[1]) for part in whole_parts if part]
    return max(median(sizes or [1]), 1)
