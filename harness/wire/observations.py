"""The requests by which `--explain` observes a cell, and their replies.

A *cell* is one timed combination of a case, a contender and its settings. A *suspect* is something
that may make a cell slow, and a *remedy* is a change that may make it faster.
"""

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
    """The numerical libraries that did a call's work."""

    libraries: list[LibraryUse]
    suspects: list[AdapterSuspect]
    """What the adapters suspect of slowing the call, given those libraries."""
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
    """A line of Python that ran often enough in one call to be in a loop.

    It is the most frequent such line of the user's code, or failing that of any code.
    """

    place: str
    """The line as FILE:LINE, or as FUNCTION:LINE if its code has no file."""
    count: int
    """How often the line ran in the call."""
    share: float
    """The part of the call's time that went into interpreting Python, on this line or any other.
    It leaves out the steps that were long enough to be a library's work."""


class Profile(Message):
    """Where the time of a call went. Each share is a part of that time, from 0 to 1."""

    lines: list[Cost]
    """The user's own, from the most costly."""
    operations: list[Cost]
    copies: list[Cost]
    """Those of the operations that only copy or convert data."""
    compiling: float
    """The share that was spent in a framework's compiler, though the call was warmed up."""
    loop: Loop | None
    """The call's Python loop, or None if no line ran often enough."""
    page_faults: float | None
    """The share lost to page faults, measured as the time saved when malloc keeps freed memory
    for reuse. It is None if that was not tried."""


class ProfileCall(Request[Profile]):
    """Warm a task up, and then run it under several profilers in turn."""

    # The time limit allows for this many calls: a profiler can slow a Python loop many times over.
    MOST_CALLS = 100
    task: Task
    traits: Traits
    operands: Operands
    try_keeping_memory: bool
    """Whether to end by timing it with freed memory kept, which lasts as long as the process."""


class TimeTinyCall(Request[float | None]):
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
