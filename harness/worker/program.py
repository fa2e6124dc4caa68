"""A workload as one adapter runs it: upload, call, wait, download."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from frameworks import Adapter, Csr, Unsupported
from harness.wire import messages
from harness.wire.arrays import LAYOUTS, Array, Outputs, Stored, StoredCsr, store
from harness.worker.adapters import user_function
from harness.worker.state import State

clock = time.perf_counter


def named(result: Any) -> dict[str, Any]:
    """A result's arrays by name. A lone array's name is empty."""
    if isinstance(result, dict):
        return {str(name): part for name, part in result.items()}
    if isinstance(result, tuple):
        return {str(place): part for place, part in enumerate(result)}
    return {"": result}


def densify(matrix: Csr) -> Array:
    dense = np.zeros(matrix.shape, matrix.data.dtype)
    dense[matrix.row_of_each_value(), matrix.indices] = matrix.data
    return dense


@dataclass
class EndToEndCall:
    """One call from host arrays to host arrays, with what it left on the device."""

    operands: list[Any]
    result: Any
    outputs: dict[str, Array]
    times: messages.CallTimes


class Program:
    """A task made ready to call in one adapter, and compiled if its mode says so."""

    def __init__(self, adapter: Adapter, task: messages.Task) -> None:
        self.adapter, self.task = adapter, task
        self.index = self.method(task.index) if task.index else None
        arguments = task.arguments
        function = user_function(adapter, task.file) if task.file else self.method(task.method)
        self.function: Callable[..., Any] = (
            (lambda *operands: function(*operands, *arguments)) if arguments else function
        )
        start = clock()
        if task.mode != "eager":
            self.function = adapter.compile(self.function, task.mode)
        self.compile_s = clock() - start
        self.wait = adapter.wait if hasattr(adapter.wait, "whole_device") else self._wait_for_each

    def method(self, name: str) -> Callable[..., Any]:
        method: Callable[..., Any] | None = getattr(self.adapter, name, None)
        if method is None:
            raise Unsupported(f"the adapter has no {name} method")
        return method

    def read(self, operand: Stored | StoredCsr, layout: str = "plain") -> Array | Csr:
        if isinstance(operand, Stored):
            return LAYOUTS[layout](operand.read())
        rows, columns = operand.shape
        csr = Csr(
            operand.data.read(), operand.indices.read(), operand.indptr.read(), (rows, columns)
        )
        return densify(csr) if self.task.densify else csr

    def upload(self, host: Array | Csr) -> Any:
        if isinstance(host, Csr):
            return self.adapter.sparse_to_device(host)
        placed = self.adapter.to_device(host)
        self.adapter.wait(placed)
        return placed

    def _wait_for_each(self, result: Any) -> None:
        for part in named(result).values():
            self.adapter.wait(part)

    def download(self, result: Any) -> dict[str, Array]:
        return {name: self.adapter.to_host(part) for name, part in named(result).items()}

    def build_index(self, hosts: list[Array | Csr]) -> list[Any]:
        """Take the corpus off `hosts`, and return the operands that stay on the device."""
        if not self.index:
            return []
        index = self.index(self.upload(hosts.pop()))
        self.wait(index)
        return [index]

    def end_to_end(self, hosts: list[Array | Csr], resident: list[Any]) -> EndToEndCall:
        start = clock()
        operands = [self.upload(host) for host in hosts] + resident
        uploaded = clock()
        result = self.function(*operands)
        self.wait(result)
        computed = clock()
        outputs = self.download(result)
        times = messages.CallTimes(uploaded - start, computed - uploaded, clock() - computed)
        return EndToEndCall(operands, result, outputs, times)

    def run(self, operands: messages.Operands, layout: str = "plain") -> EndToEndCall:
        hosts = [self.read(operand, layout) for operand in operands]
        return self.end_to_end(hosts, self.build_index(hosts))


def evaluate(state: State, request: messages.Evaluate) -> Outputs:
    # Kept, so that a compiled mode compiles once for each shape and not once for each call.
    if (key := repr(request.task)) not in state.programs:
        state.programs[key] = Program(state.adapter, request.task)
    return store(state.programs[key].run(request.operands, request.layout).outputs, request.stem)


def pilot(state: State, request: messages.Pilot) -> list[messages.CallTimes]:
    program = Program(state.adapter, request.task)
    return [program.run(request.operands).times for _ in range(3)]
