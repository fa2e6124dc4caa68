"""The harness's own cost for each timed call: python -m benchmarks.overhead

It times an adapter whose matmul does nothing, so the figure includes that empty call.
"""

from statistics import median

from frameworks import Adapter
from harness.wire.messages import Task
from harness.worker.program import Program
from harness.worker.timer import Timer


class Idle(Adapter):
    def matmul(self, a, b):
        pass


if __name__ == "__main__":
    adapter = Idle()
    timer = Timer(
        Program(adapter, Task("matmul")).function, [None, None], adapter.wait, call_s=1e-7
    )
    print(f"{median(timer.sample().seconds for _ in range(100)) * 1e6:.3f} µs a call")
