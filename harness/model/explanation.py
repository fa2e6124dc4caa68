"""What `--explain` found out about a cell, as results.json stores it.

A *cell* is one timed combination of a case, a contender and its settings. A *remedy* is a change
that may make it faster. To *race* remedies is to time them against the unchanged cell in *rounds*,
in each of which every one is timed once. A few short rounds choose the best remedy for each
suspected cause, and new rounds then confirm its gain.
"""

# Pydantic copies a mutable default for each instance, so the lists and dicts below are safe.
# ruff: noqa: RUF012

from harness.model.cell import Versus
from harness.model.record import Record
from harness.wire.errors import Status

LEAST_GAIN = 1.2
"""A remedy helps if it is surely faster, and by at least this factor."""


class Library(Record):
    """A numerical library that was seen to work during a call."""

    name: str
    version: str
    instructions: str
    """The instruction set, or the kind of processor, that its kernels were chosen for."""
    threads: int | None
    kernels: list[str]


class Cost(Record):
    """The time of one line of source, or of one kind of operation, under a profiler."""

    name: str
    """FILE:LINE, or the operation's."""
    count: float
    """How often it ran in a call."""
    share: float
    """Its part of the call's time. A line's includes whatever that calls."""
    text: str = ""
    """The line, if it is in a compared function or a workload file."""


class Limit(Record):
    """The least time in which this machine's CPU could do a call, by the roofline model."""

    peak_flops: float
    """The most floating-point operations a second that were measured, in the cell's precision."""
    peak_bytes_s: float
    """The most bytes a second that were measured to and from main memory."""
    operations: float | None
    """The textbook's count for a call. Null if it is not known."""
    bytes: int
    """The size of the call's operands and result together."""

    @property
    def arithmetic_s(self) -> float:
        return (self.operations or 0.0) / self.peak_flops

    @property
    def memory_s(self) -> float:
        return self.bytes / self.peak_bytes_s


class Cause(Record):
    """A reason for which a cell is slow. It was measured, or proved by a remedy that helps."""

    kind: str
    """A name of a few words, such as "Python loop"."""
    because: str
    """It completes "It is slow because …"."""
    share: float
    """The part of the cell's time that it accounts for."""


class Trial(Record):
    """One remedy that was raced against the cell as it was."""

    name: str
    """It completes "With …"."""
    cause: str
    """The `kind` of the cause that it was tried for."""
    suspicion: str
    """What was seen that suggested it. It is a cause only if it is among the `causes`."""
    paste: str
    """The lines that apply it."""
    status: Status
    reason: str | None = None
    """Why it failed, or how its output disagreed."""
    checked: bool = False
    """Whether its output could be checked, as the cell's own was."""
    first_ratio: float | None = None
    """Its time over the cell's, in the short rounds by which remedies are chosen."""
    confirmed: Versus | None = None
    """The same from new rounds, if it was chosen. Only this decides whether it helps."""
    versus_fastest: Versus | None = None
    """Its time over that of the fastest cell, from those new rounds."""

    @property
    def is_unsure_gain(self) -> bool:
        """Whether its gain in the new rounds would be enough, were it sure."""
        confirmed = self.confirmed
        if confirmed is None:
            return False
        return confirmed.verdict == "unsure" and confirmed.ratio * LEAST_GAIN <= 1

    @property
    def helps(self) -> bool:
        confirmed = self.confirmed
        if confirmed is None:
            return False
        return confirmed.verdict == "faster" and confirmed.ratio * LEAST_GAIN <= 1


class Explanation(Record):
    """Why one cell takes the time that it does, and what makes it faster."""

    cell: str
    fastest: str | None
    """The cell that it is well behind. Null if it had no rival."""
    causes: list[Cause] = []
    """From the one that accounts for most."""
    trials: list[Trial] = []
    libraries: list[Library] = []
    # The keys are kinds of cost, such as "compiling", "copies" and "Python loop".
    shares: dict[str, float] = {}
    """The part of a call's time that goes to each of several things. They may overlap."""
    lines: list[Cost] = []
    operations: list[Cost] = []
    limit: Limit | None = None
    notes: list[str] = []
    """What could not be observed or tried, and why."""
