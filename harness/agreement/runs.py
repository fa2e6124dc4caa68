"""Running a user's function on a case's inputs, in the timed precision and in wider ones.

A *case* is one problem that all the functions are timed on. It has one or two inputs. Each is a
`Sample`: the operands, or arguments, of one call. The first, at index 0, is the timed one. The
second, at index 1, shows whether a function's output depends on its input at all, and gives a
mistake another chance to show. It comes from the user's code if possible. Otherwise the harness
*invents* it by *moving* the first: changing its floats a little, at random.

Each function is run in the widest precision that it accepts, normally float64, where rounding
cannot hide a mistake. `Runs` holds those outputs, and the errors that a narrower precision causes.
The *reference* is a function that the user trusts, and ε is a dtype's machine epsilon.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from harness.agreement.alignment import FormMismatch, align_part
from harness.agreement.allowances import Tolerances, finite_sizes
from harness.agreement.comparison import compare, differences, share_changed
from harness.agreement.operands import Sample, Store, cast, has_fractions, perturbed
from harness.agreement.result_parts import Result, read_result
from harness.model.dtypes import DTYPES, Dtype, dtype_for_array
from harness.wire.arrays import Array, Outputs, is_float
from harness.wire.errors import Failure

SINGLE = DTYPES["float32"]
DOUBLE = DTYPES["float64"]

# Two calls on the same input may differ by this many ε of an output's largest value.
REPEAT_TOLERANCE_EPS = 256


@dataclass(frozen=True, eq=False)
class Function:
    """A user's function, or the reference, as the harness's main process can call it."""

    name: str
    call: Callable[[Sample], Outputs]
    """Runs the function in another process, and returns the files of its result. It raises
    `Failure` if the function fails."""
    identity: Hashable = None
    """A key that is equal for functions that run the same code, so that they count as one in the
    vote on which functions are right."""
    short_name: str = ""
    """What messages call the function, if that is not `name`."""

    @contextmanager
    def result(self, sample: Sample) -> Iterator[Result]:
        """Call the function, and provide its result until the `with` block ends.

        The result's files are then deleted, or a large case would fill the disk.
        """
        outputs = self.call(sample)
        try:
            yield read_result(outputs)
        finally:
            for stored in outputs.values():
                with suppress(OSError):
                    Path(stored.path).unlink()


def coarsest(*dtypes: Dtype) -> Dtype:
    """Return the least precise of these dtypes."""
    return max(dtypes, key=lambda dtype: dtype.operand_eps)


def result_precision(result: Result, input_precision: Dtype = DOUBLE) -> Dtype:
    """Return the coarsest precision among a result's floats and the inputs that it came from."""
    float_parts = [part for part in result.values() if part.size and is_float(part.dtype)]
    return coarsest(input_precision, *(dtype_for_array(part.dtype) for part in float_parts))


@dataclass
class Inputs:
    """A case's inputs as they are timed, with the means to cast them and to move them."""

    samples: list[Sample]
    """The operands of the timed input, and then those of the second input if there is one."""
    dtype: Dtype
    """The dtype that is timed."""
    store: Store
    """Writes an array to a file that belongs to the case."""
    second_is_invented: bool
    """Whether the harness made the second input by moving the first."""

    def __post_init__(self) -> None:
        self.stored_as = DTYPES[self.dtype.stored_as]
        """The dtype of the timed arrays. It is `dtype`, except that tf32 is stored as float32."""
        self.precisions = list(dict.fromkeys([DOUBLE, SINGLE, self.stored_as]))
        """The precisions in which to try a function, widest first."""

    @property
    def user_indices(self) -> range:
        """The indices of the inputs that came from the user, which leaves out an invented one."""
        return range(1 if self.second_is_invented else len(self.samples))

    @cached_property
    def are_whole_numbers(self) -> bool:
        """Whether every float in the timed input is a whole number."""
        return not has_fractions(self.samples[0])

    def cast(self, input_index: int, precision: Dtype) -> Sample:
        """Return one of the inputs with its floats in `precision`."""
        sample = self.samples[input_index]
        return sample if precision == self.stored_as else cast(sample, precision)

    def moved(self, sample: Sample, reach: float, seed: int) -> Sample:
        """Return the operands with each float moved at random, by up to `reach` times its size.

        Whole numbers may be labels or masks, so they move only if there is nothing else to move.
        """
        return perturbed(sample, reach, seed, self.are_whole_numbers)


