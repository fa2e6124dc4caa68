"""One way to read a table: the role of each of its columns."""

from collections.abc import Sequence
from dataclasses import dataclass

from harness.data.table import Table
from harness.model.shell import shell_word


@dataclass(frozen=True)
class Wide:
    """Each row of the table is a row of the matrix. Columns not listed here are ignored."""

    labels: Sequence[int]
    data: Sequence[int]

    def describe(self, table: Table) -> str:
        """Say for the summary which columns are labels, and which are ignored."""
        parts = []
        if self.labels:
            parts.append(f"labels from {table.list_names(self.labels)}")
        return "; ".join(parts + _ignored(table, [*self.labels, *self.data]))


@dataclass(frozen=True)
class Long:
    """Each row of the table is one entry of the matrix. Columns not listed here are ignored."""

    row_id: int
    column_id: int
    value: int | None
    """None if there are no values, and each pair counts as 1."""

    @property
    def columns(self) -> list[int]:
        ids = [self.row_id, self.column_id]
        return ids if self.value is None else [*ids, self.value]

    def describe(self, table: Table) -> str:
        """Say for the summary what each column is for."""
        roles = (
            f"rows from {table.list_names([self.row_id])}, "
            f"columns from {table.list_names([self.column_id])}, {self._describe_values(table)}"
        )
        return "; ".join([roles, *_ignored(table, self.columns)])

    def option(self, table: Table) -> str:
        """Return the option that chooses this reading, and a few words on it."""
        words = ",".join(map(table.option_word, self.columns))
        return f"--columns {shell_word(words)} ({self._describe_values(table)})"

    def _describe_values(self, table: Table) -> str:
        if self.value is None:
            return "1 for each pair"
        return f"values from {table.list_names([self.value])}"


def _ignored(table: Table, used: Sequence[int]) -> list[str]:
    """Return the summary's part on the columns that are not used, if there are any."""
    ignored = sorted(set(range(len(table.columns))) - set(used))
    return [f"ignored: {table.list_names(ignored)}"] if ignored else []
