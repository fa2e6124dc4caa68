"""A program is a task made ready to call in one adapter. This holds the base class.

A "task" says what to call, and in which mode: "eager", or one of the ways of compiling. An
"adapter" is the class through which the harness drives one framework. The "operands" are a call's
input arrays. A "cell" is one task on one set of operands. A "search" is a task that finds the rows
of a corpus that are nearest to some queries, using an "index" that it builds from the corpus once.

A call goes through these stages:

    read        the operands' files become "hosts": NumPy arrays, or Csr matrices
    upload      the hosts become the framework's own arrays, on its device
    bind, call  the function is joined to its arguments and called, and returns a "result"
    wait        the framework finishes any work that the call only queued
    download    the result becomes "outputs": NumPy arrays, by name

`Program.end_to_end` times these once. `timer.Timer` repeats only the call and the wait.
"""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from frameworks import Adapter, Csr
from harness.wire import messages
from harness.wire.arrays import LAYOUTS, Array, Operand, Pickle, Stored, StoredCsr
from harness.wire.tasks import MethodTask, Task
from harness.worker.adapters import adapter_method
from harness.worker.allocator import LARGEST_IN_HEAP

clock = time.perf_counter
"""The clock of every measurement. The tests' stand-in GPU replaces it, by name, in each module."""
SHORTEST_S = 1e-9
"""The floor under a measured time, since a coarse clock can read the same twice."""


def parts_by_name(result: Any) -> dict[str, Any]:
    """Return a result's arrays, named by dict key or tuple index. A lone one's name is empty."""
    if isinstance(result, dict):
        return {str(name): part for name, part in result.items()}
    if isinstance(result, tuple):
        return {str(position): part for position, part in enumerate(result)}
    return {"": result}


def densify(matrix: StoredCsr) -> Array:
    """Return a sparse matrix as a dense one. It is filled by rows, to need no large temporary."""
    data, indices = matrix.data.mapped(), matrix.indices.mapped()
    dense = np.zeros(matrix.shape, data.dtype)
    for row, (start, end) in enumerate(pairwise(matrix.indptr.mapped())):
        dense[row, indices[start:end]] = data[start:end]
    return dense


@dataclass
class EndToEndCall:
    """The record of one call from host arrays to host arrays."""

    operands: list[Any]
    """The operands, still on the device."""
    result: Any
    """What the function returned, still on the device."""
    outputs: dict[str, Array]
    """The result's arrays on the host, by name."""
    times: messages.CallTimes
    index_s: float | None = None
    """For a search, the time taken to build its index."""
    setup_s: float | None = None
    """For a step (a function with state, as in training), the time taken to set up the state."""
    step: Callable[[], Any] | None = None
    """For a step, a function that takes one more, from the state that this call reached."""


def _needs_wait(adapter: Adapter) -> bool:
    """Return whether the adapter's `wait` does anything on its device."""
    if hasattr(adapter.wait, "gpu_only"):  # set by the decorator `frameworks.gpu_only`
        return adapter.settings.on_gpu
    is_inherited_no_op = getattr(adapter.wait, "__func__", None) is Adapter.wait
    return not is_inherited_no_op


