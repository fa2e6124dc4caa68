"""A workload of the caller's own functions and arguments, from harness.compare."""

import hashlib
import inspect
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from harness.model.dtypes import dtype_for_array
from harness.model.results import ARGUMENTS, InputFile, Settings
from harness.wire import messages
from harness.wire.arrays import Operand, Pickle, is_float, store_operand
from harness.wire.errors import Failure, InputError
from harness.wire.fingerprints import short_hash, stable_name
from harness.wire.tasks import CallableTask, Task
from harness.workloads.arguments import Arguments, separate_arrays
from harness.workloads.base import Case, InputContext, Shape, shape_in_words
from harness.workloads.cross_checked import CrossCheckedWorkload
from harness.workloads.reach import Reach
from harness.workloads.sending import Outbox, SentFunction

Functions = Mapping[str, Callable[..., Any]]
EVERY_CONTENDER = ""
"""The key of the functions that every contender runs, unless it has its own."""


def name_of(function: Callable[..., Any]) -> str:
    """Return a function's name for display, such as "lambda" for "<lambda>"."""
    inner = getattr(function, "func", function)  # the function inside a functools.partial
    return str(getattr(inner, "__name__", type(inner).__name__)).strip("<>")


def name_functions(functions: Sequence[Callable[..., Any]]) -> Functions:
    """Return the functions by name. Those that share a name get their position added, from 1."""
    names = list(map(name_of, functions))
    counts = Counter(names)
    named = {}
    for position, (name, function) in enumerate(zip(names, functions, strict=True), start=1):
        unique_name = f"{name} {position}" if counts[name] > 1 else name
        named[unique_name] = function
    return named


def _identity(name: str, function: Callable[..., Any]) -> str:
    """Return what identifies a function across runs: its name, or a hash of a lambda's code."""
    is_anonymous = name.partition(" ")[0] == "lambda"
    return stable_name(function) if is_anonymous else name


def sides_of(shape: Any) -> Shape:
    """Return one of the user's `shapes` as a tuple, or raise InputError if it is no shape."""
    sides = tuple(shape) if isinstance(shape, (tuple, list)) else (shape,)
    if not (sides and all(isinstance(n, (int, np.integer)) and n > 0 for n in sides)):
        raise InputError(f"shapes takes sizes from 1 up, as in [256, (64, 128)], not {shape!r}")
    return tuple(map(int, sides))


def draw(make: Callable[..., Any], shape: Any, seed: int, number: int) -> Any:
    """Return the `number`th set of arguments that the user's `make` draws for a shape.

    `make` takes the sides and a random generator, as a workload file's `inputs` does. Or it takes
    the shape alone, as the user gave it.
    """
    parameters = inspect.signature(make).parameters.values()
    to_pass = [p for p in parameters if p.default is p.empty or p.name == "rng"]
    if len(to_pass) > 1:
        return make(sides_of(shape), np.random.default_rng([seed, number]))
    return make(shape)


def draw_arguments(make: Callable[..., Any], shape: Any, seed: int) -> tuple[Shape, list[Any]]:
    """Return a shape's sides, and two sets of positional arguments that `make` draws for it."""
    sides = sides_of(shape)
    argument_sets = []
    for number in (0, 1):
        arguments = draw(make, shape, seed, number)
        if isinstance(arguments, dict):
            arguments = tuple(arguments.values())
        argument_sets.append(arguments)
    return sides, argument_sets


