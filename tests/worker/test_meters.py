import os
import sys
from types import SimpleNamespace

import pytest

from harness.worker import meters


@pytest.mark.skipif(sys.platform != "linux", reason="read from /proc")
def test_peak_memory_is_each_cells_own(run_compare, plugin):
    body = "def matmul(self, a, b):\n    np.ones(10**8 * (len(a) == 8), 'u1')\n    return a @ b"
    greedy, modest = run_compare("matmul:8,9", frameworks=[plugin("x", body)]).cells
    assert greedy["host_peak_bytes"] == pytest.approx(1e8, rel=0.1)
    assert modest["host_peak_bytes"] < 1e7


def test_idle_cores_get_a_warning(run_compare, plugin):
    sleeper = plugin("x", "def matmul(self, a, b):\n    time.sleep(0.2)\n    return a @ b")
    (cell,) = run_compare("matmul:8", "--threads", 2, frameworks=[sleeper]).cells
    assert cell["cores_busy"] < 1
    assert "of its 2 cores busy" in cell["warnings"][0]


@pytest.mark.skipif(sys.platform != "linux", reason="needs affinity")
def test_timed_calls_are_free_to_use_every_core(run_compare, plugin):
    cores = len(os.sched_getaffinity(0))
    body = f"def matmul(self, a, b): return a @ b * (len(os.sched_getaffinity(0)) == {cores})"
    assert run_compare("matmul:8", frameworks=[plugin("x", body)]).cells[0]["status"] == "ok"


@pytest.mark.parametrize("idle_s, blamed_s", [(0.5, 0.0), (0.3, 0.2), (0.0, 0.5)])
def test_only_the_queueing_that_others_caused_is_counted(monkeypatch, idle_s, blamed_s):
    """In one second on two cores it computes for 1.5 s, and its threads queue for 0.6 s."""
    moves = {"seconds_queued": 0.6, "seconds_idle": idle_s}
    readings = {name: iter([0.0, moved]).__next__ for name, moved in moves.items()}
    clocks = {"perf_counter": iter([0, 1]).__next__, "process_time": iter([0, 1.5]).__next__}
    readings |= {"time": SimpleNamespace(**clocks), "os": SimpleNamespace(cpu_count=lambda: 2)}
    for name, reading in readings.items():
        monkeypatch.setattr(meters, name, reading)
    assert meters.CoreMeter().read()[2] == pytest.approx(blamed_s)
