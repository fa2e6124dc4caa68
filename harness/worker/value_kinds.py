"""Telling what kind of value a user's function takes or returns, without importing its library."""

import sys
from collections.abc import Iterable, Sequence
from typing import Any, Literal

import numpy as np

from harness.worker.texts import as_text, is_number_type, is_scalar

MAX_RECORD_LENGTH = 32
"""A container with up to this many members is taken for a record, whose members each mean something
different. A longer one is taken for data."""
MAX_NAMED_MEMBERS = 512
"""When `values.unfold` turns a container into arrays, at most this many members get an array of
their own. There is a limit because every array is stored as a file."""

Kind = Literal["numbers", "texts", "dicts", "sequences", "tables"]

ARRAY_PROTOCOLS = ("__array__", "__array_interface__", "__dlpack__")


def is_array_like(value: Any) -> bool:
    """Return whether a value's class has one of the protocols by which arrays are exchanged."""
    value_type = type(value)
    return any(hasattr(value_type, protocol) for protocol in ARRAY_PROTOCOLS)


def is_sparse(value: Any) -> bool:
    """Return whether a value is a sparse tensor like PyTorch's, or a sparse matrix like SciPy's."""
    if hasattr(type(value), "to_sparse_coo") and hasattr(value, "layout"):
        return "sparse" in str(value.layout)
    return hasattr(type(value), "tocoo")


def is_pandas_table(value: Any) -> bool:
    """Return whether a value is a pandas Series or DataFrame."""
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, (pandas.Series, pandas.DataFrame))


def kind_of(value: Any) -> Kind:
    """Return the kind of a scalar, or of a value that `Simplifier.simplify` has returned.

    "texts" covers every scalar that is not a number, such as a date, since it is compared as text.
    """
    if is_scalar(value):
        return "numbers" if is_number_type(type(value)) else "texts"
    if isinstance(value, dict):
        return "dicts"
    if isinstance(value, (list, tuple, np.ndarray)):
        return "sequences"
    return "tables"  # a pandas table or a sparse matrix


def one_of_each_type(values: Any) -> Iterable[Any]:
    """Return one value of each type among `values`, so that a long list can be tested quickly."""
    by_type = dict(zip(map(type, values), values, strict=True))
    return by_type.values()


def are_scalars_of_one_kind(values: Sequence[Any]) -> bool:
    """Return whether the values are all numbers, or all scalars that are not numbers."""
    examples = one_of_each_type(values)
    if not all(map(is_scalar, examples)):
        return False
    return len({kind_of(example) for example in examples}) <= 1


def in_canonical_order(values: Iterable[Any]) -> list[Any]:
    """Return a set's members or a dict's keys in an order that is the same in every process.

    Numbers come first, by value, and then other values, by their text. Objects that have no text
    but their address come last, in the order in which they were.
    """
    return sorted(values, key=_canonical_rank)


def _canonical_rank(value: Any) -> tuple[int, Any]:
    """Return the sort key for `in_canonical_order`: a group, and a value to sort by within it."""
    if isinstance(value, (int, float, np.integer, np.floating)):
        return 0, value
    value_type: Any = type(value)
    has_repr = value_type.__repr__ is not object.__repr__
    if has_repr or is_scalar(value) or isinstance(value, (tuple, frozenset)):
        return 1, as_text(value)
    return 2, 0
