"""SETUPS: a step that keeps state. It is set up outside the clock, and again before it drifts."""

import gc
import random
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from frameworks import Adapter, Csr, Unsupported
from harness.wire.arrays import Array, is_float
from harness.wire.messages import CallTimes, Renewal, TakeTurn, Turn
from harness.wire.tasks import StepTask
from harness.worker.arguments import split
from harness.worker.functions import FunctionProgram
from harness.worker.loading import from_file
from harness.worker.program import EndToEndCall, clock
from harness.worker.results import as_returned
from harness.worker.stepper import CHECKED_STEPS, Stepper, arrays_of_steps
from harness.worker.timer import SAMPLE_S, Batch, Timer
from harness.worker.user_files import takes, with_keys

# The most steps from one set-up. Unseen state that is halved at every step is normal for 126.
WATCHED_STEPS, UNWATCHED_STEPS = 1000, 120
TURNS_A_SETUP = 8
SAMPLED_VALUES = 2**12
WARM_S = 0.012  # after a pause, PyTorch's 2.3 ms step ran 49, 14, 7 and 4% slow
WARMED_STEP_S = 0.2  # a step runs in a loop, and the first after a pause is slower


class StepProgram(FunctionProgram):
    """Runs a StepTask."""

    task: StepTask

    def prepared(self) -> Callable[..., Any]:
        return with_keys(from_file(self.task), {"note": self.notes.setdefault, **self.task.keys})

    def set_up(self, operands: list[Any]) -> Stepper:
        operands, _ = split(self.arguments.given(operands, "copied"))
        if "compile" not in takes(self.function):
            if self.task.mode != "eager" and not self.adapter.compiles_state:
                raise Unsupported("compiling its step would freeze the state: take `compile`")
            made = Stepper.of(self.function(*operands))
            return replace(made, step=self.compiled(made.step))
        applied = []

        def compile(function: Callable[..., Any]) -> Callable[..., Any]:
            applied.append(function)
            return self.compiled(function)

        made = Stepper.of(self.function(*operands, compile=compile))
        if self.task.mode != "eager" and not applied:
            raise Unsupported("its set-up takes `compile`, and does not use it")
        return made

    def arrays_of(self, results: dict[str, Any]) -> dict[str, Array]:
        return arrays_of_steps(results, self.arrays.to_host)

    def end_to_end(self, hosts: list[Array | Csr], resident: list[Any]) -> EndToEndCall:
        """The first steps from new state."""
        start = clock()
        operands = self.uploads(hosts)
        uploaded = clock()
        stepper, results, seconds = self.set_up(operands), list[Any](), []
        setup_s = clock() - uploaded - self.compile_s

        def step() -> Any:
            before = clock()
            results[:] = [stepper.step()]
            self.wait(results[0])
            seconds.append(clock() - before)
            return results[0]

        outputs = stepper.first_steps(self.arrays_of, step)
        if self.task.keeps_result:
            outputs |= as_returned(outputs)
        waits_for_results = type(self.adapter).wait is not Adapter.wait and not self.waits_for_all
        if waits_for_results and not (stepper.state or self.on_device(results[0])):
            raise TypeError("its step must return an array, or there is nothing to wait for")
        # An optimiser that makes its own state in the first step is compiled again in the second.
        self.compile_s += (sum(seconds[1:-1]) - seconds[-1]) * (self.task.mode != "eager")
        times = CallTimes(uploaded - start, seconds[0], 0.0)
        return EndToEndCall([], results[0], outputs, times, setup_s=max(setup_s, 0.0), step=step)


