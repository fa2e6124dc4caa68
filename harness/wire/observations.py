"""The requests by which `--explain` observes a cell, and their replies."""

from collections.abc import Sequence

from harness.wire.messages import Message, Operands, Request, Traits
from harness.wire.tasks import Task


class LibraryUse(Message):
    """A `frameworks.Library`, as it is sent."""

    name: str
    version: str
    instructions: str
    threads: int | None
    kernels: Sequence[str]


class AdapterRemedy(Message):
    """A `frameworks.Remedy`, as it is sent."""

    name: str
    environment: dict[str, str | None]
    code: str


class AdapterSuspect(Message):
    """A `frameworks.Suspect`, as it is sent."""

    kind: str
    because: str
    remedies: list[AdapterRemedy]


class LibraryReport(Message):
    libraries: list[LibraryUse]
    suspects: list[AdapterSuspect]
    """What the adapters make of those libraries."""
    thread_setting: str
    """How the framework's threads are set, with {} in place of the count."""


class ReportLibraries(Request[LibraryReport]):
    """In a process that has run nothing: make one call, with the libraries' own reports on."""

    task: Task
    traits: Traits
    operands: Operands


class Cost(Message):
    """The time of one line of source, or of one kind of operation, in a profiled call."""

    name: str
    count: float
    """How often it ran in a call."""
    share: float
    """Its part of the profiled call's time."""
    text: str = ""
    """A line's source, if that may be quoted."""


class Loop(Message):
    """The line of Python that ran most often in a call."""

    place: str
    count: int
    share: float
    """The part of the call's time that went into short steps of Python, wherever they were."""


class Profile(Message):
    """Where the time of a call went. Each share is a part of that time, from 0 to 1."""

    lines: list[Cost]
    """The user's own, from the most costly."""
    operations: list[Cost]
    copies: list[Cost]
    """Those of the operations that only copy or convert data."""
    compiling: float
    loop: Loop | None
    page_faults: float | None
    """The share that is saved by keeping freed memory. None if that was not tried."""


class ProfileCall(Request[Profile]):
    """Warm a task up, and then run it under several profilers in turn."""

    MOST_CALLS = 100  # a profiler can slow a Python loop many times over
    task: Task
    traits: Traits
    operands: Operands
    try_keeping_memory: bool
    """Whether to end by timing it with freed memory kept, which lasts as long as the process."""


class TimeTinyCall(Request[float]):
    """The reply is the seconds of a call on operands that are cut down to almost nothing."""

    task: Task
    traits: Traits
    operands: Operands


class Peaks(Message):
    """The most that the CPU's cores were seen to do together."""

    float32_flops: float
    float64_flops: float
    """Floating-point operations a second."""
    memory_bytes_s: float


class MeasurePeaks(Request[Peaks]):
    threads: int
