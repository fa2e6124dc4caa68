"""Making fresh copies of a cell's operands: at other addresses, or with unseen values.

A "cell" is one function on one set of inputs, and its `Program` uploads them and makes the calls.
An "operand" is an input array. A "host" is its NumPy form in main memory, before it is uploaded to
the framework. "Unseen" values are ones that no call has had, so that a function cannot look its
result up in a cache. They are made by redrawing the last bits of some floats, which leaves the cost
of computing with them as it was.

The function is either the user's (a `FunctionTask`) or a built-in workload, such as matmul.
"""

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
from harness.worker.file_inputs import draw_inputs, is_operand
from harness.worker.layout import empty_at_random_line
from harness.worker.program import EndToEndCall, Program

T = TypeVar("T")

# A built-in workload's operand has this many values changed at each end, and as many in between.
# That is enough to change any hash of it.
PERTURBED_VALUES = 256
# A float's "ending" is its last few bits. These say how many endings there are to draw from.
FEW_ENDINGS = 2**2  # for 16-bit floats, and for the operands of a user's function
MANY_ENDINGS = 2**11
ENDING_TABLE_SIZE = 64  # the entries in the random table of `_perturb_fractions`
BLOCK_VALUES = 2**14  # how many values of a user's operand are perturbed at a time


