"""Everything that the parent can ask of a worker, each request with the type of its reply.

The parent is the harness's main process, and a worker is a process that runs one framework. A
subclass of `Request[R]` is answered by a `Reply` whose value is an R. The other messages are such
values. A `stem` is a path without an ending, from which the worker names the files that it writes.
Fields that end in `_s` are in seconds.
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
"""Which arguments each timed call gets.

"same" means those of the call before. "unseen" means ones that no cache can know. "copied" means
unseen ones that are copies throughout, for a function that changes its arguments.
"""


@dataclass_transform()
class Message:
    """Something that can be sent on a pipe. Each subclass is made a dataclass."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        dataclass(cls)


class Request(Message, Generic[R]):
    """A message whose reply is an R."""

    @classmethod
    def handled_by(cls: type[Q], handler: Callable[[Any, Q], R]) -> tuple[type, Callable[..., R]]:
        """Return an entry of the dispatch table. mypy checks the handler's request and reply."""
        return cls, handler


class Reply(Message):
    """A worker's answer to any request: a value, or the status and reason of a failure."""

    value: Any = None
    status: Status = "ok"
    reason: str = ""
    write_failed: bool = False
    """Whether the failure was a file that could not be written, which ends the run."""
    cpu_s: float = 0.0
    """All the CPU time that the process has used so far."""


class WatchMemory(Message):
    """A worker's question to the parent during a request, where it cannot measure its own peak.

    The parent's `Reply` has the resident bytes at a "start", and their peak since then at a "stop".
    """

    action: Literal["start", "stop"]
    pid: int


class Description(Message):
    """What an adapter's class says about itself, before its framework is imported.

    Most fields copy the attribute of that name, which `frameworks/_adapter.py` explains.
    """

    name: str
    display_name: str
    lineage: list[str]
    """The adapter's name, and then the names of the adapters that it extends."""
    requires: list[str]
    installed: bool
    install: str
    joins: str
    position: int
    modes: list[str]
    graph_modes: list[str]
    masks_gpus: bool
    splits_half_sums: bool
    methods: list[str]
    implementations: dict[str, list[str]]
    """The names of the implementations of each method that has several."""
    approximate: dict[str, Approximation]
    """What each approximate search declares, by its name."""
    any_scale: bool
    how_to_compile: dict[str, str]
    how_to_convert: dict[str, str]
    sha256: str
    performance_variables: list[str]
    reserved_variables: dict[str, str]
    environment: dict[str, str]
    """The environment variables that the adapter wants, once it has settings."""


class ListAdapters(Request[list[Description]]):
    """Describe each built-in adapter."""


class LoadAdapter(Request[Description]):
    """Create the worker's adapter with these settings, without importing its framework yet."""

    adapter: str
    device: str
    threads: int
    precision: str
    gpu_memory: int | None
    gpu_total_memory: int | None
    cache: str
    alone: bool = False
    """Whether the worker has its GPU to itself."""
    borrowed: bool = False
    """Whether the process is the user's own, whose settings are to be left alone."""
    variation_seed: int = 0
    """For `calibrate`: the seed of some imports and allocations that make this process its own."""
    contender_variables: Sequence[str] = ()
    """The names of the contender's own variables, which the adapter's must not replace."""


class ImportFramework(Request[float]):
    """Import and set up the framework.

    The reply is the seconds since the worker began to import anything.
    """

    modules: Sequence[str] = ()
    """Further modules to import, so that the process's forks need not each import them."""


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
    """The installed build of a framework: its version, and the devices that it can use."""

    version: str
    details: dict[str, str]
    devices: dict[str, str]
    why_no_gpu: str | None
    """The adapter's reason for finding no GPU. None if it has one, or gives no reason."""
    known_slowness: str | None


class DescribeBuild(Request[Build]):
    """Describe the build of the framework that the worker has imported."""


class ListModules(Request[dict[str, str]]):
    """List the modules in use.

    The reply has the version of each installed package, and a hash of each other module's source.
    """

    expected: Sequence[str] = ()
    """Modules to import first."""


class OwnCode(Message):
    """The user's own code that a worker has loaded."""

    sources: dict[str, str]
    """The text of each workload file."""
    hashes: dict[str, str]
    """A hash of each other module of the user's that has been loaded."""


class ReadOwnCode(Request[OwnCode]):
    """Report the user's own code that the worker has loaded."""


