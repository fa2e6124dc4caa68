"""A user's matrix, checked and ready to run."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from harness.wire.errors import InputError


@dataclass(frozen=True)
class Contents:
    """What a reader found, before it is named and perhaps transposed."""

    values: Any
    row_labels: Sequence[str] | None = None
    column_labels: Sequence[str] | None = None
    kind: str = ""
    notes: Sequence[str] = ()
    shape: tuple[int, ...] | None = None
    integers: Any = None
    roles: str = ""


@dataclass(frozen=True, eq=False)
class Matrix:
    """`values` is finite: a 2-D native C-order float ndarray, or a scipy.sparse.csr_array."""

    values: Any
    row_labels: Sequence[str] | None
    name: str
    sha256: str
    summary: str
    column_labels: Sequence[str] | None = None
    shape: tuple[int, ...] | None = None
    """Of an array of no dimensions or of more than two, which a workload file may take."""
    integers: Any = None
    """The same values as they were stored, if they were integers."""

    def corner(self) -> list[str]:
        """Its first few values with their labels, for the terminal alone."""
        some = self.values[:3, :4]
        rows = [
            [f"{x:.4g}" for x in row]
            for row in (some if isinstance(some, np.ndarray) else some.toarray())
        ]
        if self.column_labels:
            rows.insert(0, [quoted(label, 14) for label in self.column_labels[:4]])
        labels = [quoted(label, 14) for label in (self.row_labels or [])[:3]]
        lines = [[a, *row] for a, row in zip(([""] * 4 + labels)[-len(rows) :], rows, strict=True)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return ["  " + "  ".join(map(str.rjust, line, widths)) for line in lines]

    def require_fits(self, dtype_name: str, largest: float) -> None:
        """Refuse a value past `largest`, which the dtype would turn into infinity."""
        stored = stored_values(self.values)
        if not stored.size:
            return
        index = max(stored.argmax(), stored.argmin(), key=lambda i: abs(stored[i]))
        if abs(value := float(stored[index])) <= largest:
            return
        row, column = position(self.values, int(index))
        raise InputError(
            f"{self.name}: {value:g} at row {_called(row, self.row_labels)}, column "
            f"{_called(column, self.column_labels)} is too large for {dtype_name}, which ends at "
            f"{largest:g}; choose a wider type with --dtypes"
        )


def stored_values(values: Any) -> Any:
    return values.reshape(-1) if isinstance(values, np.ndarray) else values.data


def position(values: Any, index: int) -> tuple[int, int]:
    """The row and column of one of the `stored_values`."""
    if isinstance(values, np.ndarray):
        return divmod(index, int(values.shape[1]))
    return int(np.searchsorted(values.indptr, index, "right")) - 1, int(values.indices[index])


def quoted(text: object, most: int = 40) -> str:
    """Text from a file, made short and harmless enough for a one-line message."""
    whole = str(text)
    return repr(whole if len(whole) <= most else whole[:most] + "…")


def _called(index: int, labels: Sequence[str] | None) -> str:
    return f"{index + 1}" if labels is None else f"{index + 1} ({quoted(labels[index])})"
