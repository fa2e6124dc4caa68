"""A workload as one adapter runs it: upload, call, wait, download."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from frameworks import Adapter, Csr, Unsupported
from harness.worker.arrays import Array, Stored, read_operand
from harness.worker.server import State
from harness.worker.user import user_function

clock = time.perf_counter


def named(result: Any) -> dict[str, Any]:
    """A result's arrays by name. A lone array's name is empty."""
    if isinstance(result, dict):
        return {str(name): part for name, part in result.items()}
    if isinstance(result, tuple):
        return {str(place): part for place, part in enumerate(result)}
    return {"": result}


def store(outputs: dict[str, Array], stem: str) -> dict[str, str]:
    return {
        name: Stored.write(f"{stem}-{place}.npy", array).path
        for place, (name, array) in enumerate(outputs.items())
    }


def densify(matrix: Csr) -> Array:
    dense = np.zeros(matrix.shape, matrix.data.dtype)
    dense[matrix.row_of_each_value(), matrix.indices] = matrix.data
    return dense


@dataclass
class Trip:
    """One call from host arrays to host arrays."""

    operands: list[Any]
    result: Any
    outputs: dict[str, Array]
    upload_s: float
    call_s: float
    download_s: float

    def seconds(self) -> list[float]:
        return [self.upload_s, self.call_s, self.download_s]


class Program:
    def __init__(
        self,
        adapter: Adapter,
        method: str,
        mode: str = "eager",
        file: str | None = None,
        arguments: Sequence[Any] = (),
        index: str | None = None,
        dense: bool = False,
        handicap: float = 0.0,
    ) -> None:
        """`index` names a method that turns the last operand into what stays on the device."""
        self.adapter = adapter
        self.dense = dense
        self.index = self.method(index) if index else None
        function = user_function(adapter, file) if file else self.method(method)
        self.function: Callable[..., Any] = (
            (lambda *operands: function(*operands, *arguments)) if arguments else function
        )
        start = clock()
        if mode != "eager":
            self.function = adapter.compile(self.function, mode)
        self.compile_s = clock() - start
        if handicap:
            self.function = partial(self.slowed, self.function, handicap)

    def slowed(self, function: Callable[..., Any], share: float, *operands: Any) -> Any:
        """Each call takes `share` longer than it just took, whatever the machine is doing."""
        start = clock()
        result = function(*operands)
        self.adapter.wait(result)
        until = start + (clock() - start) * (1 + share)
        while clock() < until:
            pass
        return result

    def method(self, name: str) -> Callable[..., Any]:
        method: Callable[..., Any] | None = getattr(self.adapter, name, None)
        if method is None:
            raise Unsupported(f"the adapter has no {name} method")
        return method

    def read(self, operands: list[Any]) -> list[Array | Csr]:
        hosts = [read_operand(operand) for operand in operands]
        return [densify(h) if self.dense and isinstance(h, Csr) else h for h in hosts]

    def upload(self, host: Array | Csr) -> Any:
        if isinstance(host, Csr):
            return self.adapter.sparse_to_device(host)
        placed = self.adapter.to_device(host)
        self.adapter.wait(placed)
        return placed

    def wait(self, result: Any) -> None:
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

    def trip(self, hosts: list[Array | Csr], resident: list[Any]) -> Trip:
        start = clock()
        operands = [self.upload(host) for host in hosts] + resident
        uploaded = clock()
        result = self.function(*operands)
        self.wait(result)
        computed = clock()
        outputs = self.download(result)
        end = clock()
        return Trip(
            operands, result, outputs, uploaded - start, computed - uploaded, end - computed
        )

    def run(self, operands: list[Any]) -> Trip:
        hosts = self.read(operands)
        return self.trip(hosts, self.build_index(hosts))


def evaluate(
    state: State, program: dict[str, Any], operands: list[Any], stem: str
) -> dict[str, str]:
    """One call, for its output."""
    return store(Program(state.adapter, **program).run(operands).outputs, stem)


def pilot(state: State, program: dict[str, Any], operands: list[Any]) -> list[list[float]]:
    """A few calls, for their times. The least disturbed one makes the projection."""
    runner = Program(state.adapter, **program)
    return [runner.run(operands).seconds() for _ in range(3)]
