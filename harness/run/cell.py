"""What has been measured of one cell so far.

A *cell* is one computation at one size, run by one framework with one set of options. Its output is
first checked against the *reference*, the trusted answer: on the input that will be timed, and on
*probes*, which are extra inputs made to expose faults. It is then timed in *rounds*, in each of
which the cells being compared take one *turn*, or timed sample, each. The checks run in the
framework's process, the *worker*. Most cells take their turns in a series of fresh *timing
processes* instead.

A cell is measured in *steps*. Each step is a function that takes a `Measurement` and returns a copy
with more filled in, or raises Failure. `Measurement.then` runs a series of them.
"""

from bisect import bisect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from statistics import median

import numpy as np

from harness.agreement.outcome import Outcome
from harness.agreement.result_check import mode_key
from harness.model.results import Agreement, Latency, Phases
from harness.run.exports import VariantFile
from harness.run.gpus import ClockReading
from harness.run.remote_cell import RemoteCell
from harness.wire import messages
from harness.wire.arrays import Outputs
from harness.wire.errors import Failure
from harness.wire.models import ServingFacts
from harness.workloads.base import CheckedInput

Step = Callable[["Measurement"], "Measurement"]

SCALE_PROBE_INDEX = 1  # among a cosine's checks, its probe of very short and very long rows


@dataclass(frozen=True)
class Judged:
    """A cell's outputs for one input, and the outcome of checking them."""

    name: str
    """The name of the check, such as "bound" or "exact"."""
    outputs: Outputs
    outcome: Outcome
    title: str
    """The words that introduce a mismatch on this input."""


