"""What a cell computes, in the form in which a worker is told of it.

There is one type for each kind of task:

    Task
    ├── MethodTask          a method of the adapter, such as `matmul`
    ├── SearchTask          the adapter's two methods for `cosine_topk`
    └── FunctionTask        the user's own code
        ├── CallableTask    a function that was passed to `harness.compare`
        │   └── ModelTask   a model that was passed to it, or a function among models
        ├── ModelFileTask   an .onnx file
        └── FileTask        an entry of a workload file's FUNCTIONS
            └── StepTask    an entry of its SETUPS

`worker/programs.py` says which class runs each kind.
"""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import ClassVar

from harness.wire.arrays import Pickle

Keys = dict[str, int | float | str]
"""The values of a workload file's KEYS for one case, such as {"heads": 8}."""


@dataclass
class Task:
    """What every kind of task has. A cell that cannot run at all has just this."""

    _: KW_ONLY
    mode: str = "eager"
    """Either "eager", or one of the adapter's ways of compiling."""
    implementation: str | None = None
    """Which one to run, where the contender has several."""
    handicap: float = 0.0
    """The share by which `calibrate` slows each call on purpose."""
    preamble: str = ""
    """Python to run once in the process first: a remedy that `--explain` is trying."""


@dataclass
class MethodTask(Task):
    """Call one of the adapter's methods on the operands."""

    method: str
    densify: bool = False
    """Whether to turn a sparse operand into a dense one first."""


@dataclass
class Approximation:
    """What an approximate search declares of itself."""

    setting: str
    """The name of the setting that trades speed for recall, such as "nprobe"."""
    values: Sequence[int | float]
    """The values to try for that setting, cheapest first. There may be none."""
    score_error: float
    """How far its scores may be from the true cosines."""


@dataclass
class SearchTask(Task):
    """Build an index of the corpus once, and then find each query's nearest rows in it.

    The operands are the queries and the corpus.
    """

    INDEX_METHOD: ClassVar[str] = "cosine_index"
    SEARCH_METHOD: ClassVar[str] = "cosine_topk"

    k: int
    queries_per_call: int | None = None
    """More queries than this are searched in several calls. None means no limit."""
    approximation: Approximation | None = None
    """None for an exact search."""
    setting_value: int | float | None = None
    """The value of the approximation's setting to search with."""


@dataclass
class FunctionTask(Task):
    """Call a function of the user's."""

    entry: str
    """The contender's label or adapter's name under which the user listed the function."""
    _: KW_ONLY
    keeps_result: bool = False
    """Whether its outputs include the result as it was returned, for a function of `accept`."""


@dataclass
class Pickled:
    """A function of the caller's, with what a worker needs to have it just as the caller does."""

    function: Pickle
    """The function, followed by calls that give its modules the state that the caller's have."""
    own_files: dict[str, str]
    """The files of those modules, by module name."""
    marks: dict[str, str]
    """A hash of each function and library setting that is pickled by name, under MODULE:NAME."""
    python: Sequence[int]
    """The caller's major and minor version."""
    path: Sequence[str]
    """The folders that hold the caller's own modules."""
    prefix: str
    """The caller's `sys.prefix`."""
    source: str
    modules: Sequence[str] = ()
    """The installed modules that the arguments' classes come from."""
    tracked: Sequence[int] = ()
    """The positions of the operands whose gradients the framework is to record."""
    skipped_state: Sequence[int] = ()
    """The positions of the calls after the function that are not to be made. Each would restore a
    value that the caller has not changed, and that a variable of --env may have."""


@dataclass
class CallableTask(FunctionTask):
    """Call a function that was passed to `harness.compare`."""

    pickled: Pickled


@dataclass
class ModelTask(CallableTask):
    """Call a model that was passed to `harness.compare`, as it would be served."""

    dtype: str | None = None
    """The dtype to cast its weights and its float inputs to. None leaves them as they are."""
    is_function: bool = False
    """Whether it is a plain function that is compared with models, and is called as it is."""


@dataclass
class ModelFileTask(FunctionTask):
    """Call the model in an .onnx file."""

    path: str
    dtype: str | None = None
    """Always None, since a file is converted beforehand and not as it is loaded."""


@dataclass
class FileTask(FunctionTask):
    """Call an entry of a workload file's FUNCTIONS."""

    file: str
    shape: Sequence[int] = ()
    """The shape that the file's `inputs` was given. Empty if the operands come from --data."""
    keys: Keys = field(default_factory=dict)


@dataclass
class StepTask(FileTask):
    """Call an entry of a workload file's SETUPS, and time the step that it returns."""


def approximation_of(task: Task) -> Approximation | None:
    """Return what an approximate search declares, or None for any other task."""
    return task.approximation if isinstance(task, SearchTask) else None
