"""Aligning one result with another, so that they can be compared element by element.

A *result* is what a user's function returned, as a dict of named arrays called *parts*. A lone
array's name is "", and a member of a container is named by its path, such as `grads.w`. A part's
*labels* name its rows, as a pandas index does. A part is sparse if it has `flat_indices`.

Only the values count, and not the containers that hold them. So aligning has two steps:

1. `regroup` gives the result the truth's names. A list of rows has a part for each row, and the
   array that they make has one part, so the rows are stacked, or the array is split.
2. `align_part` puts each part's values in the order of the truth's. Labelled rows are matched by
   label, and the values of a sparse matrix by their indices.

A result's *form* is all of it but its values: the names of its parts, their shapes and labels, and
whether they hold numbers or text. Where two forms cannot be reconciled, `FormMismatch` is raised.
Throughout, `got` is the result under test, and `truth` is what it is held to.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from harness.agreement.quoting import quote
from harness.agreement.result_parts import Part, Result, is_table
from harness.wire.arrays import KINDS, Array, member_name

MAX_LISTED_NAMES = 6  # in one message


class FormMismatch(Exception):
    """Two results differ in more than their values. The message tells the user how."""


def align_result(got: Result, truth: Result) -> Result:
    """Return every part of `got` aligned with the truth's, or raise `FormMismatch`."""
    got = regroup(got, truth)
    return {name: align_part(got[name], true_part) for name, true_part in truth.items()}


def regroup(got: Result, truth: Result) -> Result:
    """Return `got` with its parts stacked or split so that they have the truth's names.

    Raise `FormMismatch` if that cannot be done.
    """
    got_arguments = _changed_arguments(got)
    true_arguments = _changed_arguments(truth)
    if got_arguments and true_arguments and got_arguments != true_arguments:
        raise FormMismatch(f"it changed {got_arguments}, and not {true_arguments}")
    if got.keys() == truth.keys():
        return got

    renamed = dict(got)
    # Where the truth has one array and `got` has a container, stack the container's members.
    for name, true_part in truth.items():
        if name in got:
            continue
        members = _members(got, name)
        part = _lone_part(members, true_part.shape) or stack_members(members)
        if part:
            renamed[name] = part
            for key in members:
                renamed.pop(member_name(name, key), None)
    # Where `got` has one array and the truth has a container, split the array.
    for name, got_part in got.items():
        if name in truth or name not in renamed:
            continue
        split_parts = _split_part(got_part, _members(truth, name))
        if split_parts:
            for key, part in split_parts.items():
                renamed[member_name(name, key)] = part
            del renamed[name]
    if renamed.keys() != truth.keys():
        raise FormMismatch(_describe_name_mismatch(got, truth))
    return renamed


def _changed_arguments(result: Result) -> str:
    """Return the names of the arguments that a function changed in place of returning a result.

    The text is empty for an ordinary result, which the function returned.
    """
    first_part = next(iter(result.values()), None)
    return first_part.changed_arguments if first_part else ""


def _members(result: Result, container: str) -> Result:
    """Return the parts inside a container, named relative to it: `grads.w` in `grads` is `w`."""
    prefix = member_name(container, "")
    names = [name for name in result if name and name.startswith(prefix)]
    return {name.removeprefix(prefix): result[name] for name in names}


def _lone_part(members: Result, shape: tuple[int, ...]) -> Part | None:
    """Return a container's only member if it has this shape, and otherwise None."""
    if len(members) != 1:
        return None
    (part,) = members.values()
    return part if part.shape == shape else None


def stack_members(members: Result) -> Part | None:
    """Stack a table's columns, a list's rows or a dict's scalars into one array.

    Return None if they make no array, as when their shapes differ.
    """
    if not members:
        return None
    if "" in members:  # it is one array already
        return members[""]
    parts = list(members.values())
    mixes_text_and_numbers = len({part.is_text for part in parts}) > 1
    if mixes_text_and_numbers or any(part.flat_indices is not None for part in parts):
        return None
    if is_table(members):
        return replace(parts[0], source=np.stack([part.values for part in parts], axis=1))
    rows = _list_rows(members)
    if rows and len({row.shape for row in rows}) == 1:
        return Part(np.stack([row.values for row in rows]))
    if all(part.shape == () for part in parts):
        keys = np.array(list(members), object)
        return Part(np.stack([part.values for part in parts]), labels=keys)
    return None


def _list_rows(members: Result) -> list[Part] | None:
    """Return the members named 0, 1, 2 and so on, each stacked into one array.

    Return None if the members are not those of a list, or if one of them cannot be stacked.
    """
    row_count = len({name.partition(".")[0] for name in members})
    rows = []
    for position in range(row_count):
        name = str(position)
        row = members.get(name) or stack_members(_members(members, name))
        if row is None:
            return None
        rows.append(row)
    return rows


def _split_part(part: Part, true_members: Result) -> Result | None:
    """Undo `stack_members`: return a part's columns, scalars or rows under the truth's names.

    Return None if the part does not fit the array that `true_members` make.
    """
    stacked_truth = stack_members(true_members)
    if stacked_truth is None or part.flat_indices is not None:
        return None
    if _lone_part(true_members, part.shape):
        return dict.fromkeys(true_members, part)
    try:
        values = align_part(part, stacked_truth).values
    except FormMismatch:
        return None
    if stacked_truth.labels is not None:
        if values.ndim == 2:  # a table
            return {name: Part(values[:, column]) for column, name in enumerate(true_members)}
        # A dict of scalars. Indexing with `...` gives an array, where NumPy would give a scalar.
        return {name: Part(values[row, ...]) for row, name in enumerate(true_members)}
    rows = {}
    for name in true_members:  # nested lists, in which the name "2.0" stands for values[2, 0]
        index: Any = (*map(int, name.split(".")), ...)
        rows[name] = Part(values[index])
    return rows