@dataclass(eq=False)
class Runs:
    """What one function returned on a case's inputs."""

    function: Function
    input_precision: Dtype
    """The precision of the inputs that produced `outputs`: the widest that the function accepts."""
    outputs: list[Outputs]
    """The outputs for each input. Those for the second are missing if the function failed on it."""
    second_input_failure: Failure | None = None
    """How the function failed on the second input, or None if it did not."""
    timed_outputs: list[Outputs] = field(default_factory=list)
    """The outputs for each input in the timed dtype, up to the first input that it failed on.
    `measure_rounding` fills this field and the next two."""
    errors: dict[str, Array] = field(default_factory=dict)
    """By an output's name, some of its elements' absolute rounding errors in the timed dtype,
    divided by that dtype's ε. If float64 is timed, they are float32's. It is empty if there is no
    wider run to measure by."""
    float32_errors: dict[str, Array] = field(default_factory=dict)
    """The same as `errors`, but always for float32."""

    def __post_init__(self) -> None:
        self.first_result = read_result(self.outputs[0])
        """The result for the first input."""
        self.precision = result_precision(self.first_result, self.input_precision)
        """The precision that the function computed `outputs` in, as far as that is known."""

    @classmethod
    def collect(
        cls, function: Function, inputs: Inputs, precisions: Sequence[Dtype] = ()
    ) -> "Runs":
        """Run a function on every input, in the first of `precisions` that it accepts.

        Those are `inputs.precisions` by default. If it accepts none, raise its failure in the timed
        dtype, or in the only precision that was tried. So if there are several `precisions`, they
        must include `inputs.stored_as`.
        """
        precisions = precisions or inputs.precisions
        for precision in precisions:
            try:
                first_outputs = function.call(inputs.cast(0, precision))
            except Failure as failure:
                if precision == inputs.stored_as or len(precisions) == 1:
                    failure_to_report = failure
                continue
            runs = cls(function, precision, [first_outputs])
            runs._run_later_inputs(inputs)
            return runs
        raise failure_to_report

    def _run_later_inputs(self, inputs: Inputs) -> None:
        """Add the outputs for the second input, if there is one, or record how that call failed."""
        try:
            for input_index in range(1, len(inputs.samples)):
                self.outputs.append(
                    self.function.call(inputs.cast(input_index, self.input_precision))
                )
        except Failure as failure:
            self.second_input_failure = failure

    @property
    def name(self) -> str:
        return self.function.name

    @property
    def shown_name(self) -> str:
        """The function's name as messages give it."""
        return self.function.short_name or self.function.name

    def result(self, input_index: int) -> Result:
        """Return the result for one of the inputs."""
        return self.first_result if input_index == 0 else read_result(self.outputs[input_index])

    def is_repeatable(self, inputs: Inputs) -> bool:
        """Call the function on the first input again, and return whether its answer is the same."""
        tolerance = max(REPEAT_TOLERANCE_EPS * self.precision.eps, SINGLE.eps)
        allowances = {}
        for name, part in self.first_result.items():
            largest = finite_sizes(part.sample).max(initial=0)
            atol = tolerance * largest if is_float(part.dtype) else 0.0
            allowances[name] = Tolerances(rtol=0, atol=atol)
        try:
            with self.function.result(inputs.cast(0, self.input_precision)) as repeated:
                return compare(repeated, self.first_result, allowances).difference is None
        except Failure:
            return False

    def share_changed_by_move(self, inputs: Inputs, reach: float) -> float | None:
        """Return the share of the result's values that change when the first input is moved.

        Each float moves by up to `reach` times its size. None means that the function then failed.
        """
        moved_input = inputs.moved(inputs.cast(0, self.input_precision), reach, seed=0)
        try:
            with self.function.result(moved_input) as result:
                return share_changed(result, self.first_result)
        except Failure:
            return None

    def measure_rounding(self, inputs: Inputs) -> None:
        """Run the function in narrower dtypes, to fill `timed_outputs` and both sets of errors."""
        # No run is wider than float64, so its errors cannot be measured. float32's stand for them.
        narrow = coarsest(inputs.stored_as, SINGLE)
        narrow_outputs = self._run_narrower(inputs, narrow)
        self.errors = self._rounding_errors(narrow_outputs, narrow)
        self.timed_outputs = (
            self.outputs if self.input_precision == inputs.stored_as else narrow_outputs
        )
        if narrow == SINGLE:
            self.float32_errors = self.errors
        else:
            self.float32_errors = self._rounding_errors(self._run_narrower(inputs, SINGLE), SINGLE)

    def _run_narrower(self, inputs: Inputs, narrow: Dtype) -> list[Outputs]:
        """Return the outputs for each input cast to `narrow`, up to the first failure.

        The list is empty if the function has not been run on anything wider than `narrow`.
        """
        narrow_outputs: list[Outputs] = []
        if self.input_precision.eps < narrow.eps:
            with suppress(Failure):
                for input_index in range(len(self.outputs)):
                    narrow_outputs.append(self.function.call(inputs.cast(input_index, narrow)))
        return narrow_outputs

    def _rounding_errors(self, narrow_outputs: list[Outputs], narrow: Dtype) -> dict[str, Array]:
        """Return, by output, a sample of the narrow runs' finite errors, divided by their ε."""
        if self.precision.eps >= narrow.eps:  # `outputs` are no more exact than the narrow runs
            return {}
        errors: dict[str, list[Array]] = {}
        for input_index, outputs in enumerate(narrow_outputs):
            got = read_result(outputs)
            for name, exact in self.result(input_index).items():
                with suppress(KeyError, FormMismatch):
                    gaps = differences(align_part(got[name], exact).sample, exact.sample)
                    errors.setdefault(name, []).append(gaps[np.isfinite(gaps)])
        return {name: np.concatenate(samples) / narrow.eps for name, samples in errors.items()}


