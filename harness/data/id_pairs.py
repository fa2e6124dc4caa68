"""The pairs of columns that may be the two ids of a long table, and which of them fit best."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, product

from harness.data import names
from harness.data.columns import Column, may_count_words
from harness.data.options import ReadOptions
from harness.data.table import Table

_MOST_ID_CANDIDATES = 8
# A pair of ids "seldom repeats" if its distinct values are over this share of the rows.
_SELDOM_REPEATS = 2 / 3
# Two columns of small numbers often pass that test by chance, so they must pass this one.
_HARDLY_EVER_REPEATS = 0.95
# Among word counts, a name such as `book` is taken for an id only in this many leading columns,
# and never after a column that names each row.
_LEADING_COLUMNS = 3

Pair = tuple[Column, Column]


@dataclass(frozen=True)
class Evidence:
    """What the rules of `roles.py` decide from."""

    table: Table
    options: ReadOptions
    columns: Sequence[Column]
    """The table's columns without its index, the empty ones and those that --ignore names."""

    @cached_property
    def may_count_words(self) -> bool:
        return may_count_words(self.columns)

    @cached_property
    def is_edge_list(self) -> bool:
        """Whether the first two names are like `source` and `target`."""
        return bool(names.EDGE.fullmatch(",".join(column.name for column in self.columns[:2])))

    @cached_property
    def named_ids(self) -> list[Column]:
        """The columns whose names say that they hold ids, and whose cells allow it."""
        named = []
        has_row_names = bool(self.columns) and is_list_of_names(self.columns[0])
        leading_count = 1 if has_row_names else _LEADING_COLUMNS
        for position, column in enumerate(self.columns):
            if column.is_named(names.TITLE):
                is_id = column.holds_words
            elif column.is_named(names.NOUN, names.ROW_KEY) and position >= leading_count:
                is_id = column.holds_words or not self.may_count_words
            elif position < 2 and self.is_edge_list:
                is_id = True
            else:
                is_id = column.is_named(names.ID, names.ROW_KEY)
            if is_id and column.may_hold_ids:
                named.append(column)
        return named[:_MOST_ID_CANDIDATES]

    @cached_property
    def has_named_value(self) -> bool:
        """Whether a column is named like `rating` or `score`, other than as a counted word."""
        is_named = any(c.is_named(names.VALUE, names.QUALIFIED_RATING) for c in self.columns)
        return is_named and (len(self.columns) <= _LEADING_COLUMNS or not self.may_count_words)

    @cached_property
    def has_rating(self) -> bool:
        """Whether a named value is called a rating, which says more than `weight` or `count`."""
        is_named = any(c.is_named(names.RATING, names.QUALIFIED_RATING) for c in self.columns)
        return is_named and self.has_named_value

    @property
    def leading_pair(self) -> Pair:
        return self.columns[0], self.columns[1]

    def has_named_id(self, pair: Pair) -> bool:
        """Return whether one of a pair is named as an id. A title is not enough."""
        return any(c in self.named_ids and not c.is_named(names.TITLE) for c in pair)

    def seldom_repeats(self, pair: Pair) -> bool:
        """Return whether few rows repeat an earlier pair, or --duplicates expects them to."""
        return bool(self.options.duplicates) or _distinct_share(pair) > _SELDOM_REPEATS

    def forms_grid(self, pair: Pair) -> bool:
        """Return whether two columns behave as ids even with no name to say so.

        They cross, each recurs often, and their pair hardly ever repeats.
        """
        first, second = pair
        if not (first.recurs and second.recurs and first.crosses(second)):
            return False
        return bool(self.options.duplicates) or _distinct_share(pair) > _HARDLY_EVER_REPEATS


def best_pairs(evidence: Evidence, pairs: list[Pair]) -> list[Pair]:
    """Narrow down the pairs by five preferences in turn, skipping any that would leave none."""
    if len(pairs) == 1:
        return pairs
    pairs = [(first, second) for first, second in pairs if first.crosses(second)] or pairs
    pairs = [pair for pair in pairs if is_user_and_item(pair)] or pairs
    pairs = [pair for pair in pairs if evidence.seldom_repeats(pair)] or pairs
    pairs = [pair for pair in pairs if not _has_attribute(pair, pairs)] or pairs
    return [pair for pair in pairs if not any(c.is_named(names.TITLE) for c in pair)] or pairs


