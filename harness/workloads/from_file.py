"""A workload from a user's Python file. The file itself is only ever run in a worker.

A worker is a child process, which is sent requests. The file lists what to time under FUNCTIONS, or
under SETUPS if each function returns a step to be called repeatedly. An "entry" is one item of that
table. Its key names an adapter (a framework's plugin) or a contender (an adapter in one
environment, under a label). A "case" is the workload at one shape, with values for its KEYS, and a
"sample" is the stored inputs of one call.
"""

import hashlib
import math
import typing
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from harness.agreement.accepting import Rule
from harness.agreement.bounded import checks_from_file_bound
from harness.agreement.operands import Sample
from harness.agreement.result_check import Checks
from harness.agreement.runs import Function, Inputs
from harness.data.matrix import Matrix
from harness.model.accept import ANY, FUNCTION, parse_limits
from harness.model.results import InputFile
from harness.model.storage import find_example
from harness.wire import messages
from harness.wire.arrays import Operand, Outputs, store_operand
from harness.wire.errors import Failure, InputError
from harness.wire.tasks import FileTask, Keys, StepTask, Task
from harness.workloads.base import Ask, Case, InputContext, Shape
from harness.workloads.cross_checked import CrossCheckedWorkload, accept_caller
from harness.workloads.values import rounded


def _as_argument(matrix: Matrix, form: messages.Form | None) -> Any:
    """Return a --data matrix in the form of the argument that it stands for.

    `form` describes that argument as the file's `inputs` makes it. None means that it is unknown.
    """
    if form and form.sparse and not isinstance(matrix.values, np.ndarray):
        return matrix.values
    values = rounded(matrix.values, matrix.values.dtype)  # only makes it dense
    if form and form.dtype.startswith(("int", "uint", "bool")):
        exact = values if matrix.integers is None else matrix.integers
        with np.errstate(invalid="ignore"):
            values = exact.astype(form.dtype)
        if not np.array_equal(values, exact):
            raise InputError(
                f"{matrix.name} is for an argument of {form.dtype}, which cannot hold its values"
            )
    if form and form.sparse:
        from scipy.sparse import csr_array

        return csr_array(values)
    if matrix.shape is not None:
        return values.reshape(matrix.shape)
    if form and form.rank < 2:
        # A single row or column can be a vector, and a single element a scalar.
        sides_to_drop = sorted(values.shape)[: 2 - form.rank]
        if math.prod(sides_to_drop) == 1:
            return values.reshape([-1] * form.rank)
    return values


