"""What a worker keeps between requests."""

from dataclasses import dataclass, field

from frameworks import Adapter
from harness.wire.arrays import Outputs
from harness.worker.program import Program
from harness.worker.timer import Timer


@dataclass
class LiveCell:
    """A cell that is open in this process, and ready for further requests."""

    program: Program
    timer: Timer
    first_outputs: Outputs
    """The stored outputs of the cell's first call, which the parent checks."""


@dataclass
class State:
    """All that a worker keeps between requests. It is every handler's first argument."""

    started: float
    """When the worker began to import anything, by `time.perf_counter`."""
    adapter: Adapter = field(default_factory=Adapter)
    """The contender's adapter. Until `LoadAdapter`, it is an instance of the base class."""
    cells: dict[str, LiveCell] = field(default_factory=dict)
    """The open cells, by id."""
    held_blocks: list[object] = field(default_factory=list)
    """Blocks of memory that are held only so that later ones lie elsewhere."""
    forks: list[int] = field(default_factory=list)
    """The ids of the processes that were forked from this one, and have not been reaped."""
    timed_program: Program | None = None
    """The program that `LoadFunction` loaded. It is None except in a timing process."""
    programs: dict[str, Program] = field(default_factory=dict)
    """The programs that `Evaluate` keeps for reuse, by the `repr` of their tasks."""
