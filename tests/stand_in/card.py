"""A stand-in GPU that behaves as real ones do. None of its figures may be published.

It computes with NumPy, and charges planted costs to a clock of its own, which replaces the
worker's. So its times are the same on any machine, however busy. That clock knows nothing of cold
caches, which slow a real launch: real_time_card.py is the same card on the real clock.
"""

import os
import sys
from collections import Counter

import ledger
import numpy as np
import pynvml

from frameworks import Adapter, Unsupported, whole_device
from frameworks.numpy import NumpyAdapter

LAUNCH_S, WAIT_S, FIRST_CALL_S = 100e-6, 300e-6, 5.0
COPY_S, COPY_BYTES_S = 500e-6, 1e9
GPU_FLOPS, CPU_FLOPS = 1e11, 5e9
CONTEXT_BYTES = 100_000
CHUNKS = 4


class Clock:
    now = 0.0

    def __call__(self):
        self.now += 1e-7
        return self.now


class Pool:
    """Keeps freed blocks, and hands them back only when its own process runs short."""

    def __init__(self, card, limit):
        self.card, self.limit = card, limit or float("inf")
        self.cached, self.held, self.in_use, self.peak = Counter(), 0, 0, 0
        if card.get("exclusive") and ledger.holders(card):
            raise RuntimeError("all CUDA-capable devices are busy or unavailable")
        self.reserve(0)

    def reserve(self, size):
        own = ledger.holders(self.card).get(os.getpid(), 0)
        room = min(ledger.free(self.card) + own - CONTEXT_BYTES, self.limit)
        if self.card.get("spills"):  # into host memory, as on Windows
            room = self.limit
        if self.held + size > room:
            self.cached, self.held = Counter(), self.in_use
        if self.held + size > room:
            ledger.note("ran out")
            raise RuntimeError(f"CUDA out of memory: tried to allocate {size} bytes")
        self.held += size
        ledger.hold(self.card, self.held + CONTEXT_BYTES)

    def take(self, size):
        if self.cached[size]:
            self.cached[size] -= 1
        else:
            self.reserve(size)
        self.in_use += size
        self.peak = max(self.peak, self.in_use)

    def give(self, size):
        self.cached[size] += 1
        self.in_use -= size


class Regions(Pool):
    """Grows by regions that double and are never joined, unless it takes the whole card at once."""

    def __init__(self, card, limit, whole):
        super().__init__(card, limit)
        self.rooms, self.blocks = [], []
        if whole:
            self.grow(ledger.free(card))

    def grow(self, size):
        size = min(size, ledger.free(self.card))
        self.rooms.append(size)
        ledger.hold(self.card, self.held + size + CONTEXT_BYTES)
        self.held += size

    def take(self, size):
        if max(self.rooms, default=0) < size:
            self.grow(2 ** max(size, self.held + 1).bit_length())
        place = next((n for n, room in enumerate(self.rooms) if room >= size), None)
        if place is None:
            raise RuntimeError("CUDA out of memory: no region has room")
        self.rooms[place] -= size
        self.blocks.append((size, place))

    def give(self, size):
        block = next(block for block in self.blocks if block[0] == size)
        self.blocks.remove(block)
        self.rooms[block[1]] += size


class OnCard:
    pool = None

    def __init__(self, values, pool):
        pool.take(values.nbytes)
        self.values, self.pool = values, pool

    def __del__(self):
        if self.pool:
            self.pool.give(self.values.nbytes)


def visible_cards():
    entries = os.environ.get("CUDA_VISIBLE_DEVICES")
    if entries is None:
        return pynvml.CARDS
    known = dict(enumerate(pynvml.CARDS)) | {c["uuid"]: c for c in pynvml.CARDS + pynvml.INSTANCES}
    keys = (int(entry) if entry.isdecimal() else entry for entry in entries.split(","))
    return [known[key] for key in keys if key in known]


class StandIn(Adapter):
    name = "card"
    limits_gpu_memory = True
    clock_type = Clock
    scratch = 0
    """Results' worth of memory that a call takes for a moment, as no plan can know."""
    after_copy_s = cold_s = 0.0
    """What a copy adds to the next launch, by leaving the caches cold, and what is due now."""

    def setup(self, settings):
        if settings.precision == "tf32" and not settings.on_gpu:
            raise Unsupported("no tf32 on the CPU")
        self.clock, self.done_at, self.started = self.clock_type(), 0.0, False
        for name, module in sys.modules.items():
            if name.startswith("harness.worker.") and hasattr(module, "clock"):
                module.clock = self.clock
        self.recipes = NumpyAdapter()
        self.pool = Pool(visible_cards()[0], settings.gpu_memory) if settings.on_gpu else None

    def devices(self):
        return ["cpu", *(f"gpu:{place}" for place in range(len(visible_cards())))]

    def device_name(self, device):
        return "" if device == "cpu" else visible_cards()[int(device[4:])]["name"]

    def device_of(self, result):
        return "gpu:0" if isinstance(result, OnCard) else "cpu"

    def is_out_of_memory(self, error):
        return "out of memory" in str(error)

    def reset_peak_memory(self):
        self.idle = self.pool.peak = self.pool.in_use

    def peak_memory(self):
        return self.pool.peak - self.idle

    def copy(self, array):
        """A copy goes behind whatever is queued, and returns when it is done."""
        self.clock.now = max(self.clock.now, self.done_at) + COPY_S + array.nbytes / COPY_BYTES_S
        self.cold_s = self.after_copy_s
        return np.array(array, array.dtype.newbyteorder("="), order="C")

    def to_device(self, array):
        return OnCard(self.copy(array), self.pool) if self.pool else self.mended(array)

    def to_host(self, result):
        return self.copy(result.values) if self.pool else result

    @whole_device
    def wait(self, result):
        if self.pool:
            self.clock.now = max(self.clock.now, self.done_at) + WAIT_S

    def launch(self, compute, *operands, flops=0):
        if not self.pool:
            self.clock.now += LAUNCH_S / 10 + flops / CPU_FLOPS
            return compute(*operands)
        self.clock.now += LAUNCH_S + FIRST_CALL_S * (not self.started) + self.cold_s
        self.cold_s = 0.0
        self.started, self.done_at = True, max(self.clock.now, self.done_at) + flops / GPU_FLOPS
        result = OnCard(compute(*(each.values for each in operands)), self.pool)
        self.pool.take(self.scratch * result.values.nbytes)
        self.pool.give(self.scratch * result.values.nbytes)
        return result

    def product(self, a, b):
        """On the card, a half type's sum is split, and its chunks are added in that type."""
        kind, wide = a.dtype, np.promote_types(a.dtype, np.float32)
        a, b = a.astype(wide), b.astype(wide)
        if self.settings.precision == "tf32":
            a, b = ((x.view(np.uint32) & 0xFFFFE000).view(np.float32) for x in (a, b))
        if not (self.pool and kind.itemsize == 2 and a.shape[-1] >= 64):
            return (a @ b).astype(kind)
        chunks = zip(np.array_split(a, CHUNKS, -1), np.array_split(b, CHUNKS, -2), strict=True)
        first, *others = ((left @ right).astype(kind) for left, right in chunks)
        return sum(others, first)

    def matmul(self, a, b):
        left, right = (getattr(each, "values", each) for each in (a, b))
        return self.launch(self.product, a, b, flops=2 * left.size * right.shape[-1])

    def gram(self, a):
        rows = getattr(a, "values", a)
        return self.launch(lambda x: self.product(x, x.T), a, flops=2 * rows.size * len(rows))

    def cosine(self, x):
        return self.gram(self.launch(self.recipes.unit_rows, x))