def align_part(got: Part, truth: Part) -> Part:
    """Return `got` with its values in the order of the truth's, or raise `FormMismatch`.

    The part that is returned is sparse if the truth is sparse, and dense if it is dense.
    """
    if got.labels is not None and truth.labels is not None:
        got = _align_by_label(got, truth)
    if got.shape != truth.shape:
        message = f"the output has shape {got.shape}, expected {truth.shape}"
        if got.shape[::-1] == truth.shape:
            message += ": the result is transposed"
        raise FormMismatch(message)
    if got.is_text != truth.is_text and got.size and truth.size:
        raise FormMismatch(
            f"the output holds values such as {quote(got.values.flat[0])}, "
            f"expected ones such as {quote(truth.values.flat[0])}"
        )
    if truth.flat_indices is not None:
        return _align_with_sparse(got, truth)
    if got.flat_indices is not None:
        return Part(got.dense())
    return got


def _align_by_label(got: Part, truth: Part) -> Part:
    """Return `got` with its rows in the order of the truth's labels, or raise `FormMismatch`."""
    got_labels, true_labels = got.labels, truth.labels
    assert got_labels is not None and true_labels is not None
    if (got_labels.dtype == object) != (true_labels.dtype == object):  # only one side's are text
        got_labels = _labels_as_text(got_labels)
        true_labels = _labels_as_text(true_labels)
    are_floats = got_labels.dtype.kind == true_labels.dtype.kind == "f"
    if np.array_equal(got_labels, true_labels, equal_nan=are_floats):
        return got

    got_order = np.argsort(got_labels, kind="stable")
    true_order = np.argsort(true_labels, kind="stable")
    if not np.array_equal(got_labels[got_order], true_labels[true_order], equal_nan=are_floats):
        raise FormMismatch(_describe_label_mismatch(got_labels, true_labels))
    if got.has_row_numbers and truth.has_row_numbers:
        raise FormMismatch("the output has the same row numbers, in another order")
    # For each row of the truth, this is the row of `got` that has the same label.
    matching_rows = np.empty(len(got_labels), int)
    matching_rows[true_order] = got_order
    return Part(got.values[matching_rows], truth.labels, is_reordered=True)


def _labels_as_text(labels: Array) -> Array:
    """Return labels as text, with the number 2 spelt "⟨2⟩", as a small dict's keys are stored."""
    if labels.dtype == object:
        return labels
    numbers = [int(label) if float(label).is_integer() else label for label in labels.tolist()]
    return np.array([f"⟨{number}⟩" for number in numbers], object)


def _align_with_sparse(got: Part, truth: Part) -> Part:
    """Return `got`'s values at a sparse truth's indices, with its others as `extra_values`."""
    assert truth.flat_indices is not None
    if got.flat_indices is None:
        indices = np.flatnonzero(got.values)
        values = got.values.reshape(-1)[indices]
    else:
        indices = got.flat_indices
        values = got.values
    is_shared = np.isin(indices, truth.flat_indices, assume_unique=True)
    aligned = np.zeros(truth.size, got.dtype)
    aligned[np.searchsorted(truth.flat_indices, indices[is_shared])] = values[is_shared]
    extra_values = Part(
        values[~is_shared], flat_indices=indices[~is_shared], dense_shape=truth.shape
    )
    return Part(
        aligned, flat_indices=truth.flat_indices, dense_shape=truth.shape, extra_values=extra_values
    )


def _describe_name_mismatch(got: Result, truth: Result) -> str:
    """Return the message for two results whose parts have different names."""
    unshared_names = got.keys() ^ truth.keys()
    # A container of mixed values has one more part, named KINDS, that says what each member is.
    if any(name.endswith(KINDS) for name in unshared_names):
        return "only one output mixes kinds of value, such as None among numbers"
    are_both_containers = len(got) > 1 and len(truth) > 1
    if are_both_containers and max(len(got), len(truth)) > MAX_LISTED_NAMES:
        return _describe_label_mismatch(np.array(list(got), object), np.array(list(truth), object))
    return f"it returned {_describe_names(got)}, expected {_describe_names(truth)}"


def _describe_names(result: Result) -> str:
    if not result:
        return "nothing, and changed no argument"
    if list(result) == [""]:
        return "one value or array"
    names = [quote(name) for name in list(result)[:MAX_LISTED_NAMES]]
    if len(result) > MAX_LISTED_NAMES:
        names.append("…")
    return f"the arrays [{', '.join(names)}]"


def _describe_label_mismatch(got_labels: Array, true_labels: Array) -> str:
    """Return the message for two lists of labels that differ in more than their order."""
    missing = _labels_not_in(true_labels, got_labels)
    if missing:
        return f"the output lacks {_describe_labels(missing)}"
    unexpected = _labels_not_in(got_labels, true_labels)
    if unexpected:
        return f"the output also has {_describe_labels(unexpected)}"
    return (
        "the output repeats its labels otherwise: "
        f"it has {len(got_labels):,} rows for {len(true_labels):,}"
    )


def _labels_not_in(labels: Array, other_labels: Array) -> list[Any]:
    others = set(other_labels.tolist())
    return [label for label in labels if label not in others]


def _describe_labels(labels: list[Any]) -> str:
    text = f"the label {quote(labels[0])}"
    if len(labels) > 1:
        text += f" and {len(labels) - 1:,} more"
    return text
