"""What the harness needs to know of a computation in order to plan, check and time it.

A workload turns what the user typed into cases, gives each contender its tasks, makes the inputs,
and says how the outputs are judged. Each kind of workload has a type:

    Workload
    ├── BuiltInWorkload         an adapter's method, held to a proven error bound
    │   ├── CosineWorkload      one whose answer ignores the lengths of the rows
    │   └── SearchWorkload      one that builds an index, and may be approximate
    └── CrossCheckedWorkload    the user's functions, checked against each other
        ├── FileWorkload        those of a workload file
        └── CallableWorkload    those passed to `harness.compare`
            └── ModelWorkload   models, each run in several variants and held to the first

A "case" is a workload at one shape, with its parameters, and its "operands" are its input arrays.
An "adapter" is one framework's plugin. A "contender" is an adapter in one Python environment, under
a label, and may have several "implementations" of a workload. A "cell" is one case run by one of
those, with one device, dtype, mode (eager or compiled, say) and thread count. A "task" tells the
framework's process, the "worker", what to call for a cell.
"""

from __future__ import annotations

import pkgutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from harness.agreement.outcome import Check
from harness.agreement.runs import Function
from harness.data.matrix import Matrix
from harness.model.dtypes import Dtype
from harness.model.key import EAGER
from harness.model.results import InputFile, Parameters
from harness.wire.arrays import Array, Stored
from harness.wire.arrays import Operand as Operand
from harness.wire.errors import InputError
from harness.wire.messages import Description, Request, TrainingBatch
from harness.wire.tasks import Task
from harness.workloads.values import VALUES, generate, rounded

Shape = tuple[int, ...]
Ask = Callable[[Request[Any]], Any]
"""Sends a request to a process that may run the user's code, and returns the reply."""


@dataclass(frozen=True)
class CheckedInput:
    """Operands to call with, and how to judge the output."""

    name: str
    """The kind of input. The timed one is always "bound", after the error bound that a built-in
    workload holds it to. Others include "exact", whose answer needs no rounding, and "second",
    which gives the user's functions other values."""
    operands: Sequence[Operand]
    check: Check
    title: str | None = None
    """The words that introduce a mismatch on this input. None takes the usual ones for `name`."""
    by_function: Mapping[str, Check] = field(default_factory=dict)
    """Checks that replace `check` for some of the user's functions, by the function's name."""
    calls: float = 1
    """The work of this input, as a multiple of a timed call's, by which its time limit grows."""


@dataclass(frozen=True)
class Case:
    """A workload at one shape, with its parameters."""

    workload: Workload
    shape: Shape
    params: Parameters = field(default_factory=dict)
    data: Sequence[Matrix] = ()
    """The matrices of --data. Without them the inputs are generated."""
    queries: Matrix | None = None
    """The matrix of --queries, for a search. None if the user gave none."""

    @property
    def options(self) -> str:
        """The parameters as they are typed, such as ":batch=3". Empty if there are none."""
        pairs = ",".join(f"{key}={value}" for key, value in sorted(self.params.items()))
        return f":{pairs}" if pairs else ""

    @property
    def text(self) -> str:
        """The case's name in results, such as "matmul:256:batch=3"."""
        return f"{self.workload.name}:{self.workload.shape_text(self.shape)}{self.options}"

    @property
    def argument(self) -> str:
        """What to type for this case. With --data, the shape is not typed."""
        shape = "" if self.data else f":{self.workload.shape_text(self.shape)}"
        return f"{self.workload.typed_name}{shape}{self.options}"

    @property
    def has_own_workers(self) -> bool:
        """Whether each cell gets a process of its own, whose start and memory are reported.

        The training figures include those, and so do a model's.
        """
        return self.workload.has_own_workers or self.workload.training_batch(self) is not None


@dataclass
class InputContext:
    """What a workload needs to make one case's inputs and checks, in one dtype."""

    case: Case
    dtype: Dtype
    stem: Callable[[], str]
    """Returns the path for a new file each time, without an extension."""
    seed: int
    functions: Sequence[Function] = ()
    """Each contender's implementations, run eagerly, for checking them against each other. They are
    in the order of the run's contenders."""
    ask: Ask | None = None
    """Sends a request to the process that can run the user's `accept` function, which judges
    results."""

    def __post_init__(self) -> None:
        # The number after the seed keeps random streams apart: 0 is for `matrix`, and 1 for checks.
        self.rng = np.random.default_rng([self.seed, 1])

    def store(self, array: Array) -> Stored:
        """Write an array to a new file, from which workers can read it."""
        return Stored.write(self.stem() + ".npy", array)

    def matrix(self, position: int, shape: Shape, dtype: Dtype | None = None) -> Array:
        """Return the operand at this position: the user's, or else one drawn from the seed.

        Every dtype gets the same numbers, rounded to it.
        """
        storage = (dtype or self.dtype).storage
        if self.case.data:
            return rounded(self.case.data[position].values, storage)
        rng = np.random.default_rng([self.seed, 0, position])
        return generate(shape, str(self.case.params.get("values", "normal")), storage, rng)


def parse_count(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) < 2**63:
        raise ValueError("must be a whole number from 1 up")
    return int(text)


def parse_values(text: str) -> str:
    """Parse a case's `values=`, which names the distribution that its inputs are drawn from."""
    if text not in VALUES:
        raise ValueError(f"must be one of {', '.join(VALUES)}")
    return text


