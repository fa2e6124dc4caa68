"""What a worker keeps between requests."""

from dataclasses import dataclass, field

from frameworks import Adapter
from harness.wire.arrays import Outputs
from harness.worker.program import Program
from harness.worker.timer import Timer


@dataclass
class LiveCell:
    """A cell that has made its first call, and is ready for further requests."""

    program: Program
    timer: Timer
    first: Outputs
    """The outputs of that call."""


@dataclass
class State:
    """Every handler's first argument."""

    started: float
    """When the worker began to import anything, by `time.perf_counter`."""
    adapter: Adapter = field(default_factory=Adapter)
    cells: dict[str, LiveCell] = field(default_factory=dict)
    """The open cells, by id."""
    leftovers: list[object] = field(default_factory=list)
    """Blocks of memory that are held only so that later ones lie elsewhere."""
    forks: list[int] = field(default_factory=list)
    """The ids of the processes that were forked from this one."""
    loaded: Program | None = None
    """What a timing process is to time."""
    programs: dict[str, Program] = field(default_factory=dict)
    """Those that `Evaluate` has used, by the `repr` of their tasks."""
