"""Finding what two results that disagree still have in common, and writing a rule that tests it.

Results may differ only in their shapes, their signs or their order, as eigenvectors and unsorted
groups do. Each possibility is tried by putting both results through a function that removes that
difference, such as `np.abs`, and comparing what is left. If they then agree, the user is offered
the source of an `accept` function that does the same. That is a function which the user gives to
the harness, to say whether two results are close enough.

A *result* is a dict of named arrays, called *parts*. A lone array's name is "", and a nested one is
named by its path, such as `grads.w`. A part may have *labels* for its rows, as from a pandas index.
Every comparison here ignores them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from harness.agreement.allowances import Tolerances
from harness.agreement.comparison import compare
from harness.agreement.result_parts import Part, Result, is_table
from harness.wire.arrays import Array
from harness.wire.changes import widened

RTOL = 1e-3  # how close floats must be, once their shape, signs or order are set aside
MAX_VALUES = 2**22  # a larger output is not sorted for the sake of a hint

ResultPair = tuple[Result, Result]
"""A result under test, and the result that was expected of it."""


@dataclass(frozen=True)
class Likeness:
    """The one respect in which some results differ from those that were expected."""

    description: str
    """A clause for the user, such as "only signs differ"."""
    accept_source: str | None
    """The source of a lambda that accepts the results. None means that one line cannot do so."""


@dataclass(frozen=True)
class Normaliser:
    """A function that removes one kind of difference between two arrays."""

    description: str
    """What to tell the user if the arrays agree after it."""
    source: str
    """The function as Python source, with {} for its argument."""
    apply: Callable[[Array], Array]


IGNORE_SHAPE = Normaliser("only the labels or the shape differ", "np.ravel({})", np.ravel)
IGNORE_SIGNS = Normaliser("only signs differ", "np.abs(np.asarray({}))", np.abs)
IGNORE_ORDER = Normaliser(
    "only the order of the values differs", "np.sort(np.ravel({}))", partial(np.sort, axis=None)
)


def find_likeness(pairs: Sequence[ResultPair], scale: float) -> Likeness | None:
    """Return the one respect in which every pair differs, or None if there is none.

    The absolute tolerance is `RTOL` times `scale`, which is about the typical absolute value in the
    expected part whose values are smallest.
    """
    results: list[Result] = []
    for pair in pairs:
        results.extend(pair)
    parts: list[Part] = []
    for result in results:
        parts.extend(result.values())
    if not _are_worth_searching(parts):
        return None

    has_text = any(part.is_text for part in parts)
    is_exact = has_text or all(part.dtype.kind in "biu" for part in parts)  # bools or integers
    atol = RTOL * scale
    tolerances = Tolerances(0, 0) if is_exact else Tolerances(RTOL, atol)
    normaliser = _find_normaliser(pairs, tolerances)
    if normaliser is None:
        return None

    _, first_expected = pairs[0]
    names = list(first_expected)
    description = normaliser.description
    sorts_rows = normaliser is IGNORE_ORDER and all(map(is_table, results))
    if normaliser is IGNORE_SIGNS:
        description = _describe_sign_difference(pairs, atol)
    elif sorts_rows:
        # Sorting each column alone would also pass values that have moved to another row.
        if not _agree_with_rows_sorted(pairs, names, tolerances):
            return None
        # The suggested function will sort the rows itself, and then need only drop their labels.
        normaliser = IGNORE_SHAPE
        description = "only the order of the rows differs"

    # A lambda is offered only if each result is one dense array, or one small container of them.
    is_nested = any("." in name for name in names)
    if is_nested or not all(part.is_of_simple_result for part in parts):
        return Likeness(description, accept_source=None)
    source = _accept_source(normaliser, names, sorts_rows, atol=None if is_exact else atol)
    return Likeness(description, source)


def _are_worth_searching(parts: Sequence[Part]) -> bool:
    """Return whether the parts are dense and small, and stand for the same thing.

    If a function returns nothing, the arguments that it changed serve as its result. Two functions
    that changed different arguments have no likeness.
    """
    if not parts:
        return False
    if any(part.flat_indices is not None or part.size > MAX_VALUES for part in parts):
        return False
    changed_arguments = {part.changed_arguments for part in parts if part.changed_arguments}
    return len(changed_arguments) <= 1


def _find_normaliser(pairs: Sequence[ResultPair], tolerances: Tolerances) -> Normaliser | None:
    """Return the first normaliser after which every pair agrees, or None if there is none."""
    for normaliser in (IGNORE_SHAPE, IGNORE_SIGNS, IGNORE_ORDER):
        if _agree_when_normalised(pairs, normaliser, tolerances):
            return normaliser
    return None


def _agree_when_normalised(
    pairs: Sequence[ResultPair], normaliser: Normaliser, tolerances: Tolerances
) -> bool:
    def normalise(result: Result) -> Result:
        return {
            name: Part(np.asarray(normaliser.apply(part.values))) for name, part in result.items()
        }

    for got, expected in pairs:
        if got.keys() != expected.keys():
            return False
        allowances = dict.fromkeys(expected, tolerances)
        try:
            comparison = compare(normalise(got), normalise(expected), allowances)
        except TypeError:  # text has no sign
            return False
        if comparison.difference:
            return False
    return True


def _describe_sign_difference(pairs: Sequence[ResultPair], atol: float) -> str:
    """Return a clause that says whether whole columns, whole rows or single values are negated."""
    if _agree_with_lines_negated(pairs, axis=-2, atol=atol):
        return "only the signs of whole columns differ"
    if _agree_with_lines_negated(pairs, axis=-1, atol=atol):
        return "only the signs of whole rows differ"
    return IGNORE_SIGNS.description


def _agree_with_lines_negated(pairs: Sequence[ResultPair], axis: int, atol: float) -> bool:
    """Return whether negating some whole rows (axis −1) or columns (−2) makes every pair agree."""
    for got, expected in pairs:
        for name, expected_part in expected.items():
            got_values = widened(got[name].values)
            expected_values = widened(expected_part.values)
            if expected_values.ndim > 1:
                # A negated row or column has a negative dot product with the expected one.
                dot_products = (got_values * expected_values).sum(axis=axis, keepdims=True)
                got_values = got_values * np.sign(dot_products)
            if not np.allclose(got_values, expected_values, RTOL, atol, equal_nan=True):
                return False
    return True


def _agree_with_rows_sorted(
    pairs: Sequence[ResultPair], columns: Sequence[str], tolerances: Tolerances
) -> bool:
    """Return whether every pair of tables agrees once the rows of each are sorted."""
    sorted_pairs = [
        (_sort_rows(got, columns), _sort_rows(expected, columns)) for got, expected in pairs
    ]
    return _agree_when_normalised(sorted_pairs, IGNORE_SHAPE, tolerances)


def _sort_rows(table: Result, columns: Sequence[str]) -> Result:
    """Return a table with its rows sorted by the first column, then by the second, and so on."""
    order = np.lexsort([table[name].values for name in reversed(columns)])
    return {name: Part(table[name].values[order]) for name in columns}


def _accept_source(
    normaliser: Normaliser, names: Sequence[str], sorts_rows: bool, atol: float | None
) -> str:
    """Return the source of a lambda that compares two results after normalising them.

    `names` are those of the results' parts. With `sorts_rows`, the results are DataFrames whose
    rows are sorted first. An `atol` of None asks for equality.
    """
    if names == [""]:  # one array
        got, expected, loop = "got", "expected", ""
    elif all(name.isdecimal() for name in names):  # a tuple or a list
        got, expected, loop = "a", "b", " for a, b in zip(got, expected)"
    else:  # a dict or a table
        got, expected, loop = "got[key]", "expected[key]", " for key in expected"
    if sorts_rows:
        got = "got.sort_values([*expected])[key]"
        expected = "expected.sort_values([*expected])[key]"

    arguments = f"{normaliser.source.format(got)}, {normaliser.source.format(expected)}"
    if atol is None:
        test = f"np.array_equal({arguments})"
    else:
        test = f"np.allclose({arguments}, {RTOL:g}, {atol:g}, equal_nan=True)"
    if loop:
        test = f"all({test}{loop})"
    return f"lambda got, expected: {test}"
