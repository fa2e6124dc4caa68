"""Running and timing a step that keeps state, such as a step of training.

A set-up function from a workload file's SETUPS builds the state and returns the step: see
`stepper`. Its array arguments are the "operands", and "hosts" are those before their upload to the
framework. The set-up is outside the clock, and only steps are timed. A "turn" is one timed sample,
of one step or several.

Many steps on the same data can make the state "drift": its values decay to zero or to subnormal
numbers, or overflow, and arithmetic on those may take another time than on real data. So a set-up
has a "lifetime", a number of steps after which it is made anew. The state is also inspected after
each turn. If it has drifted, the lifetime is shortened and the turn is taken again.
"""

import gc
import random
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from frameworks import Adapter, Csr, Unsupported
from harness.wire.arrays import Array, is_float
from harness.wire.messages import CallTimes, Renewal, TakeTurn, Turn
from harness.wire.tasks import StepTask
from harness.worker.arguments import split_arguments
from harness.worker.functions import FunctionProgram
from harness.worker.loading import load_file_function
from harness.worker.program import EndToEndCall, clock
from harness.worker.results import pickled_result
from harness.worker.stepper import CHECKED_STEPS, Stepper, titled_arrays
from harness.worker.timer import SAMPLE_S, Batch, Timer
from harness.worker.user_files import keyword_names, with_keys

# The lifetimes of a set-up, in steps. State that cannot be read gets a shorter one, because its
# drift would go unseen: a float32 of 1 that is halved at every step stays normal for 126 steps.
READABLE_STATE_LIFETIME = 1000
HIDDEN_STATE_LIFETIME = 120
SHORTEST_LIFETIME = CHECKED_STEPS + 1
TURNS_PER_LIFETIME = 8  # a turn times at most an eighth of a lifetime's steps

SAMPLED_VALUES = 2**12  # about how many values of each array are inspected for drift
DRIFT_SHARE = 0.01  # an array has drifted once its `_extreme_share` has grown by more than this

# A turn is "warmed" by untimed steps for this long. After a pause, the first four of PyTorch's
# 2.3 ms steps ran 49, 14, 7 and 4% slow.
WARM_S = 0.012
# A step up to this long is always warmed. Steps run in a loop, and one after a pause is slower.
LONGEST_WARMED_STEP_S = 0.2


class StepProgram(FunctionProgram):
    """A program whose `function` is a set-up, and whose calls are the steps that it returns."""

    task: StepTask

    def load_function(self) -> Callable[..., Any]:
        # A set-up that has a parameter `note` gets a function that adds a remark for the user.
        keys = {"note": self.notes.setdefault, **self.task.keys}
        return with_keys(load_file_function(self.task), keys)

    def set_up(self, operands: list[Any]) -> Stepper:
        """Call the set-up and return its step, compiled if the mode says so.

        A set-up with a parameter `compile` applies it where it likes. Otherwise the whole step is
        compiled here.
        """
        arguments, _ = split_arguments(self.arguments.for_call(operands, "copied"))
        is_eager = self.task.mode == "eager"
        if "compile" not in keyword_names(self.function):
            if not is_eager and not self.adapter.compiles_state:
                raise Unsupported("compiling its step would freeze the state: take `compile`")
            stepper = Stepper.from_returned(self.function(*arguments))
            return replace(stepper, step=self.compile_unless_eager(stepper.step))

        compiled_functions = []

        def compile(function: Callable[..., Any]) -> Callable[..., Any]:
            compiled_functions.append(function)
            return self.compile_unless_eager(function)

        stepper = Stepper.from_returned(self.function(*arguments, compile=compile))
        if not is_eager and not compiled_functions:
            raise Unsupported("its set-up takes `compile`, and does not use it")
        return stepper

    def download_titled(self, results: dict[str, Any]) -> dict[str, Array]:
        """Return the arrays in some results on the host, named as `titled_arrays` names them."""
        return titled_arrays(results, self.array_finder.to_host)

    def end_to_end(self, hosts: list[Array | Csr], resident: list[Any]) -> EndToEndCall:
        """Set up new state and take the checked steps. The call's time is the first step's."""
        start = clock()
        operands = self.upload_all(hosts)
        uploaded = clock()
        stepper = self.set_up(operands)
        setup_s = clock() - uploaded - self.compile_s

        last_result: Any = None
        steps_s: list[float] = []

        def timed_step() -> Any:
            nonlocal last_result
            step_start = clock()
            last_result = stepper.step()
            self.wait(last_result)
            steps_s.append(clock() - step_start)
            return last_result

        outputs = stepper.take_checked_steps(self.download_titled, timed_step)
        if self.task.keeps_result:
            outputs |= pickled_result(outputs)
        self._require_something_to_wait_for(stepper, last_result)
        if self.task.mode != "eager":
            # An optimiser that makes its own state in the first step is compiled again in the
            # second. So the time by which that step exceeds the third and last counts as compiling.
            self.compile_s += sum(steps_s[1:-1]) - steps_s[-1]
        return EndToEndCall(
            operands=[],
            result=last_result,
            outputs=outputs,
            times=CallTimes(upload_s=uploaded - start, call_s=steps_s[0], download_s=0.0),
            setup_s=max(setup_s, 0.0),
            step=timed_step,
        )

    def _require_something_to_wait_for(self, stepper: Stepper, result: Any) -> None:
        """Refuse a step that shows no array, if the adapter can wait only for a given array."""
        has_wait = type(self.adapter).wait is not Adapter.wait
        needs_an_array = has_wait and not self.waits_for_whole_device
        if needs_an_array and not (stepper.read_state or self.device_arrays(result)):
            raise TypeError("its step must return an array, or there is nothing to wait for")