def _at_risk(array: Array) -> float:
    """The share of values whose squares are not normal numbers. All, if it is nothing but zeros."""
    if not (is_float(array.dtype) and array.size):
        return 0.0
    info = np.finfo(np.float64 if array.real.itemsize == 8 else np.float32)
    sizes = np.abs(array.flat[:: array.size // SAMPLED_VALUES | 1]).astype(np.float64)
    safe = (sizes == 0) | ((sizes > np.sqrt(info.tiny)) & (sizes < np.sqrt(info.max)))
    return float(1 - safe.mean()) if sizes.any() else 1.0


class StepTimer(Timer):
    """Its one operand is the Stepper."""

    lasts: int | None = None
    """How many steps the state is trusted for, once it has been seen to drift."""

    @property
    def program(self) -> StepProgram:
        assert isinstance(self.source.program, StepProgram)
        return self.source.program

    def bound(self) -> Callable[[], Any]:
        return self.stepper.step

    def release(self) -> None:
        """The state stays, since setting it up may mean compiling."""
        self.last = None

    def discard(self) -> None:
        super().release()
        gc.collect()  # a model is full of cycles

    @property
    def stepper(self) -> Stepper:
        stepper: Stepper = self.operands[0]
        return stepper

    def renew(self, rng: random.Random, renewal: Renewal = "same") -> None:
        if self.operands:
            return
        hosts, start = self.source.hosts(rng), clock()
        operands = self.program.uploads(hosts)
        self.upload_s = clock() - start
        with self.program.around_call:
            self.operands, self.taken = [self.program.set_up(operands)], 0
            self.run(CHECKED_STEPS - 1)  # these pay for tracing, and for what is made on first use
            self.call_s = self.run(1)
        self.risks = self._risks()

    def warm_up(self, rng: random.Random) -> None:
        self.renew(rng)
        self.wait = self.program.waiter(self.last)

    def run(self, calls: int) -> float:
        """A step's result may be ready before its update is."""
        seconds, self.taken = super().run(calls), self.taken + calls
        if self.program.waits_for_all or not (self.program.needs_wait and self.stepper.state):
            return seconds
        parts, start = self.program.on_device(self.stepper.state()), clock()
        for part in parts:
            self.program.adapter.wait(part)
        return seconds + clock() - start

    def _risks(self) -> dict[str, float]:
        seen = {"step": self.last, "state": self.stepper.state and self.stepper.state()}
        return {name: _at_risk(array) for name, array in self.program.arrays_of(seen).items()}

    def end_to_end(self, rng: random.Random) -> CallTimes:
        self.renew(rng)
        call_s = self.run(1)
        arrays, start = self.program.to_fetch(self.last), clock()
        self.program.download(arrays)
        return CallTimes(self.upload_s, call_s, clock() - start)

    def last_outputs(self) -> dict[str, Array]:
        self.discard()
        return self.program.run(self.source.given).outputs

    def _steps(self, request: TakeTurn) -> tuple[int, int, int]:
        """Those that a set-up lasts for, and a turn's untimed and timed ones."""
        lasts = self.lasts or (WATCHED_STEPS if self.stepper.state else UNWATCHED_STEPS)
        most, warmed = lasts // TURNS_A_SETUP, request.warm or self.call_s < WARMED_STEP_S
        warm = min(round(WARM_S / self.call_s) or 1, most // 2) if warmed else 0
        return lasts, warm, max(min(round(SAMPLE_S / self.call_s), most), 1)

    def turn(self, request: TakeTurn) -> Turn:
        """One in which the state drifted is taken again, from a set-up that lasts half as long."""
        start, rng = clock(), random.Random(request.layout)
        self.renew(rng)
        while True:
            lasts, warm, timed = self._steps(request)
            if self.taken + warm + timed > lasts:
                self.discard()
                self.renew(rng)
            turn = super().turn(replace(request, renewal="same"))
            drifted = any(now > self.risks.get(n, 0) + 0.01 for n, now in self._risks().items())
            if not drifted or lasts == CHECKED_STEPS + 1:
                return replace(turn, setup_s=clock() - start - turn.wall_s, state_lasts=self.lasts)
            self.lasts = max(self.taken // 2, CHECKED_STEPS + 1)

    def _repeated(self, request: TakeTurn, rng: random.Random) -> list[Batch]:
        _, warm, timed = self._steps(request)
        if warm:
            self.run(warm)
        return [self._batch(timed)]