@dataclass(frozen=True)
class Measurement:
    """All that is known of a cell. A field is None or empty until a step fills it in."""

    remote: RemoteCell
    """The handle through which the cell is run in its worker."""
    failure: Failure | None = None
    """Why the cell gets no time. Once this is set, no further step runs."""

    # How the cell is run and judged.
    needs_whole_gpu: bool = False
    """Whether it is to have its GPU to itself, in a new worker."""
    split_sums: bool = False
    """Whether its checks allow for half-precision sums that are rounded chunk by chunk."""
    norm_range: tuple[float, float] | None = None
    """The least and greatest row norm at which a cosine must be right. None means every norm."""
    tuned: str | None = None
    """The setting that was chosen for an approximate search, such as "nprobe=8"."""
    notes: Sequence[str] = ()

    # From before the rounds.
    projected_s: float | None = None
    """The projected time of a call, for a cell that was skipped as too slow."""
    first: messages.FirstCall | None = None
    """The outputs of its first call, and what that call cost."""
    judged: Sequence[Judged] = ()
    """The checks so far: the timed input first, then the probes, then the last output."""
    agreement: Agreement | None = None
    subnormal_share: float | None = None
    """The largest share of subnormal values in any of its inputs and outputs."""
    phases: Phases | None = None
    latency: Latency | None = None
    call_s: float = 0.0
    """A first estimate of the time of a call."""
    least_unseen_s: float = 0.0
    """The least time of a call on values that it had not seen, which no cache can have helped."""
    host_peak_bytes: int | None = None
    device_peak_bytes: int | None = None

    # For a variant of a model.
    model_file: VariantFile | None = None
    """The .onnx file that it runs, if it runs one."""
    serving: ServingFacts | None = None
    examples: int | None = None
    """The number of examples on which it was judged."""
    too_inaccurate: str | None = None
    """Why it is only timed for the record, and is not to be ranked. None if it may be ranked."""

    # From the rounds.
    turns: dict[int, messages.Turn] = field(default_factory=dict)
    """Its timed samples, by the number of the round."""
    starts: dict[int, float] = field(default_factory=dict)
    """The seconds that each timing process took to start, by the first round that it served.

    They include ending the process before it. This is empty for a cell that is timed in its worker.
    """
    keeps_memory: bool = False
    """Whether its timing processes keep freed memory, which a plain script does not."""
    renewal: messages.Renewal = "same"
    """Whether the calls of its last rounds got the same arguments each time, or new ones."""
    clock_readings: Sequence[ClockReading] = ()
    """Its GPU's clocks after each turn."""
    neighbours: float = 0.0
    """The number of cores that other programs kept busy during its rounds."""
    stolen: float = 0.0
    """The share of its median round that a hypervisor took."""

    # From after the rounds.
    collector_share: float | None = None
    """The share of its time that Python's garbage collector takes."""
    remembering: float | None = None
    """How many times as fast it is on values that it has seen, if it caches its results."""
    queued_call_s: float | None = None
    """The time of a call on a GPU, where many are queued and waited for once."""

    @property
    def checks(self) -> list[CheckedInput]:
        """The inputs on which it is judged, each with its check: the timed input, then the probes.

        The reference computes them when they are first asked for, which may be slow.
        """
        remote = self.remote
        dtype, reference, approximation = remote.key.dtype, remote.reference, remote.approximation
        if approximation:
            # If the search has a setting, its value is chosen on half 0 of the queries, so recall
            # is judged on half 1. None judges it on all of the queries.
            half = 1 if approximation.values else None
            return [
                reference.scores_check(dtype, approximation),
                reference.recall_check(dtype, approximation, half),
            ]
        checks = [
            self._with_specific_check(checked)
            for checked in reference.checks(dtype, self.split_sums)
        ]
        if self.norm_range:
            checks[SCALE_PROBE_INDEX] = reference.scale_probe(dtype, self.norm_range)
        return checks

    def _with_specific_check(self, checked: CheckedInput) -> CheckedInput:
        """Return the input with the most specific check that it has for this cell.

        A user's functions are compared with each other beforehand. What that showed of one of them,
        such as a fault, is carried by a check for that function, or for one mode of it.
        """
        function = self.remote.planned.function
        for_mode = checked.by_function.get(mode_key(function, self.remote.key.mode))
        for_function = checked.by_function.get(function)
        if self.remote.planned.variant_of:
            for_mode = None  # that is for an output that is itself the truth, unlike a remedy's
        return replace(checked, check=for_mode or for_function or checked.check)

    @property
    def failed_checks(self) -> list[Judged]:
        """The checks so far that found its output wrong."""
        return [judged for judged in self.judged if judged.outcome.failure]

    @property
    def rounds(self) -> list[int]:
        """The numbers of the rounds in which it took a turn."""
        return list(self.turns)

    @property
    def samples_s(self) -> list[float]:
        """The time of one call in each of its turns."""
        return [turn.seconds for turn in self.turns.values()]

    @property
    def turns_wall_s(self) -> float:
        """The wall time of all its turns together."""
        return sum(turn.wall_s for turn in self.turns.values())

    @property
    def processes(self) -> list[int]:
        """Which timing process took each sample, counting from 1 at the first sample."""
        first_rounds = list(self.starts)
        # A turn is taken by the latest process, so count the processes started up to its round.
        started_by_then = [bisect(first_rounds, round_number) for round_number in self.turns]
        # The earliest processes may have no samples left, since turns can be discarded.
        return [count - started_by_then[0] + 1 for count in started_by_then]

    @property
    def start_s(self) -> float:
        """The expected time to end its timing process and start the next one."""
        return median(self.starts.values())

    @property
    def page_faults(self) -> float | None:
        """The page faults of one call in the median turn. None if the system counts none."""
        counts = [turn.page_faults for turn in self.turns.values() if turn.page_faults is not None]
        return median(counts) if counts else None

    @property
    def core_wait_share(self) -> float | None:
        """The share of a turn for which its threads waited for a core, as an upper quartile.

        This is None if the system does not report such waits.
        """
        turns = self.turns.values()
        shares = [turn.queued_s / turn.wall_s for turn in turns if turn.queued_s is not None]
        return float(np.percentile(shares, 75)) if shares else None

    def then(self, *steps: Step) -> "Measurement":
        """Run the steps in order, and stop at the first that fails.

        If a step raises Failure, the cell is closed and the result holds that failure.
        """
        cell = self
        for step in steps:
            if cell.failure:
                break
            try:
                cell = step(cell)
            except Failure as failure:
                cell.remote.close()
                return replace(cell, failure=failure)
        return cell
