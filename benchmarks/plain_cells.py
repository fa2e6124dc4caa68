"""Cells as the peers' users would time them: in one process, one after another, unchecked.

The variable CELLS lists them as JSON: [framework, workload, shape, history].
A `history` other than 0 is the seed of other imports and allocations, made first.

    pytest benchmarks/plain_cells.py           with pytest-benchmark
    python -m benchmarks.plain_cells           with torch.utils.benchmark
    python -m benchmarks.plain_cells -o FILE   with pyperf
"""

import json
import os
import sys
from functools import cache

import numpy as np

from frameworks import Settings
from harness.wire.tasks import MethodTask
from harness.worker.adapters import find_adapter
from harness.worker.program import MethodProgram
from harness.worker.variation import vary_process

CELLS = json.loads(os.environ.get("CELLS", "[]"))
THREADS = len(os.sched_getaffinity(0))
KEPT = []


@cache
def started(framework):
    adapter = find_adapter(framework)()
    adapter.settings = Settings(threads=THREADS)
    adapter.setup(adapter.settings)
    return adapter


def call_of(framework, workload, shape, history):
    KEPT.append(history and vary_process(history))
    adapter, rng = started(framework), np.random.default_rng(0)
    shapes = [shape[:2], shape[1:]] if workload == "matmul" else [(shape[0], shape[-1])]
    operands = [adapter.to_device(rng.standard_normal(each, np.float32)) for each in shapes]
    function = MethodProgram(adapter, MethodTask(workload)).function
    return lambda: adapter.wait(function(*operands))


def pytest_generate_tests(metafunc):
    metafunc.parametrize("cell", CELLS)


def test_cell(benchmark, cell):
    benchmark(call_of(*cell))


def main():
    if sys.argv[1:]:
        import pyperf

        runner = pyperf.Runner(program_args=("-m", "benchmarks.plain_cells"))
        for place, cell in enumerate(CELLS):
            # Each of its processes runs this loop, and times one cell.
            wanted = runner.parse_args().worker_task == place
            runner.bench_func(str(place), call_of(*cell) if wanted else None)
    else:
        from torch.utils.benchmark import Timer

        timers = [Timer("f()", globals={"f": call_of(*c)}, num_threads=THREADS) for c in CELLS]
        print(json.dumps([timer.blocked_autorange().median for timer in timers]))


if __name__ == "__main__":
    main()