def all_sides(shape: Shape) -> str:
    """Write a shape in full, as in "256x256"."""
    return "x".join(map(str, shape))


def shape_in_words(shape: Shape) -> str:
    """Write a shape for a reader, as in "256 × 256"."""
    return " × ".join(map(str, shape))


class Workload:
    """A computation: its shapes, its inputs, its cost, and how its output is judged."""

    name: str
    axes: tuple[str, ...] = ()
    """The names of a shape's numbers. One typed number stands for all of them."""
    defaults: tuple[str, ...]
    """The cases that the name alone stands for, each as SHAPE[:KEY=VALUE,...]."""
    parameters: dict[str, Callable[[str], int | float | str]]
    """A parser for each KEY that a case may give. It raises ValueError for a bad value."""
    extra_modes: tuple[str, ...] = ()
    """Modes that every contender runs beside those asked for."""
    has_own_workers = False
    """Whether every cell gets a process of its own."""
    too_big = "try a smaller shape"
    """The advice to give when a case does not fit in memory."""

    # From what was typed to a case.

    @property
    def typed_name(self) -> str:
        """What the user types for this workload: its name, or the path of its file."""
        return self.name

    def for_run(self, ask: Ask) -> Workload:
        """Return the workload to use in one run. `ask` reaches a process that loads its files."""
        return self

    def shape_from(self, numbers: Shape) -> Shape:
        """Return the shape that the typed numbers stand for."""
        if len(numbers) == 1:
            return numbers * len(self.axes)
        if len(numbers) != len(self.axes):
            raise InputError(f"a {self.name} shape is N or {'x'.join(self.axes)}")
        return numbers

    def shape_of(self, data: Sequence[Matrix]) -> Shape:
        """Return the shape of the case that runs on these --data matrices."""
        raise NotImplementedError

    def shape_text(self, shape: Shape) -> str:
        """Return a shape as it is written in a case's name."""
        return all_sides(shape)

    def describe(self, case: Case) -> str | None:
        """Name a case for a reader, in words that can follow "the". None leaves it as typed."""
        return None

    def complete(self, case: Case) -> Case:
        """Return the case with its default parameters. Raise InputError if they do not fit."""
        return case

    def rehearse(self, case: Case) -> None:
        """Raise InputError if the user's own code fails at this case, before anything is timed."""

    # What each contender runs.

    def runs_in(self, adapter: Description) -> bool:
        """Return whether this workload has an implementation that is written for the adapter.

        Most adapters join a run without being named only if this holds for one of its workloads.
        """
        return False

    def tasks(
        self, case: Case, mode: str, label: str, adapter: Description
    ) -> dict[str | None, Task]:
        """Return a contender's tasks by implementation. Raise Failure if it has none.

        `label` is the contender's. The key is None for a lone implementation that has no name.
        """
        raise NotImplementedError

    def approximate_tasks(self, case: Case, mode: str, adapter: Description) -> dict[str, Task]:
        """Return the approximate searches, by name, which also run when --min-recall is given."""
        return {}

    # What a case costs.

    def flops(self, case: Case, mode: str = EAGER) -> float | None:
        """Return the textbook's count of operations in a call, if it is known."""
        return None

    def elements(self, case: Case, mode: str = EAGER) -> tuple[float, float]:
        """Return two counts of elements, from which the memory needed is estimated.

        The first is of the inputs. The second is of the output and the temporaries together.
        """
        raise NotImplementedError

    def gpu_elements(self, case: Case, mode: str = EAGER) -> float:
        """Return the count of all the elements that a call holds on a GPU."""
        return sum(self.elements(case, mode))

    def training_batch(self, case: Case) -> TrainingBatch | None:
        """Return what one step trains on, if the workload asks for the training figures."""
        return None

    # Inputs and checks.

    def inputs(self, context: InputContext) -> Sequence[Operand]:
        """Make and store the operands that are timed."""
        raise NotImplementedError

    def checked_inputs(self, context: InputContext, operands: Sequence[Any]) -> list[CheckedInput]:
        """Return all that a cell is judged on, beginning with the timed `operands`."""
        raise NotImplementedError

    def rotation(self, context: InputContext) -> Stored | None:
        """Return rows from which successive timed calls take their first operand.

        A search uses this to vary its queries. None means that the operand stays the same.
        """
        return None

    def can_be_judged_alone(self) -> bool:
        """Return whether a cell can be judged without running another contender."""
        return False

    # What results record of the workload.

    def subject(self, case: Case, task: Task) -> str | None:
        """Return a hash of what a cell computes, or None if the cell's id says all of that.

        Cells of two runs are not compared if their hashes differ, even if their ids are equal.
        """
        return None

    def input_files(self) -> list[InputFile]:
        """Return the names and hashes of the user's code and arguments that define it."""
        return []

    def sources(self) -> dict[str, str]:
        """Return, by title, any source code of ours that its cells run besides the adapters'."""
        return {}


@cache
def built_in() -> dict[str, Workload]:
    """Return the WORKLOAD of each file in this folder that has one, by name."""
    workloads = {}
    for listed in pkgutil.iter_modules([str(Path(__file__).parent)]):
        module = import_module(f"{__package__}.{listed.name}")
        if hasattr(module, "WORKLOAD"):
            workloads[module.WORKLOAD.name] = module.WORKLOAD
    return workloads
