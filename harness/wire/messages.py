"""Everything that the parent can ask of a worker, each request with the type of its reply.

A `stem` is a path without an ending, from which the worker names the files that it writes.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar

from harness.wire.arrays import Operand, Outputs, Pickle, Stored
from harness.wire.errors import Status
from harness.wire.tasks import Approximation, Keys, Pickled, Task

if TYPE_CHECKING:
    from typing import dataclass_transform
else:
    dataclass_transform = lambda: lambda cls: cls  # noqa: E731 (a worker's Python 3.10 lacks it)

ENTRY_POINTS = "harness.frameworks"
R = TypeVar("R")
Q = TypeVar("Q", bound="Request[Any]")
Operands = Sequence[Operand]
Renewal = Literal["same", "unseen", "copied"]
"""The arguments of a call: those of the call before; ones that no cache can know; or those as
copies throughout, for a function that changes them."""


@dataclass_transform()
class Message:
    """Each subclass is a dataclass."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        dataclass(cls)


class Request(Message, Generic[R]):
    """A message whose reply is an R."""

    @classmethod
    def handled_by(cls: type[Q], handler: Callable[[Any, Q], R]) -> tuple[type, Callable[..., R]]:
        """An entry of the dispatch table. mypy holds the handler to this request and its reply."""
        return cls, handler


class Reply(Message):
    value: Any = None
    status: Status = "ok"
    reason: str = ""
    write_failed: bool = False
    cpu_s: float = 0.0
    """All the CPU time that the process has used so far."""


class Description(Message):
    """What an adapter's class says about itself, before its framework is imported."""

    name: str
    lineage: list[str]
    """Its name, and then those of the adapters that it extends."""
    requires: list[str]
    installed: bool
    install: str
    joins: str
    position: int
    modes: list[str]
    masks_gpus: bool
    splits_half_sums: bool
    methods: list[str]
    implementations: dict[str, list[str]]
    approximate: dict[str, Approximation]
    any_scale: bool
    sha256: str
    environment: dict[str, str]
    """The variables that it wants, once it has settings."""


class ListAdapters(Request[list[Description]]): ...


class LoadAdapter(Request[Description]):
    adapter: str
    device: str
    threads: int
    precision: str
    gpu_memory: int | None
    gpu_total_memory: int | None
    cache: str
    alone: bool = False
    borrowed: bool = False
    variation_seed: int = 0
    """For `calibrate`: the seed of some imports and allocations that make this process its own."""


class ImportFramework(Request[float]):
    """The reply is the seconds since the worker began to import anything."""


class Fork(Request[int | None]):
    """Make a copy of the process, which answers on the pipes at these paths.

    The reply is its process id, or None if this process cannot safely be copied.
    """

    requests: str
    replies: str
    log: str


class Reap(Request[None]):
    """Clear away the forks that have ended."""


class Build(Message):
    version: str
    details: dict[str, str]
    devices: dict[str, str]
    why_no_gpu: str | None


class DescribeBuild(Request[Build]): ...


class ListModules(Request[dict[str, str]]):
    """The version of each installed package in use, and a hash of each other module's source."""

    expected: Sequence[str] = ()
    """Modules to import first."""


class OwnCode(Message):
    sources: dict[str, str]
    """The text of each workload file."""
    hashes: dict[str, str]
    """Of each other module of the user's that has been loaded."""


class ReadOwnCode(Request[OwnCode]): ...


class TryFunction(Request[str | None]):
    """The reply is why the worker cannot have the function just as the caller has it, if so."""

    pickled: Pickled
    arguments: Pickle | None


class CallAccept(Request[bool]):
    """Call the user's function of `accept`: the caller's, or else the file's ACCEPT."""

    pickled: Pickled | None
    file: str | None
    got: Stored
    expected: Stored


class ReadSource(Request[str]):
    task: Task


class AdapterClass(Message):
    """The module that defines an adapter's class, and the class's name in that module."""

    module: str
    name: str


class LocateAdapter(Request[AdapterClass]):
    """Ask where the class of the worker's adapter is defined."""


class Evaluate(Request[Outputs]):
    """One call, for its output."""

    task: Task
    operands: Operands
    stem: str
    layout: str = "plain"


class CallTimes(Message):
    """Of one call from host arrays to host arrays."""

    upload_s: float
    call_s: float
    download_s: float

    @property
    def total_s(self) -> float:
        return self.upload_s + self.call_s + self.download_s


class Pilot(Request[list[CallTimes]]):
    """A few calls at a smaller size, from which to project a cell's time."""

    task: Task
    operands: Operands


class Traits(Message):
    """What a function's first call showed of how it must be called."""

    graph_breaks: bool = False
    """Whether it compiles only in pieces."""
    changes_arguments: bool = False
    """Whether it changes its arguments, so that every call needs new ones."""


class FirstCall(Message):
    outputs: Outputs
    traits: Traits
    times: CallTimes
    compile_s: float
    index_s: float | None
    setup_s: float | None
    device_peak_bytes: int | None
    notes: list[str]
    index_bytes: int | None = None
    process_bytes: int | None = None