def candidate_pairs(evidence: Evidence) -> list[Pair]:
    """Return the pairs of columns that are worth trying as ids, though names do not give two."""
    columns = evidence.columns
    if is_list_of_names(columns[0]) and not evidence.has_named_value:
        return []
    ids = [column for column in columns if _may_be_id(evidence, column)]
    pairs = list(combinations(ids[:_MOST_ID_CANDIDATES], 2))
    leading = [pair for pair in pairs if pair == evidence.leading_pair]
    if evidence.may_count_words:
        return leading
    if with_named_id := list(filter(evidence.has_named_id, pairs)):
        return with_named_id
    return pairs if evidence.has_rating else leading


def behave_as_ids(evidence: Evidence, pair: Pair) -> bool:
    """Return whether two columns repeat as ids do. The more the names say, the less is needed."""
    first, second = pair
    if evidence.forms_grid(pair):
        return True
    # In a short extract of a large file, most items occur once, and perhaps most users too.
    is_named = evidence.has_named_id(pair) or second.holds_words
    if evidence.has_named_value and is_named:
        one_rating_each = evidence.has_rating and pair == evidence.leading_pair and second.recurs
        return (first.repeats or one_rating_each) and evidence.seldom_repeats(pair)
    if not never_repeats(pair) or pair != evidence.leading_pair:
        return False
    if is_named or evidence.has_named_value or not evidence.table.names:
        return first.recurs or first.crosses(second)
    has_three_rows_per_id = 3 * first.distinct <= len(first)
    return has_three_rows_per_id and not first.holds_words


def tells_rows_apart(pair: Pair) -> bool:
    """Return whether one of two named ids never repeats. A title needs a partner that does."""
    first, second = pair
    if first.is_named(names.TITLE):
        return second.repeats and not first.repeats
    if second.is_named(names.TITLE):
        return first.repeats and not second.repeats
    return not (first.repeats and second.repeats)


def find_row_key(columns: Sequence[Column]) -> Column | None:
    """Return the column that only numbers the rows of a table of three or more, or None.

    It is never the second: in `userId,Id,rating` that is the item, even if none occurs twice.
    """
    if len(columns) < 3:
        return None
    first = columns[0]
    is_named_key = first.is_named(names.ID, names.ROW_KEY) and not first.repeats
    if (is_named_key or first.numbers_the_rows) and not first.is_named(names.USER_OR_ITEM):
        return first
    later_keys = (c for c in columns[2:] if c.is_named(names.ROW_KEY) and not c.repeats)
    return next(later_keys, None)


def is_list_of_names(column: Column) -> bool:
    """Return whether a column gives each row a name of its own."""
    return column.holds_words and not column.repeats


def has_words(pair: Pair) -> bool:
    return any(column.holds_words for column in pair)


def _may_be_id(evidence: Evidence, column: Column) -> bool:
    """Return whether a column may be an id. A time never is, nor is a named value or class."""
    if column in evidence.named_ids:
        return True
    if column.is_named(names.VALUE, names.QUALIFIED_RATING, names.CLASS, names.TIME):
        return False
    return column.may_hold_ids and not column.holds_times


def is_user_and_item(pair: Pair) -> bool:
    return all(column.is_named(names.USER_OR_ITEM) for column in pair)


def never_repeats(pair: Pair) -> bool:
    return _distinct_share(pair) == 1


def _distinct_share(pair: Pair) -> float:
    """Return the number of distinct pairs over the number of rows: 1 if no pair repeats."""
    first, second = pair
    return first.count_pairs(second) / len(first)


def _has_attribute(pair: Pair, pairs: list[Pair]) -> bool:
    """Return whether one of a pair only describes an id of another pair, as a genre does a film."""
    other_ids = set().union(*pairs) - set(pair)
    return any(_describes(column, other) for column, other in product(pair, other_ids))


def _describes(column: Column, other: Column) -> bool:
    """Return whether `column` is an attribute of the id `other`."""
    if not column.is_fixed_by(other):
        return False
    if other.varies_within(column):
        return True
    # Each fixes the other. The id is the one that is no title, or else the earlier one.
    if column.is_named(names.TITLE) != other.is_named(names.TITLE):
        return column.is_named(names.TITLE)
    return other.index < column.index
