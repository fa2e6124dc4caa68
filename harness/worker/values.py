"""Unfolding any Python value into named arrays of numbers or of text, so that it can be compared.

A lone array gets the empty name. A small tuple, list or dict gives each member an array of its own,
named by its path: `2`, or `grads.w`. A table has an array for each column, with the row labels
beside it. An object of any other class is unfolded as what it would pickle (see `simplifying.py`).
A *record* is a container whose members each mean something different, and so are kept apart.

Every array becomes a file, so a large container cannot name each member. It is unfolded as a
*column* instead: its members are stored together, in as few arrays as their kinds allow. A list of
1,000 dicts with the keys "id" and "score" makes two arrays of 1,000 values, named `id` and `score`.
Where members differ in length or in kind, a further array records that, so that it is compared too.

How a value is stored, such as a sparse matrix's format or the class of a container, is left out on
purpose. The parent, which is the harness's main process, reads the arrays back in
`agreement/result_parts.py`.
"""

import dataclasses
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

from harness.wire.arrays import (
    CHANGED,
    FLAT_INDICES,
    IS_SIMPLE,
    KINDS,
    LABELS,
    ROW_NUMBERS,
    SHAPE,
    Array,
    is_number,
    member_name,
)
from harness.worker.simplifying import Simplifier, SparseMatrix, ToHost, pandas_values
from harness.worker.texts import as_text, is_scalar, scalar_array, text_array
from harness.worker.value_kinds import (
    MAX_NAMED_MEMBERS,
    MAX_RECORD_LENGTH,
    are_scalars_of_one_kind,
    in_canonical_order,
    is_array_like,
    is_pandas_table,
    is_sparse,
    kind_of,
    one_of_each_type,
)

# The most members that a value's columns may have in all. This stops the unfolding of objects
# that refer to each other, which are visited once for every path that leads to them.
MAX_COLUMN_MEMBERS = 10**8

Shape = tuple[int, ...]


class TooManyMembers(Exception):
    """A value leads back to itself in too many ways to be unfolded."""


def unfold(
    value: Any,
    to_host: ToHost = lambda _: None,
    with_gradients: bool = False,
) -> dict[str, Array]:
    """Return a value's arrays by name.

    There are none for None, or for a value that is too deep or too large to unfold. `to_host`
    returns a framework's array as a NumPy one, and None for any other value. With `with_gradients`,
    the gradient that a tensor has accumulated counts as part of it.
    """
    if value is None:
        return {}
    unfolder = Unfolder(Simplifier(to_host, with_gradients))
    try:
        unfolder.add(value)
    except (RecursionError, TooManyMembers):
        return {}
    return unfolder.arrays


def result_metadata(result: Any, changed: Sequence[int | str]) -> dict[str, Array]:
    """Return facts about a result that its unfolded arrays lose, as further named arrays.

    A function that returns nothing is judged by the arguments that it changed. `changed` then has
    their positions or keywords, and is otherwise empty.
    """
    metadata = {IS_SIMPLE: np.array(_is_simple(result))}
    if changed:
        names = [f"argument {key + 1}" if isinstance(key, int) else key for key in changed]
        metadata[CHANGED] = text_array(names)
    return metadata


def _is_simple(result: Any) -> bool:
    """Return whether a result is one dense array, or one small tuple, list or dict of those."""
    if _converts_to_dense_array(result):
        return True
    if isinstance(result, dict) and all(isinstance(k, str) and k.isdecimal() for k in result):
        return False  # its arrays get the names of a tuple's, so code written for it would be wrong
    members = list(result.values()) if isinstance(result, dict) else result
    if not isinstance(members, (list, tuple)) or len(members) > MAX_RECORD_LENGTH:
        return False
    return all(map(_converts_to_dense_array, members))


def _converts_to_dense_array(value: Any) -> bool:
    if isinstance(value, list) and are_scalars_of_one_kind(value):
        return True
    return is_scalar(value) or (is_array_like(value) and not is_sparse(value))


