"""The base class of every adapter."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

from frameworks._knowledge import (
    INSTRUCTION_VARIABLES,
    Library,
    Operation,
    Suspect,
    library_suspects,
)
from frameworks._models.base import ServedModel

Host = NDArray[Any]
"""A NumPy array in main memory, as opposed to a framework's array on a device."""
F = TypeVar("F", bound=Callable[..., None])


class Unsupported(Exception):
    """The framework cannot do this. The message says why, and the cell is not a failure."""


def plain(array: Host) -> Host:
    """Return the array writable, in C order and in native byte order, copied only if need be."""
    if array.flags.carray and array.dtype.isnative and min(array.strides, default=0) >= 0:
        return array
    return array.astype(array.dtype.newbyteorder("="), order="C")


def memory_of(view: Host) -> tuple[Host, list[int]]:
    """Return all the memory that a view spans, as a flat array, and its strides in elements."""
    if min(view.strides) < 0:
        raise Unsupported("it has no negative strides")
    steps = [step // view.itemsize for step in view.strides]
    length = 1 + sum((side - 1) * step for side, step in zip(view.shape, steps, strict=True))
    raw = np.lib.stride_tricks.as_strided(
        view.view(f"V{view.itemsize}"), (length,), (view.itemsize,)
    )
    return raw.view(view.dtype), steps


def whole_device(wait: F) -> F:
    """Mark a `wait` that waits for all of the device's work, and so serves several results."""
    wait.whole_device = True  # type: ignore[attr-defined]
    return wait


def gpu_only(wait: F) -> F:
    """Mark a `wait` that has nothing to do on the CPU, so that the timed loop leaves it out."""
    wait.gpu_only = True  # type: ignore[attr-defined]
    return wait


def get_gpu_build(cause: str, by_hand: str) -> str:
    """Return a message for `why_no_gpu`: the cause, and how to install a CUDA build.

    `by_hand` is the instruction for a user who has no clone, and so no bootstrap.py.
    """
    if sys.platform == "darwin":
        return "it has no GPU build for macOS"
    return f"{cause}: in a clone, run python3 bootstrap.py install gpu; elsewhere, {by_hand}"


@dataclass(frozen=True)
class Settings:
    """The settings that a worker is started with. A later release may add fields."""

    device: str = "cpu"
    """`cpu` or `gpu:N`, as this worker numbers the GPUs that it can see."""
    threads: int = 1
    precision: str = "strict"
    """For float32 products: `strict`, `tf32`, or `default` to leave the framework as it comes."""
    gpu_memory: int | None = None
    """The most device memory to use, in bytes. None means no limit."""
    gpu_total_memory: int | None = None
    """The card's memory in bytes, or None if that is not known."""
    cache: str = ""
    """An empty folder for compiled code, so that compile times are from a cold cache."""
    alone: bool = False
    """Whether the worker has its GPU to itself, so that a memory pool may take it all at once."""
    borrowed: bool = False
    """Whether the process is the user's own, so that `setup` is to leave its settings alone."""

    @property
    def on_gpu(self) -> bool:
        return self.device != "cpu"

    @property
    def gpu_number(self) -> int:
        """The N of `gpu:N`, or 0 on the CPU."""
        return int(self.device.removeprefix("gpu:")) if self.on_gpu else 0

    @property
    def as_it_comes(self) -> bool:
        """Whether to leave the framework's settings and its inputs alone, as an audit needs."""
        return self.precision == "default"


@dataclass(frozen=True)
class Csr:
    """A sparse matrix on the host, as compressed rows with sorted columns."""

    data: Host
    indices: Host
    indptr: Host
    shape: tuple[int, int]

    def row_of_each_value(self) -> Host:
        """Return the row index of each stored value, as coordinate formats need."""
        return np.repeat(np.arange(self.shape[0]), np.diff(self.indptr))


@dataclass(frozen=True)
class Approximate:
    """A search that may miss neighbours. A row of −1 stands for one that it did not find."""

    index: Callable[..., Any]
    """A function like `cosine_index`, which takes the adapter and the corpus."""
    search: Callable[..., Any]
    """A function like `cosine_topk`. If there is a setting, its value is a last argument."""
    setting: str = ""
    """The name of the parameter that trades speed for recall, or "" if there is none."""
    values: Sequence[float] = ()
    """The values of the setting to try, cheapest first."""
    score_error: float = 0.0
    """How far a score may be from its row's cosine, beyond rounding."""


class Adapter:
    """One framework's version of the workloads.

    A subclass has a `name` and a method for each workload that it can run: `matmul(a, b)`,
    `cosine(x)`, `gram(a)`, `cosine_index(corpus)` with `cosine_topk(queries, index, k)`, and
    `sparse_matmul(s, b)`; for gradients, `matmul_backward(a, b, g)` and
    `cosine_backward(x, g)`. It imports its framework in `setup`. Every hook below has a default
    that suits a library which works on NumPy arrays on the CPU.
    """

    name: str
    display_name = ""
    """What reports call the framework, such as "PyTorch". A subclass does not inherit it."""
    requires: tuple[str, ...] = ()
    """The modules without which the framework counts as not installed."""
    install: str = ""
    """What to give pip to install it."""
    joins: Literal["always", "if_installed", "if_named"] = "if_installed"
    """Whether it takes part in a run that names no frameworks."""
    position = 100
    """Its order in such a run, lowest first. The first contender is the baseline."""
    modes: tuple[str, ...] = ()
    """The modes, beside `eager`, that `compile` takes. `--modes compiled` runs them all."""
    graph_modes: tuple[str, ...] = ()
    """Further modes, for GPUs only, that record a call's kernels and replay them, as CUDA graphs
    do. The third call must be a replay, and a replay may overwrite earlier results. Each such cell
    has a process of its own, so `compile` may change the framework's settings."""
    implementations: Mapping[str, Mapping[str, Callable[..., Any]]] = {}
    """For a workload's method, functions by name to race in its place. Each takes `self`."""
    approximate: Mapping[str, Approximate] = {}
    """By name, ways to do `cosine_topk` that may miss neighbours. --min-recall lets them join."""
    any_scale = True
    """False if its cosine is known to be wrong for very short or very long rows."""
    compiles_state = True
    """Whether a compiled function can still change what it closes over."""
    masks_gpus = True
    """Whether its GPUs are those of CUDA_VISIBLE_DEVICES, so that a worker sees only its own."""
    limits_gpu_memory = False
    """Whether `setup` or `environment` applies `settings.gpu_memory`."""
    splits_half_sums = True
    """Whether, on a GPU, its library may add up the chunks of a half type's sum in that type."""
    performance_variables: Sequence[str] = ()
    """Its framework's settings whose values results may show, as names or patterns with *. Results
    hold only a hash of any other value of --env, since that may be a secret."""
    reserved_variables: Mapping[str, str] = {}
    """The variables that --env must not set, each with the option that decides the same thing, such
    as "--dtypes". One that belongs to "--threads" may be set to the run's thread count."""
    settings = Settings()

    # These are for --explain. So are the last three methods.
    instruction_variables: tuple[str, ...] = INSTRUCTION_VARIABLES
    """The environment variables that can hold its kernels to an older instruction set."""
    copying_operations: tuple[str, ...] = ()
    """The names, in a profile, of the operations that only copy or convert data."""
    compiler_functions: tuple[str, ...] = ()
    """Each as FILE:FUNCTION, the Python functions that run only while it traces or compiles."""
    thread_setting = "export OMP_NUM_THREADS={} OPENBLAS_NUM_THREADS={} MKL_NUM_THREADS={}"
    """How a user's program sets its threads, with {} in place of the count."""
    how_to_convert: Mapping[str, str] = {
        "rows": "x = np.ascontiguousarray(x)",
        "columns": "x = np.asfortranarray(x)",
        "normal": "x = np.where(abs(x) < np.finfo(x.dtype).tiny, 0, x)",
        "dtype": "x = x.astype(np.{})",
    }
    """The lines that store an argument `x` by rows or columns, zero its subnormal numbers, or cast
    it. These are for the NumPy array that a framework's own is made from."""
    how_to_compile: Mapping[str, str] = {}
    """For each mode, the line with which a user compiles a function `f` as `compile` does."""

    def environment(self, settings: Settings) -> dict[str, str]:
        """Return variables to set before the framework is imported, beside the thread counts."""
        return {}

    def setup(self, settings: Settings) -> None:
        """Import and configure the framework."""

    def allow_float64(self, needed: bool) -> None:
        """Switch float64 on, if the framework needs that. False restores the user's setting."""

    def version(self) -> str:
        return "unknown"

    def details(self) -> dict[str, str]:
        """Return facts about the build: its BLAS, its GPU libraries, its number of threads."""
        return {}

    def devices(self) -> list[str]:
        """Return the devices that it can use: `cpu`, `gpu:0`, `gpu:1` and so on."""
        return ["cpu"]

    def device_name(self, device: str) -> str:
        """Return the device's product name, or "" if it is not known."""
        return ""

    def why_no_gpu(self) -> str:
        """Say why the framework sees no GPU although the machine has one, and how to fix that."""
        return "it runs only on the CPU"

    def mended(self, array: Host) -> Host:
        """Return `plain(array)`, except in an audit, which tests the framework on odd layouts."""
        return array if self.settings.as_it_comes else plain(array)

    def to_device(self, array: Host) -> Any:
        """Return the array as the framework's own type, on `settings.device`."""
        return array

    def view_to_device(self, view: Host) -> Any:
        """Do as `to_device` does, but keep the strides of a user's array."""
        # Returning the view is right only for an adapter that works on NumPy arrays as they are.
        if type(self).to_device is not Adapter.to_device:
            raise Unsupported("it has no strides")
        return view

    def tracked(self, operand: Any) -> Any:
        """Return the operand with gradient tracking on, to match a caller's tensor that had it."""
        return operand

    def sparse_to_device(self, matrix: Csr) -> Any:
        raise Unsupported("it has no sparse matrices")

    def to_host(self, result: Any) -> Host:
        """Return a result as a NumPy array."""
        if result is None:
            raise TypeError("the method returned None, not an array")
        return np.asarray(result)

    def wait(self, result: Any) -> None:
        """Return only when `result` has been computed."""

    def device_of(self, result: Any) -> str:
        """Return the device that holds a result: `cpu` or `gpu:N`."""
        return "cpu"

    def compile(self, function: Callable[..., Any], mode: str) -> Callable[..., Any]:
        """Return `function` compiled in one of `modes` or `graph_modes`."""
        raise Unsupported(f"it has no {mode} mode")

    def compile_in_pieces(self, function: Callable[..., Any], mode: str) -> Callable[..., Any]:
        """Compile with graph breaks allowed, for a user's function that makes no whole graph."""
        raise Unsupported("it has no graph breaks")

    def load_model(self, model: Any, dtype: str | None, mode: str) -> ServedModel:
        """Return one of the framework's models, made ready to serve in a dtype and a mode."""
        raise Unsupported("it has no models")

    def index_size(self, index: Any) -> int | None:
        """Return the size in bytes of what `cosine_index` returned, or None if it is not known."""
        return getattr(index, "nbytes", None)

    def is_out_of_memory(self, error: Exception) -> bool:
        return isinstance(error, MemoryError)

    def reset_peak_memory(self) -> None:
        """Start watching device memory. Called on GPUs only."""

    def peak_memory(self) -> int | None:
        """Return the peak rise in device memory since `reset_peak_memory`, in bytes, or None."""
        return None

    def builtin_cosine(self, x: Any, y: Any) -> Any:
        """Return the cosines of matching rows by the framework's own function, with defaults."""
        raise Unsupported("it has no cosine function of its own")

    def known_slowness(self) -> str | None:
        """Name what is known to slow its products on this machine. It completes "It uses …"."""
        return None

    def slowness_suspects(self, libraries: Sequence[Library]) -> Iterable[Suspect]:
        """Return what may slow a call in which these libraries worked, with remedies to race.

        This and `profile_operations` may be called without `setup`, where a user's function has
        imported the framework by itself.
        """
        return library_suspects(libraries, self.instruction_variables)

    def profile_operations(self, make_calls: Callable[[], None]) -> Sequence[Operation]:
        """Run `make_calls` under the framework's own profiler, and return what that saw."""
        return []
