"""Python with no libraries: the slow baseline.

Rows are the standard library's arrays, so numbers are stored in the dtype asked for. Python's
arithmetic is always float64, so float32 is summed more widely than a BLAS sums it.
"""

import heapq
import math
import platform
from array import array as Row
from dataclasses import dataclass
from operator import mul
from typing import Any

import numpy as np

from frameworks._adapter import Adapter, Host, Settings, Unsupported, plain


@dataclass
class Table:
    """A matrix, as a list of the standard library's arrays."""

    rows: list[Any]
    width: int
    code: str
    """The arrays' type code, such as "f" for float32. NumPy uses the same letters."""


class PythonAdapter(Adapter):
    name = "python"
    display_name = "plain Python"
    joins = "if_named"  # it takes part only in a run that asks for it by name

    def setup(self, settings: Settings) -> None:
        if settings.precision == "tf32":
            raise Unsupported("Python has no tf32")

    def version(self) -> str:
        return platform.python_version()

    def details(self) -> dict[str, str]:
        return {"build": platform.python_implementation(), "threads": "1"}

    def to_device(self, array: Host) -> Table:
        if array.dtype.char not in "fdlq":  # float32, float64, and C's long and long long
            raise Unsupported(f"Python has no {array.dtype.name}")
        if array.ndim != 2:
            raise Unsupported("the Python adapter takes only matrices")
        code = array.dtype.char
        return Table([Row(code, row.tobytes()) for row in plain(array)], array.shape[1], code)

    def to_host(self, result: Table) -> Host:
        return np.array(result.rows, dtype=result.code).reshape(len(result.rows), result.width)

    def matmul(self, a: Table, b: Table) -> Table:
        columns = [[row[j] for row in b.rows] for j in range(b.width)]
        return self.dots(a.rows, columns, a.code)

    def gram(self, a: Table) -> Table:
        return self.dots(a.rows, a.rows, a.code)

    def cosine(self, x: Table) -> Table:
        unit = self.unit_rows(x)
        return self.dots(unit, unit, x.code)

    def cosine_index(self, corpus: Table) -> list[list[float]]:
        return self.unit_rows(corpus)

    def cosine_topk(self, queries: Table, index: list[list[float]], k: int) -> tuple[Table, Table]:
        rows, scores = Table([], k, "q"), Table([], k, queries.code)
        for query in self.unit_rows(queries):
            similarity = [sum(map(mul, query, row)) for row in index]
            best = heapq.nlargest(k, range(len(index)), key=similarity.__getitem__)
            rows.rows.append(Row("q", best))
            scores.rows.append(Row(scores.code, [similarity[i] for i in best]))
        return rows, scores

    def dots(self, left: list[Any], right: list[Any], code: str) -> Table:
        """Return the dot product of each vector of `left` with each vector of `right`."""
        rows = [Row(code, [sum(map(mul, a, b)) for b in right]) for a in map(list, left)]
        return Table(rows, len(right), code)

    def unit_rows(self, x: Table) -> list[list[float]]:
        """Return each row divided by its norm, at any scale. A zero row stays zero."""
        unit = []
        for row in x.rows:
            largest = max(map(abs, row)) or 1.0
            scaled = [value / largest for value in row]
            norm = math.hypot(*scaled) or 1.0
            unit.append([value / norm for value in scaled])
        return unit
