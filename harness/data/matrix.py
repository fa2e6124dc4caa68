"""A user's matrix, checked and ready to run."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from harness.wire.errors import InputError

_CORNER_ROWS = 3
_CORNER_COLUMNS = 4
_CORNER_LABEL_LENGTH = 14


@dataclass(frozen=True)
class Contents:
    """What a reader found, before it is named and perhaps transposed.

    The fields that it shares with `Matrix` mean the same.
    """

    values: Any
    row_labels: Sequence[str] | None = None
    column_labels: Sequence[str] | None = None
    entries: str = ""
    """What the summary calls the entries of a sparse matrix, such as "4 ratings"."""
    notes: Sequence[str] = ()
    """Remarks for the summary, such as "2 rows dropped"."""
    shape: tuple[int, ...] | None = None
    integers: Any = None
    roles: str = ""
    """What the summary says of a table's columns, such as "labels from name; ignored: id"."""


@dataclass(frozen=True, eq=False)
class Matrix:
    """A user's matrix, with what the results record about it."""

    values: Any
    """Finite floats: a 2-D ndarray in C order and native byte order, or a sparse csr_array."""
    row_labels: Sequence[str] | None
    """A label for each row, or None if the input has none."""
    name: str
    sha256: str
    summary: str
    """One line that says what was read. Results keep it, so it holds no values or row labels."""
    column_labels: Sequence[str] | None = None
    shape: tuple[int, ...] | None = None
    """The true shape of a scalar, or of an array of over two dimensions, and otherwise None.

    A workload file may take such an array. `values` then holds it reshaped to two dimensions.
    """
    integers: Any = None
    """The same values as they were stored, if they were integers, and otherwise None."""

    def corner(self) -> list[str]:
        """Return aligned lines that show the top left values and their labels on the terminal."""
        block = self.values[:_CORNER_ROWS, :_CORNER_COLUMNS]
        if not isinstance(block, np.ndarray):
            block = block.toarray()
        lines = []
        if self.column_labels:
            names = self.column_labels[:_CORNER_COLUMNS]
            lines.append(["", *(quoted(name, _CORNER_LABEL_LENGTH) for name in names)])
        for i, row in enumerate(block):
            label = quoted(self.row_labels[i], _CORNER_LABEL_LENGTH) if self.row_labels else ""
            lines.append([label, *(f"{value:.4g}" for value in row)])
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return ["  " + "  ".join(map(str.rjust, line, widths)) for line in lines]

    def require_fits(self, dtype_name: str, largest: float) -> None:
        """Refuse a value past `largest`, which the dtype would turn into infinity."""
        stored = stored_values(self.values)
        if not stored.size:
            return
        index = max(stored.argmax(), stored.argmin(), key=lambda i: abs(stored[i]))
        value = float(stored[index])
        if abs(value) <= largest:
            return
        row, column = position(self.values, int(index))
        raise InputError(
            f"{self.name}: {value:g} at row {_number_and_label(row, self.row_labels)}, column "
            f"{_number_and_label(column, self.column_labels)} is too large for {dtype_name}, "
            f"which ends at {largest:g}; choose a wider type with --dtypes"
        )


def stored_values(values: Any) -> Any:
    """Return a flat view of the values that a dense or CSR matrix stores."""
    return values.reshape(-1) if isinstance(values, np.ndarray) else values.data


def position(values: Any, index: int) -> tuple[int, int]:
    """Return the row and column of the value at `index` among the `stored_values`."""
    if isinstance(values, np.ndarray):
        return divmod(index, int(values.shape[1]))
    row = int(np.searchsorted(values.indptr, index, "right")) - 1
    return row, int(values.indices[index])


def quoted(text: object, max_length: int = 40) -> str:
    """Quote text from a file, made short and harmless enough for a one-line message."""
    whole = str(text)
    return repr(whole if len(whole) <= max_length else whole[:max_length] + "…")


def _number_and_label(index: int, labels: Sequence[str] | None) -> str:
    return f"{index + 1}" if labels is None else f"{index + 1} ({quoted(labels[index])})"