class Unfolder:
    """Walks one value, and collects its named arrays in `arrays`.

    In every method, `name` is the path of the value that is being added.
    """

    def __init__(self, simplifier: Simplifier) -> None:
        self.simplifier = simplifier
        self.arrays: dict[str, Array] = {}
        self.column_members = 0
        """How many members have been added to columns so far."""

    def add(self, value: Any, name: str = "") -> None:
        """Add the arrays of any value."""
        value = self.simplifier.simplify(value)
        if isinstance(value, SparseMatrix):
            self._add_sparse(value, name)
        elif isinstance(value, np.ndarray):
            self._add_array(value, name)
        elif is_pandas_table(value):
            self._add_table(value, name)
        elif isinstance(value, dict):
            self._add_dict(value, name)
        elif isinstance(value, (list, tuple)):
            self._add_sequence(value, name)
        else:
            self._put(name, scalar_array([value]).reshape(()))

    def _put(self, name: str, values: Array, metadata: Mapping[str, Array] | None = None) -> None:
        """Record a finished array, and the `metadata` arrays that describe it.

        Each key of `metadata` is a suffix, such as LABELS, that is added to `name`.
        """
        while name in self.arrays:  # as when a table has two columns of one name
            name += "'"
        self.arrays[name] = values
        for suffix, array in (metadata or {}).items():
            self.arrays[name + suffix] = array

    def _add_sparse(self, matrix: SparseMatrix, name: str) -> None:
        """Add the non-zero values in C order, with their flat indices and the dense shape."""
        is_nonzero = matrix.values != 0
        flat_indices = np.ravel_multi_index(
            [indices[is_nonzero] for indices in matrix.coordinates], matrix.shape
        )
        order = np.argsort(flat_indices)
        metadata = {FLAT_INDICES: flat_indices[order], SHAPE: np.array(matrix.shape)}
        self._put(name, matrix.values[is_nonzero][order], metadata)

    def _add_array(self, values: Array, name: str) -> None:
        if values.dtype == object:
            self._add_column(values.reshape(-1).tolist(), name, values.shape)
        elif is_number(values.dtype):
            self._put(name, values)
        else:
            self._put(name, text_array(values).reshape(values.shape))

    def _add_table(self, table: Any, name: str) -> None:
        """Add a pandas Series, or each column of a DataFrame, with the labels of the rows."""
        index = table.index
        # An unnamed index of integers only says where the rows once were, so their order counts.
        # Any other index has labels, by which the parent lines the rows up.
        has_row_numbers = index.dtype.kind in "iu" and index.name is None
        labels = {ROW_NUMBERS if has_row_numbers else LABELS: _row_labels(index)}
        if table.ndim == 1:
            self._add_series(pandas_values(table), name, labels)
            return
        column_names = text_array(table.columns.tolist())
        if len(column_names) == 0:
            self._put(name, np.zeros(table.shape), labels)
            return
        if len(column_names) > MAX_NAMED_MEMBERS:
            # A very wide table of numbers becomes one matrix, with its columns sorted by name.
            values = table.to_numpy()
            if is_number(values.dtype):
                order = np.argsort(column_names, kind="stable")
                self._put(member_name(name, "columns"), column_names[order])
                self._put(name, values[:, order], labels)
                return
        for column_name, (_, series) in zip(column_names, table.items(), strict=True):
            self._add_series(pandas_values(series), member_name(name, column_name), labels)

    def _add_series(self, values: Array, name: str, labels: dict[str, Array]) -> None:
        """Add one column of a table. `labels` has one entry, under LABELS or ROW_NUMBERS."""
        if is_number(values.dtype):
            self._put(name, values, labels)
        elif values.dtype != object or all(map(is_scalar, one_of_each_type(values))):
            self._put(name, text_array(values), labels)
        else:
            # The rows hold lists or the like, so the arrays will not have one value for each label.
            # The parent could not line those up by label, so the rows are sorted by label here.
            suffix, row_labels = next(iter(labels.items()))
            order = np.argsort(row_labels, kind="stable") if suffix == LABELS else slice(None)
            self._put(member_name(name, "labels"), row_labels[order])
            self._add_column(values[order].tolist(), name)

    def _add_dict(self, members: dict[Any, Any], name: str) -> None:
        """Add a dict as one labelled array, or member by member, or as its keys and its values."""
        values = list(members.values())
        is_record = 0 < len(values) <= MAX_RECORD_LENGTH
        if are_scalars_of_one_kind(values) and not is_record:
            # Like a pandas Series, it makes one array, with the keys as its labels.
            self._put(name, scalar_array(values), {LABELS: scalar_array(list(members))})
        elif _can_name_every_member(members):
            for key, value in members.items():
                self.add(value, member_name(name, as_text(key)))
        else:
            keys = in_canonical_order(members)
            self._put(member_name(name, "keys"), scalar_array(keys))
            self._add_column([members[key] for key in keys], member_name(name, "values"))

    def _add_sequence(self, members: Sequence[Any], name: str) -> None:
        """Add a list or tuple as one array, or member by member, or as a column."""
        is_record = isinstance(members, tuple) and 0 < len(members) <= MAX_RECORD_LENGTH
        if are_scalars_of_one_kind(members) and not is_record:
            self._put(name, scalar_array(members))
        elif _can_name_every_member(members):
            for position, value in enumerate(members):
                self.add(value, member_name(name, position))
        else:
            self._add_column(members, name)

    def _add_column(self, members: Sequence[Any], name: str, shape: Shape | None = None) -> None:
        """Add the members of a large container, in as few arrays as their kinds allow.

        `members` is flat, and `shape` is how they were arranged. None means in one dimension.
        """
        if shape is None:
            shape = (len(members),)
        self.column_members += len(members)
        if self.column_members > MAX_COLUMN_MEMBERS:
            raise TooManyMembers
        if are_scalars_of_one_kind(members):
            self._put(name, scalar_array(members).reshape(shape))
            return

        members = [self.simplifier.simplify(member) for member in members]
        kinds = [kind_of(member) for member in members]
        distinct_kinds = sorted(set(kinds))
        if len(distinct_kinds) > 1:
            # Record which kind each member is, and make a column for each kind.
            self._put(member_name(name, KINDS), np.array(kinds, object).reshape(shape))
            for wanted in distinct_kinds:
                pairs = zip(members, kinds, strict=True)
                selected = [member for member, kind in pairs if kind == wanted]
                self._add_column(selected, member_name(name, wanted))
        elif distinct_kinds == ["sequences"]:
            self._add_column_of_sequences(members, name, shape)
        elif distinct_kinds == ["dicts"]:
            self._add_column_of_dicts(members, name, shape)
        elif distinct_kinds == ["tables"]:
            for position, table in enumerate(members):
                self.add(table, member_name(name, position))
        else:  # simplifying has made scalars of them
            self._put(name, scalar_array(members).reshape(shape))

    def _add_column_of_sequences(self, sequences: list[Any], name: str, shape: Shape) -> None:
        """Add a column whose members are lists, tuples or arrays."""
        if all(map(_is_numeric_array, sequences)):
            self._add_column_of_arrays(sequences, name, shape)
            return
        lengths = [len(sequence) for sequence in sequences]
        items = list(chain.from_iterable(sequences))
        if len(set(lengths)) > 1:
            self._put(member_name(name, "lengths"), np.array(lengths).reshape(shape))
            self._add_column(items, name)
            return
        length = lengths[0]
        if length > MAX_RECORD_LENGTH or are_scalars_of_one_kind(items):
            # The sequences are the rows of a matrix.
            self._add_column(items, name, (*shape, length))
        else:
            # The sequences are records, so each position makes a column.
            for position in range(length):
                self._add_column(items[position::length], member_name(name, position), shape)

    def _add_column_of_arrays(self, arrays: list[Array], name: str, shape: Shape) -> None:
        """Stack numeric arrays of one shape. Join others end to end, and record their sizes."""
        if len({array.shape for array in arrays}) == 1:
            self._put(name, np.stack(arrays).reshape(*shape, *arrays[0].shape))
            return
        if all(array.ndim > 1 for array in arrays):
            self._put(member_name(name, "shapes"), text_array([array.shape for array in arrays]))
        else:
            self._put(member_name(name, "lengths"), np.array([array.size for array in arrays]))
        # An empty array is left out, since its dtype would affect that of the whole.
        flattened = [array.reshape(-1) for array in arrays if array.size]
        self._put(name, np.concatenate(flattened) if flattened else np.zeros(0))

    def _add_column_of_dicts(self, dicts: list[dict[Any, Any]], name: str, shape: Shape) -> None:
        """Add dicts field by field if they share their keys, and otherwise joined end to end."""
        fields = dicts[0].keys()
        can_name_fields = 0 < len(fields) <= MAX_NAMED_MEMBERS
        if can_name_fields and all(member.keys() == fields for member in dicts):
            # The dicts are records, so each field makes a column.
            for field in fields:
                column = [member[field] for member in dicts]
                self._add_column(column, member_name(name, as_text(field)), shape)
            return
        keys, values = [], []
        for member in dicts:
            for key in in_canonical_order(member):
                keys.append(key)
                values.append(member[key])
        self._put(member_name(name, "lengths"), np.array([len(member) for member in dicts]))
        self._put(member_name(name, "keys"), scalar_array(keys))
        self._add_column(values, member_name(name, "values"))


def _is_numeric_array(value: Any) -> bool:
    return isinstance(value, np.ndarray) and is_number(value.dtype)


def _row_labels(index: Any) -> Array:
    """Return the labels of a pandas index, as numbers if they are numbers and otherwise as text."""
    labels = text_array(index.tolist()) if index.nlevels > 1 else pandas_values(index)
    return labels if is_number(labels.dtype) else text_array(labels)


def _can_name_every_member(container: Any) -> bool:
    """Return whether a container has few enough members, at any depth, to give each an array."""
    pending = [container]
    count = 0
    while pending:
        value = pending.pop()
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            value = [getattr(value, field.name, None) for field in dataclasses.fields(value)]
        if isinstance(value, (dict, list, tuple)):
            members = list(value.values() if isinstance(value, dict) else value)
            # Scalars of one kind are not counted, since many of those share one array.
            if not are_scalars_of_one_kind(members):
                pending += members
                count += len(members)
        if count > MAX_NAMED_MEMBERS:
            return False
    return True
