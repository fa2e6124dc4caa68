"""Deciding what each column of a table is for.

A table is *long* if each row is one entry of the matrix: a row id, a column id and perhaps a
value. Otherwise it is *wide*, and `wide.py` finds its labels and data.

`RULES` are tried in order. The first that applies says which long readings fit, and whether the
wide one fits too. If that makes more than one, the user is asked. If no rule applies, the table is
wide. `columns.py` defines *repeat*, *recur*, *cross* and *fixed by*. docs/data-files.md lists the
rules in the same order.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

from harness.data import names
from harness.data.columns import Column, are_series
from harness.data.id_pairs import (
    Evidence,
    Pair,
    behave_as_ids,
    best_pairs,
    candidate_pairs,
    find_row_key,
    has_words,
    is_list_of_names,
    is_user_and_item,
    never_repeats,
    tells_rows_apart,
)
from harness.data.options import ReadOptions
from harness.data.reading import Long, Wide
from harness.data.table import Table
from harness.data.value_column import choose_values, number_columns
from harness.data.wide import read_as_wide
from harness.wire.errors import InputError

_MOST_OFFERED = 8
_FEW_COLUMNS = 8  # a table with more is long only if its names leave no doubt
# With more columns of numbers than this, a first id that never repeats labels a wide table.
_MOST_NUMBERS_BESIDE_KEY = 4
# With more columns that could each be the value, weak signs of ids are put down to chance.
_MOST_DOUBTFUL_VALUES = 2
_MANY_ROWS = 100  # in more rows than this, a pair of columns is not distinct by chance
_STARS = re.compile(r"([0-9]|10)([.,][05]0*)?")  # 0 to 10, in halves


@dataclass(frozen=True)
class Fits:
    """The readings that fit a table, according to one rule."""

    long: Sequence[Long]
    wide: bool = False
    """Whether the table may be a table of numbers, instead of or as well as any in `long`."""


def decide(table: Table, options: ReadOptions) -> Long | Wide:
    """Return the one reading that fits a table, or ask which of several is meant."""
    columns = _columns_in_use(table, options)
    fits = _apply_rules(table, columns, options)
    if options.layout == "ratings":
        fits = _ratings_only(table, columns, options, fits)
    if not fits.long:
        return read_as_wide(table, columns, options)
    if len(fits.long) == 1 and not fits.wide:
        return fits.long[0]
    offers = [reading.option(table) for reading in fits.long[:_MOST_OFFERED]]
    if fits.wide:
        offers.append("--layout dense (a table of numbers)")
    raise InputError(
        f"more than one reading fits, so add one of these: {'; '.join(offers)}; "
        "or name other columns so"
    )


def may_be_long(table: Table) -> bool:
    """Return whether any long reading fits a table, when no option is given."""
    options = ReadOptions()
    return bool(_apply_rules(table, _columns_in_use(table, options), options).long)


def _columns_in_use(table: Table, options: ReadOptions) -> list[Column]:
    ignored = table.find_columns(options.ignore, "--ignore")
    return [Column(table, i) for i in range(len(table.columns)) if i not in ignored]


def _apply_rules(table: Table, columns: list[Column], options: ReadOptions) -> Fits:
    """Return what the first rule that applies says, or the wide reading if none does."""
    candidates = [c for c in columns if c.index >= table.index_columns and not c.is_empty]
    evidence = Evidence(table, options, candidates)
    for rule in RULES:
        if fits := rule(evidence):
            return fits
    return Fits([], wide=True)


def _ratings_only(table: Table, columns: list[Column], options: ReadOptions, fits: Fits) -> Fits:
    """Apply --layout ratings: the first three columns, unless the rules found ids elsewhere."""
    first = table.index_columns if options.labels is None else options.labels
    indices = [column.index for column in columns if column.index >= first]
    if len(indices) < 2:
        raise InputError("ratings need two columns of ids; see --separator and --layout")
    by_position = Long(indices[0], indices[1], indices[2] if len(indices) > 2 else None)
    if not fits.long or by_position in fits.long or (fits.wide and not table.names):
        return Fits([by_position])
    return Fits(fits.long)


def _options_decide(evidence: Evidence) -> Fits | None:
    """--columns gives the long reading. --labels, or a --layout other than ratings, means wide."""
    options = evidence.options
    if options.columns:
        chosen = evidence.table.find_columns(options.columns, "--columns")
        if len(set(chosen)) < len(chosen):
            raise InputError("--columns names one column twice")
        return Fits([Long(chosen[0], chosen[1], chosen[2] if len(chosen) > 2 else None)])
    if options.labels is not None or options.layout in ("dense", "vectors"):
        return Fits([], wide=True)
    return None


def _named_ids_that_cross(evidence: Evidence) -> Fits | None:
    """Two columns that are named as ids, and that cross, are the ids."""
    pairs = [(a, b) for a, b in combinations(evidence.named_ids, 2) if a.crosses(b)]
    if not pairs:
        return None
    is_narrow = len(evidence.columns) <= _FEW_COLUMNS
    if (is_narrow and evidence.leading_pair in pairs) or not evidence.may_count_words:
        return _readings(evidence, pairs)
    # `book` and `song` may be two counted words, but then their pair repeats in a long file.
    pairs = list(filter(evidence.seldom_repeats, pairs))
    if not pairs:
        return None
    return _readings(evidence, pairs, or_wide=len(evidence.table) <= _MANY_ROWS)


def _three_columns_without_header(evidence: Evidence) -> Fits | None:
    """With no header, two ids and a number are ratings, with or without a time after them."""
    if evidence.table.names or not _is_id_id_value(evidence):
        return None
    first, second, value, *time = evidence.columns
    if value.holds_words:
        return None
    is_single_row = len(first) < 2
    is_labelled_table = is_list_of_names(first) and not second.holds_words
    if not time and (is_single_row or is_labelled_table):
        return None
    return Fits([Long(first.index, second.index, value.index)])


def _ids_beside_a_key(evidence: Evidence) -> Fits | None:
    """A column that only numbers the rows is set aside, if the others then have ids."""
    key = find_row_key(evidence.columns)
    if key is None:
        return None
    rest = replace(evidence, columns=[column for column in evidence.columns if column is not key])
    fits = (
        _named_ids_that_cross(rest)
        or _named_ids_that_do_not_cross(rest)
        or _three_columns_with_header(rest)
        or _any_columns_that_act_as_ids(rest)
        or _one_rating_per_user(rest)
    )
    if fits is None or rest.has_named_value or len(rest.named_ids) > 1:
        return fits
    # No names back the long reading, and a table of numbers has a key just as often.
    return Fits(fits.long, wide=True)


def _named_ids_that_do_not_cross(evidence: Evidence) -> Fits | None:
    """Two named ids are the ids even if one never repeats, unless that is a wide table's key.

    It may be such a key if the two are no user and item, and other columns could be data.
    """
    pairs = [pair for pair in combinations(evidence.named_ids, 2) if tells_rows_apart(pair)]
    if not pairs:
        return None
    pair = best_pairs(evidence, pairs)[0]
    numbers = number_columns(evidence.columns, pair)
    names_say_so = evidence.is_edge_list or pair[0].is_named(names.USER) or is_user_and_item(pair)
    if pair[0].repeats or len(numbers) < 2:
        return _readings(evidence, pairs, or_wide=evidence.may_count_words and len(numbers) > 1)
    if names_say_so and len(numbers) <= _MOST_NUMBERS_BESIDE_KEY and not are_series(numbers):
        return _readings(evidence, pairs, or_wide=evidence.may_count_words)
    if evidence.has_rating:
        return _readings(evidence, pairs, or_wide=True)
    return None


def _two_columns(evidence: Evidence) -> Fits | None:
    """Two columns alone are pairs if the second is words, and may be if they are whole numbers."""
    if len(evidence.columns) != 2 or not _starts_with_two_ids(evidence):
        return None
    first, second = evidence.columns
    pairs = [Long(first.index, second.index, None)]
    if second.holds_words:
        return Fits(pairs)
    if is_list_of_names(first) or are_series(evidence.columns):
        return None
    if (first.repeats or second.repeats) and evidence.seldom_repeats((first, second)):
        return Fits(pairs, wide=True)
    return None


def _three_columns_with_header(evidence: Evidence) -> Fits | None:
    """Under a header, id, id and value are ratings if more shows it, and may be if an id recurs."""
    if not _is_id_id_value(evidence) or not evidence.table.names:
        return None
    first, second, value = evidence.columns[:3]
    pair = first, second
    is_named = evidence.has_named_value and (second.holds_words or evidence.has_named_id(pair))
    if value in evidence.named_ids or (is_list_of_names(first) and not is_named):
        return None
    if are_series([first, value]) and not are_series([first, second, value]):
        return None  # V1,id,V2 has an id amid its data
    if (value.is_named(names.RATING) and first.repeats) or _look_like_ratings(evidence, pair):
        return _readings(evidence, [pair])
    if _may_be_ratings(evidence, pair):
        return _readings(evidence, [pair], or_wide=True)
    return None


def _any_columns_that_act_as_ids(evidence: Evidence) -> Fits | None:
    """In a table of few columns, any two that behave as ids may be the ids.

    They are, with no question, if one is named as an id, and the value is a rating or the only one.
    """
    columns = evidence.columns
    if len(columns) < 3 or len(number_columns(columns, ())) > _FEW_COLUMNS:
        return None
    pairs = [pair for pair in candidate_pairs(evidence) if behave_as_ids(evidence, pair)]
    if not pairs:
        return None
    if evidence.leading_pair in pairs and never_repeats(evidence.leading_pair):
        pairs = [evidence.leading_pair]
    pair = best_pairs(evidence, pairs)[0]
    first, second = pair
    numbers = number_columns(columns, pair)
    varying = [c for c in numbers if not (c.is_fixed_by(first) or c.is_fixed_by(second))]
    is_only_value = len(varying) == 1 and (evidence.has_named_value or has_words(pair))
    are_plain_ids = first.repeats and (pair == evidence.leading_pair or evidence.forms_grid(pair))
    if evidence.has_named_id(pair) and are_plain_ids and (evidence.has_rating or is_only_value):
        return _readings(evidence, pairs)
    has_times = any(column.holds_times for column in columns)
    if len(varying) <= _MOST_DOUBTFUL_VALUES or evidence.has_rating or has_times:
        return _readings(evidence, pairs, or_wide=True)
    return None


def _one_rating_per_user(evidence: Evidence) -> Fits | None:
    """The first two columns may be the ids if only the second recurs, and a name hints at it.

    The hint is that the second is named as an item, or that the first is named as a user and the
    only number as a value. Without one, nothing tells the table from `city,country,population`.
    """
    if len(evidence.columns) < 3 or evidence.may_count_words or not _starts_with_two_ids(evidence):
        return None
    pair = evidence.leading_pair
    first, second = pair
    numbers = number_columns(evidence.columns, pair)
    if not 1 <= len(numbers) <= _MOST_DOUBTFUL_VALUES or are_series(numbers):
        return None
    names_item = second in evidence.named_ids and second.is_named(names.USER_OR_ITEM)
    names_user_and_value = (
        first.is_named(names.USER) and len(numbers) == 1 and evidence.has_named_value
    )
    if (names_item or names_user_and_value) and second.recurs and not first.recurs:
        return _readings(evidence, [pair], or_wide=True)
    return None


RULES: Sequence[Callable[[Evidence], Fits | None]] = (
    _options_decide,
    _named_ids_that_cross,
    _three_columns_without_header,
    _ids_beside_a_key,
    _named_ids_that_do_not_cross,
    _two_columns,
    _three_columns_with_header,
    _any_columns_that_act_as_ids,
    _one_rating_per_user,
)


def _readings(evidence: Evidence, pairs: list[Pair], or_wide: bool = False) -> Fits:
    """Return a reading for each of the best pairs, with each value that it may have."""
    readings = []
    for pair in best_pairs(evidence, pairs):
        for value in choose_values(evidence.columns, pair):
            readings.append(_users_as_rows(pair, value))
    # Several columns that may each be the value may also all be data.
    values = {reading.value for reading in readings} - {None}
    return Fits(readings, wide=or_wide or len(values) > 1)


def _users_as_rows(pair: Pair, value: Column | None) -> Long:
    """Make users the rows, unless the table is just id, id and a value not called a rating."""
    first, second = pair
    keeps_order = (
        value is not None
        and [first.index, second.index, value.index] == [0, 1, 2]
        and not value.is_named(names.RATING, names.QUALIFIED_RATING)
    )
    if not keeps_order and second.is_named(names.PERSON) and not first.is_named(names.PERSON):
        first, second = second, first
    return Long(first.index, second.index, None if value is None else value.index)


def _starts_with_two_ids(evidence: Evidence) -> bool:
    """Return whether the first two columns could be ids, and no name says otherwise."""
    first, second = evidence.columns[:2]
    if first.is_named(names.CLASS) or second.is_named(names.VALUE, names.QUALIFIED_RATING):
        return False
    return first.holds_ids and second.holds_ids


def _is_id_id_value(evidence: Evidence) -> bool:
    """Return whether a table is two possible ids, a third column, and at most a time."""
    columns = evidence.columns
    has_form = len(columns) == 3 or (len(columns) == 4 and columns[3].holds_times)
    return has_form and _starts_with_two_ids(evidence)


def _look_like_ratings(evidence: Evidence, pair: Pair) -> bool:
    """Return whether the first two of three columns repeat as ids do, and more shows that."""
    first, second, value, *time = evidence.columns
    if not ((first.recurs or first.crosses(second)) and evidence.seldom_repeats(pair)):
        return False
    if time or has_words(pair):
        return True
    if evidence.may_count_words or (are_series([second, value]) and value.holds_whole_numbers):
        return False
    if evidence.has_named_id(pair):
        return True
    if len(value) > _MANY_ROWS and evidence.forms_grid(pair):
        return True
    return first.recurs and never_repeats(pair) and all(map(_STARS.fullmatch, value.sample))


def _may_be_ratings(evidence: Evidence, pair: Pair) -> bool:
    """Return whether three columns that do not look like ratings are still worth a question."""
    first, second, value = evidence.columns[:3]
    if not (first.recurs or second.recurs):
        return value.is_named(names.RATING)
    if second.holds_words or evidence.has_named_value:
        return True
    return evidence.seldom_repeats(pair) and not _is_series_of_counts(evidence, pair)


def _is_series_of_counts(evidence: Evidence, pair: Pair) -> bool:
    """Return whether three columns are whole numbers named like V1 V2 V3, and form no grid."""
    _, second, value, *_ = evidence.columns
    is_series = are_series([second, value]) and value.holds_whole_numbers
    return is_series and not evidence.forms_grid(pair)