def run_all(
    functions: Sequence[Function], inputs: Inputs, precisions: Sequence[Dtype] = ()
) -> list[Runs]:
    """Run each function as `Runs.collect` does, and leave out those that fail.

    If they all fail, raise a `Failure` that quotes the first function's reason.
    """
    all_runs = []
    failures = []
    for function in functions:
        try:
            all_runs.append(Runs.collect(function, inputs, precisions))
        except Failure as failure:
            failures.append(f"{function.name}: {failure.reason}")
    if failures and not all_runs:
        raise Failure("error", f"no contender runs it eagerly, to judge by ({failures[0]})")
    return all_runs


def drop_refused_input(inputs: Inputs, all_runs: Sequence[Runs], reference: Runs | None) -> None:
    """Remove the second input, and every output for it, if it seems to be invalid.

    It seems so if the reference fails on it, or if every function does. An invented input may break
    a precondition, so there one function's failure is enough.
    """
    failed = [runs.second_input_failure is not None for runs in all_runs]
    is_invalid = any(failed) and (inputs.second_is_invented or all(failed))
    if is_invalid or (reference and reference.second_input_failure):
        del inputs.samples[1:]
    input_count = len(inputs.samples)
    if reference:
        del reference.outputs[input_count:]
    for runs in all_runs:
        del runs.outputs[input_count:]
