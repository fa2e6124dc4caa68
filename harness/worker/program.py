"""A workload as one adapter runs it: upload, call, wait, download."""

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
from harness.worker.adapters import method
from harness.worker.allocator import LARGEST_IN_HEAP

clock = time.perf_counter


def named(result: Any) -> dict[str, Any]:
    """A result's arrays by name. A lone array's name is empty."""
    if isinstance(result, dict):
        return {str(name): part for name, part in result.items()}
    if isinstance(result, tuple):
        return {str(place): part for place, part in enumerate(result)}
    return {"": result}


def densify(matrix: StoredCsr) -> Array:
    """Fill a dense matrix row by row, which needs no large temporary."""
    data, indices = matrix.data.mapped(), matrix.indices.mapped()
    dense = np.zeros(matrix.shape, data.dtype)
    for row, (start, end) in enumerate(pairwise(matrix.indptr.mapped())):
        dense[row, indices[start:end]] = data[start:end]
    return dense


@dataclass
class EndToEndCall:
    """One call from host arrays to host arrays, with what it left on the device."""

    operands: list[Any]
    result: Any
    outputs: dict[str, Array]
    times: messages.CallTimes
    index_s: float | None = None
    setup_s: float | None = None
    step: Callable[[], Any] | None = None
    """One more, from the state that it reached."""


def _needs_wait(adapter: Adapter) -> bool:
    """Whether the adapter's `wait` does anything on this device."""
    if hasattr(adapter.wait, "gpu_only"):
        return adapter.settings.on_gpu
    return getattr(adapter.wait, "__func__", None) is not Adapter.wait


class Program:
    """A task made ready to call in one adapter, and compiled if its mode says so."""

    resident_count = 0
    """How many operands, at the end, stay on the device from call to call, as an index does."""

    def __init__(self, adapter: Adapter, task: Task, traits: messages.Traits | None = None) -> None:
        """`traits` are those that the first call showed, if it was made in another process."""
        self.adapter, self.task, self.compile_s = adapter, task, 0.0
        self.traits = traits or messages.Traits()
        self.around_call: AbstractContextManager[None] = nullcontext()
        """Entered once the operands are loaded, for measuring the memory of the call alone."""
        self.opens_a_cell = False
        """Whether its first call is to find out its traits."""
        self.keeps_hosts = False
        self.kept_hosts: list[Array | Csr] = []
        """What a timing process has uploaded, and must not free: see `allocator`."""
        self.notes: dict[str, None] = {}
        self.function = self.prepared()
        self.waits_for_all = hasattr(adapter.wait, "whole_device")
        self.needs_wait = _needs_wait(adapter)
        each_part = self.needs_wait and not self.waits_for_all
        self.wait = self._wait_for_each if each_part else adapter.wait

    def prepared(self) -> Callable[..., Any]:
        """Return the function that is timed."""
        raise NotImplementedError

    def compiled(self, function: Callable[..., Any]) -> Callable[..., Any]:
        start = clock()
        if self.task.mode != "eager":
            function = self.compile(function, self.task.mode)
        self.compile_s = clock() - start
        return function

    def compile(self, function: Callable[..., Any], mode: str) -> Callable[..., Any]:
        return self.adapter.compile(function, mode)

    def on_device(self, result: Any) -> list[Any]:
        """The result's arrays."""
        return list(named(result).values())

    def to_fetch(self, result: Any) -> dict[str, Any]:
        """Return what `download` is to bring to the host."""
        return named(result)

    def outputs_of(self, result: Any) -> dict[str, Array]:
        """Return the arrays by which a result is judged."""
        return self.download(result)

    def expect(self, operands: messages.Operands) -> messages.Operands:
        """Get ready for calls on these operands. Return those of them that are arrays."""
        self.adapter.allow_float64(not self.adapter.settings.as_it_comes)
        return operands

    def is_as_read(self, operand: Any, file: Operand) -> bool:
        """Whether an operand still holds its file's values."""
        return not isinstance(file, Stored) or file.holds(self.adapter.to_host(operand))

    def takes_containers(self) -> bool:
        """Whether it has arguments other than arrays and single values."""
        return False

    def bind(self, operands: list[Any], renewal: messages.Renewal = "same") -> Callable[[], Any]:
        """Return the function with its arguments. `renewal` is for those that are no operands."""
        return partial(self.function, *operands)

    def waiter(self, result: Any) -> Callable[[Any], None] | None:
        """Return the cheapest way to wait for results like this one, or None if none is needed."""
        if not self.needs_wait:
            return None
        parts = self.on_device(result)
        return self.adapter.wait if len(parts) == 1 and parts[0] is result else self.wait

    def read(self, operand: Operand, layout: str = "plain") -> Array | Csr:
        assert not isinstance(operand, Pickle)
        if isinstance(operand, Stored):
            return LAYOUTS[layout](operand.read())
        rows, columns = operand.shape
        return Csr(
            operand.data.read(), operand.indices.read(), operand.indptr.read(), (rows, columns)
        )

    def keep(self, host: Array | Csr) -> None:
        if self.keeps_hosts and (isinstance(host, Csr) or host.nbytes <= LARGEST_IN_HEAP):
            self.kept_hosts.append(host)

    def upload(self, host: Array | Csr) -> Any:
        self.keep(host)
        if isinstance(host, Csr):
            return self.adapter.sparse_to_device(host)
        placed = self.adapter.to_device(host)
        self.adapter.wait(placed)
        return placed

    def uploads(self, hosts: list[Array | Csr]) -> list[Any]:
        return list(map(self.upload, hosts))

    def _wait_for_each(self, result: Any) -> None:
        for part in self.on_device(result):
            self.adapter.wait(part)

    def download(self, result: Any) -> dict[str, Array]:
        return {name: self.adapter.to_host(part) for name, part in named(result).items()}

    def end_to_end(self, hosts: list[Array | Csr], resident: list[Any]) -> EndToEndCall:
        start = clock()
        operands = self.uploads(hosts) + resident
        upload_s = clock() - start
        call = self.bind(operands, "unseen")
        with self.around_call:
            start = clock()
            result = call()
            self.wait(result)
            call_s = clock() - start
        arrays, start = self.to_fetch(result), clock()
        outputs = self.download(arrays)
        times = messages.CallTimes(upload_s, call_s, clock() - start)
        return EndToEndCall(operands, result, outputs, times)

    def run(self, operands: messages.Operands, layout: str = "plain") -> EndToEndCall:
        """Read the operands from their files, and make one call from host to host."""
        return self.end_to_end([self.read(each, layout) for each in self.expect(operands)], [])

    def make_resident(self, operand: Operand) -> Any:
        """Return what stays on the device for one of the last `resident_count` operands."""
        raise NotImplementedError

    def index_bytes(self, call: EndToEndCall, operands: messages.Operands) -> int | None:
        """Return the size of the index that a call used, if it used one of a known size."""
        return None


class MethodProgram(Program):
    """Runs a MethodTask."""

    task: MethodTask

    def prepared(self) -> Callable[..., Any]:
        return self.compiled(method(self.adapter, self.task.method, self.task.implementation))

    def read(self, operand: Operand, layout: str = "plain") -> Array | Csr:
        if self.task.densify and isinstance(operand, StoredCsr):
            return densify(operand)
        return super().read(operand, layout)
