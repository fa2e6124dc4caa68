"""What checking a large product costs, in time and in the parent's memory, and what it catches.

    python -m benchmarks.check_cost [--size 10000] [--threads N]

Exits with 1 if checking takes longer than one timed call, if the parent holds more than the inputs
and a fixed block, or if a kernel with one wrong element passes. Not for Windows.
"""

import argparse
import os
import resource
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

from benchmarks.checks_only import started, unmeasured
from harness.model.results import Cell
from harness.planning.cases import parse_case
from harness.run import checking
from harness.run.cell import Measurement
from harness.run.context import Run
from harness.run.measure import AFTER_ROUNDS, CHECK
from harness.run.records import record
from harness.run.turns import take_turn
from harness.wire.messages import Probe

FIXED_BLOCK_MB = 200
ONE_WRONG = """\
from frameworks.numpy import NumpyAdapter

class OneWrong(NumpyAdapter):
    name = "one_wrong"

    def matmul(self, a, b):
        c = a @ b
        c[len(c) * 5 // 8, len(c) // 3] += 1
        return c
"""


def peak_mb() -> float:
    """Of this process so far, mapped files included."""
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def seconds_checking(cell: Measurement) -> tuple[float, Cell]:
    """Making the probes and the references, and judging five outputs. The probes' calls aside."""
    ask, calls_s = cell.remote.ask, []

    def timed(request: Any, *arguments: Any) -> Any:
        start = time.perf_counter()
        answer = ask(request, *arguments)
        if isinstance(request, Probe):
            calls_s.append(time.perf_counter() - start)
        return answer

    cell, start = cell.then(checking.make_first_call), time.perf_counter()
    with patch.object(cell.remote, "ask", timed):
        cell = cell.then(checking.judge_first, checking.judge_probes, checking.require_right)
    before_turn = time.perf_counter()
    cell = cell.then(partial(take_turn, 0))
    calls_s.append(time.perf_counter() - before_turn)
    cell = cell.then(*AFTER_ROUNDS)
    return time.perf_counter() - start - sum(calls_s), record(cell)


def measure(run: Run, size: int, terms: int, idle_mb: float) -> tuple[float, list[str]]:
    """Checking time over one call's, and what else went wrong."""
    (case,) = parse_case(f"matmul:{size}x{terms}x{size}")
    with unmeasured(run, case) as cells:
        checking_s, right = seconds_checking(cells[0])
        wrong = record(cells[1].then(*CHECK))
    call_s, agreement = right.median_s, right.agreement
    assert call_s and agreement, right.reason
    inputs_mb, held_mb = 8 * size * terms / 1e6, peak_mb() - idle_mb
    print(f"{case.text}: {agreement.method}")
    print(f"  checking {checking_s:.2f} s, one timed call {call_s:.2f} s")
    print(
        f"  parent's peak {held_mb:.0f} MB over its idle {idle_mb:.0f} MB; "
        f"inputs {inputs_mb:.0f} MB, output {4 * size**2 / 1e6:.0f} MB"
    )
    print(f"  one wrong element: {wrong.status}: {wrong.reason}", flush=True)
    misses = ["memory"] if held_mb > inputs_mb + FIXED_BLOCK_MB else []
    return checking_s / call_s, misses + ["the wrong element"] * (wrong.status != "mismatch")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--size", type=int, default=10_000)
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        plugin = Path(folder, "one_wrong.py")
        plugin.write_text(ONE_WRONG, encoding="utf-8")
        with started(["numpy", str(plugin)], options.threads) as run:
            idle_mb = peak_mb()
            # A peak only rises, so the case with small inputs and the same output comes first.
            _, misses = measure(run, options.size, 16, idle_mb)
            ratio, more = measure(run, options.size, options.size, idle_mb)
    misses += more + ["time"] * (ratio >= 1)
    print(f"checking takes {ratio:.2f} of one call; missed: {', '.join(misses) or 'nothing'}")
    return int(bool(misses))


if __name__ == "__main__":
    raise SystemExit(main())
