"""A timing that cannot be believed is invalid."""

from contextlib import nullcontext
from itertools import cycle
from types import SimpleNamespace

import pytest

from harness.wire.errors import Failure
from harness.worker import proofs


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
    "batches, unfinished",
    [
        ([(1, 0)], False),
        ([(1, 9)] * 5 + [(1, 0)], False),  # downloads that lost their core
        ([(10, 0)], False),  # the machine has become busy
        ([(1, 9)], True),
        ([(1.9, 9)], True),  # slowed a little by cold caches
        ([(10, 0), (10, 0), (1, 9)], True),  # calls that lost their core until the work was done
    ],
)
def test_only_batches_as_quick_as_the_timed_ones_are_evidence(monkeypatch, batches, unfinished):
    """`batches` are the milliseconds of a batch and of the download after it, over and over."""
    script, now = cycle(batches), [0.0]
    timer = SimpleNamespace()

    def run(calls):
        batch_ms, timer.last = next(script)
        return batch_ms / 1e3

    def download(owed_ms):
        now[0] += (owed_ms or 0) / 1e3
        return {}

    timer.run = run
    monkeypatch.setattr(proofs, "clock", lambda: now[0])
    with pytest.raises(Failure, match="before the work") if unfinished else nullcontext():
        proofs.require_finished_as_timed(SimpleNamespace(download=download), timer, 10, 1e-4)
