"""A timing that cannot be believed is invalid."""

from contextlib import nullcontext
from itertools import cycle
from types import SimpleNamespace

import pytest

from frameworks import whole_device
from frameworks.numpy import NumpyAdapter
from harness.wire.errors import Failure
from harness.wire.tasks import MethodTask
from harness.worker import proofs
from harness.worker.program import MethodProgram


def test_jax_without_its_wait_is_invalid(require, run_compare, tmp_path):
    require("jax")
    hasty = tmp_path / "hasty.py"
    hasty.write_text(
        "from frameworks.jax import JaxAdapter\n"
        "class Hasty(JaxAdapter):\n"
        "    name = 'hasty'\n"
        "    def wait(self, result): pass\n"
    )
    run = run_compare("matmul:700", frameworks=["jax", hasty])
    assert [cell["status"] for cell in run.cells] == ["ok", "invalid"]
    assert "wait() returns before the work is done" in run.cells[1]["reason"]
    assert run.status == 1


def test_a_silent_fall_back_to_the_cpu_is_invalid(run_compare, plugin):
    boaster = plugin("boaster", "def devices(self): return ['cpu', 'gpu:0']")
    on_cpu, on_gpu = run_compare("matmul:8", frameworks=[boaster], devices=None).cells
    assert (on_cpu["status"], on_gpu["status"], on_gpu["median_s"]) == ("ok", "invalid", None)
    assert "the result is on cpu" in on_gpu["reason"]


def test_a_slow_download_is_not_taken_for_unfinished_work(run_compare, plugin):
    slow = plugin("slow", "def to_host(self, result):\n    time.sleep(0.005)\n    return result")
    (cell,) = run_compare("matmul:8", frameworks=[slow]).cells
    assert cell["status"] == "ok"
    assert cell["phases"]["download_s"] >= 0.005


@pytest.mark.parametrize(
    "attempts, unfinished",
    [
        ([(9, 0, 0, 0)], False),
        ([(9, 0, 9, 0)] * 5 + [(9, 0, 0, 0)], False),  # slow downloads, by chance
        ([(9, 5, 9, 9)], False),  # downloads that lost their core
        ([(9, 5, 0, 0), (12, 5, 9, 0)], False),  # a busy machine, on which no batch is too quick
        ([(1, 0, 9, 0)], True),
        ([(10, 9, 0, 0), (10, 9, 0, 0), (1, 0, 9, 0)], True),  # the work went on with its core
    ],
)
def test_a_batch_that_lost_its_core_clears_nobody(monkeypatch, attempts, unfinished):
    """In milliseconds, over and over: a batch and its time queued, then the download and its."""
    script, now = cycle(attempts), SimpleNamespace(clock=0.0, queued=0.0)

    def spend(wall_ms, queued_ms):
        now.clock, now.queued = now.clock + wall_ms / 1e3, now.queued + queued_ms / 1e3
        return wall_ms / 1e3

    def run(calls):
        timer.last_result = next(script)
        return spend(*timer.last_result[:2])

    def download(attempt):
        spend(*attempt[2:] if attempt else (0, 0))
        return {}

    program = SimpleNamespace(download=download, arrays_to_download=lambda result: result)
    timer = SimpleNamespace(run=run, source=SimpleNamespace(program=program))
    monkeypatch.setattr(proofs, "clock", lambda: now.clock)
    monkeypatch.setattr(proofs, "thread_seconds_queued", lambda: now.queued)
    with pytest.raises(Failure, match="before the work") if unfinished else nullcontext():
        proofs._require_batch_finished(timer, 1)


@pytest.mark.parametrize("mark, waits", [(whole_device, 1), (lambda wait: wait, 3)])
def test_a_wait_for_the_whole_device_serves_every_output(mark, waits):
    waited = []

    class Counting(NumpyAdapter):
        wait = mark(lambda self, result: waited.append(result))

    MethodProgram(Counting(), MethodTask("gram")).wait((1, 2, 3))
    assert len(waited) == waits