class FindUnchangedState(Request[list[int]]):
    """Find the values in a function's state that a new import of their modules gives anyway.

    The reply has their positions in that state. Nothing is restored.
    """

    pickled: Pickled


class TryFunction(Request[str | None]):
    """Try to load one of the caller's functions, and its arguments.

    The reply is None if the worker has it just as the caller does, and otherwise the reason.
    """

    pickled: Pickled
    arguments: Pickle | None


class CallAccept(Request[bool]):
    """Call the user's function of `accept`: the caller's, or else the file's ACCEPT."""

    pickled: Pickled | None
    file: str | None
    got: Stored
    expected: Stored


class ReadSource(Request[str]):
    """Ask for the source text of the code that a task runs."""

    task: Task


class AdapterClass(Message):
    """The module that defines an adapter's class, and the class's name in that module."""

    module: str
    name: str


class LocateAdapter(Request[AdapterClass]):
    """Ask where the class of the worker's adapter is defined."""


class Evaluate(Request[Outputs]):
    """Make one untimed call, and store its outputs."""

    task: Task
    operands: Operands
    stem: str
    layout: str = "plain"
    """How the operands are to lie in memory: a key of `arrays.LAYOUTS`."""


class CallTimes(Message):
    """The times of the three stages of one call from host arrays to host arrays."""

    upload_s: float
    call_s: float
    download_s: float

    @property
    def total_s(self) -> float:
        return self.upload_s + self.call_s + self.download_s


class Pilot(Request[list[CallTimes]]):
    """Time a few calls at a smaller size, from which to project a cell's time."""

    task: Task
    operands: Operands


class Traits(Message):
    """What a function's first call showed of how it must be called."""

    graph_breaks: bool = False
    """Whether the function compiles only in pieces."""
    changes_arguments: bool = False
    """Whether it changes its arguments, so that every call needs new ones."""


class FirstCall(Message):
    """The outputs of a cell's first call, and what it cost. None means not measured."""

    outputs: Outputs
    traits: Traits
    times: CallTimes
    compile_s: float
    index_s: float | None
    """The time taken to build a search's index."""
    setup_s: float | None
    """The time taken by the set-up that returned a step."""
    device_peak_bytes: int | None
    notes: list[str]
    index_bytes: int | None = None
    process_bytes: int | None = None
    """The process's peak memory over some later steps, if `OpenCell.steady` asked for it."""


class CellRequest(Request[R]):
    """A request about one cell, which `cell` names."""

    cell: str


class OpenCell(CellRequest[FirstCall]):
    """Make the first call, and keep the cell for further requests until CloseCell."""

    task: Task
    operands: Operands
    stem: str
    rotation: Stored | None = None
    """Rows that take the first operand's place in turn, in the timed calls."""
    steady: bool = False
    """Whether to take a few more steps, to measure the whole process's memory."""


class Probe(CellRequest[Outputs]):
    """Call the cell's function, compiled or not, on other operands of the same shape."""

    operands: Operands
    stem: str


class EndToEnd(Message):
    """The times and peak memory of calls from host arrays to host arrays."""

    calls: list[CallTimes]
    host_peak_bytes: int | None
    device_peak_bytes: int | None


class TimeEndToEnd(CellRequest[EndToEnd]):
    """Time calls from host arrays to host arrays, and test that the adapter's `wait` waits.

    It makes at least `least` calls, and goes on up to `most` while `seconds` last.
    """

    PROVING_CALLS = 6
    least: int
    most: int
    seconds: float


class TestRemembering(CellRequest[float | None]):
    """Test whether the function caches its results.

    The reply is how many times as fast it is on operands that it has seen as on new ones, or None
    if the test cannot tell.
    """

    MOST_CALLS = 16  # the most calls that this request makes of a slow function


class LoadFunction(Request[None]):
    """In a timing process: import or unpickle what is to be timed, without calling it."""

    task: Task
    traits: Traits


class StartTiming(CellRequest[None]):
    """In a timing process: load the operands, and warm up the function that was loaded."""

    MOST_CALLS = 3  # the most calls that this request makes of a slow function
    MOST_WARM_S = 2.0  # the longest that the further calls of a quicker function take
    operands: Operands
    first: Outputs
    """The outputs that were checked."""
    rotation: Stored | None
    """Rows that take the first operand's place in turn. None keeps that operand."""
    layout: int = 0
    """The seed that decides where arrays lie in memory."""
    kept_bytes: int = 0
    """How much freed memory glibc is to keep for the next call. 0 leaves it as it comes."""


