"""The harness's own cost for each timed call: python -m benchmarks.overhead

It times an adapter whose matmul does nothing, so the figure includes that empty call.
"""

from statistics import median

from frameworks import Adapter
from harness.wire.tasks import MethodTask
from harness.worker.operands import Operands
from harness.worker.program import MethodProgram
from harness.worker.timer import Timer

CALLS = 10_000


class Idle(Adapter):
    def matmul(self, a, b):
        pass


if __name__ == "__main__":
    program = MethodProgram(Idle(), MethodTask("matmul"))
    timer = Timer(Operands(program, []), output_bytes=0)
    timer.operands, timer.wait = [None, None], program.cheapest_wait(None)
    print(f"{median(timer.run(CALLS) for _ in range(100)) / CALLS * 1e6:.3f} µs a call")
