"""A cell's operands, made anew as often as is wanted: at other addresses, or with other values."""

import random
from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from frameworks import Csr
from harness.wire import messages
from harness.wire.arrays import Array, Stored, blocks, is_float
from harness.wire.changes import are_fractions
from harness.wire.tasks import FileTask, FunctionTask
from harness.worker.file_inputs import drawn, is_operand
from harness.worker.layout import placed
from harness.worker.program import EndToEndCall, Program

T = TypeVar("T")
MOVED = 256  # values at each end of an operand, and as many between: enough to change any digest


class Operands:
    def __init__(self, program: Program, files: messages.Operands) -> None:
        self.program, self.given = program, files
        files = program.expect(files)
        renewed = len(files) - program.resident_count
        self.files, self.corpus = files[:renewed], files[renewed:]
        self.replaced: dict[int, Array] = {}
        """By place, values that stand in for a file's."""
        self.sizes = [file.nbytes for file in self.files if isinstance(file, Stored)]
        self.movable = True
        """False once the function has refused values other than its own."""
        self.rng = np.random.default_rng()

    @cached_property
    def resident(self) -> list[Any]:
        """Those that stay on the device, such as an index, until they are released."""
        return [self.program.make_resident(corpus) for corpus in self.corpus]

    def release(self) -> None:
        vars(self).pop("resident", None)

    def _copy(self, place: int, rng: random.Random) -> Array | Csr:
        """Return an operand's values in C order, starting on a random line of a page."""
        file = self.files[place]
        if not isinstance(file, Stored):
            return self.program.read(file)
        copy = placed(file.shape, file.dtype, rng)
        if place not in self.replaced:
            return file.read_into(copy)
        copy[...] = self.replaced[place]
        return copy

    def _arranged(self, copies: list[Any]) -> list[Array | Csr]:
        pairs = zip(self.files, copies, strict=True)
        return [file.arranged(copy) if isinstance(file, Stored) else copy for file, copy in pairs]

    def hosts(self, rng: random.Random) -> list[Array | Csr]:
        """Copy the operands from their files, without freeing any block on the way."""
        return [
            file.read() if isinstance(file, Stored) and file.strides else self._copy(place, rng)
            for place, file in enumerate(self.files)
        ]

    def unseen(self, rng: random.Random) -> list[Array | Csr]:
        """Hosts with values that no call has had, and that cost the same to compute with."""
        hosts, task = [self._copy(n, rng) for n in range(len(self.files))], self.program.task
        arrays = [host.data if isinstance(host, Csr) else host for host in hosts]
        flats = [array.reshape(-1) for array in arrays if is_float(array.dtype) and array.size]
        floats = [flat.view(flat.real.dtype) for flat in flats]
        move = self._move_fractions if isinstance(task, FunctionTask) else self._move_some
        if (
            self.movable
            and not sum(map(move, floats))
            and isinstance(task, FileTask)
            and task.shape
        ):
            made = drawn(task.file, task.shape, task.keys, int(self.rng.integers(2**63)))
            others = [each for each in made if is_operand(each)]
            if [each.shape for each in others] == [each.shape for each in arrays]:
                for array, other in zip(arrays, others, strict=True):
                    array[...] = other
        return self._arranged(hosts)

    def trying(self, calls: Callable[[], T]) -> T:
        """Make calls on unseen values. If a user's function refuses those, it keeps its own."""
        try:
            return calls()
        except Exception:
            if not (self.movable and isinstance(self.program.task, FunctionTask)):
                raise
            self.movable = False
            return calls()

    def end_to_end(self, rng: random.Random) -> EndToEndCall:
        return self.trying(lambda: self.program.end_to_end(self.unseen(rng), self.resident))

    def upload(self, hosts: list[Array | Csr]) -> list[Any]:
        return self.program.uploads(hosts) + self.resident

    def _move_some(self, flat: Array) -> int:
        """Draw the last bits of a few floats anew. Returns how many."""
        ends = np.arange(min(MOVED, flat.size))
        places = np.concatenate([ends, ends * (flat.size // len(ends)), -1 - ends])
        places = places[flat[places] != 0]
        bits, most = flat.view(f"u{flat.itemsize}"), 4 if flat.itemsize == 2 else 2**11
        bits[places] += self.rng.integers(0, most, len(places), bits.dtype) - bits[places] % most
        return len(places)

    def _move_fractions(self, flat: Array) -> int:
        """The same for a user's function, by no more than rounding would move them.

        Whole numbers stay, since they may be labels or masks. Equal values stay equal, so a
        symmetric matrix is still symmetric.
        """
        bits, moved = flat.view(f"u{flat.itemsize}"), 0
        endings = self.rng.integers(0, 4, 64, bits.dtype)
        for part in blocks(flat.size, 1, 2**14):
            values, own = flat[part].astype(np.float64), bits[part]
            fractions = are_fractions(values)
            np.copyto(own, own - own % 4 + endings[own // 4 % 64], where=fractions)
            moved += int(fractions.sum())
        return moved