class Turn(Message):
    """One timed sample of one cell.

    `seconds` is the time of one call. `wall_s`, `cpu_s` and `queued_s` are those of the whole turn.
    """

    seconds: float
    calls: int
    wall_s: float
    cpu_s: float
    queued_s: float | None
    """The time spent waiting for a CPU. None where the system does not report it."""
    page_faults: float | None = None
    """The page faults per timed call. None where the system does not count them."""
    collected: bool = False
    """Whether the garbage collector ran."""
    setup_s: float = 0.0
    """The time outside `wall_s` spent rebuilding a step's state, or waiting for other threads."""
    beside_threads: bool = False
    """In the caller's process: whether other threads were still running when it began."""
    state_lasts: int | None = None
    """The number of steps after which a step's state is rebuilt. None unless it drifted."""
    helpers_cpu_s: float = 0.0
    """The part of `cpu_s` that was not used by the thread that made the calls."""


class TakeTurn(CellRequest[Turn]):
    """Take one timed sample of the cell."""

    MOST_CALLS = 3  # the most calls that this request makes of a slow function
    layout: int
    """The seed that decides where arrays lie in memory. A round's cells all get the same."""
    warm: bool
    """Whether to make untimed calls first."""
    renewal: Renewal = "same"


class TimeCollector(CellRequest[float]):
    """Take an untimed turn. The reply is the share of it that the garbage collector took."""

    turn: TakeTurn


class FetchLastOutput(CellRequest[Outputs | None]):
    """Store the last timed call's outputs. The reply is None if their bits equal the first's."""

    stem: str


class TimeQueued(CellRequest[float]):
    """Queue `calls` calls and wait once for them all. The reply is the seconds per call."""

    BATCHES = 5
    calls: int


class CloseCell(CellRequest[None]):
    """Forget the cell, and free what it holds."""


class SlowLoop(Message):
    """One of the adapter's deliberately slow loops, which the `pitfalls` command times."""

    name: str
    code: str
    symmetric: bool
    grows: bool


class ListSlowLoops(Request[list[SlowLoop]]):
    """List the adapter's slow loops."""


class SampleSlowLoop(Request[Outputs]):
    """Run the slow loop at position `number` in the list, for about `seconds`.

    The outputs are `rows`, `columns`, `values`, and `times` since the start. Each has an entry for
    every element of the result that the loop has set.
    """

    number: int
    operand: Stored
    seconds: float
    stem: str


class WorkloadFile(Message):
    """What a workload file defines."""

    shapes: list[str]
    entries: dict[str, list[str]]
    """The implementations' names under each key of FUNCTIONS or SETUPS. A lone function has none.
    """
    steps: bool
    """Whether the entries are those of SETUPS."""
    keys: Keys
    has_reference: bool
    has_bound: bool
    has_trains_on: bool
    accept: str | None
    """The file's ACCEPT if that is text, and otherwise None."""
    has_accept_function: bool


class FileRequest(Request[R]):
    """A request about the workload file at the path `file`."""

    file: str


class DescribeFile(FileRequest[WorkloadFile]):
    """Load a workload file, and report what it defines."""


class Form(Message):
    """The dtype, rank and number of elements of an array that a file's `inputs` makes."""

    dtype: str
    rank: int
    size: int
    sparse: bool


class Rehearsal(Message):
    """What a trial of a workload file showed at one shape."""

    forms: list[Form]
    operations: float | None
    """The number of operations in a call. None if the file does not say."""


class Rehearse(FileRequest[Rehearsal]):
    """Run the file's own NumPy code, so that its faults show before anything is timed."""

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
    """Call the file's `inputs` with this seed, and store the arrays that it makes."""

    shape: Sequence[int]
    keys: Keys
    seed: int
    stem: str


class CallInFloat64(FileRequest[Outputs]):
    """Call the file's `reference` or `bound`, as `name` says, on the operands in float64."""

    name: str
    arguments: Sequence[float]
    """Numbers to pass beside the operands: for `bound`, the dtype's epsilon."""
    keys: Keys
    operands: Operands
    stem: str
    keeps_result: bool = False
    """Whether the outputs include the result as it was returned, for a function of `accept`."""
