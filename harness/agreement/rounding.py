"""How far rounding may move each element of the output of a user's function.

No error bound can be derived for an unknown function, so its sensitivity is measured: the function
that stands for the truth is run again on slightly perturbed inputs. The distance by which an
element of its output then changes is called that element's *move*.

An element's *unit* is its move when the inputs are perturbed by ε (or the output's median move, if
that is more), plus ε times its size. Normal rounding may put an element off by a fixed number of
units. ε is that of `precision`, the dtype whose rounding is being allowed for. `input_index` is 0
for the timed input, and 1 for the second input. docs/ports.md has the measurements behind the
factors.

The *truth* is the result that the others are held to, and an *allowance* is how far an element may
be from it. A value's *size* is its absolute value. A `Runs` holds what one function returned, and
its `errors` are the rounding errors that it was seen to make, as multiples of ε. `SINGLE` and
`DOUBLE` are float32 and float64, and the *half* types are float16 and bfloat16.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np

from harness.agreement.alignment import FormMismatch, align_result
from harness.agreement.allowances import Allowance, NormalRounding, finite_sizes, typical_size_of
from harness.agreement.comparison import differences
from harness.agreement.operands import Sample, cast, float_arrays
from harness.agreement.result_parts import SMALL_BYTES, Part, Result
from harness.agreement.runs import DOUBLE, SINGLE, Inputs, Runs, coarsest
from harness.model.dtypes import Dtype
from harness.wire.arrays import Array, Stored, is_float
from harness.wire.errors import Failure

UNITS = 256  # the units by which an element may be off, in float32 and float64
# 256 units would be all of a bfloat16's digits, and kernels sum the half types in float32.
HALF_PRECISION_UNITS = 16
# An error that every function makes is normal. So any element is allowed this many times the median
# error of the most accurate function.
SHARED_ERROR_FACTOR = 32
# An output that is all rounding noise is allowed this many times the largest error of any function.
NOISE_FACTOR = 8
# Unless runs in float64 have shown two functions to be the same, a large move may be a real step
# and not rounding. A move then excuses an error of at most this many times √ε of an element's size.
# That is 0.1% in float32, and more than the 16 units of a half type.
MAX_EXCUSED_FACTOR = 3
# A value is distinct from rounding noise if it is over this many times its allowance.
SIGNAL_FACTOR = 4
PERTURBATIONS = 2  # random perturbations of each input, each of which is tried in both directions


def allowed_units(precision: Dtype) -> int:
    """Return the number of units by which normal rounding in `precision` may move an element."""
    return UNITS if precision.bits >= SINGLE.bits else HALF_PRECISION_UNITS


class Sensitivity:
    """Measures how the true function responds to perturbed inputs, and derives allowances."""

    def __init__(self, truth: Runs, inputs: Inputs) -> None:
        self.truth = truth
        self.inputs = inputs
        self._moves = cache(self._measure_moves)  # a measurement runs the function several times

    def allowances(
        self, input_index: int, precision: Dtype, runs: Sequence[Runs], is_same_function: bool
    ) -> dict[str, Allowance]:
        """Return the allowance for normal rounding in each output, by the output's name.

        `runs` are the functions whose measured rounding errors may widen the allowances.
        `is_same_function` says that runs in float64 showed them to be the same as the truth. A
        large move can then only come from rounding, and is excused in full.
        """
        allowances: dict[str, Allowance] = {}
        for name, part in self.truth.result(input_index).items():
            is_noise = (
                is_float(part.dtype) and name in self.truth.first_result and self._is_noise(name)
            )
            floor = _min_allowance(name, precision, runs, is_noise)
            if is_same_function or is_noise:
                max_excused = math.inf
            else:
                max_excused = MAX_EXCUSED_FACTOR * math.sqrt(precision.operand_eps)
            allowances[name] = self._allowance(name, input_index, precision, floor, max_excused)
        return allowances

    def _allowance(
        self,
        name: str,
        input_index: int,
        precision: Dtype,
        floor: float = 0.0,
        max_excused: float = math.inf,
    ) -> NormalRounding:
        """Return the allowance for the output `name`.

        `floor` is the least absolute error that any element is allowed. `max_excused` is the
        largest share of an element's size that its move may excuse.
        """
        relative_error = allowed_units(precision) * precision.operand_eps
        typical_size = typical_size_of(self.truth.result(input_index)[name].sample)
        moves = self._moves(input_index, precision).get(name)
        median_move = self._largest_median_move(name, precision)
        # The inputs were perturbed by half of `relative_error`, so the move is doubled. If none
        # could be measured, the output is assumed to move in proportion to its typical size.
        usual_error = relative_error * typical_size if moves is None else 2 * median_move
        return NormalRounding(
            rtol=relative_error,
            moves=moves,
            min_sensitivity=usual_error,
            floor=floor,
            typical_size=typical_size,
            max_sensitivity=max_excused,
        )

    def _largest_median_move(self, name: str, precision: Dtype) -> float:
        """Return the median move of an output's elements, on the input where that is largest.

        Both inputs count, because an output of one element has only two perturbations on each.
        """
        medians = []
        for input_index in range(len(self.truth.outputs)):
            moves = self._moves(input_index, precision).get(name)
            if moves is not None:
                medians.append(_finite_median(moves.sample))
        return max(medians, default=0.0)

    def _is_noise(self, name: str) -> bool:
        """Return whether at least half of an output's non-zero values are mere rounding noise.

        That happens if its exact value is zero, or if the function is very ill-conditioned.
        """
        precision = coarsest(SINGLE, self.truth.precision)
        rounding = self._allowance(name, input_index=0, precision=precision)
        true_sizes = finite_sizes(self.truth.first_result[name].sample)
        moves = rounding.moves.sample if rounding.moves else 0.0
        allowed = np.maximum(2 * moves, rounding.min_sensitivity) + rounding.rtol * true_sizes
        signal_count = (true_sizes > SIGNAL_FACTOR * allowed).sum()
        nonzero_count = (true_sizes > 0).sum()
        return bool(2 * signal_count <= nonzero_count)

    def _measure_moves(self, input_index: int, precision: Dtype) -> Result:
        """Return each element's largest move, over several runs on perturbed inputs.

        The inputs are perturbed by up to half of `allowed_units` times ε. The perturbation is that
        large, and goes both ways, so that an element close to a kink or a near-tie is seen to jump.
        The result is empty if no perturbed run could be used.
        """
        perturbation = allowed_units(precision) / 2 * precision.operand_eps
        truth = self.truth.result(input_index)
        largest_moves: Result = {}
        for operands in self._perturbed_inputs(input_index, perturbation):
            # A run is skipped if the function refuses the input, or its output changes form.
            with suppress(Failure, FormMismatch), self.truth.function.result(operands) as result:
                got = align_result(result, truth)
                if self.inputs.are_whole_numbers and not _is_smooth(got, truth, perturbation):
                    continue
                for name, true_part in truth.items():
                    if not true_part.is_text:
                        previous = largest_moves.get(name)
                        largest_moves[name] = self._update_moves(previous, got[name], true_part)
        return largest_moves

    def _perturbed_inputs(self, input_index: int, perturbation: float) -> Iterator[Sample]:
        """Yield copies of an input whose floats differ by up to the share `perturbation`."""
        in_float64 = self.inputs.cast(input_index, DOUBLE)
        if not float_arrays(in_float64):
            return
        first_seed = 1 + PERTURBATIONS * input_index
        for seed in range(first_seed, first_seed + PERTURBATIONS):
            for sign in (1, -1):
                perturbed = self.inputs.moved(in_float64, sign * perturbation, seed)
                yield cast(perturbed, self.truth.input_precision)

    def _update_moves(self, previous: Part | None, got: Part, truth: Part) -> Part:
        """Return, for each element, the larger of its previous move and |got − truth|.

        `previous` is None on the first run. A large result goes to a file, and the file of
        `previous` is deleted.
        """
        moves = np.empty(truth.size)
        for piece in truth.pieces:
            new_moves = differences(got.piece(piece), truth.piece(piece))
            moves[piece] = np.fmax(previous.piece(piece) if previous else 0, new_moves)
        if previous and isinstance(previous.source, Stored):
            Path(previous.source.path).unlink()
        return Part(moves if moves.nbytes < SMALL_BYTES else self.inputs.store(moves))


def is_informative(truth: Part, allowance: Allowance, precision: Dtype) -> bool:
    """Return whether `allowance` is tight enough for a check of this output to mean anything.

    That is so if replacing some element with zero would fail the check, or if some element is zero
    and almost no other value would pass. Text and empty outputs need no allowance, so they always
    count.
    """
    if truth.is_text or not truth.size:
        return True
    for piece in truth.pieces:
        values = truth.piece(piece)
        true_sizes = abs(finite_sizes(values))
        allowed = allowance(values, values, piece)
        must_be_zero = (true_sizes == 0) & (allowed <= 2 * precision.tiny)
        if ((true_sizes > allowed) | must_be_zero).any():
            return True
    return False


def _min_allowance(name: str, precision: Dtype, runs: Sequence[Runs], is_noise: bool) -> float:
    """Return the absolute error that every element of an output is allowed, whatever its move.

    It covers underflow, and the rounding errors that the functions in `runs` were seen to make.
    `is_noise` says that at least half of the output's non-zero values are mere rounding noise.
    """
    measured_runs = [run for run in runs if name in run.errors]
    function_count = len({run.function.identity for run in measured_runs})
    if measured_runs and is_noise:
        largest_error = max(run.errors[name].max(initial=0) for run in measured_runs)
        error_in_eps = NOISE_FACTOR * largest_error
    elif function_count > 1:  # a lone function must not be excused by its own errors
        smallest_median = min(_finite_median(run.errors[name]) for run in measured_runs)
        error_in_eps = SHARED_ERROR_FACTOR * smallest_median
    else:
        error_in_eps = 0.0
    accumulator_tiny = np.finfo(precision.accumulator).tiny
    # `tiny` is the smallest normal number, and `tiny * eps` is the gap between subnormal ones.
    underflow = accumulator_tiny + allowed_units(precision) * precision.tiny * precision.eps
    return float(error_in_eps * precision.operand_eps + underflow)


def _is_smooth(got: Result, truth: Result, perturbation: float) -> bool:
    """Return whether no output jumped when inputs that are whole numbers were perturbed.

    A function that uses whole numbers as labels or masks does jump, which says nothing about its
    rounding. A jump is a move of over √`perturbation` times the output's largest value.
    """
    for name, part in truth.items():
        piece_moves = []
        for piece in part.pieces:
            piece_moves.append(differences(got[name].piece(piece), part.piece(piece)).max())
        limit = perturbation**0.5 * finite_sizes(part.sample).max(initial=0)
        is_within_limit = max(piece_moves, default=0) <= limit
        if not is_within_limit:
            return False
    return True


def _finite_median(values: Array) -> float:
    """Return the median of the finite values, or 0 if there are none."""
    finite = values[np.isfinite(values)]
    return float(np.median(finite)) if finite.size else 0.0