class CallableWorkload(CrossCheckedWorkload):
    """The functions and arguments that were passed to `harness.compare`.

    Add every case before the functions, which are pickled with the state of the code in the cases'
    arguments.
    """

    name = "functions"
    accept_template = "accept={}"

    def __init__(
        self, outbox: Outbox, libraries: Collection[str], keeps_dtypes: bool, converts: bool
    ) -> None:
        """Start with no cases. `libraries` and `converts` are as in `separate_arrays`."""
        super().__init__()
        self.outbox = outbox
        self.libraries = libraries
        self.keeps_dtypes = keeps_dtypes
        self.converts = converts
        self.arguments: dict[Shape, list[tuple[Arguments, Pickle]]] = {}
        """For each shape, the arguments that are timed, and perhaps a second set for checking.

        Each set comes with the pickle of its `Call`.
        """
        self.cases: dict[Shape, Case] = {}
        self.code_in_arguments: list[Any] = []
        self.functions: dict[str, dict[str, SentFunction]] = {}
        """The functions by entry and then by name.

        An entry is a contender's label, an adapter's name, or EVERY_CONTENDER.
        """
        self.identities: dict[tuple[str, str], str] = {}
        """What identifies each function across runs, by its entry and name."""

    def add_case(
        self, shape: Shape | None, calls: Sequence[Any], keywords: Mapping[str, Any]
    ) -> None:
        """Add a case. `calls` has the timed positional arguments, and perhaps a second set.

        Without a shape, the case takes that of the first array, or else (1,).
        """
        argument_sets = []
        for args in calls:
            arguments, call, code = separate_arrays(args, keywords, self.libraries, self.converts)
            self.code_in_arguments += code
            argument_sets.append((arguments, self.outbox.put("an argument", [call], Reach(code))))
        timed_arguments, _ = argument_sets[0]
        arrays = timed_arguments.arrays
        if not shape and arrays:
            shape = arrays[0].shape
        case = Case(self, tuple(map(int, shape)) if shape else (1,))
        self.arguments[case.shape] = argument_sets
        self.input_sizes[case.text] = sum(array.size for array in arrays)
        self.cases[case.shape] = case

    def add_functions(self, entries: Mapping[str, Functions]) -> None:
        """Pickle the functions of each entry into the outbox."""
        code = self.code_in_arguments
        self.code_in_arguments = []
        for key, functions in entries.items():
            self.functions[key] = {}
            for name, function in functions.items():
                self.functions[key][name] = SentFunction(self.outbox, name, function, code)
                self.identities[key, name] = _identity(name, function)

    def describe(self, case: Case) -> str | None:
        if case.shape == (1,):  # the shape of a case that has no array
            return "arguments you gave"
        if len(case.shape) == 1:
            return f"input of size {case.shape[0]}"
        return f"{shape_in_words(case.shape)} input"

    def timed(self, case: Case) -> tuple[Arguments, Pickle]:
        """Return the arguments that a case is timed on, and the pickle of their `Call`."""
        arguments, call_pickle = self.arguments[case.shape][0]
        return arguments, self.outbox.located(call_pickle)

    def call_pickle(self, case: Case) -> Pickle:
        """Return the pickle of the `Call` that a case is timed on."""
        return self.timed(case)[1]

    @property
    def first(self) -> Arguments:
        """The timed arguments of the first case."""
        argument_sets = next(iter(self.arguments.values()))
        arguments, _ = argument_sets[0]
        return arguments

    @property
    def function_names(self) -> list[str]:
        """The names of the functions of every entry."""
        return [name for _, name in self.identities]

    @property
    def dtype(self) -> str | None:
        """The least precise float dtype among the first case's arrays. None if there is none."""
        dtypes = [
            dtype_for_array(array.dtype) for array in self.first.arrays if is_float(array.dtype)
        ]
        return max(dtypes, key=lambda dtype: dtype.eps).name if dtypes else None

    @property
    def digest(self) -> str:
        """A hash of the functions, and of all the code and state that they can reach."""
        digests = {}
        for key, functions in self.functions.items():
            digests[key] = {name: function.digest for name, function in functions.items()}
        return hashlib.sha256(repr(digests).encode()).hexdigest()

    @property
    def arguments_digest(self) -> str:
        """A hash of every case's timed arguments, with their data."""
        timed_sets = [argument_sets[0] for argument_sets in self.arguments.values()]
        hashes = [arguments.value_hash for arguments, _ in timed_sets]
        return hashlib.sha256(repr(hashes).encode()).hexdigest()

    def input_files(self) -> list[InputFile]:
        return [
            InputFile(name=f"{self.name}.py", sha256=self.digest),
            InputFile(name=ARGUMENTS, sha256=self.arguments_digest),
        ]

    def subject(self, case: Case, task: Task) -> str | None:
        if not isinstance(task, CallableTask):  # the contender has no function
            return None
        function_id = self.identities.get((task.entry, task.implementation or ""))
        if not function_id:
            return function_id
        arguments, _ = self.timed(case)
        return short_hash(function_id, arguments.form_hash)

    def call_text(self, settings: Settings) -> str:
        """Return the call of `harness.compare` as text, with "..." for the arguments."""
        options = settings.model_dump(exclude_defaults=True)
        if settings.fail_slower is not None:
            options["fail_slower"] = f"{settings.fail_slower * 100:g}%"
        words = [
            *self.function_names,
            "...",
            *(f"{key}={value!r}" for key, value in options.items()),
        ]
        return f"harness.compare({', '.join(words)})"

    def tasks(
        self, case: Case, mode: str, label: str, adapter: messages.Description
    ) -> dict[str | None, Task]:
        keys = (label, *adapter.lineage, EVERY_CONTENDER)
        key = next((key for key in keys if key in self.functions), None)
        if key is None:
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
        argument_sets = self.arguments[context.case.shape]
        index = 1 if second else 0
        if index >= len(argument_sets):
            return None
        arguments, call_pickle = argument_sets[index]
        arrays = [store_operand(array, context.stem()) for array in arguments.arrays]
        return [*arrays, self.outbox.located(call_pickle)]