class Program:
    """A task made ready to call in one adapter, and compiled if its mode says so.

    There is a subclass for each kind of task, which at least defines `load_function`.
    """

    resident_count = 0
    """How many of the last operands stay on the device from call to call, as an index does."""

    def __init__(self, adapter: Adapter, task: Task, traits: messages.Traits | None = None) -> None:
        """Load the function. Pass `traits` if its first call was made in another process."""
        self.adapter = adapter
        self.task = task
        self.traits = traits or messages.Traits()
        """What the first call revealed, such as whether the function changes its arguments."""
        self.compile_s = 0.0
        """How long the function's latest compilation took."""
        self.around_call: AbstractContextManager[None] = nullcontext()
        """A context around the call alone, without its upload, for measuring its memory."""
        self.opens_a_cell = False
        """Whether it was made to open a cell, in which case its first call fills in `traits`."""
        self.keeps_hosts = False
        """True in a process that only times calls, and so must not free hosts: see `allocator`."""
        self.kept_hosts: list[Array | Csr] = []
        """The hosts that are held for that reason."""
        self.notes: dict[str, None] = {}
        """Remarks for the user, as the keys of a dict, which keeps their order and no repeats."""
        self.function = self.load_function()

        self.waits_for_whole_device = hasattr(adapter.wait, "whole_device")
        """Whether one call of the adapter's `wait` covers every array, whichever it is given. The
        adapter declares that with the decorator `frameworks.whole_device`."""
        self.needs_wait = _needs_wait(adapter)
        must_wait_for_each = self.needs_wait and not self.waits_for_whole_device
        self.wait = self._wait_for_each_array if must_wait_for_each else adapter.wait
        """A function that returns once all of a result has been computed."""

    @property
    def replays_graph(self) -> bool:
        """Whether its mode records a GPU's kernels and replays them: see `Adapter.graph_modes`."""
        return self.task.mode in self.adapter.graph_modes

    def add_note(self, text: str) -> None:
        self.notes[text] = None

    # Loading the function

    def load_function(self) -> Callable[..., Any]:
        """Return the function that is timed."""
        raise NotImplementedError

    def compile_unless_eager(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """Return the function as the task's mode runs it, and record the time in `compile_s`."""
        start = clock()
        if self.task.mode != "eager":
            function = self.compile(function, self.task.mode)
        self.compile_s = clock() - start
        return function

    def compile(self, function: Callable[..., Any], mode: str) -> Callable[..., Any]:
        return self.adapter.compile(function, mode)

    # Operands

    def prepare_for(self, operands: messages.Operands) -> messages.Operands:
        """Get ready for calls on these operands, and return those of them that are arrays.

        Here they all are. For a user's function, one may be a pickle of its other arguments.
        """
        # `as_it_comes` asks for the framework's settings to be left alone, as the `audit` command
        # needs. Passing False does not forbid float64: it restores the user's own setting.
        self.adapter.allow_float64(not self.adapter.settings.as_it_comes)
        return operands

    def read(self, operand: Operand, layout: str = "plain") -> Array | Csr:
        """Read an operand from its file.

        `layout` says how a dense one is to lie in memory, such as "Fortran-order" or "strided".
        """
        assert not isinstance(operand, Pickle)
        if isinstance(operand, Stored):
            return LAYOUTS[layout](operand.read())
        rows, columns = operand.shape
        return Csr(
            operand.data.read(), operand.indices.read(), operand.indptr.read(), (rows, columns)
        )

    def keep_if_timing(self, host: Array | Csr) -> None:
        """In a timing process, hold on to a host if freeing it could change malloc's limits."""
        if self.keeps_hosts and (isinstance(host, Csr) or host.nbytes <= LARGEST_IN_HEAP):
            self.kept_hosts.append(host)

    def upload(self, host: Array | Csr) -> Any:
        """Return a host as the framework's own array, on its device."""
        self.keep_if_timing(host)
        if isinstance(host, Csr):
            return self.adapter.sparse_to_device(host)
        operand = self.adapter.to_device(host)
        self.adapter.wait(operand)
        return operand

    def upload_all(self, hosts: list[Array | Csr]) -> list[Any]:
        return list(map(self.upload, hosts))

    def make_resident(self, operand: Operand) -> Any:
        """Return what stays on the device for one of the last `resident_count` operands."""
        raise NotImplementedError

    def matches_file(self, operand: Any, file: Operand) -> bool:
        """Return whether an uploaded operand still holds its file's values. Sparse ones pass."""
        return not isinstance(file, Stored) or file.equals(self.adapter.to_host(operand))

    def takes_containers(self) -> bool:
        """Return whether the function has arguments other than arrays and single values."""
        return False

    def bind(self, operands: list[Any], renewal: messages.Renewal = "same") -> Callable[[], Any]:
        """Return the function with its arguments bound.

        `renewal` is for the arguments other than operands. "same" reuses them, "copied" makes deep
        copies, and "unseen" makes shallow ones, so that a cache keyed by identity misses. Only a
        user's function has such arguments, so it is ignored here.
        """
        return partial(self.function, *operands)

    # Results

    def device_arrays(self, result: Any) -> list[Any]:
        """Return the framework's own arrays in a result."""
        return list(parts_by_name(result).values())

    def _wait_for_each_array(self, result: Any) -> None:
        for array in self.device_arrays(result):
            self.adapter.wait(array)

    def cheapest_wait(self, result: Any) -> Callable[[Any], None] | None:
        """Return the cheapest way to wait for results like this one, or None if none is needed."""
        if not self.needs_wait:
            return None
        arrays = self.device_arrays(result)
        is_lone_array = len(arrays) == 1 and arrays[0] is result
        return self.adapter.wait if is_lone_array else self.wait

    def arrays_to_download(self, result: Any) -> dict[str, Any]:
        """Find what to pass to `download`. It is a separate step so that it is not timed."""
        return parts_by_name(result)

    def download(self, result: Any) -> dict[str, Array]:
        """Return a result's arrays on the host, by name."""
        return {name: self.adapter.to_host(part) for name, part in parts_by_name(result).items()}

    def outputs_to_check(self, result: Any) -> dict[str, Array]:
        """Return the host arrays by which a result is judged."""
        return self.download(result)

    def index_bytes(self, call: EndToEndCall, operands: messages.Operands) -> int | None:
        """Return the size of the index that a call used, if it used one of a known size."""
        return None

    # Whole calls

    def end_to_end(self, hosts: list[Array | Csr], resident: list[Any]) -> EndToEndCall:
        """Upload, call and download, timing each. `resident` operands are already on the device."""
        start = clock()
        operands = self.upload_all(hosts) + resident
        upload_s = clock() - start

        call = self.bind(operands, "unseen")
        with self.around_call:
            start = clock()
            result = call()
            self.wait(result)
            call_s = clock() - start

        arrays = self.arrays_to_download(result)
        start = clock()
        outputs = self.download(arrays)
        download_s = clock() - start
        times = messages.CallTimes(upload_s, call_s, download_s)
        return EndToEndCall(operands, result, outputs, times)

    def run(self, operands: messages.Operands, layout: str = "plain") -> EndToEndCall:
        """Read the operands from their files, and make one call from host to host."""
        hosts = [self.read(file, layout) for file in self.prepare_for(operands)]
        return self.end_to_end(hosts, resident=[])


class MethodProgram(Program):
    """A program that calls one of the adapter's methods, such as `matmul`."""

    task: MethodTask

    def load_function(self) -> Callable[..., Any]:
        function = adapter_method(self.adapter, self.task.method, self.task.implementation)
        return self.compile_unless_eager(function)

    def read(self, operand: Operand, layout: str = "plain") -> Array | Csr:
        if self.task.densify and isinstance(operand, StoredCsr):
            return densify(operand)
        return super().read(operand, layout)