def _extreme_share(array: Array) -> float:
    """Return the share of an array's values whose squares would be subnormal, infinite or NaN.

    It is estimated from a sample. Zeros do not count, unless the sample holds nothing else, when
    the share is 1.
    """
    if not (is_float(array.dtype) and array.size):
        return 0.0
    limits = np.finfo(np.float64 if array.real.itemsize == 8 else np.float32)
    odd_stride = (array.size // SAMPLED_VALUES) | 1
    magnitudes = np.abs(array.flat[::odd_stride]).astype(np.float64)
    if not magnitudes.any():
        return 1.0
    least, most = np.sqrt(limits.tiny), np.sqrt(limits.max)
    is_ordinary = (magnitudes == 0) | ((magnitudes > least) & (magnitudes < most))
    return float(1 - is_ordinary.mean())


class _TurnPlan(NamedTuple):
    """How many steps a turn takes: untimed ones first, and then timed ones."""

    warm_steps: int
    timed_steps: int


class StepTimer(Timer):
    """A timer of steps. Where a Timer holds its `operands`, this holds one Stepper."""

    shortened_lifetime: int | None = None
    """The lifetime, in steps, once drift has shortened it. None until drift is seen."""

    # These describe the present set-up, and are set by `load_operands`.
    steps_taken: int
    upload_s: float
    initial_extreme_shares: dict[str, float]

    @property
    def program(self) -> StepProgram:
        assert isinstance(self.source.program, StepProgram)
        return self.source.program

    @property
    def stepper(self) -> Stepper:
        stepper: Stepper = self.operands[0]
        return stepper

    @property
    def lifetime(self) -> int:
        """The most steps that are taken from one set-up."""
        if self.shortened_lifetime:
            return self.shortened_lifetime
        return READABLE_STATE_LIFETIME if self.stepper.read_state else HIDDEN_STATE_LIFETIME

    def bound_call(self) -> Callable[[], Any]:
        return self.stepper.step

    def release(self) -> None:
        """Free only the last result. The state stays, since setting it up may mean compiling."""
        self.last_result = None

    def discard_state(self) -> None:
        """Free the state too, so that `load_operands` will set it up anew."""
        super().release()
        gc.collect()  # a model is full of reference cycles

    def load_operands(self, rng: random.Random, renewal: Renewal = "same") -> None:
        """Set up the state and take its first steps, unless it is already set up."""
        if self.operands:
            return
        hosts = self.source.read_hosts(rng)
        start = clock()
        operands = self.program.upload_all(hosts)
        self.upload_s = clock() - start
        with self.program.around_call:
            self.operands = [self.program.set_up(operands)]
            self.steps_taken = 0
            self.run(CHECKED_STEPS - 1)  # these pay for tracing, and for what is made on first use
            self.call_s = self.run(1)
        self.initial_extreme_shares = self._extreme_shares()

    def warm_up(self, rng: random.Random) -> None:
        self.load_operands(rng)
        self.wait = self.program.cheapest_wait(self.last_result)

    def run(self, calls: int) -> float:
        """Return the seconds that `calls` steps take, including the wait for the final state.

        A step's result, such as a loss, may be ready before its update of the state is.
        """
        seconds = super().run(calls)
        self.steps_taken += calls
        waits_for_each_array = self.program.needs_wait and not self.program.waits_for_whole_device
        if not (waits_for_each_array and self.stepper.read_state):
            return seconds
        state_arrays = self.program.device_arrays(self.stepper.read_state())
        start = clock()
        for array in state_arrays:
            self.program.adapter.wait(array)
        return seconds + clock() - start

    def time_end_to_end(self, rng: random.Random) -> CallTimes:
        """Time one more step and its download. The upload's time is that of the set-up's."""
        self.load_operands(rng)
        call_s = self.run(1)
        arrays = self.program.arrays_to_download(self.last_result)
        start = clock()
        self.program.download(arrays)
        return CallTimes(self.upload_s, call_s, clock() - start)

    def last_outputs(self) -> dict[str, Array]:
        """Return the outputs of a new set-up's first steps, since only those can be checked."""
        self.discard_state()
        return self.program.run(self.source.all_files).outputs

    def turn(self, request: TakeTurn) -> Turn:
        """Take a turn. If the state drifts, take it again, from a set-up that lasts half as long.

        The time spent on set-ups, inspections and discarded turns is reported as `setup_s`.
        """
        start = clock()
        rng = random.Random(request.layout)  # the seed for where the operands lie in memory
        self.load_operands(rng)
        while True:
            lifetime = self.lifetime
            plan = self._plan_turn(request)
            if self.steps_taken + plan.warm_steps + plan.timed_steps > lifetime:
                self.discard_state()
                self.load_operands(rng)
            # "same" keeps the present state, instead of loading new operands for every call.
            turn = super().turn(replace(request, renewal="same"))
            if not self._has_drifted() or lifetime == SHORTEST_LIFETIME:
                setup_s = clock() - start - turn.wall_s
                return replace(turn, setup_s=setup_s, state_lasts=self.shortened_lifetime)
            self.shortened_lifetime = max(self.steps_taken // 2, SHORTEST_LIFETIME)

    def _plan_turn(self, request: TakeTurn) -> _TurnPlan:
        """Return enough steps to fill WARM_S and SAMPLE_S, as far as the lifetime allows."""
        most_steps = self.lifetime // TURNS_PER_LIFETIME
        warm_steps = 0
        if request.warm or self.call_s < LONGEST_WARMED_STEP_S:
            warm_steps = min(max(round(WARM_S / self.call_s), 1), most_steps // 2)
        timed_steps = max(min(round(SAMPLE_S / self.call_s), most_steps), 1)
        return _TurnPlan(warm_steps, timed_steps)

    def _sample_on_same(self, request: TakeTurn, rng: random.Random) -> list[Batch]:
        """Take a turn's warming steps, and return its timed steps as one batch."""
        plan = self._plan_turn(request)
        if plan.warm_steps:
            self.run(plan.warm_steps)
        return [self._run_batch(plan.timed_steps)]

    def _extreme_shares(self) -> dict[str, float]:
        """Return the share of extreme values in each array of the last result and of the state."""
        state = self.stepper.read_state() if self.stepper.read_state else None
        results = {"step": self.last_result, "state": state}
        arrays = self.program.download_titled(results)
        return {name: _extreme_share(array) for name, array in arrays.items()}

    def _has_drifted(self) -> bool:
        """Return whether any array has notably more extreme values than just after its set-up."""
        for name, share in self._extreme_shares().items():
            if share > self.initial_extreme_shares.get(name, 0) + DRIFT_SHARE:
                return True
        return False
