"""What a workload must say about itself."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from harness.agreement.outcome import Check, Outputs
from harness.dtypes import Dtype
from harness.errors import InputError
from harness.results import Parameters
from harness.worker.arrays import Array, Stored
from harness.workloads.values import VALUES, generate, rounded

if TYPE_CHECKING:
    from harness.data.matrix import Matrix

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Sparse:
    """A sparse operand: its three arrays in files, and the same as a SciPy array."""

    parts: list[Stored]
    matrix: Any


Operand = Stored | Sparse


@dataclass(frozen=True)
class Question:
    """Operands to call with, and how to judge the output."""

    name: str
    operands: Sequence[Operand]
    check: Check


@dataclass(frozen=True)
class Case:
    workload: Workload
    shape: Shape
    params: Parameters = field(default_factory=dict)
    data: Sequence[Matrix] = ()

    @property
    def options(self) -> str:
        pairs = ",".join(f"{key}={value}" for key, value in sorted(self.params.items()))
        return f":{pairs}" if pairs else ""

    @property
    def text(self) -> str:
        return f"{self.workload.name}:{self.workload.shape_text(self.shape)}{self.options}"

    @property
    def argument(self) -> str:
        """What to type for this case. With --data, the shape is not typed."""
        shape = "" if self.data else f":{self.workload.shape_text(self.shape)}"
        return f"{self.workload.argument}{shape}{self.options}"


@dataclass
class Desk:
    """Where one case's questions are made, in one dtype."""

    case: Case
    dtype: Dtype
    stem: Callable[[], str]
    """Gives a new file name each time, without its ending."""
    seed: int
    first_contender: Callable[[list[list[Stored]]], tuple[str, list[Outputs]]] | None = None
    """The label and outputs of the first contender that can run on each of these operands."""

    def __post_init__(self) -> None:
        self.rng = np.random.default_rng([self.seed, 1])

    def store(self, array: Array) -> Stored:
        return Stored.write(self.stem() + ".npy", array)

    def matrix(self, place: int, shape: Shape, dtype: Dtype | None = None) -> Array:
        """An operand: the user's, or drawn from the seed. Each dtype rounds the same numbers."""
        storage = (dtype or self.dtype).storage
        if self.case.data:
            return rounded(self.case.data[place].values, storage)
        rng = np.random.default_rng([self.seed, 0, place])
        return generate(shape, str(self.case.params.get("values", "normal")), storage, rng)


def count(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) < 2**63:
        raise ValueError("must be a whole number from 1 up")
    return int(text)


def values(text: str) -> str:
    if text not in VALUES:
        raise ValueError(f"must be one of {', '.join(VALUES)}")
    return text


class Workload:
    name: str
    axes: tuple[str, ...]
    """The names of a shape's numbers. One number stands for all of them."""
    defaults: tuple[str, ...]
    """What the name alone stands for: SHAPE[:KEY=VALUE,...] each."""
    parameters: dict[str, Callable[[str], int | float | str]] = {"values": values}  # noqa: RUF012
    extra_modes: tuple[str, ...] = ()
    """Modes that every contender runs beside those asked for."""
    operand_count = 1
    serves_queries = False
    """Whether single calls are worth percentiles."""
    has_own_yardstick = True
    """Whether a cell can be judged without running another contender."""

    @property
    def argument(self) -> str:
        return self.name

    @property
    def methods(self) -> list[str]:
        """What an adapter must have."""
        return [self.name]

    def runs_in(self, adapter: str, methods: Sequence[str]) -> bool:
        return set(self.methods) <= set(methods)

    def shape_from(self, numbers: Shape) -> Shape:
        if len(numbers) not in (1, len(self.axes)):
            raise InputError(f"a {self.name} shape is N or {'x'.join(self.axes)}")
        return numbers * len(self.axes) if len(numbers) == 1 else numbers

    def shape_text(self, shape: Shape) -> str:
        return str(shape[0]) if len(set(shape)) == 1 else "x".join(map(str, shape))

    def shape_of(self, data: Sequence[Matrix]) -> Shape:
        if len(data) != self.operand_count:
            times = "once" if self.operand_count == 1 else "twice, once for each operand"
            raise InputError(f"{self.name} takes --data {times}")
        if self.operand_count == 1:
            return tuple(data[0].values.shape)
        (m, k), (rows, n) = (each.values.shape for each in data)
        if k != rows:
            raise InputError(
                f"{data[0].name} is {m}×{k} and {data[1].name} is {rows}×{n}: the first's columns "
                "must match the second's rows. Swap the --data options, or save one transposed"
            )
        return m, k, n

    def complete(self, case: Case) -> Case:
        """The case with its default parameters. Raises InputError if they do not fit the shape."""
        return case

    def program(self, case: Case, mode: str) -> dict[str, Any]:
        """The arguments of the worker's Program."""
        return {"method": self.name, "mode": mode}

    def flops(self, case: Case, mode: str = "eager") -> float | None:
        raise NotImplementedError

    def elements(self, case: Case, mode: str = "eager") -> tuple[float, float]:
        """The numbers held in the inputs, and in the output and temporaries."""
        raise NotImplementedError

    def too_big(self) -> str:
        """What to try when a case does not fit in memory."""
        return "try a smaller shape"

    def shrunk(self, case: Case, factor: float) -> Case:
        """A smaller case of the same kind, from which to project this one's time."""
        shape = tuple(max(math.ceil(n * factor), min(n, 16)) for n in case.shape)
        return replace(case, shape=shape, data=())

    def inputs(self, desk: Desk) -> Sequence[Operand]:
        raise NotImplementedError

    def check(self, desk: Desk, operands: Sequence[Any]) -> Check:
        """How to judge the output for `inputs`."""
        raise NotImplementedError

    def probes(self, desk: Desk, operands: Sequence[Any]) -> list[Question]:
        return []