class Operands:
    """The source of one cell's operands, which copies them from their files on demand."""

    def __init__(self, program: Program, files: messages.Operands) -> None:
        self.program = program
        self.all_files = files
        """All of the cell's input files, which may include a pickle of the other arguments."""
        array_files = program.prepare_for(files)
        copied_count = len(array_files) - program.resident_count
        self.files = array_files[:copied_count]
        """The operands of which fresh copies are made."""
        self.resident_files = array_files[copied_count:]
        """The operands that stay on the device, such as a search's corpus."""
        self.substitutes: dict[int, Array] = {}
        """Values to use in place of a file's, by position. A search varies its queries this way."""
        self.dense_bytes = sum(file.nbytes for file in self.files if isinstance(file, Stored))
        """The size of one fresh copy of the operands, not counting sparse ones."""
        self.may_change_values = True
        """False once the function has raised on unseen values."""
        self.values_rng = np.random.default_rng()
        """Draws unseen values. The `rng` that the methods take draws only addresses."""

    @cached_property
    def resident(self) -> list[Any]:
        """The resident operands on the device, such as an index. They are made on first use."""
        return [self.program.make_resident(file) for file in self.resident_files]

    def release_resident(self) -> None:
        """Free the resident operands, by forgetting the cached value of `resident`."""
        vars(self).pop("resident", None)

    def read_hosts(self, rng: random.Random) -> list[Array | Csr]:
        """Copy the operands from their files, without freeing any large block on the way."""
        hosts: list[Array | Csr] = []
        for position, file in enumerate(self.files):
            if isinstance(file, Stored) and file.strides:
                hosts.append(file.read())  # the user's array was a view, and keeps its strides
            else:
                hosts.append(self._contiguous_copy(position, rng))
        return hosts

    def unseen_hosts(self, rng: random.Random) -> list[Array | Csr]:
        """Copy the operands with unseen values, or unchanged if the function refuses those."""
        hosts = [self._contiguous_copy(position, rng) for position in range(len(self.files))]
        arrays = [host.data if isinstance(host, Csr) else host for host in hosts]
        task = self.program.task
        if self.may_change_values:
            perturbed_count = self._perturb(arrays)
            if perturbed_count == 0 and isinstance(task, FileTask) and task.shape:
                # No float could be changed, so ask the user's workload file for other inputs.
                seed = int(self.values_rng.integers(2**63))
                other_inputs = draw_inputs(task.file, task.shape, task.keys, seed)
                _overwrite_if_same_shapes(arrays, other_inputs)
        return self._with_original_strides(hosts)

    def upload(self, hosts: list[Array | Csr]) -> list[Any]:
        """Upload the hosts, and return them followed by the resident operands."""
        return self.program.upload_all(hosts) + self.resident

    def end_to_end(self, rng: random.Random) -> EndToEndCall:
        """Make one call from host arrays to host arrays, on unseen values."""
        return self.retry_if_refused(
            lambda: self.program.end_to_end(self.unseen_hosts(rng), self.resident)
        )

    def retry_if_refused(self, call_on_unseen: Callable[[], T]) -> T:
        """Run `call_on_unseen`. If a user's function raises, stop changing values and try again."""
        try:
            return call_on_unseen()
        except Exception:
            if not (self.may_change_values and isinstance(self.program.task, FunctionTask)):
                raise
            self.may_change_values = False
            return call_on_unseen()

    def _contiguous_copy(self, position: int, rng: random.Random) -> Array | Csr:
        """Return a copy of one operand. A dense one is in C order, on a random cache line."""
        file = self.files[position]
        if not isinstance(file, Stored):
            return self.program.read(file)
        copy = empty_at_random_line(file.shape, file.dtype, rng)
        if position not in self.substitutes:
            return file.read_into(copy)
        copy[...] = self.substitutes[position]
        return copy

    def _with_original_strides(self, copies: list[Any]) -> list[Array | Csr]:
        """Return contiguous copies laid out in memory as the user's own arrays were."""
        pairs = zip(self.files, copies, strict=True)
        return [
            file.with_original_strides(copy) if isinstance(file, Stored) else copy
            for file, copy in pairs
        ]

    def _perturb(self, arrays: list[Array]) -> int:
        """Redraw the last bits of some floats in each array, in place. Return how many floats."""
        count = 0
        for array in arrays:
            if not (is_float(array.dtype) and array.size):
                continue
            flat = array.reshape(-1)
            floats = flat.view(flat.real.dtype)  # a complex number becomes two floats
            if isinstance(self.program.task, FunctionTask):
                count += self._perturb_fractions(floats)
            else:
                count += self._perturb_sample(floats)
        return count

    def _perturb_sample(self, floats: Array) -> int:
        """Redraw the endings of a few floats of a built-in workload. Return how many."""
        first = np.arange(min(PERTURBED_VALUES, floats.size))
        spacing = floats.size // len(first)
        # These are the first values, some that are evenly spaced, and the last.
        indices = np.concatenate([first, first * spacing, -1 - first])
        indices = indices[floats[indices] != 0]  # skip zeros, which would become subnormal
        bits = floats.view(f"u{floats.itemsize}")
        ending_count = FEW_ENDINGS if floats.itemsize == 2 else MANY_ENDINGS
        new_endings = self.values_rng.integers(0, ending_count, len(indices), bits.dtype)
        bits[indices] += new_endings - bits[indices] % ending_count
        return len(indices)

    def _perturb_fractions(self, floats: Array) -> int:
        """Redraw the endings of a user's floats, by no more than rounding would. Return how many.

        Whole numbers stay, since they may be labels or masks. Each new ending is looked up in a
        random table, by the bits just above it. So equal values stay equal, and a symmetric matrix
        is still symmetric.
        """
        all_bits = floats.view(f"u{floats.itemsize}")
        endings = self.values_rng.integers(0, FEW_ENDINGS, ENDING_TABLE_SIZE, all_bits.dtype)
        count = 0
        for block in blocks(floats.size, width=1, elements=BLOCK_VALUES):
            values = floats[block].astype(np.float64)
            bits = all_bits[block]
            is_fraction = are_fractions(values)
            # Clear each ending and add the new one from the table. Naming the parts of this
            # expression would keep its temporaries alive for longer.
            np.copyto(
                bits,
                bits - bits % FEW_ENDINGS + endings[bits // FEW_ENDINGS % ENDING_TABLE_SIZE],
                where=is_fraction,
            )
            count += int(is_fraction.sum())
        return count


def _overwrite_if_same_shapes(arrays: list[Array], other_inputs: list[Any]) -> None:
    """Copy the operands among `other_inputs` into `arrays`, if all of their shapes match."""
    others = [value for value in other_inputs if is_operand(value)]
    if [other.shape for other in others] == [array.shape for array in arrays]:
        for array, other in zip(arrays, others, strict=True):
            array[...] = other