class CellRequest(Request[R]):
    cell: str


class OpenCell(CellRequest[FirstCall]):
    """Make the first call, and keep the cell for further requests until CloseCell."""

    task: Task
    operands: Operands
    stem: str
    rotation: Stored | None = None
    """Rows that take the first operand's place in turn, in the timed calls."""
    steady: bool = False
    """Whether to take a few more steps, for the whole process's memory."""


class Probe(CellRequest[Outputs]):
    """The cell's function, compiled or not, on other operands of the same shape."""

    operands: Operands
    stem: str


class EndToEnd(Message):
    calls: list[CallTimes]
    host_peak_bytes: int | None
    device_peak_bytes: int | None


class TimeEndToEnd(CellRequest[EndToEnd]):
    """At `least` so many calls, up to `most` while `seconds` last, and the proof of `wait`."""

    PROVING_CALLS = 6
    least: int
    most: int
    seconds: float


class TestRemembering(CellRequest[float | None]):
    """The reply is how many times as quick it is on operands that it has seen, if that tells."""

    MOST_CALLS = 16  # of a slow function


class LoadFunction(Request[None]):
    """In a timing process: import or unpickle what is to be timed, without calling it."""

    task: Task
    traits: Traits


class StartTiming(CellRequest[None]):
    """In a timing process: load the operands, and warm up the function that was loaded."""

    MOST_CALLS = 3  # of a slow function
    MOST_WARM_S = 2.0  # for the further calls of a quicker one
    operands: Operands
    first: Outputs
    """The outputs that were checked."""
    rotation: Stored | None
    layout: int = 0
    kept_bytes: int = 0
    """How much freed memory glibc is to keep for the next call. 0 leaves it as it comes."""


class Turn(Message):
    """One sample: the `seconds` of a call, and the wall, CPU and queueing time of the turn."""

    seconds: float
    calls: int
    wall_s: float
    cpu_s: float
    queued_s: float | None
    page_faults: float | None = None
    """For each timed call, where the system counts them."""
    collected: bool = False
    """Whether the garbage collector ran."""
    setup_s: float = 0.0
    """Spent outside `wall_s`: on building a step's state anew, or on waiting for other threads."""
    beside_threads: bool = False
    """In the caller's process: whether other threads were still running when it began."""
    state_lasts: int | None = None
    """The steps after which that is done, if the state was seen to drift."""


class TakeTurn(CellRequest[Turn]):
    MOST_CALLS = 3  # of a slow function
    layout: int
    """Decides where arrays lie in memory. All the cells of a round get the same."""
    warm: bool
    """Whether to make untimed calls first."""
    renewal: Renewal = "same"


class TimeCollector(CellRequest[float]):
    """Take an untimed turn. The reply is the share of it that the garbage collector took."""

    turn: TakeTurn


class FetchLastOutput(CellRequest[Outputs | None]):
    """The reply is None if the last timed output has the same bits as the first."""

    stem: str


class TimeQueued(CellRequest[float]):
    """The seconds of a call, where so many are queued and waited for once."""

    BATCHES = 5
    calls: int


class CloseCell(CellRequest[None]): ...


class SlowLoop(Message):
    name: str
    code: str
    symmetric: bool
    grows: bool


class ListSlowLoops(Request[list[SlowLoop]]): ...


class SampleSlowLoop(Request[Outputs]):
    """For each element that is set: `rows`, `columns`, `values`, and `times` since the start."""

    number: int
    operand: Stored
    seconds: float
    stem: str


class WorkloadFile(Message):
    shapes: list[str]
    entries: dict[str, list[str]]
    """The names of each key's implementations. A lone function has none."""
    steps: bool
    keys: Keys
    has_reference: bool
    has_bound: bool
    has_trains_on: bool
    accept: str | None
    """Its ACCEPT, if that is text."""
    has_accept_function: bool


class FileRequest(Request[R]):
    file: str


class DescribeFile(FileRequest[WorkloadFile]): ...


class Form(Message):
    """Of one of the arrays that a file's `inputs` makes."""

    dtype: str
    rank: int
    size: int
    sparse: bool


class Rehearsal(Message):
    forms: list[Form]
    operations: float | None


class Rehearse(FileRequest[Rehearsal]):
    """Run the file's own NumPy code, to show its faults."""

    shape: Sequence[int]
    keys: Keys
    with_reference: bool


class TrainingBatch(Message):
    """What one training step takes, such as 128 "texts"."""

    count: int
    unit: str


class DescribeBatch(FileRequest[TrainingBatch]):
    """Call the file's `trains_on`."""

    shape: Sequence[int]
    keys: Keys


class MakeInputs(FileRequest[list[Operand]]):
    shape: Sequence[int]
    keys: Keys
    seed: int
    stem: str


class CallInFloat64(FileRequest[Outputs]):
    """The file's `reference` or `bound`."""

    name: str
    arguments: Sequence[float]
    keys: Keys
    operands: Operands
    stem: str
    keeps_result: bool = False
