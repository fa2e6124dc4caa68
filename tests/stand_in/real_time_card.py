"""The stand-in card on the real clock, with PyTorch's real dispatch. No figure may be published.

A launch calls PyTorch on a corner of the operands, so it costs what dispatching does, hot or cold.
The "kernel" then ends a fixed time later, and a wait spins until then. The whole product is worked
out only when it is downloaded, with the clock stopped, since a card's arithmetic costs the CPU
nothing.
"""

import time

import card
import numpy as np

from frameworks import whole_device

CORNER = 8


class RealClock:
    stopped_s = 0.0

    def __call__(self):
        return time.perf_counter() - self.stopped_s


class Tensor(card.OnCard):
    def __init__(self, values, pool, factors=None):
        super().__init__(values, pool)
        self.factors = factors


class RealTime(card.StandIn):
    name = "real_time"
    requires = ("torch",)
    clock_type = RealClock
    kernel_s = 150e-6
    gram = cosine = None

    def setup(self, settings):
        import torch

        super().setup(settings)
        self.torch = torch

    def devices(self):
        return super().devices()[1:]

    def to_device(self, array):
        return Tensor(self.torch.from_numpy(self.mended(array)).clone(), self.pool)

    def to_host(self, result):
        self.wait(result)
        if result.factors:
            start = time.perf_counter()
            self.torch.matmul(*result.factors, out=result.values)
            result.factors = None
            self.clock.stopped_s += time.perf_counter() - start
        return np.array(result.values.numpy())

    @whole_device
    def wait(self, result):
        while self.clock() < self.done_at:
            pass

    def matmul(self, a, b):
        left, right = a.values, b.values
        left[:CORNER, :CORNER] @ right[:CORNER, :CORNER]
        self.done_at = max(self.clock(), self.done_at) + self.kernel_s
        return Tensor(left.new_empty(len(left), right.shape[1]), self.pool, (left, right))