class FileWorkload(CrossCheckedWorkload):
    """The workload that a user's file defines.

    The file's own NumPy code, such as its `inputs`, is run through `request`, which sends a request
    to a process made for that and returns the reply.
    """

    file: str
    path: str | None
    """The file as the user typed it. None for a file that is shipped as part of `train`."""
    accept_template = "ACCEPT = {} in the file"

    def __init__(self, path: str, request: Ask) -> None:
        super().__init__()
        self.request = request
        file = find_example(Path(path))
        if not file.is_file():
            raise InputError(f"there is no workload file {path}")
        self.path = path
        self.file = str(file.resolve())
        self.name = file.stem
        try:
            # `described` says what the file defines, so that this process need not import it.
            self.described = self.ask(messages.DescribeFile(self.file))
        except Failure as failure:
            raise InputError(failure.reason) from None
        try:
            parse_limits(self.described.accept or ANY)  # only to refuse a bad ACCEPT early
        except InputError as error:
            raise InputError(f"{path}: its ACCEPT {error}") from None
        self.defaults = tuple(self.described.shapes)
        self.parameters = {key: _parser(value) for key, value in self.described.keys.items()}
        self.operations: dict[str, float | None] = {}
        """The number of operations in a call, by the case's text. None if the file does not say."""
        self.data: list[Any] = []
        """The arguments that were made from --data."""
        self.batches: dict[str, messages.TrainingBatch] = {}
        """What the file's `trains_on` returned, by the case's text."""

    @property
    def typed_name(self) -> str:
        return self.path or self.name

    def can_be_judged_alone(self) -> bool:
        return self.described.has_reference and self.described.has_bound

    def input_files(self) -> list[InputFile]:
        file = Path(self.file)
        return [InputFile(name=file.name, sha256=hashlib.sha256(file.read_bytes()).hexdigest())]

    def training_batch(self, case: Case) -> messages.TrainingBatch | None:
        return self.batches.get(case.text)

    def ask(self, request: messages.Request[messages.R]) -> messages.R:
        """Send a request about the file. A failure's reason gets the file's name in front."""
        try:
            return typing.cast(messages.R, self.request(request))
        except Failure as failure:
            raise Failure(failure.status, f"{self.typed_name}: {failure.reason}") from None

    def runs_in(self, adapter: messages.Description) -> bool:
        return adapter.name in self.described.entries

    def warnings(self, names: set[str]) -> list[str]:
        """Return a warning for each entry whose key is no contender or adapter in `names`."""
        return [
            f"{self.path} has an entry for {key!r}, which names no contender or adapter, so it "
            f"does not run: label a contender with it, as in --frameworks {key}=numpy"
            for key in self.described.entries
            if key not in names
        ]

    def complete(self, case: Case) -> Case:
        return replace(case, params=self.described.keys | case.params)

    def keys(self, case: Case) -> Keys:
        """Return the values of the file's KEYS for a case: the defaults, unless it gives others."""
        return self.described.keys | case.params

    def shape_of(self, data: Sequence[Matrix]) -> Shape:
        return data[0].shape or tuple(data[0].values.shape)

    def tasks(
        self, case: Case, mode: str, label: str, adapter: messages.Description
    ) -> dict[str | None, Task]:
        entries = self.described.entries
        has_steps = self.described.steps
        # The contender's label is tried first, then its adapter's name, then those that it extends.
        key = next((key for key in (label, *adapter.lineage) if key in entries), None)
        if key is None:
            table = "SETUPS" if has_steps else "FUNCTIONS"
            raise Failure(
                "unsupported",
                f"the workload's {table} has no entry for {label}, only for {', '.join(entries)}",
            )
        shape = () if case.data else case.shape  # with no shape, a worker draws no other inputs
        task_class = StepTask if has_steps else FileTask
        task = task_class(
            key, self.file, shape, self.keys(case), mode=mode, keeps_result=self.keeps_results
        )
        names: Sequence[str | None] = entries[key] or [None]  # a lone function has no name
        return {name: replace(task, implementation=name) for name in names}

    def flops(self, case: Case, mode: str = "eager") -> float | None:
        return self.operations.get(case.text)

    def rehearse(self, case: Case) -> None:
        """Try the file's own code at a case, and record its size. Raise InputError if it fails."""
        if case.data:
            self._take_data(case)
        else:
            self._try_inputs(case)
        if self.described.has_trains_on:
            try:
                request = messages.DescribeBatch(self.file, case.shape, self.keys(case))
                self.batches[case.text] = self.ask(request)
            except Failure as failure:
                raise InputError(failure.reason) from None

    def _try_inputs(self, case: Case) -> None:
        """Run the file's `inputs` at a case, and record their size and the count of operations."""
        # A reference may be slow, so it is tried at the first shape only.
        with_reference = not self.input_sizes
        request = messages.Rehearse(self.file, case.shape, self.keys(case), with_reference)
        try:
            rehearsal = self.ask(request)
        except Failure as failure:
            if failure.status == "error":  # a shape that is merely too large costs only its cells
                raise InputError(f"{failure.reason} (at {self.shape_text(case.shape)})") from None
            return
        self.input_sizes[case.text] = sum(form.size for form in rehearsal.forms)
        self.operations[case.text] = rehearsal.operations

    def _take_data(self, case: Case) -> None:
        """Turn a case's --data matrices into arguments.

        The file's `inputs` is called only to see what kinds of array it makes, and need not work.
        """
        shape = list(map(int, self.defaults[0].split("x"))) if self.defaults else case.shape
        request = messages.Rehearse(self.file, shape, self.keys(case), with_reference=False)
        forms: Sequence[messages.Form | None] = []
        with suppress(Failure):
            forms = self.ask(request).forms
        if len(forms) != len(case.data):
            forms = [None] * len(case.data)
        self.data = list(map(_as_argument, case.data, forms))
        self.input_sizes[case.text] = sum(array.size for array in self.data)

    def sample(self, context: InputContext, second: bool) -> list[Operand] | None:
        case = context.case
        if case.data:
            if second:
                return None
            return [store_operand(array, context.stem()) for array in self.data]
        seed = context.seed + 1 if second else context.seed
        return self.ask(
            messages.MakeInputs(self.file, case.shape, self.keys(case), seed, context.stem())
        )

    def _call_in_float64(
        self, context: InputContext, name: str, arguments: list[float], sample: Sample
    ) -> Outputs:
        """Call the file's "reference" or "bound", as `name` says, on a sample.

        `reference` gives the trusted answer, and `bound` the error allowed. `arguments` are passed
        before the sample's: for `bound`, the dtype's epsilon.
        """
        keys, stem = self.keys(context.case), context.stem()
        keeps_result = self.keeps_results and name == "reference"
        return self.ask(
            messages.CallInFloat64(self.file, name, arguments, keys, sample, stem, keeps_result)
        )

    def reference(self, context: InputContext) -> Function | None:
        if not self.described.has_reference:
            return None
        return Function("the reference", partial(self._call_in_float64, context, "reference", []))

    @property
    def keeps_results(self) -> bool:
        return super().keeps_results or (self.described.has_accept_function and not self.accept)

    def rule(self, context: InputContext) -> Rule | None:
        """Return the run's rule, or else the file's ACCEPT, or None if there is neither."""
        if self.accept or not (self.described.accept or self.described.has_accept_function):
            return super().rule(context)
        if self.described.accept:
            return Rule(self.described.accept)
        # ACCEPT is a function, which the results record as "the function ACCEPT".
        return Rule(f"{FUNCTION}ACCEPT", accept_caller(self.request, pickled=None, file=self.file))

    def default_checks(self, context: InputContext, inputs: Inputs) -> Checks:
        """Return checks against the file's `bound` if it has one, and otherwise cross-checks."""
        if not self.described.has_bound:
            return super().default_checks(context, inputs)
        bound = partial(self._call_in_float64, context, "bound", [context.dtype.operand_eps])
        return checks_from_file_bound(
            inputs, context.functions, self.reference(context), bound, self.accept_template
        )


def _parser(default: int | float | str) -> Callable[[str], int | float | str]:
    """Return a parser for one of the file's KEYS, which gives values of its default's type."""

    def parse(text: str) -> int | float | str:
        value = type(default)(text)
        if isinstance(value, float) and not math.isfinite(value):
            raise ValueError("must be a finite number")
        return value

    return parse
