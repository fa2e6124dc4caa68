"""Reducing a value of any library or class to one of a few plain types.

The plain types are: a scalar, a NumPy array, a `SparseMatrix`, a pandas Series or DataFrame, a
dict, a tuple and a list. Only the outermost layer is reduced, so a container's members stay as they
are. `values.py` then walks the container, and simplifies each member in turn. The aim is to
compare the results of a user's functions, whatever their types.
"""

import array
import dataclasses
import inspect
import sys
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence, Set, ValuesView
from contextlib import suppress
from typing import Any

import numpy as np

from harness.wire.arrays import OPAQUE, Array, is_number
from harness.wire.errors import Failure
from harness.wire.nests import gradient_of, on_host, package_of
from harness.worker.texts import as_text, is_number_type, is_scalar, scalar_array
from harness.worker.value_kinds import in_canonical_order, is_array_like, is_pandas_table, is_sparse

SEQUENCE_TYPES = (deque, range, array.array, ValuesView, Sequence)
PICKLE_PROTOCOL = 4

ToHost = Callable[[Any], Array | None]
"""A function that returns the framework's array as a NumPy array, and None for any other value."""


@dataclasses.dataclass
class SparseMatrix:
    """A sparse matrix or tensor in coordinate (COO) format, with no element listed twice."""

    shape: tuple[int, ...]
    coordinates: Sequence[Array]
    """An array of indices for each dimension."""
    values: Array


class Simplifier:
    """Simplifies the members of one value, and remembers its objects so that a cycle ends."""

    def __init__(self, to_host: ToHost, with_gradients: bool) -> None:
        self.to_host = to_host
        self.with_gradients = with_gradients
        """Whether the gradient that a tensor has accumulated counts as part of it."""
        self.seen_objects: dict[int, tuple[int, Any]] = {}
        """By id, the serial number of each object that was reduced to its state, and the object.
        Holding the object keeps its id from being reused."""

    def simplify(self, value: Any) -> Any:
        """Return a value as one of the plain types."""
        if self.with_gradients:
            gradient = gradient_of(value)
            if gradient is not None:
                return {"values": value.detach(), "gradient": gradient}
        try:
            host_array = self.to_host(value)
        except TypeError:  # NumPy has no dtype for this array, as for JAX's random keys
            return self._simplify_object(value)
        if host_array is not None:
            return host_array
        if is_sparse(value):
            return _to_sparse_matrix(value)
        if type(value) in (dict, list, tuple) or is_scalar(value) or is_pandas_table(value):
            return value
        if package_of(value) == "pandas" and is_array_like(value):  # such as an Index
            return pandas_values(sys.modules["pandas"].Series(value))
        if isinstance(value, np.ndarray):
            return _simplify_ndarray(value)
        # Arrow, Polars and xarray have labels too, which a plain array would lose.
        with suppress(Exception):
            table = value.to_pandas()
            if is_pandas_table(table):
                return table
        if is_array_like(value):
            with suppress(TypeError):
                return self.simplify(on_host(value))
        return self._simplify_object(value)

    def _simplify_object(self, value: Any) -> Any:
        """Return a value that is no array as a dict, a tuple, a list or a text."""
        if isinstance(value, Mapping):
            return dict(value)
        if isinstance(value, Set):
            return in_canonical_order(value)
        if isinstance(value, tuple):
            return tuple(value)
        if isinstance(value, SEQUENCE_TYPES):
            return list(value)
        # A dataclass that compares by identity may be a node of a graph, and lead back to itself.
        # It is treated below like any other object.
        if dataclasses.is_dataclass(value) and type(value).__eq__ is not object.__eq__:
            names = [field.name for field in dataclasses.fields(value) if field.compare]
            return {name: getattr(value, name, None) for name in names}
        # A returned iterator has not done its work yet, so it is refused. But once some object has
        # been reduced to its state, an iterator may be just a piece of that state, and is allowed.
        if isinstance(value, Iterator) and not self.seen_objects:
            raise Failure(
                "invalid",
                f"it returns a {type(value).__name__}, which does its work only when it is read: "
                "return list(...) of it",
            )
        if inspect.ismodule(value):
            return as_text(value.__name__)
        if id(value) in self.seen_objects:
            serial_number, _ = self.seen_objects[id(value)]
            return f"⟨object {serial_number} again⟩"
        self.seen_objects[id(value)] = (len(self.seen_objects), value)
        return _pickled_state(value)


def _simplify_ndarray(values: Array) -> Array | dict[str, Array]:
    """Return a masked array with NaN or None where it is masked, and a structured one by field."""
    if isinstance(values, np.ma.MaskedArray):  # what lies under a mask is no part of the answer
        filler = np.nan if is_number(values.dtype) else np.array(None)
        return np.where(np.ma.getmaskarray(values), filler, values.data)
    if values.dtype.names:
        return {name: values[name] for name in values.dtype.names}
    return np.asarray(values)


def pandas_values(series: Any) -> Array:
    """Return a pandas column or index as a NumPy array.

    A missing value becomes NaN if the rest are numbers that NumPy can hold, and otherwise None.
    """
    if isinstance(series.dtype, np.dtype) and series.dtype != object:
        return np.asarray(series)
    is_missing = np.asarray(series.isna())
    values = np.array(series.astype(object), object)
    present_types = set(map(type, values[~is_missing]))
    if all(map(is_number_type, present_types)):
        values[is_missing] = np.nan
        numbers = scalar_array(values.tolist())
        if is_number(numbers.dtype):
            return numbers
    values[is_missing] = None
    return values


def _to_sparse_matrix(matrix: Any) -> SparseMatrix:
    if hasattr(matrix, "tocoo"):  # SciPy's interface
        coo = matrix.tocoo(copy=True)
        coo.sum_duplicates()
        coordinates = getattr(coo, "coords", None) or (coo.row, coo.col)
        host_coordinates = [on_host(indices) for indices in coordinates]
        return SparseMatrix(coo.shape, host_coordinates, on_host(coo.data))
    coo = matrix.detach().to_sparse_coo().coalesce()  # PyTorch's interface
    return SparseMatrix(tuple(coo.shape), list(on_host(coo.indices())), on_host(coo.values()))


def _pickled_state(value: Any) -> dict[str, Any] | str:
    """Return what an object would pickle, with its attributes under their own names.

    An object that cannot be pickled is reduced to its attributes. If it has none, the result is a
    text that marks it as impossible to compare.
    """
    try:
        # __reduce_ex__ returns a constructor and its arguments, and optionally a state, an iterator
        # of list items and an iterator of dict items. The padding stands for those left out.
        reduced = value.__reduce_ex__(PICKLE_PROTOCOL)
        if isinstance(reduced, str):  # a singleton pickles as its name
            return f"{type(value).__name__} {reduced}"
        reduced = (*reduced, None, None, None)
        arguments, state, item_iterators = reduced[1], reduced[2], reduced[3:5]
    except Exception:
        if not getattr(value, "__dict__", None):
            return f"{OPAQUE}{type(value).__name__}⟩"
        arguments, state, item_iterators = (), vars(value), ()
    contents = {
        "__class__": type(value).__name__,
        "__args__": arguments,
        "__items__": [list(items) for items in item_iterators if isinstance(items, Iterator)],
    }
    if isinstance(state, dict):
        return contents | state
    return contents | {"__state__": state}
