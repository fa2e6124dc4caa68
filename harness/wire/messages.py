"""Everything that the parent can ask of a worker, each request with the type of its reply.

A `stem` is a path without an ending, from which the worker names the files that it writes.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from harness.wire.arrays import Outputs, Stored, StoredCsr
from harness.wire.errors import Status

if TYPE_CHECKING:
    from typing import dataclass_transform
else:
    dataclass_transform = lambda: lambda cls: cls  # noqa: E731 (a worker's Python 3.10 lacks it)

ENTRY_POINTS = "harness.frameworks"
R = TypeVar("R")
Q = TypeVar("Q", bound="Request[Any]")
Operands = Sequence[Stored | StoredCsr]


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


class Task(Message):
    """What an adapter is to compute: one of its methods, or its function in a workload `file`."""

    method: str
    mode: str = "eager"
    file: str | None = None
    arguments: Sequence[int] = ()
    index: str | None = None
    """A method that turns the last operand into what stays on the device."""
    shape: Sequence[int] = ()
    """What the file's `inputs` was given, unless the operands are the user's data."""
    densify: bool = False
    handicap: float = 0.0
    """The share by which `calibrate` slows it on purpose."""


class Description(Message):
    """What an adapter's class says about itself, before its framework is imported."""

    name: str
    requires: list[str]
    installed: bool
    install: str
    joins: str
    position: int
    modes: list[str]
    masks_gpus: bool
    splits_half_sums: bool
    methods: list[str]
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
    history: int = 0
    """For `calibrate`: the seed of some imports and allocations that make this process its own."""


class ImportFramework(Request[float]):
    """The reply is the seconds since the worker began to import anything."""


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


class ReadSource(Request[str]):
    task: Task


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


class FirstCall(Message):
    outputs: Outputs
    times: CallTimes
    compile_s: float
    index_s: float | None
    device_peak_bytes: int | None


class CellRequest(Request[R]):
    cell: str


class OpenCell(CellRequest[FirstCall]):
    """Make the first call. From its first turn until CloseCell, a cell's operands stay uploaded."""

    task: Task
    operands: Operands
    stem: str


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


class Turn(Message):
    """One sample: the `seconds` of a call, and the wall, CPU and queueing time of the turn."""

    seconds: float
    calls: int
    wall_s: float
    cpu_s: float
    queued_s: float | None
    cpu_total_s: float = 0.0
    """From the start of the process to the end of the timed calls."""
    remembering: float | None = None
    """How many times as quick it is on operands that it has seen, if it is suspiciously so."""


class TakeTurn(CellRequest[Turn]):
    MOST_CALLS = 17  # of a slow function, when it is tested for remembering its results
    layout: int
    """Decides where arrays lie in memory. All the cells of a round get the same."""
    warm: bool
    """Whether to make untimed calls first."""
    unseen: bool = False
    """Whether every call gets values that no call has had."""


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
    adapters: list[str]
    has_reference: bool
    has_bound: bool


class DescribeFile(Request[WorkloadFile]):
    file: str


class Rehearse(Request[int]):
    """Run the file's own NumPy code, to show its faults. The reply counts the inputs' numbers."""

    file: str
    shape: Sequence[int]
    with_reference: bool


class MakeInputs(Request[list[Stored]]):
    file: str
    shape: Sequence[int]
    seed: int
    stem: str


class CallInFloat64(Request[Outputs]):
    """The file's `reference` or `bound`."""

    file: str
    name: str
    arguments: Sequence[float]
    operands: Sequence[Stored]
    stem: str
