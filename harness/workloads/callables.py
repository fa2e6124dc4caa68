"""A workload of the caller's own functions and arguments, from harness.compare."""

import hashlib
import inspect
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from harness.model.dtypes import of_array
from harness.model.results import ARGUMENTS, InputFile, Settings
from harness.wire import messages
from harness.wire.arrays import Operand, Pickle, is_float, store_operand
from harness.wire.errors import Failure, InputError
from harness.wire.fingerprints import identity, short_hash
from harness.wire.tasks import CallableTask, Task
from harness.workloads.arguments import Arguments, taken_apart
from harness.workloads.base import Case, InputContext, Shape
from harness.workloads.cross_checked import CrossCheckedWorkload
from harness.workloads.reach import Reach
from harness.workloads.sending import Outbox, SentFunction

Functions = Mapping[str, Callable[..., Any]]
EVERY_CONTENDER = ""


def name_of(function: Callable[..., Any]) -> str:
    inner = getattr(function, "func", function)  # a partial's
    return str(getattr(inner, "__name__", type(inner).__name__)).strip("<>")


def by_name(functions: Sequence[Callable[..., Any]]) -> Functions:
    """Those that share a name are numbered."""
    names = list(map(name_of, functions))
    counts = Counter(names)
    return {
        f"{name} {place}" if counts[name] > 1 else name: function
        for place, (name, function) in enumerate(zip(names, functions, strict=True), start=1)
    }


def _identity(name: str, function: Callable[..., Any]) -> str:
    """Return the name that the caller gave it, or else what tells it from other functions."""
    is_anonymous = name.partition(" ")[0] == "lambda"
    return identity(function) if is_anonymous else name


def made_by(make: Callable[..., Any], shape: Any, seed: int) -> tuple[Shape, list[Any]]:
    """Return a shape's sides and two sets of arguments.

    `make` is like a workload file's `inputs`, or takes the shape alone, as it was given.
    """
    sides = tuple(shape) if isinstance(shape, (tuple, list)) else (shape,)
    if not (sides and all(isinstance(n, (int, np.integer)) and n > 0 for n in sides)):
        raise InputError(f"shapes takes sizes from 1 up, as in [256, (64, 128)], not {shape!r}")
    sides = tuple(map(int, sides))
    parameters = inspect.signature(make).parameters.values()
    seeded = sum(p.default is p.empty or p.name == "rng" for p in parameters) > 1
    drawn = (
        make(sides, np.random.default_rng([seed, n])) if seeded else make(shape) for n in (0, 1)
    )
    return sides, [tuple(each.values()) if isinstance(each, dict) else each for each in drawn]


class CallableWorkload(CrossCheckedWorkload):
    """Its cases are added first, and then its functions."""

    name = "functions"
    spelling = "accept={}"

    def __init__(
        self, outbox: Outbox, libraries: Collection[str], keeps_dtypes: bool, converts: bool
    ) -> None:
        """`libraries` are the modules whose tensors some adapter takes."""
        super().__init__()
        self.outbox, self.libraries = outbox, libraries
        self.keeps_dtypes, self.converts = keeps_dtypes, converts
        self.arguments: dict[Shape, list[tuple[Arguments, Pickle]]] = {}
        """For each shape, those that are timed, and perhaps a second set."""
        self.cases: dict[Shape, Case] = {}
        self.code_in_arguments: list[Any] = []
        self.functions: dict[str, dict[str, SentFunction]] = {}
        """By name, those of each label or adapter, or those of EVERY_CONTENDER."""
        self.identities: dict[tuple[str, str], str] = {}

    def add_case(
        self, shape: Shape | None, calls: Sequence[Any], keywords: Mapping[str, Any]
    ) -> None:
        """Without a shape, the case takes that of the first array."""
        sent = []
        for given in calls:
            arguments, call, code = taken_apart(given, keywords, self.libraries, self.converts)
            self.code_in_arguments += code
            sent.append((arguments, self.outbox.put("an argument", [call], Reach(code))))
        arrays = sent[0][0].arrays
        case = Case(self, tuple(map(int, shape or (arrays[0].shape if arrays else ()))) or (1,))
        self.arguments[case.shape] = sent
        self.input_sizes[case.text] = sum(array.size for array in arrays)
        self.cases[case.shape] = case

    def add_functions(self, entries: Mapping[str, Functions]) -> None:
        beside, self.code_in_arguments = self.code_in_arguments, []
        for key, functions in entries.items():
            self.functions[key] = {}
            for name, function in functions.items():
                self.functions[key][name] = SentFunction(self.outbox, name, function, beside)
                self.identities[key, name] = _identity(name, function)

    def timed(self, case: Case) -> tuple[Arguments, Pickle]:
        arguments, rest = self.arguments[case.shape][0]
        return arguments, self.outbox.located(rest)

    @property
    def first(self) -> Arguments:
        return next(iter(self.arguments.values()))[0][0]

    @property
    def dtype(self) -> str | None:
        """The narrowest among the arguments."""
        found = [of_array(array.dtype) for array in self.first.arrays if is_float(array.dtype)]
        return max(found, key=lambda dtype: dtype.eps).name if found else None

    @property
    def digest(self) -> str:
        """A hash of the functions, and of all the code and state that they can reach."""
        own = {key: {n: f.digest for n, f in each.items()} for key, each in self.functions.items()}
        return hashlib.sha256(repr(own).encode()).hexdigest()

    @property
    def arguments_digest(self) -> str:
        hashes = [each[0][0].values for each in self.arguments.values()]
        return hashlib.sha256(repr(hashes).encode()).hexdigest()

    def input_files(self) -> list[InputFile]:
        return [
            InputFile(name=f"{self.name}.py", sha256=self.digest),
            InputFile(name=ARGUMENTS, sha256=self.arguments_digest),
        ]

    def subject(self, case: Case, task: Task) -> str | None:
        if not isinstance(task, CallableTask):  # the contender has no function
            return None
        function = self.identities.get((task.entry, task.implementation or ""))
        return function and short_hash(function, self.timed(case)[0].forms)

    def call(self, settings: Settings) -> str:
        """How it was called, as far as that can be written down."""
        options = settings.model_dump(exclude_defaults=True)
        if settings.fail_slower is not None:
            options["fail_slower"] = f"{settings.fail_slower * 100:g}%"
        names = [name for functions in self.functions.values() for name in functions]
        words = [*names, "...", *(f"{key}={value!r}" for key, value in options.items())]
        return f"harness.compare({', '.join(words)})"

    def tasks(
        self, case: Case, mode: str, label: str, adapter: messages.Description
    ) -> dict[str | None, Task]:
        keys = (label, *adapter.lineage, EVERY_CONTENDER)
        if (key := next((key for key in keys if key in self.functions), None)) is None:
            raise Failure("unsupported", f"there is no function for {label}")
        arguments, _ = self.timed(case)
        tasks: dict[str | None, Task] = {}
        for name, function in self.functions[key].items():
            pickled = replace(
                function.pickled, modules=arguments.modules, tracked=arguments.tracked
            )
            tasks[name] = CallableTask(
                key, pickled, mode=mode, implementation=name, keeps_result=self.keeps_results
            )
        return tasks

    def sample(self, context: InputContext, second: bool) -> list[Operand] | None:
        for arguments, rest in self.arguments[context.case.shape][second:]:
            arrays = [store_operand(array, context.stem()) for array in arguments.arrays]
            return [*arrays, self.outbox.located(rest)]
        return None
